"""A client's XML is parsed with external entities on.

An entity can then read the server's files or make it send requests. lxml counts unless
`resolve_entities` is turned off, since it was on by default before version 5. The standard
library's parsers count only once the feature is turned on.

Example:

    etree.fromstring(request.data, etree.XMLParser(resolve_entities=True))

Use instead:

    etree.fromstring(request.data, etree.XMLParser(resolve_entities=False))

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, high
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext

RULE = high("xxe", 611)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can name files for {} to read as XML entities",
    "turn external entities off",
    "Parse with `resolve_entities=False`, or with defusedxml.",
    "be parsed with external entities off",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE)
