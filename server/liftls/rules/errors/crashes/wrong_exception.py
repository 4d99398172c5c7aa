"""A handler misses the exception that its `try` body raises.

Either nothing in the body can raise what the handlers catch, as with `except IndexError` around a
dictionary's look-up, or they catch only some of the classes that one bad text can cause, as for
`str.format`. `models/crashes/exceptions.toml` says what each library raises.

Example:

    def port_of(text: str):
        try:
            return int(text)
        except KeyError:
            return 80

Use instead:

    def port_of(text: str):
        try:
            return int(text)
        except ValueError:
            return 80

The fill adds the class to the handler.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.arguments import exception_ref
from liftls.analyses.crashes.findings import is_analysed
from liftls.analyses.crashes.mismatches.handlers import Miss, misses
from liftls.analyses.exceptions import spelled_in
from liftls.data.hole import Fill, Hole
from liftls.rules.errors.crashes import fills, reporting
from liftls.rules.questions import listed
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = reporting.crash_rule("wrong-exception", "catch_exception", 248)
EVERY_SCOPE = True


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    taken: set[str] = set()
    for miss in misses(ctx) if is_analysed(ctx) else ():
        caught, raised = miss.handler.type, listed(miss.exceptions)
        assert caught
        operation, also = ctx.quote(miss.operation), "also " if miss.is_partial else ""
        yield Hole(
            RULE,
            reporting.subject_for(miss.exceptions[0], taken),
            ctx.place(caught),
            f"{operation} {also}raises {raised}, which {ctx.quote(caught)} does not catch; add that.",
            (
                ctx.evidence(miss.operation, f"{operation} raises {raised} if it fails"),
                ctx.evidence(caught, f"the handler catches only {ctx.quote(caught)}"),
            ),
            () if ctx.is_sketch else tuple(_widened(ctx, miss, caught)),
            0.8,
        )


def _widened(ctx: FunctionContext, miss: Miss, caught: nodes.Expr) -> Iterator[Fill]:
    names = [spelled_in(ctx, exception_ref(name)) for name in miss.exceptions]
    if any("." in name and not ctx.is_taken(name.partition(".")[0]) for name in names):
        return
    added, caveat = ", ".join(names), "The handler then runs where the exception escaped."
    if type(caught) is nodes.Display and caught.items:
        end = nodes.Node(caught.items[-1].end, caught.items[-1].end)
        yield fills.replacing(f"Catch `{added}` too", end, f", {added}", caveat)
    elif (name := nodes.dotted(caught)) and not name.isupper():
        yield fills.replacing(f"Catch `{added}` too", caught, f"({name}, {added})", caveat)
