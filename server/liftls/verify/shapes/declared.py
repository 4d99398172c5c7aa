"""The shape that an annotation declares, with the constraints of `Annotated` and pydantic."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from liftls.data.jobs import NONE, OPAQUE, UNREAD, Constant, Library, Meaning, Shape
from liftls.models.contract_libraries import constraint_tables
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Definition
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.syntax.parser import host_dotted
from liftls.types import terms
from liftls.types.terms import Type, Union
from liftls.verify.annotations import expanded_type, none_last
from liftls.verify.linking.linker import imported_for_types, likely_meaning_of, meaning_in_header, meaning_of

# What `Any` or a bare `list` holds. Nothing is known of it, but any value will do for an example.
ANYTHING = Shape("opaque", (), "anything")

_SCALARS = (terms.INT, terms.BOOL, terms.FLOAT, terms.STR, terms.BYTES)
_CONTAINERS = {name: name for name in ("list", "set", "frozenset", "dict", "deque", "tuple")}
_CONTAINERS |= {"Sequence": "sequence", "MutableSequence": "list", "Mapping": "mapping"}
_CONTAINERS |= {
    "MutableMapping": "dict",
    "OrderedDict": "dict",
    "AbstractSet": "set",
    "Set": "set",
    "MutableSet": "set",
}
_CONTAINERS |= {"Iterable": "iterable", "Collection": "iterable", "Iterator": "iterator"}
_MODULES = ("builtins", "typing", "typing_extensions", "collections.abc", "collections")
_PLAIN = {"int", "bool", "float", "str", "none", "literal", "union", "record", "sequence", "iterable"}
_PLAIN |= {"list", "tuple", "set", "dict"}
_REFINED = "<refined>"


def shape_of(ctx: FunctionContext, annotation: nodes.Expr | None) -> Shape:
    if annotation is None:
        return OPAQUE
    return _Reader(ctx).shape(ctx.definition, ctx.scope.source[annotation.start : annotation.end])


def shape_of_type(ctx: FunctionContext, types: Union) -> Shape:
    return _Reader(ctx).of_union(types)


def constrained(ctx: FunctionContext, shape: Shape, call: nodes.Call) -> Shape:
    """A shape with the constraints of a call such as `Field(gt=0)`."""
    node = ast.parse(f"({ctx.scope.source[call.start : call.end]})", mode="eval").body
    return _refined(shape, _Reader(ctx).constraints(ctx.definition, node))


def union(options: Iterable[Shape]) -> Shape:
    flat = list(dict.fromkeys(member for option in options for member in members_of(option)))
    if not flat or any(member.kind == "opaque" for member in flat):
        return ANYTHING if ANYTHING in flat else OPAQUE
    return flat[0] if len(flat) == 1 else Shape("union", (*flat,))


def members_of(shape: Shape) -> tuple[Shape, ...]:
    return shape.parts if shape.kind == "union" else (shape,)


def is_plain(shape: Shape) -> bool:
    """Whether it has only numbers, text and the usual containers."""
    return all(part.kind in _PLAIN for part in shape.walk())


def _refined(shape: Shape, constraints: list[str] | None) -> Shape:
    constraints = [UNREAD] if constraints is None else constraints
    if constraints and shape.kind == "opaque":
        return OPAQUE
    if not constraints or shape == NONE:
        return shape
    if shape.kind == "union":
        return union(_refined(member, constraints) for member in shape.parts)
    if shape.kind == "refined":
        return shape._replace(value=(*shape.value, *constraints))
    return Shape("refined", (shape,), tuple(constraints))


class _Reader:
    def __init__(self, ctx: FunctionContext) -> None:
        self._ctx, self._refinements = ctx, list[Shape]()

    def shape(self, here: Definition, text: str) -> Shape:
        return self.of_union(expanded_type(self._ctx.db, here, text, self._is_certain, (), self._refine))

    def _meaning(self, here: Definition, name: str) -> Meaning | None:
        ctx, wanted = self._ctx, (here.key.path, name)
        if here.key == ctx.key:
            return meaning_in_header(ctx, name)
        return meaning_of(ctx.db, wanted) or likely_meaning_of(ctx.db, wanted)

    def _is_certain(self, here: Definition, name: str) -> bool:
        meaning = self._meaning(here, name) or imported_for_types(self._ctx.db, (here.key.path, name))
        if isinstance(meaning, Library):
            return meaning.name.rpartition(".")[0] in _MODULES
        return isinstance(meaning, Constant | Key)

    def _library(self, here: Definition, node: ast.expr) -> str:
        """A library's name by its package and its last part, since pydantic exports each in two places."""
        name = host_dotted(node.func if isinstance(node, ast.Call) else node)
        meaning = self._meaning(here, name) if name else None
        parts = meaning.name.split(".") if isinstance(meaning, Library) else []
        return f"{parts[0]}.{parts[-1]}" if parts else ""

    def _refine(self, here: Definition, node: ast.AST) -> Type | None:
        match node:
            case ast.Subscript(slice=ast.Tuple(elts=[base, *metadata])) if self._library(
                here, node.value
            ).endswith(".Annotated"):
                shape = self.shape(here, ast.unparse(base))
                for item in metadata:
                    shape = _refined(shape, self.constraints(here, item))
            case ast.Name() | ast.Attribute() | ast.Call() if known := constraint_tables()["types"].get(
                self._library(here, node)
            ):
                given = _given(node, []) if isinstance(node, ast.Call) else []
                shape = _refined(Shape(known[0]), None if given is None else [*known[1:], *given])
            case _:
                return None
        self._refinements.append(shape)
        return Type(str(len(self._refinements) - 1), _REFINED)

    def constraints(self, here: Definition, node: ast.expr) -> list[str] | None:
        """What one item of metadata demands. None if that is not known."""
        positional = constraint_tables()["calls"].get(self._library(here, node))
        return _given(node, positional) if isinstance(node, ast.Call) and positional is not None else None

    def of_union(self, types: Union) -> Shape:
        return union(self._of_type(member) for member in none_last(types))

    def _of_type(self, member: Type) -> Shape:
        if member.home == _REFINED:
            return self._refinements[int(member.name)]
        if member == terms.NONE or member in _SCALARS:
            return Shape(member.name.lower())
        if member in (terms.ANY, terms.OBJECT) or member.kind == "variable":
            return OPAQUE if member.kind == "variable" and not _is_free(self._ctx, member) else ANYTHING
        if member.kind == "literal" and member.home in ("int", "bool", "str"):
            return Shape("literal", (), ast.literal_eval(member.name))
        if member == terms.SELF and (owner := self._ctx.definition.owner):
            return Shape("object", (), Key(self._ctx.key.path, owner))
        if member.is_own:
            return Shape("object", (), Key(member.home, member.name)) if member.kind == "class" else OPAQUE
        kind = _CONTAINERS.get(member.name) if member.home in _MODULES else None
        parts, arity = tuple(map(self.of_union, member.args)), 2 if kind in ("dict", "mapping") else 1
        if kind == "tuple" and parts and member.args[1:] != ((terms.ELLIPSIS,),):
            return Shape("record", parts)
        parts = parts[:1] if kind == "tuple" else parts
        if kind is None or len(parts) not in (0, arity):
            return OPAQUE
        return Shape(kind, parts or (ANYTHING,) * arity)


def _is_free(ctx: FunctionContext, variable: Type) -> bool:
    """Whether a type variable of the project has neither a bound nor constraints."""
    meaning = meaning_of(ctx.db, (variable.home, variable.name)) if variable.is_own else None
    made = meaning.value if isinstance(meaning, Constant) else None
    return isinstance(made, nodes.Call) and len(made.args) == 1


def _given(call: ast.Call, positional: list[str]) -> list[str] | None:
    tables, found = constraint_tables(), []
    if len(call.args) > len(positional):
        return None
    for keyword, node in (
        *zip(positional, call.args, strict=False),
        *((k.arg, k.value) for k in call.keywords),
    ):
        if keyword in tables["harmless"]["keywords"]:
            continue
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError, SyntaxError):
            return None
        if keyword not in tables["keywords"]:
            return None
        if value is not None:
            found.append(tables["keywords"][keyword].format(repr(value)))
    return found
