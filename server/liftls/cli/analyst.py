"""Get a job's result for each of many files: from the cache, or else by analysing it, here or in a worker."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from liftls import rules
from liftls.cli.output import Error, shown
from liftls.db.graph import Status
from liftls.errors import LiftlsError
from liftls.process import garbage, pool
from liftls.process.worker import Died
from liftls.semantic import inputs
from liftls.semantic.inputs import FileContext
from liftls.workspace.cache.results import Moved, Results
from liftls.workspace.cache.store import Cache
from liftls.workspace.files import read_source, stamp_of
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Opened, Workspace

T = TypeVar("T")

Task = tuple[Path, FileContext]
# None stands for a file that could not be analysed at all.
Outcome = tuple[T | None, list[Error]]


class _Done(NamedTuple, Generic[T]):
    outcome: Outcome[T]
    # What went wrong with the store in the process that did the work.
    fault: Exception | None


# A worker reads for itself all that its files import, which less work than this does not pay for.
_BYTES_PER_WORKER = 60_000
# Checking what a result depends on takes about this share of the time that analysing the file would.
_REVALIDATION_COST = 0.05
_CHARACTERS_PER_SWEEP = 100_000


# Brings a stored result up to date with the files in which its evidence stands.
Relocate = Callable[[T, Moved], T]


class _Share(NamedTuple):
    """Tells a process which files it is to get."""

    tasks: list[Any]


class _Revision(NamedTuple):
    """Tells a process of texts that take the place of files, and of the job to do from now on."""

    texts: Mapping[str, str]
    job: Callable[[Opened], Any]


class Analyst(Generic[T]):
    """Keeps the files that it has read, since later ones may import them."""

    def __init__(
        self,
        job: Callable[[Opened], T],
        overrides: Mapping[str, object],
        shows_checklist: bool = False,
        relocate: Relocate[T] | None = None,
        has_rounds: bool = False,
        is_one_pass: bool = False,
        texts: Mapping[str, str] | None = None,
        results: Results | None = None,
    ) -> None:
        """With `relocate`, results are cached, and must be plain data. With `has_rounds`, see `revised`.

        A job that `is_one_pass` tries no other texts for its file. Only such a job's results can be cached.
        """
        self._job, self._overrides, self._texts = job, overrides, dict(texts or {})
        # Nobody knows what a custom detector reads.
        self._relocate = None if rules.extensions().detectors else relocate
        self._shows_checklist, self._has_rounds, self._results = shows_checklist, has_rounds, results
        self._warnings: list[str] = []
        self._has_noted_fault = False
        # The files that this process has analysed, and how much text since it last made room.
        self._done, self._characters = set[str](), 0
        self._projects = Projects([Path.cwd()], overrides)
        self._workspace = Workspace(
            lambda: self._projects,
            texts=self._texts,
            solves=True,
            cache=Cache() if self._relocate else None,
            is_incremental=not is_one_pass,
        )
        self._workspace.db.assign(inputs.shows_checklist, None, shows_checklist)
        self._workspace.expected = set()
        self._pool = pool.Pool(self._work, _Share)

    def __reduce__(self) -> tuple[object, ...]:
        """A forked worker goes on with what has been read so far; any other starts anew."""
        given = self._job, self._overrides, self._shows_checklist, self._relocate, self._has_rounds
        return Analyst, (*given, not self._workspace.db.is_incremental, self._texts, self._results)

    def close(self) -> None:
        self._pool.close()
        if self._results:
            self._results.close()

    def outcomes(
        self, tasks: Sequence[Task], jobs: int | None, warnings: list[str]
    ) -> Iterator[tuple[int, Outcome[T]]]:
        """Each with the number of its task, as they come."""
        self._warnings = warnings
        if self._relocate:
            # Results hold paths relative to the working folder, and runs with other flags keep their own.
            self._open(f"{Path.cwd()}\0{sorted(self._overrides.items())}")
        costs = {}
        for number, task in enumerate(tasks):
            with garbage.paused():
                status = self._results.status(*task) if self._results else Status.STALE
                outcome = self._recalled(*task) if status is Status.VALID else None
            if outcome:
                yield number, outcome
            else:
                share = _REVALIDATION_COST if status is Status.SUSPECT else 1
                costs[number] = int((stamp_of(task[0]) or (0, 0))[1] * share) + 1
        self._note(self._fault)
        left, jobs = list(costs), jobs or min(pool.cores(), sum(costs.values()) // _BYTES_PER_WORKER)
        if min(jobs, len(left)) > 1:
            numbers = {str(tasks[number][0]): number for number in left}
            if index := self._workspace.index_for(next(iter(numbers))):
                left = [numbers[path] for path in index.in_related_order(list(numbers))]
            if not (self._results or self._has_rounds):
                self._open(None)
            if self._results:
                self._results.pause()
        chosen = {number: tasks[number] for number in left}
        yield from self._received(chosen, self._pool.map(chosen, [costs[number] for number in left], jobs))

    def _open(self, name: str | None) -> None:
        self._results = Results(name)
        with garbage.paused():
            self._results.open(self._workspace, self._projects, self._warnings)

    @property
    def _fault(self) -> Exception | None:
        return self._results.fault if self._results else None

    def _note(self, fault: Exception | None) -> None:
        if fault and self._results and not self._has_noted_fault:
            self._has_noted_fault = True
            self._warnings.append(self._results.give_up(fault))

    def revised(
        self, texts: dict[str, str], tasks: Mapping[int, Task], job: Callable[[Opened], T]
    ) -> Iterator[tuple[int, Outcome[T]]]:
        """Some outcomes again, with new texts for some files. Only what those change is worked out anew."""
        self._pool.broadcast(_Revision(texts, job))
        return self._received(tasks, self._pool.repeat(tasks))

    def _received(
        self, tasks: Mapping[int, Task], results: Iterable[tuple[int, _Done[T] | Died | None]]
    ) -> Iterator[tuple[int, Outcome[T]]]:
        for number, done in results:
            path = tasks[number][0]
            if isinstance(done, Died):
                what = "more fills may be left" if self._texts else "it was not analysed"
                yield number, (None, [Error(shown(path), None, f"{what}: {done.reason}")])
            elif done:
                self._note(done.fault)
                yield number, done.outcome

    def _recalled(self, path: Path, context: FileContext) -> Outcome[T] | None:
        if not (self._relocate and self._results and (stored := self._results.get(path, context))):
            return None
        (result, errors), moved = stored
        return self._relocate(result, moved), errors

    def _work(self, task: Task | _Share | _Revision) -> _Done[T] | None:
        with garbage.paused():
            if isinstance(task, _Share):
                self._workspace.expected = {str(path) for path, _ in task.tasks}
                self._attach()
            elif isinstance(task, _Revision):
                self._job = task.job
                self._texts.update(task.texts)
                self._workspace.revise(task.texts)
            else:
                outcome = self._recalled(*task) or self._analysed(*task)
                if self._results:
                    self._results.flush()
                return _Done(outcome, self._fault)
        return None

    def _attach(self) -> None:
        if self._results:
            self._results.attach(self._workspace, self._projects)

    def _make_room(self) -> None:
        self._characters = 0
        if not self._workspace.db.is_incremental:
            self._workspace.db.drop_transient(self._done)
        # A later round would have to work out again all that is cleared.
        if not (self._has_rounds and pool.has_memory_left()) and self._workspace.is_full:
            self._workspace.clear()
            self._attach()
            garbage.collect_all()

    def _analysed(self, path: Path, context: FileContext) -> Outcome[T]:
        if self._characters > _CHARACTERS_PER_SWEEP:
            self._make_room()
        workspace = self._workspace
        try:
            source = read_source(path)
            self._characters += len(source.text)
            analysis = workspace.analyse(str(path), self._texts.get(str(path), source.text), context)
            problems = [
                Error(shown(path), analysis.lines.position(at)[0] + 1, why)
                for at, why in analysis.problems
                if not self._texts  # The first round has told of them.
            ]
            outcome = self._job(Opened(source, workspace, analysis)), problems
            if self._results:
                self._results.put(analysis, outcome)
            return outcome
        except LiftlsError as error:
            return None, [Error(shown(path), None, str(error))]
        except Exception as error:
            why = f"analysing it failed with {error!r}; this is a bug in liftls"
            return None, [Error(shown(path), None, why)]
        finally:
            workspace.close(str(path), keeps=True)
            self._done.add(str(path))
