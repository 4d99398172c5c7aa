"""The rules of the completeness phase."""
