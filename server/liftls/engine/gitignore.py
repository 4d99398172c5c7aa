"""What `.gitignore` files, and a repository's `info/exclude`, leave out."""

from __future__ import annotations

import os
import re
from collections.abc import Container
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

_NAME = ".gitignore"


class Ignores(NamedTuple):
    """The patterns that hold in a folder, each set with the folder that it is relative to, nearest first."""

    specs: tuple[tuple[Path, GitIgnoreSpec], ...] = ()

    @staticmethod
    def above(folder: Path) -> Ignores:
        """Those from the rest of its repository. Someone who names an ignored folder wants its files."""
        upward = [folder, *folder.parents]
        top = next((n for n, one in enumerate(upward) if os.path.exists(one / ".git")), 0)
        found = Ignores()
        for n in range(top, 0, -1):
            found = found.within(upward[n], (".git", _NAME))
            if found.has(upward[n - 1], is_folder=True):
                found = Ignores()
        return found

    def within(self, folder: Path, names: Container[str]) -> Ignores:
        """Those that hold inside a subfolder, which has entries of these names."""
        specs = self.specs
        if ".git" in names and os.path.exists(folder / ".git"):  # Another repository's patterns end here.
            specs = _read(folder, folder / ".git" / "info" / "exclude")
        return Ignores((_read(folder, folder / _NAME) if _NAME in names else ()) + specs)

    def has(self, path: Path, is_folder: bool = False) -> bool:
        for base, spec in self.specs:
            verdict = spec.check_file(path.relative_to(base).as_posix() + "/" * is_folder).include
            if verdict is not None:
                return verdict
        return False


def _read(base: Path, file: Path) -> tuple[tuple[Path, GitIgnoreSpec], ...]:
    try:
        return ((base, _spec(file.read_bytes())),) if file.is_file() else ()
    except OSError:
        return ()


@lru_cache(maxsize=256)
def _spec(data: bytes) -> GitIgnoreSpec:
    patterns: list[Any] = []
    for line in data.decode("utf-8-sig", "surrogateescape").splitlines():
        with suppress(ValueError, re.error):  # Git passes over a faulty pattern too.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)
