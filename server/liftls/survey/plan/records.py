"""A project's holes as an IR, in the same shapes as those of a function."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from liftls.data import ir
from liftls.data.hole import digest
from liftls.data.session import Finding
from liftls.survey.model import Survey
from liftls.survey.plan.assessing import Assessment, assess, suggestions
from liftls.survey.plan.codebase import Codebase
from liftls.workspace.project.projects import Projects

_MOST_EVIDENCE = 50


def spec_of(folder: str, judged: Sequence[Assessment]) -> ir.Spec:
    """A plan as an IR: the open holes are in the intent, and each given value is an assertion."""
    waiting = {hole.question.identifier for hole in judged if hole.is_open}
    evidence = {
        hole.question.identifier: [_evidence(hole, finding) for finding in hole.evidence[:_MOST_EVIDENCE]]
        for hole in judged
    }
    holes = [_hole(hole, evidence[hole.question.identifier], waiting) for hole in judged if hole.is_open]
    return ir.Spec(
        intent=ir.Intent(summary=f"Refactor {folder}", holes=holes),
        signature=ir.Signature(name="project"),
        assertions=[
            ir.Assertion(
                predicate=hole.summary,
                rationale=hole.question.text,
                kind="invariant",
                unchecked=hole.is_open,
                provenance=ir.provenance(hole.question.identifier),
            )
            for hole in judged
            if hole.value
        ],
        metadata=ir.Metadata(
            source_path=folder, evidence=[record for own in evidence.values() for record in own]
        ),
    )


def _evidence(judged: Assessment, finding: Finding) -> ir.IREvidence:
    identity = digest(judged.question.identifier, finding.location or "", finding.message, length=8)
    ran = judged.resolution.ran if judged.resolution else None
    analysis = "trace" if ran and finding in ran.failures else "static"
    return ir.IREvidence(
        id=identity, analysis=analysis, location=finding.location, message=finding.message, metadata={}
    )


def _hole(judged: Assessment, evidence: Sequence[ir.IREvidence], waiting: set[str]) -> ir.IRHole:
    question, ids = judged.question, [record.id for record in evidence]
    constraints = {
        "status": judged.status,
        "checklist": judged.is_checklist,
        "depends_on": list(question.depends_on),
        "waits_on": [name for name in question.depends_on if name in waiting],
        "inherited": {
            name: value.model_dump(mode="json", by_alias=True)
            for name, value in judged.case.inherited.items()
        },
        "evidence_id": ids[0] if ids else None,
        "evidence_ids": ids,
        "evidence_count": len(judged.evidence),
        "value": judged.resolution.value if judged.resolution else None,
        "suggestions": list(suggestions(judged)),
        "example": question.sample,
    }
    return ir.IRHole(
        identifier=question.identifier,
        type_hint=question.type_hint,
        description=question.text,
        kind="metadata",
        constraints=constraints,
    )


def unanswered(survey: Survey, base: Path) -> list[ir.IRHole]:
    """The holes of a new session on the folder. With no IR around them, they carry their `evidence`."""
    root = survey.inventory.root
    spec = spec_of(".", assess(Codebase(survey, Projects([root], {})), {}))
    evidence = {record.id: record for record in spec.metadata.evidence}
    for located in (record for record in evidence.values() if record.location):
        located.location = Path(os.path.relpath(root / located.location, base)).as_posix()
    for hole in spec.holes():
        hole.constraints["evidence"] = [
            evidence[identifier].model_dump() for identifier in hole.texts("evidence_ids")
        ]
    return spec.holes()
