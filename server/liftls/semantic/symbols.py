"""What an expression refers to: something in a library, or a definition of the project.

Resolution has two steps. An expression first becomes a `Chain`, using only its own scopes. The
chain is then followed through the file's other definitions. Chains hold no positions, so an edit
that leaves a name's meaning alone stops there.

A *wide* resolution also follows imports into the project's other files, which fetches those. Any
other takes them for libraries.
"""

from __future__ import annotations

import builtins
import itertools
import re
from collections.abc import Container, Iterable
from typing import Literal, NamedTuple

from liftls.db.queries import Database, Query
from liftls.models.library import tables
from liftls.semantic import modules
from liftls.semantic.inputs import Definition, Symbol, definition, definitions, is_loaded, members
from liftls.semantic.mro import calculate_mro
from liftls.semantic.star_imports import star_sources
from liftls.syntax import nodes
from liftls.syntax.facts import Binding, Key, ScopeKind

CALL = "()"
# Aliases and base classes may be circular.
_MAX_HOPS = 14
_MAX_STEPS = 16


class Ref(NamedTuple):
    """A dotted name in which `()` marks a call's result. `path` is None for a library's names.

    A module of the project has an empty name.
    """

    name: str
    path: str | None = None


OBJECT = Ref("builtins.object")


class AccessPath(NamedTuple):
    root: Literal["import", "slot", "definition", "super"]
    head: Symbol
    steps: tuple[str, ...] = ()

    def then(self, step: str) -> AccessPath | None:
        return AccessPath(self.root, self.head, (*self.steps, step)) if len(self.steps) < _MAX_STEPS else None


def fresh(name: str, taken: Container[str | None]) -> str:
    """`name`, or the first of `name_2`, `name_3`, ... that is not taken."""
    return next(one for n in itertools.count(1) if (one := name if n == 1 else f"{name}_{n}") not in taken)


def receiver_of(here: Definition) -> nodes.Param | None:
    """The `self` or `cls` of a method."""
    params = here.scope.params
    if not (here.owner and params) or params[0].stars or params[0].passing is nodes.Passing.KEYWORD_ONLY:
        return None
    return (
        None if has_decorator(here, "staticmethod") and not here.key.name.endswith(".__new__") else params[0]
    )


def has_decorator(here: Definition, *names: str) -> bool:
    node = here.scope.node
    return bool(node) and any(decorator_name(one) in names for one in (node.decorators if node else ()))


def decorator_name(node: nodes.Expr) -> str:
    return (nodes.dotted(node.func if isinstance(node, nodes.Call) else node) or "").rpartition(".")[2]


def binder_of(db: Database, here: Definition, name: str) -> Definition | None:
    """The scope around `here`, itself included, that binds `name`. None means the module."""
    while name not in here.scope.bindings or name in here.scope.outer_names:
        if here.enclosing is None:
            return None
        here = definition(db, here.enclosing)
    return here


def chain_of(
    db: Database, here: Definition, node: nodes.Expr, seen: tuple[str, ...] = ()
) -> AccessPath | None:
    # Giving up early keeps a long method chain, whose every link is asked for, from taking quadratic time.
    steps: list[str] = []
    base = None
    while len(steps) <= _MAX_STEPS:
        match node:
            case nodes.Name():
                base = _name_chain(db, here, node.id, seen)
                break
            case nodes.Attribute():
                steps.append(node.name)
                node = node.value
            case nodes.Call(func=nodes.Name(id="super")) if here.owner:
                base = AccessPath("super", Symbol(here.key.path, "", here.owner))
                break
            case nodes.Call():
                steps.append(CALL)
                node = node.func
            case nodes.Await() | nodes.NamedExpr():
                node = node.value
            case _:
                break
    if base is None or len(base.steps) + len(steps) > _MAX_STEPS:
        return None
    return AccessPath(base.root, base.head, (*base.steps, *reversed(steps))) if steps else base


def _name_chain(db: Database, here: Definition, name: str, seen: tuple[str, ...]) -> AccessPath | None:
    binder = binder_of(db, here, name)
    if binder is None:
        return AccessPath("slot", Symbol(here.key.path, "", name))
    if name in seen or len(seen) > _MAX_HOPS:
        return None
    return _agreed(_binding_chains(db, binder, name, binder.scope.bindings[name], (*seen, name)))


def _binding_chains(
    db: Database, here: Definition, name: str, bindings: list[Binding], seen: tuple[str, ...]
) -> Iterable[AccessPath | None]:
    path = here.key.path
    for node, value in bindings[:_MAX_HOPS]:
        if isinstance(node, nodes.Alias):  # Later bindings are fallbacks for a failed import.
            yield AccessPath("import", Symbol(path, "", node.target))
            return
        if isinstance(node, nodes.FunctionDef | nodes.ClassDef):
            yield AccessPath(
                "slot", Symbol(path, here.key.name if here.scope.node else here.owner or "", name)
            )
        elif node is receiver_of(here) and here.owner:
            own = AccessPath("definition", Symbol(path, "", here.owner))
            on_class = has_decorator(here, "classmethod") or here.key.name.endswith(".__new__")
            yield own if on_class else own.then(CALL)
        elif (
            isinstance(node, nodes.Param | nodes.Assign)
            and node.annotation
            and not getattr(node, "stars", "")
        ):
            declared = _instance_chain(db, here, node.annotation, seen)
            yield (chain_of(db, here, value, seen) if value else None) or declared
        elif not nodes.is_none(value):
            yield chain_of(db, here, value, seen) if value else None


