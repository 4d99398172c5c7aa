"""A client's data becomes part of an LDAP filter or name.

A `*` or a parenthesis in the value changes which entries match.

Example:

    connection.search(BASE, f"(uid={user})")

Use instead:

    connection.search(BASE, f"(uid={escape_filter_chars(user)})")

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, high
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext

RULE = high("ldap-injection", 90)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can change the LDAP search that {} runs",
    "escape it with `escape_filter_chars`",
    "Escape each value with your LDAP library's `escape_filter_chars`, or for a name, its function for that.",
    "be escaped for LDAP",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE)
