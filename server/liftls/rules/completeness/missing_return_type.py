"""A function has no return annotation.

Type checkers then skip the function or guess its result. Tests and the implementation behind
overloads are exempt. The strict profile also reports `Any`.

Example:

    def greeting(name: str):
        return f"Hello, {name}"

Use instead:

    def greeting(name: str) -> str:
        return f"Hello, {name}"

Fills come from what every path returns or yields, and from overridden methods, the docstring and
the callers. One is safe when each type is certain, nothing may read the annotation at run time,
and no subclass overrides the method.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.data.hole import Hole, Priority, Rule
from liftls.rules.completeness.annotating import type_hole, with_types
from liftls.rules.questions import is_any, needs_types, question
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import role
from liftls.suggest.annotations.suggestions import suggested

RULE = Rule(
    "missing-return-type", "completeness", "return_type", "TypeAnnotation", "signature", Priority.TYPES
)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    function = ctx.function
    if not needs_types(ctx):
        return
    if function.returns:
        if is_any(ctx, function.returns):
            yield question(
                ctx, RULE, f"`{function.name.id}` is annotated to return `Any`; give it a more precise type."
            )
        return
    hole = type_hole(ctx, RULE, None)
    yield hole if ctx.is_sketch else _with_types(ctx, hole)


def _with_types(ctx: FunctionContext, hole: Hole) -> Hole:
    by_name, is_overridden = suggested(ctx.db, ctx.key)
    suggestions = by_name[None]
    # `return None` in a method is usually a default for subclasses to replace.
    is_default = ctx.scope.returned and suggestions and suggestions[0].change.annotation == "None"
    is_open = ctx.definition.owner and ctx.function.name.id != "__init__"
    is_open = is_open and (is_default or role(ctx.db, ctx.key).is_abstract or is_overridden)
    return with_types(ctx, hole, None, suggestions, "Subclasses may return other types." if is_open else None)
