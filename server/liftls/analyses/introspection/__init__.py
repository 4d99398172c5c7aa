"""Who may read a function's docstring or annotations at run time."""
