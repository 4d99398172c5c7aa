"""Infer the types that a project leaves unsaid, in two rounds.

The first ranks each function's candidates by what that function alone shows. The second adds what other
functions show, and resolves deferred values with the first round's guesses. So queries form no cycle,
however the functions call each other, and neither round walks a body again.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial
from typing import NamedTuple

from liftls.analyses.exceptions.handlers import Match
from liftls.analyses.exceptions.managers import is_swallowed_by_decorator, swallows_any
from liftls.data.hole import CONFIDENT
from liftls.db.queries import Database, Query, Stored
from liftls.semantic.context import FunctionContext
from liftls.suggest.annotations.clues import Gatherer
from liftls.suggest.annotations.features import HEARSAY_RESULT, PLAIN_DEFAULT, Choice, Described, describe
from liftls.suggest.annotations.project_clues import ProjectGatherer
from liftls.suggest.annotations.ranking import probabilities
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types import terms
from liftls.types.bodies import Body, Walker
from liftls.types.evaluation import as_read, body_of, evaluate_source, written_to
from liftls.types.guesses import LIKELY, MISSING, NOTHING, Clue, Guess, Source, join
from liftls.types.members import catalog_of
from liftls.types.operations import Operations
from liftls.types.resolver import Resolver

# A guess that is less likely than this is not built on.
_USABLE = 0.35
# Namesakes and overrides lend each other their guesses, which would grow sure with no new evidence.
_MOST_BY_HEARSAY = 0.75
_NO_RIVAL = 0.05


class Ranked(NamedTuple):
    candidate: Described
    probability: float


class _SecondRound(ProjectGatherer):
    """A function's result follows from this round's guesses for its own parameters."""

    @cached_property
    def choices(self) -> dict[nodes.Param | None, tuple[Choice, list[Clue]]]:
        return {}

    def _read_for_result(self, source: Source) -> Guess:
        own = self.ctx.params if source[:2] == ("parameter", self.ctx.key) else ()
        param = next((param for param in own if param.name == source.name), None)
        first = self._read(source)
        second = (_best(choice(self, param)[0]) or MISSING) if param else first
        # The ranking of results was fitted on the first round's confidence.
        return first if first.union == second.union else second


def gatherer(db: Database, key: Key) -> Gatherer:
    """For the second round."""
    ctx = FunctionContext(db, key)
    return _SecondRound(ctx, _informed_body(ctx), partial(_guessed, db))


def choice(found: Gatherer, param: nodes.Param | None) -> tuple[Choice, list[Clue]]:
    """The candidates for a parameter, or with None for the result, and the clues that they come from."""
    known = found.choices if isinstance(found, _SecondRound) else {}
    if param not in known:
        clues = found.for_parameter(param) if param else found.for_result()
        known[param] = describe(found, param, clues), clues
    return known[param]


def ranked(options: Choice) -> list[Ranked]:
    """The best come first."""
    chances = probabilities(options.setting, [candidate.features for candidate in options.candidates])
    total, found = sum(chances), []
    for candidate, chance in zip(options.candidates, chances, strict=True):
        # The ranking has seen few parameters with nothing but a default to go by, and doubts them too much.
        if total - chance < _NO_RIVAL and candidate.has(PLAIN_DEFAULT):
            chance = max(chance, CONFIDENT)
        elif chance > _MOST_BY_HEARSAY and candidate.has(HEARSAY_RESULT):
            chance = _MOST_BY_HEARSAY
        found.append(Ranked(candidate, chance))
    return sorted(found, key=lambda item: -item.probability)


def _best(options: Choice) -> Guess | None:
    first = next(iter(ranked(options)), None)
    if first is None or first.probability < _USABLE or first.candidate.types == (terms.NEVER,):
        return None
    # A caller that hands such a result on would pass for evidence of it.
    if "placeholder" not in options.setting[0] and first.candidate.has(HEARSAY_RESULT):
        return None
    # Coarse steps spare the readers from changes that hardly matter.
    return Guess(first.candidate.types, min(LIKELY, round(first.probability * 20) / 20), "guessed")


def first_gatherer(db: Database, key: Key) -> Gatherer:
    return Gatherer(FunctionContext(db, key), body_of(db, key), partial(evaluate_source, db))


@Stored
def _first_parameters(db: Database, key: Key) -> Mapping[str, Guess]:
    first = first_gatherer(db, key)
    untyped = [param for param in first.ctx.params if not param.annotation]
    return {param.name: guess for param in untyped if (guess := _best(choice(first, param)[0]))}


@Stored
def _first_result(db: Database, key: Key) -> Guess:
    options, clues = choice(first_gatherer(db, key), None)
    given = next((clue.guess for clue in clues if clue.source in ("gives", "yields")), MISSING)
    return _best(options) or Guess(given.union, min(given.confidence, 0.5), "guessed")


def _guessed(db: Database, source: Source, is_inner: bool = False) -> Guess:
    """A variable or field has the guesses for what it is assigned. One that it copies is evaluated."""
    if source.kind == "parameter":
        return _first_parameters(db, source.key).get(source.name, MISSING)
    if source.kind == "result":
        return _first_result(db, source.key)
    return evaluate_source(db, source) if is_inner else _guessed_variable(db, source)


@Query
def _guessed_variable(db: Database, source: Source) -> Guess:
    operations = Operations(catalog_of(db, source.key.path))
    resolver = Resolver(operations, partial(_guessed, db, is_inner=True))
    return as_read(source, resolver.resolve(written_to(db, source)))


def _informed_body(ctx: FunctionContext) -> Body:
    """Which managers swallow exceptions takes the call graph. A body that has one is walked again."""
    body, scope = body_of(ctx.db, ctx.key), ctx.scope
    items = scope.nodes if "with" in scope.source and (scope.returned or not body.falls_through) else ()
    matches = {item: swallows_any(ctx, item.value) for item in items if type(item) is nodes.WithItem}
    if swallowing := {item for item, match in matches.items() if match is Match.YES}:
        body = Walker(ctx, swallowing).walk()
    if not body.falls_through and is_swallowed_by_decorator(ctx):
        result = join(body.result, NOTHING) if body.returns else NOTHING
        body = body._replace(result=result, falls_through=True)
    if any(match is not Match.NO for match in matches.values()) and scope.returned:
        returns = {node: value.doubted(LIKELY) for node, value in body.returns.items()}
        body = body._replace(result=body.result.doubted(LIKELY), returns=returns)
    return body
