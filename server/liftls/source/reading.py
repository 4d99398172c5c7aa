"""Read a project's file without waiting on a pipe or reading a device for ever."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from liftls.errors import LiftlsError

MAX_FILE = 16_000_000


def too_large(limit: int) -> str:
    return f"it is larger than {limit // 10**6} MB, the limit for one file"


def check_regular(path: str | Path) -> None:
    """Raises `LiftlsError` for a folder, a pipe or a device, and `OSError` if nothing is there."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise LiftlsError("it is not a regular file")


def read_file(path: Path, limit: int = MAX_FILE) -> bytes:
    """The bytes of a regular file.

    Raises:
        LiftlsError: With the reason, if it is not a regular file or has more than `limit` bytes.
        OSError: If it cannot be read.
    """
    check_regular(path)
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > limit:
            raise LiftlsError(too_large(limit))
        # Files in /proc pass for regular and empty, and some of them never end.
        return file.read(size)
