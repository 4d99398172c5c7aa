"""Read which functions ran from coverage.py's data file, which is a SQLite database."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from liftls.errors import LiftlsError
from liftls.source.encodings import decode
from liftls.source.reading import check_regular, read_file
from liftls.trace.versions import functions_in

NAME = ".coverage"
_SCHEMA_VERSION = 7


def covered(data: Path, source: Path) -> frozenset[tuple[str, str]] | None:
    """The name and version of each function that ran.

    None if the data cannot be read, did not measure the file, or is older than the file.
    """
    try:
        if source.stat().st_mtime_ns > data.stat().st_mtime_ns or (lines := lines_run(data, source)) is None:
            return None
        functions = list(functions_in(decode(read_file(source)).text))
    except (OSError, sqlite3.Error, LiftlsError, TypeError, ValueError):
        return None
    ran = (function for function in functions if not all(map(lines.isdisjoint, function.rows)))
    return frozenset((function.name, function.version.text) for function in ran)


def lines_run(data: Path, source: Path) -> set[int] | None:
    names = (str(source), os.path.realpath(source), os.path.relpath(source, data.parent))
    check_regular(data)
    # `immutable` keeps SQLite from opening or creating the files beside it, wherever a link leads.
    with closing(sqlite3.connect(f"{data.as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
        execute = connection.execute
        if execute("SELECT version FROM coverage_schema").fetchone() != (_SCHEMA_VERSION,):
            return None
        file = execute("SELECT id FROM file WHERE path IN (?, ?, ?)", names).fetchone()
        if not file:
            return None
        lines = {row for (row,) in execute("SELECT DISTINCT tono FROM arc WHERE file_id = ?", file)}
        for (bits,) in execute("SELECT DISTINCT numbits FROM line_bits WHERE file_id = ?", file):
            lines.update(8 * at + n for at, byte in enumerate(bits) for n in range(8) if byte >> n & 1)
        return lines
