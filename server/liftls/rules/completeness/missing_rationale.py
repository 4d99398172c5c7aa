"""Nothing says why a function exists.

Strict profile only. Any prose after the docstring's summary counts, as do a Notes section, a
leading comment beside the docstring, and a summary that gives a reason ("so that ...").

Example:

    def settle(order):
        '''Charge the customer and mark the order as paid.

        Checkout and the nightly retry share this, so that no order is charged twice.
        '''

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis.documentation import needs_documentation, said
from liftls.analysis.view import View
from liftls.model.hole import Hole, Priority, Rule
from liftls.rules.questions import is_shown, question

RULE = Rule(
    "missing-rationale", "completeness", "add_rationale", "IntentRationale", "intent", Priority.INTENT, rank=1
)


def detect(view: View) -> Iterator[Hole]:
    if is_shown(view) and not said(view.db, view.key).has_rationale and needs_documentation(view):
        yield question(view, RULE, "Nothing says why the function exists; add a sentence after its summary.")
