"""How a class of the project is made, and whether its instances are whole enough to test."""

from __future__ import annotations

import collections.abc
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.db.queries import Database
from liftls.errors import Unfit
from liftls.models.library import words
from liftls.semantic import classes, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.fields import assignments, record_kind
from liftls.semantic.inputs import Symbol, context, defined_names, headings, members
from liftls.semantic.libraries import MARKERS
from liftls.semantic.symbols import Ref
from liftls.session.codegen.harm import reached
from liftls.session.codegen.parameters import Formal, formals_of
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.types import declared, terms
from liftls.types.members import catalog_of
from liftls.types.terms import Type

_ON_CREATION = ("__new__", "__init__", "__post_init__", "__attrs_post_init__", "model_post_init")
# A subclass of one of these is made from a value of it.
_CONTENTS = (
    "str",
    "bytes",
    "int",
    "float",
    "list",
    "tuple",
    "set",
    "frozenset",
    "dict",
    "deque",
    "OrderedDict",
)


class Constructor(NamedTuple):
    """The arguments that make an instance: `formals`, or else one value of the builtin base `content`."""

    formals: Sequence[Formal] = ()
    content: Type | None = None


def is_enum(db: Database, cls: Ref) -> bool:
    """Whether it is an enumeration that has members."""
    has_base = any(base.name in words("enum-bases") for base in symbols.mro_wide(db, cls))
    return has_base and any(name[0] != "_" and stated.value for name, _, stated in assignments(db, cls))


def creators(db: Database, cls: Ref) -> list[Key]:
    """The project's functions that run when an instance is made."""
    return [key for name in _ON_CREATION if (key := classes.method_of(db, cls, name))]


def constructor_of(db: Database, cls: Ref) -> Constructor:
    """Raises `Unfit` if the arguments are up to a library's class that needs some."""
    if any(base.name.endswith(".TypedDict") for base in symbols.mro_wide(db, cls)):
        return Constructor(list(_keys(db, cls)))
    for ancestor in symbols.mro_wide(db, cls):
        if not ancestor.path:
            if ancestor.name not in MARKERS and ancestor.name != "abc.ABC":
                return _of_library(db, cls, ancestor)
            continue
        for name in ("__init__", "__new__"):
            heading = headings(db, key := Key(ancestor.path, f"{ancestor.name}.{name}"))
            if heading and heading.kind is ScopeKind.FUNCTION and not _only_relays(FunctionContext(db, key)):
                formals = formals_of(FunctionContext(db, key))
                return Constructor([formal for formal in formals if not formal.param.stars])
        if record_kind(db, ancestor):
            return Constructor(list(_field_formals(db, ancestor)))
    return Constructor()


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
    for ancestor in symbols.mro_wide(db, cls):
        for name, body, statement in assignments(db, ancestor) if ancestor.path else ():
            yield _formal(FunctionContext(db, body.key), name, statement, None)


def _formal(ctx: FunctionContext, name: str, statement: nodes.Assign, default: nodes.Expr | None) -> Formal:
    if not name.isidentifier():
        raise Unfit(f"it takes a field under the alias `{name}`")
    param = nodes.Param(0, 0, name, nodes.Passing.KEYWORD_ONLY, statement.annotation, default)
    return Formal(ctx, param, ctx.text(statement.annotation) if statement.annotation else "object")


def _of_library(db: Database, cls: Ref, base: Ref) -> Constructor:
    assert cls.path
    catalog, own = catalog_of(db, cls.path), declared.own(cls.name, cls.path)
    for ancestor in catalog.ancestry(own):
        if not ancestor.is_own and ancestor.name in _CONTENTS:
            return Constructor(content=ancestor.bare if terms.has_unknown((ancestor,)) else ancestor)
    if symbols.CALL in base.name or base == symbols.UNKNOWN_BASE:
        raise Unfit("one of its bases is made at run time")
    named = catalog.library.named(base.name)
    found = named and catalog.find(named, "__init__")
    signatures = found.member.signatures if found else ()
    if signatures and not any(all(p.has_default for p in signature.params[1:]) for signature in signatures):
        raise Unfit(f"it takes the arguments of `{base.name}`")
    return Constructor()


