"""Find the custom detectors that installed packages offer, without running the project's own files."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

GROUP = "liftls.detectors"
# How the message about a detector that raised begins.
FAILED = "The custom detector"


class EntryPoint(NamedTuple):
    """An installed detector. `target` is `module:name`, and `file` is where the package says so."""

    code: str
    target: str
    file: Path


def offers() -> list[EntryPoint]:
    """The installed detectors. `importlib.metadata` is slower, and reads a checkout's `.egg-info` too."""
    found: dict[tuple[str, str], EntryPoint] = {}
    for file in (file for folder in _package_folders() for file in _declarations(folder)):
        section = ""
        with suppress(OSError), open(file, encoding="utf-8", errors="replace") as lines:
            for line in map(str.strip, lines):
                if line.startswith("["):
                    section = line.strip("[] ")
                elif section == GROUP and "=" in line and not line.startswith(("#", ";")):
                    code, target = (part.strip() for part in line.split("=", 1))
                    found.setdefault((code, target), EntryPoint(code, target, Path(file)))
    return sorted(found.values())


@contextmanager
def isolated() -> Iterator[None]:
    """Run a detector's code so that it cannot import from the working folder, or spoil our output."""
    path, sys.path = sys.path, _package_folders()
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.path = path


def _package_folders() -> list[str]:
    """The folders on `sys.path` without the working folder, which `python -m` adds."""
    try:
        here = os.getcwd()
    except OSError:
        here = ""
    return [folder for folder in sys.path if os.path.isabs(folder) and os.path.normpath(folder) != here]


def _declarations(folder: str) -> list[str]:
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    return [os.path.join(folder, name, "entry_points.txt") for name in names if name.endswith(".dist-info")]
