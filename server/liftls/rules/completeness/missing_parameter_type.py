"""A parameter has no annotation.

Readers and type checkers have to guess what it accepts. `self`, `cls`, tests and the
implementation behind overloads are exempt. The strict profile also reports `Any`.

Example:

    def discount(price, rate=0.1): ...

Use instead:

    def discount(price: float, rate: float = 0.1): ...

Fills come from the default, the docstring, the callers, the use of the value, overridden methods
and similar functions, each with its measured confidence. They are unsafe, since callers may pass
other types that work too.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.data.hole import Hole, Priority, Rule
from liftls.rules.completeness.annotating import type_hole, with_types
from liftls.rules.questions import is_any, needs_types
from liftls.semantic.context import FunctionContext
from liftls.suggest.annotations.suggestions import suggested

RULE = Rule(
    "missing-parameter-type",
    "completeness",
    "type",
    "TypeAnnotation",
    "signature",
    Priority.TYPES,
    names_subject=True,
)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    if not needs_types(ctx):
        return
    for param in ctx.params:
        shown = param.stars + param.name
        if param.annotation:
            if is_any(ctx, param.annotation):
                message = f"`{shown}` is annotated `Any`; give it a more precise type."
                yield Hole(RULE, param.name, ctx.place(param), message, strict_only=True)
            continue
        hole = type_hole(ctx, RULE, param)
        if not ctx.is_sketch:
            suggestions = suggested(ctx.db, ctx.key).by_name[param.name]
            hole = with_types(ctx, hole, param, suggestions, "Callers may pass other types that work too.")
        yield hole
