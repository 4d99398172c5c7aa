"""The types that the project declares: its symbols as types, and its signatures, classes and aliases."""

from __future__ import annotations

from functools import partial

from liftls.db.queries import Database, Query, Stored
from liftls.models.library import words
from liftls.semantic import fields, symbols
from liftls.semantic.inputs import (
    Definition,
    Symbol,
    context,
    defined_names,
    definition,
    headings,
    members,
)
from liftls.semantic.star_imports import direct_sources
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Binding, Key, ScopeKind
from liftls.types import terms, type_expressions
from liftls.types.stubs import VARIABLE_MAKERS, Library, library_for, module
from liftls.types.terms import UNSEEN, Kind, Member, Parameter, Shape, Signature, Type, Union


def own(name: str, path: str, kind: Kind = "class") -> Type:
    return Type(name, path, (), kind, True)


def slot_of(symbol: Type) -> Symbol:
    namespace, _, name = symbol.name.rpartition(".")
    return Symbol(symbol.home, namespace, name)


@Query
def library_of(db: Database, path: str) -> Library:
    return library_for(context(db, path).root)


def converted(db: Database, library: Library, ref: Ref | None) -> Type | None:
    """A module, a global of the project or a library's name, as a type."""
    if ref is None or ref.path is None:
        return ref and library.named(ref.name)
    if not ref.name:
        return own("", ref.path, "module")
    if symbols.is_class(db, ref):
        return own(ref.name, ref.path)
    slot = Symbol(ref.path, "", ref.name)
    if any(member.how != "assignment" for member in members(db, slot)):
        return own(ref.name, ref.path, "function")
    return own(ref.name, ref.path, _kind(ref.name, symbols.slot_bindings(db, slot)[0][1][0]))


@Query
def symbol(db: Database, wanted: tuple[str, str]) -> Type | None:
    """What a name means at a file's top level, builtins aside."""
    return converted(db, library_of(db, wanted[0]), symbols.lookup(db, wanted))


@Query
def imported(db: Database, wanted: tuple[str, str]) -> Type | None:
    """What a file gets by importing a dotted name."""
    return converted(db, library_of(db, wanted[0]), symbols.lookup_import(db, wanted))


@Query
def has_blind_star(db: Database, path: str) -> bool:
    """Whether an `import *` that we cannot see into might bind any name."""
    sources = direct_sources(db, path)
    return any(not (source.is_own or library_of(db, path).file_of(source.module)) for source in sources)


def step(db: Database, library: Library, holder: Type, name: str) -> Type | None:
    """A module's name, or a class's inner class."""
    if not holder.is_own:
        return library.symbol(holder, name)
    if holder.kind == "module":
        return converted(db, library, symbols.lookup_attribute(db, (holder.home, name)))
    return _inner(db, holder, name)


def _inner(db: Database, holder: Type, name: str) -> Type | None:
    inner = holder.inner(name)
    return inner if symbols.is_class(db, Ref(inner.name, inner.home)) else None


def _kind(name: str, binding: Binding) -> Kind:
    node, value = binding
    if isinstance(value, nodes.Call) and value.name in VARIABLE_MAKERS:
        return "variable"
    if annotation := getattr(node, "annotation", None):
        said = annotation.value if isinstance(annotation, nodes.Str) else nodes.dotted(annotation)
        return "alias" if said and said.endswith("TypeAlias") else "value"
    is_new_type = isinstance(value, nodes.Call) and value.name == "NewType"
    is_type = (
        isinstance(value, nodes.Subscript | nodes.Name | nodes.Attribute) or getattr(value, "op", "") == "|"
    )
    is_capitalised = name.lstrip("_")[:1].isupper() and (
        not name.isupper() or isinstance(value, nodes.Subscript)
    )
    return "alias" if is_new_type or (is_type and is_capitalised) else "value"


def local_symbol(db: Database, binder: Definition, name: str) -> Type | None:
    """What a function's own name stands for, if it imports or defines it."""
    node, path = binder.scope.bindings[name][0].node, binder.key.path
    if isinstance(node, nodes.Alias):
        return imported(db, (path, node.target))
    if isinstance(node, nodes.ClassDef | nodes.FunctionDef):
        holder = binder.key.name if binder.scope.node else binder.owner
        kind: Kind = "class" if isinstance(node, nodes.ClassDef) else "function"
        return own(f"{holder}.{name}" if holder else name, path, kind)
    return None


