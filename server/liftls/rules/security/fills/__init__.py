"""The fills of the security rules."""
