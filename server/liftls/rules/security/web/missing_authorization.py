"""A route lacks the check of who is asking that its siblings have.

Siblings are the routes of one file and one router. It reports three things:

- A route with no sign of a login check, where at least three siblings and two thirds of them have one, and it
  changes something or lies under the same path as protected pages. One that is named like a login page, a
  health check or a webhook is left alone.
- A route that fetches a row by an id from its URL and never mentions the user, where at least two siblings
  check who owns such a row and none of the others fail to.
- A check that stands above the route's decorator, where it has no effect.

Example:

    @app.post("/orders/<int:id>/delete")
    def delete_order(id): ...

Use instead:

    @app.post("/orders/<int:id>/delete")
    @login_required
    def delete_order(id): ...

The fill adds the siblings' decorator, or moves one that stands too high. It is unsafe, and bulk fixes take it
only if this rule is selected by name.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from liftls.analyses.authorization import (
    Protection,
    misplaced_check,
    owner_checking_siblings,
    protected_siblings,
    protection,
)
from liftls.analyses.taint.sources.frameworks import frameworks
from liftls.analyses.taint.sources.handlers import route_decorators
from liftls.data.changes import Replace
from liftls.data.hole import Evidence, Fill, Hole
from liftls.rules.security.fills.repairs import source_of
from liftls.rules.security.findings import Advice, Subjects, medium, plain_hole
from liftls.semantic.context import FunctionContext
from liftls.source.lines import indent_at, line_start

RULE = medium("missing-authorization", 862, 306, 639)
_ADVICE = Advice(
    "",
    "add that check",
    "Protect each route as its siblings are, or protect the whole router at once.",
    "only those who may can use it",
)
_CAVEAT = "Visitors who fail the check are refused."


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    db, path = ctx.db, ctx.key.path
    if not (frameworks(db, path) or route_decorators(ctx)) or not (own := protection(db, ctx.key)):
        return
    name, subjects = ctx.function.name, Subjects(RULE)
    if misplaced := misplaced_check(ctx):
        check, route = misplaced
        says = (
            f"{ctx.quote(check)} stands above {ctx.quote(route.func)}, which registers `{name.id}` without it"
        )
        swap = (
            Replace(check.start, check.end, source_of(ctx, route)),
            Replace(route.start, route.end, source_of(ctx, check)),
        )
        is_next = (
            ctx.function.decorators.index(route) - ctx.function.decorators.index(check)
            == len(route_decorators(ctx))
            == 1
        )
        fills = [Fill("Swap the two decorators", "", swap, 0.9, _CAVEAT, raises=True)] if is_next else []
        yield plain_hole(
            ctx, RULE, _ADVICE._replace(action="move it below"), subjects.of("order"), check, says, (), fills
        )
    elif not own.has_check and (others := protected_siblings(db, ctx.key)):
        check_text = Counter(other.check for other in others).most_common(1)[0][0]
        says = f"`{name.id}` has no check of who is asking, while its siblings have `{check_text}`"
        cited = [other for other in others if other.check == check_text]
        yield plain_hole(
            ctx,
            RULE,
            _ADVICE,
            subjects.of("login"),
            name,
            says,
            _cited(ctx, cited, "has it"),
            _added(ctx, cited[0]),
        )
    elif others := owner_checking_siblings(db, ctx.key):
        says = (
            f"`{name.id}` gives any `{own.fetches}` to whoever names its id,"
            " while its siblings check who owns it"
        )
        yield plain_hole(
            ctx, RULE, _ADVICE, subjects.of("owner"), name, says, _cited(ctx, others, "checks the owner")
        )


def _cited(ctx: FunctionContext, siblings: Sequence[Protection], says: str) -> Iterator[Evidence]:
    for sibling in siblings[:2]:
        other = FunctionContext(ctx.db, sibling.key)
        yield other.evidence(other.function.name, f"`{sibling.key.name}` {says}")


def _added(ctx: FunctionContext, sibling: Protection) -> Iterator[Fill]:
    """Only a decorator without arguments means the same on another route. It goes right above the `def`."""
    source, name = ctx.scope.source, ctx.function.name
    if re.fullmatch(r"@[\w.]+(?:\(\))?", sibling.check) and sibling.key.name.count(".") == ctx.key.name.count(
        "."
    ):
        indent = indent_at(source, name.start)
        at = line_start(source, name.start) + len(indent)
        change = Replace(at, at, f"{sibling.check}\n{indent}")
        yield Fill(f"Add `{sibling.check}`", sibling.check, (change,), 0.8, _CAVEAT, raises=True)
