"""The rules of the security phase."""
