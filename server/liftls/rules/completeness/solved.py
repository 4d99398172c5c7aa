"""What the solver adds to the holes about preconditions and postconditions."""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace

from liftls.analysis.conditions import condition
from liftls.analysis.documentation import said
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.choices import spelling
from liftls.model.errors import Unfit
from liftls.model.facts import Span
from liftls.model.hole import Evidence, Fill, Hole, Rule
from liftls.model.verdicts import Crash
from liftls.rules.completeness.borrowing import stating
from liftls.verify.jobs import findings_of

_MOST = 4


def is_cleared(view: View, operation: code.Node) -> bool:
    found = findings_of(view)
    return found is not None and (operation.start, operation.end) in found.cleared


def with_failing_call(view: View, hole: Hole) -> Hole:
    """It is only cited, so that a rejection holds whether or not the solver has answered yet."""
    found, span = findings_of(view), (hole.place.start, hole.place.end)
    return hole.citing(_failing(view, one) for one in (found.crashes if found else ()) if one.span == span)


def _failing(view: View, crash: Crash) -> Evidence:
    message = f"`{view.scrub(crash.example.call)}` raises `{crash.exception}`"
    return Evidence("solver", view.place(code.Node(*crash.span)), message)


def failing_operations(view: View, rule: Rule, known: Container[Span]) -> Iterator[Hole]:
    """Those that only the solver finds, and that one simple precondition would make safe."""
    found, proposed = findings_of(view), set()
    for crash in found.crashes if found else ():
        text = crash.precondition
        if (
            not text
            or text in proposed
            or crash.span in known
            or crash.exception in said(view.db, view.key).exceptions
        ):
            continue
        proposed.add(text)
        with suppress(Unfit):
            operation, names = code.Node(*crash.span), condition(view, text, "precondition").names
            caveat = f"It replaces `{crash.exception}`, and may refuse some calls that work today."
            fill = Fill(f"Require `{text}`", text, tuple(stating(view, "precondition", text)), 0.7, caveat)
            call = view.scrub(crash.example.call)
            message = f"{view.quote(operation)} raises `{crash.exception}` for `{call}`; require `{text}`."
            subject = "_".join(
                [*(one.name for one in view.params if one.name in names), f"case{len(proposed)}"]
            )
            yield Hole(rule, subject, view.place(operation), message, (_failing(view, crash),), (fill,), 0.9)


def with_proved(view: View, hole: Hole) -> Hole:
    """A proved candidate makes the default profile report the hole."""
    found, fills = findings_of(view), []
    for text in found.postconditions[:_MOST] if found else ():
        with suppress(Unfit):
            changes = tuple(stating(view, "postcondition", text))
            caveat = "It is true of the code as it stands, and may not be what is meant."
            fills.append(Fill(f"Ensure `{text}`, which is proved", text, changes, 0.75, caveat))
    if not fills:
        return hole
    name, own = view.place(view.function.name), {spelling(one.value) for one in fills}
    return replace(
        hole.citing(Evidence("solver", name, f"`{one.value}` is proved") for one in fills),
        message=f"`{fills[0].value}` is proved; state it as a postcondition if it is meant to hold.",
        fills=(*fills, *(one for one in hole.fills if spelling(one.value) not in own)),
        strict_only=False,
    )
