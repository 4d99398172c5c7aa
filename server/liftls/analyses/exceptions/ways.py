"""The lattice of exception summaries, and how a call turns its callee's summary into its caller's terms.

A *way* is one route by which an exception leaves a function, told in terms of the function's parameters:

    def check(n, strict=True):              def pour(litres):
        if strict and n < 0:                    check(litres)
            raise ValueError(n)                 check(-litres, strict=False)

`check` has one way, with the conditions `strict` and `n < 0`. The first call in `pour` makes that
`litres < 0`, and the second rules it out. To drop a condition or to merge two ways loses precision, but
never an exception.

An *input* is the name of a parameter, or `self.name` for a field of the receiver.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from math import prod
from typing import NamedTuple

from liftls.analyses.exceptions import terms
from liftls.analyses.exceptions.terms import Term
from liftls.models.library import words
from liftls.semantic.symbols import Ref

_MOST_WAYS = 4
_MOST_CONDITIONS = 4
_MOST_CHOICES = 16
_LARGEST_CONDITION = 16

Inputs = frozenset[str]
NO_INPUTS: Inputs = frozenset()


class Thrown(NamedTuple):
    """An exception's class. If it is whatever a `parameter` is given, `cls` is that parameter's default."""

    cls: Ref | None
    parameter: str = ""
    # The classes in an exception group, if all are known.
    members: frozenset[Ref] = frozenset()
    # The base of all the classes that its `raise` chooses from, if those are many, as from a table.
    family: Ref | None = None

    @property
    def name(self) -> str:
        return self.cls.name.rpartition(".")[2] if self.cls else ""


class Excuses(NamedTuple):
    """Three reasons to trust that a guard which cannot be evaluated passes, as it does in working code.

    Each holds once callers have settled all of its inputs, which leaves it empty. With None it never does.
    """

    # The guard reads only constants, and values that the program makes from them.
    constant: Inputs | None = None
    # It raises TypeError, and the program has itself chosen the classes of the values.
    typed: Inputs | None = None
    # It asks whether an object is ready, inside that object's `with` block.
    entered: Inputs | None = None


class RaiseGuard(NamedTuple):
    """The test that decides on a `raise`, or on a call that always raises."""

    # None if it cannot be put in terms of the parameters.
    test: Term | None = None
    excuses: Excuses = Excuses()
    # For a general error, the inputs that flow into the guard. Once none does, the error is *incidental*: it
    # tells of a bug or a bad setup, and not of this call. None for other errors, and for a test of the world.
    subjects: Inputs | None = None

    def of(self, thrown: Thrown) -> RaiseGuard:
        """Without the parts that do not apply to an exception."""
        name = thrown.name
        excuses = self.excuses if name == "TypeError" else self.excuses._replace(typed=None)
        if name in words("setup-errors"):
            return RaiseGuard(self.test, excuses, self.subjects or NO_INPUTS)
        return RaiseGuard(self.test, excuses, self.subjects if name in words("misuse-errors") else None)


class Way(NamedTuple):
    # They all hold for the values that the function was called with.
    conditions: tuple[Term, ...] = ()
    # None if the function always raises.
    guard: RaiseGuard | None = None
    # How many calls lie between the function and the `raise`. A join takes the least, so no cycle grows it.
    distance: int = 0
    # False if something that cannot be read may catch it, or give its name another meaning.
    is_sure: bool = True

    @property
    def is_incidental(self) -> bool:
        return self.guard is not None and self.guard.subjects == NO_INPUTS

    def covers(self, other: Way) -> bool:
        return self.distance <= other.distance and _merged(self, other) == self


class ExceptionSummary(NamedTuple):
    # The nearest way of each exception comes first.
    raised: Mapping[Thrown, tuple[Way, ...]] = {}
    defaults: Mapping[str, Term] = {}
    # The body of a generator or a coroutine does not run at the call.
    is_lazy: bool = False


def bounded(ways: Iterable[Way], most: int = _MOST_WAYS) -> tuple[Way, ...]:
    """The nearest ways that no other covers. The last one stands for all that do not fit."""
    kept: list[Way] = []
    for way in sorted(dict.fromkeys(ways), key=lambda way: way.distance):
        if not any(other.covers(way) for other in kept):
            kept.append(way if len(kept) < most else _merged(kept.pop(), way))
    return tuple(kept)


def join(old: ExceptionSummary, new: ExceptionSummary) -> ExceptionSummary:
    raised = dict(old.raised)
    for thrown, ways in new.raised.items():
        if (known := raised.get(thrown, ())) != ways:
            raised[thrown] = bounded(known + ways)
    return new._replace(raised=raised) if new.raised else old


def widen(old: ExceptionSummary, new: ExceptionSummary) -> ExceptionSummary:
    """An exception whose ways still grow keeps its nearest, and one for the rest, which only weakens."""
    joined = join(old, new)
    return joined._replace(
        raised={
            thrown: ways if old.raised.get(thrown, ways) == ways else bounded(ways, 2)
            for thrown, ways in joined.raised.items()
        }
    )


def _merged(first: Way, second: Way) -> Way:
    guard = first.guard
    if guard != second.guard:
        left, right = guard or RaiseGuard(), second.guard or RaiseGuard()
        excuses = Excuses(*map(_union, left.excuses, right.excuses))
        guard = RaiseGuard(left.test if left.test == right.test else None, excuses, _union(left[2], right[2]))
    conditions = tuple([condition for condition in first.conditions if condition in second.conditions])
    return Way(conditions, guard, min(first.distance, second.distance), first.is_sure or second.is_sure)


def _union(first: Inputs | None, second: Inputs | None) -> Inputs | None:
    return None if first is None or second is None else first | second


class ArgumentFacts(NamedTuple):
    """What a parameter gets, in the caller's terms."""

    # The value is one of these.
    options: tuple[Term, ...] = (terms.ANYTHING,)
    excuses: Excuses = Excuses()
    # The inputs that it hands on: in any form, and as they are.
    subjects: Inputs = NO_INPUTS
    same: Inputs = NO_INPUTS
    # The fields of the value that the caller has just set to constants.
    settled: frozenset[str] = frozenset()
    # The name of the caller's own receiver, if that is the value.
    receiver: str = ""
    # Whether what holds of the value holds of each of its fields.
    is_record: bool = False

    def field(self, name: str) -> ArgumentFacts:
        if self.is_record:
            return self
        if self.receiver:
            own = frozenset([f"{self.receiver}.{name}"])
            return ArgumentFacts(
                excuses=Excuses(NO_INPUTS if name in self.settled else own), subjects=own, same=own
            )
        excuses = Excuses(NO_INPUTS if name in self.settled else None)
        return ArgumentFacts(excuses=excuses, subjects=self.subjects, same=self.same)


