"""R7: characterization tests, which pin down what the code does today, and the coverage to reach."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, field_validator

from liftls.data.session import Finding, Ran, Recording
from liftls.errors import counted
from liftls.semantic.references import is_part_of
from liftls.survey.plan import running
from liftls.survey.plan.fields import Many, Part, Seconds, Target
from liftls.survey.plan.holes import elimination, measures, reshaping
from liftls.survey.plan.replay import comparison
from liftls.survey.plan.replay.purity import closure_digest
from liftls.survey.plan.replay.recording import call_from, calls_of, record, traced
from liftls.survey.plan.replay.replays import Replay, Successor, as_tests, replays
from liftls.survey.plan.values import DEFAULT_SECONDS, HoleContext, HoleValue, Permit, PlanQuestion, general
from liftls.workspace.files import read_source
from liftls.workspace.generated import GeneratedFile, is_generated, with_checksum

_CALLS_PER_FUNCTION = 8
_MOST_GAPS = 5
_NAME = "test_characterization.py"
# The project's own settings could leave files out, or write the data elsewhere.
_SETTINGS = "[run]\ndata_file = {}\n[report]\ninclude_namespace_packages = True\nignore_errors = True\n"


class ReplaySuite(NamedTuple):
    file: GeneratedFile
    tests: Mapping[str, Replay]


class Strategy(HoleValue):
    runs: ClassVar[bool] = True

    # In per cent of the folder's statements.
    coverage: Annotated[float, Field(ge=0, le=100)] = 80
    path: Part | None = None
    # pytest's arguments for the project's own tests. With None, the generated tests must reach it alone.
    suite: list[str] | None = []
    skip: Many[Target] = []
    timeout: Seconds = DEFAULT_SECONDS

    @field_validator("coverage", mode="before")
    @classmethod
    def _per_cent(cls, data: Any) -> Any:
        if isinstance(data, float) and 0 < data < 1:
            raise ValueError(f"it is in per cent; did you mean {data * 100:g}?")
        return data.removesuffix("%") if isinstance(data, str) else data

    @field_validator("path")
    @classmethod
    def _of_tests(cls, path: str | None) -> str | None:
        if path and not re.fullmatch(r"test_.*\.py|.*_test\.py", path.rpartition("/")[2]):
            raise ValueError(f"`{path}` is no name for a file of tests")
        return path

    @classmethod
    def findings(cls, case: HoleContext) -> Iterator[Finding]:
        for key, _ in case.codebase.survey.coverage.gaps[:_MOST_GAPS]:
            yield case.codebase.at(key, f"`{key.name}` is among the riskiest gaps in the tests")

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        yield {"coverage": 80}

    def admitted(self, case: HoleContext, earlier: Self | None) -> Self:
        folder = next(
            (name for name in ("tests", "test") if os.path.isdir(case.codebase.root / name)), "tests"
        )
        return self.model_copy(update={"path": self.path or f"{folder}/{_NAME}"})

    def recorded(self, case: HoleContext) -> dict[str, Recording]:
        """The recorded calls that can become tests."""
        codebase = case.codebase
        keys = (key for key in map(codebase.key, traced(codebase)) if key.path in codebase.inventory.sources)
        subjects = [*case.recordings, *(codebase.subject(key) for key in keys if codebase.defines(key))]
        found = record(codebase, subjects, _CALLS_PER_FUNCTION, case.recordings)
        for name in found.keys() - case.recordings.keys():
            rows = found[name].calls if found[name].is_replayable else []
            found[name].calls = [row for row in rows if (call := call_from(row)) and call.is_replayable]
        return found

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        if not case.recordings:
            yield general("no call is recorded; run `liftls trace -- pytest` before you change the code")
        for subject, successor in self._heirs(case).items():
            if case.recordings[subject].calls and not case.codebase.ctx(case.codebase.key(successor.subject)):
                advice = "say where it went in R4, R5 or R6, or list it under `skip`"
                why = f"`{subject}` had recorded calls and is gone; {advice}"
                yield case.codebase.at(case.codebase.key(subject), why)

    def summary(self, case: HoleContext) -> str:
        return f"`{self.path}`, and a target of {self.coverage:g}%"

    def _heirs(self, case: HoleContext) -> dict[str, Successor]:
        """The function that now answers for each recording. Those of removed functions are left out."""
        codebase, moved = case.codebase, dict[str, Successor]()
        for value in case.inherited.values():
            moved |= value.successors(case) if isinstance(value, reshaping.Reshaping) else {}
        doomed = case.given(elimination.Elimination)
        left = [codebase.key(subject) for subject in (*self.skip, *(doomed.remove if doomed else ()))]
        kept = (
            subject
            for subject in case.recordings
            if not any(is_part_of(codebase.key(subject), other) for other in left)
        )
        successors = {subject: moved.get(subject, Successor(subject)) for subject in kept}
        return {
            subject: successor if codebase.ctx(codebase.key(successor.subject)) else Successor(subject)
            for subject, successor in successors.items()
        }

    def generated(self, case: HoleContext) -> ReplaySuite:
        codebase, cases, omitted = case.codebase, list[Replay](), []
        for subject, successor in self._heirs(case).items():
            recording = case.recordings[subject]
            own = (
                replays(subject, recording, calls_of(recording), successor)
                if codebase.ctx(codebase.key(successor.subject))
                else []
            )
            cases += own
            if not own:
                omitted.append(subject)
        path = codebase.root / (self.path or _NAME)
        text, tests = as_tests(codebase, cases, path.parent)
        why = f"{counted(len(omitted), 'traced function')} with effects, or values that are no literals"
        file = GeneratedFile(path, codebase.shown(path), with_checksum(text), [why] if omitted else [])
        return ReplaySuite(file, tests)

    def run(self, case: HoleContext, permit: Permit) -> Ran:
        python = running.python_for(case.codebase.root, permit)
        if fault := running.run([python, "-c", "import coverage"], case.codebase.root, 60, permit).fault:
            why = f"`{python}` cannot import coverage; install it there, or name another with `--python`"
            return Ran(
                summary="not run", failures=[general(why if "coverage" in fault else f"`{python}` {fault}")]
            )
        with running.scratch_folder() as scratch:
            (scratch / "settings").write_text(_SETTINGS.format(str(scratch / "data").replace("$", "$$")))
            options = [f"--rcfile={scratch / 'settings'}", f"--data-file={scratch / 'data'}"]
            launcher = [
                python,
                "-m",
                "coverage",
                "run",
                *options,
                "--append",
                f"--source={case.codebase.folder}",
            ]
            said, failures = self._characterize(case, launcher, permit)
            failures += self._suite(case, launcher, permit)
            report = [python, "-m", "coverage", "json", *options, "-q", "-o", str(scratch / "report")]
            running.run(report, case.codebase.root, self.timeout, permit)
            share, gaps = _measured(case, scratch / "report")
        if share < self.coverage:
            failures += [general(f"coverage is {share:.1f}%, below the target of {self.coverage:g}%"), *gaps]
        return Ran(
            summary=f"{said}, {share:.1f}% covered",
            failures=failures,
        )

    def _characterize(
        self, case: HoleContext, launcher: list[str], permit: Permit
    ) -> tuple[str, list[Finding]]:
        """Write and run the characterization tests. A file that the user has changed is run as it is."""
        codebase, (file, tests) = case.codebase, self.generated(case)
        if os.path.lexists(file.path) and not is_generated(read_source(file.path).text):
            tests = {}
        elif tests:
            file.write()
        else:
            why = "no recorded call can be a test: each has effects, or values that are no literals"
            return "no characterization test", [general(why)]
        permit.on_start(f"pytest {file.shown}")
        outcomes, fault = running.pytest(launcher, [str(file.path)], codebase.root, self.timeout, permit)
        failed = {name.rpartition("::")[2]: why for name, why in outcomes.items() if why}
        dropped = (
            _sifted(case, [tests[name] for name in failed if name in tests]) if tests and not fault else []
        )
        if dropped:
            self.generated(case).file.write()
        failures = [general(fault)] if fault else []
        for name, why in failed.items():
            if name not in tests:
                failures.append(codebase.at(codebase.key(f"{file.shown}::{name}"), f"`{name}` fails: {why}"))
            elif tests[name] not in dropped:
                failures.append(comparison.changed(codebase, tests[name], why))
        passed = len(outcomes) - len(failed)
        said = f"{counted(passed, 'test')} passed" + (f", {len(dropped)} dropped" if dropped else "")
        return said, failures or ([general("no characterization test passed")] if not passed else [])

    def _suite(self, case: HoleContext, launcher: list[str], permit: Permit) -> list[Finding]:
        if self.suite is None:
            return []
        permit.on_start(" ".join(["pytest", *self.suite]))
        own = case.codebase.root / (self.path or _NAME)
        outcomes, fault = running.pytest(
            launcher, [f"--ignore={own}", *self.suite], case.codebase.root, self.timeout, permit
        )
        # A project's `conftest.py` can overrule `--ignore`.
        failed = {name: why for name, why in outcomes.items() if why and f".{own.stem}::" not in f".{name}"}
        return (
            [general(fault)]
            if fault
            else [general(f"the test `{name}` fails: {why}") for name, why in failed.items()]
        )


def _sifted(case: HoleContext, failed: list[Replay]) -> list[Replay]:
    """Drop the calls that fail their first replay on unchanged code: they relied on their test's setup."""
    codebase, recordings = case.codebase, case.recordings
    dropped = [
        case
        for case in failed
        if case.successor == case.subject
        and recordings[case.subject].basis == closure_digest(codebase.inventory, codebase.key(case.subject))
    ]
    for subject, old in recordings.items():
        gone = [case.call for case in dropped if case.subject == subject]
        kept = [row for row in old.calls if not gone or call_from(row) not in gone]
        recordings[subject] = old.model_copy(update={"calls": kept, "basis": None})
    return dropped


