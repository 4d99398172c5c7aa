"""Questions for the solver. Only this package knows z3."""
