"""Whether code outside a scope can reach one of its variables."""

from __future__ import annotations

from liftls.analysis.calls import mentions
from liftls.analysis.inputs import keys
from liftls.analysis.view import View


def is_used_elsewhere(view: View, name: str) -> bool:
    """Whether another definition or run of statements in the file mentions the global `name`."""
    others = (
        View(view.db, key).scope
        for key in keys(view.db, view.key.path)
        if key != view.key and name in mentions(view.db, key)
    )
    return any(not scope.node or name not in scope.bindings or name in scope.outer_names for scope in others)
