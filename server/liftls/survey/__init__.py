"""Measure a whole project: its modules, imports, clones, dead code and tests, and what to do about them."""
