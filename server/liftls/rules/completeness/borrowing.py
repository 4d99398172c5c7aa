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
    fills = {spelling(one.value): one for one in hole.fills}
    evidence: list[Evidence] = []
    for one in found:
        with suppress(Unfit):
            title = f"{'Require' if role == 'precondition' else 'Ensure'} `{one.predicate}`"
            title += f", as `{one.evidence[0].place.key.name}` does"
            changes = tuple(stating(ctx, role, one.predicate, one.message, one.violation))
            fill = Fill(title, one.predicate, changes, one.confidence, _CAVEATS[role])
            fills.setdefault(spelling(one.predicate), replace(fill, is_borrowed=True))
            evidence += one.evidence
    return replace(
        hole.citing(evidence), fills=tuple(sorted(fills.values(), key=lambda one: -one.confidence))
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
