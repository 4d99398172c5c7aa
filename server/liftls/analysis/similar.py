"""The parameters of the project's functions that are most like a given one, by names, usage and shape."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from liftls.analysis.inputs import Word, definition
from liftls.analysis.nearby import with_word
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key, Scope

_MOST_COMPARED = 40
_MOST_MATCHES = 8
_MOST_USES = 30
# What sharing the name is worth, before anything else is alike.
_FLOOR = 0.3


class Match(NamedTuple):
    key: Key
    parameter: str
    likeness: float


def name_parts(name: str) -> list[str]:
    return [one.lower() for one in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


@Query
def alike(db: Database, parameter: tuple[Key, str]) -> tuple[Match, ...]:
    """Best first. Only parameters of the same name are compared."""
    key, name = parameter
    own = _traits(db, key)[name]
    others = [one for one in with_word(db, (key.path, Word("takes", name))) if one != key]
    matches = []
    for other in others[:_MOST_COMPARED]:
        theirs = _traits(db, other)[name]
        shared = len(own & theirs) / math.sqrt(len(own) * len(theirs))
        matches.append(Match(other, name, round(_FLOOR + (1 - _FLOOR) * shared, 2)))
    return tuple(sorted(matches, key=lambda one: -one.likeness)[:_MOST_MATCHES])


@Query
def _traits(db: Database, key: Key) -> dict[str, frozenset[str]]:
    here = definition(db, key)
    scope = here.scope
    common = {f"in {part}" for part in name_parts(key.name)} | {f"file {key.path}"}
    common |= {f"beside {one.name}" for one in scope.params if one.name != "self"}
    return {
        one.name: frozenset(
            {
                *common,
                f"default {scope.source[one.default.start : one.default.end] if one.default else ''}",
                *(_usage(scope, use) for use in scope.uses.get(one.name, ())[:_MOST_USES]),
            }
        )
        for one in scope.params
    }


def _usage(scope: Scope, use: code.Name) -> str:
    match parent := scope.parents.get(use):
        case code.Attr():
            return f".{parent.name}"
        case code.Arg():
            return f"to {getattr(scope.parents[parent], 'name', '')}"
        case code.Assign():
            return f"into {code.dotted(parent.targets[0])}"
    return f"{type(parent).__name__} {getattr(parent, 'op', '')}"
