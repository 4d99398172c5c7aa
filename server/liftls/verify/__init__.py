"""Verification: proofs and counterexamples for contracts. Only this package imports z3."""
