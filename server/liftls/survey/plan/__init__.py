"""A refactoring plan: the typed holes of a whole project, and their assessment."""
