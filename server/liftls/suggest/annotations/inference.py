"""Infer the types that a project leaves unsaid, in a fixed number of rounds.

Each round walks bodies with what the round before has guessed, and ranks the candidates anew. So
queries form no cycle, however the functions call each other.
"""

from __future__ import annotations

from typing import NamedTuple

from liftls.data.hole import CONFIDENT
from liftls.db.queries import Database, Query
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition, members
from liftls.suggest.annotations.clues import Gatherer
from liftls.suggest.annotations.features import HEARSAY_RESULT, PLAIN_DEFAULT, Choice, Described, describe
from liftls.suggest.annotations.ranking import probabilities
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types import declared, terms
from liftls.types.bodies import walk
from liftls.types.evaluation import as_stored, evaluated
from liftls.types.guesses import MISSING, Body, Clue, Guess, either

LAST_ROUND = 1
# A guess that is less likely than this is not built on.
_USABLE = 0.35
# Namesakes and overrides lend each other their guesses, which would grow sure with no new evidence.
_MOST_BY_HEARSAY = 0.75
_NO_RIVAL = 0.05

Step = tuple[Key, int]


class Ranked(NamedTuple):
    candidate: Described
    probability: float


class _Earlier:
    def __init__(self, db: Database, asker: Key, turn: int) -> None:
        self._db, self._asker, self._turn = db, asker, turn

    def parameter(self, key: Key, name: str) -> Guess:
        return (
            _parameter_guesses(self._db, (key, self._turn - 1)).get(name, MISSING) if self._turn else MISSING
        )

    def result(self, key: Key) -> Guess:
        return _result_guess(self._db, (key, self._turn - 1)) if self._turn else MISSING

    def stored(self, symbol: terms.Type) -> Guess:
        """A function may build on this round's constants, since those never build on this round."""
        is_function = isinstance(definition(self._db, self._asker).scope.node, nodes.FunctionDef)
        return _stored(self._db, (symbol, self._turn, is_function))

    def captured(self, key: Key, name: str) -> Guess:
        return _assigned(self._db, (key, self._turn, name)).doubted(0.95)


@Query
def _body(db: Database, step: Step) -> Body:
    return walk(FunctionContext(db, step[0]), _Earlier(db, *step)) if step[1] else evaluated(db, step[0])


@Query
def _assigned(db: Database, wanted: tuple[Key, int, str]) -> Guess:
    return _body(db, wanted[:2]).assigned.get(wanted[2], MISSING)


@Query
def _stored(db: Database, wanted: tuple[terms.Type, int, bool]) -> Guess:
    """All that a module's variable or an object's attribute is assigned."""
    symbol, turn, sees_constants = wanted
    slot, found = declared.slot_of(symbol), []
    for how, key in members(db, slot)[:8]:
        here = definition(db, key)
        is_constant = (
            sees_constants and not here.enclosing and not isinstance(here.scope.node, nodes.FunctionDef)
        )
        name = f".{slot.name}" if how == "attribute" else slot.name
        found.append(_assigned(db, (key, turn - (not is_constant), name)) if is_constant or turn else MISSING)
    return as_stored(either(found))


def gatherer(db: Database, key: Key, turn: int = LAST_ROUND) -> Gatherer:
    return Gatherer(
        FunctionContext(db, key), _Earlier(db, key, turn), lambda other: _body(db, (other, turn)), turn > 0
    )


def choice(found: Gatherer, param: nodes.Param | None) -> tuple[Choice, list[Clue]]:
    clues = found.for_parameter(param) if param else found.for_result()
    return describe(found, param, clues), clues


def ranked(options: Choice) -> list[Ranked]:
    chances = probabilities(options.setting, [one.features for one in options.candidates])
    # The ranking has seen few parameters with nothing but a default to go by, and doubts them too much.
    for n, one in enumerate(options.candidates):
        if PLAIN_DEFAULT in one.features and sum(chances) - chances[n] < _NO_RIVAL:
            chances[n] = max(chances[n], CONFIDENT)
    capped = [
        Ranked(one, min(chance, _MOST_BY_HEARSAY) if HEARSAY_RESULT in one.features else chance)
        for one, chance in zip(options.candidates, chances, strict=True)
    ]
    return sorted(capped, key=lambda one: -one.probability)


def _best(options: Choice) -> Guess | None:
    first = next(iter(ranked(options)), None)
    if first is None or first.probability < _USABLE or first.candidate.types == (terms.NEVER,):
        return None
    # A caller that hands such a result on would pass for evidence of it.
    if HEARSAY_RESULT in first.candidate.features and "placeholder" not in options.setting:
        return None
    # Coarse steps spare the readers from changes that hardly matter.
    return Guess(first.candidate.types, min(0.95, round(first.probability * 20) / 20), "guessed")


@Query
def _parameter_guesses(db: Database, step: Step) -> dict[str, Guess]:
    untyped = [one for one in FunctionContext(db, step[0]).params if not one.annotation]
    found = gatherer(db, *step) if untyped else None
    return {one.name: guess for one in untyped if found and (guess := _best(choice(found, one)[0]))}


@Query
def _result_guess(db: Database, step: Step) -> Guess:
    options, clues = choice(gatherer(db, *step), None)
    ctx = FunctionContext(db, step[0])
    if any(one.source == "never" for one in clues) and not ctx.definition.owner:
        return Guess((terms.NEVER,), 0.95, "guessed")
    given = next((one.guess for one in clues if one.source in ("gives", "yields")), MISSING)
    return _best(options) or Guess(given.union, min(given.confidence, 0.5), "guessed")
