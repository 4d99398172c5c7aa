"""`liftls fix`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from liftls.cli.batch import Batch
from liftls.cli.output import Error, print_errors, print_json, printable, shown
from liftls.engine import fills
from liftls.engine.files import SourceFile, patch, write_source
from liftls.engine.records import Record
from liftls.engine.workspace import Opened
from liftls.model.errors import LiftlsError, counted

_MOST_ROUNDS = 4


class _Fixed(NamedTuple):
    source: SourceFile
    text: str
    done: list[Record]
    # Whether it got an annotation, and whether it still lacks one.
    is_informative: bool
    is_waiting: bool


def run(paths: Sequence[Path], overrides: Mapping[str, object], form: str, unsafe: bool, diff: bool) -> int:
    batch = Batch(paths, overrides, writes=not diff)
    changed = [found for one in _rounds(batch, unsafe) if (found := _finished(batch, one, diff))]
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


def _rounds(batch: Batch, unsafe: bool) -> list[_Fixed]:
    """One file's new annotations may settle another's.

    Within a round each file sees the others as the last round left them, so their order does not matter.
    """
    fixed: dict[Path, _Fixed] = {}
    waiting = None
    for _ in range(_MOST_ROUNDS):
        texts = {str(path): one.text for path, one in fixed.items()}
        results = list(batch.run(partial(_fix, unsafe), waiting, texts))
        for new in (one for one in results if one.done):
            old = fixed.get(new.source.path)
            fixed[new.source.path] = old._replace(text=new.text, done=old.done + new.done) if old else new
        news = {one.source.path for one in results if one.is_informative}
        waiting = {one.source.path for one in results if one.is_waiting and news - {one.source.path}}
        if not waiting:
            break
    return [fixed[path] for path, _ in batch.files if path in fixed]


def _fix(unsafe: bool, opened: Opened) -> _Fixed:
    text, applied, left = fills.fix(opened.workspace, opened.analysis, unsafe)
    done = [
        {"code": hole.rule.code, "identifier": hole.identifier, "function": hole.place.key.name}
        for hole in applied
    ]
    return _Fixed(
        opened.source, text, done, any(map(fills.is_annotation, applied)), any(map(fills.is_annotation, left))
    )


def _finished(batch: Batch, fixed: _Fixed, diff: bool) -> tuple[Record, bytes] | None:
    path = shown(fixed.source.path)
    try:
        if not diff:
            write_source(fixed.source, fixed.text)
        return {"path": path, "fills": fixed.done}, patch(fixed.source, fixed.text, path) if diff else b""
    except LiftlsError as error:
        batch.fail(Error(path, None, str(error)))
        return None
