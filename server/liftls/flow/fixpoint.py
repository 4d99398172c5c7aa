"""The one solver for analyses that need a summary of each function that a function calls.

An analysis gives a graph, a lattice of summaries and a transfer function. A node on no cycle is analysed
once. The nodes of a cycle are iterated together from `bottom`, in an order that depends only on the graph.
So a result never depends on what was asked first, and nothing lingers after its cause is removed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import Any, Generic, TypeVar

from liftls.db.components import Components
from liftls.db.queries import Database, Query, Stored, Transient

N = TypeVar("N", bound=Hashable)
D = TypeVar("D")
S = TypeVar("S")

# How often a summary grows by `join` before `widen` takes over.
_JOINS = 3
# A summary that still grows after so many steps shows a fault in `widen`, which is reported as a bug.
_DIVERGENT = 200


@dataclass(frozen=True, slots=True)
class _Step(Generic[N, S]):
    """A node of a cycle, with the summaries so far of its successors in that cycle."""

    node: N
    assumed: dict[N, S] = field(hash=False)


class Fixpoint(Generic[N, D, S]):
    """Gives the queries `detail`, `summary` and `component` for each node, which is mostly a function's key.

    `transfer(db, node, summary_of)` analyses a node. It may ask only for summaries of the node's
    `successors`, which must not depend on any summary; those that it does not ask for are not computed. Its
    result, the detail, may hold syntax nodes and evidence. `summarise` leaves those out, so that callers are
    analysed again only when something changes for them, and so that the summary can be stored.

    `widen(old, new)` must make every growing sequence of summaries end. Without it, `join` must.
    `order` sorts nodes, if they do not compare.
    """

    def __init__(
        self,
        name: str,
        *,
        successors: Callable[[Database, N], Collection[N]],
        transfer: Callable[[Database, N, Callable[[N], S]], D],
        summarise: Callable[[D], S],
        bottom: S,
        join: Callable[[S, S], S],
        widen: Callable[[S, S], S] | None = None,
        order: Callable[[N], Any] = lambda node: node,
    ) -> None:
        self._successors, self._transfer, self._summarise = successors, transfer, summarise
        self._bottom, self._join, self._widen = bottom, join, widen or join
        self.component = Components(f"{name}.component", successors, order)
        self.detail = Transient(self._detail, f"{name}.detail")
        self.summary = Stored(self._summary, f"{name}.summary")
        # It is keyed by the component's leader.
        self._solution = Stored(self._solve, f"{name}.solution")
        # After an edit that leaves its own steps' results alone, a cycle is not solved again.
        self._step = Query(self._take_step, f"{name}.step")

    def _detail(self, db: Database, node: N) -> D:
        return self._transfer(db, node, lambda other: self.summary(db, other))

    def _summary(self, db: Database, node: N) -> S:
        if (leader := self.component.leader(db, node)) is not None:
            return self._solution(db, leader)[node]
        return self._summarise(self.detail(db, node))

    def _solve(self, db: Database, leader: N) -> dict[N, S]:
        members = self.component.members(db, leader)
        known = dict.fromkeys(members, self._bottom)
        # For each node, the numbers of those whose last step read its summary.
        readers: dict[N, set[int]] = {node: set() for node in members}
        changes, take_step = Counter[N](), self._step if db.is_incremental else self._take_step
        # A node that is due again waits for the next round, unless it is still ahead in this one.
        queue, queued = [(0, number) for number in range(len(members))], set(range(len(members)))
        while queue:
            sweep, number = heappop(queue)
            queued.remove(number)
            node = members[number]
            assumed = {other: known[other] for other in self._successors(db, node) if other in known}
            summary, read = take_step(db, _Step(node, assumed))
            for other in read:
                readers[other].add(number)
            grow = self._join if changes[node] < _JOINS else self._widen
            if summary == known[node] or (summary := grow(known[node], summary)) == known[node]:
                continue
            known[node] = summary
            changes[node] += 1
            if changes[node] > _DIVERGENT:
                raise RecursionError(f"the summary of {node} does not converge")
            for reader in readers[node] - queued:
                queued.add(reader)
                heappush(queue, (sweep + (reader <= number), reader))
        return known

    def _take_step(self, db: Database, step: _Step[N, S]) -> tuple[S, frozenset[N]]:
        read = set()

        def summary_of(other: N) -> S:
            if other not in step.assumed:
                return self.summary(db, other)
            read.add(other)
            return step.assumed[other]

        return self._summarise(self._transfer(db, step.node, summary_of)), frozenset(read)
