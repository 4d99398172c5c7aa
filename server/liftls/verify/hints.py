"""What the solver can say about a function beyond its stated clauses.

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
from liftls.verify.interpreter.machine import Arguments, Frame, Raised, Stop, Unreadable, Unsupported, Value
from liftls.verify.interpreter.statements import Interpreter
from liftls.verify.interpreter.trials import Trial, Trials

if TYPE_CHECKING:
    from liftls.verify.symbolic.exploring import Exploration

_EFFORT = 1_500_000
_SAMPLES = 160
_ATTEMPTS = 3
_MOST_CRASHES = 3
# Overflow needs absurd arguments, and a `KeyError` is how a look-up is meant to fail.
_FAILURES = ("ZeroDivisionError", "IndexError", "ValueError", "TypeError", "AttributeError")


class Hints:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._job = trials, trials.job

    @cached_property
    def _tried(self) -> list[Trial]:
        trials = self._trials
        for trial in trials.sample(_SAMPLES):
            if (
                len(trials.done) >= 12
                and trial.stop
                and all(isinstance(one.stop, Unsupported) for one in trials.done)
            ):
                break
        return trials.done

    def _explored(self, goals: Sequence[Condition] = (), assumed: Sequence[Condition] = ()) -> Exploration:
        from liftls.verify.smt.solver import Solver
        from liftls.verify.symbolic.exploring import Explorer

        return Explorer(self._job, Solver(_EFFORT), goals, assumed).explore()

    @cached_property
    def _exploration(self) -> Exploration:
        found = self._explored()
        for given in found.examples[:10]:
            self._trials.add(given)
        return found

    def _sees_all_of(self, found: Exploration, node: nodes.Node) -> bool:
        """Whether every run that may come to `node` was followed that far."""
        return found.is_complete and not any(
            stop.at is not node and (statement is None or statement.start <= node.start)
            for stop, statement in found.stops
            if isinstance(stop, Unsupported) or self._trials.is_guesswork(stop)
        )

    def _is_safe(self, found: Exploration, node: nodes.Node) -> bool:
        # A loop over `None` fails at the loop.
        stops = [stop.at for stop, _ in found.stops]
        return self._sees_all_of(found, node) and not any(
            node in (one, getattr(one, "iter", None)) for one in stops
        )

    def _failures(self, node: nodes.Node) -> list[Trial]:
        return [one for one in self._tried if self._fails(one, node)]

    def _fails(self, trial: Trial, node: nodes.Node) -> bool:
        stop = trial.stop
        return isinstance(stop, Raised) and stop.at is node and stop.is_direct and stop.names[0] in _FAILURES

    def operations(self) -> tuple[tuple[Crash, ...], tuple[Span, ...]]:
        """The suspects that fail, and those that cannot."""
        crashes, cleared = list[Crash](), []
        for node in self._job.suspects:
            is_doubtful = not self._failures(node) and any(one.stop is None for one in self._tried)
            if is_doubtful and self._is_safe(self._exploration, node):
                cleared.append((node.start, node.end))
            elif (failures := self._failures(node)) and len(crashes) < _MOST_CRASHES:
                crashes.append(self._crash(node, failures))
        return tuple(crashes), tuple(cleared)

    def _crash(self, node: nodes.Node, failures: list[Trial]) -> Crash:
        small = self._trials.shrunk(failures[0], lambda one: self._fails(one, node))
        assert isinstance(small.stop, Raised)
        precondition = self._precondition(node, [small, *failures]) if node in self._job.unexplained else None
        return Crash((node.start, node.end), small.stop.names[0], self._trials.example(small), precondition)

    def _precondition(self, node: nodes.Node, failures: list[Trial]) -> str | None:
        """Of those that refuse every failing call, the one that refuses the fewest others."""
        trials, ranked = self._trials, []
        working = [one.given for one in self._tried if one.is_valid and not isinstance(one.stop, Raised)][
            :_SAMPLES
        ]
        for one in candidates.preconditions(self._job, node, failures[0].given):
            if all(trials.meets(one, trial.given) is False for trial in failures[:30]):
                outcomes = [trials.meets(one, given) for given in working]
                if True in outcomes and not any(isinstance(each, Stop) for each in outcomes):
                    ranked.append((outcomes.count(False), one))
        best = [one for _, one in sorted(ranked, key=lambda pair: pair[0])[:_ATTEMPTS]]
        return next((one.text for one in best if self._is_safe(self._explored(assumed=[one]), node)), None)

    def postconditions(self) -> tuple[str, ...]:
        trials = self._trials
        if not self._job.result or any(parameter.is_guessed for parameter in self._job.parameters):
            return ()
        if any(trials.is_undeclared(trial.stop) for trial in self._tried):
            return ()
        returned = [one for one in self._tried if one.stop is None][:_SAMPLES]
        families = [
            [
                one
                for one in family
                if all(trials.meets(one, each.after, each.result) is True for each in returned)
            ]
            for family in candidates.postconditions(self._job, returned)
        ]
        if not (goals := [one for family in families for one in family]):
            return ()
        found = self._explored(goals)
        if not found.is_complete or any(
            isinstance(one, Unsupported) or trials.is_undeclared(one) for one, _ in found.stops
        ):
            return ()
        proved = [one for number, one in enumerate(goals) if number not in found.doubts]
        return tuple(
            text for family in families for text in [one.text for one in family if one in proved][:1]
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
        binders = [one for one in nodes.walk(job.function.node) if isinstance(one, nodes.Loop | nodes.Param)]
        names = [
            name
            for one in binders
            for name in (nodes.names_in(one.target) if isinstance(one, nodes.Loop) else [one.name])
        ]
        frame = Frame(
            job.key.path, dict.fromkeys([*names, *job.function.variables], Unreadable("a variable"))
        )

        def value(node: nodes.Expr) -> Value:
            with suppress(Stop):
                return interpreter.value(node, frame)
            return Unreadable("an argument")

        values = [value(one.value) for one in call.args if not one.keyword]
        arguments = Arguments(values, {one.keyword: value(one.value) for one in call.args if one.keyword})
        function = job.functions[callee]
        with suppress(Unsupported):
            if not (function.obstacle.startswith("the decorator") or any(one.star for one in call.args)):
                return interpreter.broken(function, interpreter.bound(function, arguments))
        return None

    def _on_every_path(self, call: nodes.Call) -> str | None:
        if not self._job.parameters or any(one.is_guessed for one in self._job.parameters):
            return None
        broken = [clause for trial in self._tried for made, clause in trial.calls if made is call]
        if not broken or None in broken:
            return None
        found = self._exploration
        return broken[0] if self._sees_all_of(found, call) and call not in found.fair_calls else None
