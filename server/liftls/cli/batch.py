"""Run one job over many files, on all cores where that pays."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, Generic, TypeVar

import click

from liftls import rules
from liftls.analysis import inputs
from liftls.analysis.inputs import FileContext
from liftls.cli.output import Error, printable, shown
from liftls.engine.files import python_files, read_source
from liftls.engine.projects import Projects
from liftls.engine.reports import Report
from liftls.engine.workspace import Opened, Workspace
from liftls.model.errors import LiftlsError, counted
from liftls.model.settings import Settings
from liftls.rules.installed import FAILED
from liftls.session.standings import Known, Standings

T = TypeVar("T")

_FILES_PER_WORKER = 8
_WAIT_SECONDS = 5


class Batch:
    """The files that some paths name. `errors` gathers all that could not be analysed."""

    def __init__(self, paths: Sequence[Path], overrides: Mapping[str, object], writes: bool = False) -> None:
        if mistakes := Settings().overlay(overrides, rules.selectors())[1]:
            raise LiftlsError("; ".join(f"--{message[1:].replace('`', '', 1)}" for message in mistakes))
        self.errors: list[Error] = []
        # Whether a whole file or a setting was unusable, and not just a definition.
        self.has_failures = False
        self._overrides, projects = overrides, Projects([Path.cwd()], overrides)
        files: dict[str, Path] = {}
        for path in (Path(os.path.abspath(path)) for path in paths or [Path.cwd()]):
            found = python_files(path, projects, self._unreadable) if os.path.isdir(path) else [path]
            for file in found:
                files.setdefault(os.path.realpath(file), file)
        self.projects = owners = {file: projects.of(file.parent) for file in files.values()}
        distinct = list({id(one): one for one in owners.values()}.values())
        # A setting that was not understood may have been meant to keep files or rules out of a fix.
        barred = {id(one) for one in distinct if writes and any(each.bars_fixes for each in one.mistakes)}
        usable = {file: one for file, one in owners.items() if id(one) not in barred}
        standings, known, held = Standings(_WAIT_SECONDS), {}, dict[Path, Known]()
        for file, one in usable.items():
            known[file] = held.get(one.root) or standings.of(one.root, file)
            if known[file].busy:
                held[one.root] = known[file]
        self.files = [(file, known[file].added_to(one.context(file))) for file, one in usable.items()]
        # The holes are still right without the store; only rejections and drift are missing.
        self.warnings = list(dict.fromkeys(why for one in known.values() if (why := one.fault or one.busy)))
        self.warnings += dict.fromkeys(_unmatched(r) for one in distinct for r in one.reports if r.missing)
        for manifest, message, bars_fixes in dict.fromkeys(m for one in distinct for m in one.mistakes):
            consequence = " (nothing in this project was fixed)" if writes and bars_fixes else ""
            self.fail(Error(shown(manifest or Path.cwd()), None, message + consequence))

    def forget_baselines(self) -> None:
        """For a run that writes them, where it is no fault if one is missing."""
        self.files = [(file, context._replace(accepted=None)) for file, context in self.files]
        paths = {one.baseline.version.path for one in self.projects.values() if one.baseline}
        names = set(map(shown, paths))
        self.errors = [one for one in self.errors if one.path not in names]

    def run(
        self,
        job: Callable[[Opened], T],
        only: Container[Path] | None = None,
        texts: Mapping[str, str] | None = None,
        shows_checklist: bool = False,
    ) -> Iterator[T]:
        """The job's result for each file, in order. The job must be picklable. `texts` stand in for files."""
        while self.warnings:
            click.echo(printable(f"liftls: {self.warnings.pop(0)}"), err=True)
        files = [one for one in self.files if only is None or one[0] in only]
        workers = min(os.cpu_count() or 1, len(files) // _FILES_PER_WORKER)
        work = _Worker(job, self._overrides, texts or {}, shows_checklist)
        if workers < 2:
            yield from self._gather(map(work, files))
            return
        try:
            with ProcessPoolExecutor(workers, initializer=_hire, initargs=(work,)) as pool:
                try:
                    # Neighbours tend to import the same files, so they go to the same worker.
                    yield from self._gather(pool.map(_work, files, chunksize=_FILES_PER_WORKER))
                finally:
                    pool.shutdown(cancel_futures=True)
        except BrokenProcessPool:
            raise LiftlsError("a worker process was killed, so some files were not analysed") from None

    def _gather(self, outcomes: Iterator[tuple[T | None, list[Error]]]) -> Iterator[T]:
        for result, errors in outcomes:
            self.errors += [one for one in errors if not self._is_repeat(one)]
            if result is None:
                self.has_failures = True
            else:
                yield result

    def _is_repeat(self, error: Error) -> bool:
        """A custom detector that fails tends to do so in every file, and once is enough to say so."""
        about = error.message.partition(" failed")[0]
        return about.startswith(FAILED) and any(one.message.startswith(about) for one in self.errors)

    def _unreadable(self, error: OSError) -> None:
        self.fail(Error(shown(Path(error.filename)), None, f"it cannot be read: {error.strerror}"))

    def fail(self, error: Error) -> None:
        self.errors.append(error)
        self.has_failures = True


def _unmatched(report: Report) -> str:
    files = f"{counted(len(report.missing), 'file')} that could not be found, such as {report.missing[0]}"
    return f"{shown(report.version.path)}: it has findings in {files}"


class _Worker(Generic[T]):
    """Keeps the files that it has read, since later ones may import them."""

    def __init__(
        self,
        job: Callable[[Opened], T],
        overrides: Mapping[str, object],
        texts: Mapping[str, str],
        shows_checklist: bool,
    ) -> None:
        self._job, self._overrides, self._texts = job, overrides, texts
        self._shows_checklist = shows_checklist
        self._workspace: Workspace | None = None

    def __call__(self, task: tuple[Path, FileContext]) -> tuple[T | None, list[Error]]:
        path, context = task
        if not self._workspace or self._workspace.is_full:
            projects = Projects([Path.cwd()], self._overrides)
            self._workspace = Workspace(lambda: projects, texts=self._texts, solves=True)
            self._workspace.db.assign(inputs.shows_checklist, None, self._shows_checklist)
            gc.unfreeze()
        workspace = self._workspace
        # Facts live long, so looking for garbage among them only wastes time.
        gc.disable()
        try:
            source = read_source(path)
            analysis = workspace.analyse(str(path), self._texts.get(str(path), source.text), context)
            problems = [
                Error(shown(path), analysis.lines.position(at)[0] + 1, why)
                for at, why in analysis.problems
                if not self._texts
            ]
            return self._job(Opened(source, workspace, analysis)), problems
        except LiftlsError as error:
            return None, [Error(shown(path), None, str(error))]
        except Exception as error:
            return None, [
                Error(shown(path), None, f"analysing it failed with {error!r}; this is a bug in liftls")
            ]
        finally:
            workspace.close(str(path), keeps=True)
            gc.collect(1)
            gc.freeze()
            gc.enable()


_hired: list[_Worker[Any]] = []


def _hire(worker: _Worker[Any]) -> None:
    _hired.append(worker)


def _work(task: tuple[Path, FileContext]) -> tuple[Any, list[Error]]:
    return _hired[0](task)
