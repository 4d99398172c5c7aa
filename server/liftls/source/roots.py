"""Where a project starts, and what liftls knows about its folders by their names alone."""

from __future__ import annotations

import os
import re
from itertools import takewhile
from pathlib import Path

from liftls.source.boundary import Boundary

STATE_FOLDER = ".liftls"
MANIFEST = "pyproject.toml"
TEST_FILE = re.compile(r"(?:test_.*|.*_tests?|tests?|conftest)\.pyi?")
TEST_FOLDERS = frozenset({"test", "tests", "_tests"})


def is_marked(folder: Path) -> bool:
    return any(os.path.exists(f"{folder}{os.sep}{name}") for name in (MANIFEST, ".git", STATE_FOLDER))


def marked_root(folder: Path) -> Path | None:
    return next(filter(is_marked, (folder, *folder.parents)), None)


def create_state_folder(root: Path) -> None:
    """It keeps itself out of version control. Raises `OSError`, or `Outside` if it is a link out."""
    boundary = Boundary(root)
    folder = boundary.resolve(root / STATE_FOLDER)
    folder.mkdir(exist_ok=True)
    ignore = folder / ".gitignore"
    # A full disk may have left an empty one.
    if not os.path.lexists(ignore) or (ignore.is_file() and not ignore.lstat().st_size):
        boundary.check(ignore)
        ignore.write_text("*\n")


def nearness(path: str, other: str) -> int:
    """How many leading folders two paths share."""
    pairs = zip(path.split(os.sep), other.split(os.sep), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
