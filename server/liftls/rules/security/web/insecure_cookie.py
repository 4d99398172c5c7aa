"""A cookie may be sent over plain HTTP.

Anyone on the way can then take it. This covers `set_cookie` without `secure=True`, and settings
that turn off a session cookie's `Secure` or `HttpOnly` flag.

Example:

    response.set_cookie("session", token)

Use instead:

    response.set_cookie("session", token, secure=True, httponly=True)

The fill sets the flag. It is unsafe, since a site that is served over plain HTTP loses the cookie.
Libraries take the flag at different positions, so one that may be passed by position is changed only
if the library is known.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, medium
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext

RULE = medium("insecure-cookie", 614)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "set the flag to `True`",
    "Pass `secure=True`, and `httponly=True` unless scripts need the cookie.",
    "the cookie must travel only over HTTPS",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return misuse_holes(ctx, RULE, _ADVICE)
