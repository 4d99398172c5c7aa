"""Which exceptions escape a function: its own and those of its callees, less what handlers catch."""

from liftls.analyses.exceptions.classes import mro_of, spelled, spelled_in
from liftls.analyses.exceptions.propagation import is_caught
from liftls.analyses.exceptions.summaries import Escape, escapes, onward

__all__ = ["Escape", "escapes", "is_caught", "mro_of", "onward", "spelled", "spelled_in"]
