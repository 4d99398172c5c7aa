"""Suggest docstring text from what the project already says."""
