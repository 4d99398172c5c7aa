"""A loop adds to, or removes from, the container that it goes through.

A dictionary or a set then raises `RuntimeError`, and a list skips the item after each one that is removed. A
change after which the loop is left is fine, and so is appending to a list, as a worklist does.

Example:

    def drop_blank(fields):
        for name, value in fields.items():
            if not value:
                del fields[name]

Use instead:

    def drop_blank(fields):
        for name, value in list(fields.items()):
            if not value:
                del fields[name]

The fill goes through a copy.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.findings import is_analysed
from liftls.analyses.crashes.mismatches.iteration import changes
from liftls.data.hole import Hole
from liftls.rules.errors.crashes import fills, reporting
from liftls.semantic.context import FunctionContext

RULE = reporting.crash_rule("changed-while-iterated", "iterate_over_copy", 664)
EVERY_SCOPE = True


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    taken: set[str] = set()
    for loop, statement, is_list, is_by_position in changes(ctx) if is_analysed(ctx) else ():
        source, effect = ctx.quote(loop.iter), "skips an item" if is_list else "raises `RuntimeError`"
        text, caveat = (
            f"list({fills.source_of(ctx, loop.iter)})",
            "The loop sees the items as they were at its start.",
        )
        effect = "shifts the later positions" if is_by_position else effect
        advice = "build a new list" if is_by_position else "loop over a copy"
        yield Hole(
            RULE,
            reporting.subject_for(ctx.text(loop.target), taken),
            ctx.place(statement),
            f"{ctx.quote(statement)} changes what the loop goes through, which {effect}; {advice}.",
            (
                ctx.evidence(loop.iter, f"the loop goes through {source}"),
                ctx.evidence(statement, f"{ctx.quote(statement)} changes its size, and the loop goes on"),
            ),
            ()
            if ctx.is_taken("list") or is_by_position
            else (fills.replacing("Loop over a copy", loop.iter, text, caveat, 0.75),),
            0.8,
        )
