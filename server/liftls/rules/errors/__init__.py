"""The rules of the errors phase."""
