"""A client's data becomes part of an XPath expression.

A quote in the value ends the literal and selects other nodes. A value between quotes is harmless
once it is known to hold none.

Example:

    tree.xpath(f"//user[@name='{name}']")

Use instead:

    tree.xpath("//user[@name=$name]", name=name)

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, high
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext

RULE = high("xpath-injection", 643)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can change the XPath that {} runs",
    "pass it as an XPath variable, or refuse quotes in it",
    "Keep the expression constant, and pass values as XPath variables.",
    "reach XPath only as a variable",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE)
