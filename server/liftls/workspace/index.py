"""Who imports whom, which files take a client's data, and which have a word, judged without parsing."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from heapq import nsmallest
from itertools import islice
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from liftls.analyses.taint.entries import web_words
from liftls.db.queries import Probe
from liftls.errors import LiftlsError
from liftls.semantic import inputs
from liftls.semantic.index.identifiers import identifiers_in, introspection_words, summarised
from liftls.semantic.inputs import MOST_FILES_SEARCHED, Introspection
from liftls.semantic.modules import PACKAGE
from liftls.workspace.files import Stamp, is_reached, python_files, read_source, stamp_of
from liftls.workspace.project.projects import Projects

MOST_FILES = 50_000
# A file's neighbours hold at most so many blocks of text, and so many of them are read for one word.
_BLOCK = 4096
_NEIGHBOUR_BLOCKS = 300
_FILES_PER_WORD = 12
# Files in no package are taken to belong together if their folder has no more than so many.
_FEW = 30
# A pattern that starts with a literal is found several times faster.
_IMPORT = re.compile(r"\n[ \t]*+(?:from[ \t]+[\w.]+[ \t]+)?import\b(?:[ \t]*\([^)]*|.*)")
_TO_SPACES = bytes(32 if one < 128 and not re.match(r"\w", chr(one)) else one for one in range(256))
_HANDLER = re.compile(r"http\.server\.(\w+Handler)")
_REQUEST = re.compile(r"request\.(?<!\wrequest\.)(\w+)")


class _Entry(NamedTuple):
    stamp: Stamp
    imports: frozenset[str]
    is_web: bool
    blocks: int
    introspection: frozenset[str]


# The probes that an index answers, each with how it does. A key is a path, or a path and a word.
SEARCHES: Mapping[Probe[Any, Any], Callable[..., object]] = {
    inputs.web_files_above: lambda index, path: index.web_files_above(path),
    inputs.introspection: lambda index, path: index.introspection(),
    inputs.files_near: lambda index, path, word: index.files_near(path, word),
    inputs.all_files_with: lambda index, path, word: index.all_files_with(path, word),
    inputs.files_with: lambda index, path, word: index.files_with(path, word),
}


def search_terms(key: str | tuple[str, ...]) -> tuple[str, ...]:
    return (key,) if isinstance(key, str) else key


def indexed_files(root: Path, projects: Projects) -> Iterator[str]:
    return map(str, islice(python_files(root, projects, lambda _: None), MOST_FILES))


def index_root(folder: Path, projects: Projects) -> Path:
    """The project's root. A folder that the project leaves out has an index of its own, with its package."""
    root = projects.of(folder).root
    if is_reached(root, folder, projects, is_folder=True):
        return root
    while (
        os.path.exists(folder / PACKAGE) and os.path.exists(folder.parent / PACKAGE) and folder.parent != root
    ):
        folder = folder.parent
    return folder