def resolve(db: Database, here: Definition, dotted: str) -> Type | None:
    """What a dotted name means in an annotation of a definition."""
    (head, *steps), path = dotted.split("."), here.key.path
    library, binder = library_of(db, path), symbols.binder_of(db, here, head)
    found = (
        (binder and (binder.scope.node or binder.enclosing) and local_symbol(db, binder, head))
        or (here.owner and _inner(db, own(here.owner, path), head))
        or symbol(db, (path, head))
        or (not members(db, Symbol(path, "", head)) and library.symbol(module("builtins"), head))
        or None
    )
    for name in steps:
        found = found and step(db, library, found, name)
    return found


def read(db: Database, here: Definition, annotation: nodes.Expr | None) -> Union:
    """Empty if there is no annotation."""
    if annotation is None:
        return ()
    text = here.scope.source[annotation.start : annotation.end]
    return type_expressions.read(type_expressions.parsed(text), partial(resolve, db, here)) or UNSEEN


@Stored
def signature(db: Database, key: Key) -> Signature:
    here = definition(db, key)
    node = here.scope.node
    assert isinstance(node, nodes.FunctionDef)
    params = tuple(
        Parameter(
            param.name, param.passing, read(db, here, param.annotation), bool(param.default or param.stars)
        )
        for param in node.params
    )
    return Signature(params, read(db, here, node.returns), node.is_async and not here.scope.is_generator, key)


@Query
def member(db: Database, slot: Symbol) -> Member | None:
    """A value with no type is one that has to be inferred."""
    found = members(db, slot)
    overloads = [key for how, key in found if how == "overload"]
    defined = overloads or [key for how, key in found if how == "definition"][:1]
    heading = headings(db, defined[0]) if defined else None
    if heading and heading.kind is ScopeKind.FUNCTION:
        decorators = heading.decorators
        passive = words("inert-decorators") - {"contextmanager", "asynccontextmanager"} | {"overload"}
        is_rebound = sum(how in ("definition", "assignment") for how, _ in found) > 1
        wrapper = next((name or "?" for name in decorators if name not in passive), "?" if is_rebound else "")
        return Member(terms.binding_of(decorators), tuple(signature(db, key) for key in defined), (), wrapper)
    if defined:
        return Member("value", type=(terms.TYPE.of((own(defined[0].name, slot.path),)),))
    for here, bindings in symbols.slot_bindings(db, slot):
        for binding in bindings:
            if (declared := read(db, here, getattr(binding.node, "annotation", None))) and declared != UNSEEN:
                return Member("value", type=declared)
    return Member("value") if found else None


@Query
def meaning(db: Database, alias: Type) -> Union:
    """What an alias stands for, or the bound of a variable."""
    for here, bindings in symbols.slot_bindings(db, slot_of(alias)):
        value = bindings[0].value
        if isinstance(value, nodes.Call):
            limits = [arg.value for arg in value.args[1:] if arg.keyword in (None, "bound")]
            return terms.union(part for limit in limits for part in read(db, here, limit)) or UNSEEN
        return read(db, here, value) or UNSEEN
    return UNSEEN


@Query
def shape(db: Database, cls: Type) -> Shape:
    ref = Ref(cls.name, cls.home)
    if not symbols.is_class(db, ref):
        return Shape((terms.UNKNOWN,))
    here = definition(db, Key(cls.home, cls.name))
    assert isinstance(here.scope.node, nodes.ClassDef)
    bases = [base for arg in here.scope.node.bases if not arg.keyword for base in read(db, here, arg.value)]
    own_fields = fields.own_fields(db, ref)
    params = tuple(_parameter(db, field) for field in own_fields or () if field.parameter)
    if fields.record_kind(db, ref) == "tuple":
        bases.insert(0, terms.TUPLE.of(*(param.type for param in params)))
    demands: list[str] = []
    if any(base.name == "Protocol" for base in bases):
        demands += defined_names(db, cls.home, cls.name)
        demands += [name for name, _, statement in fields.assignments(db, ref) if statement.annotation]
    return terms.shape_of(bases, demands)._replace(fields=None if own_fields is None else params)


def _parameter(db: Database, field: fields.Field) -> Parameter:
    """The constructor's parameter for a field of the project."""
    assert field.parameter and field.body and field.statement
    passing = nodes.Passing.KEYWORD_ONLY if field.is_keyword_only else nodes.Passing.EITHER
    declared = read(db, definition(db, field.body), field.statement.annotation)
    return Parameter(field.parameter, passing, declared, field.has_default)
