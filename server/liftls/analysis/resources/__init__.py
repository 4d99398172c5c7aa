"""Follow each acquired handle along every path, until it is released or handed over."""

from liftls.analysis.resources.handles import Acquisition, acquisitions
from liftls.analysis.resources.ownership import Fate
from liftls.analysis.resources.paths import Leak, leaks

__all__ = ["Acquisition", "Fate", "Leak", "acquisitions", "leaks"]
