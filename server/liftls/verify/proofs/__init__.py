"""Verdicts on contracts, and what follows from them: advice, preconditions that mend, and proposals."""
