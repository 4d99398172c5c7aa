"""Which files may import which, judged by the names in their imports, and so which are near one another."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import chain

from liftls.semantic.modules import PACKAGE
from liftls.workspace.index.entries import Entries

# A file's neighbours hold at most so many blocks of text.
_NEIGHBOUR_BLOCKS = 300
# Files in no package are taken to belong together if their folder has no more than so many.
_FEW = 30


def import_of(path: str) -> str:
    """The identifier that a file has if it imports this one."""
    folder, name = os.path.split(path)
    return f"import {os.path.basename(folder) if name == PACKAGE else name.removesuffix('.py')}"


class ImportGraph:
    """It holds until a file is added or removed, or changes its imports or its size."""

    def __init__(self, root: str, entries: Entries) -> None:
        self._root, self._entries = root, entries
        self.neighbours = cache(self._neighbours)
        self._package_of, self._users_of = cache(self._outermost_package), cache(self._users)

    def importers(self, path: str) -> list[str]:
        """From outside its package, a module is imported through that package's name."""
        found, package = self._entries.files_with(import_of(path)), self._package_of(os.path.dirname(path))
        if not package:
            return sorted(found)
        users = self._users_of(package)
        return sorted([file for file in found if file in users or file.startswith(package + os.sep)])

    def in_related_order(self, paths: Sequence[str]) -> list[str]:
        """Some files, with packages that import one another side by side."""
        groups: dict[str, list[str]] = {}
        for path in paths:
            groups.setdefault(self._package_of(folder := os.path.dirname(path)) or folder, []).append(path)
        by_name = {os.path.basename(group): group for group in groups}
        links = {group: Counter[str]() for group in groups}
        for group, files in groups.items() if len(groups) > 1 else ():
            imported = sorted(name for file in files for name in self._entries.imported_by(file))
            for other in (by_name[name] for name in imported if by_name.get(name, group) != group):
                links[group][other] += 1
                links[other][group] += 1
        # A chain starts at a loose end, and goes on to the closest of the rest.
        left = dict.fromkeys(sorted(groups, key=lambda group: links[group].total()))
        order, near = list[str](), Counter[str]()
        while left:
            group = next((other for other, _ in near.most_common() if other in left), next(iter(left)))
            del left[group]
            order += groups[group]
            near = links[group]
        return order

    def _neighbours(self, path: str) -> dict[str, int]:
        """With their ranks: its importers, its imports, the rest of its package, and who imports that."""
        folder, importers = os.path.dirname(path), set(self.importers(path))
        package = self._package_of(folder)
        inside = (package or folder) + os.sep
        named = (
            file for name in self._entries.imported_by(path) for file in self._named.get(f"import {name}", ())
        )
        imported = {file for file in named if file.startswith(inside)}
        linked = sorted(
            importers | imported,
            key=lambda file: (file not in importers, file not in imported, _distance(folder, file), file),
        )
        if package:
            users = self._users_of(package)
            farther = (file for file in self._outward(folder) if file.startswith(inside) or file in users)
        else:
            beside = self._files_in.get(folder, [])
            farther = (file for file in sorted(beside) if len(beside) <= _FEW)
        found, room = dict[str, int](), _NEIGHBOUR_BLOCKS
        for file in chain(linked, farther):
            if file != path and file not in found and (blocks := self._entries[file].blocks) <= room:
                found[file] = len(found)
                if not (room := room - blocks):
                    break
        return found

    def _outward(self, folder: str) -> Iterator[str]:
        """All files, by the number of folders that lie between them and this one."""
        seen, ring = {folder}, {folder}
        while ring:
            yield from sorted([file for near in ring for file in self._files_in.get(near, ())])
            ring = {other for near in ring for other in self._adjacent.get(near, ())} - seen
            seen |= ring

    def _users(self, package: str) -> frozenset[str]:
        return frozenset(self._entries.files_with(import_of(os.path.join(package, PACKAGE))))

    def _outermost_package(self, folder: str) -> str | None:
        """The folder of the outermost package that a folder is, or is in."""
        # A package's subfolder can be imported without an `__init__.py` of its own.
        for near in (folder,) if folder == self._root else (folder, os.path.dirname(folder)):
            if os.path.join(near, PACKAGE) in self._entries:
                return near if near == self._root else self._package_of(os.path.dirname(near)) or near
        return None

    @cached_property
    def _named(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._entries:
            found.setdefault(import_of(path), []).append(path)
        return found

    @cached_property
    def _files_in(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._entries:
            found.setdefault(os.path.dirname(path), []).append(path)
        return found

    @cached_property
    def _adjacent(self) -> dict[str, set[str]]:
        """For each folder, its parent and its subfolders."""
        found: dict[str, set[str]] = {}
        for folder in self._files_in:
            while folder not in (self._root, parent := os.path.dirname(folder)):
                found.setdefault(folder, set()).add(parent)
                found.setdefault(parent, set()).add(folder)
                folder = parent
        return found


def _distance(folder: str, file: str) -> int:
    """How many steps up and down lead from a folder to that of a file."""
    here, there = folder.split(os.sep), file.split(os.sep)[:-1]
    shared = next(
        (n for n, (ours, theirs) in enumerate(zip(here, there, strict=False)) if ours != theirs), None
    )
    return abs(len(here) - len(there)) if shared is None else len(here) + len(there) - 2 * shared
