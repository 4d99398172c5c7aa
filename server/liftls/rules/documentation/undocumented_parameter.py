"""A docstring has a parameter section, and that section omits a parameter.

Readers take such a list to be complete. `self`, `cls`, `*args`, `**kwargs` and names that start
with an underscore need no entry, and an override inherits its base's. The strict profile adds
private functions, and any parameter with no description or one under ten characters.

Example:

    def announce(platform, chime=True):
        '''Compose an announcement.

        Args:
            platform: Where the train stops.
        '''

The fill adds entries in the project's style, and leaves the rest of the docstring as it is. Their
words come from a comment beside the parameter, a guard, or the docstring of the overridden method,
the class, a callee or a similar function. Where none says more than the name, there is no entry.
It is unsafe, since only the author knows what the parameter means.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.specs.documentation import needs_documentation, said
from liftls.data.hole import Hole, Priority, Rule
from liftls.rules.documentation.entries import with_entries
from liftls.rules.questions import is_shown, listed, question
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import role
from liftls.syntax import nodes

RULE = Rule(
    "undocumented-parameter",
    "documentation",
    "document_parameters",
    "Documentation",
    "signature",
    Priority.DOCUMENTATION,
)

MIN_LENGTH = 10


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    params = [param for param in ctx.params if not param.stars and not param.name.startswith("_")]
    if not params or not needs_documentation(ctx):
        return
    described, docstring = dict(said(ctx.db, ctx.key).parameters), ctx.scope.docstring
    sections = (
        [section for section in docstring.sections if section.kind == "parameters"] if docstring else []
    )
    lists_all = not all(section.is_partial for section in sections)
    omitted = [
        param
        for param in params
        if param.name not in described
        and (lists_all or param.default or param.passing is nodes.Passing.KEYWORD_ONLY)
    ]
    if omitted and any(entry.names for section in sections for entry in section.entries):
        span = nodes.Node(sections[0].start, sections[0].end)
        present = listed(
            dict.fromkeys(name for section in sections for entry in section.entries for name in entry.names)
        )
        hole = Hole(
            RULE,
            "",
            ctx.place(ctx.function.name),
            f"The docstring's parameter section omits {listed(param.name for param in omitted)}.",
            (ctx.evidence(span, f"the section lists only {present}"),),
            strict_only=role(ctx.db, ctx.key).is_private,
        )
        is_told = not ctx.is_sketch and (not hole.strict_only or is_shown(ctx))
        yield with_entries(ctx, hole, omitted) if is_told else hole
    elif is_shown(ctx) and (
        thin := [param.name for param in params if len(described.get(param.name, "")) < MIN_LENGTH]
    ):
        hole = question(ctx, RULE, f"The docstring says little or nothing about {listed(thin)}.")
        # What is there stays, however short. And a list that the class or a base keeps is not begun again.
        bare = [param for param in params if not described.get(param.name) and (sections or not described)]
        yield hole if ctx.is_sketch else with_entries(ctx, hole, bare)
