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

from liftls.analysis.view import View
from liftls.model.hole import Hole, Priority, Rule
from liftls.rules.questions import is_shown, needs_contract, question
from liftls.trace.evidence import cited, reach

RULE = Rule("untested-function", "quality", "add_test_evidence", "TestCoverage", "metadata", Priority.OTHER)


def detect(view: View) -> Iterator[Hole]:
    state, name = reach(view) if is_shown(view) else "unknown", view.function.name
    if state in ("reached", "unknown") or not needs_contract(view):
        return
    if state == "changed":
        message, fact = f"`{name.id}` has changed since tests ran it; trace them again.", "its trace is stale"
    else:
        message, fact = f"No test reaches `{name.id}`; write one.", "no recorded test run has a call of it"
    yield question(view, RULE, message, [cited(view, name, fact)])
