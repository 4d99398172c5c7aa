"""A session as a page to read."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.formats.markup import Markup
from liftls.model.clauses import CHECKED, UNDOCUMENTED, clauses_of
from liftls.model.ir import IREvidence, IRHole
from liftls.model.session import Draft, Revision, Session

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

# A row's text, and the rows beneath it.
Row = tuple[str, list[str]]


def markdown(session: Session) -> str:
    markup, draft = Markup(is_markdown=True), session.current_draft
    parts = [
        f"# {markup.code(session.title)}",
        f"Session {markup.code(session.session_id)}: {standing(session)}.",
        markup.block(draft.ir.signature.as_code()),
    ]
    for title, rows in sections(session, markup):
        lines = [line for text, more in rows for line in (f"- {text}", *(f"  - {one}" for one in more))]
        parts += [f"## {title}", "\n".join(lines)]
        if title == "Spec" and draft.ir.intent.example:
            parts.append(markup.block(draft.ir.intent.example))
    return "\n\n".join(parts) + "\n"


def standing(session: Session) -> str:
    draft, count = session.current_draft, len(session.ambiguities)
    traits = [session.status, f"draft {draft.version}", f"{count} open hole{'s' * (count != 1)}"]
    traits += ["contradictory"] * (draft.validation_status == "contradictory")
    return ", ".join(traits + ["orphaned"] * bool(session.metadata.get("orphaned")))


def sections(session: Session, markup: Markup) -> list[tuple[str, list[Row]]]:
    draft = session.current_draft
    evidence = {str(one.id): one for one in draft.ir.metadata.evidence}
    rejections = [one for one in draft.state.decisions if one.action == "reject" and one.digests]
    found: dict[str, list[Row]] = {
        "Spec": [(text, []) for text in _clauses(draft, markup)],
        "Open holes": [hole_row(one, evidence, markup) for one in draft.open_holes()],
        "Not yet in the code": [(markup.prose(text), []) for text in _pending(draft)],
        "Rejected": [(f"{markup.code(one.hole)}: {markup.prose(one.value or '')}", []) for one in rejections],
        "History": [_revision(one, markup) for one in session.revisions],
        "Evidence": [(_evidence(one, markup), []) for one in draft.ir.metadata.evidence],
    }
    return [(title, rows) for title, rows in found.items() if rows]


def _clauses(draft: Draft, markup: Markup) -> Iterator[str]:
    for (kind, name), text in clauses_of(draft.ir).items():
        if kind in ("parameters", "type", "returns"):
            continue
        shown = markup.code(text) if kind in CHECKED else markup.prose("" if text == UNDOCUMENTED else text)
        if kind in ("description", "raises"):
            shown = f"{markup.code(name)} {shown}".strip()
        elif kind == "example" and markup.is_markdown:
            shown = "below"
        yield f"{markup.strong(_TITLES.get(kind, kind.capitalize()) + ':')} {shown}"


def hole_row(hole: IRHole, evidence: dict[str, IREvidence], markup: Markup) -> Row:
    ids = hole.texts("evidence_ids") or hole.texts("evidence_id")
    more = [f"evidence: {_evidence(evidence[one], markup)}" for one in ids if one in evidence]
    for n, one in enumerate(hole.texts("suggestions"), 1):
        more.append(f"suggestion {n}: {markup.code(one) if markup.is_markdown else ' '.join(one.split())}")
    if earlier := hole.texts("depends_on"):
        more.append(f"waits on {', '.join(map(markup.code, earlier))}")
    return (
        f"{markup.code(hole.identifier)} ({markup.prose(hole.type_hint)}): {markup.prose(hole.description)}",
        more,
    )


def _pending(draft: Draft) -> Iterator[str]:
    for step in draft.state.pending:
        if step.kind == "repair":
            yield f"{step.name}: `{step.after}`"
        else:
            yield step.difference.sentence() if step.difference else step.noun


def _revision(revision: Revision, markup: Markup) -> Row:
    head = markup.prose(f"draft {revision.version}, {revision.created_at}: {revision.sentence()}")
    return head, [markup.prose(one.sentence()) for one in revision.events]


def _evidence(evidence: IREvidence, markup: Markup) -> str:
    where = f"{markup.code(str(evidence.location))} " if evidence.location else ""
    return where + markup.prose(f"({evidence.analysis}) {evidence.message or ''}")
