"""Holes and evidence in the JSON shapes of the public interface."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path, PurePosixPath
from typing import Any

from liftls.engine.workspace import Analysis
from liftls.model.facts import Place, ScopeKind
from liftls.model.hole import Evidence, Hole

Record = dict[str, Any]


def location(analysis: Analysis, place: Place, shown_path: str) -> str:
    """A place in another file is named from the same folder as `shown_path`."""
    holder = analysis.holding(place)
    line, column = holder.lines.position(holder.span(place)[0])
    if holder is not analysis:
        depth = len(PurePosixPath(shown_path).parts)
        is_within = not os.path.isabs(shown_path) and not shown_path.startswith("../")
        base = os.path.join(analysis.path, *[os.pardir] * depth) if is_within else os.curdir
        shown_path = Path(os.path.relpath(holder.path, base)).as_posix()
    return f"{shown_path}:{line + 1}:{column + 1}"


def evidence_record(analysis: Analysis, evidence: Evidence, shown_path: str) -> Record:
    """The id depends on what the evidence says, not on where it stands."""
    identity = f"{evidence.analysis} {evidence.place.key.label} {evidence.message}"
    return {
        "id": hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:8],
        "analysis": evidence.analysis,
        "location": location(analysis, evidence.place, shown_path),
        "message": evidence.message,
        "metadata": {},
    }


def evidence_records(analysis: Analysis, hole: Hole, shown_path: str) -> list[Record]:
    """For a security hole, the last record is the finding itself: its id is in the hole's identifier."""
    records = [evidence_record(analysis, one, shown_path) for one in hole.evidence]
    if hole.rule.cwe:
        metadata = {
            "severity": hole.rule.priority.name.lower(),
            "cwe": f"CWE-{hole.rule.cwe}",
            "remediation": hole.remediation,
        }
        if hole.suggested_assertion:
            metadata["suggested_assertion"] = hole.suggested_assertion
        for step, record in enumerate(records, 1):
            record["id"] = hole.subject if step == len(records) else f"{hole.subject}.{step}"
            record["metadata"] = metadata if step == len(records) else {**metadata, "step_of": hole.subject}
    return records


def fill_records(hole: Hole) -> list[Record]:
    return [
        {
            "title": fill.title,
            "value": fill.value,
            "safe": fill.safe,
            "confidence": round(fill.confidence, 2),
            "caveat": fill.caveat,
        }
        for fill in hole.fills
    ]


def hole_record(analysis: Analysis, hole: Hole, shown_path: str) -> Record:
    rule, key = hole.rule, hole.place.key
    (line, column), (end_line, end_column) = map(analysis.lines.position, analysis.span(hole.place))
    return {
        "code": rule.code,
        "identifier": hole.identifier,
        "type_hint": rule.type_hint,
        "kind": rule.kind,
        "severity": rule.severity,
        "confidence": hole.confidence,
        "message": hole.message,
        "path": shown_path,
        "function": key.name if analysis.scope(key).kind is ScopeKind.FUNCTION else None,
        "line": line + 1,
        "column": column + 1,
        "end_line": end_line + 1,
        "end_column": end_column + 1,
        "evidence": evidence_records(analysis, hole, shown_path),
        "fills": fill_records(hole),
    }
