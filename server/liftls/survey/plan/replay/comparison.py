"""Compare what functions do now with what their recorded calls show.

The tests that made the calls are traced again, which serves methods and functions with effects too. A call
that this does not repeat is replayed from its literals, where that is safe.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from liftls.data.session import Finding, Ran
from liftls.errors import LiftlsError, counted
from liftls.source.roots import TEST_FILE
from liftls.survey.plan import running
from liftls.survey.plan.codebase import Codebase
from liftls.survey.plan.replay.purity import is_replayable
from liftls.survey.plan.replay.recording import calls_of
from liftls.survey.plan.replay.replays import Replay, Successor, as_tests, ending, replays
from liftls.survey.plan.values import HoleContext, Permit, general
from liftls.trace.calls import RecordedCall
from liftls.trace.running import TracedRun, Watcher, run_pytest
from liftls.trace.versions import functions_in


def compare(case: HoleContext, successors: Mapping[str, Successor], seconds: float, permit: Permit) -> Ran:
    """Compare each recorded function with its successor: the function that does its work now."""
    codebase = case.codebase
    recorded = {subject: calls_of(case.recordings[subject]) for subject in successors}
    if not recorded:
        return Ran(summary="no call was compared")
    python = running.python_for(codebase.root, permit)
    run = _trace(codebase, python, [call for calls in recorded.values() for call in calls], seconds, permit)
    seen, sampled = _by_subject(codebase, run)
    failures, pending, compared = list[Finding](), list[Replay](), dict.fromkeys(successors, 0)
    for subject, calls in recorded.items():
        successor, unseen = successors[subject], []
        for call in calls:
            again = [later for later in seen.get(successor.subject, ()) if _is_repeat(call, later, successor)]
            if any(_ends_alike(call, later) for later in again):
                compared[subject] += 1
            # Calls with objects as arguments cannot be told apart, and a sample may lack the right one.
            elif (
                again
                and successor.arguments is None
                and (call.is_replayable or successor.subject not in sampled)
            ):
                compared[subject] += 1
                new = next(
                    (later for later in again if not any(_ends_alike(old, later) for old in calls)), again[0]
                )
                failures.append(_difference(codebase, subject, successor, call, new))
            else:
                unseen.append(call)
        ctx = codebase.ctx(codebase.key(successor.subject))
        pending += (
            replays(subject, case.recordings[subject], unseen, successor)
            if ctx and is_replayable(ctx)
            else []
        )
    for replay in pending:
        compared[replay.subject] += 1
    failures += _replayed(codebase, python, pending, seconds, permit)
    failures += _broken(
        codebase, run, {call.test_name for calls in recorded.values() for call in calls}, seconds
    )
    for subject in (subject for subject, count in compared.items() if not count):
        advice = "keep a test that makes one, or list it under `untested`"
        why = f"no recorded call of `{subject}` could be repeated; {advice}"
        failures.append(codebase.at(codebase.key(successors[subject].subject), why))
    total = sum(map(len, recorded.values()))
    return Ran(
        summary=f"{sum(compared.values())} of {counted(total, 'recorded call')} compared", failures=failures
    )


def _trace(
    codebase: Codebase, python: str, calls: Sequence[RecordedCall], seconds: float, permit: Permit
) -> TracedRun:
    named = {str(codebase.root / call.test.partition("::")[0]) for call in calls}
    if not (files := sorted(named & codebase.texts.keys())):
        return TracedRun("no-tests", None, "")
    permit.on_start(f"pytest {' '.join(map(codebase.shown, files))}")
    watcher = Watcher(lambda done, total: None, permit.is_cancelled, seconds, None)
    with running.scratch_folder() as scratch:
        options = [
            f"--rootdir={codebase.root}",
            "--continue-on-collection-errors",
            "--maxfail=0",
            "-o",
            f"cache_dir={scratch}",
        ]
        try:
            run = run_pytest(
                python, ["-q", *options, *files], codebase.root, codebase.root, TEST_FILE.pattern, watcher
            )
        except OSError as error:
            raise LiftlsError(f"The tests cannot be started: {error.strerror}.") from None
    if run.status == "cancelled":
        raise LiftlsError("The run was cancelled, so nothing was stored.")
    return run


def _by_subject(codebase: Codebase, run: TracedRun) -> tuple[dict[str, list[RecordedCall]], set[str]]:
    """A run's calls by subject, and the subjects whose calls are only a sample."""

    @cache
    def named(path: str) -> dict[int, str]:
        return {
            function.first: function.name
            for function in functions_in(codebase.texts.get(str(codebase.root / path), ""))
        }

    found, sampled = dict[str, list[RecordedCall]](), set[str]()
    for function in run.functions:
        subject = f"{function.path}::{named(function.path).get(function.line)}"
        found.setdefault(subject, []).extend(function.calls)
        sampled |= {subject} if function.is_sampled else set()
    return found, sampled


