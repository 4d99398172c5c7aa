"""The strongly connected components of a graph whose edges are a query, kept up to date incrementally."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Any, Generic, TypeVar

from liftls.db.queries import Database, Query, Stored

N = TypeVar("N", bound=Hashable)


class _Leader(Stored[N, N | None]):
    # Checking its reads one by one could lead around a new cycle.
    is_revalidated = False


class Components(Generic[N]):
    """One search settles every node that it passes, and stops at those that are settled already.

    So the whole graph takes linear time. `order` sorts nodes.
    """

    def __init__(
        self,
        name: str,
        successors: Callable[[Database, N], Collection[N]],
        order: Callable[[N], Any] = lambda node: node,
    ) -> None:
        self._successors, self._order = successors, order
        # The least node that shares a cycle with a node. None for a node on no cycle.
        self.leader = _Leader(self._search, f"{name}.leader")
        # A leader's component, successors first.
        self.members = Query(self._in_postorder, f"{name}.members")
        # It reads a whole component's edges, on behalf of its members. Only a search gives it a value.
        self._cycle = Query[N, frozenset[N]](lambda db, leader: frozenset(), f"{name}.cycle")

    def __call__(self, db: Database, node: N) -> tuple[N, ...]:
        """The nodes that share a cycle with one, in the same order wherever the search came in."""
        leader = self.leader(db, node)
        return () if leader is None else self.members(db, leader)

    def _search(self, db: Database, start: N) -> N | None:
        with db.untracked():
            while not (members := self._settle_below(db, start)):
                pass
            reader = self._reader(db, members)
            for node in members[1:]:
                db.settle(self.leader, node, reader)
        return reader(db, start)

    def _settle_below(self, db: Database, start: N) -> list[N]:
        """Settle the components below a node, and give its own. Nothing, if the graph changed meanwhile."""
        revision = db.revision

        def unsettled(node: N) -> list[N]:
            return [other for other in self._successors(db, node) if not self._is_below(db, other, node)]

        for members in strongly_connected(start, unsettled):
            if db.revision != revision:
                break
            if members[0] == start:
                return members
            reader = self._reader(db, members)
            for node in members:
                db.settle(self.leader, node, reader)
        return []

    def _is_below(self, db: Database, successor: N, node: N) -> bool:
        """Whether a successor is known to lie in another component. A cycle may be settled in part."""
        if not db.is_settled(self.leader, successor):
            return False
        leader = self.leader(db, successor)
        if leader is None:
            return True
        cycle = self._cycle(db, leader) if db.is_settled(self._cycle, leader) else frozenset()
        return successor in cycle and node not in cycle

    def _reader(self, db: Database, members: list[N]) -> Callable[[Database, N], N | None]:
        """How each member of a component gets its leader, reading all that could change it."""
        inside = frozenset(members)
        is_cycle = len(members) > 1 or members[0] in self._successors(db, members[0])
        leader = min(members, key=self._order) if is_cycle else None

        def read_edges(db: Database, _: N) -> frozenset[N]:
            for node in members:
                for other in self._successors(db, node):
                    if other not in inside:
                        self.leader(db, other)
            return inside

        def read_leader(db: Database, node: N) -> N | None:
            if leader is None:
                read_edges(db, node)
            else:
                self._cycle(db, leader)
            return leader

        if leader is not None:
            db.settle(self._cycle, leader, read_edges)
        return read_leader

    def _in_postorder(self, db: Database, leader: N) -> tuple[N, ...]:
        def onward(node: N) -> Iterator[N]:
            inside = [other for other in self._successors(db, node) if self.leader(db, other) == leader]
            return iter(sorted(inside, key=self._order))

        ordered, seen, stack = [], {leader}, [(leader, onward(leader))]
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
