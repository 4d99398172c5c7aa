"""An operator is applied to builtin types that cannot meet, such as a string and a number.

Both types must be certain, from literals, annotations or the results of builtins.

Example:

    def summary(rows: list[str]):
        return "Rows: " + len(rows)

Use instead:

    def summary(rows: list[str]):
        return "Rows: " + str(len(rows))

Where a number is added to a string, the fill converts it with `str`.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.findings import is_analysed
from liftls.analyses.crashes.mismatches.operands import clashes
from liftls.data.hole import Hole
from liftls.rules.errors.crashes import fills, reporting
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = reporting.crash_rule("invalid-operand", "convert_operand", 704)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    taken: set[str] = set()
    for node, op, sides in clashes(ctx) if is_analysed(ctx) else ():
        (_, first), (right, second) = sides
        converts = op == "+" and first == "str" and second in ("int", "float") and not ctx.is_taken("str")
        text, caveat = f"str({fills.source_of(ctx, right)})", "It joins text, where a sum may be meant."
        yield Hole(
            RULE,
            reporting.subject_for(ctx.text(right) if type(right) is nodes.Name else second, taken),
            ctx.place(node),
            f"`{op}` raises `TypeError` for `{first}` and `{second}`; convert one of them.",
            tuple(ctx.evidence(side, f"{ctx.quote(side)} is of type `{cls}`") for side, cls in sides),
            (fills.replacing("Convert it with `str`", right, text, caveat),) if converts else (),
            0.9,
        )
