"""The project index: which files have an identifier or a word, and who imports whom, without parsing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from heapq import nsmallest
from itertools import islice
from pathlib import Path
from types import MappingProxyType
from typing import Any

from liftls.db.queries import Probe
from liftls.errors import LiftlsError
from liftls.semantic import inputs
from liftls.semantic.index.identifiers import introspection_words, summarised
from liftls.semantic.inputs import MOST_FILES_SEARCHED, Introspection
from liftls.semantic.modules import PACKAGE
from liftls.workspace.cache.store import Cache
from liftls.workspace.files import Stamp, files_under, is_reached, read_source, stamp_of
from liftls.workspace.index.changes import Changes
from liftls.workspace.index.entries import Entries, Entry, scan
from liftls.workspace.index.imports import ImportGraph, import_of
from liftls.workspace.project.projects import Projects

MOST_FILES = 50_000
# `files_near` and `files_near_with` give at most so many.
_FILES_PER_WORD = 12
_FILES_PER_IDENTIFIER = 4

# The probes that an index answers, each with how it does. A key is a path, or a path and a word.
SEARCHES: Mapping[Probe[Any, Any], Callable[..., object]] = {
    inputs.introspection: lambda index, path: index.introspection(),
    inputs.files_near: lambda index, path, word: index.files_near(path, word),
    inputs.files_near_with: lambda index, path, word: index.files_near_with(path, word),
    inputs.all_files_with: lambda index, path, word: index.all_files_with(path, word),
    inputs.files_with: lambda index, path, word: index.files_with(path, word),
}


def search_terms(key: str | tuple[str, ...]) -> tuple[str, ...]:
    return (key,) if isinstance(key, str) else key


def indexed_files(root: Path, projects: Projects) -> Iterator[str]:
    return map(str, islice(files_under(root, projects, lambda _: None), MOST_FILES))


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
    """The files under one project's root. `texts` stand in for some.

    With a `cache`, the first `update` scans only the files whose text differs from that of the last run.
    """

    def __init__(
        self, root: Path, texts: Mapping[str, str] = MappingProxyType({}), cache: Cache | None = None
    ) -> None:
        self._root, self._texts, self._cache = root, texts, cache
        # The files at the last update, each as it was before it was read.
        self.stamps: dict[str, Stamp] = {}
        self.scans = 0
        self._is_complete = False
        self._entries = Entries()
        self._graph = ImportGraph(str(root), self._entries)
        self._projects: Projects | None = None
        self._introspection: Introspection | None = None
        self._news = Changes()

    def update(self, projects: Projects) -> Iterator[None]:
        """Read the files that are new or have changed, in steps."""
        cache, name = self._cache, f"index\0{self._root}"
        if cache and not self._projects:
            for path, fields in (cache.get(name) or {}).items():
                self._entries.put(path, Entry(*fields))
        self._projects, stamps = projects, {}
        for path in indexed_files(self._root, projects):
            stamps[path] = stamp_of(path)
            if not stamps[path] or stamps[path] != self.stamps.get(path):
                self.reread(path)
            yield
        for path in self._entries.keys() - stamps.keys():
            # An editor's file that was never saved stays.
            if not self._is_complete or path in self.stamps or os.path.exists(path):
                self._put(path, None)
        self.stamps, self._is_complete = stamps, True
        if cache and self.scans:
            cache.put(name, self._entries)
        self._cache = None

    def reread(self, path: str) -> None:
        """Take a file as the disk has it."""
        try:
            self.note(path, self._texts[path] if path in self._texts else read_source(Path(path)).text)
        except LiftlsError:
            self._put(path, None)

    def note(self, path: str, text: str) -> None:
        old = self._entries.get(path)
        if (new := scan(text, old)) is not old:
            self.scans += 1
            self._put(path, new)

    def takes(self, projects: Projects, path: str) -> bool:
        return path in self._entries or is_reached(self._root, Path(path), projects)

    def take_news(self) -> Changes:
        """What has changed since the last call. Before the end of the first update, nothing has."""
        news, self._news = self._news, Changes()
        return news

    def all_files_with(self, path: str, identifier: str) -> tuple[str, ...]:
        return tuple(sorted([file for file in self._entries.files_with(identifier) if file != path]))

    def files_with(self, path: str, identifier: str) -> tuple[str, ...]:
        importers = set(self._entries.files_with(import_of(path)))
        ranked = [
            (file not in importers, file) for file in self._entries.files_with(identifier) if file != path
        ]
        return tuple([file for _, file in nsmallest(MOST_FILES_SEARCHED + 1, ranked)])

    def files_near(self, path: str, word: str) -> tuple[str, ...]:
        words = self._entries.words
        return tuple(
            islice((file for file in self._graph.neighbours(path) if word in words[file]), _FILES_PER_WORD)
        )

    def files_near_with(self, path: str, identifier: str) -> tuple[str, ...]:
        others = [file for file in self._entries.files_with(identifier) if file != path]
        ranks = self._graph.neighbours(path) if others else {}
        return tuple(sorted(ranks.keys() & others, key=ranks.__getitem__)[:_FILES_PER_IDENTIFIER])

    def introspection(self) -> Introspection:
        if self._introspection is None:
            by_file: dict[str, set[str]] = {}
            for word in introspection_words():
                for file in self._entries.files_with(word):
                    by_file.setdefault(file, set()).add(word)
            self._introspection = summarised(
                [found for file, found in by_file.items() if not self._is_test(file)]
            )
        return self._introspection

    def words_of(self, path: str) -> frozenset[str]:
        return self._entries.words[path]

    def importers_of(self, path: str) -> list[str]:
        return self._graph.importers(path)

    def in_related_order(self, paths: Sequence[str]) -> list[str]:
        return self._graph.in_related_order(paths)

    def _is_test(self, path: str) -> bool:
        assert self._projects
        return self._projects.of(Path(path).parent).context(Path(path)).is_test

    def _put(self, path: str, entry: Entry | None) -> None:
        if self._is_complete:
            changes = Changes.between(self._entries.get(path), entry)
            self._news.add(changes)
            if changes.has_moved:
                self._graph = ImportGraph(str(self._root), self._entries)
            if changes.affect(inputs.introspection, path):
                self._introspection = None
        self._entries.put(path, entry)
