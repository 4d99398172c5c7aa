"""The places where a bad value may be born."""
