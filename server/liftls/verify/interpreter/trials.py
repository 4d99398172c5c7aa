"""Trials: runs of a function on concrete arguments in the interpreter. Every counterexample is one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from liftls.data.jobs import Condition, Job
from liftls.data.verdicts import Example
from liftls.syntax import nodes
from liftls.verify.defaults import with_defaults
from liftls.verify.interpreter.concrete import Concrete, Exhausted
from liftls.verify.interpreter.machine import PreconditionFailed, Raised, Stop, Unsupported, Value
from liftls.verify.interpreter.samples import Given, Sampler, copied, simpler, spelled
from liftls.verify.interpreter.statements import Interpreter

_STEPS = 4000
# The larger budget for arguments that the solver picked, which are few and likely to matter.
_PATIENT_STEPS = 100_000
_SHRINKS = 200
_USUAL_LENGTH = 4000


class Trial(NamedTuple):
    """One run. `after` are the arguments as the call left them. Without a `stop`, it returned `result`."""

    given: Given
    after: Given
    result: Value
    stop: Stop | None
    calls: list[tuple[nodes.Call, str | None]]
    # Whether the arguments are known to meet the preconditions.
    is_valid: bool


class Trials:
    """Runs and shrinks the trials of a job. `done` are those so far, in order."""

    def __init__(self, job: Job) -> None:
        self.job = job = with_defaults(job)
        self.done: list[Trial] = []
        self._samples = iter(Sampler(job))
        self._spent = 0
        # An expression takes one step however long it is, so a huge body is charged for by its length.
        self._toll = max(job.function.node.end - job.function.node.start - _USUAL_LENGTH, 0) // 4

    def sample(self, count: int) -> Iterator[Trial]:
        """Run up to `count` more trials. Long runs and unsupported code use up the budget sooner."""
        limit = self._spent + count * 100
        for given in itertools.islice(self._samples, count):
            self.done.append(trial := self._run(given, _STEPS))
            yield trial
            if self._spent > limit:
                return

    def add(self, given: Given) -> Trial:
        self.done.append(trial := self._run(given, _PATIENT_STEPS))
        return trial

    def _run(self, given: Given, steps: int) -> Trial:
        domain, after = Concrete(steps), copied(given)
        interpreter = Interpreter(self.job, domain)
        result, stop = None, None
        try:
            result = interpreter.run(after)
        except Stop as error:
            stop = error.with_traceback(None)
        except RecursionError:
            stop = Unsupported("deep recursion")
        is_unmodelled = isinstance(stop, Unsupported) and not isinstance(stop, Exhausted)
        self._spent += min(steps - domain.steps_left, steps) // 4 + 300 * is_unmodelled + self._toll
        if stop and self.is_guesswork(stop):
            stop = PreconditionFailed()
        reached = interpreter.reached
        is_past = reached is not None and all(guard.end < reached.start for guard in self.job.function.guards)
        is_valid = not isinstance(stop, PreconditionFailed) and (is_past or not isinstance(stop, Unsupported))
        return Trial(given, after, result, stop, interpreter.calls, is_valid)

    def is_guesswork(self, stop: Stop) -> bool:
        """Whether an exception may only show that we guessed a parameter's type wrongly."""
        is_guessed = any(
            param.is_guessed or any(part.kind == "opaque" for part in param.shape.parts)
            for param in self.job.parameters
        )
        return is_guessed and isinstance(stop, Raised) and stop.names[0] in ("TypeError", "AttributeError")

    def is_undeclared(self, stop: Stop | None) -> bool:
        return isinstance(stop, Raised) and not self.job.declared.intersection(stop.names)

    def meets(self, condition: Condition, given: Given, result: Value = None) -> bool | Stop:
        try:
            return Interpreter(self.job, Concrete(_PATIENT_STEPS // 5)).meets(condition, given, result)
        except Stop as stop:
            return stop
        except RecursionError:
            return Unsupported("deep recursion")

    def breaks(self, trial: Trial, condition: Condition) -> bool:
        if trial.stop:
            return self.is_undeclared(trial.stop)
        # Another clause may have changed a list or used up an iterator, so only a fresh run counts.
        if self.meets(condition, trial.after, trial.result) is not False:
            return False
        again = self._run(trial.given, _PATIENT_STEPS)
        return not again.stop and self.meets(condition, again.after, again.result) is False

    def shrunk(self, trial: Trial, still: Callable[[Trial], bool]) -> Trial:
        """Shrink a trial's arguments for as long as `still` is true of it."""
        left, limit = _SHRINKS, self._spent + _PATIENT_STEPS
        while True:
            options = (
                {**trial.given, name: smaller}
                for name, value in trial.given.items()
                for smaller in simpler(value)
            )
            for given in options:
                left -= 1
                if left < 0 or self._spent > limit:
                    return trial
                if still(other := self._run(given, _PATIENT_STEPS // 5)):
                    trial = other
                    break
            else:
                return trial

    def example(self, trial: Trial) -> Example:
        passing = {param.name: param for param in self.job.function.node.params}
        arguments = tuple(
            (name, spelled(value)) for name, value in trial.given.items() if not passing[name].stars
        )
        shown = [
            f"{name}={text}" if passing[name].passing is nodes.Passing.KEYWORD_ONLY else text
            for name, text in arguments
        ]
        return Example(f"{self.job.function.node.name.id}({', '.join(shown)})", arguments)
