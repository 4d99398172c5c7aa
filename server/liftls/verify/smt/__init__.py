"""SMT-LIB terms, and the calls to z3."""
