"""`liftls verify`."""

from __future__ import annotations

import os
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from liftls.analyses.specs.invariants import written_in
from liftls.cli.batch import Batch
from liftls.cli.output import (
    Error,
    print_errors,
    print_json,
    print_unread,
    printable,
    problems,
    shown,
    unread_note,
)
from liftls.cli.regressions import with_tests
from liftls.errors import LiftlsError, counted
from liftls.formats.verdicts import notes
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import CLASS_BODY
from liftls.syntax.facts import Key, Place
from liftls.trace.running import own_interpreter
from liftls.verify.crosshair.executing import executed
from liftls.verify.jobs import makes_promises
from liftls.verify.stated import malformation
from liftls.workspace import solving
from liftls.workspace.reporting.records import Record
from liftls.workspace.reporting.verifying import verdict_records
from liftls.workspace.workspace import Analysis, Opened

_COLOURS = {"proved": "green", "refuted": "red", "contradictory": "red", "unknown": "yellow"}
_EXTREME = "refuted only at absurd sizes"
_COUNTED = ("proved", "refuted", _EXTREME, "contradictory", "unknown")


class Execute(NamedTuple):
    python: str | None
    seconds: float


def run(targets: Sequence[str], execute: Execute | None, form: str, writes_tests: bool = False) -> int:
    paths, name = list(targets), None
    if any("::" in target for target in targets):
        if len(targets) > 1:
            raise LiftlsError("name one function as FILE::NAME, or else files and folders")
        paths[0], _, name = targets[0].rpartition("::")
        if os.path.isdir(paths[0]):
            raise LiftlsError(f"{paths[0]} is a folder; name a function as FILE::NAME")
    if execute and execute.python:
        if not (found := shutil.which(os.path.expanduser(execute.python))):
            raise LiftlsError(f"there is no interpreter `{execute.python}`; correct `--python`")
        execute = execute._replace(python=os.path.abspath(found))
    batch, results, faults = Batch([Path(path) for path in paths], {}), list[Record](), list[Error]()
    # No holes are shown, so no rule has to run.
    batch.files = [(file, context._replace(enabled=frozenset())) for file, context in batch.files]
    job = partial(_verify, name, execute)
    for records, errors in batch.run(partial(with_tests, job) if writes_tests else job):
        results += records
        faults += errors
        for record in records if form == "text" else ():
            click.echo(_rendered(record))
    errors = [*batch.errors, *faults]
    if form == "json":
        print_json({"results": results, **problems(errors, batch.unread)})
    else:
        print_unread(batch.unread)
        print_errors(errors)
        if results or not batch.has_failures:
            click.echo(_summary(results) + unread_note(batch.unread))
    if writes_tests and not any(result["verdict"] == "refuted" for result in results):
        click.echo("No tests were written, since nothing was refuted.", err=True)
    # A function that was asked for and found is whole, whatever else in its file was skipped.
    if faults or batch.has_failures or (batch.errors and name is None):
        return 2
    return int(any(result["verdict"] in ("refuted", "contradictory") for result in results))


def _verify(name: str | None, execute: Execute | None, opened: Opened) -> tuple[list[Record], list[Error]]:
    source, workspace, analysis = opened
    path, records, errors = shown(source.path), list[Record](), list[Error]()

    def fail(key: Key, offset: int, message: str) -> None:
        line = analysis.lines.position(analysis.span(Place(key, offset, offset))[0])[0]
        errors.append(Error(path, line + 1, message))

    functions, holders = _named(analysis, name)
    for key in holders:
        ctx = FunctionContext(workspace.db, key)
        for clause in written_in(ctx):
            if fault := malformation(ctx, clause):
                fail(key, clause.start, f"the {clause.role} {fault}")
    for key in functions:
        ctx = FunctionContext(workspace.db, key)
        if not (job := solving.job_for(workspace.db, key) if makes_promises(ctx) else None):
            continue
        verdicts = list(solving.run(job).verdicts)
        for number, verdict in enumerate(verdicts):
            if execute:
                root = Path(analysis.context.root or source.path.parent)
                python = execute.python or own_interpreter(root) or sys.executable
                try:
                    verdicts[number], failure = executed(job, verdict, python, root, execute.seconds)
                except LiftlsError as error:
                    failure, execute = str(error), None
                if failure:
                    fail(key, verdict.span[0], failure)
        records += verdict_records(analysis, key, verdicts, path)
    return records, errors


def _named(analysis: Analysis, name: str | None) -> tuple[list[Key], list[Key]]:
    """The functions to verify, and the definitions that hold their clauses and their classes' invariants."""
    written = [key for key in analysis.outline.headings if not key.variant.startswith("overload")]
    if name is None:
        return analysis.functions, written
    key = analysis.function(name, or_class=True)
    is_class = key in analysis.classes
    functions = analysis.methods(key) if is_class else [key]
    owner = key.name if is_class else analysis.outline.headings[key].owner
    of_class = (owner, f"{owner}.{CLASS_BODY}")
    return functions, [other for other in written if other in functions or other.name in of_class]


def _rendered(record: Record) -> str:
    verdict = click.style(record["verdict"], fg=_COLOURS[record["verdict"]], bold=True)
    where = printable(f"{record['path']}:{record['line']}: {record['function']}")
    lines = [record["reason"], *_origin(record), *notes(record)]
    return "\n    ".join([f"{where}: {verdict}: {printable(record['clause'])}", *map(printable, lines)])


def _origin(record: Record) -> Iterator[str]:
    if record["role"] == "invariant":
        yield f"It is an invariant of `{record['origin']}`."
    elif record["origin"]:
        yield f"It is inherited from `{record['origin']}`."


def _summary(results: Sequence[Record]) -> str:
    if not results:
        return "No postconditions to verify; state one with a `post:` line in a docstring."
    counts = Counter(_EXTREME if result["is_extreme"] else result["verdict"] for result in results)
    parts = ", ".join(f"{counts[kind]:,} {kind}" for kind in _COUNTED if counts[kind])
    noun = "clause" if any(result["role"] == "invariant" for result in results) else "postcondition"
    return f"{counted(len(results), noun)}: {parts}."
