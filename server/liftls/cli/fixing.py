"""`liftls fix`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import click

from liftls.cli.batch import Batch
from liftls.cli.output import print_errors, print_json, printable, shown
from liftls.engine import fills
from liftls.engine.files import patch, write_source
from liftls.engine.records import Record
from liftls.engine.workspace import Opened
from liftls.model.errors import counted


def run(paths: Sequence[Path], overrides: Mapping[str, object], form: str, unsafe: bool, diff: bool) -> int:
    batch = Batch(paths, overrides, writes=not diff)
    changed = [(record, lines) for record, lines in batch.run(partial(_fix, unsafe, diff)) if record["fills"]]
    if form == "json":
        files = [
            record | ({"diff": lines.decode(errors="replace")} if diff else {}) for record, lines in changed
        ]
        print_json({"files": files, "errors": [error._asdict() for error in batch.errors]})
    else:
        for record, lines in changed:
            codes = Counter(fill["code"] for fill in record["fills"])
            listing = ", ".join(f"{count} {code}" for code, count in codes.items())
            click.echo(lines if diff else printable(f"{record['path']}: {listing}"), nl=not diff)
        print_errors(batch.errors)
        total = counted(sum(len(record["fills"]) for record, _ in changed), "hole")
        click.echo(
            f"{'Would fill' if diff else 'Filled'} {total} in {counted(len(changed), 'file')}.", err=diff
        )
    return 2 if batch.has_failures else 0


def _fix(unsafe: bool, diff: bool, opened: Opened) -> tuple[Record, bytes]:
    text, applied = fills.fix(opened.workspace, opened.analysis, unsafe)
    path = shown(opened.source.path)
    if applied and not diff:
        write_source(opened.source, text)
    done = [
        {"code": hole.rule.code, "identifier": hole.identifier, "function": hole.place.key.name}
        for hole in applied
    ]
    return {"path": path, "fills": done}, patch(opened.source, text, path) if diff else b""
