"""Read from annotations which values a parameter can take."""

from __future__ import annotations

from liftls.data.jobs import Constant, Library, Parameter, Shape
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression
from liftls.verify.linking.linker import meaning_in_header

OPAQUE, NONE = Shape("opaque"), Shape("none")
# The items of a bare `list`. Nothing is known of them, but integers will do for an example.
_ANYTHING = Shape("opaque", (), "anything")

_SCALARS = ("int", "bool", "float", "str")
_CONTAINERS = {"list": 1, "set": 1, "sequence": 1, "iterable": 1, "dict": 2}
_MODULES = ("builtins", "typing", "typing_extensions", "collections.abc")
MEASURING = ("len", "sum", "sorted", "enumerate", "reversed", "min", "max", "zip")
_DEEPEST = 6


def parameters_of(ctx: FunctionContext) -> tuple[Parameter, ...]:
    """Those that a caller passes, so without `self`."""
    return tuple(
        Parameter(one.name, OPAQUE)
        if one.stars
        else Parameter(one.name, _annotated(ctx, one))
        if one.annotation
        else Parameter(one.name, _guess(ctx, one), True)
        for one in ctx.params
    )


def _annotated(ctx: FunctionContext, param: nodes.Param) -> Shape:
    """A default of `None` is admitted even where the annotation leaves it out."""
    shape = shape_of(ctx, param.annotation)
    is_left_out = NONE not in (shape.parts if shape.kind == "union" else (shape,))
    return union([shape, NONE]) if is_left_out and param.default and nodes.is_none(param.default) else shape


def shape_of(ctx: FunctionContext, node: nodes.Expr | None, depth: int = 0) -> Shape:
    if node is None or depth > _DEEPEST:
        return OPAQUE
    match node:
        case nodes.Constant(value=None):
            return NONE
        case nodes.Str(value=str(text)):
            return shape_of(ctx, parse_expression(text), depth + 1)
        case nodes.BinOp(op="|"):
            return union([shape_of(ctx, side, depth + 1) for side in (node.left, node.right)])
    head = nodes.dotted(node.value if isinstance(node, nodes.Subscript) else node)
    meaning = meaning_in_header(ctx, head) if head else None
    if (
        isinstance(meaning, Constant)
        and meaning.path == ctx.key.path
        and not isinstance(node, nodes.Subscript)
    ):
        return shape_of(ctx, meaning.value, depth + 1)
    module, _, name = meaning.name.rpartition(".") if isinstance(meaning, Library) else ("", "", "")
    if module not in _MODULES:
        return OPAQUE
    if isinstance(node, nodes.Subscript):
        return _generic(ctx, name.lower(), nodes.items_of(node.index), depth + 1)
    if name.lower() in ("list", "tuple", "sequence"):
        return Shape(name.lower(), (_ANYTHING,))
    return Shape(name) if name in _SCALARS else OPAQUE


def _generic(ctx: FunctionContext, name: str, arguments: tuple[nodes.Expr, ...], depth: int) -> Shape:
    if name == "literal":
        values = [evaluate(one) for one in arguments]
        is_plain = all(one is not UNKNOWN and isinstance(one, int | str | None) for one in values)
        return union([Shape("literal", (), value) for value in values]) if is_plain and values else OPAQUE
    parts = tuple(shape_of(ctx, one, depth) for one in arguments)
    if name in ("optional", "union"):
        return union([*parts, *[NONE] * (name == "optional")])
    if name == "tuple":
        is_open = len(parts) == 2 and evaluate(arguments[1]) is ...
        return Shape("tuple", parts[:1]) if is_open else OPAQUE if OPAQUE in parts else Shape("record", parts)
    return Shape(name, parts) if _CONTAINERS.get(name) == len(parts) else OPAQUE


def union(options: list[Shape]) -> Shape:
    flat = [part for one in options for part in (one.parts if one.kind == "union" else (one,))]
    return OPAQUE if OPAQUE in flat or not flat else flat[0] if len(flat) == 1 else Shape("union", (*flat,))


def is_plain(shape: Shape) -> bool:
    return shape.kind != "opaque" and all(map(is_plain, shape.parts))


def _guess(ctx: FunctionContext, param: nodes.Param) -> Shape:
    """Good enough to look for a failing call. No proof rests on it."""
    scope, default = ctx.scope, evaluate(param.default) if param.default else UNKNOWN
    uses = [scope.parents.get(one) for one in scope.uses.get(param.name, ())]
    methods = {one.name for one in uses if isinstance(one, nodes.Attribute)}
    calls = [scope.parents.get(one) for one in uses if isinstance(one, nodes.Arg)]
    is_sized = any(isinstance(one, nodes.For | nodes.Loop) for one in uses) or any(
        isinstance(one, nodes.Subscript) and nodes.dotted(one.value) == param.name for one in uses
    )
    is_sized |= any(
        isinstance(call, nodes.Call) and call.name in MEASURING and len(call.args) == 1 for call in calls
    )
    is_whole = any(isinstance(one, nodes.Subscript | nodes.Slice) for one in uses) or any(
        isinstance(one, nodes.Call) and one.name == "range" for one in calls
    )
    shape = Shape("list", (Shape("int"),)) if is_sized or methods else Shape("int" if is_whole else "float")
    if isinstance(default, str) or not all(hasattr(list, one) for one in methods):
        shape = Shape("str") if all(hasattr(str, one) for one in methods) else OPAQUE
    return union([shape, NONE]) if default is None else shape
