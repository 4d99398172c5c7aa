"""No test reaches a function.

Strict profile only, and only in a project that has a trace from `liftls trace` or a `.coverage`
file from coverage.py. A function counts as reached if a test ran it as it is now.

Example:

    def refund(order): ...

Use instead:

    def test_refund_returns_the_price():
        assert refund(Order(price=5)) == 5

There is no fill. Write a test, and trace again.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.data.hole import Hole, Priority, Rule
from liftls.rules.questions import is_shown, needs_contract, question
from liftls.semantic.context import FunctionContext
from liftls.trace.evidence import cited, reach

RULE = Rule("untested-function", "quality", "add_test_evidence", "TestCoverage", "metadata", Priority.OTHER)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    state, name = reach(ctx) if is_shown(ctx) else "unknown", ctx.function.name
    if state in ("reached", "unknown") or not needs_contract(ctx):
        return
    if state == "changed":
        message, fact = f"`{name.id}` has changed since tests ran it; trace them again.", "its trace is stale"
    else:
        message, fact = f"No test reaches `{name.id}`; write one.", "no recorded test run has a call of it"
    yield question(ctx, RULE, message, [cited(ctx, name, fact)])
