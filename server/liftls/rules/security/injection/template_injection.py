"""A client's data becomes part of a template's source.

Template expressions reach Python's objects, so `{{ ... }}` in the value runs code. Escaping HTML
does not prevent that.

Example:

    render_template_string(f"<h1>Hello {name}</h1>")

Use instead:

    render_template_string("<h1>Hello {{ name }}</h1>", name=name)

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterable

from liftls.data.hole import Hole
from liftls.rules.security.findings import Advice, critical
from liftls.rules.security.flows import flow_holes
from liftls.semantic.context import FunctionContext

RULE = critical("template-injection", 1336)
EVERY_SCOPE = True
_ADVICE = Advice(
    "can change the template that {} compiles",
    "pass it as a variable of a fixed template",
    "Keep the template's source constant, and pass values as its variables.",
    "reach the template only as a variable",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return flow_holes(ctx, RULE, _ADVICE)
