"""A JSON Web Token is read without checking its signature.

Anyone can then write a token with any claims.

Example:

    jwt.decode(token, options={"verify_signature": False})

Use instead:

    jwt.decode(token, key, algorithms=["HS256"])

There is no fill, since it needs the key.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, high
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext

RULE = high("unverified-jwt", 347)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "check its signature",
    "Pass the key and a fixed list of algorithms that does not have `none`.",
    "the token's signature must be verified",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return misuse_holes(ctx, RULE, _ADVICE)
