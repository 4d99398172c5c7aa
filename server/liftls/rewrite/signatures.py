"""Add an annotation."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.model import code
from liftls.model.changes import Annotate, Edit
from liftls.rewrite.target import Target


def annotate(target: Target, change: Annotate) -> Iterator[Edit]:
    function = target.function
    is_ready = all(_is_defined_earlier(target, name) for name in change.own_names)
    annotation = change.annotation if is_ready else f'"{change.annotation}"'
    if change.parameter is None:
        yield Edit(function.params_end, function.params_end, f" -> {annotation}")
        return
    param = next(one for one in function.params if one.name == change.parameter)
    # With an annotation, PEP 8 puts spaces around the `=` of a default.
    if param.default and target.source[param.end] == "=" and not target.source[param.end + 1].isspace():
        yield Edit(param.end, param.end + 1, f": {annotation} = ")
    else:
        yield Edit(param.end, param.end, f": {annotation}")


def _is_defined_earlier(target: Target, name: str) -> bool:
    """Whether a class of this file exists by the time the annotation is evaluated."""
    if target.unit.owners and target.unit.owners[0].name == name:
        return False
    earlier = (
        lifted.scope for unit, lifted in target.units if unit.start < target.unit.start and not unit.owners
    )
    statements = (one for scope in earlier if scope for one in ((scope.node,) if scope.node else scope.body))
    return any(isinstance(one, code.ClassDef) and one.name.id == name for one in statements)
