"""Locks that a function takes with `acquire`, and is itself meant to release."""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.analyses.resources.handles import Acquisition, HandleSource
from liftls.analyses.resources.kinds import Kind, receiver_class, sites_of
from liftls.analyses.resources.ownership import Fate
from liftls.db.queries import Database, Query
from liftls.models import library
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.index.nearby import with_word
from liftls.semantic.inputs import Word, definition
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind


def held_locks(ctx: FunctionContext) -> Iterator[Acquisition]:
    scope = ctx.scope
    for call in scope.calls if scope.kind is ScopeKind.FUNCTION else ():
        lock = call.func.value if isinstance(call.func, nodes.Attribute) and call.name == "acquire" else None
        if lock and (name := nodes.dotted(lock)) and _is_ours(ctx, call, name):
            fates: dict[nodes.Node, Fate] = {call: Fate.BORROWED, **dict(_endings(ctx, name))}
            is_released = Fate.RELEASED in fates.values()
            if is_released or (_is_lock(ctx, call, name) and not _is_released_elsewhere(ctx, name)):
                yield Acquisition(call, HandleSource(Kind()), name, frozenset(), fates)


def _words_in(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}


def class_of(ctx: FunctionContext, acquire: nodes.Call) -> str:
    """The library's class that a lock is known to be of, or `""`."""
    match sites_of(ctx, acquire):
        case [site] if site.library_name.endswith(suffix := f"{symbols.CALL}.acquire"):
            return site.library_name.removesuffix(suffix)
    return receiver_class(ctx, acquire, library.lock().locks)


def _is_lock(ctx: FunctionContext, acquire: nodes.Call, spelling: str) -> bool:
    """A semaphore is not one: it is often taken and given by different parties."""
    if kind := class_of(ctx, acquire):
        return kind in library.lock().locks
    holder, _, name = spelling.rpartition(".")
    is_near = not holder or (ctx.receiver is not None and holder == ctx.receiver.name)
    return is_near and bool(_words_in(name) & words("lock-names"))


def _is_ours(ctx: FunctionContext, call: nodes.Call, name: str) -> bool:
    scope = ctx.scope
    parent = next(
        outer for outer in scope.ancestors(call) if not isinstance(outer, nodes.Await | nodes.UnaryOp)
    )
    if not isinstance(parent, nodes.ExprStmt | nodes.If | nodes.While | nodes.Assign):
        return False
    # A pool's `acquire` gives a connection, where a lock's tells whether it succeeded.
    if isinstance(parent, nodes.Assign) and not _is_lock(ctx, call, name):
        return False
    if _words_in(ctx.function.name.id) & words("lock-takers") or ctx.function.name.id == "__init__":
        return False
    if any(nodes.dotted(node) == name for inner in scope.nested for node in inner.nodes):
        return False
    # A lock that the function makes for itself is a signal, and one that it first releases is its caller's.
    is_own = any(isinstance(binding.value, nodes.Call) for binding in scope.bindings.get(name, ()))
    turns = (
        turn for turn in scope.calls if nodes.dotted(turn.func) in (f"{name}.acquire", f"{name}.release")
    )
    return not is_own and next(turns).name == "acquire"


def _endings(ctx: FunctionContext, name: str) -> Iterator[tuple[nodes.Node, Fate]]:
    scope, last = ctx.scope, name.rpartition(".")[2]
    for node in scope.nodes:
        if isinstance(node, nodes.Name | nodes.Attribute) and nodes.dotted(node) == name:
            parent = scope.parents[node]
            if isinstance(parent, nodes.Attribute) and parent.name in ("release", "__exit__"):
                is_called = isinstance(scope.parents[parent], nodes.Call)
                yield node, Fate.RELEASED if is_called else Fate.HANDED_OVER
            elif isinstance(parent, nodes.Arg | nodes.Return | nodes.Yield | nodes.Display | nodes.Assign):
                yield node, Fate.HANDED_OVER
        sites = sites_of(ctx, node) if isinstance(node, nodes.Call) else ()
        if any(site.callee and last in _released_in(ctx.db, site.callee) for site in sites):
            yield node, Fate.HANDED_OVER


@Query
def _released_in(db: Database, key: Key) -> frozenset[str]:
    """The locks that a definition releases without having taken them."""

    def with_method(name: str) -> set[str]:
        found = (
            node
            for node in definition(db, key).scope.nodes
            if type(node) is nodes.Attribute and node.name == name
        )
        return {(nodes.dotted(node.value) or "").rpartition(".")[2] for node in found}

    return frozenset(with_method("release") - with_method("acquire"))


def _is_released_elsewhere(ctx: FunctionContext, name: str) -> bool:
    last = name.rpartition(".")[2]
    if name in ctx.scope.bindings and "." not in name:
        return False
    others = with_word(ctx.db, (ctx.key.path, Word("reads", last)))
    return any(last in _released_in(ctx.db, key) for key in others)
