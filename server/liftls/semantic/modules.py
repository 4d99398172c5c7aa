"""Which of the project's files an import names, and by which name a file is imported."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.models.library import tables
from liftls.semantic.inputs import context, exists

PACKAGE = "__init__.py"
_IN_PACKAGE = os.sep + PACKAGE


class Location(NamedTuple):
    """A module's dotted name, and the folder that must be on `sys.path` for it."""

    folder: str
    name: str


def locate(path: str, root: str | None = None, is_file: Callable[[str], bool] = os.path.exists) -> Location:
    """How a file is imported: through its outermost package.

    Within the project's `root`, a folder needs no `__init__.py` if a package is around it. A file in no
    package is named from the root, or from a `src` folder; without a root, from its own folder.
    """
    folder = base = os.path.dirname(path)
    inside = os.path.join(root, "") if root else None
    is_in_package = False
    while name := os.path.basename(folder):
        if is_file(os.path.join(folder, PACKAGE)):
            base, is_in_package = os.path.dirname(folder), True
        elif not (inside and folder.startswith(inside) and name.isidentifier()) or name == "src":
            break
        elif not is_in_package:
            base = os.path.dirname(folder)
        folder = os.path.dirname(folder)
    steps = os.path.splitext(path[len(base) :])[0].strip(os.sep).split(os.sep)
    return Location(base, ".".join(steps).removesuffix(".__init__"))


def module_name(db: Database, path: str) -> str:
    """The dotted name by which a file of the project is imported."""
    return locate(path, context(db, path).root, partial(exists, db)).name


def last_name(path: str) -> str:
    """The last part of a module's dotted name."""
    return os.path.splitext(os.path.basename(path.removesuffix(_IN_PACKAGE)))[0]


def within(db: Database, folder: str, name: str) -> str | None:
    """A module or package in a folder. A package may lack its `__init__.py`."""
    base = os.path.join(folder, name)
    if not exists(db, package := os.path.join(base, PACKAGE)) and exists(db, f"{base}.py"):
        return f"{base}.py"
    return package if exists(db, package) or exists(db, base + os.sep) else None


def submodule(db: Database, path: str, name: str) -> str | None:
    return within(db, os.path.dirname(path), name) if path.endswith(_IN_PACKAGE) else None


def descend(db: Database, path: str, steps: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """The last module on a dotted name's way, and the steps that are left."""
    while steps and (inner := submodule(db, path, steps[0])):
        path, steps = inner, steps[1:]
    return path, tuple(steps)


def deepest(db: Database, path: str, steps: Sequence[str]) -> str:
    return descend(db, path, steps)[0]


class _Start(NamedTuple):
    """All that an absolute import depends on, so the files of a folder share their searches."""

    folder: str
    root: str | None


def _start_of(db: Database, path: str) -> _Start:
    return _Start(os.path.dirname(path), context(db, path).root)


def search_folders(db: Database, path: str) -> tuple[str, ...]:
    """Where a file's absolute imports may lie, nearest first. Inside a package is the last resort."""
    return _search_folders(db, _start_of(db, path))


@Query
def _search_folders(db: Database, start: _Start) -> tuple[str, ...]:
    root, folders = start.root, [start.folder]
    while root and folders[-1].startswith(root) and folders[-1] != os.path.dirname(folders[-1]):
        folders.append(os.path.dirname(folders[-1]))
    if not root or len(folders) == 1:
        return ()
    # The root's own parent counts only if the root is a package.
    if not exists(db, os.path.join(root, PACKAGE)):
        folders.pop()
    folders.append(os.path.join(root, "src"))
    return tuple(sorted(folders, key=lambda folder: exists(db, os.path.join(folder, PACKAGE))))


@Query
def imported(db: Database, wanted: tuple[str, str]) -> tuple[str, tuple[str, ...]] | None:
    """For a file and a dotted name that it imports: the module where that starts, and the rest of it."""
    path, target = wanted
    dots = len(target) - len(target.lstrip("."))
    steps = tuple(filter(None, target.split(".")))
    if dots:
        for _ in range(dots):
            path = os.path.dirname(path)
        return (os.path.join(path, PACKAGE), steps) if context(db, wanted[0]).root else None
    if not steps or steps[0] in sys.stdlib_module_names:
        return None
    # A module that imports its own name means a library, but a package may import from itself.
    is_package = os.path.basename(path) == PACKAGE and len(steps) > 1
    found = [file for file in _candidates(db, (_start_of(db, path), steps[0])) if file != path or is_package]
    real = (file for file in found if exists(db, file))
    # A bare folder counts only if it has the module that is asked for.
    bare = (file for file in found if len(steps) == 1 or submodule(db, file, steps[1]))
    module = next(real, None) or next(bare, None)
    return (module, steps[1:]) if module else None


@Query
def _candidates(db: Database, wanted: tuple[_Start, str]) -> tuple[str, ...]:
    """The project's modules that importing a top-level name may find, nearest first."""
    start, name = wanted
    found = tuple(filter(None, (within(db, folder, name) for folder in _search_folders(db, start))))
    # A project's own `jwt.py` is no reason to forget what we know of the library.
    is_library = (
        found and not is_inside(db, os.path.join(start.folder, PACKAGE), name) and name in tables().names
    )
    return () if is_library else found


def imported_file(db: Database, path: str, target: str) -> tuple[str, tuple[str, ...]] | None:
    """The last of the project's modules that a dotted name leads through, and the rest of the name."""
    found = imported(db, (path, target))
    return found and descend(db, *found)


def has_top_level(db: Database, path: str, name: str) -> bool:
    """Whether a module of that name lies beside a file's outermost package, or beside the file if in none."""
    found = within(db, os.path.dirname(top_package(db, path) or path), name)
    return found is not None and exists(db, found)


def is_inside(db: Database, path: str, package: str) -> bool:
    """Whether a file is part of a top-level package of that name."""
    top = top_package(db, path)
    return top is not None and os.path.basename(top) == package


def top_package(db: Database, path: str) -> str | None:
    """The folder of the outermost package that a file is in."""
    found, folder = None, os.path.dirname(path)
    while folder != found and exists(db, os.path.join(folder, PACKAGE)):
        found, folder = folder, os.path.dirname(folder)
    return found


def spellings(path: str, name: str) -> list[str]:
    """The dotted names by which a definition could be imported."""
    parts = [*path.removesuffix(".py").removesuffix(os.sep + "__init__").split(os.sep), name]
    return [".".join(parts[start:]) for start in range(1, len(parts) - 1)]
