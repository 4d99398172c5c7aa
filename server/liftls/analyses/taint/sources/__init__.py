"""Where untrusted data enters a program."""
