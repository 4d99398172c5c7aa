"""`liftls check`."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click

from liftls import rules
from liftls.cli.batch import Batch
from liftls.cli.output import (
    print_errors,
    print_json,
    print_rows,
    print_unread,
    printable,
    problems,
    shown,
    unread_note,
)
from liftls.data.hole import SEVERITIES, digest
from liftls.errors import counted
from liftls.formats.annotations import error_annotation, hole_annotation
from liftls.rules.imported import SECRET_RULE
from liftls.semantic.secrets import secret_spans
from liftls.source.lines import Lines, overwritten
from liftls.syntax.facts import Place
from liftls.workspace.cache.results import Moved
from liftls.workspace.reporting.records import Record, hole_record, location
from liftls.workspace.workspace import Opened

_COLOURS = {"error": "red", "warning": "yellow", "hint": "cyan"}
_LINE_WIDTH = 160


class Finding(NamedTuple):
    record: Record
    source_line: str
    fingerprint: str


class Checked(NamedTuple):
    path: str
    findings: list[Finding]
    # How many more holes the baseline covers.
    accepted: int
    # The evidence that stands in other files: the number of its finding, its own, and its place.
    anchors: Sequence[tuple[int, int, Place]] = ()


def run(batch: Batch, form: str, fail_on: str, writes_baseline: bool, uses_cache: bool) -> int:
    files = []
    if writes_baseline:
        batch.forget_baselines()
    for file in batch.run(_check, relocate=_relocated if uses_cache else None, is_one_pass=True):
        files.append(file)
        if form == "text" and file.findings and not writes_baseline:
            click.echo("\n".join(map(_rendered, file.findings)))
    if writes_baseline:
        files = _accept(batch, files)
    _report(batch, files, form)
    failing = SEVERITIES[: [str(severity) for severity in SEVERITIES].index(fail_on) + 1]
    is_failing = any(finding.record["severity"] in failing for file in files for finding in file.findings)
    return 2 if batch.errors else int(is_failing)


def _accept(batch: Batch, files: Sequence[Checked]) -> list[Checked]:
    """Write the baseline, and give the results as they are under it."""
    from liftls.cli.accepting import write_baselines

    found = {
        Path(path): [(record["function"] or "", record["code"], name) for record, _, name in findings]
        for path, findings, *_ in files
    }
    write_baselines(batch, found)
    return [Checked(path, [], len(findings)) for path, findings, *_ in files]


def _report(batch: Batch, files: Sequence[Checked], form: str) -> None:
    findings = [finding for file in files for finding in file.findings]
    records = [finding.record for finding in findings]
    if form == "json":
        print_rows({"holes": records, **problems(batch.errors, batch.unread)})
    elif form == "sarif":
        print_json(_sarif(findings, batch))
        print_unread(batch.unread)
        print_errors(batch.errors)
    elif form == "github":
        lines = [*map(hole_annotation, records), *(error_annotation(*error) for error in batch.errors)]
        lines += [error_annotation(*error, level="warning") for error in batch.unread]
        for line in lines:
            click.echo(printable(line))
    else:
        print_unread(batch.unread)
        print_errors(batch.errors)
        accepted = sum(file.accepted for file in files)
        summary = _summary(records, len(files), bool(batch.errors)) + unread_note(batch.unread)
        click.echo(summary + (f" The baseline covers {counted(accepted, 'known hole')}." if accepted else ""))


def _sarif(findings: Sequence[Finding], batch: Batch) -> Record:
    from importlib.metadata import version

    from liftls.formats.sarif.writing import sarif_log

    holes = [(record, digest(record["path"], fingerprint)) for record, _, fingerprint in findings]
    known = {code: (detector.rule, detector.manual) for code, detector in rules.catalogue().items()}
    return sarif_log(holes, batch.errors, batch.unread, known, version("liftls"))


def _check(opened: Opened) -> Checked:
    analysis, path = opened.analysis, shown(opened.source.path)
    holes = analysis.reported()
    lines = _without_secrets(opened) if holes else analysis.lines
    records = [hole_record(analysis, hole, path) for hole in holes]
    findings = [
        Finding(record, lines.line(record["line"] - 1), analysis.fingerprint(hole))
        for hole, record in zip(holes, records, strict=True)
    ]
    anchors = [
        (number, at, evidence.place)
        for number, hole in enumerate(holes)
        for at, evidence in enumerate(hole.evidence)
        if evidence.place.key.path != analysis.path and not evidence.far
    ]
    return Checked(analysis.path, findings, len(analysis.accepted), anchors)


def _relocated(checked: Checked, moved: Moved) -> Checked:
    for number, at, place in checked.anchors:
        if other := moved(place.key.path):
            evidence = checked.findings[number].record["evidence"][at]
            evidence["location"] = location(other, place, evidence["location"].rsplit(":", 2)[0])
    return checked


def _without_secrets(opened: Opened) -> Lines:
    """Output ends up in CI logs, so it shows no secret either, whichever tool found it."""
    analysis = opened.analysis
    secrets = [
        (unit.start + start, unit.start + end, "*")
        for key, unit in analysis.outline.units.items()
        for start, end in secret_spans(opened.workspace.db, key)
    ]
    secrets += [
        (*analysis.span(Place(key, *token.inner)), "*")
        for key in analysis.detected
        for hole in analysis.holes(key)
        if hole.is_imported and hole.rule.code == SECRET_RULE
        for string in analysis.scope(key).strings
        if string.start < hole.place.end and hole.place.start < string.end
        for token in string.tokens
    ]
    return Lines(overwritten(analysis.text, secrets)) if secrets else analysis.lines


def _cells(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text
    )


def _rendered(finding: Finding) -> str:
    hole, line, _ = finding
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
    if [evidence["location"] for evidence in hole["evidence"]] != [here]:
        for evidence in hole["evidence"]:
            path, number, _ = evidence["location"].rsplit(":", 2)
            where = f"line {number}" if path == hole["path"] else f"{path}:{number}"
            rows.append(printable(f"{margin} = {where}: {evidence['message']}"))
    for fill in hole["fills"][:1]:
        rows.append(printable(f"{margin} = fill{'' if fill['safe'] else ' (unsafe)'}: {fill['title']}"))
    return "\n".join(rows) + "\n"


def _summary(records: Sequence[Record], files: int, has_errors: bool) -> str:
    if not files:
        return "No file was analysed."
    if not records:
        return (
            "No holes in what could be analysed." if has_errors else f"No holes in {counted(files, 'file')}."
        )
    counts = Counter(record["severity"] for record in records)
    parts = ", ".join(counted(counts[severity], severity) for severity in SEVERITIES if counts[severity])
    best = [record["fills"][0] for record in records if record["bulk"]]
    safe = sum(fill["safe"] for fill in best)
    unsafe = len(best) - safe
    ways = [f"{safe:,} with `liftls fix`"] if safe else []
    ways += [f"{unsafe:,}{' more' if safe else ''} with `liftls fix --unsafe`"] if unsafe else []
    fixable = f" Fill {', and '.join(ways)}." if ways else ""
    return f"Found {counted(len(records), 'hole')} in {counted(files, 'file')} ({parts}).{fixable}"
