"""The shape of a parameter: the values that it can take, from its annotation or else from a guess."""

from __future__ import annotations

import ast

from liftls.data.jobs import Constant, Library, Parameter, Shape
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Definition
from liftls.syntax import nodes
from liftls.types import terms
from liftls.types.terms import Type, Union
from liftls.verify.annotations import expanded_type, none_last
from liftls.verify.linking.linker import meaning_in_header, meaning_of

OPAQUE, NONE = Shape("opaque"), Shape("none")
# The items of a bare `list`. Nothing is known of them, but integers will do for an example.
_ANYTHING = Shape("opaque", (), "anything")

_SCALARS = (terms.INT, terms.BOOL, terms.FLOAT, terms.STR)
# Each with its number of type arguments.
_CONTAINERS = {terms.LIST: 1, terms.SET: 1, terms.SEQUENCE: 1, terms.ITERABLE: 1, terms.DICT: 2}
_MODULES = ("builtins", "typing", "typing_extensions", "collections.abc")
MEASURING = ("len", "sum", "sorted", "enumerate", "reversed", "min", "max", "zip")


def parameters_of(ctx: FunctionContext) -> tuple[Parameter, ...]:
    """The parameters that a caller passes, so without `self`."""
    return tuple(_parameter(ctx, param) for param in ctx.params)


def _parameter(ctx: FunctionContext, param: nodes.Param) -> Parameter:
    if param.stars:
        return Parameter(param.name, OPAQUE)
    if not param.annotation:
        return Parameter(param.name, _guess(ctx, param), True)
    shape = shape_of(ctx, param.annotation)
    # A default of `None` is admitted even where the annotation leaves it out.
    if nodes.is_none(param.default) and NONE not in _members(shape):
        shape = union([shape, NONE])
    return Parameter(param.name, shape)


def shape_of(ctx: FunctionContext, annotation: nodes.Expr | None) -> Shape:
    def is_certain(here: Definition, name: str) -> bool:
        is_header = here.key == ctx.key
        meaning = meaning_in_header(ctx, name) if is_header else meaning_of(ctx.db, (here.key.path, name))
        if isinstance(meaning, Library):
            return meaning.name.rpartition(".")[0] in _MODULES
        return isinstance(meaning, Constant)

    if annotation is None:
        return OPAQUE
    text = ctx.scope.source[annotation.start : annotation.end]
    return _of_union(expanded_type(ctx.db, ctx.definition, text, is_certain))


def _of_union(types: Union) -> Shape:
    return union([_of_type(member) for member in none_last(types)])


def _of_type(member: Type) -> Shape:
    cls, kind = member.bare, member.name.lower()
    if member == terms.NONE:
        return NONE
    if member in _SCALARS:
        return Shape(kind)
    if member.kind == "literal" and member.home in ("int", "bool", "str"):
        return Shape("literal", (), ast.literal_eval(member.name))
    if member in (terms.LIST, terms.TUPLE, terms.SEQUENCE):
        return Shape(kind, (_ANYTHING,))
    parts = tuple(map(_of_union, member.args))
    if cls == terms.TUPLE and member.args[1:] == ((terms.ELLIPSIS,),):
        return Shape("tuple", parts[:1])
    if cls == terms.TUPLE:
        return OPAQUE if OPAQUE in parts else Shape("record", parts)
    return Shape(kind, parts) if _CONTAINERS.get(cls) == len(parts) else OPAQUE


def union(options: list[Shape]) -> Shape:
    flat = [member for option in options for member in _members(option)]
    return OPAQUE if OPAQUE in flat or not flat else flat[0] if len(flat) == 1 else Shape("union", (*flat,))


def _members(shape: Shape) -> tuple[Shape, ...]:
    return shape.parts if shape.kind == "union" else (shape,)


def is_plain(shape: Shape) -> bool:
    return shape.kind != "opaque" and all(map(is_plain, shape.parts))


def _guess(ctx: FunctionContext, param: nodes.Param) -> Shape:
    """A shape guessed from how the body uses a parameter. It serves counterexamples, never proofs."""
    scope, default = ctx.scope, evaluate(param.default) if param.default else UNKNOWN
    users = [scope.parents.get(use) for use in scope.uses.get(param.name, ())]
    methods = {user.name for user in users if isinstance(user, nodes.Attribute)}
    calls = [scope.parents.get(user) for user in users if isinstance(user, nodes.Arg)]
    is_sized = any(isinstance(user, nodes.For | nodes.Loop) for user in users) or any(
        isinstance(user, nodes.Subscript) and nodes.dotted(user.value) == param.name for user in users
    )
    is_sized |= any(
        isinstance(call, nodes.Call) and call.name in MEASURING and len(call.args) == 1 for call in calls
    )
    is_whole = any(isinstance(user, nodes.Subscript | nodes.Slice) for user in users) or any(
        isinstance(call, nodes.Call) and call.name == "range" for call in calls
    )
    shape = Shape("list", (Shape("int"),)) if is_sized or methods else Shape("int" if is_whole else "float")
    if isinstance(default, str) or not all(hasattr(list, name) for name in methods):
        shape = Shape("str") if all(hasattr(str, name) for name in methods) else OPAQUE
    return union([shape, NONE]) if default is None else shape