def _shape(call: RecordedCall) -> list[tuple[str, str | None]]:
    """The types and texts of a call's values, without module names, since a class may have moved."""
    return [
        (re.sub(r"[\w.]+:", "", value.type), value.text) for value in (*call.arguments, call.result) if value
    ]


def _is_repeat(old: RecordedCall, new: RecordedCall, successor: Successor) -> bool:
    if old.test != new.test or not new.result:
        return False
    before, after = _shape(old)[:-1], _shape(new)[:-1]
    # Where it takes other parameters, it must at least be given all that the old function was.
    return before == after if successor.arguments is None else all(item in after for item in before)


def _ends_alike(old: RecordedCall, new: RecordedCall) -> bool:
    return (
        old.outcome == new.outcome
        and _shape(old)[-1] == _shape(new)[-1]
        and len(old.changed) == len(new.changed)
    )


def _difference(
    codebase: Codebase, subject: str, successor: Successor, old: RecordedCall, new: RecordedCall
) -> Finding:
    arguments = ", ".join(
        argument.text or f"<{argument.type.rpartition(':')[2]}>" for argument in old.arguments
    )
    now = ending(new) if ending(new) != ending(old) else "changed other arguments"
    said = (
        f"in `{old.test_name}`, `{subject.partition('::')[2]}({arguments})` {ending(old)}, and now it {now}"
    )
    return codebase.at(codebase.key(successor.subject), said)


def _replayed(
    codebase: Codebase, python: str, cases: Sequence[Replay], seconds: float, permit: Permit
) -> Iterator[Finding]:
    if not cases:
        return
    permit.on_start(f"{counted(len(cases), 'recorded call')} again")
    with running.scratch_folder() as scratch:
        text, named = as_tests(codebase, cases, scratch.resolve())
        (scratch / "test_recorded.py").write_text(text, encoding="utf-8")
        (scratch / "pytest.ini").write_text("[pytest]\n")
        tested = running.pytest([python], [str(scratch / "test_recorded.py")], codebase.root, seconds, permit)
    if tested.fault:
        yield general(f"the recorded calls were not replayed: {tested.fault}")
    yield from (
        changed(codebase, named[name.rpartition("::")[2]], why)
        for name, why in tested.outcomes.items()
        if why
    )


def changed(codebase: Codebase, replay: Replay, why: str) -> Finding:
    return codebase.at(
        codebase.key(replay.successor),
        f"`{replay}` {ending(replay.call)} when it was recorded, but now: {why}",
    )


def _broken(codebase: Codebase, run: TracedRun, tests: set[str], seconds: float) -> Iterator[Finding]:
    if run.status == "timeout":
        yield general(f"the tests were stopped after {seconds:g} seconds")
    elif run.status in ("error", "crashed") or (run.status == "failed" and not run.failed):
        yield general(f"the tests that made the calls cannot be run: {running.excerpt(run.output)}")
    for test in sorted(tests & {name.partition("[")[0] for name in run.failed}):
        path, _, name = test.partition("::")
        yield codebase.at(
            codebase.key(f"{path}::{name.replace('::', '.')}"),
            f"`{name}` passed when its calls were recorded, and fails now",
        )
