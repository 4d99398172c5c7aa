"""Find and read a folder's files, on all cores where that pays, and link them."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import networkx as nx

from liftls.errors import LiftlsError
from liftls.process.pool import Pool
from liftls.process.worker import Died
from liftls.semantic.inputs import FileContext
from liftls.source.lines import Lines
from liftls.source.roots import MANIFEST, TEST_FILE
from liftls.survey.model import Inventory, Module, Reference, Unread
from liftls.survey.reading.files import Reading, failed, read
from liftls.survey.reading.linking import Linker
from liftls.syntax.facts import Key
from liftls.workspace.files import python_files, read_source
from liftls.workspace.index import Index
from liftls.workspace.project.projects import Projects

# It is told how many files are read, out of how many. To cancel the survey, it raises.
Progress = Callable[[int, int], None]

_CHARACTERS_PER_WORKER = 60_000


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
        found = projects.of(Path(file).parent).context(Path(file))
        return found._replace(is_test=_is_test(Path(file), folder, found.is_test))

    readings: dict[str, Reading] = {}
    for reading in _read_all(
        [(file, text, context(file).is_test and not _is_doubtful(file)) for file, text in found.items()], jobs
    ):
        readings[reading.path] = reading
        unread += reading.unread
        if progress:
            progress(len(readings), len(found))
    readings = {file: readings[file] for file in found}  # In an order that is the same in every run.
    linker = Linker(readings, context)
    modules = {file: _module(readings[file], text, context(file), linker) for file, text in found.items()}
    used = {one.target for module in modules.values() if not module.is_test for one in module.imports}
    modules |= {
        one: replace(modules[one], is_test=False) for one in modules if one in used and _is_doubtful(one)
    }
    root = projects.of(folder).root
    unread += [
        Unread(str(one.path), None, one.message)
        for one in projects.of(folder).mistakes
        if one.path and one.path.name == MANIFEST
    ]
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


def _is_test(file: Path, folder: Path, is_in_project: bool) -> bool:
    """A folder that is surveyed by itself is not all tests because it lies among them."""
    if not (is_in_project and file.is_relative_to(folder)):
        return is_in_project
    return bool(TEST_FILE.fullmatch(file.name)) or not {"test", "tests"}.isdisjoint(
        file.relative_to(folder).parts
    )


def _is_doubtful(file: str) -> bool:
    """Whether only its name makes it a test, and a library might well give that name to a module."""
    return os.path.basename(file) in ("test.py", "tests.py")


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
    sizes = [len(text) + 1 for _, text, _ in files]
    jobs = min(jobs, sum(sizes) // _CHARACTERS_PER_WORKER)
    with closing(Pool(read)) as pool:
        for at, done in pool.map(dict(enumerate(files)), sizes, jobs):
            path, text, _ = files[at]
            yield (
                failed(path, text, f"it was not surveyed: {done.reason}") if isinstance(done, Died) else done
            )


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
    tests = sorted({path for path, one in modules.items() if one.is_test}.union(*outside.values()))
    bits = {test: 1 << n for n, test in enumerate(tests)}
    links: nx.DiGraph[str] = nx.DiGraph()
    links.add_edges_from((path, one) for path, targets in used.items() for one in (path, *targets))
    graph = nx.condensation(links)
    # The tests that reach each cycle or module, as the bits of a number.
    reaching = dict.fromkeys(graph, 0)
    for step in nx.topological_sort(graph):
        for path in graph.nodes[step]["members"]:
            reaching[step] |= bits.get(path, 0) | sum(bits[one] for one in outside.get(path, ()))
        for below in graph.successors(step):
            reaching[below] |= reaching[step]
    named = {mask: tuple(one for one in tests if mask & bits[one]) for mask in set(reaching.values())}
    return {path: named[reaching[graph.graph["mapping"][path]]] for path in modules}
