"""Check that the places which a reply cites exist."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from liftls.errors import counted

_MOST = 200
_LARGEST = 50_000_000
# A host and its port follow `//` or `@`.
_PLACE = re.compile(
    r"(?<![\w./\\@:~+-])((?:[A-Za-z]:)?[\w./\\~+-]{1,300}\.[A-Za-z]\w{0,7})"
    r"(?::|#L)(\d{1,9})(?:[-\N{EN DASH}]L?(\d{1,9}))?"
)
# Any other name that is no file may be code, as in `items[self.start:3]`.
_FILE_LIKE = re.compile(r".*/.*|.*\.(?:pyi?|toml|cfg|ini|txt|md|rst|json|ya?ml|sql|html|js|ts|sh|c|h)")


class Citation(NamedTuple):
    """A place that a reply cites. `file` is set if it exists, and otherwise `fault` says why not."""

    location: str
    line: int
    file: Path | None
    fault: str | None


def citations(text: str, root: Path, folder: Path, files: Sequence[Path]) -> list[Citation]:
    """The places that a text cites. A path is from the root or `folder`, or is the end of one of `files`."""
    found: dict[str, Citation] = {}
    for match in islice(_PLACE.finditer(text), _MOST):
        names = _spellings(text[max(match.start() - 200, 0) : match.start()], match[1])
        known = (
            (name, file) for name in names if (file := _file(name.replace("\\", "/"), root, folder, files))
        )
        name, file = next(known, (match[1], None))
        if file or _FILE_LIKE.fullmatch(name):
            first, last = int(match[2]), int(match[3] or match[2])
            location = f"{name}:{first}" + (f"-{last}" if last != first else "")
            fault = _fault(file, first, last) if file else "the project has no such file"
            found[location] = Citation(location, first, None if fault else file, fault)
    return list(found.values())


def _spellings(before: str, name: str) -> list[str]:
    """The paths that a match may be the end of, since a path may have spaces in it."""
    words = re.split(r"[\n`'\"(\[]", before)[-1].split(" ")
    return [name, *(" ".join([*words[-count:-1], name]) for count in (2, 3, 4) if not words[-1])]


def _file(name: str, root: Path, folder: Path, files: Sequence[Path]) -> Path | None:
    ends = [file for file in files if file.as_posix().endswith(f"/{name}")]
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
