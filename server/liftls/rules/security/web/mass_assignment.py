"""A client chooses which fields of a row are set.

It can then set those that the form does not show, such as `is_admin` or `owner_id`. The data of a form, a
serializer or a pydantic model has only the declared fields, and is not reported.

Example:

    user = User(**request.get_json())

Use instead:

    data = request.get_json()
    user = User(name=data["name"], email=data["email"])

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, high
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext

RULE = high("mass-assignment", 915)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can choose which fields {} sets",
    "take only the fields that it may set",
    "Name each field, or check the keys against a fixed list.",
    "set only the fields that are meant for clients",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE)
