"""The abstract values of the evaluator: a type, how sure it is, and what it still depends on.

A body is walked once, knowing nothing of other bodies. What it needs of them, such as the result of a
function with no annotation, is a *source*. A value that follows from a source has the type that is known
without it, and is *deferred*: it records the operation that made it, which a `Resolver` repeats
once the sources are known. In a method, `[self.load()]` is

    list[unknown], deferred as container(list, the result of `load`)
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from liftls.syntax.facts import Key, Place
from liftls.types import terms
from liftls.types.terms import UNSEEN, Type, Union

# Where a type was read off. A `built` container is one whose items this function adds.
Origin = Literal["literal", "declared", "library", "made", "built", "self", "guessed", "operator", "mixed"]

# The confidence of what holds unless other code interferes, such as by assigning a field.
LIKELY = 0.95
# Operations share operands, so their tree could double at each step. Past this size a value stays unknown.
_LARGEST = 100
# Such as "rb" or "utf-8".
_LONGEST_MODE = 5


class About(NamedTuple):
    """The untyped thing that a value is: a parameter, a `.field` of `self`, or a function's result."""

    name: str | Key
    # Or one of its items, or what is left of it after a test of its type.
    part: Literal["", "item", "narrowed"] = ""


class Source(NamedTuple):
    """A function's parameter, result or captured variable, or what a module or an object stores.

    The key of a `stored` name is its file and its class, which is `""` for a module's variable.
    """

    kind: Literal["parameter", "result", "captured", "stored"]
    key: Key
    name: str = ""


class Deferred(NamedTuple):
    """A method of `Operations` with its arguments, or `"source"` with a `Source`."""

    operation: str
    operands: tuple[Any, ...]
    size: int = 1
    most_confidence: float = 1.0


class Guess(NamedTuple):
    """At confidence 1, nothing but declarations and the language's rules went into it."""

    union: Union
    confidence: float = 1.0
    origin: Origin = "literal"
    about: About | None = None
    deferred: Deferred | None = None

    def doubted(self, confidence: float) -> Guess:
        union, own, origin, about, deferred = self
        if deferred and confidence < deferred.most_confidence:
            return Guess(union, min(own, confidence), origin, about, Deferred(*deferred[:3], confidence))
        return self if confidence >= own else Guess(union, confidence, origin, about, deferred)

    def giving(self, types: Union, origin: Origin | None = None) -> Guess:
        """The guess for something that follows from this one."""
        return Guess(types, self.confidence, origin or self.origin)

    def standing_for(self, about: About | None) -> Guess:
        return self if about == self[3] else Guess(self[0], self[1], self[2], about, self[4])


MISSING = Guess(UNSEEN)
NOTHING = Guess((terms.NONE,))
EMPTY = Guess(())


class Argument(NamedTuple):
    guess: Guess
    position: int = 0
    keyword: str | None = None
    star: str = ""
    # The value of a number or a string that is written out, since overloads tell those apart.
    constant: int | str | None = None
    # Whether the caller wants to know what type the callee expects of it.
    is_asking: bool = False

    def storable(self) -> Argument:
        """Without a text that is long enough to be a secret."""
        is_long = type(self.constant) is str and len(self.constant) > _LONGEST_MODE
        return Argument(*self[:4], None, self.is_asking) if is_long else self


class Clue(NamedTuple):
    """One fact that bears on a type. Some, such as the use of an attribute, name no type."""

    source: str
    guess: Guess
    place: Place
    detail: str = ""
    # The code at `place`, if that is in another function.
    quote: str = ""


def from_source(source: Source, about: About | None = None) -> Guess:
    return Guess(UNSEEN, 1.0, "literal", about, Deferred("source", (source,)))


def defer(result: Guess, operation: str, operands: tuple[Any, ...]) -> Guess:
    """The result of an operation, to be computed again if a deferred operand may improve it."""
    size, has_text = 0, False
    for operand in operands:
        if (kind := type(operand)) is Argument:
            has_text = has_text or type(operand[4]) is str
            operand, kind = operand[0], Guess
        if kind is Guess and (deferred := operand[4]):
            size += deferred[2]
    if not size:
        return result
    union, confidence, origin, about, _ = result
    if size >= _LARGEST or (confidence >= LIKELY and not terms.has_unknown(union)):
        return Guess(union, confidence, origin, about)
    if has_text:
        operands = tuple(
            [operand.storable() if type(operand) is Argument else operand for operand in operands]
        )
    return Guess(union, confidence, origin, about, Deferred(operation, operands, size + 1))


def container(cls: Type, *parts: Guess) -> Guess:
    """A generic class, with the types of some values as its arguments."""
    built = Guess(
        (cls.of(*[part.union for part in parts]),), min([part.confidence for part in parts]), "built"
    )
    return defer(built, "container", (cls, *parts))


def join_all(guesses: Iterable[Guess]) -> Guess:
    joined = None
    for guess in guesses:
        joined = guess if joined is None else join(joined, guess)
    return joined or EMPTY


def join(first: Guess, second: Guess) -> Guess:
    """A value that is one or the other."""
    if first == second or _narrows(second, first):
        return first
    if _narrows(first, second):
        return second
    origins = {guess.origin for guess in (first, second) if guess.union not in _UNTELLING}
    origin: Origin = "mixed" if len(origins) > 1 else origins.pop() if origins else first.origin
    union, confidence = terms.join(first.union, second.union), min(first.confidence, second.confidence)
    deferred = _deferred_join(first, second) if first.deferred or second.deferred else None
    return Guess(union, confidence, origin, first.about or second.about, deferred)


_UNTELLING = (UNSEEN, NOTHING.union, ())


def _narrows(narrow: Guess, wide: Guess) -> bool:
    deferred = narrow.deferred
    return deferred is not None and deferred.operation == "present" and deferred.operands == (wide,)


def _deferred_join(first: Guess, second: Guess) -> Deferred | None:
    """It is flat and has no operand twice, so that joining a value in again changes nothing."""
    known: list[Guess] = []
    waiting: list[Guess] = []
    for guess in (first, second):
        inner = guess.deferred
        is_flat = inner and inner.operation == "join" and inner.most_confidence == 1
        for part in inner.operands if inner and is_flat else (guess,):
            if part not in waiting:
                (waiting if part.deferred else known).append(part)
    size = 1 + sum([part.deferred.size for part in waiting if part.deferred])
    operands = (*waiting, join_all(known)) if known else tuple(waiting)
    return Deferred("join", operands, size) if size <= _LARGEST else None
