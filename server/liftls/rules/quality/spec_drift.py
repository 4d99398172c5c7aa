"""A function or a class departs from the spec that its session finalized.

A clause was removed or changed, or the code has gained a condition or an effect. Documentation that
only adds to the spec is no departure, and neither is a change of layout. A class's spec is its
invariants.

Example:

    def discount(price: int) -> float: ...  # The finalized spec says `price: float`.

The fill writes the spec's clause back, where it is one that can be written. It is unsafe, and never
applied in bulk. To keep the code and change the spec, accept the hole in the function's session:
`liftls session fill ID sync_type_price`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from liftls.analyses.specs.conditions import condition
from liftls.analyses.specs.extraction import stated_clauses
from liftls.analyses.specs.invariants import class_spec, invariant_changes
from liftls.analyses.specs.restating import changes_for, stating, violation
from liftls.data.changes import Change, DropClause, Erase, Replace
from liftls.data.clauses import LISTED, Difference, clauses_of, differences
from liftls.data.hole import Fill, Hole, Priority, Rule
from liftls.errors import Unfit
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import decisions
from liftls.syntax.facts import ScopeKind

RULE = Rule(
    "spec-drift", "quality", "sync", "SpecChange", "signature", Priority.CONFLICTS,
    severity="warning", names_subject=True,
)  # fmt: skip
EVERY_SCOPE = True


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    finalized = decisions(ctx.db, (ctx.key.path, ctx.key.label)).finalized
    if finalized is None or ctx.scope.node is None:
        return
    name = ctx.scope.node.name
    is_class = ctx.scope.kind is ScopeKind.CLASS
    stated = clauses_of(class_spec(ctx, lambda _: None)) if is_class else stated_clauses(ctx.db, ctx.key)
    for change in differences(finalized, stated):
        if not change.only_documents:
            yield Hole(
                replace(RULE, kind=change.section),
                change.label,
                ctx.place(name),
                f"`{name.id}` departs from its finalized spec: {change.sentence()}.",
                (ctx.evidence(name, f"compared with the finalized spec, {change.sentence()}"),),
                tuple(_restoring(ctx, change.reversed())),
                fixed_digest=change.digest,
            )


def _restoring(ctx: FunctionContext, wanted: Difference) -> Iterator[Fill]:
    # No fill deletes code that someone added, and documenting a lost effect does not restore it.
    if wanted.after is None or wanted.kind == "effect":
        return
    try:
        is_class = ctx.scope.kind is ScopeKind.CLASS
        changes = invariant_changes(ctx, wanted) if is_class else changes_for(ctx, wanted)
        if wanted.kind in LISTED and wanted.kind != "invariant" and wanted.before is not None:
            changes = _in_place(ctx, wanted, changes) or changes + changes_for(
                ctx, replace(wanted, before=None)
            )
    except Unfit:
        return
    caveat = "It undoes a change that may have been meant."
    yield Fill(f"Restore {wanted.noun} from the spec", wanted.after, tuple(changes), 0.5, caveat)


def _in_place(ctx: FunctionContext, wanted: Difference, removal: list[Change]) -> list[Change] | None:
    """Rewrite a changed condition where it stands.

    In a docstring, erasing one line and adding another would overlap. In the code, a check in the
    project's style could raise something else than the old one, which would be drift in its turn.
    """
    removed, docstring, text = removal[0], ctx.scope.docstring, wanted.after or ""
    if isinstance(removed, DropClause):
        form, test = removed.clause.form, removed.clause.test
        if not test or form in ("decorator", ctx.settings.contract_style):
            return None
        stated = condition(ctx, text, wanted.kind)
        return [
            Replace(test.start, test.end, violation(stated) if form == "guard" else stated.text, stated.needs)
        ]
    if not (isinstance(removed, Erase) and docstring):
        return None
    clause, stated = stating(ctx, wanted), condition(ctx, text, wanted.kind)
    written = stated.text if "r" in docstring.node.tokens[0].prefix else stated.text.replace("\\", "\\\\")
    return [Replace(clause.start, clause.end, written, stated.needs)]
