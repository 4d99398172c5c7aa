"""Put an investigation's answer first among a hole's suggestions, until the code changes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from liftls.data.decisions import Answer
from liftls.data.hole import digest
from liftls.session.questions import Question
from liftls.syntax.facts import Scope


def basis_of(scope: Scope) -> str:
    """A digest of what an answer depends on: the body, or for a placeholder the contract.

    Annotations, guards and documentation are left out, so that taking one answer keeps the others.
    """
    parts = scope.clauses if scope.awaits_body else scope.after_checks
    return digest(
        *(param.name for param in scope.params), *(scope.source[part.start : part.end] for part in parts)
    )


def answer_for(answers: Sequence[Answer], code: str, subject: str, scope: Scope) -> Answer | None:
    found = next((answer for answer in answers if (answer.code, answer.subject) == (code, subject)), None)
    return found if found and found.basis == basis_of(scope) else None


def preferring(question: Question, answers: Sequence[Answer], scope: Scope) -> Question:
    if not (answer := answer_for(answers, question.code, question.subject, scope)):
        return question
    record, value = question.record.model_copy(deep=True), answer.value
    constraints = record.constraints
    fills = constraints.get("fills", [])
    new = {"value": value, "safe": False, "confidence": answer.confidence, "caveat": answer.caveat}
    known = next((fill for fill in fills if fill["value"] == value), new)
    constraints["fills"] = [known | {"title": answer.title}, *(fill for fill in fills if fill is not known)]
    constraints["suggestions"] = list(dict.fromkeys([value, *record.texts("suggestions")]))
    constraints["evidence_ids"] = list(dict.fromkeys([*answer.evidence_ids, *record.texts("evidence_ids")]))
    constraints["answer"] = {"value": value, "model_written": answer.model_written}
    return replace(question, record=record)
