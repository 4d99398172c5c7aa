"""Assess a plan's answers against the code, each together with the answers that it depends on."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from liftls.data.hole import digest
from liftls.data.session import LIVENESS_VERSION, Finding, Plan, Resolution
from liftls.errors import LiftlsError, Unfit, suggest
from liftls.formats.decoding import load_json, mistakes_in
from liftls.survey.plan.codebase import Codebase
from liftls.survey.plan.holes import (
    boundaries,
    characterization,
    compatibility,
    elimination,
    flags,
    layers,
    measures,
    monitoring,
    phases,
    protocols,
    reshaping,
)
from liftls.survey.plan.values import HoleContext, HoleValue, Permit, PlanQuestion, general

# `unrun` has passed all that can be checked without running the project's code.
Status = Literal["open", "failing", "unrun", "resolved", "rejected"]

# Each comes after those that it depends on.
QUESTIONS: Mapping[str, PlanQuestion] = {
    kind.identifier: kind
    for kind in (
        measures.INVENTORY,
        measures.GRAPH,
        measures.LANDSCAPE,
        layers.QUESTION,
        boundaries.QUESTION,
        protocols.QUESTION,
        reshaping.CONSOLIDATION,
        reshaping.EXTRACTION,
        elimination.QUESTION,
        characterization.QUESTION,
        phases.MIGRATION,
        phases.ROLLBACK,
        flags.QUESTION,
        compatibility.QUESTION,
        monitoring.QUESTION,
    )
}


class Assessment(NamedTuple):
    """The state of a hole. `evidence` is why its value fails, or without one what the survey found."""

    question: PlanQuestion
    status: Status
    case: HoleContext
    resolution: Resolution | None = None
    value: HoleValue | None = None
    evidence: Sequence[Finding] = ()
    summary: str = ""

    @property
    def is_open(self) -> bool:
        return self.status not in ("resolved", "rejected")

    @property
    def is_checklist(self) -> bool:
        """Whether it is only a question: it has no value, and nothing in the survey calls for one."""
        return self.status == "open" and not self.evidence


def question(name: str) -> PlanQuestion:
    """Look up a hole by its identifier, or by the start of that, such as `R1`."""
    found = [identifier for identifier in QUESTIONS if identifier.lower().startswith(name.lower())]
    if len(found) != 1:
        hint = f"; it could be {' or '.join(found)}" if found and name else suggest(name, QUESTIONS)
        raise LiftlsError(
            f"A project's session has no hole `{name}`{hint}{'' if hint.endswith('?') else '.'}"
        )
    return QUESTIONS[found[0]]


def ancestors(name: str) -> list[str]:
    direct = QUESTIONS[name].depends_on
    found = {*direct, *(ancestor for parent in direct for ancestor in ancestors(parent))}
    return [identifier for identifier in QUESTIONS if identifier in found]


def case_for(codebase: Codebase, answers: Mapping[str, Resolution], name: str) -> HoleContext:
    inherited = {
        ancestor: value for ancestor in ancestors(name) if (value := stored(ancestor, answers.get(ancestor)))
    }
    return HoleContext(codebase, inherited, dict(answers[name].recordings) if name in answers else {})


def stored(name: str, resolution: Resolution | None) -> HoleValue | None:
    with suppress(ValidationError):
        if resolution and resolution.value is not None:
            return QUESTIONS[name].value.model_validate(resolution.value)
    return None


def read(name: str, text: str, codebase: Codebase | None = None) -> HoleValue:
    """Parse a value from JSON or plain text, or raise `Unfit`. With `codebase`, paths are resolved."""
    text = text.strip()
    is_json = text[:1] in ("{", "[") or '"' in text or "\n" in text
    try:
        data = load_json(text.encode(errors="replace"), "it") if is_json else text
        return QUESTIONS[name].value.model_validate(data, context=codebase)
    except ValidationError as error:
        raise Unfit(mistakes_in(error)) from None
    except LiftlsError as error:
        raise Unfit(str(error)) from None


def filled(codebase: Codebase, answers: Mapping[str, Resolution], name: str, text: str) -> Resolution:
    """The hole's new answer, which keeps its recordings. Raises `Unfit` if the text has the wrong type."""
    case = case_for(codebase, answers, name)
    value = read(name, text, codebase).admitted(case, stored(name, answers.get(name)))
    return Resolution(
        value=_data(value), recordings=case.recordings, ran=answers[name].ran if name in answers else None
    )


