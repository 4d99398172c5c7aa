"""The interpreter of lowered code, and its concrete domain."""
