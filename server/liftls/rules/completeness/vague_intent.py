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

from liftls.analysis.documentation import needs_documentation, said
from liftls.analysis.view import View
from liftls.model.hole import Hole, Priority, Rule
from liftls.rules.questions import is_shown, question

RULE = Rule("vague-intent", "completeness", "clarify_intent", "IntentDescription", "intent", Priority.INTENT)

MIN_WORDS = 5


def detect(view: View) -> Iterator[Hole]:
    if not is_shown(view):
        return
    summary = said(view.db, view.key).summary
    if len(summary.split()) < MIN_WORDS and needs_documentation(view):
        fault = "The summary has fewer than five words" if summary else "There is no summary"
        yield question(view, RULE, f"{fault}; say what the function does in its docstring.")
