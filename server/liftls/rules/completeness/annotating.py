"""What the two rules for missing annotations share: a hole with its ranked fills."""

from __future__ import annotations

from liftls.analysis.calls import call_sites
from liftls.analysis.library import words
from liftls.analysis.roles import imports
from liftls.analysis.types.suggestions import Suggestion
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.hole import Fill, Hole, Rule, digest
from liftls.rules.questions import run_time_caveat
from liftls.trace import types as traced

_SAFE = 0.9
_LIKELY = 0.5


def type_hole(
    view: View, rule: Rule, param: code.Param | None, suggestions: list[Suggestion], caveat: str | None
) -> Hole:
    """Without `param`, for the result. `caveat` holds for all its fills."""
    node = param or view.function.name
    name = param.stars + param.name if param else view.function.name.id
    suggestions = traced.merged(view, param, suggestions)
    reader = suggestions and _reader(view)
    fills = []
    for change, probability, _, is_certain, _ in suggestions:
        is_sure = is_certain and probability >= _SAFE
        doubt = None if is_sure else "The type is inferred, and may be narrower or wider than intended."
        title = f"`{name}: {change.annotation}`" if param else f"the result `-> {change.annotation}`"
        # What reads the annotation could not find a name that only type checkers import.
        if reader and any(one.is_deferred for one in change.needs):
            probability = min(probability, _LIKELY)
        fills.append(
            Fill(f"Annotate {title}", change.annotation, (change,), probability, reader or caveat or doubt)
        )
    evidence = tuple(dict.fromkeys(item for one in suggestions[:2] for item in one.evidence))
    missing = "type annotation" if param else "return annotation"
    best = fills[0] if fills else None
    hint = f"; it {'looks like' if best.confidence >= _LIKELY else 'may be'} `{best.value}`." if best else "."
    bare = f"`{name}` is declared without a type" if param else "it is declared without a result type"
    subject = param.name if param else ""
    # A rejection outlasts changes to other functions, and to the ranking.
    own = sorted(
        {
            one.message
            for one in evidence
            if one.place.key == view.key and one.place[1:] != (node.start, node.end)
        }
    )
    return Hole(
        rule,
        subject,
        view.place(node),
        f"`{name}` has no {missing}{hint}",
        evidence or (view.evidence(node, bare),),
        tuple(fills),
        grounds=digest(rule.code, subject, *own),
    )


def _reader(view: View) -> str | None:
    """Why something might read the function's annotations at run time."""
    if found := run_time_caveat(view, "annotations"):
        return found
    used = sorted(
        words("annotation-readers") & {one.partition(".")[0] for one in imports(view.db, view.key.path)}
    )
    is_handed_over = used and not view.key.name.endswith("__init__") and call_sites(view.db, view.key) is None
    return (
        f"It is handed to other code, and `{used[0]}` may read annotations at run time."
        if is_handed_over
        else None
    )
