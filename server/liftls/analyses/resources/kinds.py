"""The kinds of handle, and how a call is matched with the models' names."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from liftls.models import library
from liftls.models.library import Resource
from liftls.semantic import symbols
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.calls.sites import CallSite, Via
from liftls.semantic.context import FunctionContext
from liftls.semantic.libraries import environment_of
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.types import terms
from liftls.types.evaluation import type_of


class Kind(NamedTuple):
    """A library's handle, or an instance of the project's class `cls` that keeps one in `attributes`."""

    # The first call of its model, or nothing for a lock.
    model: str = ""
    cls: Ref | None = None
    attributes: frozenset[str] = frozenset()
    has_exit: bool = False

    @property
    def resource(self) -> Resource:
        if self.cls:
            return _wrapping(self.model, self.has_exit)
        return library.resources()[self.model] if self.model else library.lock()


def kind_of(resource: Resource) -> Kind:
    return Kind(next(iter((*resource.calls, *resource.unpacked))))


@cache
def _wrapping(model: str, has_exit: bool) -> Resource:
    """A class's `__enter__` may give something else, its `__exit__` may commit, and `close` may work once."""
    inner = library.resources()[model]
    return Resource(
        noun=inner.noun,
        variable=inner.variable,
        releases=("close", *inner.releases),
        block="closing",
        survives_with=not has_exit,
        caveat="That runs all of its class's `close`.",
        waits=inner.waits,
        only_once=True,
        is_ambient=inner.is_ambient,
    )


def sites_of(ctx: FunctionContext, call: nodes.Call) -> list[CallSite]:
    """The targets of a call itself, without the functions that it is handed."""
    return [site for site in call_sites_in(ctx.db, ctx.key).get(call, ()) if not site.via & Via.CALLBACK]


def receiver_class(ctx: FunctionContext, call: nodes.Call, classes: Collection[str]) -> str:
    """Which of some library classes a method's receiver is sure to be an instance of, by its type."""
    if not isinstance(call.func, nodes.Attribute):
        return ""
    db, path = ctx.db, ctx.key.path
    found = set()
    for cls in terms.without(type_of(db, ctx.key, call.func.value), terms.NONE):
        if cls.kind != "class" or cls.is_own:
            return ""
        mro = symbols.full_mro(db, path, Ref(f"{cls.home}.{cls.name}"))
        named = (name for name in classes if symbols.canonical(environment_of(db, path), Ref(name)) in mro)
        found.add(next(named, ""))
    return found.pop() if len(found) == 1 else ""


@cache
def classes_by_method() -> dict[str, list[str]]:
    """The methods that give a handle, each with the classes that have it."""
    found: dict[str, list[str]] = {}
    for name in library.resources():
        cls, is_method, method = name.rpartition(f"{CALL}.")
        if is_method:
            found.setdefault(method, []).append(cls)
    return found
