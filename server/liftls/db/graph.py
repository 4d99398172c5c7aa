"""The stored graph of what results depend on, and what a change to some inputs does to it.

Each node is a number. A stored result's is odd, and is a digest of its query and key. The others are inputs,
and the queries in between, of which only the edges are kept.
"""

from __future__ import annotations

from array import array
from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain, compress, count
from typing import NamedTuple


class Status(IntEnum):
    VALID = 0
    # Another stored result that it depends on may have changed.
    SUSPECT = 1
    # An input that it read has changed.
    STALE = 2


@dataclass(slots=True)
class Edges:
    """Reader `n` read `sources[ends[n - 1] : ends[n]]`. Only a result may come after its readers."""

    readers: array[int] = field(default_factory=lambda: array("q"))
    ends: array[int] = field(default_factory=lambda: array("I"))
    sources: array[int] = field(default_factory=lambda: array("q"))

    def add(self, reader: int, sources: Iterable[int]) -> None:
        self.readers.append(reader)
        self.sources.extend(sources)
        self.ends.append(len(self.sources))

    def sources_of(self, row: int) -> Sequence[int]:
        return self.sources[self.ends[row - 1] if row else 0 : self.ends[row]]

    def rows_reading(self, nodes: Collection[int]) -> Iterable[int]:
        """In order. `nodes` may grow meanwhile."""
        after = -1
        for position in compress(count(), map(nodes.__contains__, self.sources)):
            if (row := bisect(self.ends, position)) > after:
                yield (after := row)


class Outdated(NamedTuple):
    status: Status
    # For a suspect result, the nearest outdated results that it read, in the order of reading.
    upstream: tuple[int, ...]


def affected(
    inputs: set[int], graph: Sequence[Edges], is_current: Callable[[int, int], bool]
) -> dict[int, Outdated]:
    """The results that depend on some changed inputs. What is past the first result is only suspect.

    `is_current(result, n)` says whether its edges in `graph[n]` are those of its last run.
    """
    stale = _readers(inputs, graph, is_current, passes_results=False)
    results = {node for node in stale if node & 1}
    # For each other node, the nearest results below it that are outdated.
    upstream = dict[int, tuple[int, ...]]()
    suspect = _readers(results, graph, is_current, passes_results=True)
    for node, (number, row) in sorted(suspect.items(), key=lambda item: item[1]):
        if node not in stale:
            below = (
                (source,) if source & 1 else upstream.get(source, ())
                for source in graph[number].sources_of(row)
                if source in suspect or source in results
            )
            upstream[node] = tuple(dict.fromkeys(chain.from_iterable(below)))
    found = {node: Outdated(Status.SUSPECT, below) for node, below in upstream.items() if node & 1}
    return found | dict.fromkeys(results, Outdated(Status.STALE, ()))


def _readers(
    starts: set[int], graph: Sequence[Edges], is_current: Callable[[int, int], bool], passes_results: bool
) -> dict[int, tuple[int, int]]:
    """All that depends on some nodes, each with where its edges are."""
    found, news = dict[int, tuple[int, int]](), set(starts)
    while news:
        spreading, news = news, set()
        for number, edges in enumerate(graph):
            for row in edges.rows_reading(spreading):
                reader = edges.readers[row]
                if reader in found or (reader & 1 and not is_current(reader, number)):
                    continue
                found[reader] = number, row
                if not reader & 1:
                    spreading.add(reader)
                elif passes_results:  # Its readers may have come before it, and then take another round.
                    spreading.add(reader)
                    news.add(reader)
    return found
