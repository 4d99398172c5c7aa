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

from liftls.analysis.documentation import needs_documentation, said
from liftls.analysis.view import View
from liftls.model.hole import Hole, Priority, Rule
from liftls.rules.documentation.examples import with_examples
from liftls.rules.questions import is_shown, question

RULE = Rule(
    "missing-example",
    "documentation",
    "add_usage_examples",
    "Documentation",
    "intent",
    Priority.DOCUMENTATION,
    rank=1,
)


def detect(view: View) -> Iterator[Hole]:
    if is_shown(view) and not said(view.db, view.key).has_example and needs_documentation(view):
        hole = question(view, RULE, "The docstring shows no example; add a call with its result.")
        yield with_examples(view, hole)
