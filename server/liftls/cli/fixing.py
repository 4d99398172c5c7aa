"""`liftls fix`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from liftls.analysis import inputs
from liftls.cli.batch import Batch
from liftls.cli.output import Error, print_errors, print_json, printable, shown
from liftls.engine import fills
from liftls.engine.files import SourceFile, patch, write_source
from liftls.engine.records import Record
from liftls.engine.workspace import Analysis, Opened, Workspace, detect_all
from liftls.model.errors import LiftlsError, counted
from liftls.model.facts import Key

# Holes of one function may share their identifier, as each becomes the only one of its rule.
_MOST_ALIKE = 20


class _Fixed(NamedTuple):
    source: SourceFile
    text: str
    done: list[Record]
    # Its definitions that have changed, and those of other files that its holes rest on.
    news: set[Key]
    awaited: set[Key]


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
    """One file's new annotations may settle another's, and its new guards may raise in its callers.

    Within a round each file sees the others as the last round left them, so their order does not matter.
    """
    fixed: dict[Path, _Fixed] = {}
    awaited: dict[Path, set[Key]] = {}
    with batch.rounds(partial(_fix, unsafe)) as (results, again):
        is_whole = True
        while True:
            # Two fills that reopen each other's holes must not go on for ever.
            changed = [one for one in results if _is_new(one, fixed.get(one.source.path))]
            if is_whole and not changed:
                break
            for new in changed:
                old = fixed.get(new.source.path)
                fixed[new.source.path] = old._replace(text=new.text, done=old.done + new.done) if old else new
            news = {key for one in changed for key in one.news}
            awaited |= {one.source.path: one.awaited for one in results}
            waiting = {path for path, keys in awaited.items() if keys & news}
            # New imports and words can also change which files are read, so the last round takes all.
            waiting = waiting or set(awaited)
            awaited = {path: keys for path, keys in awaited.items() if path not in waiting}
            results, is_whole = (
                again({str(one.source.path): one.text for one in changed}, waiting),
                not awaited,
            )
    return [fixed[path] for path, _ in batch.files if path in fixed]


def _is_new(latest: _Fixed, earlier: _Fixed | None) -> bool:
    return any(not earlier or earlier.done.count(one) < _MOST_ALIKE for one in latest.done)


def _fix(unsafe: bool, opened: Opened) -> _Fixed:
    source, workspace, before = opened
    # One series, so that the fixed text is still in place for the second step.
    with workspace.experimenting(before.path, is_series=True):
        after, applied = fills.fix(workspace, before, unsafe)
        with workspace.trying(after, after.text):
            awaited = _read_elsewhere(workspace, after)
    done = [
        {"code": hole.rule.code, "identifier": hole.identifier, "function": hole.place.key.name}
        for hole in applied
    ]
    return _Fixed(source, after.text, done, _changed(before, after), awaited)


def _changed(before: Analysis, after: Analysis) -> set[Key]:
    old, new = before.outline.units, after.outline.units
    return {key for key, unit in old.items() if key not in new or new[key].text != unit.text}


def _read_elsewhere(workspace: Workspace, analysis: Analysis) -> set[Key]:
    read = workspace.db.grounds((detect_all, (analysis.path, None)))
    return {key for query, key, _ in read if query is inputs.definitions and key.path != analysis.path}


def _finished(batch: Batch, fixed: _Fixed, diff: bool) -> tuple[Record, bytes] | None:
    path = shown(fixed.source.path)
    try:
        if not diff:
            write_source(fixed.source, fixed.text)
        return {"path": path, "fills": fixed.done}, patch(fixed.source, fixed.text, path) if diff else b""
    except LiftlsError as error:
        batch.fail(Error(path, None, str(error)))
        return None
