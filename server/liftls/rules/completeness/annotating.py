"""What the two rules for missing annotations share: a hole with its ranked fills."""

from __future__ import annotations

from liftls.data.hole import Fill, Hole, Rule, digest
from liftls.plain import replace
from liftls.semantic.context import FunctionContext
from liftls.suggest.annotations.suggestions import Suggestion
from liftls.syntax import nodes
from liftls.trace import types as traced

_SAFE = 0.9


def type_hole(ctx: FunctionContext, rule: Rule, param: nodes.Param | None) -> Hole:
    """Without `param`, for the result. Its message names no type, so a diagnostic waits for no inference."""
    if param:
        message = f"`{param.stars}{param.name}` has no type annotation."
        return Hole(rule, param.name, ctx.place(param), message)
    name = ctx.function.name
    return Hole(rule, "", ctx.place(name), f"`{name.id}` has no return annotation.")


def with_types(
    ctx: FunctionContext,
    hole: Hole,
    param: nodes.Param | None,
    suggestions: list[Suggestion],
    caveat: str | None,
) -> Hole:
    """`caveat` holds for all its fills."""
    node = param or ctx.function.name
    name = param.stars + param.name if param else ctx.function.name.id
    suggestions = traced.merged(ctx, param, suggestions)
    fills = []
    for change, probability, _, is_certain, _ in suggestions:
        is_sure = is_certain and probability >= _SAFE
        doubt = None if is_sure else "The type is inferred, and may be narrower or wider than intended."
        title = f"`{name}: {change.annotation}`" if param else f"the result `-> {change.annotation}`"
        fills.append(Fill(f"Annotate {title}", change.annotation, (change,), probability, caveat or doubt))
    evidence = tuple(dict.fromkeys(item for suggestion in suggestions[:2] for item in suggestion.evidence))
    bare = f"`{name}` is declared without a type" if param else "it is declared without a result type"
    # A rejection outlasts changes to other functions, and to the ranking.
    own = sorted(
        {
            item.message
            for item in evidence
            if item.place.key == ctx.key and item.place[1:] != (node.start, node.end)
        }
    )
    return replace(
        hole,
        evidence=evidence or (ctx.evidence(node, bare),),
        fills=tuple(fills),
        fixed_digest=digest(hole.rule.code, hole.subject, *own),
    )
