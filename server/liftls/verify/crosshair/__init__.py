"""Counterexamples from CrossHair, which runs the code."""
