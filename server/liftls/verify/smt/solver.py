"""Ask z3 whether some terms can all hold, within an allowance of work.

The allowance counts z3's own steps, so an answer is the same on every machine. Parts of z3's arithmetic do
not count, so a limit on processor time stands behind it. Time that other processes take is not charged.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Any, Literal, NamedTuple

import z3

from liftls.verify.smt.terms import Term

Depth = Literal["glance", "match", "search"]

_STEPS: dict[Depth, int] = {"glance": 30_000, "match": 100_000, "search": 250_000}
# The fewest steps that a second of processor time is allowed to yield.
_SLOWEST = 1_200_000
# The least effort that one check costs.
_FEE, _GLANCE_FEE = 3000, 600
# In characters.
_LONGEST = 150_000

z3.set_param("warning", False)


class OutOfEffort(Exception):
    """The allowance is spent."""


class Assignment:
    def __init__(self, model: Any, declarations: str) -> None:
        self._model, self._declarations = model, declarations

    def values(self, terms: Sequence[Term]) -> list[Any]:
        script = self._declarations + "".join(f"(assert (= {term.text} {term.text}))" for term in terms)
        parsed = z3.parse_smt2_string(script, ctx=self._model.ctx)
        return [_plain(self._model.eval(equation.arg(0), model_completion=True)) for equation in parsed]

    def truths(self, terms: Sequence[Term]) -> list[bool]:
        """As `values`, for many Booleans at once: each is a bit of one number."""
        bits = " ".join(f"(ite {term.text} {2**n} 0)" for n, term in enumerate(terms))
        script = f"{self._declarations}(assert (= (+ 0 0 {bits}) 0))"
        (equation,) = z3.parse_smt2_string(script, ctx=self._model.ctx)
        number = _plain(self._model.eval(equation.arg(0), model_completion=True))
        return [bool(number >> n & 1) for n in range(len(terms))]

    def value(self, term: Term) -> Any:
        return self.values([term])[0] if term.known is None else term.known


def _plain(value: Any) -> Any:
    if z3.is_bool(value):
        return z3.is_true(value)
    if z3.is_algebraic_value(value):
        value = value.approx(20)
    is_short = (z3.is_int_value(value) or z3.is_rational_value(value)) and len(
        text := value.as_string()
    ) < 4000
    number = Fraction(text) if is_short else Fraction(0)
    return int(number) if z3.is_int(value) else number


class CheckResult(NamedTuple):
    """The result of a check. Only `is_impossible` is reliable; a `model` must be confirmed by a trial."""

    is_impossible: bool
    model: Assignment | None = None
    is_open: bool = False


class Solver:
    def __init__(self, allowance: int) -> None:
        self.allowance = allowance
        self._deadline = time.thread_time() + allowance / _SLOWEST
        self._context = z3.Context()
        self._answers: dict[tuple[tuple[str, ...], Depth], CheckResult] = {}
        self._steps = 0
        # Glances share one solver, since most differ from the last by a fact or two. Each fact has a scope.
        self._shared: Any = None
        self._asserted: list[str] = []
        self._declared: set[str] = set()

    def spend(self, steps: int) -> None:
        self.allowance -= steps
        if time.thread_time() > self._deadline:
            self.allowance = min(self.allowance, -1)
        if self.allowance < 0:
            raise OutOfEffort

    def check(self, declarations: Sequence[str], facts: Sequence[str], depth: Depth) -> CheckResult:
        """Check facts: `glance` omits quantifiers, `match` instantiates them, `search` uses all methods."""
        given = tuple(fact for fact in facts if depth != "glance" or "(forall " not in fact)
        if (given, depth) not in self._answers:
            ask = self._glance if depth == "glance" else partial(self._afresh, depth)
            self._answers[given, depth] = ask(declarations, given)
        return self._answers[given, depth]

    def _glance(self, declarations: Sequence[str], facts: Sequence[str]) -> CheckResult:
        if self._shared is None:
            self._shared, self._asserted, self._declared = z3.SimpleSolver(self._context), [], set()
        solver, asserted = self._shared, self._asserted
        kept = next((n for n, (a, b) in enumerate(zip(asserted, facts, strict=False)) if a != b), None)
        kept = min(len(asserted), len(facts)) if kept is None else kept
        self.spend(_GLANCE_FEE + sum(60 + len(fact) // 8 for fact in facts[kept:]))
        solver.pop(len(asserted) - kept)
        solver.from_string("".join(text for text in declarations if text not in self._declared))
        self._declared.update(declarations)
        for fact in facts[kept:]:
            solver.push()
            solver.from_string(f"(assert {fact})")
        self._asserted = list(facts)
        answer = self._ask(solver, "".join(declarations), "glance")
        if answer.is_open:
            self._shared = None
        return answer

    def _afresh(self, depth: Depth, declarations: Sequence[str], facts: Sequence[str]) -> CheckResult:
        heading, script = "".join(declarations), "".join(f"(assert {fact})" for fact in facts)
        answer = CheckResult(False, None, True)
        self.spend(_FEE + len(script) // 10)
        # The second kind simplifies first, and picks another method.
        for kind in (z3.SimpleSolver, z3.Solver)[: 1 + (depth == "search")] if len(script) < _LONGEST else ():
            solver = kind(ctx=self._context)
            if depth == "match":
                solver.set(mbqi=False)
            solver.from_string(heading + script)
            if not (found := self._ask(solver, heading, depth)).is_open:
                return found
            answer = answer if answer.model else found
        return answer

    def _ask(self, solver: Any, declarations: str, depth: Depth) -> CheckResult:
        seconds = _STEPS[depth] / _SLOWEST + 0.1
        # z3's limit is on the clock. If other processes took that time, it is given more.
        for patience in (1, 5, 25):
            started, before = time.thread_time(), self._steps
            solver.set("rlimit", _STEPS[depth], "timeout", int(seconds * patience * 1000))
            result = solver.check()
            self._steps = solver.statistics().get_key_value("rlimit count")
            is_late = result == z3.unknown and self._steps - before < _STEPS[depth]
            is_late = is_late and any(word in solver.reason_unknown() for word in ("timeout", "canceled"))
            if not is_late or (spent := time.thread_time() - started) > seconds * 0.7:
                break
            self._deadline += spent
        self.allowance -= int(seconds * _SLOWEST) if is_late else self._steps - before
        if result == z3.unsat:
            return CheckResult(True)
        try:
            return CheckResult(False, Assignment(solver.model(), declarations), result == z3.unknown)
        except z3.Z3Exception:
            return CheckResult(False, None, True)