def _instance_chain(
    db: Database, here: Definition, annotation: nodes.Expr, seen: tuple[str, ...]
) -> AccessPath | None:
    match annotation:
        case nodes.BinOp(op="|", left=inner, right=nodes.Constant(value=None)):
            return _instance_chain(db, here, inner, seen)
        case nodes.Subscript(value=generic, index=inner):
            is_optional = (nodes.dotted(generic) or "").endswith("Optional")
            return _instance_chain(db, here, inner if is_optional else generic, seen)
        case nodes.Str(value=str(text)) if found := re.fullmatch(r"([\w.]+)(?: \| None)?", text):
            head, *steps = found[1].split(".")
            return AccessPath("slot", Symbol(here.key.path, "", head), (*steps, CALL))
    chain = chain_of(db, here, annotation, seen)
    return chain and chain.then(CALL)


@Query
def result_chains(db: Database, key: Key) -> tuple[AccessPath, ...]:
    """What a function gives: the thing that its `return` statements agree on, and what it declares."""
    here = definitions(db, key)
    if here is None or not isinstance(function := here.scope.node, nodes.FunctionDef):
        return ()
    returned = _agreed(chain_of(db, here, one) for one in here.scope.returned if not nodes.is_none(one))
    declared = _instance_chain(db, here, function.returns, ()) if function.returns else None
    return tuple(filter(None, (returned, declared)))


def _agreed(chains: Iterable[AccessPath | None]) -> AccessPath | None:
    distinct = set()
    for chain in chains:
        distinct.add(chain)
        if chain is None or len(distinct) > 1:
            return None
    return distinct.pop() if distinct else None


def slot_bindings(db: Database, slot: Symbol) -> list[tuple[Definition, list[Binding]]]:
    """The statements that assign a module's or class's name, by scope."""
    found = []
    for how, key in members(db, slot):
        if how in ("assignment", "attribute"):
            here = definition(db, key)
            name = slot.name if how == "assignment" else f"{here.scope.params[0].name}.{slot.name}"
            found.append((here, here.scope.bindings[name]))
    return found


@Query
def slot_chain(db: Database, slot: Symbol) -> AccessPath | None:
    defined = [key for how, key in members(db, slot) if how == "definition"]
    chains: list[AccessPath | None] = [
        AccessPath("definition", Symbol(slot.path, "", key.name)) for key in defined
    ]
    if len(defined) > 1:
        return None
    for here, bindings in slot_bindings(db, slot):
        assigned = [one for one in bindings if not isinstance(one.node, nodes.FunctionDef | nodes.ClassDef)]
        chains += _binding_chains(db, here, slot.name, assigned, ())
    return _agreed(chains)


@Query
def class_bases(db: Database, key: Key) -> tuple[AccessPath | None, ...] | None:
    """None if `key` is not a class."""
    here = definitions(db, key)
    if (
        here is None
        or here.scope.kind is not ScopeKind.CLASS
        or not isinstance(here.scope.node, nodes.ClassDef)
    ):
        return None
    bases = [arg.value for arg in here.scope.node.bases if arg.keyword is None]
    return tuple(
        chain_of(db, here, base.value if isinstance(base, nodes.Subscript) else base) for base in bases
    )


def is_class(db: Database, ref: Ref) -> bool:
    return ref.path is not None and class_bases(db, Key(ref.path, ref.name)) is not None


@Query
def follow(db: Database, chain: AccessPath) -> Ref | None:
    return _Follower(db, False).follow(chain, 0)


@Query
def follow_wide(db: Database, chain: AccessPath) -> Ref | None:
    return _Follower(db, True).follow(chain, 0)


@Query
def mro(db: Database, cls: Ref) -> tuple[Ref, ...]:
    """A class and its known ancestors, without `object`. An unknown base has the name `?`."""
    return _Follower(db, False).mro(cls, 0)


@Query
def mro_wide(db: Database, cls: Ref) -> tuple[Ref, ...]:
    return _Follower(db, True).mro(cls, 0)


@Query
def home_of(db: Database, attribute: tuple[Ref, str]) -> Symbol | None:
    """Where an attribute of a project's module, class or instance is assigned, past any import of it."""
    ref, name = attribute
    cls = Ref(ref.name.removesuffix(CALL), ref.path)
    for holder in mro_wide(db, cls) if is_class(db, cls) else [ref] * (not ref.name):
        if holder.path and is_loaded(db, holder.path):
            own = Symbol(holder.path, holder.name, name)
            slot = own if holder.name else _Follower(db, True).origin(own)
            if slot and members(db, slot):
                return slot
    return None


