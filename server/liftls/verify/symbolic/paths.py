"""One path of symbolic execution, with its path conditions.

Code that meets a choice just asks `branch`. The other side is taken by running the code again from
the start, with the choices so far played back.

What `assume` is given must hold in every real run that comes this way, for some value of the fresh
symbols. A path may therefore stand for runs that cannot happen, but it leaves none out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from liftls.data.hole import digest
from liftls.verify.interpreter.machine import ANY_ERROR, Raised, Stop, Unsupported
from liftls.verify.smt.solver import CheckResult, Depth, Solver
from liftls.verify.smt.terms import TRUE, Sort, Term, all_of, any_of, for_all, term

if TYPE_CHECKING:
    from liftls.verify.symbolic.heap import Heap

T = TypeVar("T")

# A condition over this many items or fewer is expanded in place of a quantifier.
_FEW = 12
_FEE = 100


@dataclass
class _Choices:
    script: list[bool]
    pending: list[list[bool]]
    taken: list[bool] = field(default_factory=list)
    conditions: list[Term] = field(default_factory=list)
    # Within `subpaths`: each assumption, implied by the path conditions at that point.
    learnt: list[Term] | None = None


@dataclass
class _Names:
    prefix: str
    variables: list[Term]
    count: int = 0


class Change(Protocol):
    """A container or a field that is about to change. `serial` is its age, or -1 if it is old."""

    @property
    def serial(self) -> int: ...


class Branch(NamedTuple):
    condition: Term
    outcome: Any


class Path:
    heap: Heap

    def __init__(
        self, solver: Solver, script: list[bool], pending: list[list[bool]], has_products: bool
    ) -> None:
        self.solver = solver
        # Whether the code multiplies or divides. If not, facts with products would only slow the solver.
        self.has_products = has_products
        # Numbers before and after rounding, which `floats` relates to each other.
        self.roundings: list[Any] = []
        # Called before anything is mutated. Each may raise to forbid that.
        self.watchers: list[Callable[[Change], None]] = []
        # The assignments of fields so far, and the containers that have become part of a formula.
        self.writes: tuple[Any, ...] = ()
        self.frozen: frozenset[object] = frozenset()
        # What this path takes for granted, by the kind of assumption: the things that it is made about.
        self.granted: dict[str, dict[str, None]] = {}
        # Whether a condition or a comprehension is running, which may change nothing that is older.
        self.is_unchanging = False
        self.serial = 0
        self._facts: dict[str, None] = {}
        self._declarations = {"address_of": "(declare-fun address_of (Int Int Int) Int)"}
        self._quantifiers: set[str] = set()
        self._universals: list[tuple[Term, Term]] = []
        self._choices, self._names = _Choices(script, pending), _Names("v", [])

    @property
    def is_nested(self) -> bool:
        return self._choices.learnt is not None

    @property
    def is_quantified(self) -> bool:
        return bool(self._names.variables)

    @property
    def is_replaying(self) -> bool:
        return len(self._choices.taken) < len(self._choices.script)

    def mark(self) -> tuple[int, int, str]:
        """What `go_back_to` takes. Two paths have the same mark only if they have made the same choices."""
        return len(self._facts), len(self._universals), str(self._choices.taken)

    def go_back_to(self, mark: tuple[int, int, str]) -> None:
        """Forget what has been learnt since, so that the path stands for more runs."""
        self._facts = dict.fromkeys(list(self._facts)[: mark[0]])
        self._universals, self.roundings = self._universals[: mark[1]], []

    def stands_for_quantifier(self, formula: Term) -> bool:
        return any(name in formula.text for name in self._quantifiers)

    def grant(self, kind: str, subject: str = "") -> None:
        self.granted.setdefault(kind, {})[subject] = None

    def shared(self, name: str, sort: Sort, *arguments: Term) -> Term:
        """Apply the one function of integers that has this name."""
        self._declarations[name] = f"(declare-fun {name} ({'Int ' * len(arguments)}) {sort})"
        return Term(f"({' '.join([name, *(argument.text for argument in arguments)])})", sort)

    def fresh(self, sort: Sort, *arguments: Term) -> Term:
        return self.function(sort, len(arguments))(*arguments)

    def function(self, sort: Sort, arity: int = 1) -> Callable[..., Term]:
        """A fresh function of integers. Under a quantifier it also depends on the bound variables."""
        self._names.count += 1
        bound = [variable.text for variable in self._names.variables]
        name = f"{self._names.prefix}_{self._names.count}{sort[0]}{len(bound) + arity}"
        self._declarations[name] = f"(declare-fun {name} ({'Int ' * (len(bound) + arity)}) {sort})"
        if not (bound or arity):
            return lambda: Term(name, sort)
        return lambda *given: Term(f"({' '.join([name, *bound, *(fact.text for fact in given)])})", sort)

    def _variable(self) -> Term:
        self._names.count += 1
        name = f"k!{self._names.prefix}_{self._names.count}!"
        self._declarations[name] = f"(declare-fun {name} () Int)"
        return Term(name, "Int")

    @contextmanager
    def determined_by(self, *key: str) -> Iterator[None]:
        """A context in which the same key gives the same fresh symbols. The key must name all inputs."""
        text = " ".join(key)
        with self.depending_on(
            [variable for variable in self._names.variables if variable.text in text], text
        ):
            yield

    @contextmanager
    def depending_on(self, inputs: list[Term], key: str) -> Iterator[None]:
        """A context in which fresh symbols are functions of some terms, and the same for the same key."""
        outer, self._names = self._names, _Names(f"d{digest(key, length=20)}", inputs)
        try:
            yield
        finally:
            self._names = outer

    def named(self, value: Term) -> Term:
        """A short name for a long term, which keeps text from doubling with each use."""
        if len(value.text) < 160 or value.known is not None:
            return value
        with self.determined_by(value.text):
            name = self.fresh(value.sort)
        self.assume(name.eq(value))
        return name

    def assume(self, *facts: Term) -> None:
        choices = self._choices
        for fact in facts:
            if fact is not TRUE and fact.text not in self._facts:
                self._facts[fact.text] = None
                if choices.learnt is not None:
                    choices.learnt.append(all_of(choices.conditions).implies(fact))

    def axiom(self, body: Callable[..., Term], arity: int = 1) -> None:
        """Assume something of all integers. `body` may not use the path."""
        variables = [self._variable() for _ in range(arity)]
        self._assume_all(variables, body(*variables))

    def _assume_all(self, variables: list[Term], body: Term) -> None:
        fact = for_all(variables, body)
        if len(variables) == 1 and not self.is_nested and fact.text not in self._facts:
            self._universals.append((variables[0], body))
        self.assume(fact)

    def recall(self, index: Term) -> None:
        """Instantiate the universal facts at one index, so that checks without quantifiers see them."""
        if not self.is_nested:
            self.assume(*(body.put(variable, index) for variable, body in self._universals))

    def check(self, extra: Term = TRUE, depth: Depth = "glance") -> CheckResult:
        if extra.known is False:
            return CheckResult(True)
        return self.solver.check(list(self._declarations.values()), [*self._facts, extra.text], depth)

    def refute(self, extra: Term = TRUE, is_thorough: bool = True) -> CheckResult:
        """Use the solver's full search to show that no run comes this way with `extra`."""
        first = self.check(extra)
        is_quantified = any("(forall " in fact for fact in self._facts)
        if first.is_impossible or not (is_thorough and (first.is_open or is_quantified)):
            return first
        matched = self.check(extra, "match") if is_quantified else first
        last = matched if matched.is_impossible else self.check(extra, "search")
        return last._replace(model=matched.model or first.model) if last.is_open else last

    def branch(self, test: Term) -> bool:
        if test.known is not None:
            return bool(test.known)
        if test.text in self._facts or (~test).text in self._facts:
            return test.text in self._facts
        choices = self._choices
        if len(choices.taken) < len(choices.script):
            side = choices.script[len(choices.taken)]
        elif (side := self._is_unconstrained(test)) or (
            (side := not self.check(test).is_impossible) and not self.check(~test).is_impossible
        ):
            choices.pending.append([*choices.taken, False])
        self.solver.spend(_FEE)
        choices.taken.append(side)
        choices.conditions.append(test if side else ~test)
        self._facts[choices.conditions[-1].text] = None
        return side

    def _is_unconstrained(self, test: Term) -> bool:
        """Whether a test is a Boolean that no fact mentions, so that either side is possible."""
        return " " not in test.text and not any(test.text in fact for fact in self._facts)

    @contextmanager
    def leaving_lists_alone(self) -> Iterator[None]:
        first_new = self.serial

        def watch(change: Change) -> None:
            if change.serial < first_new:
                raise Unsupported("a change from within a comprehension, a generator or a condition")

        self.watchers.append(watch)
        was_unchanging, self.is_unchanging = self.is_unchanging, True
        try:
            yield
        finally:
            self.is_unchanging = was_unchanging
            self.watchers.remove(watch)

    def side_trip(self, run: Callable[[], Any], over: tuple[Term, Term] | None = None) -> list[Branch]:
        """Explore every branch of `run`. This path then continues, and keeps only the new assumptions.

        `over` is a bound variable, and the condition on it.
        """
        outer, names, facts, roundings = self._choices, self._names, self._facts, self.roundings
        writes, frozen = self.writes, self.frozen
        start, pending = names.count, [list[bool]()]
        found, learnt = [], list[Term]()
        try:
            with self.leaving_lists_alone():
                while pending:
                    self._choices = _Choices(pending.pop(), pending, [], [], learnt)
                    self._names = _Names(names.prefix, [*names.variables, *(over or ())[:1]], start)
                    self._facts, self.roundings = dict(facts), list(roundings)
                    self.writes = writes
                    if over:
                        self._facts[over[1].text] = None
                    try:
                        outcome = run()
                    except Stop as stop:
                        outcome = stop
                    found.append(Branch(all_of(self._choices.conditions), outcome))
                    names.count = max(names.count, self._names.count)
        finally:
            self._choices, self._names, self._facts, self.roundings = outer, names, facts, roundings
            self.writes = writes
        if over is None:
            self.frozen = frozen
            self.assume(*learnt)
        for fact in {fact.text: fact for fact in learnt}.values() if over else ():
            assert over
            self._assume_all([over[0]], over[1].implies(fact))
        return found

    def suppose(self, test: Callable[[], bool]) -> None:
        """Assume that a test is true, without branching. Where it is not modelled, it tells nothing."""
        branches = self.side_trip(test)
        self.assume(
            any_of(b.condition for b in branches if b.outcome is True or isinstance(b.outcome, Unsupported))
        )

    def for_each(self, length: Term, run: Callable[[Term], None]) -> None:
        """Assume at each index below `length` what `run` assumes."""
        index = self._variable()
        self.side_trip(lambda: run(index), (index, index.below(length)))

    def survey(self, length: Term, run: Callable[[Term], Any]) -> tuple[Term, list[Branch]]:
        """Explore `run` for an arbitrary index below `length`. Returns that index and the branches."""
        index = self._variable()
        branches = self.side_trip(lambda: run(index), (index, index.below(length)))
        stops = [branch for branch in branches if isinstance(branch.outcome, Stop)]
        if stops and not self.branch(
            self.throughout(index, length, ~any_of(branch.condition for branch in stops))
        ):
            stop = min(
                (branch.outcome for branch in stops), key=lambda s: getattr(s, "kind", None) is ANY_ERROR
            )
            raise (
                Unsupported(f"a possible `{stop.names[0]}` for some item")
                if isinstance(stop, Raised) and stop.kind is not ANY_ERROR
                else stop
            )
        return index, [branch for branch in branches if not isinstance(branch.outcome, Stop)]

    def every(self, length: Term, test: Callable[[Term], Term]) -> Term:
        """Whether `test`, which may not branch, holds at each position below `length`."""
        if length.known is not None and length.known <= _FEW:
            return all_of([test(term(n)) for n in range(int(length.known))])
        index, branches = self.survey(length, test)
        return self.throughout(
            index, length, all_of(branch.condition.implies(branch.outcome) for branch in branches)
        )

    def throughout(self, index: Term, length: Term, body: Term) -> Term:
        """A Boolean for "`body` holds at each `index` below `length`", with a witness if it is false."""
        if body.known is not None:
            return body | (length <= 0)
        with self.determined_by("every", length.text, body.text.replace(index.text, "?")):
            holds, witness, variable = self.fresh("Bool"), self.fresh("Int"), self._variable()
        self._quantifiers.add(holds.text)
        self.assume(holds | (witness.below(length) & ~body.put(index, witness)))
        self._assume_all([variable], (holds & variable.below(length)).implies(body.put(index, variable)))
        return holds
