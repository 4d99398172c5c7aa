"""Assemble a function's spec: its clauses, their evidence, and its open holes."""

from __future__ import annotations

from liftls.analyses.specs.extraction import stated_spec
from liftls.analyses.specs.invariants import class_spec
from liftls.data import ir
from liftls.data.hole import Evidence, Hole
from liftls.semantic.context import FunctionContext
from liftls.syntax.facts import Key, ScopeKind
from liftls.workspace.reporting.records import evidence_record, evidence_records, fill_records
from liftls.workspace.workspace import Analysis, Workspace


def spec_of(workspace: Workspace, analysis: Analysis, key: Key, shown_path: str) -> ir.Spec:
    """`analysis` must be the version of the file that the workspace holds now."""
    spec = spec_without_holes(workspace, analysis, key, shown_path)
    medium = []
    for hole in analysis.holes(key):
        record, evidence = hole_in_spec(analysis, hole, shown_path)
        known = {item.id for item in spec.metadata.evidence}
        spec.metadata.evidence += [item for item in evidence if item.id not in known]
        if hole.rule.is_batched:
            medium.append(record)
        else:
            spec.place(record)
    if medium:
        spec.place(ir.batch(medium))
    return spec


def spec_without_holes(workspace: Workspace, analysis: Analysis, key: Key, shown_path: str) -> ir.Spec:
    cited: dict[str, ir.IREvidence] = {}

    def cite(evidence: Evidence) -> str:
        record = evidence_record(analysis, evidence, shown_path)
        cited.setdefault(record["id"], ir.IREvidence(**record))
        return str(record["id"])

    ctx = FunctionContext(workspace.db, key)
    spec = class_spec(ctx, cite) if ctx.scope.kind is ScopeKind.CLASS else stated_spec(ctx, cite)
    spec.metadata = ir.Metadata(
        source_path=shown_path, qualified_name=key.label, evidence=list(cited.values())
    )
    return spec


def hole_in_spec(analysis: Analysis, hole: Hole, shown_path: str) -> tuple[ir.IRHole, list[ir.IREvidence]]:
    evidence = {
        record["id"]: ir.IREvidence(**record)
        for record in reversed(evidence_records(analysis, hole, shown_path))
    }
    ids = list(reversed(evidence))
    suggestions = [fill.value for fill in hole.fills] or [s for s in [hole.suggested_assertion] if s]
    record = ir.hole(
        hole.rule, hole.identifier, hole.subject, hole.message, ids, suggestions, hole.strict_only
    )
    record.constraints |= {"confidence": hole.confidence, "fills": fill_records(hole)}
    if hole.remediation:
        record.constraints["remediation"] = hole.remediation
    return record, [evidence[name] for name in ids]
