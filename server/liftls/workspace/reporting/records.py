"""Holes and evidence in the JSON shapes of the public interface."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path, PurePosixPath
from typing import Any

from liftls.data.hole import Evidence, Hole
from liftls.syntax.facts import Place, ScopeKind
from liftls.workspace.workspace import Analysis

Record = dict[str, Any]


def location(analysis: Analysis, place: Place, shown_path: str) -> str:
    """A place in another file is named from the same folder as `shown_path`."""
    holder = analysis.holding(place)
    line, column = holder.lines.position(holder.span(place)[0])
    if holder is not analysis:
        shown_path = _beside(analysis, holder.path, shown_path)
    return f"{shown_path}:{line + 1}:{column + 1}"


def _beside(analysis: Analysis, other: str, shown_path: str) -> str:
    depth = len(PurePosixPath(shown_path).parts)
    is_within = not os.path.isabs(shown_path) and not shown_path.startswith("../")
    base = os.path.join(analysis.path, *[os.pardir] * depth) if is_within else os.curdir
    return Path(os.path.relpath(other, base)).as_posix() if os.path.isabs(other) else other


def evidence_record(analysis: Analysis, evidence: Evidence, shown_path: str) -> Record:
    """The id depends on what the evidence says, not on where it stands."""
    identity = f"{evidence.analysis} {evidence.place.key.label} {evidence.message}"
    where = location(analysis, evidence.place, shown_path)
    if far := evidence.far:
        where = f"{_beside(analysis, far.path, shown_path)}:{far.line + 1}:{far.column + 1}"
    return {
        "id": hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:8],
        "analysis": evidence.analysis,
        "location": where,
        "message": evidence.message,
        "metadata": {},
    }


def evidence_records(analysis: Analysis, hole: Hole, shown_path: str) -> list[Record]:
    """For a security hole, the last record is the finding itself: its id is in the hole's identifier."""
    records = [evidence_record(analysis, evidence, shown_path) for evidence in hole.evidence]
    if hole.rule.phase != "security":
        return records
    metadata = {
        "severity": hole.rule.priority.name.lower(),
        "cwe": f"CWE-{hole.rule.cwe}" if hole.rule.cwe else None,
        "remediation": hole.remediation,
    }
    if hole.suggested_assertion:
        metadata["suggested_assertion"] = hole.suggested_assertion
    # Other tools that agree come first. They get no number, so that they change no step's id.
    step = 0
    for evidence, record in zip(hole.evidence, records, strict=True):
        record["metadata"] = dict(metadata)
        if claim := evidence.claim:
            record["metadata"] |= {"via": "sarif", "rule": claim.rule, "stale": claim.is_stale}
        if record is records[-1]:
            record["id"] = hole.subject
        elif claim and not evidence.is_step:
            record["metadata"]["confirms"] = hole.subject
        else:
            step += 1
            record["id"], record["metadata"]["step_of"] = f"{hole.subject}.{step}", hole.subject
    return records


def fill_records(hole: Hole) -> list[Record]:
    return [
        {
            "title": fill.title,
            "value": fill.value,
            "safe": fill.safe,
            "confidence": round(fill.confidence, 2),
            "caveat": fill.caveat,
            "raises": fill.raises,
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
        "bulk": hole.bulk_fill(analysis.context.settings.select) is not None,
    }
