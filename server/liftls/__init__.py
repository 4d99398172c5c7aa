"""liftls: typed holes for Python functions. Only the names in `__all__` are public."""

__all__: list[str] = []
