"""The types that were seen in traced calls, merged into those that the code suggests."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from liftls.data.hole import CONFIDENT
from liftls.semantic import modules
from liftls.semantic.context import FunctionContext
from liftls.suggest.annotations.suggestions import Suggestion
from liftls.syntax import nodes
from liftls.trace.calls import RESULT
from liftls.trace.evidence import cited, counts, observed
from liftls.trace.summary import Summary
from liftls.types import declared, printer, terms
from liftls.types.members import catalog_of
from liftls.types.terms import BOOL, CALLABLE, ELLIPSIS, FLOAT, INT, NONE, TUPLE, TYPE, UNKNOWN, Type, Union

_MOST_MEMBERS = 3
_MOST_SUGGESTIONS = 3
_GENERAL = 0.4
_MIXED = 0.45
# Tests tend to pass one of several types that would do, so they alone never get a fill applied in bulk.
_BELOW_BULK = CONFIDENT - 0.01
_CALLABLE = re.compile(r"builtins:(?:\w*function\w*|method\S*|\w+_descriptor)|functools:partial|operator:\w+")
_ITERATOR = re.compile(r"builtins:(?:generator|\w*iterator|map|filter|zip|enumerate|reversed)|itertools:\w+")
_PATH = re.compile(r"pathlib[\w.]*:(?:Posix|Windows)Path")


def merged(
    ctx: FunctionContext, param: nodes.Param | None, suggestions: list[Suggestion]
) -> list[Suggestion]:
    """Rerank suggestions by the traced types: raise those that fit, drop the rest, add those seen."""
    summary = observed(ctx)
    if (
        not summary
        or any(suggestion.is_certain for suggestion in suggestions)
        or not (seen := seen_types(ctx, summary, param))
    ):
        return suggestions
    shown = ctx.scrub(terms.shown(seen))
    what = f"{'it' if param else 'the result'} was `{shown}` in {counts(summary, summary.accepted)}"
    evidence = cited(ctx, param or ctx.function.name, what)
    catalog, found = catalog_of(ctx.db, ctx.key.path), []
    offered = _offered(ctx, param, seen)
    change = printer.annotate(ctx, param.name if param else None, offered) if offered else None
    likely = 0.5 if summary.accepted.calls < 3 else 0.65 if summary.accepted.tests < 3 else 0.75
    # Several types in one place are more often a sign that any would do.
    is_mixed = any(
        len(terms.without(union, NONE)) > 1
        for union in (seen, *(a for t in terms.parts(seen) for a in t.args))
    )
    ceiling = min(likely, _MIXED) if is_mixed else likely
    for suggestion in suggestions:
        fits, probability = catalog.fits(seen, suggestion.types), suggestion.probability
        if fits and offered:
            # The code knows better than the tests how general a type is meant to be.
            ceiling = min(ceiling, probability) if probability >= _GENERAL else ceiling
            is_same = change and change.annotation == suggestion.change.annotation
            raised = probability + (1 - probability) * likely * (1 if is_same else 0.3)
            probability = max(probability, min(raised, _BELOW_BULK))
            suggestion = suggestion._replace(evidence=(evidence, *suggestion.evidence))
        if fits is not False:
            found.append(suggestion._replace(probability=round(probability, 2)))
    if change and all(suggestion.change.annotation != change.annotation for suggestion in found):
        found.append(Suggestion(change, ceiling, (evidence,), False, offered))
    return sorted(found, key=lambda suggestion: -suggestion.probability)[:_MOST_SUGGESTIONS]


def seen_types(ctx: FunctionContext, summary: Summary, param: nodes.Param | None) -> Union:
    """The traced types of a parameter or the result. Empty if one is unknown, such as a mock's."""
    types = [_parsed(ctx, text) for text in summary.types.get(param.name if param else RESULT, ())]
    if param and param.stars:
        types = [item for member in types for arg in member.args[param.stars == "**" :] for item in arg]
    seen = _joined(member for member in types if member != ELLIPSIS)
    if UNKNOWN in seen:
        return ()
    catalog = catalog_of(ctx.db, ctx.key.path)
    bases = {
        member: catalog.ancestry(member)[1:] for member in seen if member.kind == "class" and not member.args
    }
    return tuple(member for member in seen if not any(base in seen for base in bases.get(member, ())))


def _offered(ctx: FunctionContext, param: nodes.Param | None, seen: Union) -> Union:
    if param and nodes.is_none(param.default):
        seen = terms.union([*seen, NONE])
    # `None` alone shows only that the tests left an option out, and a long union that any type will do.
    return seen if 0 < len(terms.without(seen, NONE)) <= _MOST_MEMBERS else ()


def _parsed(ctx: FunctionContext, text: str) -> Type:
    name, bracket, inside = text.partition("[")
    if not bracket:
        return class_named(ctx, name)
    return Type(name, args=tuple(_members(ctx, part) for part in _split(inside[:-1], ",")))


def _members(ctx: FunctionContext, text: str) -> Union:
    return tuple(_parsed(ctx, part) for part in _split(text, "|") if part)


def _split(text: str, separator: str) -> Iterator[str]:
    depth = start = 0
    for at, char in enumerate(text):
        depth += (char == "[") - (char == "]")
        if char == separator and not depth:
            yield text[start:at]
            start = at + 1
    yield text[start:]


def class_named(ctx: FunctionContext, name: str) -> Type:
    """The type for a name that the tracer wrote as `module:qualified.name`."""
    db, path = ctx.db, ctx.key.path
    module, colon, inner = name.partition(":")
    if not colon:
        return {"None": NONE, "...": ELLIPSIS, "?": UNKNOWN}.get(name) or Type(name)
    if _CALLABLE.fullmatch(name) or _ITERATOR.fullmatch(name):
        return CALLABLE if _CALLABLE.fullmatch(name) else terms.ITERATOR
    dotted = "pathlib.Path" if _PATH.fullmatch(name) else f"{module}.{inner}"
    if dotted in modules.spellings(path, inner):
        return declared.own(inner, path) if declared.symbol(db, (path, inner.partition(".")[0])) else UNKNOWN
    found = declared.imported(db, (path, dotted))
    return found if found and found.kind == "class" else UNKNOWN


def _joined(types: Iterable[Type]) -> Union:
    groups: dict[Type, list[Type]] = {}
    for member in types:
        groups.setdefault(member.bare, []).append(member)
    narrower = (
        ([BOOL] if INT in groups else [])
        + ([INT] if FLOAT in groups else [])
        + ([TYPE] if CALLABLE in groups else [])
    )
    return terms.union(_pooled(bare, group) for bare, group in groups.items() if bare not in narrower)


def _pooled(bare: Type, group: list[Type]) -> Type:
    """Join the types of one container class. It gets no arguments if its items were mixed or unknown."""
    shapes = {(len(member.args), (ELLIPSIS,) in member.args) for member in group}
    if not all(member.args for member in group):
        return bare
    if bare == TUPLE and (len(shapes) > 1 or any(is_open for _, is_open in shapes)):
        items = (item for member in group for arg in member.args for item in arg if item != ELLIPSIS)
        args = [_joined(items), (ELLIPSIS,)]
    else:
        args = [
            _joined(item for member in group for item in member.args[n]) for n in range(len(group[0].args))
        ]
    is_known = all(union and UNKNOWN not in union and len(terms.without(union, NONE)) <= 2 for union in args)
    return bare.of(*args) if is_known else bare
