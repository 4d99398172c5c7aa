"""Run one job over many files, on all cores where that pays."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol, TypeVar

import click

from liftls import rules
from liftls.cli.analyst import Analyst, Outcome, Relocate
from liftls.cli.meter import Meter
from liftls.cli.output import Error, printable, shown
from liftls.data.settings import Settings
from liftls.errors import LiftlsError, counted
from liftls.rules.installed import FAILED
from liftls.session.decisions import DecisionReader, FileDecisions
from liftls.source.boundary import Boundary
from liftls.workspace.files import files_under
from liftls.workspace.project.projects import Projects
from liftls.workspace.project.reports import Report
from liftls.workspace.workspace import Opened

T = TypeVar("T")

_WAIT_SECONDS = 5
_EMPTY = "it has no Python file to read"


class Round(Protocol[T]):
    """Runs a job on some of the files again, with texts in the place of files."""

    def __call__(
        self, texts: dict[str, str], only: Container[Path], job: Callable[[Opened], T]
    ) -> list[T]: ...


class Batch:
    """The files that some paths name. `errors` gathers all that could not be analysed."""

    def __init__(
        self,
        paths: Sequence[Path],
        overrides: Mapping[str, object],
        writes: bool = False,
        jobs: int | None = None,
        shard: tuple[int, int] = (1, 1),
        needs_files: bool = True,
    ) -> None:
        """`shard` is which of how many parts to take. Without `jobs`, it uses all cores where that pays.

        With `needs_files`, it is a failure if the paths hold no Python file at all.
        """
        if mistakes := Settings().overlay(overrides, rules.selectors())[1]:
            raise LiftlsError("; ".join(f"--{message[1:].replace('`', '', 1)}" for message in mistakes))
        self.errors: list[Error] = []
        # Whether a whole file or a setting was unusable, and not just a definition.
        self.has_failures = False
        # Code in the folders that is passed over, which is no failure but must not pass for clean.
        self.unread: list[Error] = []
        self.names_baseline = "baseline" in overrides
        self._jobs = jobs
        self._overrides, projects = overrides, Projects([Path.cwd()], overrides)
        files: dict[str, Path] = {}
        self._paths = [Path(os.path.abspath(path)) for path in paths or [Path.cwd()]]
        self._boundaries: dict[Path, Boundary] = {}
        for path in self._paths:
            found = self._files_in(path, projects) if os.path.isdir(path) else [path]
            for file in found:
                files.setdefault(os.path.realpath(file), file)
        named = set(map(shown, self._paths)) if self.unread else set()
        self.unread = [
            error
            for error in dict.fromkeys(self.unread)
            if error.path not in named or error.message == _EMPTY
        ]
        if not files and needs_files:
            self.errors, self.unread, self.has_failures = [*self.errors, *self.unread], [], True
        self.projects = owners = {
            file: projects.of(file.parent) for file in _part(list(files.values()), *shard)
        }
        distinct = list({id(project): project for project in owners.values()}.values())
        # A setting that was not understood may have been meant to keep files or rules out of a fix.
        barred = {
            id(project)
            for project in distinct
            if writes and any(mistake.bars_fixes for mistake in project.mistakes)
        }
        usable = {file: project for file, project in owners.items() if id(project) not in barred}
        reader, known, held = DecisionReader(_WAIT_SECONDS), {}, dict[Path, FileDecisions]()
        for file, project in usable.items():
            known[file] = held.get(project.root) or reader.of(project.root, file)
            if known[file].busy:
                held[project.root] = known[file]
        self.files = [(file, known[file].added_to(project.context(file))) for file, project in usable.items()]
        # The holes are still right without the store; only rejections and drift are missing.
        self.warnings = list(
            dict.fromkeys(why for stored in known.values() if (why := stored.fault or stored.busy))
        )
        self.warnings += dict.fromkeys(
            _unmatched(r) for project in distinct for r in project.reports if r.missing
        )
        for manifest, message, bars_fixes in dict.fromkeys(
            m for project in distinct for m in project.mistakes
        ):
            consequence = " (nothing in this project was fixed)" if writes and bars_fixes else ""
            self.fail(Error(shown(manifest or Path.cwd()), None, message + consequence))

    def _files_in(self, folder: Path, projects: Projects) -> list[Path]:
        def passed_over(path: Path, why: str) -> None:
            self.unread.append(Error(shown(path), None, why))

        found = list(files_under(folder, projects, self._unreadable, on_unread=passed_over))
        # Someone who names a folder in which git ignores everything wants its files.
        if not found and folder != projects.of(folder).root:
            found = list(files_under(folder, projects, lambda _: None, False, passed_over))
        if not found:
            passed_over(folder, _EMPTY)
        return found

    def boundary(self, file: Path) -> Boundary:
        """Where a write to one of the files may lead: into its project, or to what the user has named."""
        root = self.projects[file].root
        if root not in self._boundaries:
            self._boundaries[root] = Boundary(root, *self._paths)
        return self._boundaries[root]

    def forget_baselines(self) -> None:
        """For a run that writes them, where it is no fault if one is missing."""
        self.files = [(file, context._replace(accepted=None)) for file, context in self.files]
        paths = {project.baseline.version.path for project in self.projects.values() if project.baseline}
        names = set(map(shown, paths))
        self.errors = [error for error in self.errors if error.path not in names]

    def run(
        self,
        job: Callable[[Opened], T],
        shows_checklist: bool = False,
        relocate: Relocate[T] | None = None,
        is_one_pass: bool = False,
    ) -> Iterator[T]:
        """The job's result for each file, in order. The job must be picklable. `Analyst` has the options."""
        with closing(
            Analyst(job, self._overrides, shows_checklist, relocate, is_one_pass=is_one_pass)
        ) as analyst:
            outcomes = analyst.outcomes(self.files, self._jobs, self.warnings)
            yield from self._in_order(range(len(self.files)), outcomes)

    @contextmanager
    def rounds(self, job: Callable[[Opened], T]) -> Iterator[tuple[list[T], Round[T]]]:
        """The job's results, and a way to get some of them again with texts in the place of files."""
        with closing(Analyst(job, self._overrides, has_rounds=True)) as analyst:

            def again(texts: dict[str, str], only: Container[Path], job: Callable[[Opened], T]) -> list[T]:
                tasks = {number: task for number, task in enumerate(self.files) if task[0] in only}
                return list(self._in_order(list(tasks), analyst.revised(texts, tasks, job)))

            outcomes = analyst.outcomes(self.files, self._jobs, self.warnings)
            yield list(self._in_order(range(len(self.files)), outcomes)), again

    def _in_order(self, numbers: Sequence[int], outcomes: Iterable[tuple[int, Outcome[T]]]) -> Iterator[T]:
        self._warn()
        done, due = {}, deque(numbers)
        with Meter(len(numbers)) as meter:
            for number, outcome in outcomes:
                done[number] = outcome
                meter.advance()
                while due and due[0] in done:
                    result, errors = done.pop(due.popleft())
                    self.errors += [found for found in errors if not self._is_repeat(found)]
                    self.has_failures |= result is None
                    if result is not None:
                        with meter.hidden():
                            yield result
        self._warn()

    def _warn(self) -> None:
        while self.warnings:
            click.echo(printable(f"liftls: {self.warnings.pop(0)}"), err=True)

    def _is_repeat(self, error: Error) -> bool:
        """A custom detector that fails tends to do so in every file, and once is enough to say so."""
        about = error.message.partition(" failed")[0]
        return about.startswith(FAILED) and any(earlier.message.startswith(about) for earlier in self.errors)

    def _unreadable(self, error: OSError) -> None:
        self.fail(Error(shown(Path(error.filename)), None, f"it cannot be read: {error.strerror}"))

    def fail(self, error: Error) -> None:
        self.errors.append(error)
        self.has_failures = True


def _part(files: Sequence[Path], number: int, parts: int) -> Sequence[Path]:
    """A stretch, since neighbours import the same files. Going by count, it is the same on every machine."""
    return files[len(files) * (number - 1) // parts : len(files) * number // parts]


def _unmatched(report: Report) -> str:
    files = f"{counted(len(report.missing), 'file')} that could not be found, such as {report.missing[0]}"
    return f"{shown(report.version.path)}: it has findings in {files}"
