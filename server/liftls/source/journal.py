"""The old texts of files that hold unverified fills, so that even a killed run can be undone.

It is a SQLite file for each project, in the user's state folder, where no project can plant one.
Its lock tells a run that is going on from one that was killed.
"""

from __future__ import annotations

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from liftls.errors import LiftlsError
from liftls.source.boundary import Boundary
from liftls.source.reading import read_file
from liftls.source.writing import replace_file

_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS originals (path BLOB PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS writes (path BLOB, digest TEXT, PRIMARY KEY (path, digest));
    COMMIT;
"""


class Undone(NamedTuple):
    """A file that was put back, or else `fault` says why not, and where its old text is."""

    path: Path
    fault: str | None


def journal_file(root: Path) -> Path:
    name = _digest(os.fsencode(os.path.realpath(root)))
    return user_state_path("liftls", appauthor=False) / "fix" / f"{name}.db"


class Journal:
    """It holds its lock until `close`. Its methods raise `LiftlsError` if it cannot be used."""

    def __init__(self, root: Path) -> None:
        self._root, self._file = root, journal_file(root)
        with self._explained():
            self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._file, timeout=0)
            self._connection.executescript(_SCHEMA)

    def note(self, path: Path, original: bytes, new: bytes) -> None:
        """Call this before the file is written."""
        name = os.fsencode(os.path.realpath(path))
        with self._explained(), self._connection as connection:
            connection.execute("INSERT OR IGNORE INTO originals VALUES (?, ?)", (name, original))
            connection.execute("INSERT OR IGNORE INTO writes VALUES (?, ?)", (name, _digest(new)))

    def forget(self, path: Path) -> None:
        """For a file that has its old text again."""
        with self._explained(), self._connection as connection:
            connection.execute("DELETE FROM originals WHERE path = ?", (os.fsencode(os.path.realpath(path)),))

    def commit(self) -> None:
        """The files stay as they are now."""
        with self._explained(), self._connection as connection:
            connection.execute("DELETE FROM originals")
            connection.execute("DELETE FROM writes")

    def roll_back(self) -> list[Undone]:
        """Put back each file that is as we wrote it. One that someone has edited since stays."""
        with self._explained():
            originals = self._connection.execute("SELECT path, data FROM originals").fetchall()
            writes = set(self._connection.execute("SELECT path, digest FROM writes"))
            results = []
            for name, original in originals:
                path = Path(os.fsdecode(name))
                try:
                    if (current := read_file(path)) == original:
                        continue
                    if (name, _digest(current)) not in writes:
                        raise LiftlsError("it was edited meanwhile")
                    replace_file(path, original, Boundary(path), current)
                    results.append(Undone(path, None))
                except (LiftlsError, OSError) as error:
                    copy = self._file.with_name(f"{_digest(original)[:8]}-{path.name}")
                    copy.write_bytes(original)
                    why = f"{getattr(error, 'strerror', error)}, so it may hold unverified fills"
                    results.append(Undone(path, f"{why}; its old text is in {copy}"))
        self.commit()
        return results

    def close(self) -> None:
        """The file goes, unless something is still to be rolled back."""
        with self._explained():
            is_empty = not self._connection.execute("SELECT 1 FROM originals").fetchone()
            self._connection.close()
        if is_empty:
            with suppress(OSError):
                self._file.unlink()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise LiftlsError(f"`liftls fix --verify` is running in {self._root}; wait for it") from None
            raise LiftlsError(
                f"the old texts cannot be kept in {self._file}: {getattr(error, 'strerror', error)}"
            ) from None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
