"""What a survey measures. Paths are absolute, and lines and columns start at 1."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from liftls.data.hole import Evidence
from liftls.source.lines import Lines
from liftls.syntax.facts import Key, Place

# When an import runs: as its module loads, in a call, never, when run as a script, or by a name in a string.
ImportKind = Literal["top", "function", "typing", "main", "dynamic"]
SymbolKind = Literal["function", "method", "class", "variable"]
Risk = Literal["low", "medium", "high"]
TaskKind = Literal["unread", "dead", "tests", "cycle", "clone", "concern", "function", "module", "regroup"]


class ImportEdge(NamedTuple):
    """An import of the dotted name `module`. `target` is its file, or None if that is not surveyed."""

    module: str
    target: str | None
    # What is taken from the module. Empty if the module itself is bound.
    names: tuple[str, ...]
    kind: ImportKind
    line: int
    place: Place


class SurveyedDefinition(NamedTuple):
    """A definition that other code can name. Its overloads, setters and nested functions are part of it."""

    key: Key
    kind: SymbolKind
    # The line and the place of its name.
    line: int
    place: Place
    # The first and last line of each statement that defines it, with decorators and, for a class, members.
    spans: tuple[tuple[int, int], ...]
    # The last name of each decorator.
    decorators: tuple[str, ...] = ()
    # A function's parameters and result, as the source has them.
    signature: str = ""
    # Cyclomatic complexity: one more than its number of decisions.
    complexity: int = 0
    # The lines of each statement in a function, or of its header if it has a body.
    statements: tuple[tuple[int, int], ...] = ()
    # What it touches by its own calls: `files`, `network`, `database` and so on.
    concerns: tuple[str, ...] = ()
    # Whether it only declares: an abstract method, or a body of `...`.
    is_placeholder: bool = False

    @property
    def name(self) -> str:
        return self.key.name.rpartition(".")[2]

    @property
    def lines(self) -> int:
        return sum(last - first + 1 for first, last in self.spans)

    @property
    def is_function(self) -> bool:
        return self.kind in ("function", "method")


class Todo(NamedTuple):
    path: str
    line: int
    text: str


class Unread(NamedTuple):
    """A file, or with `line` a part of it, that the survey had to leave out."""

    path: str
    line: int | None
    message: str


@dataclass(frozen=True, eq=False)
class SurveyedModule:
    path: str
    # The dotted name by which it is imported.
    name: str
    text: str
    lines: int
    is_test: bool
    imports: tuple[ImportEdge, ...]
    symbols: tuple[SurveyedDefinition, ...]
    # Its `__all__`, if it has one.
    exports: tuple[str, ...] | None
    todos: tuple[Todo, ...]
    # Where the unit of each definition starts in the text.
    starts: Mapping[Key, int]

    @cached_property
    def index(self) -> Lines:
        return Lines(self.text)


class ReferenceEdge(NamedTuple):
    """The first place where `source` names `target`. A module's own statements have the name `<module>`."""

    source: Key
    target: Key
    line: int


class Cycle(NamedTuple):
    """An import cycle. `kind` is the latest-running kind of import that is needed to close it."""

    paths: tuple[str, ...]
    kind: Literal["top", "function", "typing"]
    # A shortest loop through the import that is cheapest to cut, which is from its last to its first.
    loop: tuple[str, ...]


class ModuleMetrics(NamedTuple):
    """The cohesion of a module, or of a set of them, and its coupling to others; both from 0 to 1."""

    cohesion: float
    coupling: float


class Clone(NamedTuple):
    """Functions with one skeleton. `lines` is what merging them would save."""

    keys: tuple[Key, ...]
    lines: int
    # Names and constants of the first two that differ, in pairs.
    differences: tuple[tuple[str, str], ...]


class Dead(NamedTuple):
    """A dead definition. `users` are the other dead definitions that refer to it."""

    key: Key
    lines: int
    users: tuple[Key, ...] = ()


class Concern(NamedTuple):
    """Functions in several modules that use one outside resource, or have one subject in their names."""

    name: str
    by: Literal["use", "name"]
    keys: tuple[Key, ...]


class Mixed(NamedTuple):
    """A function or a `<module>` with several jobs. A module's `parts` are its unrelated definitions."""

    key: Key
    reason: str
    parts: tuple[tuple[Key, ...], ...] = ()


