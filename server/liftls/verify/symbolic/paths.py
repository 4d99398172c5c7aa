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
from typing import Any, NamedTuple, TypeVar

from liftls.data.hole import digest
from liftls.verify.interpreter.machine import Raised, Stop, Unsupported
from liftls.verify.smt.solver import CheckResult, Depth, Solver
from liftls.verify.smt.terms import TRUE, Sort, Term, all_of, any_of, for_all, term

T = TypeVar("T")

# A condition over this many items or fewer is expanded in place of a quantifier.
_FEW = 12
_FEE = 300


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


class Branch(NamedTuple):
    condition: Term
    outcome: Any


class Path:
    def __init__(
        self, solver: Solver, script: list[bool], pending: list[list[bool]], has_products: bool
    ) -> None:
        self.solver = solver
        # Whether the code multiplies or divides. If not, facts with products would only slow the solver.
        self.has_products = has_products
        # Numbers before and after rounding, which `floats` relates to each other.
        self.roundings: list[Any] = []
        # Called with a list's serial number before it is mutated. Each may raise to forbid that.
        self.watchers: list[Callable[[int], None]] = []
        self.serial = 0
        self._facts: dict[str, None] = {}
        self._declarations: dict[str, str] = {}
        self._universals: list[tuple[Term, Term]] = []
        self._choices, self._names = _Choices(script, pending), _Names("v", [])

    @property
    def is_nested(self) -> bool:
        return self._choices.learnt is not None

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
        outer, text = self._names, " ".join(key)
        self._names = _Names(
            f"d{digest(text, length=20)}", [variable for variable in outer.variables if variable.text in text]
        )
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
        return self.solver.check("".join(self._declarations.values()), [*self._facts, extra.text], depth)

    def refute(self, extra: Term = TRUE) -> CheckResult:
        """Use the solver's full search to show that no run comes this way with `extra`."""
        first = self.check(extra)
        is_quantified = any("(forall " in fact for fact in self._facts)
        if first.is_impossible or not (first.is_open or is_quantified):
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
        elif (side := not self.check(test).is_impossible) and not self.check(~test).is_impossible:
            choices.pending.append([*choices.taken, False])
        self.solver.spend(_FEE)
        choices.taken.append(side)
        choices.conditions.append(test if side else ~test)
        self._facts[choices.conditions[-1].text] = None
        return side

    @contextmanager
    def leaving_lists_alone(self) -> Iterator[None]:
        first_new = self.serial

        def watch(serial: int) -> None:
            if serial < first_new:
                raise Unsupported("a change to a list from within a comprehension or a condition")

        self.watchers.append(watch)
        try:
            yield
        finally:
            self.watchers.remove(watch)

    def side_trip(self, run: Callable[[], Any], over: tuple[Term, Term] | None = None) -> list[Branch]:
        """Explore every branch of `run`. This path then continues, and keeps only the new assumptions.

        `over` is a bound variable, and the condition on it.
        """
        outer, names, facts, roundings = self._choices, self._names, self._facts, self.roundings
        start, pending = names.count, [list[bool]()]
        found, learnt = [], list[Term]()
        try:
            with self.leaving_lists_alone():
                while pending:
                    self._choices = _Choices(pending.pop(), pending, [], [], learnt)
                    self._names = _Names(names.prefix, [*names.variables, *(over or ())[:1]], start)
                    self._facts, self.roundings = dict(facts), list(roundings)
                    if over:
                        self._facts[over[1].text] = None
                    try:
                        outcome = run()
                    except (Raised, Unsupported) as stop:
                        outcome = stop
                    found.append(Branch(all_of(self._choices.conditions), outcome))
                    names.count = max(names.count, self._names.count)
        finally:
            self._choices, self._names, self._facts, self.roundings = outer, names, facts, roundings
        if over is None:
            self.assume(*learnt)
        for fact in {fact.text: fact for fact in learnt}.values() if over else ():
            assert over
            self._assume_all([over[0]], over[1].implies(fact))
        return found

    def survey(self, length: Term, run: Callable[[Term], Any]) -> tuple[Term, list[Branch]]:
        """Explore `run` for an arbitrary index below `length`. Returns that index and the branches."""
        index = self._variable()
        branches = self.side_trip(lambda: run(index), (index, index.below(length)))
        stops = [branch for branch in branches if isinstance(branch.outcome, Stop)]
        if stops and not self.branch(
            self.throughout(index, length, ~any_of(branch.condition for branch in stops))
        ):
            stop = stops[0].outcome
            raise (
                Unsupported(f"a possible `{stop.names[0]}` for some item")
                if isinstance(stop, Raised)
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
        self.assume(holds | (witness.below(length) & ~body.put(index, witness)))
        self._assume_all([variable], (holds & variable.below(length)).implies(body.put(index, variable)))
        return holds
