"""A client's data chooses the site that a browser is sent to.

A link to your site can then lead to any other. A value that comes after a fixed path, or whose host
was checked, is harmless.

Example:

    return redirect(request.args["next"])

Use instead:

    target = request.args["next"]
    return redirect(target if target in PAGES else "/")

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, medium
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext

RULE = medium("open-redirect", 601)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can choose where {} sends the browser",
    "allow only your own pages",
    "Check the target against a fixed list, or check its scheme and host.",
    "name only a page of this site",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE)
