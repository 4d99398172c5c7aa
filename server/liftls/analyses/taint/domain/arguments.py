"""The values that a call is given, and whether they meet the conditions of a model."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from liftls.analyses.taint.domain.splicing import Part
from liftls.analyses.taint.domain.taints import Origin, Taint
from liftls.analyses.taint.domain.values import CLEAN, DICT, Value
from liftls.models.schema import Conditional, Option, Sink
from liftls.semantic.constants import UNKNOWN

C = TypeVar("C", bound=Conditional)


class Condition(NamedTuple):
    """A sink's option that is a part of a parameter. The sink applies if the option comes out as `wanted`."""

    name: str
    path: tuple[object, ...]
    option: Option
    wanted: bool
    # Whether it does so for a caller that leaves the argument out.
    by_default: bool = False


@dataclass(slots=True)
class Arguments:
    """`more` and `more_named` hold what `*` and `**` bring in no known place."""

    receiver: Value = field(default_factory=lambda: CLEAN)
    positional: list[Part] = field(default_factory=list)
    named: dict[object, Part] = field(default_factory=dict)
    more: Value | None = None
    more_named: Value | None = None

    def add(self, part: Part, keyword: str | None = None, star: str = "") -> None:
        value = part.value
        if keyword:
            self.named[keyword] = part
        elif star == "**":
            self.named |= {key: Part(entry) for key, entry in value.entries.items()}
            if value.taints or value.kind != DICT:
                self.more_named = Value((*(self.more_named or CLEAN).taints, *value.taints))
        elif self.more is not None:
            self.more = self.more.grown(value)
        elif star:
            self.positional += map(Part, value.items)
            self.more = None if value.is_whole else Value(value.taints).flat()
        else:
            self.positional.append(part)

    def part(self, at: int | None, keywords: Sequence[str] = ()) -> Part | None:
        """What is plainly given at a position or under a keyword."""
        if at is not None and at < len(self.positional):
            return self.positional[at]
        return next((self.named[keyword] for keyword in keywords if keyword in self.named), None)

    def value(self, at: int | None, *keywords: str) -> Value:
        part = self.part(at, keywords)
        return part.value if part else (self.more or CLEAN) if at is not None else CLEAN

    def values(self) -> list[Value]:
        parts = (*self.positional, *self.named.values())
        return [*(part.value for part in parts), *filter(None, (self.more, self.more_named))]

    def meeting(self, models: Sequence[C]) -> list[C]:
        return [
            model
            for model in models
            if all(map(self.holds, model.when)) and not any(map(self.holds, model.unless))
        ]

    def conditions(self, sink: Sink, *extra: tuple[Option, bool]) -> frozenset[Condition] | None:
        """What callers must still pass for a sink to apply. None if it cannot apply."""
        found = set()
        wishes = [*((option, True) for option in sink.when), *((option, False) for option in sink.unless)]
        for option, wanted in (*wishes, *extra):
            if option.at not in sink.at and (taint := self._forwarded(option)):
                found.add(Condition(taint.name, taint.path, option, wanted))
            elif self.holds(option) != wanted:
                return None
        return frozenset(found)

    def _forwarded(self, option: Option) -> Taint | None:
        """The part of a parameter that is passed on as an option, also within `**kwargs`."""
        if option.key or not option.keyword:
            return None
        if part := self.part(option.at, option.keyword):
            return None if meets(part.value, option.is_, option.matches) else part.value.parameter
        taints = self.more_named.at(option.keyword[0]).taints if self.more_named else ()
        return (
            taints[0]
            if len(taints) == 1 and taints[0].origin is Origin.PARAMETER and taints[0].exact
            else None
        )

    def holds(self, option: Option) -> bool:
        part = self.part(option.at, option.keyword)
        value = part and part.value
        if option.at is None and not option.keyword:
            value = self.receiver
        elif value is None and (self.more_named if option.keyword else self.more) is not None:
            return option.unknown
        if value and option.key:
            if option.key not in value.entries and value.kind != DICT:
                return option.unknown
            value = value.entries.get(option.key)
        return option.absent if value is None else holds_for(option, value)


def holds_for(option: Option, value: Value) -> bool:
    is_unknown = value.constant is UNKNOWN and not value.marks and not value.items
    return meets(value, option.is_, option.matches) or (option.unknown and is_unknown)


def meets(value: Value, wanted: Sequence[object], pattern: str | None = None) -> bool:
    """Whether a value, or one of its elements, is among the constants, names and marks, or matches."""
    known = [*value.marks, *([value.kind.name] if value.kind else [])]
    if value.constant is None:
        known.append("None")
    if any(option in known or (value.constant is not None and option == value.constant) for option in wanted):
        return True
    return bool(pattern and re.search(pattern, value.text)) or any(
        meets(item, wanted, pattern) for item in value.items
    )
