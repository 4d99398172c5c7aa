"""What `.gitignore` files, and a repository's `info/exclude`, leave out.

pathspec will not do here: its patterns also match all that is under a folder, which git's do not, so it
misreads those that take something back.
"""

from __future__ import annotations

import os
import re
from collections.abc import Container, Sequence
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from liftls.errors import LiftlsError
from liftls.source.reading import read_file

_NAME = ".gitignore"
_CLASSES = {"alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "digit": "0-9", "lower": "a-z", "upper": "A-Z"}


class _Pattern(NamedTuple):
    # For `fnmatch`, one for each level.
    parts: tuple[str, ...]
    ignores: bool
    is_for_folders: bool


class _Spec(NamedTuple):
    """The last pattern comes first. A name that does not fit `names` matches none."""

    patterns: tuple[_Pattern, ...]
    names: re.Pattern[str]


class Ignores(NamedTuple):
    """The patterns that hold in a folder, each set with the folder that it is relative to, nearest first."""

    specs: tuple[tuple[Path, _Spec], ...] = ()

    @staticmethod
    def above(folder: Path) -> Ignores:
        """Those from the rest of its repository. Someone who names an ignored folder wants its files."""
        upward = [folder, *folder.parents]
        top = next((n for n, parent in enumerate(upward) if os.path.exists(parent / ".git")), 0)
        found = Ignores()
        for n in range(top, 0, -1):
            found = found.within(upward[n])
            if found.has(upward[n - 1], is_folder=True):
                found = Ignores()
        return found

    def within(self, folder: Path, names: Container[str] = (".git", _NAME)) -> Ignores:
        """Those that hold inside a subfolder. Knowing the `names` in it saves looking."""
        specs = self.specs
        if ".git" in names and os.path.exists(folder / ".git"):  # Another repository's patterns end here.
            specs = _read(folder, folder / ".git" / "info" / "exclude")
        return Ignores((_read(folder, folder / _NAME) if _NAME in names else ()) + specs)

    def has(self, path: Path, is_folder: bool = False) -> bool:
        for base, spec in self.specs:
            for parts, ignores, is_for_folders in spec.patterns if spec.names.match(path.name) else ():
                if (is_folder or not is_for_folders) and _matches(parts, path.parts[len(base.parts) :]):
                    return ignores
        return False


def _read(base: Path, file: Path) -> tuple[tuple[Path, _Spec], ...]:
    try:
        return ((base, _spec(read_file(file))),)
    except (OSError, LiftlsError):
        return ()


@lru_cache(maxsize=256)
def _spec(data: bytes) -> _Spec:
    lines = re.split(r"\r?\n", data.decode("utf-8-sig", "surrogateescape"))
    patterns = tuple(filter(None, map(_pattern, reversed(lines))))
    return _Spec(patterns, re.compile("|".join(translate(pattern.parts[-1]) for pattern in patterns)))


def _pattern(line: str) -> _Pattern | None:
    line = re.sub(r"(\\.)| +$", r"\1", line)
    text = line.removeprefix("!").removesuffix("/")
    if line.startswith("#") or not text:
        return None
    parts = text.removeprefix("/").split("/") if "/" in text else ["**", text.replace("**", "*")]
    return _Pattern(tuple(map(_for_fnmatch, parts)), not line.startswith("!"), line.endswith("/"))


def _for_fnmatch(part: str) -> str:
    part = re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], found[0]), part)
    return re.sub(r"\\([*?[])|\\(.)", lambda found: found[2] or f"[{found[1]}]", part.replace("[^", "[!"))


def _matches(parts: Sequence[str], names: Sequence[str]) -> bool:
    """Follows each number of names that the parts so far may have taken."""
    taken = {0}
    for number, part in enumerate(parts, 1):
        if part == "**" and taken:  # At the end it stands for what is inside, and not for the folder itself.
            taken = set(range(min(taken) + (number == len(parts)), len(names) + 1))
        else:
            taken = {at + 1 for at in taken if at < len(names) and fnmatchcase(names[at], part)}
    return len(names) in taken
