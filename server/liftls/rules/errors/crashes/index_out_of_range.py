"""An item is taken from a sequence that may be empty, or unpacked from one of another length.

The sequence is the result of `split` or `findall` on text from outside, a filtered list, one that only some
paths add to, or what a function of the project may return empty. The item is taken by a constant index, by
unpacking, or by `max`, `min`, `pop` or `next` with no default. The strict profile adds text that the
project's own code makes, and lists in fields.

Example:

    def parse_pair(line):
        key, value = line.split("=")
        return key, value

Use instead:

    def parse_pair(line):
        key, _, value = line.partition("=")
        return key, value

The fills are `partition`, a default, a clear error, and an early return or `continue`.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.data.changes import Replace
from liftls.data.hole import Fill, Hole
from liftls.rules.errors.crashes import fills, reporting
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = reporting.crash_rule("index-out-of-range", "check_length", 129)
EVERY_SCOPE = True


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    return reporting.holes(ctx, RULE, ("empty", "short", "long"), "check its length first", _fills)


def _fills(ctx: FunctionContext, crash: Crash) -> Iterator[Fill]:
    operation, operand = crash.operation, crash.operand
    if type(operation) is nodes.Call and operation.name in ("max", "min", "next") and not crash.callee:
        default = "None" if operation.name == "next" else "default=None"
        if changes := fills.adding_argument(ctx, operation, default):
            yield Fill("Default to `None`", default, changes, 0.5, "The code that follows must expect None.")
    if type(operation) is nodes.Assign and type(operand) is nodes.Call:
        yield from _partition(ctx, operation, operand)
    is_lazy = getattr(operand, "kind", "") == "generator" or getattr(operand, "name", "") in (
        "filter",
        "iter",
        "iglob",
        "reversed",
        "enumerate",
    )
    if is_lazy or getattr(crash.origin.node, "kind", "") == "generator" or crash.exception == "StopIteration":
        return
    needed = _needed(operation)
    is_exact = type(operation) is nodes.Assign and needed == len(nodes.items_of(operation.targets[0]))
    if needed == 1 and not is_exact:
        yield from fills.checks(ctx, crash, operand, "not {}", "{} must not be empty")
    elif not ctx.is_taken("len"):
        yield from fills.checks(
            ctx,
            crash,
            operand,
            f"len({{}}) {'!=' if is_exact else '<'} {needed}",
            f"{{}} must have {needed} items",
        )


def _needed(operation: nodes.Node) -> int:
    if type(operation) is nodes.Assign:
        return sum(type(item) is not nodes.Starred for item in nodes.items_of(operation.targets[0]))
    index = evaluate(operation.index) if type(operation) is nodes.Subscript else 0
    return (index + 1 if index >= 0 else -index) if isinstance(index, int) else 1


def _partition(ctx: FunctionContext, statement: nodes.Assign, call: nodes.Call) -> Iterator[Fill]:
    targets, separator = nodes.items_of(statement.targets[0]), call.argument(0)
    is_pair = (
        len(targets) == 2 and nodes.Starred not in map(type, targets) and call.name in ("split", "rsplit")
    )
    is_once = all(evaluate(arg.value) == 1 for arg in call.args[1:])
    if (
        is_pair
        and is_once
        and type(separator) is nodes.Str
        and not ctx.is_taken("_")
        and "#" not in ctx.scope.source[separator.end : call.end]
    ):
        method = call.name.replace("split", "partition")
        text = f"{method}({fills.source_of(ctx, separator)})"
        changes = (
            Replace(targets[1].start, targets[1].start, "_, "),
            Replace(call.func.end - len(call.name), call.end, text),
        )
        caveat = "Text with no separator gives one empty part, and any further separators stay in a part."
        yield Fill(f"Use `{method}`", method, changes, 0.7, caveat)