def _measured(case: HoleContext, report: Path) -> tuple[float, list[Finding]]:
    """The share of the statements outside tests that ran, and the files that miss the most."""
    codebase = case.codebase
    sources = {os.path.realpath(path): path for path in codebase.inventory.sources}
    try:
        files = json.loads(report.read_bytes())["files"]
    except (OSError, ValueError):
        return 0, []
    own = {
        sources[real]: report
        for name, report in files.items()
        if (real := os.path.realpath(codebase.root / name)) in sources
    }
    total, missed = (
        sum(report["summary"][key] for report in own.values()) for key in ("num_statements", "missing_lines")
    )
    worst = sorted(
        ((path, report["missing_lines"]) for path, report in own.items()), key=lambda pair: -len(pair[1])
    )
    gaps = [
        codebase.on_line(
            path, lines[0], f"no test runs {counted(len(lines), 'statement')} of this file, the first here"
        )
        for path, lines in worst[:_MOST_GAPS]
        if lines
    ]
    return 100 * (total - missed) / total if total else 0, gaps


QUESTION = PlanQuestion(
    "R7_test_strategy",
    "TestStrategy",
    "How much must the tests cover, with characterization tests made from their traced calls?",
    tuple(
        question.identifier
        for question in (
            measures.LANDSCAPE,
            reshaping.CONSOLIDATION,
            reshaping.EXTRACTION,
            elimination.QUESTION,
        )
    ),
    Strategy,
    {"coverage": 85, "path": "tests/test_characterization.py", "suite": ["-m", "not slow"]},
)
