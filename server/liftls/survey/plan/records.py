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
    """The open holes sit in the intent, and each value that is given is an assertion."""
    waiting = {one.question.identifier for one in judged if one.is_open}
    evidence = {
        one.question.identifier: [_evidence(one, each) for each in one.evidence[:_MOST_EVIDENCE]]
        for one in judged
    }
    holes = [_hole(one, evidence[one.question.identifier], waiting) for one in judged if one.is_open]
    return ir.Spec(
        intent=ir.Intent(summary=f"Refactor {folder}", holes=holes),
        signature=ir.Signature(name="project"),
        assertions=[
            ir.Assertion(
                predicate=one.summary,
                rationale=one.question.text,
                kind="invariant",
                unchecked=one.is_open,
                provenance=ir.provenance(one.question.identifier),
            )
            for one in judged
            if one.value
        ],
        metadata=ir.Metadata(source_path=folder, evidence=[one for own in evidence.values() for one in own]),
    )


def _evidence(judged: Assessment, finding: Finding) -> ir.IREvidence:
    identity = digest(judged.question.identifier, finding.location or "", finding.message, length=8)
    ran = judged.resolution.ran if judged.resolution else None
    analysis = "trace" if ran and finding in ran.failures else "static"
    return ir.IREvidence(
        id=identity, analysis=analysis, location=finding.location, message=finding.message, metadata={}
    )


def _hole(judged: Assessment, evidence: Sequence[ir.IREvidence], waiting: set[str]) -> ir.IRHole:
    question, ids = judged.question, [one.id for one in evidence]
    constraints = {
        "status": judged.status,
        "checklist": judged.is_checklist,
        "depends_on": list(question.depends_on),
        "waits_on": [one for one in question.depends_on if one in waiting],
        "inherited": {
            name: one.model_dump(mode="json", by_alias=True) for name, one in judged.case.inherited.items()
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
    evidence = {one.id: one for one in spec.metadata.evidence}
    for one in (one for one in evidence.values() if one.location):
        one.location = Path(os.path.relpath(root / one.location, base)).as_posix()
    for hole in spec.holes():
        hole.constraints["evidence"] = [evidence[one].model_dump() for one in hole.texts("evidence_ids")]
    return spec.holes()
