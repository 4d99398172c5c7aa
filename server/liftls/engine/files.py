"""Find, read and write source files."""

from __future__ import annotations

import difflib
import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from liftls.engine.projects import Projects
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


def python_files(folder: Path, projects: Projects, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """The files under a folder in order, without hidden folders, environments and what is excluded."""
    for current, folders, names in os.walk(folder, onerror=on_error):
        here = Path(current)
        project = projects.of(here)
        folders[:] = sorted(
            name
            for name in folders
            if not (name.startswith(".") or name in _NEVER_OURS or os.path.exists(here / name / "pyvenv.cfg"))
            and not project.excludes(here / name, is_folder=True)
        )
        yield from (
            here / name
            for name in sorted(names)
            if name.endswith(".py") and not project.excludes(here / name)
        )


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
    """Replace a file in one step, keeping its encoding, its mode and symbolic links to it.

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
    real, spare = Path(os.path.realpath(source.path)), None
    try:
        status = real.stat()
        if not status.st_mode & 0o222:
            raise LiftlsError("it was left alone, since it is read-only")
        with tempfile.NamedTemporaryFile(dir=real.parent, prefix=".liftls-", delete=False) as file:
            spare = Path(file.name)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if hasattr(os, "chown") and os.geteuid() == 0:
            os.chown(spare, status.st_uid, status.st_gid)
        shutil.copymode(real, spare)
        if real.read_bytes() != source.data:
            raise LiftlsError("it changed after it was read, so it was left alone; run the command again")
        spare.replace(real)
    except OSError as error:
        raise LiftlsError(f"it cannot be written: {error.strerror}") from None
    finally:
        if spare:
            spare.unlink(missing_ok=True)


def create_source(path: Path, text: str) -> None:
    """Write a new file in one step.

    Raises:
        LiftlsError: If something is there already, or it cannot be written.
    """
    spare = path.with_name(f".liftls-{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(spare, "xb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        os.link(spare, path)  # Unlike a rename, this never replaces a file.
    except FileExistsError:
        raise LiftlsError(
            "it exists but lacks the function, so it was left alone; paste the code in, and sync"
        ) from None
    except OSError as error:
        raise LiftlsError(f"it cannot be written: {error.strerror}") from None
    finally:
        with suppress(OSError):
            spare.unlink()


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
