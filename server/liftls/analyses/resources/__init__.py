"""Follow each acquired handle along every path, until it is released or handed over."""

from liftls.analyses.resources.handles import Acquisition
from liftls.analyses.resources.ownership import Fate
from liftls.analyses.resources.paths import Leak, leaks
from liftls.analyses.resources.sources import acquisitions

__all__ = ["Acquisition", "Fate", "Leak", "acquisitions", "leaks"]