class Point(NamedTuple):
    """What holds at a `raise` or a call."""

    # The way to it, as if it always raised.
    way: Way
    # These are about the values that variables have there.
    known: frozenset[Term]
    # The parameters that still have there what they were given.
    unchanged: frozenset[str]


def is_portable(term: Term, unchanged: frozenset[str]) -> bool:
    """Whether a summary can hold a term. The bound on its size ends the growth of `n - 1` in a recursion."""
    parts = list(terms.parts(term))
    return len(parts) <= _LARGEST_CONDITION and all(
        part.name in unchanged for part in parts if type(part) is terms.VariableTerm
    )


class CallTranslator:
    """A call at `point`. `argument_for` takes the name of a variable of the callee."""

    def __init__(self, point: Point, argument_for: Callable[[str], ArgumentFacts]) -> None:
        self.point, self._argument_for = point, argument_for
        self._arguments: dict[str, ArgumentFacts] = {}
        self._cases: dict[tuple[Term, ...], list[list[Term]]] = {}

    def translated(self, way: Way, thrown: Thrown) -> Iterator[Way]:
        """A way of the callee as ways of the caller: one for each choice of arguments that allows it."""
        own, known, unchanged = self.point
        guard = way.guard
        for test, *conditions in self.cases((guard.test or terms.ANYTHING if guard else terms.TRUE, *way[0])):
            verdicts = [terms.decide(condition, known) for condition in (test, *conditions)]
            if False in verdicts:
                continue
            if guard and not verdicts[0]:
                outer: RaiseGuard | None = self._guard(guard, test, thrown)
                if outer and NO_INPUTS in outer.excuses:
                    continue
            else:
                outer = own.guard and own.guard.of(thrown)
            left = [
                condition
                for condition, verdict in zip(conditions, verdicts[1:], strict=True)
                if not verdict and is_portable(condition, unchanged)
            ]
            kept = tuple(dict.fromkeys([*left, *own.conditions]))[:_MOST_CONDITIONS]
            yield Way(kept, outer, way.distance + 1, way.is_sure)

    def cases(self, tests: tuple[Term, ...]) -> list[list[Term]]:
        """The callee's tests in the caller's terms, for each choice among the arguments' options."""
        if tests not in self._cases:
            names = sorted(terms.variables(tests))
            options = [self.argument(name).options for name in names]
            if prod(map(len, options)) > _MOST_CHOICES:
                options = [values if len(values) == 1 else (terms.ANYTHING,) for values in options]
            choices = (dict(zip(names, values, strict=True)) for values in product(*options))
            self._cases[tests] = [[terms.substituted(test, values) for test in tests] for values in choices]
        return self._cases[tests]

    def _guard(self, guard: RaiseGuard, test: Term, thrown: Thrown) -> RaiseGuard:
        excuses = Excuses(*[self._excuse(kind, inputs) for kind, inputs in enumerate(guard.excuses)])
        portable = test if guard.test and is_portable(test, self.point.unchanged) else None
        if not guard.subjects:
            return RaiseGuard(portable, excuses, guard.subjects)
        given = map(self.argument, guard.subjects)
        # The class of what is made from an input is not the caller's choice.
        subjects = NO_INPUTS.union(
            *[part.same if thrown.name == "TypeError" else part.subjects for part in given]
        )
        return RaiseGuard(
            portable, excuses, subjects or frozenset(terms.variables([portable] if portable else []))
        )

    def _excuse(self, kind: int, inputs: Inputs | None) -> Inputs | None:
        found = None if inputs is None else NO_INPUTS
        for name in inputs or ():
            found = _union(found, self.argument(name).excuses[kind])
        return found

    def argument(self, name: str) -> ArgumentFacts:
        if name not in self._arguments:
            parameter, _, field = name.partition(".")
            self._arguments[name] = (
                self.argument(parameter).field(field) if field else self._argument_for(name)
            )
        return self._arguments[name]
