"""Summarise the surveyed files, on several cores where that pays. Each process has a workspace of its own."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from liftls.process import garbage
from liftls.process.pool import Pool
from liftls.process.worker import Died
from liftls.semantic import inputs
from liftls.semantic.index.outline import Outline
from liftls.survey.reading.resolver import PackageLinker, Packages
from liftls.survey.reading.summaries import FileSummary, failed, summarise
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace

_CHARACTERS_PER_WORKER = 60_000


class FileReader:
    """`texts` are those of the surveyed files, by path, and `tests` the paths among them that are tests."""

    def __init__(
        self, projects: Projects, texts: Mapping[str, str], tests: Collection[str], packages: Packages
    ) -> None:
        self._projects, self._texts, self._tests, self.packages = projects, texts, tests, packages
        self._workspace = Workspace(lambda: projects, texts=texts)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle without the workspace, so that a worker that is not forked starts with an empty one."""
        return FileReader, (self._projects, self._texts, self._tests, self.packages)

    def summaries(self, jobs: int) -> Iterator[FileSummary]:
        """Yield each file's summary as soon as it is ready."""
        paths, sizes = list(self._texts), [len(text) + 1 for text in self._texts.values()]
        tasks: dict[int, str | list[str]] = dict(enumerate(paths))
        with closing(
            Pool[str | list[str], FileSummary | None](self._work, lambda share: [*map(str, share)])
        ) as pool:
            for number, result in pool.map(tasks, sizes, min(jobs, sum(sizes) // _CHARACTERS_PER_WORKER)):
                if isinstance(result, Died):
                    yield failed(
                        paths[number], self._texts[paths[number]], f"it was not surveyed: {result.reason}"
                    )
                elif result:
                    yield result

    def resolver(self, path: str) -> PackageLinker:
        """A file's resolver, for the few names that are known only once all files are summarised."""
        return PackageLinker(self._workspace.db, self.packages, path)

    def _work(self, task: str | list[str]) -> FileSummary | None:
        """A worker's task: summarise a path, or note the list of the paths that it is going to get."""
        if isinstance(task, list):
            self._workspace.expected = set(task)
            return None
        try:
            with garbage.paused():
                return self._summary(task)
        except Exception as error:
            return failed(
                task, self._texts[task], f"surveying it failed with {error!r}; this is a bug in liftls"
            )

    def _summary(self, path: str) -> FileSummary:
        workspace = self._workspace
        inputs.is_loaded(workspace.db, path)
        file = workspace.outlined(path)
        # A file that was loaded for another's sake may have units in its outline that lifting skips.
        if any(lifted.problems for _, lifted in file.units):
            file = replace(file, outline=Outline(path, file.units))
        return summarise(workspace.db, file, self.packages, path in self._tests)