def candidates(db: Database, cls: Ref) -> Iterator[Ref]:
    """A class, and then the subclasses that a test can import."""
    yield cls
    for subclass in classes.subclasses(db, cls):
        heading = headings(db, Key(subclass.path or "", subclass.name))
        if heading and not heading.enclosing and not context(db, subclass.path or "").is_test:
            yield subclass


def check_whole(db: Database, cls: Ref, methods: Sequence[Key]) -> None:
    """Raises `Unfit` if a class is abstract, or lacks something that its constructor or the methods use."""
    assert cls.path
    heading = headings(db, Key(cls.path, cls.name))
    if heading is None or heading.enclosing:
        raise Unfit("it is defined inside a function")
    if any(base.name.endswith(".Protocol") for base in symbols.bases_of(db, cls)):
        raise Unfit("it is a protocol")
    if missing := next(_abstract_methods(db, cls), None):
        raise Unfit(f"its method `{missing}` is abstract")
    catalog, own = catalog_of(db, cls.path), (declared.own(cls.name, cls.path),)
    for start in (*creators(db, cls), *methods):
        for ctx, receiver in reached(db, start, cls):
            if not (receiver and ctx.receiver):
                continue
            if ctx.key not in methods and any(map(nodes.is_unimplemented, ctx.scope.statements[:1])):
                raise Unfit(f"its method `{ctx.function.name.id}` is not implemented")
            for name in _reads(ctx):
                if catalog.has(own, name) is False and not _is_set_otherwise(db, cls, name):
                    raise Unfit(f"it has no `{name}`, which `{ctx.function.name.id}` uses")


def _abstract_methods(db: Database, cls: Ref) -> Iterator[str]:
    for ancestor in symbols.mro_wide(db, cls):
        for name in defined_names(db, ancestor.path, ancestor.name) if ancestor.path else ():
            key = classes.method_of(db, cls, name)
            heading = key and headings(db, key)
            if heading and any(decorator.startswith("abstract") for decorator in heading.decorators):
                yield name
    # The abstract classes of the standard library, by what they ask for.
    for base in symbols.mro_wide(db, cls):
        module, _, name = base.name.rpartition(".")
        if not base.path and module in ("collections.abc", "typing"):
            asked = getattr(getattr(collections.abc, name, None), "__abstractmethods__", ())
            if not any(other.name.startswith("builtins.") for other in symbols.mro_wide(db, cls)):
                yield from (method for method in sorted(asked) if not symbols.home_of(db, (cls, method)))


def _reads(ctx: FunctionContext) -> Iterator[str]:
    """The attributes of `self` that a method reads, unless it may be ready for their absence."""
    is_probing = any(call.name in ("hasattr", "getattr") for call in ctx.scope.calls)
    for use in ctx.scope.uses.get(ctx.receiver.name, ()) if ctx.receiver and not is_probing else ():
        read = ctx.scope.parents.get(use)
        is_tried = any(isinstance(outer, nodes.Try) for outer in ctx.scope.ancestors(use))
        if isinstance(read, nodes.Attribute) and not (is_tried or read.name.startswith("__")):
            yield read.name


def _is_set_otherwise(db: Database, cls: Ref, name: str) -> bool:
    """Whether a class may get attributes in a way that names none, as by `setattr`."""
    return any(
        ancestor.path and members(db, Symbol(ancestor.path, ancestor.name, name))
        for ancestor in symbols.mro_wide(db, cls)
    ) or any(
        re.search(r"setattr|__dict__|\bvars\(|__new__", ctx.scope.source)
        for start in creators(db, cls)
        for ctx, receiver in reached(db, start, cls)
        if receiver
    )
