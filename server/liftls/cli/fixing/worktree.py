"""The files on disk while `fix --verify` tries fills on them."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from liftls.cli.batch import Batch
from liftls.errors import LiftlsError
from liftls.source.journal import Journal, Undone
from liftls.source.writing import replace_file
from liftls.workspace.files import SourceFile, encoded


class Unwritable(LiftlsError):
    """`is_changed` tells whether the file holds fills of ours."""

    def __init__(self, reason: str, path: Path, is_changed: bool) -> None:
        super().__init__(reason)
        self.path, self.is_changed = path, is_changed


class Worktree:
    """`journals` has one for each project's root, and `sources` each file as it was."""

    def __init__(
        self, batch: Batch, sources: Mapping[Path, SourceFile], journals: Mapping[Path, Journal]
    ) -> None:
        self._batch, self._sources, self._journals = batch, sources, journals
        # What we last wrote to each file that differs from its source.
        self._written: dict[Path, bytes] = {}
        # For each file, second and size that a cache may have seen, a hash of the bytes.
        self._versions: dict[tuple[Path, int, int], int] = {}

    def check_out(self, texts: Mapping[Path, str]) -> None:
        """Give these files their texts, and all others their old ones. Raises `Unwritable`."""
        for path in [*self._written, *(path for path in texts if path not in self._written)]:
            try:
                source = self._sources[path]
                self._write(source, encoded(source, texts[path]) if path in texts else source.data)
            except (LiftlsError, OSError) as error:
                raise Unwritable(str(error), path, path in self._written) from None

    def commit(self) -> None:
        for journal in self._journals.values():
            journal.commit()
        self._written.clear()

    def roll_back(self) -> list[Undone]:
        """Undo all that is not committed. Gives the files that could not be put back."""
        for path in list(self._written):
            with suppress(LiftlsError, OSError):  # The journal will say why.
                self._write(self._sources[path], self._sources[path].data)
        return [
            undone for journal in self._journals.values() for undone in journal.roll_back() if undone.fault
        ]

    def _write(self, source: SourceFile, data: bytes) -> None:
        path = source.path
        if data == (old := self._written.get(path, source.data)):
            return
        journal = self._journals[self._batch.projects[path].root]
        self._versions.setdefault(_version(path), hash(old))
        journal.note(path, source.data, data)
        try:
            replace_file(path, data, self._batch.boundary(path), old)
            self._written[path] = data
        finally:
            if self._written.get(path, source.data) == source.data:
                self._written.pop(path, None)
                journal.forget(path)
        # Python's bytecode and mypy's cache know a file by its size, and by its time in whole seconds.
        while self._versions.setdefault(_version(path), hash(data)) != hash(data):
            time.sleep(0.05)
            os.utime(path)


def _version(path: Path) -> tuple[Path, int, int]:
    status = path.stat()
    return path, int(status.st_mtime), status.st_size
