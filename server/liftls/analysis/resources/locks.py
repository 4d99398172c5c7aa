"""Locks that a function takes with `acquire`, and is itself meant to release."""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.analysis import library, names, targets
from liftls.analysis.inputs import Word, definition
from liftls.analysis.library import words
from liftls.analysis.nearby import with_word
from liftls.analysis.resources.handles import Acquisition, Source
from liftls.analysis.resources.ownership import Fate, Kind
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key, ScopeKind


def held_locks(view: View) -> Iterator[Acquisition]:
    scope = view.scope
    for call in scope.calls if scope.kind is ScopeKind.FUNCTION else ():
        lock = call.func.value if isinstance(call.func, code.Attr) and call.name == "acquire" else None
        if lock and (name := code.dotted(lock)) and _is_ours(view, call, lock, name):
            fates: dict[code.Node, Fate] = {call: Fate.BORROWED, **dict(_endings(view, name))}
            is_released = Fate.RELEASED in fates.values()
            if is_released or (_is_lock(view, lock) and not _is_released_elsewhere(view, name)):
                yield Acquisition(call, Source(Kind(library.lock())), name, frozenset(), fates)


def _words_in(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}


def class_of(view: View, lock: code.Expr) -> str:
    """The library's class that a lock is known to be of, or `""`."""
    ref = targets.resolve(view, lock)
    is_instance = ref and ref.path is None and ref.name.endswith(names.CALL)
    return ref.name.removesuffix(names.CALL) if ref and is_instance else ""


def _is_lock(view: View, lock: code.Expr) -> bool:
    """A semaphore is not one: it is often taken and given by different parties."""
    if kind := class_of(view, lock):
        return kind in library.lock().locks
    holder, _, name = (code.dotted(lock) or "").rpartition(".")
    is_near = not holder or (view.receiver is not None and holder == view.receiver.name)
    return is_near and bool(_words_in(name) & words("lock-names"))


def _is_ours(view: View, call: code.Call, lock: code.Expr, name: str) -> bool:
    scope = view.scope
    parent = next(one for one in scope.ancestors(call) if not isinstance(one, code.Await | code.UnaryOp))
    if not isinstance(parent, code.Evaluate | code.If | code.While | code.Assign):
        return False
    # A pool's `acquire` gives a connection, where a lock's tells whether it succeeded.
    if isinstance(parent, code.Assign) and not _is_lock(view, lock):
        return False
    if _words_in(view.function.name.id) & words("lock-takers") or view.function.name.id == "__init__":
        return False
    if any(code.dotted(node) == name for inner in scope.nested for node in inner.nodes):
        return False
    # A lock that the function makes for itself is a signal, and one that it first releases is its caller's.
    is_own = any(isinstance(one.value, code.Call) for one in scope.bindings.get(name, ()))
    turns = (one for one in scope.calls if code.dotted(one.func) in (f"{name}.acquire", f"{name}.release"))
    return not is_own and next(turns).name == "acquire"


def _endings(view: View, name: str) -> Iterator[tuple[code.Node, Fate]]:
    scope, last = view.scope, name.rpartition(".")[2]
    for node in scope.nodes:
        if isinstance(node, code.Name | code.Attr) and code.dotted(node) == name:
            parent = scope.parents[node]
            if isinstance(parent, code.Attr) and parent.name in ("release", "__exit__"):
                is_called = isinstance(scope.parents[parent], code.Call)
                yield node, Fate.RELEASED if is_called else Fate.HANDED_OVER
            elif isinstance(parent, code.Arg | code.Return | code.Yield | code.Display | code.Assign):
                yield node, Fate.HANDED_OVER
        callee = targets.function_of(view, node) if isinstance(node, code.Call) else None
        if callee and last in _released_in(view.db, callee):
            yield node, Fate.HANDED_OVER


@Query
def _released_in(db: Database, key: Key) -> frozenset[str]:
    """The locks that a definition releases without having taken them."""

    def with_method(name: str) -> set[str]:
        found = (
            one for one in definition(db, key).scope.nodes if type(one) is code.Attr and one.name == name
        )
        return {(code.dotted(one.value) or "").rpartition(".")[2] for one in found}

    return frozenset(with_method("release") - with_method("acquire"))


def _is_released_elsewhere(view: View, name: str) -> bool:
    last = name.rpartition(".")[2]
    if name in view.scope.bindings and "." not in name:
        return False
    others = with_word(view.db, (view.key.path, Word("reads", last)))
    return any(last in _released_in(view.db, key) for key in others)
