"""The strongly connected components of a graph whose edges are a query, kept up to date incrementally."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Any, TypeVar

from liftls.db.queries import Database, Query

N = TypeVar("N", bound=Hashable)


class Components(Query[N, tuple[N, ...]]):
    """The nodes that share a cycle with a node, successors first. It is empty for a node on no cycle.

    Every member gets the same tuple, wherever the search came in. One search settles all that it passes, and
    stops at nodes that are settled already, so the whole graph takes linear time. `order` sorts nodes.
    """

    def __init__(
        self,
        name: str,
        successors: Callable[[Database, N], Collection[N]],
        order: Callable[[N], Any] = lambda node: node,
    ) -> None:
        super().__init__(self._search, name)
        self._successors, self._order = successors, order
        # It reads a whole component's edges, on behalf of its members. Only a search gives it a value.
        self._cycle = Query[N, tuple[N, ...]](lambda db, first: (), f"{name}.cycle")

    def _search(self, db: Database, start: N) -> tuple[N, ...]:
        with db.untracked():
            while not (members := self._settle_below(db, start)):
                pass
            reader = self._reader(db, members)
            for node in members:
                if node != start:
                    db.settle(self, node, reader)
        return reader(db, start)

    def _settle_below(self, db: Database, start: N) -> list[N]:
        """Settle the components below a node, and give its own. Nothing, if the graph changed meanwhile."""
        revision = db.revision

        def unsettled(node: N) -> list[N]:
            return [other for other in self._successors(db, node) if not db.is_settled(self, other)]

        for members in strongly_connected(start, unsettled):
            if db.revision != revision:
                break
            if members[0] == start:
                return members
            reader = self._reader(db, members)
            for node in members:
                db.settle(self, node, reader)
        return []

    def _reader(self, db: Database, members: list[N]) -> Callable[[Database, N], tuple[N, ...]]:
        """How each member of a component gets its result, reading all that could change it."""
        inside = set(members)
        is_cycle = len(members) > 1 or members[0] in self._successors(db, members[0])
        ordered = self._in_postorder(db, inside) if is_cycle else ()

        def read_edges(db: Database, _: N) -> tuple[N, ...]:
            for node in members:
                for other in self._successors(db, node):
                    if other not in inside:
                        self(db, other)
            return ordered

        if not is_cycle:
            return read_edges
        db.settle(self._cycle, ordered[0], read_edges)
        return lambda db, _: self._cycle(db, ordered[0])

    def _in_postorder(self, db: Database, members: set[N]) -> tuple[N, ...]:
        def onward(node: N) -> Iterator[N]:
            return iter(sorted(members.intersection(self._successors(db, node)), key=self._order))

        first = min(members, key=self._order)
        ordered, seen, stack = [], {first}, [(first, onward(first))]
        while stack:
            for node in stack[-1][1]:
                if node not in seen:
                    seen.add(node)
                    stack.append((node, onward(node)))
                    break
            else:
                ordered.append(stack.pop()[0])
        return tuple(ordered)


def strongly_connected(start: N, successors: Callable[[N], Collection[N]]) -> Iterator[list[N]]:
    """The components that a node reaches, each after those that it reaches, by the path-based algorithm.

    The last one begins with `start`.
    """
    # Each node's position on the path, until its component is complete.
    position: dict[N, int | None] = {start: 0}
    path, roots, stack = [start], [0], [(0, iter(successors(start)))]
    while stack:
        own, pending = stack[-1]
        for node in pending:
            if node not in position:
                position[node] = len(path)
                roots.append(len(path))
                stack.append((len(path), iter(successors(node))))
                path.append(node)
                break
            if (earlier := position[node]) is not None:
                while roots[-1] > earlier:
                    roots.pop()
        else:
            stack.pop()
            if roots[-1] == own:
                roots.pop()
                members, path[own:] = path[own:], []
                position.update(dict.fromkeys(members))
                yield members
