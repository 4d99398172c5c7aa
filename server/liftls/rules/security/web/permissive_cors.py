"""Any site may make requests with a visitor's cookies, and read the answers.

That happens where credentials are allowed together with every origin, or with the request's own `Origin`
sent back unchecked. Allowing every origin without credentials is not reported.

Example:

    app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_credentials=True)

Use instead:

    app.add_middleware(CORSMiddleware, allow_origins=["https://app.example.com"], allow_credentials=True)

The fill turns off credentials, or in Django the setting that allows every origin. It is unsafe, since your
own pages on other origins are then refused too.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, medium
from liftls.rules.security.flows import flow_holes
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext

RULE = medium("permissive-cors", 942)
EVERY_SCOPE = True
_ADVICE = Advice(
    "becomes the origin that {} trusts with credentials",
    "list the origins that may",
    "Name each origin that is trusted with credentials.",
    "be one of the trusted origins",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return (
        *flow_holes(ctx, RULE, _ADVICE),
        *misuse_holes(ctx, RULE, _ADVICE._replace(assertion="only listed origins may send credentials")),
    )
