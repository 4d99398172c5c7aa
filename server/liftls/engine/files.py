"""Find, read and write source files."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from liftls.engine.projects import Projects
from liftls.model.errors import LiftlsError
from liftls.syntax.decode import decode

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


def read_source(path: Path) -> SourceFile:
    """Read and decode a file.

    Raises:
        LiftlsError: If it cannot be read, or is not text.
    """
    try:
        if path.exists() and not path.is_file():
            raise LiftlsError("it is not a regular file")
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
            f"it was left alone, since the fix cannot be written in {source.encoding}"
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
            raise LiftlsError(
                "it changed while it was being fixed, so it was left alone; run the command again"
            )
        spare.replace(real)
    except OSError as error:
        raise LiftlsError(f"it cannot be written: {error.strerror}") from None
    finally:
        if spare:
            spare.unlink(missing_ok=True)
