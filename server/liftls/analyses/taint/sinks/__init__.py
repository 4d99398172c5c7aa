"""Where untrusted data does harm."""
