"""A function departs from the spec that its session finalized.

A clause was removed or changed, or the code has gained a condition or an effect. Documentation that
only adds to the spec is no departure, and neither is a change of layout.

Example:

    def discount(price: int) -> float: ...  # The finalized spec says `price: float`.

The fill writes the spec's clause back, where it is one that can be written. It is unsafe, and never
applied in bulk. To keep the code and change the spec, accept the hole in the function's session:
`liftls session fill ID sync_type_price`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from liftls.analysis.conditions import condition
from liftls.analysis.inputs import standings
from liftls.analysis.restating import changes_for, stating, violation
from liftls.analysis.specs import stated_clauses
from liftls.analysis.view import View
from liftls.model.changes import Change, DropClause, Erase, Replace
from liftls.model.clauses import LISTED, Difference, differences
from liftls.model.errors import Unfit
from liftls.model.hole import Fill, Hole, Priority, Rule

RULE = Rule(
    "spec-drift", "quality", "sync", "SpecChange", "signature", Priority.CONFLICTS,
    severity="warning", names_subject=True,
)  # fmt: skip


def detect(view: View) -> Iterator[Hole]:
    finalized = standings(view.db, (view.key.path, view.key.label)).finalized
    if finalized is None:
        return
    name = view.function.name
    for one in differences(finalized, stated_clauses(view.db, view.key)):
        if not one.only_documents:
            yield Hole(
                replace(RULE, kind=one.section),
                one.label,
                view.place(name),
                f"`{name.id}` departs from its finalized spec: {one.sentence()}.",
                (view.evidence(name, f"compared with the finalized spec, {one.sentence()}"),),
                tuple(_restoring(view, one.reversed())),
                grounds=one.digest,
            )


def _restoring(view: View, wanted: Difference) -> Iterator[Fill]:
    # Code that someone added is theirs to delete, and writing an effect down does not bring it back.
    if wanted.after is None or wanted.kind == "effect":
        return
    try:
        changes = changes_for(view, wanted)
        if wanted.kind in LISTED and wanted.kind != "invariant" and wanted.before is not None:
            changes = _in_place(view, wanted, changes) or changes + changes_for(
                view, replace(wanted, before=None)
            )
    except Unfit:
        return
    caveat = "It undoes a change that may have been meant."
    yield Fill(f"Restore {wanted.noun} from the spec", wanted.after, tuple(changes), 0.5, caveat)


def _in_place(view: View, wanted: Difference, removal: list[Change]) -> list[Change] | None:
    """Rewrite a changed condition where it stands.

    In a docstring, erasing one line and adding another would overlap. In the code, a check in the
    project's style could raise something else than the old one, which would be drift in its turn.
    """
    removed, docstring, text = removal[0], view.scope.docstring, wanted.after or ""
    if isinstance(removed, DropClause):
        form, test = removed.clause.form, removed.clause.test
        if not test or form in ("decorator", view.settings.contract_style):
            return None
        stated = condition(view, text, wanted.kind)
        return [
            Replace(test.start, test.end, violation(stated) if form == "guard" else stated.text, stated.needs)
        ]
    if not (isinstance(removed, Erase) and docstring):
        return None
    clause, stated = stating(view, wanted), condition(view, text, wanted.kind)
    written = stated.text if "r" in docstring.node.tokens[0].prefix else stated.text.replace("\\", "\\\\")
    return [Replace(clause.start, clause.end, written, stated.needs)]
