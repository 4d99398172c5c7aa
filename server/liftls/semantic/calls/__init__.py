"""Calls: their targets, the binding of their arguments, and the call graph."""
