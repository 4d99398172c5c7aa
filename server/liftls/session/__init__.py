"""Sessions: the stored history of a function's drafts."""
