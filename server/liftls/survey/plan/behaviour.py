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
from liftls.survey.plan.ground import Ground
from liftls.survey.plan.purity import is_replayable
from liftls.survey.plan.recording import calls_of
from liftls.survey.plan.replaying import Heir, Replay, as_tests, ending, replays
from liftls.survey.plan.values import Case, Permit, general
from liftls.trace.calls import Call
from liftls.trace.running import Run, Watcher, run_pytest
from liftls.trace.versions import functions_in


def compare(case: Case, heirs: Mapping[str, Heir], seconds: float, permit: Permit) -> Ran:
    """`heirs` says, for each recorded subject, which function answers for it now."""
    ground = case.ground
    recorded = {one: calls_of(case.recordings[one]) for one in heirs}
    if not recorded:
        return Ran(summary="no call was compared")
    python = running.python_for(ground.root, permit)
    run = _trace(ground, python, [call for calls in recorded.values() for call in calls], seconds, permit)
    seen, sampled = _by_subject(ground, run)
    failures, pending, compared = list[Finding](), list[Replay](), dict.fromkeys(heirs, 0)
    for subject, calls in recorded.items():
        heir, unseen = heirs[subject], []
        for call in calls:
            again = [one for one in seen.get(heir.subject, ()) if _is_repeat(call, one, heir)]
            if any(_ends_alike(call, one) for one in again):
                compared[subject] += 1
            # Calls whose arguments are objects look alike, and in a sample the right one may be missing.
            elif again and heir.arguments is None and (call.is_replayable or heir.subject not in sampled):
                compared[subject] += 1
                new = next(
                    (one for one in again if not any(_ends_alike(old, one) for old in calls)), again[0]
                )
                failures.append(_difference(ground, subject, heir, call, new))
            else:
                unseen.append(call)
        ctx = ground.ctx(ground.key(heir.subject))
        pending += (
            replays(subject, case.recordings[subject], unseen, heir) if ctx and is_replayable(ctx) else []
        )
    for replay in pending:
        compared[replay.subject] += 1
    failures += _replayed(ground, python, pending, seconds, permit)
    failures += _broken(ground, run, {one.test_name for calls in recorded.values() for one in calls}, seconds)
    for subject in (one for one, count in compared.items() if not count):
        advice = "keep a test that makes one, or list it under `untested`"
        why = f"no recorded call of `{subject}` could be repeated; {advice}"
        failures.append(ground.at(ground.key(heirs[subject].subject), why))
    total = sum(map(len, recorded.values()))
    return Ran(
        summary=f"{sum(compared.values())} of {counted(total, 'recorded call')} compared", failures=failures
    )


def _trace(ground: Ground, python: str, calls: Sequence[Call], seconds: float, permit: Permit) -> Run:
    named = {str(ground.root / one.test.partition("::")[0]) for one in calls}
    if not (files := sorted(named & ground.texts.keys())):
        return Run("no-tests", None, "")
    permit.on_start(f"pytest {' '.join(map(ground.shown, files))}")
    watcher = Watcher(lambda done, total: None, permit.is_cancelled, seconds, None)
    with running.scratch_folder() as scratch:
        options = [
            f"--rootdir={ground.root}",
            "--continue-on-collection-errors",
            "--maxfail=0",
            "-o",
            f"cache_dir={scratch}",
        ]
        try:
            run = run_pytest(
                python, ["-q", *options, *files], ground.root, ground.root, TEST_FILE.pattern, watcher
            )
        except OSError as error:
            raise LiftlsError(f"The tests cannot be started: {error.strerror}.") from None
    if run.status == "cancelled":
        raise LiftlsError("The run was cancelled, so nothing was stored.")
    return run


def _by_subject(ground: Ground, run: Run) -> tuple[dict[str, list[Call]], set[str]]:
    """The calls, and the subjects of which those are only a sample."""

    @cache
    def named(path: str) -> dict[int, str]:
        return {one.first: one.name for one in functions_in(ground.texts.get(str(ground.root / path), ""))}

    found, sampled = dict[str, list[Call]](), set[str]()
    for one in run.functions:
        subject = f"{one.path}::{named(one.path).get(one.line)}"
        found.setdefault(subject, []).extend(one.calls)
        sampled |= {subject} if one.is_sampled else set()
    return found, sampled


def _shape(call: Call) -> list[tuple[str, str | None]]:
    """A class may have moved to another module."""
    return [(re.sub(r"[\w.]+:", "", one.type), one.text) for one in (*call.arguments, call.result) if one]


def _is_repeat(old: Call, new: Call, heir: Heir) -> bool:
    if old.test != new.test or not new.result:
        return False
    before, after = _shape(old)[:-1], _shape(new)[:-1]
    # Where it takes other parameters, it must at least be given all that the old function was.
    return before == after if heir.arguments is None else all(one in after for one in before)


def _ends_alike(old: Call, new: Call) -> bool:
    return (
        old.outcome == new.outcome
        and _shape(old)[-1] == _shape(new)[-1]
        and len(old.changed) == len(new.changed)
    )


def _difference(ground: Ground, subject: str, heir: Heir, old: Call, new: Call) -> Finding:
    arguments = ", ".join(one.text or f"<{one.type.rpartition(':')[2]}>" for one in old.arguments)
    now = ending(new) if ending(new) != ending(old) else "changed other arguments"
    said = (
        f"in `{old.test_name}`, `{subject.partition('::')[2]}({arguments})` {ending(old)}, and now it {now}"
    )
    return ground.at(ground.key(heir.subject), said)


def _replayed(
    ground: Ground, python: str, cases: Sequence[Replay], seconds: float, permit: Permit
) -> Iterator[Finding]:
    if not cases:
        return
    permit.on_start(f"{counted(len(cases), 'recorded call')} again")
    with running.scratch_folder() as scratch:
        text, named = as_tests(ground, cases, scratch.resolve())
        (scratch / "test_recorded.py").write_text(text, encoding="utf-8")
        (scratch / "pytest.ini").write_text("[pytest]\n")
        tested = running.pytest([python], [str(scratch / "test_recorded.py")], ground.root, seconds, permit)
    if tested.fault:
        yield general(f"the recorded calls were not replayed: {tested.fault}")
    yield from (
        changed(ground, named[name.rpartition("::")[2]], why) for name, why in tested.outcomes.items() if why
    )


def changed(ground: Ground, replay: Replay, why: str) -> Finding:
    return ground.at(
        ground.key(replay.heir), f"`{replay}` {ending(replay.call)} when it was recorded, but now: {why}"
    )


def _broken(ground: Ground, run: Run, tests: set[str], seconds: float) -> Iterator[Finding]:
    if run.status == "timeout":
        yield general(f"the tests were stopped after {seconds:g} seconds")
    elif run.status in ("error", "crashed") or (run.status == "failed" and not run.failed):
        yield general(f"the tests that made the calls cannot be run: {running.excerpt(run.output)}")
    for test in sorted(tests & {one.partition("[")[0] for one in run.failed}):
        path, _, name = test.partition("::")
        yield ground.at(
            ground.key(f"{path}::{name.replace('::', '.')}"),
            f"`{name}` passed when its calls were recorded, and fails now",
        )
