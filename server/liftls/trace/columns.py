"""The table of recorded values from which invariants are mined, and the candidates found in it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from liftls.trace.calls import RESULT, RecordedValue

FEWEST = 7
CHANCE = 0.01
# A value that the tracer did not keep. Nothing is known of it but that it is not None.
UNSEEN = object()


@dataclass(frozen=True, eq=False)
class Column:
    """A variable or its length, with a row for each different call."""

    name: str
    variable: str
    values: list[Any]
    recorded: Sequence[RecordedValue]

    @property
    def is_length(self) -> bool:
        return self.name != self.variable

    @property
    def is_result(self) -> bool:
        return self.variable == RESULT

    @cached_property
    def kinds(self) -> set[type]:
        return set(map(type, self.values))

    @cached_property
    def is_number(self) -> bool:
        return self.kinds <= {int, float} and all(map(math.isfinite, self.values))

    @cached_property
    def variety(self) -> int:
        """How many different values the variable was seen to take."""
        return len(set(self.recorded))

    @cached_property
    def is_constant(self) -> bool:
        return all(value == self.values[0] for value in self.values)


class Candidate(NamedTuple):
    """A candidate invariant. `chance` is the probability that it fits the calls by luck."""

    text: str
    kind: str
    chance: float
    about: tuple[str, ...]
    # The columns that it determines, so that whatever else is found about them follows from it.
    settles: tuple[str, ...] = ()
