"""A regular expression can take exponential time on a client's text.

If a repeated part can match the same text in two ways, a few dozen characters keep the process busy for
hours. A pattern that the client itself writes is reported too. Polynomial time is not.

Example:

    re.fullmatch(r"(\\w+\\s?)+", request.args["name"])

Use instead:

    re.fullmatch(r"\\w+(\\s\\w+)*", request.args["name"])

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.taint.domain.backtracking import slow_text
from liftls.analyses.taint.sinks.shapes import MATCHERS, pattern_of
from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, medium
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext

RULE = medium("regex-dos", 1333)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can keep {} busy for exponential time",
    "rewrite the pattern so that each text matches in one way",
    "Make the repeated parts unambiguous, or possessive as in `\\w++`.",
    "be matched in linear time",
)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    for hole in flow_holes(ctx, RULE, _ADVICE):
        call = next((call for call in ctx.scope.calls if ctx.place(call) == hole.place), None)
        found = call and call.name in MATCHERS and pattern_of(ctx, call)
        if call and found and (text := slow_text(found[0], call.name)):
            says = f"each further `{text!r}` at least doubles the time that the pattern takes to fail"
            hole = hole.citing([ctx.evidence(call, says)])
        yield hole
