"""What the project declares: the meaning of its names, and its signatures, classes and aliases."""

from __future__ import annotations

from functools import partial

from liftls.db.queries import Database, Query
from liftls.models.library import words
from liftls.semantic import modules, symbols
from liftls.semantic.inputs import (
    CLASS_BODY,
    Definition,
    Symbol,
    all_named,
    context,
    definition,
    definitions,
    is_loaded,
    keys,
    members,
)
from liftls.semantic.star_imports import star_imports, star_sources
from liftls.syntax import nodes
from liftls.syntax.facts import Binding, Key
from liftls.types import terms, type_expressions
from liftls.types.stubs import VARIABLE_MAKERS, Library, library_for, module
from liftls.types.terms import UNSEEN, Kind, Member, Parameter, Shape, Signature, Type, Union

_MAX_HOPS = 12
_RECORD_DECORATORS = ("dataclass", "define", "frozen", "mutable")
_RECORD_BASES = ("NamedTuple", "BaseModel")


def own(name: str, path: str, kind: Kind = "class") -> Type:
    return Type(name, path, (), kind, True)


def slot_of(symbol: Type) -> Symbol:
    namespace, _, name = symbol.name.rpartition(".")
    return Symbol(symbol.home, namespace, name)


@Query
def library_of(db: Database, path: str) -> Library:
    return library_for(context(db, path).root)


@Query
def symbol(db: Database, wanted: tuple[str, str]) -> Type | None:
    """What a name means at a file's top level, builtins aside."""
    return _Finder(db, wanted[0]).in_file(*wanted)


@Query
def imported(db: Database, wanted: tuple[str, str]) -> Type | None:
    """What a file gets by importing a dotted name."""
    return _Finder(db, wanted[0]).imported(*wanted)


@Query
def has_blind_star(db: Database, path: str) -> bool:
    """Whether an `import *` that we cannot see into might bind any name."""
    sources = (imported(db, (path, source)) for source in star_imports(db, path))
    library = library_of(db, path)
    return any(not one or not (one.is_own or library.file_of(one.home)) for one in sources)


def step(db: Database, library: Library, holder: Type, name: str) -> Type | None:
    """A module's name, or a class's inner class."""
    if not holder.is_own:
        return library.symbol(holder, name)
    return _in_module(db, (holder.home, name)) if holder.kind == "module" else _inner(db, (holder, name))


@Query
def _in_module(db: Database, wanted: tuple[str, str]) -> Type | None:
    return _Finder(db, wanted[0]).step(own("", wanted[0], "module"), wanted[1])


@Query
def _inner(db: Database, wanted: tuple[Type, str]) -> Type | None:
    holder, name = wanted
    inner = holder.inner(name)
    return inner if symbols.is_class(db, symbols.Ref(inner.name, inner.home)) else None


class _Finder:
    """Follows imports within one query, since they may be circular."""

    def __init__(self, db: Database, path: str) -> None:
        self._db, self._path, self._seen = db, path, set[tuple[str, str]]()

    def in_file(self, path: str, name: str) -> Type | None:
        if (path, name) in self._seen or len(self._seen) > _MAX_HOPS**2:
            return None
        self._seen.add((path, name))
        slot = Symbol(path, "", name)
        bindings = [one for _, found in symbols.slot_bindings(self._db, slot) for one in found]
        if alias := next((one.node for one in bindings if isinstance(one.node, nodes.Alias)), None):
            return self.imported(path, alias.target)
        if any(how != "assignment" for how, _ in members(self._db, slot)):
            return own(
                name, path, "class" if symbols.is_class(self._db, symbols.Ref(name, path)) else "function"
            )
        if bindings:
            return own(name, path, _kind(name, bindings))
        for source, is_own in star_sources(self._db, path, name):
            holder = own("", source, "module") if is_own else self.imported(path, source)
            is_seen = holder and (is_own or library_of(self._db, self._path).file_of(holder.home))
            if holder and is_seen and (found := self.step(holder, name)):
                return found
        return None

    def imported(self, path: str, target: str) -> Type | None:
        if place := modules.imported(self._db, (path, target)):
            found, steps = own("", place[0], "module"), list(place[1])
        elif target.startswith("."):
            return None
        else:
            head, *steps = target.split(".")
            found = module(head)
        for name in steps:
            if not (inner := self.step(found, name)):
                return None
            found = inner
        return found

    def step(self, holder: Type, name: str) -> Type | None:
        if not holder.is_own:
            return library_of(self._db, self._path).symbol(holder, name)
        if holder.kind != "module":
            return _inner(self._db, (holder, name))
        if inner := modules.submodule(self._db, holder.home, name):
            return own("", inner, "module")
        return self.in_file(holder.home, name) if is_loaded(self._db, holder.home) else None


