"""The values for which a parameter is tried: zero, an empty sequence and `None`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.types import declared, terms
from liftls.types.members import catalog_of

Counterexample = Literal["zero", "empty", "none"]

VALUES: dict[Counterexample, object] = {"zero": 0, "empty": (), "none": None}
NUMBERS = {"int", "float", "Decimal", "Fraction", "complex", "None"}
_SEQUENCES = {"list", "Sequence", "MutableSequence", "str", "bytes", "deque", "Iterable", "Collection", "set"}


def witnesses(ctx: FunctionContext) -> Iterator[tuple[nodes.Param, Counterexample]]:
    """The argument values that may make a function crash, given their declared type and their use."""
    scope = ctx.scope
    operations = (node for node in scope.nodes if type(node) in (nodes.BinOp, nodes.AugAssign))
    divides = "divmod" in scope.uses or any(
        getattr(node, "op", "") in ("/", "//", "%") for node in operations
    )
    picks = any(call.name in ("max", "min", "choice", "pop") for call in scope.calls) or any(
        type(node) is nodes.Subscript and evaluate(node.index) in (0, -1) for node in scope.nodes
    )
    for param in ctx.params:
        if param.name not in scope.uses or param.stars == "**" or scope.captures(param.name):
            continue
        if not param.stars and _admits_none(ctx, param):
            yield param, "none"
        if divides or picks:
            types = set() if param.stars else declared_types(ctx, param)
            if divides and not param.stars and types <= NUMBERS and not isinstance(param.default, nodes.Str):
                yield param, "zero"
            if types - {"None"} <= _SEQUENCES:
                yield param, "empty"


def declared_types(ctx: FunctionContext, param: nodes.Param) -> set[str]:
    """The names of a parameter's classes. An alias or `Annotated` may restrict the values, so it is `?`."""
    if param.annotation and "Annotated" in ctx.scope.source[param.annotation.start : param.annotation.end]:
        return {"?"}
    types = declared.read(ctx.db, ctx.definition, param.annotation)
    return {"?" if cls.is_own or cls.kind not in ("class", "form") else cls.last_name for cls in types}


def _admits_none(ctx: FunctionContext, param: nodes.Param) -> bool:
    if nodes.is_none(param.default) or not param.annotation:
        return nodes.is_none(param.default)
    types = declared.read(ctx.db, ctx.definition, param.annotation)
    return terms.NONE in catalog_of(ctx.db, ctx.key.path).expanded(types)


def rejects_none(ctx: FunctionContext, classes: nodes.Expr) -> bool:
    """Whether `isinstance(None, classes)` is sure to be false."""
    named = [cls for item in nodes.items_of(classes) for cls in declared.read(ctx.db, ctx.definition, item)]
    return all(cls.kind == "class" and cls.name not in ("object", "NoneType", "Hashable") for cls in named)
