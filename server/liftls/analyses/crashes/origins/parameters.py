"""The values for which a parameter is tried, given its type, its default and a framework's bounds."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.scenarios.facts import Fact, is_met
from liftls.analyses.crashes.scenarios.reach import Reach
from liftls.analyses.crashes.scenarios.values import VALUES, Bad, Origin
from liftls.models.library import words
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.types import declared, terms
from liftls.types.members import catalog_of

NUMBERS = {"int", "float", "Decimal", "Fraction", "complex", "None"}
_SEQUENCES = {"list", "Sequence", "MutableSequence", "str", "bytes", "deque", "Iterable", "Collection", "set"}


def parameter_origins(ctx: FunctionContext, reach: Reach, tried: tuple[Bad, ...]) -> Iterator[Origin]:
    name = ctx.function.name.id
    # Python chooses the arguments of other special methods, and what they raise is their protocol.
    if name.startswith("__") and name.endswith("__") and name not in ("__init__", "__new__", "__call__"):
        return
    for param in ctx.params:
        if param.name not in ctx.scope.uses or param.stars == "**":
            continue
        for bad in tried:
            if bad == "none" and not (param.annotation or nodes.is_none(param.default)):
                continue
            is_tried = (bad != "none" or admits_none(ctx, param)) and reach.of_path(param.name, bad)
            if is_tried and _may_be(ctx, param, bad) and not ctx.scope.captures(param.name):
                yield Origin(bad, "parameter", param, "is a parameter", param.name)


def _may_be(ctx: FunctionContext, param: nodes.Param, bad: Bad) -> bool:
    if bad == "none" or param.stars:
        return (bad == "empty") == bool(param.stars)
    types = declared_types(ctx, param)
    if bad == "empty":
        fits = types - {"None"} <= _SEQUENCES
    else:
        fits = (
            types <= NUMBERS and not isinstance(param.default, nodes.Str)
            if bad == "zero"
            else types == {"int"}
        )
    return fits and all(is_met(bound, VALUES[bad]) for bound in bounds_of(ctx, param))


def bounds_of(ctx: FunctionContext, param: nodes.Param) -> Iterator[Fact]:
    """What `Query(ge=1)` as a default, or `IntRange(1)` in an option of click, lets through."""
    options = [
        decorator
        for decorator in ctx.function.decorators
        if type(decorator) is nodes.Call and param.name in _option_names(decorator)
    ]
    operators = dict(entry.split() for entry in words("bounds"))
    for call in (part for root in (param.default, *options) if root for part in nodes.walk(root)):
        if type(call) is nodes.Call:
            limits = [(operators.get(arg.keyword or ""), arg.value) for arg in call.args]
            if call.name.endswith("Range") and (lowest := call.argument(0)):
                limits.append((">=", lowest))
            for op, limit in limits:
                if op:  # A limit that is not known counts as one that refuses the value.
                    yield Fact(param.name, op, evaluate(limit, ctx.constant))


def _option_names(call: nodes.Call) -> list[str]:
    texts = (arg.value.value for arg in call.args if type(arg.value) is nodes.Str and not arg.keyword)
    return [text.lstrip("-").replace("-", "_").lower() for text in texts if text]


def declared_types(ctx: FunctionContext, param: nodes.Param) -> set[str]:
    """The names of a parameter's classes. An alias or `Annotated` may restrict the values, so it is `?`."""
    if param.annotation and "Annotated" in ctx.scope.source[param.annotation.start : param.annotation.end]:
        return {"?"}
    types = declared.read(ctx.db, ctx.definition, param.annotation)
    return {"?" if cls.is_own or cls.kind not in ("class", "form") else cls.last_name for cls in types}


def admits_none(ctx: FunctionContext, param: nodes.Param) -> bool:
    return nodes.is_none(param.default) or is_optional(ctx, param.annotation)


def is_optional(ctx: FunctionContext, annotation: nodes.Expr | None) -> bool:
    if annotation is None or nodes.dotted(annotation) in ("str", "int", "bool", "float", "bytes"):
        return False
    types = declared.read(ctx.db, ctx.definition, annotation)
    return terms.NONE in catalog_of(ctx.db, ctx.key.path).expanded(types)
