"""Which files take data from a client, and who imports whom, judged from their text without parsing it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from liftls.analysis.taint.entries import web_words
from liftls.engine.files import Stamp, python_files, read_source, stamp_of
from liftls.engine.projects import Projects
from liftls.model.errors import LiftlsError

MOST_FILES = 50_000
_FARTHEST = 4
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+[\w.]+[ \t]+)?import\b(?:[ \t]*\([^)]*|.*)", re.MULTILINE)
_HANDLER = re.compile(r"http\.server\.(\w+Handler)")
_REQUEST = re.compile(r"\brequest\.(\w+)")


class _Entry(NamedTuple):
    stamp: Stamp
    imports: frozenset[str]
    is_web: bool


class Index:
    """The files under one project's root."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._entries: dict[str, _Entry] = {}
        self._importers: dict[str, list[str]] | None = None

    def update(self, projects: Projects) -> Iterator[None]:
        """Read the files that are new or have changed, in steps."""
        seen = set()
        for path in islice(python_files(self._root, projects, lambda _: None), MOST_FILES):
            seen.add(name := str(path))
            known = self._entries.get(name)
            if not known or known.stamp != stamp_of(name):
                try:
                    self.note(projects, name, read_source(path).text)
                except LiftlsError:
                    seen.remove(name)
            yield
        for name in [name for name, one in self._entries.items() if name not in seen and one.stamp]:
            del self._entries[name]
            self._importers = None

    def note(self, projects: Projects, path: str, text: str) -> None:
        imports = frozenset(re.findall(r"\w+", " ".join(_IMPORT.findall(text) + _HANDLER.findall(text))))
        context = projects.of(Path(path).parent).context(Path(path))
        modules, attributes = web_words(context.models)
        is_web = not (modules.isdisjoint(imports) and attributes.isdisjoint(_REQUEST.findall(text)))
        new = _Entry(stamp_of(path), imports, is_web and not context.is_test)
        if self._entries.get(path, ())[1:] != new[1:]:
            self._importers = None
        self._entries[path] = new

    def web_files_above(self, path: str) -> tuple[str, ...]:
        """The other files that take data from a client and may import `path`, directly or not."""
        if self._importers is None:
            self._importers = {}
            for name, entry in self._entries.items():
                for word in entry.imports:
                    self._importers.setdefault(word, []).append(name)
        found, frontier = {path}, {path}
        for _ in range(_FARTHEST):
            frontier = {one for file in frontier for one in self._importers_of(file)} - found
            found |= frontier
        return tuple(sorted(one for one in found - {path} if self._entries[one].is_web))

    def _importers_of(self, path: str) -> Iterator[str]:
        """From outside its package, a module is imported through that package's name."""
        assert self._importers is not None
        top = path
        while os.path.join(os.path.dirname(top), "__init__.py") in self._entries and top != str(self._root):
            top = os.path.dirname(top)
        for one in self._importers.get(_module(path), ()):
            if (
                top == path
                or one.startswith(top + os.sep)
                or os.path.basename(top) in self._entries[one].imports
            ):
                yield one


def _module(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.basename(folder) if name == "__init__.py" else name.removesuffix(".py")
