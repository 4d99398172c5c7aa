"""Reach a verdict on each postcondition.

`refuted` takes a call that goes wrong in the interpreter. `proved` takes an exploration that
finds nothing wrong on any path, and a call that meets the preconditions.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from liftls.data.jobs import Condition, Job, Shape
from liftls.data.verdicts import Status, Verdict
from liftls.syntax import nodes
from liftls.verify.interpreter.machine import Raised, Stop, Unsupported
from liftls.verify.interpreter.samples import spelled
from liftls.verify.interpreter.trials import Trial, Trials
from liftls.verify.smt.solver import Solver
from liftls.verify.symbolic.domain import Unrolled
from liftls.verify.symbolic.exploring import Exploration, Explorer

_EFFORT = 12_000_000
_FIRST_SAMPLES, _MORE_SAMPLES = 300, 2500
_BOUNDS = (3, 40)
_LONGEST_VALUE = 60


def verdicts(trials: Trials) -> tuple[Verdict, ...]:
    return _Prover(trials).verdicts() if trials.job.function.postconditions else ()


class _Prover:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._job = trials, trials.job
        self._open = list(trials.job.function.postconditions)
        self._found: dict[Condition, Verdict] = {}
        # Why each open clause is not proved.
        self._doubts: dict[Condition, str] = {}

    def verdicts(self) -> tuple[Verdict, ...]:
        function = self._job.function
        self._rule_out_unreadable()
        self._refute(self._trials.sample(_FIRST_SAMPLES))
        for bound in (None, *_BOUNDS):
            if self._open:
                found = self._explore(bound)
                if not (found.has_invariants or any(isinstance(stop, Unrolled) for stop, _ in found.stops)):
                    break
        self._refute(self._trials.sample(_MORE_SAMPLES))
        for clause in list(self._open):
            self._settle(clause, "unknown", self._doubts[clause])
        return tuple(self._allowing_for_others(post) for post in function.postconditions)

    def _allowing_for_others(self, clause: Condition) -> Verdict:
        """A clause's verdict, or `unknown` if a decorator may raise for another clause that is unproved."""
        verdict = self._found[clause]
        for other, found in self._found.items():
            if verdict.status == "proved" and other.is_enforced and found.status != "proved":
                return replace(verdict, status="unknown", reason=f"the check of `{other.text}` may raise")
        return verdict

    def _settle(self, clause: Condition, status: Status, reason: str, trial: Trial | None = None) -> None:
        self._open.remove(clause)
        self._found[clause] = Verdict(
            clause.text, clause.span, status, reason, trial and self._trials.example(trial)
        )

    def _rule_out_unreadable(self) -> None:
        function = self._job.function
        unread = next((pre for pre in function.preconditions if pre.fault), None)
        for clause in list(self._open):
            if clause.fault:
                self._settle(clause, "unknown", f"the clause {clause.fault}")
            elif unread:
                self._settle(clause, "unknown", f"the precondition `{unread.text}` {unread.fault}")
            elif function.obstacle:
                self._settle(clause, "unknown", f"the solver does not model {function.obstacle}")

    def _refute(self, tried: Iterable[Trial]) -> None:
        trials, tried = self._trials, iter(tried)
        while self._open and (trial := next(tried, None)):
            for clause in [clause for clause in self._open if trials.breaks(trial, clause)]:
                small = trials.shrunk(trial, lambda other, clause=clause: trials.breaks(other, clause))  # type: ignore[misc]
                self._settle(clause, "refuted", f"`{trials.example(small).call}` {_outcome(small)}", small)

    def _explore(self, bound: int | None) -> Exploration:
        trials, goals = self._trials, list(self._open)
        needs_entry = not any(trial.is_valid for trial in trials.done)
        solver = Solver(_EFFORT if bound is None else _EFFORT // 3)
        found = Explorer(self._job, solver, goals, bound=bound, needs_entry=needs_entry).explore()
        self._refute([trials.add(example) for example in found.examples])
        guess = _guess(self._job)
        for number, clause in enumerate(goals):
            doubt = self._doubt(found, number)
            if clause not in self._open:
                continue
            if guess and not (doubt or "").startswith("the solver does not model"):
                doubt = guess
            if doubt:
                self._doubts.setdefault(clause, doubt)
            elif not found.may_be_entered:
                self._settle(
                    clause, "contradictory", "no arguments of the annotated types meet the preconditions"
                )
            elif any(trial.is_valid for trial in trials.done):
                self._settle(clause, "proved", _scope(self._job, found))
            else:
                self._doubts.setdefault(clause, "no arguments were found that meet the preconditions")
        return found

    def _doubt(self, found: Exploration, number: int) -> str | None:
        stops = [
            stop
            for stop, _ in found.stops
            if isinstance(stop, Unsupported) or self._trials.is_undeclared(stop)
        ]
        own = found.doubts.get(number)
        if unsupported := next((stop for stop in (*stops, own) if isinstance(stop, Unsupported)), None):
            is_risk = str(unsupported).startswith("a possible")
            return f"the solver {'could not rule out' if is_risk else 'does not model'} {unsupported}"
        if isinstance(own, Raised):
            return f"the clause itself may raise {_described(own)}"
        if stops:
            return f"the solver could not rule out {_described(stops[0])}"
        if number in found.doubts:
            what = "an invariant of the loop that proves it" if found.has_invariants else "a proof"
            return f"the solver found neither {what} nor a counterexample"
        return None if found.is_complete else "the solver reached the limit on its effort"


def _guess(job: Job) -> str | None:
    """Why the shapes of the parameters may not cover every call."""
    guessed = {parameter.name for parameter in job.parameters if parameter.is_guessed}
    param = next((param for param in job.function.node.params if param.name in guessed), None)
    if param is None:
        return None
    if param.annotation:
        return f"the default of `{param.name}` may not fit its annotation"
    return f"`{param.name}` has no annotation, and no call with the likely type goes wrong"


def _described(stop: Stop) -> str:
    assert isinstance(stop, Raised)
    return f"`{stop.names[0]}`" + (f": {stop.note}" if stop.note else "")


def _outcome(trial: Trial) -> str:
    if isinstance(trial.stop, Raised):
        return f"raises `{trial.stop.names[0]}`"
    is_shown = isinstance(trial.result, int | float | str | list | tuple | dict | set | None)
    value = spelled(trial.result) if is_shown else ""
    return f"returns `{value}`" if 0 < len(value) <= _LONGEST_VALUE else "returns a value that breaks it"


def _scope(job: Job, found: Exploration) -> str:
    reason = "it holds on every path"
    if found.has_invariants:
        has_while = any(
            isinstance(node, nodes.While)
            for function in job.functions.values()
            for node in nodes.walk(function.node)
        )
        reason += ", by an invariant of each loop" + (", provided that the loops end" if has_while else "")
    if any(_has_float(param.shape) for param in job.parameters):
        reason += "; a `float` may be any float, or an integer up to 2**53"
    return reason


def _has_float(shape: Shape) -> bool:
    return shape.kind == "float" or any(map(_has_float, shape.parts))
