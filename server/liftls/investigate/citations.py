"""Check that the places which a reply cites exist."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from liftls.model.errors import counted

_MOST = 200
_LARGEST = 50_000_000
# A path is between backticks if it has a space in it. A host and its port follow `//` or `@`.
_PLACE = re.compile(
    r"(?:`([^`\n:]{1,300}\.[A-Za-z]\w{0,7})|(?<![\w./\\@:~+-])((?:[A-Za-z]:)?[\w./\\~+-]{1,300}\.[A-Za-z]\w{0,7}))"
    r"(?::|#L)(\d{1,9})(?:[-\N{EN DASH}]L?(\d{1,9}))?"
)
_HOST = re.compile(r"[\w.-]+\.(?:com|org|net|io|dev|local|internal)")


class Citation(NamedTuple):
    """`fault` says why the place does not exist. `file` is set if it does."""

    location: str
    line: int
    file: Path | None
    fault: str | None


def citations(text: str, root: Path, folder: Path, files: Sequence[Path]) -> list[Citation]:
    """A path starts at the root or the working folder, or is the end of just one of `files`."""
    found: dict[str, Citation] = {}
    for quoted, bare, first, last in _PLACE.findall(text):
        name = quoted or bare
        location = f"{name}:{first}" + (f"-{last}" if last else "")
        if location not in found and len(found) < _MOST and not _HOST.fullmatch(name):
            file = _file(name.replace("\\", "/"), root, folder, files)
            fault = _fault(file, int(first), int(last or first)) if file else "the project has no such file"
            found[location] = Citation(location, int(first), None if fault else file, fault)
    return list(found.values())


def _file(name: str, root: Path, folder: Path, files: Sequence[Path]) -> Path | None:
    ends = [one for one in files if one.as_posix().endswith(f"/{name}")]
    for path in (root / name, folder / name, *ends[: len(ends) == 1]):
        if os.path.isfile(path) and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root)):
            return Path(os.path.abspath(path))
    return None


def _fault(file: Path, first: int, last: int) -> str | None:
    try:
        with open(file, "rb") as opened:
            count = len(opened.read(_LARGEST).splitlines())
    except OSError as error:
        return f"the file cannot be read: {error.strerror}"
    return None if 1 <= first <= count and last <= count else f"the file has {counted(count, 'line')}"
