"""The call graph of a file, and summaries that flow along it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Generic, TypeVar

from liftls.analysis.inputs import definition, keys, unread_words
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key

D = TypeVar("D")
S = TypeVar("S")

# Summaries only grow, and in real code settle within a few rounds; nested types never do.
_MAX_ROUNDS = 8


@Query
def callees(db: Database, key: Key) -> frozenset[Key]:
    view = View(db, key)
    return frozenset(callee for call in view.scope.calls if (callee := view.callee(call)))


def _components(graph: Mapping[Key, list[Key]]) -> Iterator[tuple[Key, ...]]:
    """Strongly connected components, by the path-based algorithm."""
    depth: dict[Key, int | None] = {}
    path: list[Key] = []
    roots: list[int] = []

    def visit(key: Key) -> Iterator[tuple[Key, ...]]:
        depth[key] = own = len(path)
        path.append(key)
        roots.append(own)
        for callee in graph[key]:
            if callee not in depth:
                yield from list(visit(callee))
            elif (other := depth[callee]) is not None:
                while roots[-1] > other:
                    roots.pop()
        if roots[-1] == own:
            roots.pop()
            group = tuple(reversed(path[own:]))
            del path[own:]
            depth.update(dict.fromkeys(group))
            yield group

    for key in sorted(graph):
        if key not in depth:
            yield from visit(key)


@Query
def group_of(db: Database, key: Key) -> tuple[Key, ...]:
    """The functions that share a cycle with one, callees first.

    It reads only what the function can reach, so an edit elsewhere in the file does not touch it.
    """
    graph: dict[Key, list[Key]] = {}
    pending = [key]
    while pending:
        if (one := pending.pop()) not in graph:
            graph[one] = sorted(callees(db, one))
            pending += graph[one]
    if not any(key in called for called in graph.values()):
        return ()
    group = next(set(one) for one in _components(graph) if key in one)
    # Each member must find the same order, wherever the search came in.
    return next(_components({one: [callee for callee in graph[one] if callee in group] for one in group}))


class Summarised(Generic[D, S]):
    """An analysis of one function that needs a summary of each function it calls.

    `detail` holds positions and evidence. `summary` holds neither, so callers are analysed again
    only when it really changes. A recursive group is always solved from `empty`.
    """

    def __init__(
        self, analyse: Callable[[View, Callable[[Key], S]], D], digest: Callable[[D], S], empty: S
    ) -> None:
        def detail(db: Database, key: Key) -> D:
            return analyse(View(db, key), lambda callee: self.summary(db, callee))

        def summary(db: Database, key: Key) -> S:
            group = group_of(db, key)
            return self._solution(db, group)[key] if group else digest(self.detail(db, key))

        def solution(db: Database, group: tuple[Key, ...]) -> dict[Key, S]:
            known = dict.fromkeys(group, empty)
            for _ in range(_MAX_ROUNDS):
                before = dict(known)
                for key in group:
                    result = analyse(View(db, key), lambda k: known[k] if k in known else self.summary(db, k))
                    known[key] = digest(result)
                if known == before:
                    break
            return known

        self.detail: Query[Key, D] = Query(detail)
        self.summary: Query[Key, S] = Query(summary)
        self._solution: Query[tuple[Key, ...], dict[Key, S]] = Query(solution)


@Query
def mentions(db: Database, key: Key) -> frozenset[str]:
    """Every name and attribute that a definition reads."""
    scope = definition(db, key).scope
    return frozenset([*scope.uses, *(node.name for node in scope.nodes if type(node) is code.Attr)])


def call_sites(db: Database, key: Key) -> list[tuple[View, code.Call]] | None:
    """The calls of a function in its file. None if its name is also used in some other way."""
    holder, _, name = key.name.rpartition(".")
    spelled = holder.rpartition(".")[2] if name == "__init__" else name
    if spelled in unread_words(db, key.path):
        return None
    sites = []
    for other in keys(db, key.path):
        if spelled not in mentions(db, other):
            continue
        view = View(db, other)
        attributes = [node for node in view.scope.nodes if type(node) is code.Attr and node.name == spelled]
        for node in (*view.scope.uses.get(spelled, ()), *attributes):
            call = view.scope.parents.get(node)
            callee = view.callee(call) if isinstance(call, code.Call) and call.func is node else None
            if callee is None:
                return None
            if callee == key and isinstance(call, code.Call):
                sites.append((view, call))
    return sites


def passed_for(view: View, value: code.Expr) -> Iterator[tuple[View, code.Expr]]:
    """If a value is a parameter, what the calls in the file pass for it, each with its caller."""
    if isinstance(value, code.Name) and any(param.name == value.id for param in view.scope.params):
        for caller, call in call_sites(view.db, view.key) or ():
            if given := caller.arguments(call, view.key).get(value.id):
                yield caller, given
