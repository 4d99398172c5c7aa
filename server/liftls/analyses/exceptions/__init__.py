"""Which exceptions escape a function: its own and those of its callees, less what handlers catch."""

from liftls.analyses.exceptions.classes import ancestry, spelled, spelled_in
from liftls.analyses.exceptions.propagation import is_caught
from liftls.analyses.exceptions.summaries import Escape, escapes, onward

__all__ = ["Escape", "ancestry", "escapes", "is_caught", "onward", "spelled", "spelled_in"]
