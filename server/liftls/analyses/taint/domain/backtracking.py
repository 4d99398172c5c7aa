"""Whether a regular expression can take exponential time to reject a text.

It can if some loop matches the same text in two ways. The pattern becomes a position automaton, whose states
are its single characters, and a search walks two paths through that in step.
"""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache, reduce
from itertools import count, product
from typing import Any, NamedTuple

from liftls.analyses.taint.domain import patterns

# A repeat with a higher bound is as slow as one with none.
_MOST_COPIES = 24
_MOST_STATES = 400
_MOST_STEPS = 50_000
# Only a group that is repeated can match in two ways.
_REPEATED_GROUP = re.compile(r"\)\s*[*+{]")


class _Unsupported(Exception):
    """The pattern is too large, or has something that may settle which way it matches."""


class _Piece(NamedTuple):
    """In how many ways it matches nothing, starts with each state, and ends with each."""

    empty: int
    first: Counter[int]
    last: Counter[int]


def _times(states: Counter[int], factor: int) -> Counter[int]:
    return Counter({state: min(ways * factor, 2) for state, ways in states.items() if factor})


class _Automaton:
    def __init__(self) -> None:
        self.characters: list[frozenset[str]] = []
        self.edges: list[Counter[int]] = []

    def sequence(self, tree: Any, is_repeated: bool) -> _Piece:
        pieces = [self._item(tree, item, is_repeated) for item in tree]
        return reduce(self._then, pieces, _Piece(1, Counter(), Counter()))

    def _then(self, a: _Piece, b: _Piece) -> _Piece:
        self._link(a, b)
        return _Piece(a.empty * b.empty, a.first + _times(b.first, a.empty), b.last + _times(a.last, b.empty))

    def _link(self, a: _Piece, b: _Piece) -> None:
        for state, ways in a.last.items():
            self.edges[state] += _times(b.first, ways)

    def _item(self, tree: Any, item: Any, is_repeated: bool) -> _Piece:
        name, value = str(item[0]), item[1]
        if (chars := patterns.characters(tree, item)) is not None:
            if (state := len(self.edges)) >= _MOST_STATES:
                raise _Unsupported
            self.characters.append(chars)
            self.edges.append(Counter())
            return _Piece(0, Counter([state]), Counter([state]))
        if name == "SUBPATTERN":
            return self.sequence(value[3], is_repeated)
        if name == "BRANCH":
            empty, first, last = zip(
                *(self.sequence(branch, is_repeated) for branch in value[1]), strict=True
            )
            return _Piece(sum(empty), sum(first, Counter()), sum(last, Counter()))
        if name in ("MAX_REPEAT", "MIN_REPEAT"):
            return self._repeat(value[0], value[1], value[2], is_repeated)
        if name in ("AT", "ASSERT", "ASSERT_NOT") and not is_repeated:
            return _Piece(1, Counter(), Counter())
        raise _Unsupported

    def _repeat(self, least: int, most: int, body: Any, is_repeated: bool) -> _Piece:
        found = _Piece(1, Counter(), Counter())
        if most > _MOST_COPIES and most != least:
            loop = self.sequence(body, True)
            self._link(loop, loop)
            found, least = loop._replace(empty=int(not least or loop.empty > 0)), least - 1
        else:
            for _ in range(most - least):
                found = self._then(self.sequence(body, is_repeated), found)._replace(empty=1)
        for _ in range(least):
            found = self._then(self.sequence(body, is_repeated), found)
        return found

    def pump(self, start: int, avoided: Collection[int], steps: Iterator[int]) -> str | None:
        """A text that leads from a state back to itself in two ways."""
        ways = {(start, start, False): ""}
        pending = deque(ways)
        while pending:
            left, right, has_forked = here = pending.popleft()
            for a, b in product(self.edges[left], self.edges[right]):
                if next(steps) > _MOST_STEPS:
                    raise _Unsupported
                there = a, b, has_forked or a != b or (left == right and self.edges[left][a] > 1)
                shared = self.characters[a] & self.characters[b]
                if shared and there not in ways and a not in avoided and b not in avoided:
                    ways[there] = ways[here] + min(
                        shared, key=lambda char: (not char.islower(), not char.isalnum(), char)
                    )
                    pending.append(there)
            if (start, start, True) in ways:
                return ways[start, start, True]
        return None


@lru_cache(maxsize=512)
def slow_text(pattern: str, method: str) -> str | None:
    """A text of which each further copy doubles the time that the pattern takes to fail."""
    if not _REPEATED_GROUP.search(pattern) or (tree := patterns.parsed(pattern)) is None:
        return None
    automaton, steps = _Automaton(), count()
    with suppress(_Unsupported):
        whole = automaton.sequence(tree, False)
        # Once a match is complete, nothing is tried again.
        must_end = method == "fullmatch" or patterns.is_anchored(tree, -1)
        final = () if must_end else whole.last.keys()
        loops = (state for state, edges in enumerate(automaton.edges) if edges and min(edges) <= state)
        return next(filter(None, (automaton.pump(state, final, steps) for state in loops)), None)
    return None
