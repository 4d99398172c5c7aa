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

from liftls.analyses.specs.documentation import needs_documentation, said
from liftls.data.hole import Hole, Priority, Rule
from liftls.rules.questions import is_shown, question
from liftls.semantic.context import FunctionContext

RULE = Rule(
    "missing-rationale", "completeness", "add_rationale", "IntentRationale", "intent", Priority.INTENT, rank=1
)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    if is_shown(ctx) and not said(ctx.db, ctx.key).has_rationale and needs_documentation(ctx):
        yield question(ctx, RULE, "Nothing says why the function exists; add a sentence after its summary.")
