"""Ask z3 whether some terms can all hold, within an allowance of work.

The allowance counts z3's own steps, so an answer is the same on every machine. A time limit stands
behind it only because parts of z3's nonlinear arithmetic do not count.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import z3

from liftls.verify.smt.terms import Term

Depth = Literal["glance", "match", "search"]

_STEPS: dict[Depth, int] = {"glance": 30_000, "match": 150_000, "search": 600_000}
_MILLISECONDS: dict[Depth, int] = {"glance": 1000, "match": 2000, "search": 5000}
# The least effort that one check costs.
_FEE = 2500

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
        self._context = z3.Context()
        self._answers: dict[tuple[str, Depth], CheckResult] = {}
        self._steps = 0

    def spend(self, steps: int) -> None:
        self.allowance -= steps
        if self.allowance < 0:
            raise OutOfEffort

    def check(self, declarations: str, facts: Sequence[str], depth: Depth) -> CheckResult:
        """Check facts: `glance` omits quantifiers, `match` instantiates them, `search` uses all methods."""
        script = "".join(f"(assert {fact})" for fact in facts if depth != "glance" or "(forall " not in fact)
        key = (script, depth)
        if key not in self._answers:
            self.spend(_FEE + len(script) // 4)
            answer = self._ask(z3.SimpleSolver(self._context), declarations, script, depth)
            if answer.is_open and depth == "search":  # This one simplifies first, and picks another method.
                second = self._ask(z3.Solver(ctx=self._context), declarations, script, depth)
                answer = answer if second.is_open else second
            self._answers[key] = answer
        return self._answers[key]

    def _ask(self, solver: Any, declarations: str, script: str, depth: Depth) -> CheckResult:
        solver.set(rlimit=_STEPS[depth], timeout=_MILLISECONDS[depth])
        if depth == "match":
            solver.set(mbqi=False)
        solver.from_string(declarations + script)
        result = solver.check()
        before, self._steps = self._steps, solver.statistics().get_key_value("rlimit count")
        self.allowance -= (
            _STEPS[depth]
            if result == z3.unknown and "time" in solver.reason_unknown()
            else self._steps - before
        )
        if result == z3.unsat:
            return CheckResult(True)
        try:
            return CheckResult(False, Assignment(solver.model(), declarations), result == z3.unknown)
        except z3.Z3Exception:
            return CheckResult(False, None, True)