class Index:
    """The files under one project's root. `texts` stand in for some."""

    def __init__(self, root: Path, texts: Mapping[str, str] = MappingProxyType({})) -> None:
        self._root, self._texts = root, texts
        # The files at the last update, each as it was before it was read.
        self.stamps: dict[str, Stamp] = {}
        self._entries: dict[str, _Entry] = {}
        self._importers: dict[str, list[str]] | None = None
        self._neighbours: dict[str, list[str]] = {}
        self._words: dict[str, frozenset[str]] = {}
        # For each file its identifiers, and for each identifier its files.
        self._identifiers: dict[str, tuple[str, ...]] = {}
        self._files_with: dict[str, list[str]] = {}
        self._introspection: Introspection | None = None
        # The words whose files have changed since `take_news`. None stands for all.
        self._news: set[str] | None = set()

    def update(self, projects: Projects) -> Iterator[None]:
        """Read the files that are new or have changed, in steps."""
        stamps = {}
        for path in indexed_files(self._root, projects):
            stamps[path] = stamp = stamp_of(path)
            if path not in self._entries or self._entries[path].stamp != stamp:
                self.reread(projects, path)
            yield
        for path in [path for path, one in self._entries.items() if path not in stamps and one.stamp]:
            self._remove(path)
        self.stamps = stamps

    def reread(self, projects: Projects, path: str) -> None:
        """Take a file as the disk has it."""
        try:
            self.note(projects, path, self._text_of(path))
        except LiftlsError:
            self._remove(path)

    def _text_of(self, path: str) -> str:
        return self._texts[path] if path in self._texts else read_source(Path(path)).text

    def takes(self, projects: Projects, path: str) -> bool:
        return path in self._entries or is_reached(self._root, Path(path), projects)

    def _remove(self, path: str) -> None:
        if self._entries.pop(path, None):
            self._words.pop(path, None)
            self._note_identifiers(path, frozenset())
            self._reshaped()

    def note(self, projects: Projects, path: str, text: str) -> None:
        lines = _IMPORT.findall(f"\n{text}") + _HANDLER.findall(text)
        imports = frozenset(re.findall(r"\w+", " ".join(lines)))
        context = projects.of(Path(path).parent).context(Path(path))
        modules, attributes = web_words(context.models)
        is_web = not (modules.isdisjoint(imports) and attributes.isdisjoint(_REQUEST.findall(text)))
        identifiers = identifiers_in(text)
        self._note_identifiers(path, identifiers)
        new = _Entry(
            stamp_of(path),
            imports,
            is_web and not context.is_test,
            len(text) // _BLOCK + 1,
            frozenset() if context.is_test else identifiers & introspection_words(),
        )
        if self._entries.get(path, ())[1:] != new[1:]:
            self._reshaped()
        self._entries[path] = new
        if (before := self._words.get(path)) is not None:
            self._words[path] = _words_in(text)
            if self._news is not None:
                self._news |= before ^ self._words[path]

    def _note_identifiers(self, path: str, new: frozenset[str]) -> None:
        old = frozenset(self._identifiers.pop(path, ()))
        for identifier in old - new:
            self._files_with[identifier].remove(path)
            if not self._files_with[identifier]:
                del self._files_with[identifier]
        for identifier in new - old:
            self._files_with.setdefault(identifier, []).append(path)
        self._identifiers[path] = tuple(new)
        if self._news is not None:
            self._news |= old ^ new

    def all_files_with(self, path: str, identifier: str) -> tuple[str, ...]:
        return tuple(sorted(file for file in self._files_with.get(identifier, ()) if file != path))

    def files_with(self, path: str, identifier: str) -> tuple[str, ...]:
        found = self.all_files_with(path, identifier)
        module = _module(path)
        return tuple(
            nsmallest(
                MOST_FILES_SEARCHED + 1, found, lambda file: (module not in self._entries[file].imports, file)
            )
        )

    def introspection(self) -> Introspection:
        if self._introspection is None:
            self._introspection = summarised({entry.introspection for entry in self._entries.values()})
        return self._introspection

    def take_news(self) -> set[str] | None:
        news, self._news = self._news, set()
        return news

    def _reshaped(self) -> None:
        self._importers = self._news = self._introspection = None
        self._neighbours.clear()

    def files_near(self, path: str, word: str) -> tuple[str, ...]:
        found = (one for one in self._neighbours_of(path) if word in self.words_of(one))
        return tuple(islice(found, _FILES_PER_WORD))

    def words_of(self, path: str) -> frozenset[str]:
        if path not in self._words:
            try:
                self._words[path] = _words_in(self._text_of(path))
            except LiftlsError:
                self._words[path] = frozenset()
        return self._words[path]

    def _neighbours_of(self, path: str) -> list[str]:
        """Its importers and what it imports; then the rest of its package, and those who import that."""
        if path not in self._neighbours:
            top, own = self._top(path), self._entries.get(path)
            importers = set(self.importers_of(path))
            inside = os.path.dirname(path) if top == path else top
            mates = {one for one in self._entries if one.startswith(inside + os.sep)}
            imported = {one for one in mates if own and _module(one) in own.imports}
            farther = mates.union(self.importers_of(os.path.join(top, PACKAGE))) if top != path else set()
            if (
                top == path
                and len(beside := {one for one in mates if os.path.dirname(one) == inside}) <= _FEW
            ):
                farther = beside

            def distance(one: str) -> tuple[bool, bool, int, str]:
                steps = os.path.relpath(one, os.path.dirname(path)).count(os.sep)
                return one not in importers, one not in imported, steps, one

            self._neighbours[path], room = [], _NEIGHBOUR_BLOCKS
            for one in sorted((importers | imported | farther) - {path}, key=distance):
                if self._entries[one].blocks <= room:
                    room -= self._entries[one].blocks
                    self._neighbours[path].append(one)
        return self._neighbours[path]

    def in_related_order(self, paths: Sequence[str]) -> list[str]:
        """Some files, with packages that import one another side by side."""
        groups: dict[str, list[str]] = {}
        for path in paths:
            groups.setdefault(top if (top := self._top(path)) != path else os.path.dirname(path), []).append(
                path
            )
        by_name, links = (
            {os.path.basename(one): one for one in groups},
            {one: Counter[str]() for one in groups},
        )
        for top, files in groups.items():
            imported = (name for one in files if one in self._entries for name in self._entries[one].imports)
            for other in (by_name[name] for name in imported if by_name.get(name, top) != top):
                links[top][other] += 1
                links[other][top] += 1
        # A chain starts at a loose end, and goes on to the closest of the rest.
        left, order = dict.fromkeys(sorted(groups, key=lambda one: links[one].total())), list[str]()
        near = Counter[str]()
        while left:
            top = next((one for one, _ in near.most_common() if one in left), next(iter(left)))
            del left[top]
            order += groups[top]
            near = links[top]
        return order

    def web_files_above(self, path: str) -> tuple[str, ...]:
        """The other files that take data from a client and may import `path`, directly or not."""
        found, frontier = {path}, {path}
        while frontier:
            frontier = {one for file in frontier for one in self.importers_of(file)} - found
            found |= frontier
        return tuple(sorted(one for one in found - {path} if self._entries[one].is_web))

    def importers_of(self, path: str) -> Iterator[str]:
        """From outside its package, a module is imported through that package's name."""
        if self._importers is None:
            self._importers = {}
            for name, entry in self._entries.items():
                for word in entry.imports:
                    self._importers.setdefault(word, []).append(name)
        top = self._top(path)
        for one in self._importers.get(_module(path), ()):
            if (
                top == path
                or one.startswith(top + os.sep)
                or os.path.basename(top) in self._entries[one].imports
            ):
                yield one

    def _top(self, path: str) -> str:
        """The folder of a file's outermost package, or the file if it is in none."""
        top = path
        while top != str(self._root):
            folder = os.path.dirname(top)
            # A package's subfolder can be imported without an `__init__.py` of its own.
            upward = (folder,) if folder == str(self._root) else (folder, os.path.dirname(folder))
            if not (
                package := next((one for one in upward if os.path.join(one, PACKAGE) in self._entries), None)
            ):
                break
            top = package
        return top


def _words_in(text: str) -> frozenset[str]:
    # The same as finding `\w+`, in a third of the time.
    parts = set(text.encode(errors="replace").translate(_TO_SPACES).decode().split())
    wide = [one for one in parts if not one.isascii()]
    return frozenset(map(sys.intern, parts.difference(wide).union(re.findall(r"\w+", " ".join(wide)))))


def _module(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.basename(folder) if name == PACKAGE else name.removesuffix(".py")
