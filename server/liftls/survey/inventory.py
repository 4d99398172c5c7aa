"""Find and read a folder's files, on all cores where that pays, and link them."""

from __future__ import annotations

import gc
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from liftls.analysis.inputs import FileContext
from liftls.engine.files import python_files, read_source
from liftls.engine.index import Index
from liftls.engine.projects import Projects
from liftls.model.errors import LiftlsError
from liftls.model.facts import Key
from liftls.survey.linking import Linker
from liftls.survey.model import Inventory, Module, Reference, Unread
from liftls.survey.reading import Reading, read
from liftls.syntax.lines import Lines

# It is told how many files are read, out of how many. To cancel the survey, it raises.
Progress = Callable[[int, int], None]

_CHARACTERS_PER_WORKER = 60_000
_FILES_PER_TURN = 4


@dataclass(frozen=True, eq=False)
class Gathered:
    """An inventory, with the detail that only the survey's own measures need."""

    inventory: Inventory
    readings: Mapping[str, Reading]
    linker: Linker
    # Those of `inventory.outside` that are tests.
    outside_tests: frozenset[str]

    @cached_property
    def imported(self) -> frozenset[str]:
        """The modules that another imports."""
        modules = self.inventory.modules.items()
        return frozenset(
            one.target
            for path, module in modules
            for one in module.imports
            if one.target and one.target != path
        )

    @cached_property
    def by_name(self) -> Mapping[str, list[str]]:
        return self._grouped(lambda one: one.name)

    @cached_property
    def by_file(self) -> Mapping[str, list[str]]:
        return self._grouped(lambda one: os.path.basename(one.path))

    def _grouped(self, name: Callable[[Module], str]) -> Mapping[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path, module in self.inventory.modules.items():
            found.setdefault(name(module), []).append(path)
        return found


def gather(
    path: Path, projects: Projects, texts: Mapping[str, str], progress: Progress | None, jobs: int
) -> Gathered:
    """Raises `LiftlsError` if there is nothing to survey."""
    folder = path if os.path.isdir(path) else path.parent
    found, unread = _texts(path, projects, texts)
    if not found and not unread:
        raise LiftlsError(f"there are no Python files in {path}")

    @cache
    def context(file: str) -> FileContext:
        return projects.of(Path(file).parent).context(Path(file))

    readings: dict[str, Reading] = {}
    for reading in _read_all([(file, text, context(file).is_test) for file, text in found.items()], jobs):
        readings[reading.path] = reading
        unread += reading.unread
        if progress:
            progress(len(readings), len(found))
    linker = Linker(readings, context)
    modules = {file: _module(readings[file], text, context(file), linker) for file, text in found.items()}
    root = projects.of(folder).root
    importers, outside = _outside(root, path, modules, linker, projects)
    tests = frozenset(one for one in outside if context(one).is_test)
    inventory = Inventory(
        folder,
        root,
        modules,
        tuple(sorted(unread, key=lambda one: (one.path, one.line or 0))),
        references := tuple(one for module in modules.values() for one in _references(module, linker)),
        {
            one.key: linker.ancestors(one.key)
            for module in modules.values()
            for one in module.symbols
            if one.kind == "class"
        },
        outside,
        _tests(modules, references, {file: users & tests for file, users in importers.items()}),
    )
    return Gathered(inventory, readings, linker, tests)


def _texts(path: Path, projects: Projects, texts: Mapping[str, str]) -> tuple[dict[str, str], list[Unread]]:
    found, unread, seen = dict[str, str](), list[Unread](), set[str]()

    def note(error: OSError) -> None:
        unread.append(Unread(str(error.filename), None, f"it cannot be read: {error.strerror}"))

    if not os.path.lexists(path):
        raise LiftlsError(f"there is no file or folder {path}")
    files = list(python_files(path, projects, note)) if os.path.isdir(path) else [path]
    # A link to a file is no clone of it.
    for file in sorted(files, key=os.path.islink):
        if (real := os.path.realpath(file)) not in seen:
            seen.add(real)
            try:
                found[str(file)] = texts[str(file)] if str(file) in texts else read_source(file).text
            except LiftlsError as error:
                unread.append(Unread(str(file), None, str(error)))
    return dict(sorted(found.items())), unread


def _read_all(files: Sequence[tuple[str, str, bool]], jobs: int) -> Iterator[Reading]:
    workers = min(jobs, len(files), sum(len(one[1]) for one in files) // _CHARACTERS_PER_WORKER)
    if workers < 2:
        yield from map(read, files)
        return
    # The largest go first, so that no worker is left with one at the end.
    ordered = sorted(files, key=lambda one: -len(one[1]))
    turn = _FILES_PER_TURN if len(files) > 100 * workers else 1
    try:
        with ProcessPoolExecutor(workers, initializer=gc.freeze) as pool:
            try:
                yield from pool.map(read, ordered, chunksize=turn)
            finally:
                pool.shutdown(cancel_futures=True)
    except BrokenProcessPool:
        raise LiftlsError("a worker process was killed, so the survey was not finished") from None


def _module(reading: Reading, text: str, context: FileContext, linker: Linker) -> Module:
    return Module(
        reading.path,
        linker.name_of(reading.path),
        text,
        len(Lines(text)) - (not text or text.endswith(("\n", "\r"))),
        context.is_test,
        linker.imports(reading.path),
        tuple(reading.symbols.values()),
        None if reading.exports is None else tuple(dict.fromkeys(reading.exports)),
        tuple(reading.todos),
        reading.starts,
    )


def _references(module: Module, linker: Linker) -> list[Reference]:
    first: dict[tuple[Key, Key], int] = {}
    for source, target, line in linker.references(module.path, lambda at: module.index.position(at)[0] + 1):
        if source != target:
            first[source, target] = min(line, first.get((source, target), line))
    return [Reference(*pair, line) for pair, line in first.items()]


def _outside(
    root: Path, path: Path, modules: Mapping[str, Module], linker: Linker, projects: Projects
) -> tuple[dict[str, set[str]], dict[str, frozenset[str]]]:
    """Who imports each module from the rest of the project, and their words. Those files are not lifted."""
    if path == root:
        return {}, {}
    index = Index(root)
    deque(index.update(projects), 0)
    importers = {file: set(index.importers_of(file)).difference(modules) for file in modules}
    tops = {linker.top_of(file) for file in modules}.difference(modules)
    users = set().union(*importers.values(), *map(index.importers_of, tops), tops).difference(modules)
    return importers, {file: index.words_of(file) for file in sorted(users)}


def _tests(
    modules: Mapping[str, Module], references: Sequence[Reference], outside: Mapping[str, set[str]]
) -> dict[str, tuple[str, ...]]:
    used = {path: {one.target for one in module.imports if one.target} for path, module in modules.items()}
    for one in references:
        used[one.source.path].add(one.target.path)
    starts = {path: used[path] for path, module in modules.items() if module.is_test}
    for path, tests in outside.items():
        for test in tests:
            starts.setdefault(test, set()).add(path)
    found: dict[str, list[str]] = {path: [] for path in modules}
    for test in sorted(starts):
        reached, frontier = set(starts[test]), set(starts[test])
        while frontier:
            frontier = set().union(*(used[path] for path in frontier)) - reached
            reached |= frontier
        for path in reached:
            found[path].append(test)
    return {path: tuple(tests) for path, tests in found.items()}
