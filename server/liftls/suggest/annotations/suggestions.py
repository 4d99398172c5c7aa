"""The types to offer for a parameter or a result, each with its evidence in words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from liftls.data.changes import Annotate
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Query
from liftls.semantic.context import FunctionContext
from liftls.suggest.annotations import inference
from liftls.suggest.annotations.clues import Gatherer
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types import printer, terms
from liftls.types.guesses import Clue

_MOST_SUGGESTIONS = 3
_LEAST_LIKELY = 0.12
_MOST_EVIDENCE = 3
# By the telling words of a clue's source, and in the order in which evidence is shown.
_SAYINGS = {
    "gives": "{code} gives the result",
    "yields": "{code} makes it a generator",
    "never": "it never returns, since {code} ends it",
    "base": "it overrides a method that has `{type}` here",
    "docstring": "the docstring says {code}",
    "default": "the default is {code}",
    "required": "{code} is required",
    "assigned": "{code} assigns {it} where `{type}` is declared",
    "maybe passed": "`{caller}` passes {code}, which is `{type}`, to a method of this name",
    "passed on": "{code} passes {it} on as `{type}`",
    "passed": "`{caller}` passes {code}, which is `{type}`",
    "returned": "{code} returns {it} as `{type}`",
    "library": "{code} takes {it} as `{type}`",
    "tested": "{code} tests for `{type}`",
    "fallback": "{code} puts `{type}` in its place",
    "replaced": "{code} puts `{type}` in its place",
    "set": "{code} puts `{type}` in its place",
    "scaled": "{code} does arithmetic with {it}",
    "counted": "{code} counts with {it}",
    "joined": "{code} joins {it} to `{type}`",
    "operand": "{code} needs {it} to be `{type}`",
    "compared": "{code} compares {it} with `{type}`",
    "among": "{code} looks for `{type}`",
    "has": "{code} uses an attribute that `{type}` has",
    "used": "{code} uses {it} as `{type}` is used",
    "overrider": "`{caller}`, which overrides it, has `{type}` here",
    "accessor": "the property's other half has `{type}`",
    "similar": "the similar function `{caller}` has `{type}` for `{detail}`",
    "namesake": "`{caller}` has `{type}` here",
    "named": "its name resembles that of `{type}`",
    "own class": "it belongs to `{type}`",
    "habit": "typed code often has `{type}` under such a name",
}


class Suggestion(NamedTuple):
    change: Annotate
    probability: float
    evidence: tuple[Evidence, ...]
    # Whether the language's rules alone show that every value has this type, and that no other fits better.
    is_certain: bool
    types: terms.Union


class Suggested(NamedTuple):
    """For each parameter that has no annotation, and under None for the result. The best come first."""

    by_name: dict[str | None, list[Suggestion]]
    is_overridden: bool


@Query
def suggested(db: Database, key: Key) -> Suggested:
    gatherer = inference.gatherer(db, key)
    ctx = gatherer.ctx
    untyped = [*(one for one in ctx.params if not one.annotation), *[None] * (not ctx.function.returns)]
    found = {one.name if one else None: list(_suggestions(gatherer, one)) for one in untyped}
    return Suggested(found, gatherer.is_overridden)


def _suggestions(gatherer: Gatherer, param: nodes.Param | None) -> Iterator[Suggestion]:
    options, clues = inference.choice(gatherer, param)
    given = next((one.guess for one in clues if one.source == "gives"), None)
    defaults = [one for one in clues if one.source == "default"]
    for (types, _, support), probability in inference.ranked(options)[:_MOST_SUGGESTIONS]:
        if probability < _LEAST_LIKELY:
            return
        if change := printer.annotate(gatherer.ctx, param.name if param else None, types):
            # For a subclass, `return self` gives something narrower.
            is_certain = bool(given and given[:2] == (types, 1) and given.origin != "self")
            is_certain = is_certain and not any(one.args for one in types)
            backing = sorted([*(clues[one.clue.place.start] for one in support), *defaults], key=_rank)
            evidence = dict.fromkeys(_evidence(gatherer, one) for one in backing[: _MOST_EVIDENCE + 1])
            yield Suggestion(
                change, round(probability, 2), tuple(evidence)[:_MOST_EVIDENCE], is_certain, types
            )


def _rank(clue: Clue) -> int:
    return next(n for n, key in enumerate(_SAYINGS) if key in clue.source)


def _evidence(gatherer: Gatherer, clue: Clue) -> Evidence:
    key, start, end = clue.place
    is_here = key == gatherer.ctx.key
    ctx = gatherer.ctx if is_here else FunctionContext(gatherer.ctx.db, key)
    node = ctx.scope.node
    span = nodes.Node(start, end) if end or not node else node.name
    saying = list(_SAYINGS.values())[_rank(clue)]
    if clue.source == "gives" and not ctx.scope.returned:
        saying, span = "it returns no value", ctx.function.name
    elif clue.source == "gives" and gatherer.own.falls_through:
        saying += ", or else the function ends without one"
    elif clue.guess.origin == "guessed" and not clue.source.startswith("habit"):
        saying = saying.replace("has `{type}`", "seems to have `{type}`").replace("which is", "probably")
    message = saying.format(
        code=ctx.quote(span),
        type=ctx.scrub(terms.shown(terms.without(clue.guess.union, terms.UNKNOWN))),
        caller=key.name,
        detail=clue.detail,
        it="the result" if "result" in clue.source else "its items" if "item" in clue.source else "it",
    )
    return Evidence("static" if is_here else "calls", ctx.place(span), message)
