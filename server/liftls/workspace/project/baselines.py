"""A project's baseline: which holes it accepts in a file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from unicodedata import normalize

from liftls.workspace.project.named import FileVersion, parsed, version_of

DEFAULT_NAME = "liftls-baseline.json"


class Baseline:
    """Paths in it start from `root`, that of the project around it, or else from a file's own root."""

    def __init__(self, path: Path, root: Path | None) -> None:
        self.version: FileVersion = version_of(path)
        self.root = root
        self._by_name: dict[str, Counter[str]] = {}

    def load(self) -> None:
        """Raises `LiftlsError` with the reason if the file cannot be used."""
        from liftls.formats.baseline import read_baseline

        for entry, count in parsed(self.version, read_baseline).items():
            self._by_name.setdefault(entry.path, Counter())[entry.fingerprint] += count

    def name_of(self, path: Path, own_root: Path) -> str:
        root = next(
            (folder for folder in (self.root, own_root) if folder and path.is_relative_to(folder)), None
        )
        # macOS spells an accent as a character of its own.
        return normalize("NFC", (path.relative_to(root) if root else path).as_posix())

    def accepted(self, path: Path, own_root: Path) -> Mapping[str, int] | None:
        return self._by_name.get(self.name_of(path, own_root)) if self._by_name else None
