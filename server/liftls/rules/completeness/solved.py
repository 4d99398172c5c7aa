"""What the solver adds to the holes about preconditions and postconditions."""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace

from liftls.analyses.specs.conditions import condition
from liftls.analyses.specs.documentation import said
from liftls.data.choices import spelling
from liftls.data.hole import Evidence, Fill, Hole, Rule
from liftls.data.verdicts import Crash
from liftls.errors import Unfit
from liftls.rules.completeness.borrowing import stating
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Span
from liftls.verify.jobs import findings_of

_MOST = 4


def is_cleared(ctx: FunctionContext, operation: nodes.Node) -> bool:
    found = findings_of(ctx)
    return found is not None and (operation.start, operation.end) in found.cleared


def with_failing_call(ctx: FunctionContext, hole: Hole) -> Hole:
    """It is only cited, so that a rejection holds whether or not the solver has answered yet."""
    found, span = findings_of(ctx), (hole.place.start, hole.place.end)
    return hole.citing(
        _failing(ctx, crash) for crash in (found.crashes if found else ()) if crash.span == span
    )


def _failing(ctx: FunctionContext, crash: Crash) -> Evidence:
    message = f"`{ctx.scrub(crash.example.text)}` raises `{crash.exception}`"
    return Evidence("solver", ctx.place(nodes.Node(*crash.span)), message)


def failing_operations(ctx: FunctionContext, rule: Rule, known: Container[Span]) -> Iterator[Hole]:
    """Those that only the solver finds, and that one simple precondition would make safe."""
    found, proposed = findings_of(ctx), set()
    for crash in found.crashes if found else ():
        text = crash.precondition
        if (
            not text
            or text in proposed
            or crash.span in known
            or crash.exception in said(ctx.db, ctx.key).exceptions
        ):
            continue
        proposed.add(text)
        with suppress(Unfit):
            operation, names = nodes.Node(*crash.span), condition(ctx, text, "precondition").names
            caveat = f"It replaces `{crash.exception}`, and may refuse some calls that work today."
            fill = Fill(f"Require `{text}`", text, tuple(stating(ctx, "precondition", text)), 0.7, caveat)
            call = ctx.scrub(crash.example.text)
            message = f"{ctx.quote(operation)} raises `{crash.exception}` for `{call}`; require `{text}`."
            subject = "_".join(
                [*(param.name for param in ctx.params if param.name in names), f"case{len(proposed)}"]
            )
            yield Hole(rule, subject, ctx.place(operation), message, (_failing(ctx, crash),), (fill,), 0.9)


def with_proved(ctx: FunctionContext, hole: Hole) -> Hole:
    """A proved candidate makes the default profile report the hole."""
    found, fills = findings_of(ctx), []
    for text in found.postconditions[:_MOST] if found else ():
        with suppress(Unfit):
            changes = tuple(stating(ctx, "postcondition", text))
            caveat = "It is true of the code as it stands, and may not be what is meant."
            fills.append(Fill(f"Ensure `{text}`, which is proved", text, changes, 0.75, caveat))
    if not fills:
        return hole
    name, own = ctx.place(ctx.function.name), {spelling(fill.value) for fill in fills}
    return replace(
        hole.citing(Evidence("solver", name, f"`{fill.value}` is proved") for fill in fills),
        message=f"`{fills[0].value}` is proved; state it as a postcondition if it is meant to hold.",
        fills=(*fills, *(fill for fill in hole.fills if spelling(fill.value) not in own)),
        strict_only=False,
    )
