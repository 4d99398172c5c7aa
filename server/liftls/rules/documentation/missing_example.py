"""A docstring shows no example of use.

Strict profile only. An Examples section, a `>>>` line or a code block counts.

Example:

    def slug(title):
        '''Turn a title into a part of a URL.

        >>> slug("Hello there")
        'hello-there'
        '''

The fills are calls from traced tests, with their results. They are unsafe, since a result may
depend on more than the arguments.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.specs.documentation import needs_documentation, said
from liftls.data.hole import Hole, Priority, Rule
from liftls.rules.documentation.examples import with_examples
from liftls.rules.questions import is_shown, question
from liftls.semantic.context import FunctionContext

RULE = Rule(
    "missing-example",
    "documentation",
    "add_usage_examples",
    "Documentation",
    "intent",
    Priority.DOCUMENTATION,
    rank=1,
)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    if is_shown(ctx) and not said(ctx.db, ctx.key).has_example and needs_documentation(ctx):
        hole = question(ctx, RULE, "The docstring shows no example; add a call with its result.")
        yield with_examples(ctx, hole)
