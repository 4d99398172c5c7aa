"""Verdicts in the JSON shape of the public interface."""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.verdicts import Verdict
from liftls.formats.verdicts import verdict_record
from liftls.syntax.facts import Key, Place
from liftls.workspace.analysed import Analysis
from liftls.workspace.reporting.records import Record


def verdict_records(
    analysis: Analysis, key: Key, verdicts: Iterable[Verdict], shown_path: str
) -> list[Record]:
    return [
        {
            "path": shown_path,
            "function": key.name,
            "line": analysis.lines.position(analysis.span(Place(key, *verdict.span))[0])[0] + 1,
            **verdict_record(verdict),
        }
        for verdict in verdicts
    ]
