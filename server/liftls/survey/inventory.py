"""Find a folder's files, summarise them, and join the summaries into an inventory."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from liftls.errors import LiftlsError
from liftls.semantic.inputs import FileContext
from liftls.source.lines import Lines
from liftls.source.roots import MANIFEST, TEST_FILE, TEST_FOLDERS
from liftls.survey.metrics.import_graph import components
from liftls.survey.model import Inventory, ReferenceEdge, SurveyedModule, Unread
from liftls.survey.reading.reader import FileReader
from liftls.survey.reading.resolver import Link, Packages
from liftls.survey.reading.summaries import FileSummary
from liftls.syntax.facts import Key
from liftls.workspace.files import files_under, read_source
from liftls.workspace.index import Index
from liftls.workspace.project.projects import Projects

# Called with the number of files read and the total. It may raise to cancel the survey.
Progress = Callable[[int, int], None]


@dataclass(frozen=True, eq=False)
class SurveyContext:
    """An inventory, with the detail that only the survey's own measures need."""

    inventory: Inventory
    summaries: Mapping[str, FileSummary]
    reader: FileReader
    # Those of `inventory.outside` that are tests.
    outside_tests: frozenset[str]

    def top_of(self, path: str) -> str:
        """The `__init__.py` of a file's top-level package, or the file if it is in none."""
        return self.reader.packages.top_of[path]

    def resolve(self, path: str, *steps: str) -> Link:
        """Resolve a module's global name and its attributes, to the declarations that they pass through."""
        keys, end = self.reader.resolver(path).resolve_global(*steps)
        return Link(tuple(key for key in keys if key in self.inventory.symbols), end)

    @cached_property
    def imported(self) -> frozenset[str]:
        """The modules that another imports."""
        return frozenset(
            statement.target
            for path, module in self.inventory.modules.items()
            for statement in module.imports
            if statement.target and statement.target != path
        )

    @cached_property
    def by_name(self) -> Mapping[str, list[str]]:
        return self._grouped(lambda module: module.name)

    @cached_property
    def by_file(self) -> Mapping[str, list[str]]:
        return self._grouped(lambda module: os.path.basename(module.path))

    def _grouped(self, name: Callable[[SurveyedModule], str]) -> Mapping[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path, module in self.inventory.modules.items():
            found.setdefault(name(module), []).append(path)
        return found


def take_inventory(
    path: Path, projects: Projects, buffers: Mapping[str, str], progress: Progress | None, jobs: int
) -> SurveyContext:
    """Read and summarise the files under a path. Raises `LiftlsError` if there are none."""
    folder = path if os.path.isdir(path) else path.parent
    texts, unread = _texts(path, projects, buffers)
    if not texts and not unread:
        raise LiftlsError(f"there are no Python files in {path}")

    @cache
    def context(file: str) -> FileContext:
        found = projects.of(Path(file).parent).context(Path(file))
        return found._replace(is_test=_is_test(Path(file), folder, found.is_test))

    packages = Packages({file: context(file).root for file in texts})
    tests = {file for file in texts if context(file).is_test and not _may_be_source(file)}
    reader, summaries = FileReader(projects, texts, tests, packages), dict[str, FileSummary]()
    for summary in reader.summaries(jobs):
        summaries[summary.path] = summary
        unread += summary.unread
        if progress:
            progress(len(summaries), len(texts))
    summaries = {file: summaries[file] for file in texts}  # In an order that is the same in every run.
    modules = {
        file: _module(summary, packages.name_of[file], texts, context(file).is_test)
        for file, summary in summaries.items()
    }
    used = {taken.target for module in modules.values() if not module.is_test for taken in module.imports}
    modules |= {
        file: replace(modules[file], is_test=False) for file in texts if file in used and _may_be_source(file)
    }
    project = projects.of(folder)
    unread += [
        Unread(str(mistake.path), None, mistake.message)
        for mistake in project.mistakes
        if mistake.path and mistake.path.name == MANIFEST
    ]
    importers, outside = _outside(project.root, packages, projects) if path != project.root else ({}, {})
    outside_tests = frozenset(file for file in outside if context(file).is_test)
    declared = {symbol.key for module in modules.values() for symbol in module.symbols}
    references = tuple(found for summary in summaries.values() for found in _references(summary, declared))
    inventory = Inventory(
        folder,
        project.root,
        modules,
        tuple(sorted(unread, key=lambda part: (part.path, part.line or 0))),
        references,
        {cls: mro for summary in summaries.values() for cls, mro in summary.ancestors.items()},
        outside,
        _tests(modules, references, {file: users & outside_tests for file, users in importers.items()}),
    )
    return SurveyContext(inventory, summaries, reader, outside_tests)


def _is_test(file: Path, folder: Path, is_in_project: bool) -> bool:
    """Whether a file is a test. Directories named `tests` above the surveyed folder do not count."""
    if not (is_in_project and file.is_relative_to(folder)):
        return is_in_project
    return bool(TEST_FILE.fullmatch(file.name)) or not TEST_FOLDERS.isdisjoint(file.relative_to(folder).parts)


def _may_be_source(file: str) -> bool:
    """Whether a file is named `test.py` or `tests.py`, which may also be a library's module."""
    return os.path.basename(file) in ("test.py", "tests.py")


def _texts(path: Path, projects: Projects, buffers: Mapping[str, str]) -> tuple[dict[str, str], list[Unread]]:
    texts, unread, seen = dict[str, str](), list[Unread](), set[str]()

    def note(error: OSError) -> None:
        unread.append(Unread(str(error.filename), None, f"it cannot be read: {error.strerror}"))

    if not os.path.lexists(path):
        raise LiftlsError(f"there is no file or folder {path}")
    files = list(files_under(path, projects, note)) if os.path.isdir(path) else [path]
    # Links come last, and are skipped if their file was seen, so that they are not reported as clones.
    for file in sorted(files, key=os.path.islink):
        if (real := os.path.realpath(file)) not in seen:
            seen.add(real)
            try:
                texts[str(file)] = buffers[str(file)] if str(file) in buffers else read_source(file).text
            except LiftlsError as error:
                unread.append(Unread(str(file), None, str(error)))
    return dict(sorted(texts.items())), unread


def _module(summary: FileSummary, name: str, texts: Mapping[str, str], is_test: bool) -> SurveyedModule:
    text = texts[summary.path]
    return SurveyedModule(
        summary.path,
        name,
        text,
        len(Lines(text)) - (not text or text.endswith(("\n", "\r"))),
        is_test,
        tuple(taken if taken.target in texts else taken._replace(target=None) for taken in summary.imports),
        tuple(summary.symbols.values()),
        None if summary.exports is None else tuple(dict.fromkeys(summary.exports)),
        tuple(summary.todos),
        summary.starts,
    )


def _references(summary: FileSummary, declared: Container[Key]) -> Iterator[ReferenceEdge]:
    """A file's references to declarations. An import counts, since removing its target would break it."""
    named = [(taken.user, key, taken.line) for taken in summary.imported_names for key in taken.keys]
    named += [(user, *found) for user, uses in summary.uses.items() for found in uses.references.items()]
    first: dict[tuple[Key, Key], int] = {}
    for user, target, line in named:
        if target in declared and target != (source := Key(summary.path, user)):
            first[source, target] = min(line, first.get((source, target), line))
    return (ReferenceEdge(*pair, line) for pair, line in first.items())


def _outside(
    root: Path, packages: Packages, projects: Projects
) -> tuple[dict[str, set[str]], dict[str, frozenset[str]]]:
    """The unsurveyed files that import each surveyed module, and the words in those files."""
    index, surveyed = Index(root), packages.top_of.keys()
    deque(index.update(projects), 0)
    importers = {file: set(index.importers_of(file)) - surveyed for file in surveyed}
    tops = set(packages.top_of.values()) - surveyed
    users = set().union(*importers.values(), *map(index.importers_of, tops), tops) - surveyed
    return importers, {file: index.words_of(file) for file in sorted(users)}


def _tests(
    modules: Mapping[str, SurveyedModule],
    references: Sequence[ReferenceEdge],
    outside: Mapping[str, set[str]],
) -> dict[str, tuple[str, ...]]:
    """The tests that reach each module. `outside` has those that import it from outside the folder."""
    users: dict[str, set[str]] = {path: set() for path in modules}
    for path, module in modules.items():
        for target in filter(None, (taken.target for taken in module.imports)):
            users[target].add(path)
    for reference in references:
        users[reference.target.path].add(reference.source.path)
    reaching: dict[str, tuple[str, ...]] = {}
    for members in components(users):
        tests = {path for path in members if modules[path].is_test}
        tests.update(*(outside.get(path, ()) for path in members))
        tests.update(*(reaching.get(user, ()) for user in set().union(*map(users.__getitem__, members))))
        reaching |= dict.fromkeys(members, tuple(sorted(tests)))
    return reaching
