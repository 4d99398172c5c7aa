"""Find, read and write source files."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from liftls.errors import LiftlsError
from liftls.source.boundary import Boundary
from liftls.source.gitignore import Ignores
from liftls.source.reading import read_file
from liftls.source.roots import marked_root
from liftls.source.writing import create_file, replace_file
from liftls.workspace.filetypes import NOTEBOOK, NotPython, check_suffix, decode_python
from liftls.workspace.project.projects import Project, Projects

Stamp = tuple[int, int, int] | None

_NEVER_OURS = {"__pycache__", "node_modules", "site-packages"}
_UNREAD = {".ipynb": NOTEBOOK, ".pyw": "a .pyw file is read only if it is named"}


class SourceFile(NamedTuple):
    path: Path
    data: bytes
    text: str
    encoding: str


def files_under(
    folder: Path,
    projects: Projects,
    on_error: Callable[[OSError], None],
    heeds_git: bool = True,
    on_unread: Callable[[Path, str], None] | None = None,
    suffixes: tuple[str, ...] = (".py",),
) -> Iterator[Path]:
    """A folder's files in order, without hidden folders, environments, and what is excluded or ignored.

    `on_unread` is told, with the reason, of other code that is there and is passed over.
    """
    inherited = {folder: Ignores.above(folder)}
    for current, folders, names in os.walk(folder, onerror=on_error):
        here = Path(current)
        project, above = projects.of(here), inherited.pop(here)
        ignores = above.within(here, [*names, *folders]) if heeds_git else Ignores()
        folders[:] = sorted(name for name in folders if _is_taken(here / name, True, project, ignores))
        inherited |= {here / name: ignores for name in folders}
        files = (here / name for name in sorted(names) if name.endswith(suffixes))
        yield from (file for file in files if _is_taken(file, False, project, ignores))
        if on_unread:
            for path in (here / name for name in sorted(names) if name.endswith(tuple(_UNREAD))):
                if _is_taken(path, False, project, ignores):
                    on_unread(path, _UNREAD["." + path.name.rpartition(".")[2]])
            for path in filter(os.path.islink, (here / name for name in folders)):
                if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
                    on_unread(path, "it is a link to a folder elsewhere, which is read only if it is named")


def is_reached(root: Path, path: Path, projects: Projects, is_folder: bool = False) -> bool:
    """Whether `files_under` of a folder would come to a path, which need not exist."""
    if not path.is_relative_to(root) or not (is_folder or path.suffix == ".py"):
        return False
    here, ignores = root, Ignores.above(root)
    for name in path.relative_to(root).parts:
        ignores = ignores.within(here)
        if not _is_taken(here / name, is_folder or here / name != path, projects.of(here), ignores):
            return False
        here /= name
    return True


def _is_taken(path: Path, is_folder: bool, project: Project, ignores: Ignores) -> bool:
    if is_folder and (path.name.startswith(".") or path.name in _NEVER_OURS or _is_environment(path)):
        return False
    return not (project.excludes(path, is_folder) or ignores.has(path, is_folder))


def _is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def stamp_of(path: str | Path) -> Stamp:
    """Something that changes when a file does. None if it cannot be seen."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def read_source(path: Path) -> SourceFile:
    """Read and decode a file.

    Raises:
        LiftlsError: If it cannot be read, is too large, or is not Python source.
    """
    check_suffix(path)
    try:
        data = read_file(path)
    except OSError as error:
        raise LiftlsError(f"it cannot be read: {error.strerror}") from None
    return SourceFile(path, data, *decode_python(path, data))


def check_python(path: Path) -> None:
    """Raises `NotPython`, naming the file, if it is of another kind. Other faults are left for its reader."""
    try:
        read_source(path)
    except NotPython as error:
        raise NotPython(f"{path}: {error}.") from None
    except LiftlsError:
        pass


def write_source(source: SourceFile, text: str, boundary: Boundary | None = None) -> None:
    """Replace a file's text, keeping its encoding, its mode and the links to it.

    Raises:
        LiftlsError: If that cannot be done without loss, or within the boundary, which by default is the
            file's project. The file is then as it was.
    """
    replace_file(source.path, encoded(source, text), boundary or _project_of(source.path), source.data)


def _project_of(path: Path) -> Boundary:
    return Boundary(marked_root(path.parent) or path.parent)


def encoded(source: SourceFile, text: str) -> bytes:
    """A new text in the file's encoding. Raises `LiftlsError` if that would lose anything."""
    try:
        if source.text.encode(source.encoding) != source.data:
            raise LiftlsError(
                f"it was left alone, since writing it as {source.encoding} would alter other bytes"
            )
        return text.encode(source.encoding)
    except UnicodeError:
        raise LiftlsError(
            f"it was left alone, since the new text cannot be written in {source.encoding}"
        ) from None


def create_source(path: Path, text: str, boundary: Boundary | None = None) -> None:
    """Write a new file in one step.

    Raises:
        LiftlsError: If something is there already, or it cannot be written within the boundary.
    """
    if os.path.lexists(path):
        raise LiftlsError(
            "it exists but lacks the function, so it was left alone; paste the code in, and sync"
        )
    create_file(path, text.encode(), boundary or _project_of(path))


def patch(source: SourceFile, text: str, path: str) -> bytes:
    """A unified diff of the file's own bytes, which `patch -p1` and `git apply` accept."""
    old, new = (
        re.findall(rb"[^\n]*\n|[^\n]+", data)
        for data in (source.data, text.encode(source.encoding, "replace"))
    )
    names = (f"{side}/{path}".encode(errors="surrogateescape") for side in "ab")
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, next(names), next(names))
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines
    )
