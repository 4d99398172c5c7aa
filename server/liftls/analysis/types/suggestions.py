"""The types to offer for a parameter or a result, each with its evidence in words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from liftls.analysis.inputs import definition
from liftls.analysis.types import inference, spelling, terms
from liftls.analysis.types.clues import Gatherer
from liftls.analysis.types.guesses import Clue
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Annotate
from liftls.model.facts import Place
from liftls.model.hole import Evidence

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
    "maybe passed": "`{caller}` passes {code}, a `{type}`, to a method of this name",
    "passed on": "{code} passes {it} on as `{type}`",
    "passed": "`{caller}` passes {code}, a `{type}`",
    "returned": "{code} returns {it} as `{type}`",
    "library": "{code} takes {it} as `{type}`",
    "tested": "{code} tests for `{type}`",
    "fallback": "{code} puts a `{type}` in its place",
    "replaced": "{code} puts a `{type}` in its place",
    "set": "{code} puts a `{type}` in its place",
    "scaled": "{code} does arithmetic with {it}",
    "counted": "{code} counts with {it}",
    "joined": "{code} joins {it} to a `{type}`",
    "operand": "{code} needs {it} to be a `{type}`",
    "compared": "{code} compares {it} with a `{type}`",
    "among": "{code} looks for a `{type}`",
    "has": "{code} uses an attribute that `{type}` has",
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


class Suggester:
    def __init__(self, view: View) -> None:
        self._view = view
        self._gatherer: Gatherer = inference.gatherer(view.db, view.key)

    @property
    def is_overridden(self) -> bool:
        return self._gatherer.is_overridden

    def suggestions(self, param: code.Param | None) -> list[Suggestion]:
        """Best first. With None, for the result."""
        options, clues = inference.choice(self._gatherer, param)
        given = next((one.guess for one in clues if one.source == "gives"), None)
        found = []
        for (types, _, support), probability in inference.ranked(options)[:_MOST_SUGGESTIONS]:
            change = probability >= _LEAST_LIKELY and spelling.annotate(
                self._view, param.name if param else None, types
            )
            if not change:
                continue
            is_certain = bool(given and given[:2] == (types, 1) and not any(one.args for one in types))
            backing = [one.clue for one in support] + [one for one in clues if one.source == "default"]
            evidence = tuple(dict.fromkeys(self._evidence(backing)))[:_MOST_EVIDENCE]
            found.append(Suggestion(change, round(probability, 2), evidence, is_certain))
        return found

    def _evidence(self, clues: list[Clue]) -> Iterator[Evidence]:
        said = [(next(n for n, key in enumerate(_SAYINGS) if key in one.source), one) for one in clues]
        for rank, clue in sorted(said, key=lambda pair: pair[0])[: _MOST_EVIDENCE * 2]:
            key, start, end = clue.place
            holder = self._view if key == self._view.key else View(self._view.db, key)
            node = definition(holder.db, key).scope.node
            span = code.Node(start, end) if end or not node else node.name
            saying = list(_SAYINGS.values())[rank]
            if clue.source == "gives" and not holder.scope.returned:
                saying, span = "it returns no value", holder.function.name
            elif clue.source == "gives" and self._gatherer.own.falls_through:
                saying += ", or else the function ends without one"
            it = "the result" if "result" in clue.source else "its items" if "item" in clue.source else "it"
            message = saying.format(
                code=holder.quote(span),
                type=holder.scrub(terms.shown(terms.without(clue.guess.union, terms.UNKNOWN))),
                caller=key.name,
                detail=clue.detail,
                it=it,
            )
            yield Evidence(
                "static" if holder is self._view else "calls", Place(key, span.start, span.end), message
            )
