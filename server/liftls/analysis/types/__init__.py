"""Infer annotations from defaults, literals, usage and docstrings."""
