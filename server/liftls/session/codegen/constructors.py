"""How a class of the project is made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.db.queries import Database
from liftls.errors import Unfit
from liftls.models.library import words
from liftls.semantic import classes, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.fields import assignments, record_kind
from liftls.semantic.inputs import headings, keys_in
from liftls.semantic.libraries import MARKERS
from liftls.semantic.symbols import Ref
from liftls.session.codegen import hierarchy
from liftls.session.codegen.parameters import Formal, formals_of
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.types import declared, terms
from liftls.types.members import catalog_of
from liftls.types.terms import Type

_ON_CREATION = ("__new__", "__init__", "__post_init__", "__attrs_post_init__", "model_post_init")
# A subclass of one of these is made from a value of it. Its items are of these types, unless it says.
_CONTENTS: dict[str, tuple[Type, ...]] = {
    **dict.fromkeys(("str", "bytes", "int", "float"), ()),
    **dict.fromkeys(("list", "set", "frozenset", "deque"), (terms.STR,)),
    **dict.fromkeys(("dict", "OrderedDict"), (terms.STR, terms.STR)),
    "tuple": (terms.STR, terms.ELLIPSIS),
}


class Constructor(NamedTuple):
    """The arguments that make an instance: `formals`, or else one value of the builtin base `content`."""

    formals: Sequence[Formal] = ()
    content: Type | None = None
    # The class method that takes them, if it is not the class itself that is called.
    factory: Key | None = None


def is_enum(db: Database, cls: Ref) -> bool:
    """Whether it is an enumeration that has members."""
    has_base = any(base.name in words("enum-bases") for base in hierarchy.ancestors(db, cls))
    return (
        has_base
        and symbols.is_class(db, cls)
        and any(name[0] != "_" and stated.value for name, _, stated in assignments(db, cls))
    )


def creators(db: Database, cls: Ref) -> list[Key]:
    """The project's functions that run when an instance is made."""
    return [key for name in _ON_CREATION if (key := hierarchy.method_of(db, cls, name))]


def constructor_of(db: Database, cls: Ref) -> Constructor:
    """Raises `Unfit` if calling the class always fails, or a library's class needs arguments for it."""
    for key in creators(db, cls):
        if any(isinstance(first, nodes.Raise) for first in FunctionContext(db, key).scope.statements[:1]):
            raise Unfit(f"`{key.name}` always raises")
    if any(base.name.endswith(".TypedDict") for base in hierarchy.ancestors(db, cls)):
        return Constructor(list(_keys(db, cls)))
    for ancestor in hierarchy.ancestors(db, cls):
        if not ancestor.path:
            if ancestor.name not in MARKERS and ancestor.name != "abc.ABC":
                return _of_library(db, cls, ancestor)
            continue
        for name in ("__init__", "__new__"):
            heading = headings(db, key := Key(ancestor.path, f"{ancestor.name}.{name}"))
            if heading and heading.kind is ScopeKind.FUNCTION and not _only_relays(FunctionContext(db, key)):
                return Constructor(formals_of(FunctionContext(db, key), is_building=True))
        if record_kind(db, ancestor):
            return Constructor(list(_field_formals(db, ancestor)))
    return Constructor()


def factories(db: Database, cls: Ref) -> Iterator[Constructor]:
    """The public class methods that give an instance."""
    own = ((declared.own(cls.name, cls.path or ""),), (terms.SELF,))
    for key in keys_in(db, (cls.path or "", cls.name)):
        heading = headings(db, key)
        if heading and "classmethod" in heading.decorators and not (heading.is_async or "._" in key.name):
            ctx = FunctionContext(db, key)
            results = [getattr(value, "func", None) for value in ctx.scope.returned]
            is_made = results and ctx.receiver and {*map(nodes.dotted, results)} == {ctx.receiver.name}
            if is_made or declared.read(db, ctx.definition, ctx.function.returns) in own:
                yield Constructor(formals_of(ctx, is_building=True), factory=key)


def _only_relays(ctx: FunctionContext) -> bool:
    """Whether a constructor needs no argument of its own, and hands `*args` on to another."""
    rest = {param.name for param in ctx.params if param.stars}
    named = [param for param in ctx.params if not param.stars]
    if any(param.passing is not nodes.Passing.KEYWORD_ONLY or not param.default for param in named):
        return False
    handed = (arg for call in ctx.scope.calls if call.name in ("__init__", "__new__") for arg in call.args)
    return any(arg.star and nodes.dotted(arg.value) in rest for arg in handed)


def _field_formals(db: Database, cls: Ref) -> Iterator[Formal]:
    for field in classes.fields(db, cls) or ():
        if field.parameter and field.body and field.statement:
            value = field.statement.value if field.has_default else None
            yield _formal(FunctionContext(db, field.body), field.parameter, field.statement, value)
        elif field.parameter and not field.has_default:
            raise Unfit(f"its field `{field.name}` comes from a library's class")


def _keys(db: Database, cls: Ref) -> Iterator[Formal]:
    for ancestor in hierarchy.ancestors(db, cls):
        for name, body, statement in assignments(db, ancestor) if ancestor.path else ():
            yield _formal(FunctionContext(db, body.key), name, statement, None)


def _formal(ctx: FunctionContext, name: str, statement: nodes.Assign, default: nodes.Expr | None) -> Formal:
    if not name.isidentifier():
        raise Unfit(f"it takes a field under the alias `{name}`")
    param = nodes.Param(0, 0, name, nodes.Passing.KEYWORD_ONLY, statement.annotation, default)
    annotation = ctx.text(statement.annotation) if statement.annotation else "object"
    return Formal(ctx, param, annotation, description=ctx.text(statement.value) if statement.value else "")


def _of_library(db: Database, cls: Ref, base: Ref) -> Constructor:
    assert cls.path
    catalog = catalog_of(db, cls.path)
    for ancestor in catalog.ancestry(declared.own(cls.name, cls.path)) if symbols.is_class(db, cls) else ():
        if not ancestor.is_own and ancestor.name in _CONTENTS:
            is_known = (
                ancestor.args and not terms.has_unknown((ancestor,)) and not terms.is_generic((ancestor,))
            )
            items = _CONTENTS[ancestor.name]
            return Constructor(
                content=ancestor if is_known else ancestor.bare.of(*((item,) for item in items))
            )
    if symbols.CALL in base.name or base == symbols.UNKNOWN_BASE:
        raise Unfit("one of its bases is made at run time")
    named = catalog.library.named(base.name)
    found = named and catalog.find(named, "__init__")
    signatures = found.member.signatures if found else ()
    if signatures and not any(all(p.has_default for p in signature.params[1:]) for signature in signatures):
        raise Unfit(f"it takes the arguments of `{base.name}`")
    return Constructor()
