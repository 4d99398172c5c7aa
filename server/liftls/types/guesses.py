"""What the inference knows about a value, and what it learns from one definition's body."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, Protocol

from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place
from liftls.types import terms
from liftls.types.terms import Union

# Where a type was read off. A `built` container is one whose items this function adds.
Origin = Literal["literal", "declared", "library", "made", "built", "self", "guessed", "operator", "mixed"]


class About(NamedTuple):
    """The untyped thing that a value is: a parameter, a `.field` of `self`, or a function's result."""

    name: str | Key
    # Or one of its items, or what is left of it after a test of its type.
    part: Literal["", "item", "narrowed"] = ""


class Guess(NamedTuple):
    """At confidence 1, nothing but declarations and the language's rules went into it."""

    union: Union
    confidence: float = 1.0
    origin: Origin = "literal"
    about: About | None = None

    def doubted(self, confidence: float) -> Guess:
        return self if confidence >= self.confidence else Guess(self.union, confidence, *self[2:])

    def giving(self, types: Union, origin: Origin | None = None) -> Guess:
        """The guess for something that follows from this one."""
        return Guess(types, self.confidence, origin or self.origin)


MISSING = Guess(terms.UNSEEN)
NOTHING = Guess((terms.NONE,))


def either(guesses: Iterable[Guess]) -> Guess:
    found = None
    for one in guesses:
        found = one if found is None or found == one else _either(found, one)
    return found or Guess(())


def _either(first: Guess, second: Guess) -> Guess:
    telling = {one.origin for one in (first, second) if one.union not in (terms.UNSEEN, NOTHING.union, ())}
    return Guess(
        terms.join(first.union, second.union),
        min(first.confidence, second.confidence),
        "mixed" if len(telling) > 1 else telling.pop() if telling else first.origin,
        first.about or second.about,
    )


class Clue(NamedTuple):
    """One fact that bears on a type. Some, such as the use of an attribute, name no type."""

    source: str
    guess: Guess
    place: Place
    detail: str = ""


class Argument(NamedTuple):
    keyword: str | None
    star: str
    guess: Guess
    node: nodes.Expr


class Called(NamedTuple):
    """A call of the project's function `key`, or with None of some object's method."""

    name: str
    key: Key | None
    arguments: tuple[Argument, ...]
    # Whether the first parameter is bound already.
    is_bound: bool


class Body(NamedTuple):
    key: Key
    returns: Mapping[nodes.Return, Guess]
    yields: Mapping[nodes.Yield, Guess]
    falls_through: bool
    # All that each variable, and each `.field` of `self`, is assigned.
    assigned: Mapping[str, Guess]
    calls: Mapping[nodes.Node, Called]
    clues: Mapping[About, list[Clue]]
    types: Mapping[nodes.Node, Guess]


class Earlier(Protocol):
    """What the round before has found."""

    def parameter(self, key: Key, name: str) -> Guess: ...

    def result(self, key: Key) -> Guess: ...

    def stored(self, symbol: terms.Type) -> Guess: ...

    def captured(self, key: Key, name: str) -> Guess: ...