@Query
def attribute_of(db: Database, attribute: tuple[Ref, str]) -> Ref | None:
    return _Follower(db, True).step(*attribute, 0)


class _Follower:
    def __init__(self, db: Database, is_wide: bool) -> None:
        self._db, self._is_wide = db, is_wide

    def mro(self, cls: Ref, hops: int) -> tuple[Ref, ...]:
        def bases_of(ref: Ref) -> list[Ref]:
            chains = class_bases(self._db, Key(ref.path, ref.name)) if ref.path else None
            bases = [(chain and self.follow(chain, hops + 3)) or Ref("?") for chain in chains or ()]
            # Only some classes name `object`, so it would stand ahead of the others' ancestors.
            return [base for base in bases if base != OBJECT]

        return calculate_mro(cls, bases_of)

    def follow(self, chain: AccessPath, hops: int) -> Ref | None:
        if hops > _MAX_HOPS:
            return None
        path, namespace, name = chain.head
        steps = list(chain.steps)
        ref: Ref | None
        if chain.root == "import":
            found = modules.imported(self._db, (path, name)) if self._is_wide else None
            ref, steps = (Ref("", found[0]), [*found[1], *steps]) if found else (Ref(name), steps)
        elif chain.root == "definition":
            ref = Ref(name, path)
        elif chain.root == "super":
            ref = self._inherited(self.mro(Ref(name, path), hops)[1:], steps.pop(0), hops) if steps else None
        elif namespace or members(self._db, chain.head):
            ref = self._through(chain.head, hops)
        else:
            ref = self._starred(path, name, hops) or Ref(
                f"builtins.{name}" if hasattr(builtins, name) else name
            )
        for step in steps:
            ref = ref and self.step(ref, step, hops)
        return ref

    def step(self, ref: Ref, step: str, hops: int) -> Ref | None:
        if step == CALL or ref.path is None:
            return Ref(ref.name + (step if step == CALL else f".{step}"), ref.path)
        if not ref.name:
            return self._in_module(ref.path, step, hops)
        cls = Ref(ref.name.removesuffix(CALL), ref.path)
        return self._inherited(self.mro(cls, hops), step, hops) if is_class(self._db, cls) else None

    def origin(self, slot: Symbol, hops: int = 0) -> Symbol | None:
        """The slot of the module that first assigns a name which others import from it."""
        db = self._db
        if not members(db, slot):
            home = next((module for module, is_own in star_sources(db, slot.path, slot.name) if is_own), None)
            return self.origin(Symbol(home, "", slot.name), hops + 3) if home and hops < _MAX_HOPS else None
        chain = slot_chain(db, slot)
        if not chain or chain.root != "import" or chain.steps:
            return slot
        module, _, name = chain.head.name.rpartition(".")
        module = module if module.strip(".") else f"{module}."
        holder = (
            self.follow(AccessPath("import", Symbol(slot.path, "", module)), hops)
            if hops < _MAX_HOPS
            else None
        )
        path = holder.path if holder and not holder.name else None
        return self.origin(Symbol(path, "", name), hops + 3) if path and is_loaded(db, path) else None

    def _in_module(self, path: str, name: str, hops: int) -> Ref | None:
        inner = modules.submodule(self._db, path, name)
        if not is_loaded(self._db, path):
            return Ref("", inner) if inner else None
        if members(self._db, slot := Symbol(path, "", name)):
            # In `from . import name`, the package's name leads back to itself.
            return self._through(slot, hops + bool(inner) * 3) or (Ref("", inner) if inner else None)
        return Ref("", inner) if inner else self._starred(path, name, hops)

    def _starred(self, path: str, name: str, hops: int) -> Ref | None:
        """A name that `import *` brings: one that a project's module has, or that our models know."""
        for module, is_own in star_sources(self._db, path, name) if self._is_wide else ():
            if is_own:
                return self._in_module(module, name, hops + 3) if hops <= _MAX_HOPS else None
            if f"{module}.{name}" in tables().names:
                return Ref(f"{module}.{name}")
        return None

    def _through(self, slot: Symbol, hops: int) -> Ref | None:
        chain = slot_chain(self._db, slot)
        return chain and self.follow(chain, hops + 1)

    def _inherited(self, classes: tuple[Ref, ...], name: str, hops: int) -> Ref | None:
        for cls in classes:
            if cls.path and members(self._db, slot := Symbol(cls.path, cls.name, name)):
                return self._through(slot, hops)
        foreign = [cls for cls in classes if cls.path is None]
        if self._is_wide:  # Among mixins, the base that our models know is the one that matters.
            foreign = [cls for cls in foreign if cls.name in tables().names][:1] or foreign
        return Ref(f"{foreign[0].name}{CALL}.{name}") if len(foreign) == 1 else None
