"""The rules of the documentation phase."""
