"""`liftls rule`."""

from __future__ import annotations

import click

from liftls import rules
from liftls.cli.output import Error, print_errors, print_json, shown
from liftls.errors import LiftlsError, suggest


def run(code: str | None, form: str) -> None:
    detectors = rules.catalogue()
    if code is not None and code not in rules.selectors():
        raise LiftlsError(
            f"there is no rule `{code}`{suggest(code, detectors) or '; `liftls rule` lists them'}"
        )
    for offer, message in rules.extensions().failures:
        if code == offer.code and code not in detectors:
            raise LiftlsError(message)
        print_errors([Error(shown(offer.file), None, message)] if code is None else [])
    records = [
        _record(detector)
        for detector in detectors.values()
        if code in (None, detector.rule.code, detector.rule.phase)
    ]
    if form == "json":
        print_json(records[0] if code in detectors else records)
    elif code in detectors:
        (record,) = records
        traits = [record["phase"], record["severity"], record["type_hint"], record["cwe"]]
        click.echo(
            f"{click.style(code, bold=True)} ({', '.join(filter(None, traits))})\n\n{record['manual']}"
        )
    else:
        for row in records:
            click.echo(f"{row['code']:<25}{row['phase']:<15}{row['severity']:<9}{row['summary']}")


def _record(detector: rules.Detector) -> dict[str, str | None]:
    rule = detector.rule
    return {
        "code": rule.code,
        "phase": rule.phase,
        "severity": rule.severity,
        "type_hint": rule.type_hint,
        "kind": rule.kind,
        "cwe": f"CWE-{rule.cwe}" if rule.cwe else None,
        "summary": detector.manual.partition("\n")[0],
        "manual": detector.manual,
    }
