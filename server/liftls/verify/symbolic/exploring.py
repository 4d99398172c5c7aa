"""Symbolic execution: follow every path through a function, and record those that may fail."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from liftls.data.jobs import OPAQUE, Condition, Function, Job, Shape
from liftls.syntax import nodes
from liftls.verify.inherited import keeps_invariants
from liftls.verify.interpreter.machine import (
    ANY_ERROR,
    PreconditionFailed,
    Stop,
    Unreadable,
    Unsupported,
    Value,
)
from liftls.verify.smt.solver import CheckResult, OutOfEffort, Solver
from liftls.verify.smt.terms import TRUE, Term
from liftls.verify.symbolic.domain import Contracts, Symbolic
from liftls.verify.symbolic.examples import ExampleReader
from liftls.verify.symbolic.invariants import InvariantGuesser
from liftls.verify.symbolic.kinds import described
from liftls.verify.symbolic.loops import IterationDone, LoopSummariser, Refinements, Restart
from liftls.verify.symbolic.merging import Merger
from liftls.verify.symbolic.modular import fits
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Box
from liftls.verify.trials.recipes import Given
from liftls.verify.trials.running import root_formals
from liftls.verify.trials.samples import stand_in

_SHORT_LOOP = 4
_MOST_EXAMPLES = 24


class Witness(NamedTuple):
    """Arguments for which something may go wrong, and what their path took for granted."""

    given: Given | None
    granted: dict[str, dict[str, None]]


@dataclass
class Exploration:
    """The possible failures that symbolic execution found. If it `is_complete`, there are no others."""

    is_complete: bool = False
    # Each exception or unmodelled construct, with the statement of the body that it is in.
    stops: list[tuple[Stop, nodes.Stmt | None]] = field(default_factory=list)
    # By the number of the goal: why it may not hold, or None if it may simply be false.
    doubts: dict[int, Stop | None] = field(default_factory=dict)
    # For each of those stops, and for each of those goals by its number.
    witnesses: dict[Stop | int, Witness] = field(default_factory=dict)
    # Arguments that may show one of those, or at least meet the preconditions.
    examples: list[Given] = field(default_factory=list)
    # The calls of `job.calls` that meet their callee's preconditions on some path.
    fair_calls: set[nodes.Call] = field(default_factory=set)
    # The callees that were inlined, though they have a contract.
    inlined: set[Function] = field(default_factory=set)
    granted: dict[str, dict[str, None]] = field(default_factory=dict)
    states: set[object] = field(default_factory=set)
    may_be_entered: bool = False
    # Whether some arguments fail the preconditions only under an assumption.
    is_refused_on_trust: bool = False
    has_invariants: bool = False
    # Whether some path returns a value that is not of the shape which the induction assumes.
    has_other_result: bool = False

    @property
    def is_circular(self) -> bool:
        """Whether an induction rests on an assumption about the arguments that its own call may break."""
        return {"induction", "apart"} <= self.granted.keys()


@dataclass
class Explorer:
    """Explores a job's paths. Loops are unrolled up to `bound` times, or with None get invariants.

    With `infers`, a parameter that has no annotation is of its inferred type, and otherwise of any.
    It ends early once each goal is in doubt, if it `gives_up`. If it `merges`, it is coarser and quicker.
    """

    job: Job
    solver: Solver
    goals: Sequence[Condition] = ()
    assumed: Sequence[Condition] = ()
    bound: int | None = None
    needs_entry: bool = False
    contracts: Contracts = field(default_factory=Contracts)
    infers: bool = True
    gives_up: bool = False
    merges: bool = False

    def explore(self) -> Exploration:
        refinements = Refinements()
        while True:
            found, pending = Exploration(may_be_entered=not self.needs_entry), [list[bool]()]
            try:
                while pending:
                    self._follow(
                        Path(self.solver, pending.pop(), pending, self._has_products), refinements, found
                    )
                    if self.gives_up and self._is_hopeless(found):
                        return found
                found.is_complete = not found.is_circular
            except Restart:
                continue
            except (OutOfEffort, RecursionError):
                pass
            return found

    def _is_hopeless(self, found: Exploration) -> bool:
        is_lost = len(found.doubts) == len(self.goals) or any(
            isinstance(s, Unsupported) for s, _ in found.stops
        )
        return is_lost and len(found.stops) + len(found.examples) >= 8

    @cached_property
    def _has_products(self) -> bool:
        roots = [
            *(function.node for function in self.job.functions.values()),
            *(goal.node for goal in self.goals if goal.node),
        ]
        return any(
            getattr(node, "op", "") in ("*", "/", "//", "%") for root in roots for node in nodes.walk(root)
        )

    @cached_property
    def _shapes(self) -> dict[str, Shape]:
        shapes = {formal.name: formal.shape for formal in root_formals(self.job)}
        for param in self.job.parameters if self.job.has_contracts else ():
            if param.is_guessed:
                shapes[param.name] = param.inferred if self.infers else OPAQUE
        return shapes

    def _follow(self, path: Path, refinements: Refinements, found: Exploration) -> None:
        domain = Symbolic(path, self.job, self.bound or _SHORT_LOOP, self.contracts)
        machine, arguments = domain.machine, self._arguments(path)
        passed = dict(arguments)
        before = {name: value.items if isinstance(value, Box) else value for name, value in arguments.items()}
        summariser = LoopSummariser(path, refinements, InvariantGuesser(path, machine, arguments, self.goals))
        machine.on_statement = Merger(path, arguments, found.states) if self.merges else None
        domain.summarise = None if self.bound else summariser

        def is_possible(about: Stop | int | None, extra: Term = TRUE) -> bool:
            answer: CheckResult = path.refute(extra, is_thorough=about not in found.doubts)
            given = None
            if answer.model and len(found.examples) < _MOST_EXAMPLES:
                with suppress(Unsupported):
                    given = ExampleReader(self.job, path.heap, answer.model).arguments(
                        passed, before, self._shapes
                    )
                    found.examples.append(given)
            if about is not None and not answer.is_impossible:
                found.witnesses.setdefault(about, Witness(given, path.granted))
            return not answer.is_impossible

        try:
            result = machine.run(arguments, self.assumed)
        except PreconditionFailed:
            found.is_refused_on_trust |= bool(path.granted.keys() - {"invariants", "made"})
            return
        except Stop as stop:
            # That unknown code raises nothing which escapes is among the assumptions.
            if getattr(stop, "kind", None) is not ANY_ERROR and is_possible(stop):
                found.stops.append((stop.with_traceback(None), machine.reached))
        except IterationDone:
            pass
        except OutOfEffort:
            found.has_invariants |= summariser.was_used
            found.inlined |= domain.inlined
            raise
        else:
            if self.contracts.hypotheses is not None:
                checks = path.side_trip(partial(fits, path, result, self.contracts.result, True))
                found.has_other_result |= any(outcome is not True for _, outcome in checks)

            def meets(goal: Condition) -> bool:
                return machine.meets(goal, arguments, _own(path, result))

            for number, goal in enumerate(self.goals):
                for condition, outcome in path.side_trip(partial(meets, goal)):
                    if outcome is not True and is_possible(number, condition):
                        found.doubts.setdefault(number, outcome or None)
        found.has_invariants |= summariser.was_used
        found.inlined |= domain.inlined
        for kind, subjects in path.granted.items():
            found.granted.setdefault(kind, {}).update(subjects)
        found.fair_calls.update(call for call, broken in machine.calls if broken is None)
        if self.needs_entry and len(found.examples) < 3:
            found.may_be_entered |= is_possible(None)
        found.may_be_entered |= bool(found.examples)

    def _arguments(self, path: Path) -> dict[str, Value]:
        job, found = self.job, {}
        guessed = {param.name for param in job.parameters if param.is_guessed}
        for file in job.doubted:
            path.grant("other", f"no code rebinds a global of `{file}` by a computed name")
        owner = job.classes.get(job.function.owner) if job.function.owner else None
        if (
            owner
            and (owner.subclasses or owner.has_more_subclasses)
            and (job.function.is_constructor or job.function.binding == "class")
        ):
            path.grant("other", f"it is called for `{owner.name}` itself, and not for a subclass")
        for name, shape in self._shapes.items():
            is_receiver = name == job.function.receiver
            if not job.has_contracts and (
                fixed := stand_in(name, Shape(shape.kind.replace("object", "opaque")))
            ):
                found[name] = fixed
                continue
            if job.has_contracts and name in guessed and shape != OPAQUE:
                path.grant("inferred", f"`{name}` is `{described(shape)}`")
            try:
                found[name] = path.heap.from_outside(
                    shape, f"`{name}`", True, not is_receiver or keeps_invariants(job.function.name)
                )
            except Unsupported:
                found[name] = Unreadable(f"the type of `{name}`")
        return found


def _own(path: Path, result: Value) -> Value:
    """A result for one clause alone, which may use up an iterator."""
    is_iterator = isinstance(result, Box) and result.items.kind == "iterator" and not result.is_used_up
    return Box(path, result.items, result.sources) if is_iterator else result
