"""Valid calls that go wrong in a function which has preconditions to go by, but promises nothing."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.data.jobs import Job
from liftls.data.verdicts import FailingCall
from liftls.syntax import nodes
from liftls.verify.effects import called_by
from liftls.verify.interpreter.machine import Raised, Violation
from liftls.verify.proofs import wording
from liftls.verify.proofs.mending import mend
from liftls.verify.trials.recipes import is_extreme
from liftls.verify.trials.running import Trial, Trials

_SAMPLES, _FEW_SAMPLES = (1500, 25_000), (200, 4000)
_MOST = 2


def failing_calls(trials: Trials) -> Iterator[FailingCall]:
    """Those that break a callee's precondition, or that crash although they meet written preconditions."""
    function, seen = trials.job.function, set[object]()
    if function.obstacle or any(pre.fault for pre in function.preconditions):
        return
    if function.overridden:
        yield from _narrowed(trials)
    for trial in trials.sample(*_SAMPLES) if not function.postconditions and _may_fail(trials.job) else ():
        if (fault := _fault(trials, trial)) is None or fault in seen or is_extreme(trial.given):
            continue
        if trial.has_read_order and _fault(trials, trials.in_reverse(trial)) != fault:
            continue
        seen.add(fault)
        small = trials.shrunk(trial, lambda other, fault=fault: _fault(trials, other) == fault)  # type: ignore[misc]
        assert small.stop
        place, example = small.stop.at or function.node.name, trials.example(small)
        reason = wording.refutation(example, wording.failure(small.stop))
        yield FailingCall((place.start, place.end), reason, example, mend(trials, small, (), None))
        if len(seen) == _MOST:
            return


def _may_fail(job: Job) -> bool:
    """Whether the body does anything that can break a precondition, or crash under one of its own."""
    function = job.function
    parts = [node for statement in function.node.body for node in nodes.walk(statement)]
    risky = nodes.Subscript | nodes.Assert | nodes.For | nodes.BinOp | nodes.AugAssign | nodes.Display
    is_risky = any(
        isinstance(n, risky) or (getattr(n, "name", "cast") != "cast" and type(n) is nodes.Call)
        for n in parts
    )
    is_risky |= any(type(node) is nodes.Attribute and nodes.dotted(node.value) != "self" for node in parts)
    return is_risky and bool(function.preconditions or any(f.preconditions for f in called_by(job, function)))


def _fault(trials: Trials, trial: Trial) -> object:
    """What tells one fault from another, or None if a trial shows none."""
    stop, job = trial.stop, trials.job
    if not (stop and trials.is_undeclared(stop)):
        return None
    if isinstance(stop, Violation):  # A callee that breaks its own promise has a finding of its own.
        return stop.at if stop.role == "precondition" else None
    assert isinstance(stop, Raised)
    # The rules for crashes speak of the suspects. A function's own `raise` is its way to refuse a call.
    is_meant = stop.is_explicit or stop.at in job.suspects
    return stop.at if job.function.preconditions and not is_meant else None


def _narrowed(trials: Trials) -> Iterator[FailingCall]:
    """A call that the overridden method admits, and this one's preconditions do not."""
    function = trials.job.function
    assert function.overridden
    base, demands = function.overridden

    def is_refused(trial: Trial) -> bool:
        entries = trials.entries([trial]) if trial.unmet in function.preconditions else []
        return bool(entries) and all(trials.meets(demand, entries[0]) is True for demand in demands)

    if trial := next(filter(is_refused, trials.sample(*_FEW_SAMPLES)), None):
        small = trials.shrunk(trial, is_refused)
        assert small.unmet
        example = trials.example(small)
        reason = f"`{example.text}` meets the preconditions of `{base.name}`, "
        reason += f"but its override requires `{small.unmet.text}`"
        yield FailingCall(small.unmet.span, reason, example)
