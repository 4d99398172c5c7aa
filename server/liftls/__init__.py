"""liftls: typed holes for Python functions. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING, Any

from liftls.errors import LiftlsError

if TYPE_CHECKING:
    from liftls.data.detector import Detector, Function
    from liftls.data.ir import IRHole as Hole
    from liftls.data.session import DraftDiff, Generated, Session
    from liftls.session.operations import Sessions

__all__ = ["Detector", "DraftDiff", "Function", "Generated", "Hole", "LiftlsError", "Session", "Sessions"]

_HOMES = {
    "Detector": ("data.detector", "Detector"),
    "DraftDiff": ("data.session", "DraftDiff"),
    "Function": ("data.detector", "Function"),
    "Generated": ("data.session", "Generated"),
    "Hole": ("data.ir", "IRHole"),
    "Session": ("data.session", "Session"),
    "Sessions": ("session.operations", "Sessions"),
}


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Every command imports this package, so the rest is loaded only when it is asked for."""
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module 'liftls' has no attribute {name!r}")
        module, member = _HOMES[name]
        return getattr(import_module(f"liftls.{module}"), member)
