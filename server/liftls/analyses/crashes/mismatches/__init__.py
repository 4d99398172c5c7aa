"""Faults that need no bad value: code that does not fit what it names."""
