"""Where a project starts, and what liftls knows about its folders by their names alone."""

from __future__ import annotations

import os
import re
from pathlib import Path

STATE_FOLDER = ".liftls"
MANIFEST = "pyproject.toml"
TEST_FILE = re.compile(r"(?:test_.*|.*_tests?|tests?|conftest)\.pyi?")


def marked_root(folder: Path) -> Path | None:
    marks = (MANIFEST, ".git", STATE_FOLDER)
    upward = (folder, *folder.parents)
    return next((one for one in upward if any(os.path.exists(one / name) for name in marks)), None)


def create_state_folder(root: Path) -> None:
    """It keeps itself out of version control. Raises `OSError`."""
    (root / STATE_FOLDER).mkdir(exist_ok=True)
    ignore = root / STATE_FOLDER / ".gitignore"
    # A full disk may have left an empty one.
    if not os.path.lexists(ignore) or not ignore.lstat().st_size:
        ignore.write_text("*\n")
