"""MD5 or SHA-1 serves a security purpose.

Collisions can be made for both, and both are far too fast for passwords. By default a use counts if
a name near it speaks of a password, a token, a key or the like. The strict profile reports every
use that does not pass `usedforsecurity=False`.

Example:

    stored = hashlib.md5(password).hexdigest()

Use instead:

    stored = hashlib.scrypt(password, salt=salt, n=2**14, r=8, p=1)

There is no fill, since digests that are stored already would stop matching.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, medium
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext

RULE = medium("weak-hash", 328)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "use SHA-256, or for a password, scrypt or Argon2",
    "Use SHA-256, or for passwords a slow function with a salt. If it is only a checksum, pass "
    "`usedforsecurity=False`.",
    "the digest must resist collisions and guessing",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return misuse_holes(ctx, RULE, _ADVICE, needs_security_use=True)