def _kind(name: str, bindings: list[Binding]) -> Kind:
    node, value = bindings[0]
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
        or (here.owner and _inner(db, (own(here.owner, path), head)))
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


@Query
def signature(db: Database, key: Key) -> Signature:
    here = definition(db, key)
    node = here.scope.node
    assert isinstance(node, nodes.FunctionDef)
    params = tuple(
        Parameter(one.name, one.passing, read(db, here, one.annotation), bool(one.default or one.stars))
        for one in node.params
    )
    return Signature(params, read(db, here, node.returns), node.is_async and not here.scope.is_generator, key)


@Query
def member(db: Database, slot: Symbol) -> Member | None:
    """A value with no type is one that has to be inferred."""
    found = members(db, slot)
    defined = [key for how, key in found if how == "overload"] or [
        k for how, k in found if how == "definition"
    ][:1]
    if defined and isinstance(node := definition(db, defined[0]).scope.node, nodes.FunctionDef):
        decorators = [symbols.decorator_name(one) for one in node.decorators]
        passive = words("inert-decorators") - {"contextmanager", "asynccontextmanager"} | {"overload"}
        is_rebound = sum(how in ("definition", "assignment") for how, _ in found) > 1
        wrapper = next((one or "?" for one in decorators if one not in passive), "?" * is_rebound)
        return Member(terms.binding_of(decorators), tuple(signature(db, key) for key in defined), (), wrapper)
    if defined:
        return Member("value", type=(terms.TYPE.of((own(defined[0].name, slot.path),)),))
    for here, bindings in symbols.slot_bindings(db, slot):
        for one in bindings:
            if (declared := read(db, here, getattr(one.node, "annotation", None))) and declared != UNSEEN:
                return Member("value", type=declared)
    return Member("value") if found else None


@Query
def meaning(db: Database, alias: Type) -> Union:
    """What an alias stands for, or the bound of a variable."""
    for here, bindings in symbols.slot_bindings(db, slot_of(alias)):
        value = bindings[0].value
        if isinstance(value, nodes.Call):
            limits = [one.value for one in value.args[1:] if one.keyword in (None, "bound")]
            return terms.union(one for limit in limits for one in read(db, here, limit)) or UNSEEN
        return read(db, here, value) or UNSEEN
    return UNSEEN


def _methods_of(db: Database, cls: Type) -> list[str]:
    parts = (key.name.rpartition(".") for key in keys(db, cls.home))
    return [name for owner, _, name in parts if owner == cls.name and name != CLASS_BODY]


@Query
def shape(db: Database, cls: Type) -> Shape:
    here = definitions(db, Key(cls.home, cls.name))
    if not here or not isinstance(node := here.scope.node, nodes.ClassDef):
        return Shape((terms.UNKNOWN,))
    bases = [one for arg in node.bases if not arg.keyword for one in read(db, here, arg.value)]
    is_record = symbols.has_decorator(here, *_RECORD_DECORATORS) or any(
        one.name in _RECORD_BASES for one in bases
    )
    is_protocol = any(one.name == "Protocol" for one in bases)
    if not is_record and not is_protocol:
        return terms.shape_of(bases, ())
    bodies = [here, *all_named(db, cls.home, f"{cls.name}.{CLASS_BODY}")]
    fields = tuple(
        Parameter(name, nodes.Passing.EITHER, read(db, body, one.annotation), one.value is not None)
        for body in bodies
        for one in body.scope.body
        if isinstance(one, nodes.Assign)
        and one.annotation
        and "ClassVar" not in body.scope.source[one.annotation.start : one.annotation.end]
        and (name := nodes.dotted(one.targets[0]))
    )
    if any(one.name == "NamedTuple" for one in bases):
        bases.insert(0, terms.TUPLE.of(*(one.type for one in fields)))
    methods = _methods_of(db, cls) if is_protocol else []
    found = terms.shape_of(bases, [*methods, *(one.name for one in fields)])
    return found._replace(fields=fields if is_record else None)
