"""Symbolic execution: follow every path through a function, and record those that may fail."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

from liftls.data.jobs import Condition, Job, Shape
from liftls.syntax import nodes
from liftls.verify.interpreter.machine import PreconditionFailed, Stop, Unreadable, Unsupported, Value
from liftls.verify.interpreter.samples import Given, stand_in
from liftls.verify.interpreter.statements import Interpreter
from liftls.verify.smt.solver import CheckResult, OutOfEffort, Solver
from liftls.verify.symbolic import unknowns
from liftls.verify.symbolic.domain import Symbolic
from liftls.verify.symbolic.invariants import InvariantGuesser
from liftls.verify.symbolic.loops import IterationDone, LoopSummariser, Refinements, Restart
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Box, Seq

_SHORT_LOOP = 4
_MOST_EXAMPLES = 40


@dataclass
class Exploration:
    """The possible failures that symbolic execution found. If it `is_complete`, there are no others."""

    is_complete: bool = False
    # Each exception or unmodelled construct, with the statement of the body that it is in.
    stops: list[tuple[Stop, nodes.Stmt | None]] = field(default_factory=list)
    # By the number of the goal: why it may not hold, or None if it may simply be false.
    doubts: dict[int, Stop | None] = field(default_factory=dict)
    # Arguments that may show one of those, or at least meet the preconditions.
    examples: list[Given] = field(default_factory=list)
    # The calls of `job.calls` that meet their callee's preconditions on some path.
    fair_calls: set[nodes.Call] = field(default_factory=set)
    may_be_entered: bool = False
    has_invariants: bool = False


@dataclass
class Explorer:
    """Explores a job's paths. Loops are unrolled up to `bound` times, or with None get invariants."""

    job: Job
    solver: Solver
    goals: Sequence[Condition] = ()
    assumed: Sequence[Condition] = ()
    bound: int | None = None
    needs_entry: bool = False

    def explore(self) -> Exploration:
        refinements = Refinements()
        while True:
            found, pending = Exploration(may_be_entered=not self.needs_entry), [list[bool]()]
            try:
                while pending:
                    self._follow(
                        Path(self.solver, pending.pop(), pending, self._has_products), refinements, found
                    )
                found.is_complete = True
            except Restart:
                continue
            except (OutOfEffort, RecursionError):
                pass
            return found

    @cached_property
    def _has_products(self) -> bool:
        roots = [
            *(function.node for function in self.job.functions.values()),
            *(goal.node for goal in self.goals if goal.node),
        ]
        return any(
            getattr(node, "op", "") in ("*", "/", "//", "%") for root in roots for node in nodes.walk(root)
        )

    def _follow(self, path: Path, refinements: Refinements, found: Exploration) -> None:
        domain = Symbolic(path, self.bound or _SHORT_LOOP)
        interpreter = Interpreter(self.job, domain)
        arguments = self._arguments(path)
        before = {name: value.items if isinstance(value, Box) else value for name, value in arguments.items()}
        summariser = LoopSummariser(
            path, refinements, InvariantGuesser(path, interpreter, arguments, self.goals)
        )
        domain.summarise = None if self.bound else summariser

        def is_possible(answer: CheckResult) -> bool:
            if answer.model and len(found.examples) < _MOST_EXAMPLES:
                with suppress(Unsupported):
                    found.examples.append(
                        {name: unknowns.example(answer.model, value) for name, value in before.items()}
                    )
            return not answer.is_impossible

        try:
            result = interpreter.run(arguments, self.assumed)
        except PreconditionFailed:
            return
        except Stop as stop:
            if is_possible(path.refute()):
                found.stops.append((stop.with_traceback(None), interpreter.reached))
        except IterationDone:
            pass
        else:
            for number, goal in enumerate(self.goals):
                for condition, outcome in path.side_trip(partial(interpreter.meets, goal, arguments, result)):
                    if outcome is not True and is_possible(path.refute(condition)):
                        found.doubts.setdefault(number, outcome or None)
        found.has_invariants |= summariser.was_used
        found.fair_calls.update(call for call, broken in interpreter.calls if broken is None)
        if self.needs_entry and len(found.examples) < 6:
            found.may_be_entered |= is_possible(path.refute())
        found.may_be_entered |= bool(found.examples)

    def _arguments(self, path: Path) -> dict[str, Value]:
        """Symbolic arguments. A list is mutable only if it is the only one, since two might be aliases."""
        parameters = self.job.parameters
        found: dict[str, Value] = {}
        for name, shape, _ in parameters:
            try:
                found[name] = stand_in(name, shape) or unknowns.unknown(path, shape)
            except Unsupported:
                found[name] = Unreadable(f"the type of `{name}`")
        if sum(_lists_in(param.shape) for param in parameters) == 1:
            found |= {
                name: Box(path, value)
                for name, value in found.items()
                if isinstance(value, Seq) and value.kind in ("list", "dict")
            }
        return found


def _lists_in(shape: Shape) -> int:
    return (shape.kind in ("list", "dict", "sequence")) + sum(map(_lists_in, shape.parts))
