"""Fill holes directly in a buffer, without a session, from a suggestion or from the user's own value."""

from __future__ import annotations

import re
from collections.abc import Sequence

from liftls.analyses.specs.restating import changes_for
from liftls.data.changes import AddLine, Annotate, Change, Edit
from liftls.data.clauses import ClauseKind, Difference
from liftls.data.hole import Fill, Hole
from liftls.data.session import State
from liftls.errors import Unfit
from liftls.fixes import apply_edits, edits_between
from liftls.rules.quality.inconsistency import contradiction
from liftls.session.codegen import generation
from liftls.session.drafts.drafting import Drafting
from liftls.session.drafts.subjects import Subject
from liftls.syntax.facts import NOTE_LABELS, ScopeKind
from liftls.workspace import fills
from liftls.workspace.fills import Offer
from liftls.workspace.workspace import Analysis, Opened

# The prompt for a typed value, by the hole's rule code or else by its type.
_ADVICE = {
    "missing-precondition": "A condition on the parameters, such as `count > 0`",
    "missing-postcondition": "A condition on `result`, such as `result >= 0`",
    "missing-invariant": "A condition on `self`, such as `self.count >= 0`",
    "undocumented-parameter": "`name: description`, with `;` between parameters",
    "missing-example": "A call and what it gives",
    "TypeAnnotation": "A type, such as `list[str]`",
    "SecurityFix": "A condition that rules the flaw out, or a requirement in words",
    "SecurityAssertion": "A condition that rules the flaw out, or a requirement in words",
    "AssertionRefinement": "A condition that can fail",
    "AssertionConflict": "A precondition that rules a failing call out, or `drop` and a condition",
    "ErrorSpecification": "An exception and its cause, such as `KeyError: If the key is absent.`",
    "IntentDescription": "One sentence on what the function does",
    "IntentRationale": "One sentence on why the function exists",
    "ResourceManagement": "Who releases it, in words",
    "CrashFix": "A precondition that rules the crash out, such as `name in table`",
    "Implementation": "The body, without the `def`",
}
_BLANK = "LIFTLS_BLANK"
_LINES = {"missing-precondition": "pre", "missing-postcondition": "post"}
_PROSE: dict[str, ClauseKind] = {
    "vague-intent": "summary",
    "missing-rationale": "rationale",
    "missing-example": "example",
    "undocumented-parameter": "description",
    "undocumented-exception": "raises",
}


def advice(code: str, type_hint: str) -> str:
    return _ADVICE.get(code) or _ADVICE.get(type_hint, "Your answer")


def takes_text(analysis: Analysis, hole: Hole) -> bool:
    in_function = analysis.scope(hole.place.key).kind is ScopeKind.FUNCTION
    return in_function and hole.rule.code != "spec-drift" and not hole.rule.is_outside_spec


def again(hole: Hole, analysis: Analysis) -> Hole | None:
    """Find a hole in a later version of its file. Its identifier changes when a similar hole closes."""
    alike = [other for other in analysis.holes(hole.place.key) if other.rule.code == hole.rule.code]
    same = [other for other in alike if other.subject == hole.subject]
    return next(
        (other for other in (*same, *alike) if other.message == hole.message), same[0] if same else None
    )


def typed(opened: Opened, hole: Hole, value: str) -> Offer:
    """The edits for a typed value. Raises `Unfit` if it has the wrong type, or contradicts the spec."""
    if not takes_text(opened.analysis, hole):
        raise Unfit("it takes only a suggestion")
    subject = Subject(opened, hole.place.key, opened.source.path.name)
    drafting = Drafting(subject, subject.source.spec, State())
    before = drafting.conflict()
    drafting.fill(drafting.question(hole.full_name, to_fill=True), value)
    if not before and (conflict := drafting.conflict()):
        raise Unfit(contradiction(conflict))
    edits = edits_between(opened.analysis.text, generation.generate(drafting).text)
    if not edits:
        raise Unfit("the function already says that")
    return Offer(hole, Fill("Write your own", value, (), 1.0), edits)


def blank(opened: Opened, hole: Hole) -> tuple[list[Edit], str, tuple[int, int]] | None:
    """Edits that add a line for the user to complete, the new text, and what to select in it.

    The code stays valid and behaves as before, even if the line is never completed.
    """
    analysis = opened.analysis
    try:
        changes = _blank_changes(opened, hole) if takes_text(analysis, hole) else ()
    except Unfit:
        return None
    edits = fills.edits_in(analysis, hole.place.key, changes) if changes else None
    marked = apply_edits(analysis.text, edits or ())
    if not edits or marked.count(_BLANK) != 1:
        return None
    # An annotation cannot be empty, and every value is an `object`.
    filler = "object" if hole.rule.type_hint == "TypeAnnotation" else ""
    text, start = marked.replace(_BLANK, filler), marked.index(_BLANK)
    with opened.workspace.trying(analysis.only(), text) as after:
        if not fills.is_intact(analysis, after):
            return None
    edits = [edit._replace(text=edit.text.replace(_BLANK, filler)) for edit in edits]
    return edits, text, (start, start + len(filler))


def _blank_changes(opened: Opened, hole: Hole) -> Sequence[Change]:
    code, name = hole.rule.code, hole.subject
    if hole.rule.type_hint == "TypeAnnotation":
        return [Annotate(name or None, _BLANK)]
    if code in _LINES:
        return [AddLine(_LINES[code], _BLANK, is_prose=False)]
    if code == "undocumented-exception" and not re.fullmatch(r"[\w.]+", name):
        return [AddLine(NOTE_LABELS["failure"], _BLANK, is_prose=True)]
    subject = Subject(opened, hole.place.key, "")
    spec = subject.source.spec
    if code == "undocumented-parameter":
        bare = [param.name for param in spec.signature.parameters if not param.description]
        name = next((name for name in bare if name not in ("self", "cls")), "")
    # Text that is there would be replaced by the blank.
    if code not in _PROSE or (code == "vague-intent" and spec.intent.summary):
        return ()
    with subject.context_of(subject.source) as ctx:
        return changes_for(ctx, Difference(_PROSE[code], name, None, _BLANK))
