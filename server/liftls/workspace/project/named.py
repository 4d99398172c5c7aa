"""Files that settings name and that may be large, so that each version is read only once."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from liftls.errors import LiftlsError
from liftls.formats.decoding import MAX_DOCUMENT
from liftls.source.reading import read_file

T = TypeVar("T")


class FileVersion(NamedTuple):
    path: Path
    status: tuple[int, int, int, int] | None

    @property
    def written(self) -> int:
        return self.status[0] if self.status else 0


def version_of(path: Path) -> FileVersion:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return FileVersion(path, None)
    return FileVersion(path, (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))


def parsed(version: FileVersion, parse: Callable[[bytes], T]) -> T:
    """The result is shared, so do not change it. Raises `LiftlsError` with the reason."""
    return cast(T, _parsed(version, parse))


@lru_cache(maxsize=16)
def _parsed(version: FileVersion, parse: Callable[[bytes], object]) -> object:
    try:
        data = read_file(version.path, MAX_DOCUMENT)
    except (FileNotFoundError, ValueError):
        raise LiftlsError("there is no such file") from None
    except OSError as error:
        raise LiftlsError(f"it cannot be read: {error.strerror}") from None
    return parse(data)
