"""`liftls check`."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from liftls.analysis.secrets import secret_spans
from liftls.cli.batch import Batch
from liftls.cli.output import print_errors, print_json, printable, shown
from liftls.engine.records import Record, hole_record
from liftls.engine.workspace import Opened
from liftls.model.errors import counted
from liftls.model.hole import CONFIDENT, SEVERITIES
from liftls.syntax.lines import Lines, overwritten

_COLOURS = {"error": "red", "warning": "yellow", "hint": "cyan"}
_LINE_WIDTH = 160


class Finding(NamedTuple):
    record: Record
    source_line: str


def run(paths: Sequence[Path], overrides: Mapping[str, object], form: str, fail_on: str) -> int:
    batch, records = Batch(paths, overrides), []
    for findings in batch.run(_findings):
        records += [finding.record for finding in findings]
        if form == "text" and findings:
            click.echo("\n".join(map(_rendered, findings)))
    if form == "json":
        print_json({"holes": records, "errors": [error._asdict() for error in batch.errors]})
    else:
        print_errors(batch.errors)
        click.echo(_summary(records, len(batch.files), bool(batch.errors)))
    failing = SEVERITIES[: [str(one) for one in SEVERITIES].index(fail_on) + 1]
    return 2 if batch.errors else int(any(record["severity"] in failing for record in records))


def _findings(opened: Opened) -> list[Finding]:
    analysis, path = opened.analysis, shown(opened.source.path)
    records = [hole_record(analysis, hole, path) for hole in analysis.reported()]
    if not records:
        return []
    # Output ends up in CI logs, so it shows no secret either.
    secrets = [
        (unit.start + start, unit.start + end, "*")
        for key, unit in analysis.outline.units.items()
        for start, end in secret_spans(opened.workspace.db, key)
    ]
    lines = Lines(overwritten(analysis.text, secrets)) if secrets else analysis.lines
    return [Finding(record, lines.line(record["line"] - 1)) for record in records]


def _cells(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text
    )


def _rendered(finding: Finding) -> str:
    hole, line = finding
    start = hole["column"] - 1
    end = hole["end_column"] - 1 if hole["end_line"] == hole["line"] else len(line.rstrip())
    skip = max(start - _LINE_WIDTH // 2, 0) if len(line) > _LINE_WIDTH else 0
    before, marked, after = (
        printable(part).replace("\t", "    ")
        for part in (line[skip:start], line[start:end][:_LINE_WIDTH], line[end : skip + _LINE_WIDTH])
    )
    colour, margin = _COLOURS[hole["severity"]], " " * len(str(hole["line"]))
    rows = [
        click.style(f"{hole['severity']}[{hole['code']}]", fg=colour, bold=True)
        + f": {printable(hole['message'])}",
        printable(f"{margin}--> {hole['path']}:{hole['line']}:{hole['column']}"),
        f"{margin} |",
        f"{hole['line']} | {before}{marked}{after}".rstrip(),
        f"{margin} | {' ' * _cells(before)}{click.style('^' * max(_cells(marked), 1), fg=colour, bold=True)}",
    ]
    # The bare fact of a missing annotation, or a lone step at the hole itself, adds nothing.
    here = f"{hole['path']}:{hole['line']}:{hole['column']}"
    if [one["location"] for one in hole["evidence"]] != [here]:
        for one in hole["evidence"]:
            path, number, _ = one["location"].rsplit(":", 2)
            where = f"line {number}" if path == hole["path"] else f"{path}:{number}"
            rows.append(printable(f"{margin} = {where}: {one['message']}"))
    for fill in hole["fills"][:1]:
        rows.append(printable(f"{margin} = fill{'' if fill['safe'] else ' (unsafe)'}: {fill['title']}"))
    return "\n".join(rows) + "\n"


def _summary(records: Sequence[Record], files: int, has_errors: bool) -> str:
    if not records:
        return (
            "No holes in what could be analysed." if has_errors else f"No holes in {counted(files, 'file')}."
        )
    counts = Counter(record["severity"] for record in records)
    parts = ", ".join(counted(counts[severity], severity) for severity in SEVERITIES if counts[severity])
    best = [record["fills"][0] for record in records if record["fills"]]
    safe = sum(fill["safe"] for fill in best)
    unsafe = sum(not fill["safe"] and fill["confidence"] >= CONFIDENT for fill in best)
    ways = [f"{safe:,} with `liftls fix`"] * bool(safe)
    ways += [f"{unsafe:,}{' more' if safe else ''} with `liftls fix --unsafe`"] * bool(unsafe)
    fixable = f" Fill {', and '.join(ways)}." if ways else ""
    return f"Found {counted(len(records), 'hole')} in {counted(files, 'file')} ({parts}).{fixable}"
