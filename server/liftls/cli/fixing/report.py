"""What `liftls fix` prints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import click

from liftls.cli.batch import Batch
from liftls.cli.fixing.bisecting import Command, Failure, LeftOut
from liftls.cli.fixing.planning import Step
from liftls.cli.output import print_errors, print_json, print_unread, printable, problems, shown
from liftls.errors import counted, sentence
from liftls.workspace.reporting.records import Record

_LINES_OF_A_CULPRIT, _LINES_OF_A_FAILURE = 3, 15


class Changed(NamedTuple):
    path: Path
    steps: list[Step]
    diff: bytes = b""


@dataclass
class Outcome:
    """Unless the status is `done`, `message` says what happened and what state the files are in."""

    status: Literal["done", "interrupted", "failed"] = "done"
    message: str | None = None
    changed: list[Changed] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    runs: int = 0
    # That of the command, where no fill is to blame.
    failure: Failure | None = None


def print_outcome(outcome: Outcome, batch: Batch, form: str, diff: bool, command: Command | None) -> None:
    if form == "json":
        print_json(_record(outcome, batch, diff, command))
    else:
        _print_text(outcome, batch, diff, command)
    if outcome.failure:
        _print_output(outcome.failure, _LINES_OF_A_FAILURE, err=True)
    if outcome.message:
        click.echo(printable(f"liftls: {outcome.message}"), err=True)


def _record(outcome: Outcome, batch: Batch, diff: bool, command: Command | None) -> Record:
    files = [
        {"path": shown(path), "fills": [step.record for step in steps]}
        | ({"diff": lines.decode(errors="replace")} if diff else {})
        for path, steps, lines in outcome.changed
    ]
    record: Record = {"status": outcome.status, "message": outcome.message, "files": files}
    if command:
        record["verify"] = {"command": command.line, "runs": outcome.runs}
        record["left_out"] = [
            {"path": shown(step.path), "line": line, **step.record, "title": step.title}
            | {"value": step.value, "reason": f"the command {failure.reason}"}
            | {"stdout": failure.stdout, "stderr": failure.stderr}
            for step, line, failure in outcome.left_out
        ]
    return record | problems(batch.errors, batch.unread)


def _print_text(outcome: Outcome, batch: Batch, diff: bool, command: Command | None) -> None:
    for path, steps, lines in outcome.changed:
        click.echo(lines if diff else printable(f"{shown(path)}: {_listing(steps)}"), nl=not diff)
    for step, line, failure in outcome.left_out:
        where = f"{shown(step.path)}:{line}: {step.record['function']}"
        click.echo(printable(f"{where}: left out [{step.record['code']}] {step.title}"))
        click.echo(f"    {sentence(f'with it, the command {failure.reason}')}")
        _print_output(failure, _LINES_OF_A_CULPRIT, err=False)
    print_unread(batch.unread)
    print_errors(batch.errors)
    if outcome.status != "done" and not outcome.changed:
        return
    total = counted(sum(len(changed.steps) for changed in outcome.changed), "hole")
    summary = f"{'Would fill' if diff else 'Filled'} {total} in {counted(len(outcome.changed), 'file')}"
    if outcome.left_out:
        summary += f", and left out {counted(len(outcome.left_out), 'fill')}"
    if command:
        summary += f"; the command passes ({counted(outcome.runs, 'run')})"
    click.echo(f"{summary}.", err=diff)


def _listing(steps: Sequence[Step]) -> str:
    codes = Counter(step.record["code"] for step in steps)
    return ", ".join(f"{count} {code}" for code, count in codes.items())


def _print_output(failure: Failure, count: int, err: bool) -> None:
    for output in (failure.stderr, failure.stdout):
        lines = [line for line in click.unstyle(output).splitlines() if line.strip()]
        for line in lines[-count:]:
            click.echo(printable(f"    | {line}"), err=err)
