"""An attribute is read that the object does not have, or that only some paths of its constructor set.

It is reported for the project's classes and modules, the standard library's modules and the builtin types.
A class counts only if all its bases are known, no subclass has the attribute, no code assigns it from
outside, and nothing such as `setattr` or `__getattr__` could supply it. The strict profile adds attributes
that another method sets.

Example:

    class Account:
        def __init__(self):
            self.balance = 0

        def report(self):
            return f"{self.balence} left"

Use instead:

    class Account:
        def __init__(self):
            self.balance = 0

        def report(self):
            return f"{self.balance} left"

The fill takes the nearest name that the object has, or reads the attribute with a default.
"""

from __future__ import annotations

from collections.abc import Iterator
from difflib import get_close_matches

from liftls.analyses.crashes.findings import is_analysed
from liftls.analyses.crashes.mismatches.attributes import undefined_attributes
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.crashes.scenarios.operations import fault_of
from liftls.data.hole import Fill, Hole
from liftls.rules.errors.crashes import fills, reporting
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = reporting.crash_rule("undefined-attribute", "define_attribute", 248)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    unset = list(
        reporting.holes(ctx, RULE, ("unset",), "set it on every path of the constructor", _with_default)
    )
    yield from unset
    taken = {hole.subject for hole in unset}
    for node, holder, names in undefined_attributes(ctx) if is_analysed(ctx) else ():
        span = nodes.Node(node.end - len(node.name), node.end)
        nearest = get_close_matches(node.name, names, 1, 0.75)
        advice = f"use `{nearest[0]}`" if nearest else "check the name"
        caveat = "The nearest name may not be the one that is meant."
        yield Hole(
            RULE,
            reporting.subject_for(node.name, taken),
            ctx.place(span),
            f"{holder} has no attribute `{node.name}`; {advice}.",
            (
                ctx.evidence(
                    node,
                    f"nothing defines or assigns `{node.name}`, so {ctx.quote(node)} raises `AttributeError`",
                ),
            ),
            tuple(fills.replacing(f"Change it to `{name}`", span, name, caveat) for name in nearest),
            0.9,
        )


def _with_default(ctx: FunctionContext, crash: Crash) -> Iterator[Fill]:
    node = crash.operand
    assert isinstance(node, nodes.Attribute)
    is_changed = getattr(ctx.scope.parents[node], "target", None) is node
    if not (
        is_changed or fault_of(ctx, node, "none") or node.name.startswith("__") or ctx.is_taken("getattr")
    ):
        text = f'getattr({fills.source_of(ctx, node.value)}, "{node.name}", None)'
        yield fills.replacing(
            "Read it with a default", node, text, "Where it was never set, it counts as None.", 0.5
        )
