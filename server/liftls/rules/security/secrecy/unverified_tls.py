"""A connection accepts any certificate.

Anyone on the way can then read and change the traffic. Code that turns the check off only under an
option that says so is not reported, and tests only in the strict profile.

Example:

    requests.get(url, verify=False)

Use instead:

    requests.get(url, verify="company-ca.pem")

The fill turns the check on. It is unsafe, since a server with an untrusted certificate is then
refused with an error. Bulk fixes therefore take it only if this rule is selected by name. Changes to
an `SSLContext` get no fill.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, high
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext

RULE = high("unverified-tls", 295)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "verify the certificate",
    "Leave verification on. For a private certificate authority, pass its certificate.",
    "the server's certificate must be verified",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return misuse_holes(ctx, RULE, _ADVICE)
