"""A session as a page to read."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from liftls.data.clauses import CHECKED, UNDOCUMENTED, clause_of, clauses_of
from liftls.data.ir import IREvidence, IRHole
from liftls.data.session import Draft, Revision, Session
from liftls.errors import counted
from liftls.formats import plan_page
from liftls.formats.markup import Markup
from liftls.formats.verdicts import verdict_sentence

_TITLES = {
    "summary": "Intent",
    "description": "Parameter",
    "precondition": "Requires",
    "postcondition": "Ensures",
    "invariant": "Asserts",
    "requires": "Requires (unchecked)",
    "ensures": "Ensures (unchecked)",
    "failure": "On failure",
}


@dataclass(frozen=True, slots=True)
class Row:
    """An item of a list. `more` are the lines beneath it, and `hole` is the open hole that it shows."""

    text: str
    more: Sequence[str] = ()
    hole: str | None = None


def markdown(session: Session) -> str:
    markup, draft = Markup(is_markdown=True), session.current_draft
    parts = [
        f"# {markup.code(session.title)}",
        f"Session {markup.code(session.session_id)}: {standing(session)}."
        if session.session_id
        else f"{standing(session)}.",
        *([] if session.is_project else [markup.block(draft.ir.signature.as_code())]),
    ]
    for title, rows in sections(session, markup):
        lines = [line for row in rows for line in (f"- {row.text}", *(f"  - {line}" for line in row.more))]
        parts += [f"## {title}", "\n".join(lines)]
        if title == "Spec" and draft.ir.intent.example:
            parts.append(markup.block(draft.ir.intent.example))
    return "\n\n".join(parts) + "\n"


def standing(session: Session) -> str:
    draft, count = session.current_draft, len(session.ambiguities)
    traits = [session.status, f"draft {draft.version}"] if session.session_id else ["No session yet"]
    if session.metadata.get("unread"):
        traits.append("code not read")
    elif draft.state.pending and not count:
        traits.append(f"{counted(len(draft.state.pending), 'change')} not yet in the code")
    else:
        traits.append(counted(count, "open hole"))
    traits += ["contradictory"] if draft.validation_status == "contradictory" else []
    return ", ".join(traits + (["orphaned"] if session.metadata.get("orphaned") else []))


def sections(session: Session, markup: Markup) -> list[tuple[str, list[Row]]]:
    draft = session.current_draft
    evidence = {str(item.id): item for item in draft.ir.metadata.evidence}
    rejections = [
        decision for decision in draft.state.decisions if decision.action == "reject" and decision.digests
    ]
    unread, unsynced = session.metadata.get("unread"), session.metadata.get("unsynced")
    history = [_revision(revision, markup) for revision in session.revisions]
    if isinstance(unsynced, list):
        history.append(Row("since then, in the code:", [markup.prose(str(event)) for event in unsynced]))
    found: dict[str, list[Row]] = {
        "Code not read": [Row(markup.prose(str(unread)))] if unread else [],
        "Progress": [Row(text) for text in plan_page.checklist(draft, markup)],
        "Spec": [] if session.is_project else [Row(text) for text in _clauses(draft, markup)],
        "Verdicts": [Row(markup.prose(verdict_sentence(result))) for result in draft.smt_results],
        "Open holes": [hole_row(hole, evidence, markup) for hole in draft.open_holes()],
        "Not yet in the code": [Row(markup.prose(text)) for text in _pending(draft)],
        "Rejected": [
            Row(f"{markup.code(decision.hole)}: {markup.prose(decision.value or '')}")
            for decision in rejections
        ],
        "History": history,
        "Evidence": []
        if session.is_project
        else [Row(_evidence(item, markup)) for item in draft.ir.metadata.evidence],
    }
    return [(title, rows) for title, rows in found.items() if rows]


def _clauses(draft: Draft, markup: Markup) -> Iterator[str]:
    reasons = {
        found[0]: assertion.rationale for assertion in draft.ir.assertions if (found := clause_of(assertion))
    }
    for topic, text in clauses_of(draft.ir).items():
        kind, name = topic
        if kind in ("parameters", "type", "returns"):
            continue
        shown = markup.code(text) if kind in CHECKED else markup.prose("" if text == UNDOCUMENTED else text)
        if kind in ("description", "raises"):
            shown = f"{markup.code(name)} {shown}".strip()
        elif kind == "example" and markup.is_markdown:
            shown = "below"
        elif (reason := reasons.get(topic)) and text not in reason:
            shown += f" ({markup.prose(reason)})"
        title = "Invariant" if draft.ir.signature.is_class else _TITLES.get(kind, kind.capitalize())
        yield f"{markup.strong(title + ':')} {shown}"


def hole_row(hole: IRHole, evidence: dict[str, IREvidence], markup: Markup, is_whole: bool = False) -> Row:
    head = (
        f"{markup.code(hole.identifier)} ({markup.prose(hole.type_hint)}): {markup.prose(hole.description)}"
    )
    if "inherited" in hole.constraints:  # It is a project's.
        return Row(head, list(plan_page.details(hole, evidence, markup, is_whole)), hole.identifier)
    ids = hole.texts("evidence_ids") or hole.texts("evidence_id")
    more = [f"evidence: {_evidence(evidence[name], markup)}" for name in ids if name in evidence]
    for n, text in enumerate(hole.texts("suggestions"), 1):
        shown = markup.code(text) if markup.is_markdown else " ".join(text.split())
        more.append(
            f"suggestion {n}: {shown}" + (f" ({markup.prose(note)})" if (note := hole.note(text)) else "")
        )
    if earlier := hole.texts("depends_on"):
        more.append(f"waits on {', '.join(map(markup.code, earlier))}")
    return Row(head, more, hole.identifier)


def _pending(draft: Draft) -> Iterator[str]:
    for step in draft.state.pending:
        if step.kind == "repair":
            yield f"{step.name}: `{step.after}`"
        else:
            where = f"`{step.member}`: " if step.member else ""
            yield where + (step.difference.sentence() if step.difference else step.noun)


def _revision(revision: Revision, markup: Markup) -> Row:
    moment = re.sub(r"T(\d\d:\d\d):[\d.]+Z$", r" \1 UTC", revision.created_at)
    head = markup.prose(f"draft {revision.version}, {moment}: {plan_page.shortened(revision.sentence())}")
    return Row(head, [markup.prose(event.sentence()) for event in revision.events])


def _evidence(evidence: IREvidence, markup: Markup) -> str:
    where = f"{markup.code(str(evidence.location))} " if evidence.location else ""
    traits = [
        evidence.analysis,
        *(str(detail) for key in ("severity", "cwe") if (detail := evidence.detail(key))),
    ]
    return where + markup.prose(f"({', '.join(traits)}) {evidence.message or ''}")
