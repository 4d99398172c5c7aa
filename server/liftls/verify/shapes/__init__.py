"""Shapes: the values that a parameter, a field or a result can take."""
