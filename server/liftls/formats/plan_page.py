"""The parts of a session's page that only a project's session has."""

from __future__ import annotations

import json
from collections.abc import Iterator

from liftls.data.ir import IREvidence, IRHole
from liftls.data.session import ClauseChange, Draft
from liftls.errors import counted
from liftls.formats.markup import Markup

# In a list of holes, each shows at most this many findings, and characters of a value.
_FEW, _SHORT = 5, 300
_MARKS = {"resolved": "[x]", "rejected": "[-]", "failing": "[!]"}
_STATES = {"rejected": "rejected", "failing": "does not hold yet", "unrun": "not run on this code yet"}
_ELIMINATION = "R6_elimination_targets"
_OUTDATED = "an older version checked it, so nothing is removed until `liftls session verify` checks it again"


def checklist(draft: Draft, markup: Markup) -> Iterator[str]:
    for row in draft.progress:
        status, summary = str(row.get("status")), str(row.get("summary") or "")
        if row.get("hole") == _ELIMINATION and draft.state.plan and draft.state.plan.is_outdated:
            status, summary = "open", _OUTDATED
        state = f" ({_STATES[status]})" if status in _STATES else ""
        mark = (
            ("[x]" if status in ("resolved", "rejected") else "[ ]")
            if markup.is_markdown
            else _MARKS.get(status, "[ ]")
        )
        name = markup.code(str(row.get("hole"))) if markup.is_markdown else row.get("hole")
        yield f"{mark} {name}{state}" + (f": {markup.prose(summary)}" if summary else "")


def details(hole: IRHole, evidence: dict[str, IREvidence], markup: Markup, is_whole: bool) -> Iterator[str]:
    def value(text: str) -> str:
        text = text if is_whole else shortened(text)
        return markup.code(text) if markup.is_markdown else text

    status, ids = hole.text("status"), [name for name in hole.texts("evidence_ids") if name in evidence]
    if status != "open":
        yield f"value: {value(_json(hole.constraints.get('value')))}"
    shown = ids if is_whole else ids[:_FEW]
    for item in map(evidence.__getitem__, shown):
        where = (
            f"{markup.code(str(item.location)) if markup.is_markdown else f'{item.location}:'} "
            if item.location
            else ""
        )
        yield f"{'fails' if status == 'failing' else 'found'}: {where}{markup.prose(item.message or '')}"
    if isinstance(count := hole.constraints.get("evidence_count"), int) and count > len(shown):
        yield f"and {counted(count - len(shown), 'more finding')}"
    if status == "unrun":
        yield f"{markup.code('liftls session verify ID --execute')} runs its checks"
        return
    # Once it has a value, other values are a distraction, unless they accept what was found.
    offers = is_whole or status == "open" or hole.identifier.startswith("H0")
    for n, text in enumerate(hole.texts("suggestions") if offers else (), 1):
        yield f"suggestion {n}: {value(text)}"
    if status == "open":
        yield f"example: {value(hole.text('example'))}"
    if earlier := hole.texts("waits_on"):
        yield f"waits on {', '.join(map(markup.code, earlier))}"
    if is_whole and isinstance(inherited := hole.constraints.get("inherited"), dict) and inherited:
        yield f"checked against {', '.join(map(markup.code, inherited))}"


def shortened(text: str) -> str:
    return text if len(text) <= _SHORT else f"{text[:_SHORT]} ..."


def changes(before: Draft, after: Draft) -> list[ClauseChange]:
    """The answers that differ between two drafts."""
    old, new = _answers(before), _answers(after)
    return [
        ClauseChange(
            change="added" if name not in old else "removed" if name not in new else "changed",
            clause=name,
            before=old.get(name),
            after=new.get(name),
            description=f"`{name}` " + (f"is {shortened(new[name])}" if name in new else "has no answer"),
        )
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    ]


def _answers(draft: Draft) -> dict[str, str]:
    answers = draft.state.plan.answers.items() if draft.state.plan else ()
    return {
        name: f"rejected: {answer.why}" if answer.why else _json(answer.value)
        for name, answer in answers
        if answer.why or answer.value is not None
    }


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
