"""Bring what has changed in the source into a draft."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from liftls.data import ir
from liftls.data.clauses import CHECKED, UNDOCUMENTED, Difference, clause_of, clauses_of, differences
from liftls.data.session import Decision, Event, Step
from liftls.session import questions
from liftls.session.drafts.drafting import Drafting
from liftls.session.drafts.subjects import Subject
from liftls.session.questions import Question, code_of, subject_of
from liftls.workspace.fills import Offer
from liftls.workspace.reporting.specs import hole_in_spec

# The rule whose hole asks for each kind of clause.
_ASKERS = {
    "type": "missing-parameter-type",
    "returns": "missing-return-type",
    "summary": "vague-intent",
    "rationale": "missing-rationale",
    "example": "missing-example",
    "description": "undocumented-parameter",
    "precondition": "missing-precondition",
    "requires": "missing-precondition",
    "postcondition": "missing-postcondition",
    "ensures": "missing-postcondition",
    "invariant": "missing-invariant",
    "raises": "undocumented-exception",
    "failure": "undocumented-exception",
}
_IN_THE_BODY = ("SecurityFix", "SecurityReview", "SecurityAssertion", "ResourceManagement", "Implementation")


def sync(drafting: Drafting, earlier: Sequence[ir.IRHole]) -> list[Event]:
    """Record the fills that were typed or undone in the source. Other changes become `SpecChange` holes.

    `earlier` are the holes that were open.
    """
    state, preview = drafting.state, drafting.preview
    events = [Event(action="written", value=step.noun) for step in preview.made]
    state.pending = [step for step in state.pending if step not in preview.made]
    # A class's draft has no clause of a method to defend, so there the code has the last word.
    lapsed = [step for step in preview.stuck if step.member]
    events += [Event(action="drop", value=f"{step.noun}, since {preview.stuck[step]}") for step in lapsed]
    state.pending = [step for step in state.pending if step not in lapsed]
    contested = {topic for step in preview.stuck if step.difference for topic in step.difference.topics}
    changes = [change for change in drafting.differences() if not change.topics & contested]
    rejected = {
        digest for decision in state.decisions if decision.action == "reject" for digest in decision.digests
    }
    changes = [change for change in changes if change.digest not in rejected]
    if drafting.is_final:
        for change in (change for change in changes if change.only_documents):
            drafting.adopt(change)
            events.append(Event(action="documented", value=change.sentence()))
    else:
        events += _record(drafting, changes, earlier)
    _forget_reverted(drafting)
    was = {hole.identifier for hole in earlier}
    told = {event.hole for event in events}
    now = drafting.open_questions()
    for question in now:
        if question.identifier not in was | told:
            events.append(
                Event(
                    action="suggest" if question.change else "open",
                    hole=question.identifier,
                    value=question.change.sentence() if question.change else None,
                )
            )
    gone = was - told - {question.identifier for question in now}
    return events + [
        Event(action="close", hole=hole.identifier) for hole in earlier if hole.identifier in gone
    ]


def _record(
    drafting: Drafting, changes: Sequence[Difference], earlier: Sequence[ir.IRHole]
) -> Iterator[Event]:
    state = drafting.state
    asked = drafting.questions()
    still = {(question.code, question.subject) for question in asked}
    mended = [hole for hole in earlier if (code_of(hole), subject_of(hole)) not in still]
    refused = [
        ir.IRHole(identifier=d.hole, constraints={"code": d.code, "subject": d.subject})
        for d in state.decisions
        if d.action == "reject"
    ]
    typed: dict[str, Decision] = {}
    undone = _undone_in_body(asked, earlier, state.decisions)
    rest = []
    for change in changes:
        if fills := _undone_by(change, state.decisions):
            drafting.adopt(change)
            undone += [fill for fill in fills if fill not in undone]
        elif hole := _answered_by(change, [*earlier, *refused], mended):
            drafting.adopt(change)
            if hole.identifier not in typed:
                typed[hole.identifier] = drafting.decide(questions.asked(hole), "fill", None)
            decision, value = typed[hole.identifier], _as_value(change)
            decision.changes.append(Step.of(change))
            decision.value = "\n".join(filter(None, (decision.value, value))) or None
        else:
            rest.append(change)
    # A flaw that was fixed in the body changes no clause.
    for hole in mended:
        if hole.identifier not in typed and hole.type_hint in _IN_THE_BODY:
            typed[hole.identifier] = drafting.decide(questions.asked(hole), "fill", None)
    # The effects that a fill brings, such as a guard's exception, count as part of it.
    for change in rest:
        causes = [decision for decision in typed.values() if _follows(change, decision.code)]
        if causes or any(_follows(change.reversed(), decision.code) for decision in undone):
            drafting.adopt(change)
            for cause in causes:
                cause.changes.append(Step.of(change))
        elif _edits_contract(drafting, change):
            drafting.adopt(change)
            yield Event(action="edit", value=change.sentence())
    state.decisions = [decision for decision in state.decisions if decision not in undone]
    again = {(decision.code, decision.subject) for decision in undone}
    state.withdrawn = [
        decision for decision in state.withdrawn if (decision.code, decision.subject) not in again
    ] + undone
    yield from (
        Event(action="reopen", hole=name) for name in dict.fromkeys(decision.hole for decision in undone)
    )
    yield from (Event(action="fill", hole=decision.hole, value=decision.value) for decision in typed.values())


def _edits_contract(drafting: Drafting, change: Difference) -> bool:
    """Whether a `pre:`, `post:` or `inv:` line or a decorator changed, which only states what is meant."""
    records = (*drafting.spec.assertions, *drafting.preview.version.spec.assertions)
    origins = [
        record.provenance for record in records if (found := clause_of(record)) and found[0] in change.topics
    ]
    return change.kind in CHECKED and all(
        isinstance(origin, dict) and origin.get("source") in ("docstring", "decorator") for origin in origins
    )


def _as_value(change: Difference) -> str | None:
    return f"{change.name}: {change.after}" if change.kind in ("description", "raises") else change.after


def _undone_by(change: Difference, decisions: Sequence[Decision]) -> list[Decision]:
    def reverts(step: Step) -> bool:
        is_same = (step.kind, step.name) == (change.kind, change.name)
        return is_same and change.same(step.after, change.before) and change.same(step.before, change.after)

    # An added or removed exception does not tell which fill was undone.
    if change.same(change.before, change.after):
        return []
    return [
        decision
        for decision in decisions
        if decision.action == "fill" and any(map(reverts, decision.changes))
    ]


def _undone_in_body(
    asked: Sequence[Question], earlier: Sequence[ir.IRHole], decisions: Sequence[Decision]
) -> list[Decision]:
    """The fills in the body that were undone. They may change no clause, but their holes come back."""
    was_open = {(code_of(hole), subject_of(hole)) for hole in earlier}
    batched = {name for hole in earlier if hole.identifier == ir.BATCH for name in hole.texts("evidence_ids")}
    returned = {
        (question.code, question.subject)
        for question in asked
        if question.record.type_hint in _IN_THE_BODY
        and batched.isdisjoint(question.record.texts("evidence_ids"))
    } - was_open
    return [
        decision
        for decision in decisions
        if decision.action == "fill"
        and not decision.digests
        and (decision.code, decision.subject) in returned
    ]


def _answered_by(
    change: Difference, holes: Sequence[ir.IRHole], mended: Sequence[ir.IRHole]
) -> ir.IRHole | None:
    if change.kind in CHECKED and (
        weak := next((hole for hole in mended if code_of(hole) == "weak-invariant"), None)
    ):
        return weak
    if change.after in (None, UNDOCUMENTED):
        return None
    fitting = [hole for hole in (*mended, *holes) if code_of(hole) == _ASKERS.get(change.kind)]
    if change.kind in ("type", "raises"):
        fitting = [hole for hole in fitting if subject_of(hole).rpartition(".")[2] in (change.name, "")]
    # Rewording what was there answers a hole only if that closes it.
    is_new = change.same(change.before, None)
    return next((hole for hole in fitting if is_new or hole in mended), None)


def _follows(change: Difference, code: str) -> bool:
    if code == "missing-implementation":
        return change.section == "effect"
    if code == "missing-precondition":
        return change.kind == "raises" and change.change == "added"
    return (
        code == "unclosed-resource" and change.kind == "effect" and (change.after or "").startswith("closes ")
    )


def _forget_reverted(drafting: Drafting) -> None:
    """Forget a rejected change once the code is restored, so that it is reported if made again."""
    real = {
        change.digest for change in differences(clauses_of(drafting.spec), drafting.subject.source.clauses)
    }
    shown = {change.digest for change in drafting.differences()}
    for decision in drafting.state.decisions:
        if decision.code == "spec-drift" and (real | shown).isdisjoint(decision.digests):
            decision.digests = []


def take_quick_fix(drafting: Drafting, offer: Offer, after: Subject) -> Question:
    """Update a draft to the code that a quick fix has produced."""
    before = drafting.subject
    record, _ = hole_in_spec(before.source.analysis, offer.hole, before.shown)
    made = differences(before.source.clauses, after.source.clauses)
    topics = {topic for change in made for topic in change.topics}
    drafting.subject = after
    drafting.unqueue(topics)
    drafting.state.pending = [step for step in drafting.state.pending if step not in drafting.preview.made]
    for change in drafting.differences():
        if change.topics & topics:
            drafting.adopt(change)
    question = replace(questions.asked(record), found=offer.hole)
    drafting.decide(question, "fill", offer.fill.value, changes=[Step.of(change) for change in made])
    return question
