"""A setting of Django or Flask turns off one of the framework's protections.

These are `ALLOWED_HOSTS` with `"*"`, `X_FRAME_OPTIONS = "ALLOWALL"`, `SECURE_CONTENT_TYPE_NOSNIFF = False`
and `LOGIN_DISABLED = True`. A configuration that is named for development or tests is not reported.

Example:

    ALLOWED_HOSTS = ["*"]

Use instead:

    ALLOWED_HOSTS = ["shop.example.com"]

The fill restores the default, and is unsafe. `ALLOWED_HOSTS` has none, since only you know the hosts.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, medium
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext

RULE = medium("unsafe-setting", 1188)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "change it for production",
    "Keep the framework's protections on in production.",
    "the protection must be on in production",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return misuse_holes(ctx, RULE, _ADVICE)
