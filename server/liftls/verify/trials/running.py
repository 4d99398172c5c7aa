"""Run a function on concrete arguments, steer those toward its preconditions, and shrink a failing call."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from liftls.data.jobs import OPAQUE, Condition, Job, Shape
from liftls.data.verdicts import Example
from liftls.syntax import nodes
from liftls.verify.interpreter.concrete import Concrete, Exhausted
from liftls.verify.interpreter.instances import state_of
from liftls.verify.interpreter.interpreter import Interpreter, TooDeep
from liftls.verify.interpreter.machine import PreconditionFailed, Raised, Stop, Unsupported, Value, Violation
from liftls.verify.trials.defaults import with_defaults
from liftls.verify.trials.exhausting import all_arguments
from liftls.verify.trials.reaching import reaching
from liftls.verify.trials.recipes import (
    Built,
    Formal,
    Given,
    check_constraints,
    formals_of,
    is_extreme,
    places_in,
    realised,
    record_formals,
)
from liftls.verify.trials.samples import Sampler
from liftls.verify.trials.shrinking import simpler
from liftls.verify.trials.spelling import Speller
from liftls.verify.trials.steering import Test, steered

_STEPS = 2500
# The larger budget for arguments that the solver picked, which are few and likely to matter.
_PATIENT_STEPS = 20_000
# What a run costs beside its steps.
_FEE = 12
_SHRINKS = 200
_USUAL_LENGTH = 4000
_MOST_STEERING = 40
# Python's own limit on the depth of calls.
_RECURSION_LIMIT = 1000


class Trial(NamedTuple):
    """One run. `after` are the arguments as the call left them. Without a `stop`, it returned `result`."""

    given: Given
    after: Given
    result: Value
    stop: Stop | None
    calls: list[tuple[nodes.Call, str | None]]
    # Whether the arguments are known to meet the preconditions.
    is_valid: bool
    # The precondition that they do not meet.
    unmet: Condition | None = None
    tests: Sequence[Test] = ()
    # Whether the run read a set in an order that may differ between processes.
    has_read_order: bool = False
    # The calls of libraries that it passed over, and whether it took a global to be as a new process has it.
    skipped: Sequence[str] = ()
    has_read_globals: bool = False


def root_formals(job: Job) -> list[Formal]:
    """What a trial passes: the parameters, after `self` if that is an object that exists already."""
    function = job.function
    formals = formals_of(replace(function, parameters=job.parameters))
    cls = job.classes.get(function.owner) if function.owner else None
    if cls and function.name == "__post_init__":
        return record_formals(cls)
    if cls and function.receiver and function.binding != "class" and not function.is_constructor:
        formals.insert(0, Formal(function.receiver, Shape("object", (), cls.key)))
    return formals


class Trials:
    """Runs and shrinks the trials of a job. `done` are those so far, in order.

    Arguments must meet `assumed` as well as the preconditions. All budgets count steps, and none time.
    """

    def __init__(self, job: Job, assumed: Sequence[Condition] = ()) -> None:
        self.job = job = with_defaults(job)
        self.formals, self.assumed = root_formals(job), assumed
        self.done: list[Trial] = []
        self.spent = 0
        self._sampler = Sampler(job, self.formals, self._buildable)
        self._samples = self._runs(self._sampler)
        self._has_gone_deep = False
        self._is_guessed = any(param.is_guessed for param in job.parameters)
        # An expression takes one step however long it is, so a huge body is charged for by its length.
        self._toll = _FEE + max(job.function.node.end - job.function.node.start - _USUAL_LENGTH, 0) // 16

    def sample(self, count: int, steps: int, is_extreme: bool = False) -> Iterator[Trial]:
        """Run up to `count` more trials, within about that many `steps`."""
        limit = self.spent + steps
        samples = (
            self._runs(Sampler(self.job, self.formals, self._buildable, True))
            if is_extreme
            else self._samples
        )
        for trial in itertools.islice(samples, count):
            self.done.append(trial)
            yield trial
            if self.spent > limit:
                return

    def _runs(self, sampler: Sampler) -> Iterator[Trial]:
        chance, valid = sampler.chance, list[Trial]()
        for number, given in enumerate(sampler):
            yield (trial := self._run(given, _STEPS))
            if not self.job.has_contracts:
                continue
            # The rarer it is that arguments are valid, the more it pays to steer them.
            attempts = _MOST_STEERING if len(valid) < 3 or number % 8 == 7 else 2
            for _ in range(attempts if number > 3 else 0):
                if not isinstance(trial.stop, PreconditionFailed):
                    break
                yield (
                    trial := self._run(steered(sampler, trial.given, self.formals, trial.tests, True), _STEPS)
                )
            valid += [trial] if trial.is_valid else []
            if valid and (number > 30 or not trial.is_valid):
                old = chance.choice(valid[-20:])
                yield (
                    trial := self._run(steered(sampler, old.given, self.formals, old.tests, False), _STEPS)
                )
                valid += [trial] if trial.is_valid and not is_extreme(trial.given) else []

    def _buildable(self, recipe: Built) -> tuple[Built, object] | None:
        """A recipe that works, found by steering the last of its calls, and the state of its object."""
        last = recipe.calls[-1]
        for _ in range(_MOST_STEERING if len(recipe.calls) == 1 else 4):
            domain = Concrete(_STEPS)
            machine = Interpreter(self.job, domain)
            try:
                made = realised(machine, {"": recipe})[""]
                with machine.building():
                    if all(
                        machine.is_true_of(clause, made)
                        for clause in getattr(made, "cls", recipe.cls).invariants
                    ):
                        return recipe, state_of(made, {})
            except PreconditionFailed:
                pass
            except (Stop, RecursionError):
                return None
            finally:
                self.spent += _STEPS - max(domain.steps_left, 0) + _FEE
            if not last.given:
                break
            last = replace(
                last, given=steered(self._sampler, last.given, last.formals, list(domain.tests), True)
            )
            recipe = replace(recipe, calls=(*recipe.calls[:-1], last))
        return None

    def exhaust(self, steps: int) -> Iterator[Trial | None]:
        """Run every call that may meet the preconditions. Yields None if they are too many, or too long."""
        limit, calls = self.spent + steps, all_arguments(self.job)
        for number, given in enumerate(calls or ()):
            yield self.add(given)
            if self.spent > limit - steps * (len(calls or ()) - number - 10) // len(calls or ()):
                calls = None
                break
        if calls is None:
            yield None

    def in_reverse(self, trial: Trial) -> Trial:
        """The same call, with each set read in the opposite order."""
        return self._run(trial.given, _PATIENT_STEPS, True)

    def add(self, given: Given) -> Trial:
        self.done.append(trial := self._run(given, _PATIENT_STEPS))
        return trial

    def add_examples(self, examples: Sequence[Given], steps: int) -> Iterator[Trial]:
        """Try what the solver found, building its objects in several ways, within about `steps`."""
        limit = self.spent + steps
        for given in (given for example in examples for given in reaching(self.job, self._sampler, example)):
            if self.spent <= limit:
                yield self.add(given)

    def _run(self, given: Given, steps: int, is_reversed: bool = False, deepest: int = 40) -> Trial:
        domain, after = Concrete(steps, is_reversed), Given()
        machine = Interpreter(self.job, domain, deepest)
        result, stop = None, None
        try:
            after = realised(machine, given)
            self._require_validity(machine, given, after)
            result = machine.run(after, self.assumed)
        except Stop as error:
            stop = error.with_traceback(None)
        except RecursionError:
            stop = Unsupported("deep recursion")
        is_unmodelled = isinstance(stop, Unsupported) and not isinstance(stop, Exhausted)
        self.spent += steps - max(domain.steps_left, 0) + 100 * is_unmodelled + self._toll
        if isinstance(stop, TooDeep) and deepest == _RECURSION_LIMIT:
            stop = Raised(RecursionError)
        elif isinstance(stop, TooDeep) and self._may_never_end(given):
            self._has_gone_deep = True
            return self._run(given, _PATIENT_STEPS, is_reversed, _RECURSION_LIMIT)
        if stop and self.is_guesswork(stop, given):
            stop = PreconditionFailed()
        reached = machine.reached
        is_past = reached is not None and all(guard.end < reached.start for guard in self.job.function.guards)
        is_valid = not isinstance(stop, PreconditionFailed) and (is_past or not isinstance(stop, Unsupported))
        tests = list(domain.tests)
        return Trial(
            given,
            after,
            result,
            stop,
            machine.calls,
            is_valid,
            machine.unmet,
            tests,
            domain.has_read_order,
            domain.skipped,
            domain.has_read_globals,
        )

    def _require_validity(self, machine: Interpreter, given: Given, arguments: Mapping[str, Value]) -> None:
        with machine.building():
            check_constraints(machine, given, self.formals)
            for value in arguments.values():
                if not all(
                    machine.is_true_of(clause, value)
                    for clause in getattr(getattr(value, "cls", None), "invariants", ())
                ):
                    raise PreconditionFailed

    def _may_never_end(self, given: Given) -> bool:
        """Whether arguments are so small that deep recursion is a fault, and not a matter of size."""
        numbers = [
            place.value for place in places_in(given, self.formals) if isinstance(place.value, int | float)
        ]
        is_retry = self._has_gone_deep and not any(trial.given == given for trial in self.done)
        return self.job.has_contracts and not is_retry and all(abs(number) <= 3 for number in numbers)

    def is_guesswork(self, stop: Stop, given: Given | None = None) -> bool:
        """Whether an exception may only show that we guessed the type of an argument wrongly."""
        if not (isinstance(stop, Raised) and stop.names[0] in ("TypeError", "AttributeError")):
            return False
        recipes = [
            place.value for place in places_in(given or {}, self.formals) if type(place.value) is Built
        ]
        formals = [
            f for built in recipes for call in built.calls for f in call.formals if f.name in call.given
        ]
        return any(
            formal.is_guessed or any(part.kind == "opaque" for part in formal.shape.walk() if part != OPAQUE)
            for formal in (*self.formals, *formals)
        )

    def is_undeclared(self, stop: Stop | None) -> bool:
        declared = self.job.function.declared
        if isinstance(stop, Violation):
            names = [stop.clause.error] if stop.clause.error else ["ViolationError", "AssertionError"]
            return not declared.intersection([*names, "Exception"])
        return isinstance(stop, Raised) and not declared.intersection(stop.names)

    def entries(self, tried: Sequence[Trial]) -> list[Given]:
        """The arguments of some trials as a precondition sees them."""
        found = []
        for trial in tried:
            machine = Interpreter(self.job, Concrete(_PATIENT_STEPS))
            with suppress(Stop, RecursionError), machine.active():
                machine.receive(arguments := realised(machine, trial.given))
                found.append(arguments)
        return found

    def meets(
        self, condition: Condition, values: Given, result: Value = None, is_reversed: bool = False
    ) -> bool | Stop:
        """Evaluate a condition on the values of `entries` or of a trial's `after`."""
        domain = Concrete(_PATIENT_STEPS // 2, is_reversed)
        machine = Interpreter(self.job, domain)
        machine.resume(values)
        try:
            return machine.meets(condition, values, result)
        except Stop as stop:
            return stop.with_traceback(None)
        except RecursionError:
            return Unsupported("deep recursion")
        finally:
            self.spent += _PATIENT_STEPS // 2 - max(domain.steps_left, 0) + 2

    def always_meets(self, trial: Trial, condition: Condition) -> bool:
        """Whether a clause holds after a trial, in whatever process it runs."""
        machine = Interpreter(self.job, domain := Concrete(_STEPS))
        machine.resume(trial.after)
        with suppress(Stop, RecursionError):
            holds = machine.meets(condition, trial.after, trial.result)
            self.spent += _STEPS - domain.steps_left
            return holds and not (domain.has_read_order or domain.has_read_globals or domain.skipped)
        return False

    def failure(self, trial: Trial, condition: Condition, is_reversed: bool = False) -> Stop | bool:
        """How a trial breaks a clause: by an exception, or with True, by making it false."""
        if trial.stop and self._is_guessed and not any(other.stop is None for other in self.done[:300]):
            return False  # If no call works, the types that we guessed are the likelier fault.
        if trial.stop:
            return self.is_undeclared(trial.stop) and trial.stop
        outcome = self.meets(condition, trial.after, trial.result, is_reversed)
        if isinstance(outcome, Raised | Violation):  # A library lets the exception through to the caller.
            is_real = condition.is_enforced and not self.is_guesswork(outcome, trial.given)
            return is_real and outcome
        return outcome is False

    def breaks(self, trial: Trial, condition: Condition) -> bool:
        if not self.failure(trial, condition):
            return False
        if trial.stop and not trial.has_read_order:
            return True
        # Another clause may have used up an iterator, and a set may come in any order, so it is run afresh.
        runs = (
            (self._run(trial.given, _PATIENT_STEPS, is_reversed), is_reversed)
            for is_reversed in (False, True)
        )
        return all(self.failure(again, condition, is_reversed) for again, is_reversed in runs)

    def shrunk(self, trial: Trial, still: Callable[[Trial], bool]) -> Trial:
        """Shrink a trial's arguments for as long as `still` is true of it."""
        left, limit, done = _SHRINKS, self.spent + _PATIENT_STEPS, 0
        while True:
            options = list(itertools.islice(simpler(trial.given, self.formals), _SHRINKS))
            # What failed to shrink is tried again only after all the rest.
            start = done if done < len(options) else 0
            for done in (*range(start, len(options)), *range(start)):
                left -= 1
                if left < 0 or self.spent > limit:
                    return trial
                if still(other := self._run(options[done], _PATIENT_STEPS // 2)):
                    trial = other
                    break
            else:
                return trial

    def example(self, trial: Trial) -> Example:
        return replace(
            Speller(self.job).example(self.formals, trial.given), is_extreme=is_extreme(trial.given)
        )
