"""Nothing says what a function does, or the summary has fewer than five words.

Strict profile only. The summary is the docstring's first paragraph, or else a comment above the
function or at the start of its body. An override inherits its base's summary.

Example:

    def settle(order):
        '''Do it.'''

Use instead:

    def settle(order):
        '''Charge the customer and mark the order as paid.'''

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.specs.documentation import needs_documentation, said
from liftls.data.hole import Hole, Priority, Rule
from liftls.rules.questions import is_shown, question
from liftls.semantic.context import FunctionContext

RULE = Rule("vague-intent", "completeness", "clarify_intent", "IntentDescription", "intent", Priority.INTENT)

MIN_WORDS = 5


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    if not is_shown(ctx):
        return
    summary = said(ctx.db, ctx.key).summary
    if len(summary.split()) < MIN_WORDS and needs_documentation(ctx):
        fault = "The summary has fewer than five words" if summary else "There is no summary"
        yield question(ctx, RULE, f"{fault}; say what the function does in its docstring.")
