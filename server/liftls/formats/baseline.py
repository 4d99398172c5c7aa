"""The baseline file: the holes that a project has accepted for now."""

from __future__ import annotations

import json
from collections import Counter
from typing import Annotated, NamedTuple
from unicodedata import normalize

from pydantic import BaseModel, Field, ValidationError

from liftls.errors import LiftlsError
from liftls.formats.decoding import load_json, mistakes_in

VERSION = 1


class Entry(NamedTuple):
    """An accepted hole. Only `path` and `fingerprint` are matched; the rest is for reviewers."""

    path: str
    function: str
    code: str
    fingerprint: str


class _Row(BaseModel):
    path: str
    function: str | None = None
    code: str
    fingerprint: str
    count: Annotated[int, Field(ge=1)] = 1


class _File(BaseModel):
    version: Annotated[int, Field(ge=1)]
    holes: list[_Row]


def read_baseline(data: bytes) -> Counter[Entry]:
    """Parse a baseline. Raises `LiftlsError` with the reason if it is invalid, or of a newer version."""
    document = load_json(data, "it")
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise LiftlsError(f"it has version {version}, and this liftls reads only {VERSION}; upgrade liftls")
    try:
        rows = _File.model_validate(document).holes
    except ValidationError as error:
        raise LiftlsError(f"it is not a liftls baseline: {mistakes_in(error)}") from None
    entries = Counter[Entry]()
    for row in rows:
        entries[
            Entry(
                normalize("NFC", row.path.replace("\\", "/")), row.function or "", row.code, row.fingerprint
            )
        ] += row.count
    return entries


def baseline_text(entries: Counter[Entry]) -> str:
    """The file's text: sorted, one hole to a line, so that it is easy to review and to merge."""
    rows = [
        "\n    " + json.dumps(entry._asdict() | {"function": entry.function or None, "count": count})
        for entry, count in sorted(entries.items())
    ]
    return f'{{\n  "version": {VERSION},\n  "holes": [{",".join(rows)}\n  ]\n}}\n'
