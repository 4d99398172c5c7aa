"""The type of any expression, by evaluation alone: no guess of the fitted ranker goes into it.

Nothing here asks the call graph, which itself falls back on these types.
"""

from __future__ import annotations

from liftls.db.queries import Database, Query
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition, members
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types import declared, terms
from liftls.types.bodies import walk
from liftls.types.guesses import MISSING, Body, Guess, either
from liftls.types.terms import Union

# A value that is less sure than this rests on a heuristic, and so may also be something else.
_SURE = 0.9


def type_of(db: Database, key: Key, node: nodes.Expr) -> Union:
    """It holds `terms.UNKNOWN` if the value may be of some other type, or if the code is not reached."""
    value = evaluated(db, key).types.get(node, MISSING)
    return value.union if value.confidence >= _SURE else terms.union((*value.union, terms.UNKNOWN))


class _Declarations:
    def __init__(self, db: Database, asker: Key) -> None:
        self._db, self._asker = db, asker

    def parameter(self, key: Key, name: str) -> Guess:
        return MISSING

    def result(self, key: Key) -> Guess:
        return MISSING

    def stored(self, symbol: terms.Type) -> Guess:
        """Only functions read constants, so that no two walks wait for each other."""
        is_function = isinstance(definition(self._db, self._asker).scope.node, nodes.FunctionDef)
        return _constant(self._db, symbol) if is_function else MISSING

    def captured(self, key: Key, name: str) -> Guess:
        return evaluated(self._db, key).assigned.get(name, MISSING).doubted(0.95)


@Query
def evaluated(db: Database, key: Key) -> Body:
    return walk(FunctionContext(db, key), _Declarations(db, key), asks_call_graph=False)


@Query
def _constant(db: Database, symbol: terms.Type) -> Guess:
    slot, found = declared.slot_of(symbol), []
    for _, key in members(db, slot):
        here = definition(db, key)
        is_constant = not here.enclosing and not isinstance(here.scope.node, nodes.FunctionDef)
        found.append(evaluated(db, key).assigned.get(slot.name, MISSING) if is_constant else MISSING)
    return as_stored(either(found))


def as_stored(value: Guess) -> Guess:
    """A variable or field that is assigned `value`. Other code may assign it too, or add to it."""
    if value.union in ((), (terms.NONE,)):
        return Guess(terms.union((*value.union, terms.UNKNOWN)))
    opened = terms.mapped(value.union, lambda cls: (cls.of(*(arg or terms.UNSEEN for arg in cls.args)),))
    origin = "guessed" if value.origin in ("built", "self") else value.origin
    return Guess(opened, min(value.confidence, 0.95), origin)
