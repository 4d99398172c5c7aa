"""The parameters of the project's functions that are most like a given one, by names, usage and shape."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from liftls.analysis.inputs import Loan, Word, definition, files_near, is_loaded, sayers, signature_words
from liftls.analysis.inputs import name_parts as name_parts
from liftls.analysis.nearby import with_word
from liftls.analysis.roles import role
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key, Scope

_MOST_COMPARED = 40
_MOST_MATCHES = 8
_MOST_USES = 30
# Each file that is searched for something to borrow has to be lifted.
_MOST_LENDING_FILES = 6
# What sharing the name is worth, before anything else is alike.
_FLOOR = 0.3
# How much of their usage two parameters must share, if their names have nothing in common.
_SAME_USAGE = 0.7
_LEAST_LIKENESS = 0.35


class Match(NamedTuple):
    key: Key
    parameter: str
    likeness: float


class _Traits(NamedTuple):
    usage: frozenset[str]
    # The usage, with the default and the names around the parameter.
    all: frozenset[str]


@Query
def alike(db: Database, parameter: tuple[Key, str]) -> tuple[Match, ...]:
    """Best first. Only parameters of the same name are compared."""
    key, name = parameter
    return _nearest(db, key, name, with_word(db, (key.path, Word("takes", name))))


@Query
def lenders(db: Database, wanted: tuple[Key, str, Loan]) -> tuple[Match, ...]:
    """The like parameters of functions that have descriptions or contracts, best first.

    In the same file, a parameter of another name counts too if its function's signature shares a word.
    """
    key, name, loan = wanted
    words = [name, *name_parts(name), *signature_words(definition(db, key))]
    own = [sayers(db, (key.path, Word(loan, word)))[:_MOST_COMPARED] for word in words]
    namesakes = _namesakes(db, (key.path, Word(loan, name)))
    others = (other for group in (own[0], namesakes, *own[1:]) for other in group)
    # A test's parameters are fixtures, and its assertions no contract.
    return _nearest(db, key, name, (other for other in others if not role(db, other).is_test))


@Query
def _namesakes(db: Database, wanted: tuple[str, Word]) -> tuple[Key, ...]:
    path, word = wanted
    near = [one for one in files_near(db, (path, word.text))[:_MOST_LENDING_FILES] if is_loaded(db, one)]
    return tuple(key for one in near for key in sayers(db, (one, word)))[:_MOST_COMPARED]


def _nearest(db: Database, key: Key, name: str, candidates: Iterable[Key]) -> tuple[Match, ...]:
    others = list(islice((one for one in dict.fromkeys(candidates) if one != key), _MOST_COMPARED))
    own, matches = _traits(db, key) if others else {}, []
    for other in others:
        theirs = _traits(db, other)
        if name in theirs:
            shared = _cosine(own[name].all, theirs[name].all)
            matches.append(Match(other, name, round(_FLOOR + (1 - _FLOOR) * shared, 2)))
            continue
        # A name that both functions have stands for itself.
        rated = [(_renamed(name, own[name], one, theirs[one]), one) for one in theirs if one not in own]
        likeness, best = max(rated, default=(0, ""))
        if likeness >= _LEAST_LIKENESS:
            matches.append(Match(other, best, likeness))
    return tuple(sorted(matches, key=lambda one: -one.likeness)[:_MOST_MATCHES])


def _renamed(name: str, own: _Traits, other: str, theirs: _Traits) -> float:
    if not (usage := _cosine(own.usage, theirs.usage)):
        return 0
    spelling = _cosine(frozenset(name_parts(name)), frozenset(name_parts(other)))
    if not spelling and usage < _SAME_USAGE:
        return 0
    return round(_FLOOR * spelling + (1 - _FLOOR) * _cosine(own.all, theirs.all), 2)


def _cosine(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / math.sqrt(len(one) * len(other)) if one and other else 0


@Query
def _traits(db: Database, key: Key) -> dict[str, _Traits]:
    """Contracts are left out, since they are among the things that a function may lack."""
    scope = definition(db, key).scope
    common = {f"in {part}" for part in name_parts(key.name)} | {f"file {key.path}"}
    common |= {f"beside {one.name}" for one in scope.params if one.name != "self"}
    body = scope.after_checks[0].start if scope.after_checks else len(scope.source)
    found = {}
    for one in scope.params:
        uses = [use for use in scope.uses.get(one.name, ()) if use.start >= body]
        usage = frozenset(_usage(scope, use) for use in uses[:_MOST_USES])
        default = scope.source[one.default.start : one.default.end] if one.default else ""
        found[one.name] = _Traits(usage, usage.union(common, [f"default {default}"]))
    return found


def _usage(scope: Scope, use: code.Name) -> str:
    match parent := scope.parents.get(use):
        case code.Attr():
            return f".{parent.name}"
        case code.Arg():
            return f"to {getattr(scope.parents[parent], 'name', '')}"
        case code.Assign():
            return f"into {code.dotted(parent.targets[0])}"
    return f"{type(parent).__name__} {getattr(parent, 'op', '')}"
