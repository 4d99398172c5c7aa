"""A divisor is a count that may be zero.

It is the length of a filtered list or of a field that starts empty, or a counter that only some paths
raise. A parameter that may be zero is a `missing-precondition`. The strict profile adds fields that a
method sets later.

Example:

    def mean_of_positive(values):
        kept = [value for value in values if value > 0]
        return sum(kept) / len(kept)

Use instead:

    def mean_of_positive(values):
        kept = [value for value in values if value > 0]
        return sum(kept) / len(kept) if kept else 0.0

The fills are a result of zero, a clear error, an early return or `continue`, and a precondition.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.scenarios.carriers import path_of
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.data.changes import Replace
from liftls.data.hole import Fill, Hole
from liftls.rules.errors.crashes import fills, reporting
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = reporting.crash_rule("zero-division", "check_divisor", 369)
EVERY_SCOPE = True


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    return reporting.holes(ctx, RULE, ("zero",), "handle that case first", _fills)


def _fills(ctx: FunctionContext, crash: Crash) -> Iterator[Fill]:
    divisor, operation = crash.operand, crash.operation
    measured = divisor.argument(0) if type(divisor) is nodes.Call and divisor.name == "len" else None
    tested = measured if measured and path_of(measured) else divisor
    if tested is measured:
        yield from fills.checks(ctx, crash, tested, "not {}", "{} must not be empty")
    else:
        yield from fills.checks(ctx, crash, tested, "{} == 0", "{} must not be zero")
    parent = ctx.scope.parents.get(operation)
    if type(operation) is nodes.BinOp and path_of(tested) and isinstance(parent, nodes.Return | nodes.Assign):
        zero = "0.0" if operation.op == "/" else "0"
        change = Replace(operation.end, operation.end, f" if {fills.source_of(ctx, tested)} else {zero}")
        if ctx.scope.source[operation.end : parent.end] == "":
            yield Fill(
                f"Give `{zero}` in that case", zero, (change,), 0.55, f"No data then counts as `{zero}`."
            )
    if crash.origin.is_at_entry:
        text = ctx.text(divisor)
        yield from fills.precondition(ctx, tested, f"{text} > 0" if tested is measured else f"{text} != 0")
