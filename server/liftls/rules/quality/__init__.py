"""The rules of the quality phase."""