class Coverage(NamedTuple):
    """Which statements of functions outside tests ran.

    `coverage` and `traces` are measured. `references` is an estimate, from what the tests name.
    """

    source: Literal["coverage", "traces", "references", "none"]
    # For each function: how many of its statements ran, and how many it has.
    functions: Mapping[Key, tuple[int, int]]
    # The modules that have changed since the data was written. They are left out of `functions`.
    stale: tuple[str, ...]
    # The functions that most need a test, with their risk, highest first.
    gaps: tuple[tuple[Key, float], ...]

    @property
    def share(self) -> float | None:
        total = sum(count for _, count in self.functions.values())
        return sum(ran for ran, _ in self.functions.values()) / total if total else None


class Layout(NamedTuple):
    """The figures of one way to put modules in folders."""

    folders: int
    largest: int
    # The share of imports that stay within their folder.
    inside: float
    modularity: float


class Regrouping(NamedTuple):
    # The new folder of each module that moves.
    moves: Mapping[str, str]
    before: Layout
    after: Layout


class Task(NamedTuple):
    """A row of the scorecard. `after` are the positions, in the roadmap, of the tasks that it waits for."""

    kind: TaskKind
    title: str
    paths: tuple[str, ...]
    evidence: tuple[Evidence, ...]
    impact: int
    effort: int
    value: int
    score: float
    risk: Risk
    tests: tuple[str, ...]
    mitigation: str
    after: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Inventory:
    """The modules under `folder`, and how they refer to each other."""

    folder: Path
    root: Path
    modules: Mapping[str, SurveyedModule]
    unread: tuple[Unread, ...]
    references: tuple[ReferenceEdge, ...]
    # A class's ancestors, nearest first: keys in the project, dotted names elsewhere, and `?` if unknown.
    ancestors: Mapping[Key, tuple[Key | str, ...]]
    # The words of the project's files outside `folder` that import something in it.
    outside: Mapping[str, frozenset[str]]
    # The test files, in `folder` or not, that import each module, directly or through others.
    tests: Mapping[str, tuple[str, ...]]

    @cached_property
    def symbols(self) -> Mapping[Key, SurveyedDefinition]:
        return {symbol.key: symbol for module in self.modules.values() for symbol in module.symbols}

    @cached_property
    def sources(self) -> Mapping[str, SurveyedModule]:
        """The modules that are not tests."""
        return {path: module for path, module in self.modules.items() if not module.is_test}

    @cached_property
    def referrers(self) -> Mapping[Key, list[ReferenceEdge]]:
        found: dict[Key, list[ReferenceEdge]] = {}
        for reference in self.references:
            found.setdefault(reference.target, []).append(reference)
        return found

    @cached_property
    def made_in(self) -> Mapping[str, list[ReferenceEdge]]:
        """The references by the module that makes them."""
        found: dict[str, list[ReferenceEdge]] = {}
        for reference in self.references:
            found.setdefault(reference.source.path, []).append(reference)
        return found

    def position(self, place: Place) -> tuple[int, int]:
        module = self.modules[place.key.path]
        line, column = module.index.position(module.starts.get(place.key, 0) + place.start)
        return line + 1, column + 1

    def relative(self, path: str) -> str:
        return Path(os.path.relpath(path, self.folder)).as_posix()


@dataclass(frozen=True, eq=False)
class Survey:
    inventory: Inventory
    cycles: tuple[Cycle, ...]
    # The longest chain of imports, from the importer down. A cycle is one step.
    critical_path: tuple[tuple[str, ...], ...]
    metrics: Mapping[str, ModuleMetrics]
    # Whether every public name counts as API, as in a library.
    is_library: bool
    # The names that each module offers to code outside the project.
    api: Mapping[str, tuple[str, ...]]
    entry_points: tuple[Key, ...]
    clones: tuple[Clone, ...]
    dead: tuple[Dead, ...]
    # Why code may reach a definition without spelling its name.
    exposed: Mapping[Key, str]
    concerns: tuple[Concern, ...]
    mixed: tuple[Mixed, ...]
    coverage: Coverage
    regrouping: Regrouping
    # The scorecard's tasks, each after those that it waits for.
    roadmap: tuple[Task, ...]
