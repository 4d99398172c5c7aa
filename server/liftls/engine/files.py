"""Find, read and write source files."""

from __future__ import annotations

import difflib
import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from liftls.engine.gitignore import Ignores
from liftls.engine.projects import Project, Projects
from liftls.engine.writing import create_file, replace_file
from liftls.model.errors import LiftlsError
from liftls.syntax.decode import decode
from liftls.syntax.limits import FILE_TOO_LARGE, MAX_FILE

Stamp = tuple[int, int, int] | None

_NEVER_OURS = {"__pycache__", "node_modules", "site-packages"}


class SourceFile(NamedTuple):
    path: Path
    data: bytes
    text: str
    encoding: str


def python_files(
    folder: Path, projects: Projects, on_error: Callable[[OSError], None], heeds_git: bool = True
) -> Iterator[Path]:
    """A folder's files in order, without hidden folders, environments, and what is excluded or ignored."""
    inherited = {folder: Ignores.above(folder)}
    for current, folders, names in os.walk(folder, onerror=on_error):
        here = Path(current)
        project, above = projects.of(here), inherited.pop(here)
        ignores = above.within(here, [*names, *folders]) if heeds_git else Ignores()
        folders[:] = sorted(name for name in folders if _is_taken(here / name, True, project, ignores))
        inherited |= {here / name: ignores for name in folders}
        files = (here / name for name in sorted(names) if name.endswith(".py"))
        yield from (one for one in files if _is_taken(one, False, project, ignores))


def is_reached(root: Path, path: Path, projects: Projects, is_folder: bool = False) -> bool:
    """Whether `python_files` of a folder would come to a path, which need not exist."""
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
        LiftlsError: If it cannot be read, is too large, or is not text.
    """
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise LiftlsError("it is not a regular file")
        if status.st_size > MAX_FILE:
            raise LiftlsError(FILE_TOO_LARGE)
        data = path.read_bytes()
    except OSError as error:
        raise LiftlsError(f"it cannot be read: {error.strerror}") from None
    return SourceFile(path, data, *decode(data))


def write_source(source: SourceFile, text: str) -> None:
    """Replace a file's text, keeping its encoding, its mode and the links to it.

    Raises:
        LiftlsError: If that cannot be done without loss; the file is then as it was.
    """
    try:
        if source.text.encode(source.encoding) != source.data:
            raise LiftlsError(
                f"it was left alone, since writing it as {source.encoding} would alter other bytes"
            )
        data = text.encode(source.encoding)
    except UnicodeError:
        raise LiftlsError(
            f"it was left alone, since the new text cannot be written in {source.encoding}"
        ) from None
    replace_file(source.path, data, source.data)


def create_source(path: Path, text: str) -> None:
    """Write a new file in one step.

    Raises:
        LiftlsError: If something is there already, or it cannot be written.
    """
    if os.path.lexists(path):
        raise LiftlsError(
            "it exists but lacks the function, so it was left alone; paste the code in, and sync"
        )
    create_file(path, text.encode())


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
