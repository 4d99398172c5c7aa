"""Keep writes inside a project, wherever its links and settings point."""

from __future__ import annotations

import os
import stat
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from liftls.errors import LiftlsError
from liftls.source.reading import check_regular

_SQLITE_SIDE_FILES = ("-journal", "-wal", "-shm")


class Outside(LiftlsError):
    """A write would change something outside the project."""


class Boundary:
    """Where writes may go: a project's root, and the files and folders that the user has named."""

    def __init__(self, *places: Path) -> None:
        self._places = {Path(os.path.realpath(place)) for place in places}

    def resolve(self, path: Path) -> Path:
        """The real path, which need not exist. Raises `Outside` if it is not inside."""
        real = Path(os.path.realpath(path))
        for place in (real, *real.parents):
            if place in self._places:
                return real
            # git runs and obeys what is in there, and a clone never supplies it.
            if place.name.lower() == ".git":
                raise Outside(f"it leads to {real}, which belongs to git")
        raise Outside(f"it leads to {real}, outside the project")

    def check(self, path: Path) -> None:
        """Raises `Outside` if writing to the path would change a file that has a name outside."""
        real = self.resolve(path)
        try:
            status = real.stat()
        except OSError:  # The write will create it, or say what is wrong.
            return
        is_shared = stat.S_ISREG(status.st_mode) and status.st_nlink > 1 and real not in self._places
        if is_shared and self._names[status.st_dev, status.st_ino] < status.st_nlink:
            raise Outside("it has a hard link outside the project, which would change too")

    def check_database(self, file: Path, writing: bool) -> None:
        """SQLite may write even to read, when it recovers from a crash. Raises `LiftlsError`."""
        real = self.resolve(file)
        if writing:
            self.check(file)
        with suppress(OSError):
            check_regular(real)
        for suffix in _SQLITE_SIDE_FILES:
            with suppress(OSError):
                status = os.lstat(f"{real}{suffix}")
                if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
                    raise Outside(f"{real.name}{suffix} beside it is a link, or not a regular file")

    @cached_property
    def _names(self) -> Counter[tuple[int, int]]:
        """How many names each file with hard links has inside."""
        paths = {
            os.path.join(folder, name)
            for place in self._places
            for folder, _, names in os.walk(place)
            for name in names
        }
        counts = Counter[tuple[int, int]]()
        for path in paths:
            with suppress(OSError):
                if (status := os.lstat(path)).st_nlink > 1:
                    counts[status.st_dev, status.st_ino] += 1
        return counts
