"""A function's conditions apart from its body, and what the solver says of them."""

from __future__ import annotations

from typing import Literal, NamedTuple

from liftls.data.clauses import ClauseKind, Topic, topic_of
from liftls.data.hole import digest


class Stated(NamedTuple):
    """A condition. `text` is as the spec has it; `test` must be true, and for a guard differs on NaN."""

    kind: ClauseKind
    text: str
    test: str
    # Whether the body checks it, in a guard or an `assert`.
    is_enforced: bool = False

    @property
    def topic(self) -> Topic:
        return topic_of(self.kind, "", self.text)


class Contract(NamedTuple):
    """A function's conditions and types. It has no positions or names, so it can be a cache key."""

    conditions: tuple[Stated, ...]
    # The annotations of the parameters and of the result, by name.
    types: tuple[tuple[str, str], ...]


class Weak(NamedTuple):
    """A redundant condition, and a minimal set that implies it. With an empty set, it is always true."""

    condition: Stated
    implied_by: tuple[Stated, ...]
    # Whether it is checked before those, and so may be there for the sake of its own message.
    comes_first: bool = False

    @property
    def name(self) -> str:
        return digest(self.condition.topic.name, length=6)


class Consistency(NamedTuple):
    """The result of comparing conditions. `conflict` is a minimal set of them that cannot all hold."""

    verdict: Literal["consistent", "contradictory", "unknown"]
    conflict: tuple[Stated, ...] = ()
    weak: tuple[Weak, ...] = ()

    @property
    def name(self) -> str:
        return digest(*sorted(condition.topic.name for condition in self.conflict), length=6)
