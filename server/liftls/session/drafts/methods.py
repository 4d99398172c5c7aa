"""Fills in a class's session that change its methods. Each is made as in the method's own session."""

from __future__ import annotations

from contextlib import suppress

from liftls.data.session import State, Step
from liftls.errors import Unfit
from liftls.rules.quality.inconsistency import contradiction
from liftls.session.codegen.generation import raises_entry
from liftls.session.drafts.classes import ClassSubject
from liftls.session.drafts.drafting import Drafting
from liftls.session.questions import ALL_TYPES, Question
from liftls.workspace.workspace import Analysis


def fill(drafting: Drafting, question: Question, value: str) -> None:
    """As `Drafting.fill`, which knows only the subject's own holes."""
    if question.identifier == ALL_TYPES and isinstance(drafting.subject, ClassSubject):
        with drafting.subject.in_series():
            _fill_types(drafting, question)
    elif question.member and question.found:
        inner = _drafting_of(drafting, question.member, drafting.preview.version.analysis)
        before = inner.conflict()
        inner.fill(inner.question(question.found.full_name, to_fill=True), value)
        if not before and (conflict := inner.conflict()):
            raise Unfit(contradiction(conflict))
        state = drafting.state
        state.decisions = [
            decision for decision in state.decisions if question.digest not in decision.digests
        ]
        closed = [f"{question.member} {name}" for made in inner.state.decisions for name in made.digests]
        drafting.decide(
            question, "fill", value, digests=closed, changes=_queue(drafting, inner, question.member)
        )
    else:
        drafting.fill(question, value)


def _fill_types(drafting: Drafting, question: Question) -> None:
    """Take the first suggestion for each open type. A result's comes last, since it depends on the others."""
    waiting = [hole for hole in drafting.open_questions() if hole.record.type_hint == "TypeAnnotation"]
    steps = []
    for member in dict.fromkeys(hole.member for hole in waiting):
        inner = _drafting_of(drafting, member)
        names = [hole.found.full_name for hole in waiting if hole.member == member and hole.found]
        for name in sorted(names, key=lambda name: name == "return_type"):
            hole = next((hole for hole in inner.questions() if hole.full_name == name), None)
            if hole and (value := hole.record.text("suggestions")):
                with suppress(Unfit):
                    trial = Drafting(inner.subject, inner.spec, inner.state)
                    trial.fill(hole, value)
                    inner = trial
        steps += _queue(drafting, inner, member)
    if not steps:
        raise Unfit("no open type has a suggestion")
    drafting.decide(question, "fill", None, changes=steps)


def _drafting_of(drafting: Drafting, member: str, analysis: Analysis | None = None) -> Drafting:
    """A draft of a method in a version of the file, or else after the steps that are pending in methods."""
    subject, pending = drafting.subject, drafting.state.pending
    assert isinstance(subject, ClassSubject)
    method = subject.method(member, analysis or subject.with_methods(pending)[0])
    return Drafting(method, method.source.spec, State())


def _queue(drafting: Drafting, inner: Drafting, member: str) -> list[Step]:
    subject, pending = drafting.subject, drafting.state.pending
    assert isinstance(subject, ClassSubject)
    entry = raises_entry(inner, inner.preview.version)
    steps = [step.within(member) for step in (*inner.state.pending, *([entry] if entry else []))]
    stuck = subject.with_methods([*pending, *steps])[2]
    if reason := next((stuck[step] for step in steps if step in stuck), None):
        raise Unfit(reason)
    pending += steps
    return steps
