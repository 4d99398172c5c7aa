"""The types to offer for a parameter or a result, each with its evidence in words."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from liftls.data.changes import Annotate
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Transient
from liftls.suggest.annotations import inference
from liftls.suggest.annotations.candidates import POOLED
from liftls.suggest.annotations.clues import Gatherer
from liftls.suggest.similar import place_of_name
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


@Transient
def suggested(db: Database, key: Key) -> Suggested:
    gatherer = inference.gatherer(db, key)
    ctx = gatherer.ctx
    untyped = (param for param in ctx.params if not param.annotation)
    found: dict[str | None, list[Suggestion]] = {
        param.name: [*_suggestions(gatherer, param)] for param in untyped
    }
    if not ctx.function.returns:
        found[None] = [*_suggestions(gatherer, None)]
    return Suggested(found, gatherer.is_overridden)


def _suggestions(gatherer: Gatherer, param: nodes.Param | None) -> Iterator[Suggestion]:
    options, clues = inference.choice(gatherer, param)
    given = clues[0].guess if clues and clues[0].source == "gives" else None
    defaults = [clue for clue in clues if clue.source == "default"]
    for (types, _, support), probability in inference.ranked(options)[:_MOST_SUGGESTIONS]:
        if probability < _LEAST_LIKELY:
            return
        if change := printer.annotate(gatherer.ctx, param.name if param else None, types):
            # For a subclass, `return self` gives something narrower.
            is_certain = bool(given and given[:2] == (types, 1) and given.origin != "self")
            is_certain = is_certain and not any(member.args for member in types)
            shown = (_first_of_pool(clue, clues) for clue, _ in support)
            backing = sorted([*shown, *defaults], key=lambda clue: _saying(clue.source))
            evidence = dict.fromkeys([_evidence(gatherer, clue) for clue in backing[: _MOST_EVIDENCE + 1]])
            yield Suggestion(
                change, round(probability, 2), tuple(evidence)[:_MOST_EVIDENCE], is_certain, types
            )


def _first_of_pool(clue: Clue, clues: list[Clue]) -> Clue:
    """A pooled clue has the place of one clue and the types of several, so it cannot be quoted."""
    if not clue.source.startswith("all "):
        return clue
    return next(own for own in clues if own.place == clue.place and own.source in POOLED)


@cache
def _saying(source: str) -> tuple[int, str]:
    return next((rank, saying) for rank, (words, saying) in enumerate(_SAYINGS.items()) if words in source)


def _evidence(gatherer: Gatherer, clue: Clue) -> Evidence:
    ctx, (source, guess, place, detail, quote) = gatherer.ctx, clue
    saying = _saying(source)[1]
    if not place.end:
        place = place_of_name(ctx.db, place.key)
    if source == "gives" and not gatherer.returns_value:
        saying, place = "it returns no value", ctx.place(ctx.function.name)
    elif source == "gives" and gatherer.falls_through:
        saying += ", or else the function ends without one"
    elif guess.origin == "guessed" and not source.startswith("habit"):
        saying = saying.replace("has `{type}`", "seems to have `{type}`").replace("which is", "probably")
    shown = _shown(guess.union)
    message = saying.format(
        code=quote or ("{code}" in saying and ctx.quote(nodes.Node(place.start, place.end))),
        type=ctx.scrub(shown) if "Literal[" in shown else shown,
        caller=place.key.name,
        detail=detail,
        it="the result" if "result" in source else "its items" if "item" in source else "it",
    )
    return Evidence("static" if place.key == ctx.key else "calls", place, sys.intern(message))


@lru_cache(maxsize=1024)
def _shown(types: terms.Union) -> str:
    return terms.shown(terms.without(types, terms.UNKNOWN))
