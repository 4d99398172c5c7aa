"""Taints, the values that carry them, and the operations on those."""
