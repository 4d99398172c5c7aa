"""A client's data can add operators to a MongoDB query.

A JSON body may hold `{"$ne": null}` where text was expected. Text, such as a query string's, is
harmless except under `$where`, `$regex` and their like.

Example:

    users.find_one({"password": request.json["password"]})

Use instead:

    users.find_one({"password": str(request.json["password"])})

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, high
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext

RULE = high("nosql-injection", 943)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can change the query that {} runs",
    "convert it to text, and keep it out of `$where`",
    "Convert each value to the type that you expect, or compare with `$eq`. Never build `$where` from input.",
    "be a plain value, never an operator",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE)
