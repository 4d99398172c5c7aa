"""A client's data is kept in the session without being checked.

Later code tends to trust what is in the session. Only the strict profile reports this.

Example:

    session["role"] = request.form["role"]

Use instead:

    if request.form["role"] in ROLES:
        session["role"] = request.form["role"]

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, medium
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext

RULE = medium("trust-boundary", 501)
EVERY_SCOPE = True
_ADVICE = Advice(
    "is kept in the session by {}",
    "check it first",
    "Validate the value before it goes into the session.",
    "be validated before it is kept in the session",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE)
