"""Hints from the verifier: operations that can crash, conditions to suggest, and calls that must fail.

Trials come first, and z3 is asked only where they leave something to prove.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from liftls.data.jobs import Condition
from liftls.data.verdicts import BrokenCall, Crash
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Span
from liftls.verify import candidates
from liftls.verify.interpreter.concrete import Concrete
from liftls.verify.interpreter.interpreter import Interpreter
from liftls.verify.interpreter.machine import (
    CallArguments,
    Frame,
    Raised,
    Routine,
    Stop,
    Unreadable,
    Unsupported,
    Value,
)
from liftls.verify.trials.running import Trial, Trials

if TYPE_CHECKING:
    from liftls.verify.symbolic.exploring import Exploration

_EFFORT = 700_000
_SAMPLES, _STEPS = 160, 16_000
_ATTEMPTS = 3
_MOST_CRASHES = 3
# Overflow needs absurd arguments, and a `KeyError` is how a look-up is meant to fail.
_FAILURES = ("ZeroDivisionError", "IndexError", "ValueError", "TypeError", "AttributeError")


def _is_at(stop: Stop, operation: nodes.Node) -> bool:
    """A loop over `None` fails at the loop, a method of it at the call, and unpacking at the target."""
    stopped = stop.at
    parts = (stopped, getattr(stopped, "iter", None), getattr(stopped, "func", None))
    return operation in parts or stopped in getattr(operation, "targets", ())


class Hints:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._job = trials, trials.job
        # For all explorations. A function's verdicts have had most of its time.
        self._effort = _EFFORT // 3 if trials.job.function.postconditions else 2 * _EFFORT

    @cached_property
    def _tried(self) -> list[Trial]:
        trials = self._trials
        for trial in trials.sample(_SAMPLES, _STEPS // 4 if self._job.function.postconditions else _STEPS):
            if (
                len(trials.done) >= 12
                and trial.stop
                and all(isinstance(trial.stop, Unsupported) for trial in trials.done)
            ):
                break
        return trials.done

    def _explored(self, goals: Sequence[Condition] = (), assumed: Sequence[Condition] = ()) -> Exploration:
        from liftls.verify.smt.solver import Solver
        from liftls.verify.symbolic.exploring import Explorer

        solver = Solver(allowance := min(_EFFORT, self._effort))
        found = Explorer(self._job, solver, goals, assumed).explore()
        self._effort -= allowance - solver.allowance
        return found

    @cached_property
    def _exploration(self) -> Exploration:
        found = self._explored()
        list(self._trials.add_examples(found.examples[:10], _STEPS))
        return found

    def _sees_all_of(self, found: Exploration, node: nodes.Node) -> bool:
        """Whether the exploration followed every path that may reach `node`."""
        return found.is_complete and not any(
            stop.at is not node and (statement is None or statement.start <= node.start)
            for stop, statement in found.stops
            if isinstance(stop, Unsupported) or self._trials.is_guesswork(stop)
        )

    def _is_safe(self, found: Exploration, node: nodes.Node) -> bool:
        return self._sees_all_of(found, node) and not any(_is_at(stop, node) for stop, _ in found.stops)

    def _failures(self, node: nodes.Node) -> list[Trial]:
        return [trial for trial in self._tried if self._fails(trial, node)]

    def _fails(self, trial: Trial, node: nodes.Node) -> bool:
        stop = trial.stop
        if not (isinstance(stop, Raised) and stop.is_direct):
            return False
        if node in self._job.unexplained:
            return stop.at is node and stop.names[0] in _FAILURES
        return _is_at(stop, node)

    def operations(self) -> tuple[tuple[Crash, ...], tuple[Span, ...]]:
        """The suspect operations that crash in some trial, and those that are proved safe."""
        crashes, cleared = list[Crash](), []
        for node in self._job.suspects:
            is_unconfirmed = not self._failures(node) and any(trial.stop is None for trial in self._tried)
            if is_unconfirmed and self._is_safe(self._exploration, node):
                cleared.append((node.start, node.end))
            elif (failures := self._failures(node)) and len(crashes) < _MOST_CRASHES:
                crashes.append(self._crash(node, failures))
        return tuple(crashes), tuple(cleared)

    def _crash(self, node: nodes.Node, failures: list[Trial]) -> Crash:
        small = self._trials.shrunk(failures[0], lambda trial: self._fails(trial, node))
        assert isinstance(small.stop, Raised)
        precondition = self._precondition(node, [small, *failures]) if node in self._job.unexplained else None
        return Crash((node.start, node.end), small.stop.names[0], self._trials.example(small), precondition)

    def _precondition(self, node: nodes.Node, failures: list[Trial]) -> str | None:
        """The weakest candidate precondition that rejects every failing trial and is proved to suffice."""
        trials, ranked = self._trials, []
        passing = [trial for trial in self._tried if trial.is_valid and not isinstance(trial.stop, Raised)]
        working, failing = (trials.entries(group) for group in (passing[:_SAMPLES], failures[:30]))
        for candidate in candidates.preconditions(self._job, node, failures[0].given):
            if all(trials.meets(candidate, given) is False for given in failing):
                outcomes = [trials.meets(candidate, given) for given in working]
                if True in outcomes and not any(isinstance(outcome, Stop) for outcome in outcomes):
                    ranked.append((outcomes.count(False), candidate))
        best = [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])[:_ATTEMPTS]]
        return next(
            (
                candidate.text
                for candidate in best
                if self._is_safe(self._explored(assumed=[candidate]), node)
            ),
            None,
        )

    def postconditions(self) -> tuple[str, ...]:
        trials = self._trials
        if not self._job.result or any(parameter.is_guessed for parameter in self._job.parameters):
            return ()
        if any(trials.is_undeclared(trial.stop) for trial in self._tried):
            return ()
        returned = [trial for trial in self._tried if trial.stop is None][:_SAMPLES]
        families = [
            [
                candidate
                for candidate in family
                if all(trials.meets(candidate, trial.after, trial.result) is True for trial in returned)
            ]
            for family in candidates.postconditions(self._job, self._job.result, returned)
        ]
        if not (goals := [goal for family in families for goal in family]):
            return ()
        found = self._explored(goals)
        if not found.is_complete or any(
            isinstance(stop, Unsupported) or trials.is_undeclared(stop) for stop, _ in found.stops
        ):
            return ()
        proved = [goal for number, goal in enumerate(goals) if number not in found.doubts]
        return tuple(
            text for family in families for text in [goal.text for goal in family if goal in proved][:1]
        )

    def broken_calls(self) -> Iterator[BrokenCall]:
        for call in self._job.calls:
            callee = self._job.meanings.get((self._job.key.path, nodes.dotted(call.func) or ""))
            if isinstance(callee, Key) and (
                clause := self._by_constants(call, callee) or self._on_every_path(call)
            ):
                yield BrokenCall((call.start, call.end), callee.name, clause)

    def _by_constants(self, call: nodes.Call, callee: Key) -> str | None:
        job, interpreter = self._job, Interpreter(self._job, Concrete())
        binders = [
            node for node in nodes.walk(job.function.node) if isinstance(node, nodes.Loop | nodes.Param)
        ]
        names = [
            name
            for binder in binders
            for name in (nodes.names_in(binder.target) if isinstance(binder, nodes.Loop) else [binder.name])
        ]
        frame = Frame(
            job.key.path, dict.fromkeys([*names, *job.function.variables], Unreadable("a variable"))
        )

        def value(node: nodes.Expr) -> Value:
            with suppress(Stop), interpreter.active():
                return interpreter.value(node, frame)
            return Unreadable("an argument")

        values = [value(arg.value) for arg in call.args if not arg.keyword]
        arguments = CallArguments(values, {arg.keyword: value(arg.value) for arg in call.args if arg.keyword})
        if (function := job.functions.get(callee)) is None:
            return None
        with suppress(Unsupported), interpreter.active():
            if not (function.obstacle.startswith("the decorator") or any(arg.star for arg in call.args)):
                return interpreter.broken(function, interpreter.bound(Routine(function), arguments))
        return None

    def _on_every_path(self, call: nodes.Call) -> str | None:
        if not self._job.parameters or any(param.is_guessed for param in self._job.parameters):
            return None
        broken = [clause for trial in self._tried for made, clause in trial.calls if made is call]
        if not broken or None in broken:
            return None
        found = self._exploration
        return broken[0] if self._sees_all_of(found, call) and call not in found.fair_calls else None