def rejected(judged: Assessment, why: str) -> Resolution:
    covers = sorted(
        {digest(finding.message, length=8) for finding in judged.question.value.findings(judged.case)}
    )
    return Resolution(why=why, covers=covers)


def assess(
    codebase: Codebase, answers: Mapping[str, Resolution], permits: Mapping[str, Permit] = {}
) -> list[Assessment]:
    """Assess every hole. Only those that have a permit run the project's code."""
    return [
        _judged(kind, case_for(codebase, answers, name), answers.get(name), permits.get(name))
        for name, kind in QUESTIONS.items()
    ]


def plan_of(judged: Sequence[Assessment]) -> Plan:
    """The plan to store. Layers apply at once, but code is offered for removal only if nothing uses it."""
    plan = Plan(answers={hole.question.identifier: hole.resolution for hole in judged if hole.resolution})
    for hole in judged:
        if isinstance(hole.value, layers.Layers):
            plan.layering = hole.value.layering
        if isinstance(hole.value, elimination.Elimination) and hole.status == "resolved":
            plan.doomed = [
                (path, name) for path, _, name in (subject.partition("::") for subject in hole.value.remove)
            ]
            plan.liveness_version = LIVENESS_VERSION
    return plan


def suggestions(judged: Assessment) -> Iterator[str]:
    return (json.dumps(value, ensure_ascii=False) for value in judged.question.value.suggestions(judged.case))


def _data(value: HoleValue) -> Any:
    return value.model_dump(mode="json", by_alias=True)


def _judged(
    question: PlanQuestion, case: HoleContext, resolution: Resolution | None, permit: Permit | None
) -> Assessment:
    if not resolution or resolution.value is None:
        return _unanswered(question, case, resolution)
    if not (value := stored(question.identifier, resolution)):
        return Assessment(
            question,
            "failing",
            case,
            resolution,
            evidence=[general("its stored value is damaged; fill it again")],
        )
    case = HoleContext(case.codebase, case.inherited, value.recorded(case))
    failures, summary, ran = list(dict.fromkeys(value.failures(case))), value.summary(case), resolution.ran
    if value.runs and not failures:
        basis = _basis(case, value)
        ran = value.run(case, permit).model_copy(update={"digest": basis}) if permit else ran
    resolution = Resolution(value=resolution.value, recordings=case.recordings, ran=ran)
    if value.runs and not failures:
        if not ran or ran.digest != basis:
            return Assessment(question, "unrun", case, resolution, value, summary=summary)
        failures, summary = ran.failures, f"{summary}: {ran.summary}"
    return Assessment(
        question, "failing" if failures else "resolved", case, resolution, value, failures, summary
    )


def _basis(case: HoleContext, value: HoleValue) -> str:
    """A digest of what a run's result depends on: the code, the value, and earlier moves and removals."""
    moves = (
        value
        for value in case.inherited.values()
        if isinstance(value, reshaping.Reshaping | elimination.Elimination)
    )
    values = [value, *(moves if isinstance(value, characterization.Strategy) else ())]
    return digest(case.codebase.digest, json.dumps(list(map(_data, values))), *sorted(case.recordings))


def _unanswered(question: PlanQuestion, case: HoleContext, resolution: Resolution | None) -> Assessment:
    findings = list(dict.fromkeys(question.value.findings(case)))
    if resolution and resolution.why:
        # The riskiest gaps change with every edit, and are no reason to ask again.
        news = [finding for finding in findings if digest(finding.message, length=8) not in resolution.covers]
        if not news or question is characterization.QUESTION:
            return Assessment(question, "rejected", case, resolution, summary=resolution.why)
    kept = Resolution(recordings=resolution.recordings) if resolution and resolution.recordings else None
    return Assessment(question, "open", case, kept, evidence=findings)
