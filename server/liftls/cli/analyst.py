"""Get a job's result for each of many files: from the cache, or else by analysing it, here or in a worker."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from liftls import rules
from liftls.cli.output import Error, shown
from liftls.errors import LiftlsError
from liftls.process import garbage, pool
from liftls.process.worker import Died
from liftls.semantic import inputs
from liftls.semantic.inputs import FileContext
from liftls.workspace.cache.dependencies import Dependencies, Validator
from liftls.workspace.cache.store import Cache
from liftls.workspace.files import read_source, stamp_of
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Analysis, Opened, Workspace

T = TypeVar("T")

Task = tuple[Path, FileContext]
# None stands for a file that could not be analysed at all.
Outcome = tuple[T | None, list[Error]]
_Done = tuple[Outcome[T], Dependencies | None]

# A worker reads for itself all that its files import, which less work than this does not pay for.
_BYTES_PER_WORKER = 60_000


class Codec(NamedTuple, Generic[T]):
    """Turns a result into JSON data and back. `load` can ask for another file, if that has changed since."""

    dump: Callable[[T], object]
    load: Callable[[Path, Any, Callable[[str], Analysis | None]], T]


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
        codec: Codec[T] | None = None,
        texts: Mapping[str, str] | None = None,
        has_rounds: bool = False,
    ) -> None:
        # Nobody knows what a custom detector reads.
        codec = None if rules.extensions().detectors else codec
        self._job, self._overrides, self._texts = job, overrides, dict(texts or {})
        self._shows_checklist, self._codec, self._has_rounds = shows_checklist, codec, has_rounds
        self._projects = Projects([Path.cwd()], overrides)
        self._cache = Cache()
        self._validator = Validator(self._projects, lambda: self._workspace)
        self._pool = pool.Pool(self._work, _Share)

    def __reduce__(self) -> tuple[object, ...]:
        """A forked worker goes on with what has been read so far; any other starts anew."""
        return Analyst, (
            self._job,
            self._overrides,
            self._shows_checklist,
            self._codec,
            self._texts,
            self._has_rounds,
        )

    def close(self) -> None:
        self._pool.close()

    def outcomes(
        self, tasks: Sequence[Task], jobs: int | None, warnings: list[str]
    ) -> Iterator[tuple[int, Outcome[T]]]:
        """Each with the number of its task, as they come."""
        left = []
        for number, task in enumerate(tasks):
            with garbage.paused():
                outcome = self._recalled(*task)
            if outcome:
                yield number, outcome
            else:
                left.append(number)
        sizes = {number: (stamp_of(tasks[number][0]) or (0, 0))[1] + 1 for number in left}
        jobs = jobs or min(pool.cores(), sum(sizes.values()) // _BYTES_PER_WORKER)
        if min(jobs, len(left)) > 1:
            numbers = {str(tasks[number][0]): number for number in left}
            if index := self._workspace.index_for(next(iter(numbers))):
                left = [numbers[path] for path in index.in_related_order(list(numbers))]
        chosen = {number: tasks[number] for number in left}
        yield from self._received(chosen, self._pool.map(chosen, [sizes[n] for n in left], jobs))
        warnings += self._cache.faults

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
                self._store(path, *done)
                yield number, done[0]

    @cached_property
    def _workspace(self) -> Workspace:
        workspace = Workspace(lambda: self._projects, texts=self._texts, solves=True)
        workspace.db.assign(inputs.shows_checklist, None, self._shows_checklist)
        workspace.expected = set()
        return workspace

    def _name(self, path: Path) -> str:
        """Results hold paths relative to the working folder, and runs with other flags keep their own."""
        return f"{path}\0{Path.cwd()}\0{sorted(self._overrides.items())}"

    def _recalled(self, path: Path, context: FileContext) -> Outcome[T] | None:
        if not self._codec or not (stored := self._cache.get(self._name(path))):
            return None
        old = Dependencies.of(stored["grounds"])
        if not (new := self._validator.revalidate(str(path), context, old)):
            return None

        def moved(other: str) -> Analysis | None:
            return self._workspace.outlined(other) if new.others[other] != old.others[other] else None

        outcome = self._codec.load(path, stored["result"], moved), [Error(*one) for one in stored["errors"]]
        if new != old:
            self._store(path, outcome, new)
        return outcome

    def _store(self, path: Path, outcome: Outcome[T], deps: Dependencies | None) -> None:
        result, errors = outcome
        if self._codec and deps and result is not None:
            self._cache.put(
                self._name(path), {"grounds": deps, "result": self._codec.dump(result), "errors": errors}
            )

    def _work(self, task: Task | _Share | _Revision) -> _Done[T] | None:
        with garbage.paused():
            if isinstance(task, _Share):
                self._workspace.expected = {str(path) for path, _ in task.tasks}
            elif isinstance(task, _Revision):
                self._job = task.job
                self._texts.update(task.texts)
                self._workspace.revise(task.texts)
            else:
                self._make_room()
                return self._analysed(*task)
        return None

    def _make_room(self) -> None:
        # A later round would have to work out again all that is cleared.
        if not (self._has_rounds and pool.has_memory_left()) and self._workspace.is_full:
            self._workspace.clear()
            garbage.collect_all()

    def _analysed(self, path: Path, context: FileContext) -> _Done[T]:
        workspace = self._workspace
        try:
            source = read_source(path)
            analysis = workspace.analyse(str(path), self._texts.get(str(path), source.text), context)
            problems = [
                Error(shown(path), analysis.lines.position(at)[0] + 1, why)
                for at, why in analysis.problems
                if not self._texts  # The first round has told of them.
            ]
            deps = self._validator.record(analysis) if self._codec else None
            return (self._job(Opened(source, workspace, analysis)), problems), deps
        except LiftlsError as error:
            return (None, [Error(shown(path), None, str(error))]), None
        except Exception as error:
            why = f"analysing it failed with {error!r}; this is a bug in liftls"
            return (None, [Error(shown(path), None, why)]), None
        finally:
            workspace.close(str(path), keeps=True)
