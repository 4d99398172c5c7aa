"""Fills from the contracts of similar functions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from liftls.analyses.specs.conditions import condition
from liftls.analyses.specs.documentation import said
from liftls.analyses.specs.restating import contract
from liftls.data.changes import AddCheck, Change, Document
from liftls.data.choices import spelling
from liftls.data.hole import Evidence, Fill, Hole
from liftls.errors import Unfit
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import docstring_style
from liftls.suggest.contracts.borrowed import Borrowed, Role

_CAVEATS = {
    "precondition": "It comes from a similar function, and may refuse calls that work today.",
    "postcondition": "It comes from a similar function, and has not been checked for this one.",
}


def with_conditions(ctx: FunctionContext, hole: Hole, role: Role, found: Iterable[Borrowed]) -> Hole:
    """A hole with more fills, after its own, and with the functions that they come from as evidence."""
    fills = {spelling(fill.value): fill for fill in hole.fills}
    evidence: list[Evidence] = []
    for borrowed in found:
        with suppress(Unfit):
            title = f"{'Require' if role == 'precondition' else 'Ensure'} `{borrowed.predicate}`"
            title += f", as `{borrowed.evidence[0].place.key.name}` does"
            changes = tuple(stating(ctx, role, borrowed.predicate, borrowed.message, borrowed.violation))
            fill = Fill(title, borrowed.predicate, changes, borrowed.confidence, _CAVEATS[role])
            fills.setdefault(spelling(borrowed.predicate), replace(fill, is_borrowed=True))
            evidence += borrowed.evidence
    return replace(
        hole.citing(evidence), fills=tuple(sorted(fills.values(), key=lambda fill: -fill.confidence))
    )


def stating(
    ctx: FunctionContext, role: str, predicate: str, message: str | None = None, violation: str | None = None
) -> Iterator[Change]:
    """The changes that state a condition, with the Raises entry of a guard."""
    change = contract(ctx, condition(ctx, predicate, role), role == "postcondition", message)
    if not (isinstance(change, AddCheck) and change.form == "guard"):
        yield change
        return
    yield replace(change, test=violation or change.test)
    if ctx.scope.docstring and "ValueError" not in said(ctx.db, ctx.key).exceptions:
        when = f"If `{violation}`." if violation else f"Unless `{predicate}`."
        yield Document("raises", (("ValueError", when),), docstring_style(ctx))
