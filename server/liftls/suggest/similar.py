"""The parameters of the project's functions that are most like a given one, by names, usage and shape."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import (
    Loan,
    Word,
    definition,
    definitions_with,
    files_near,
    is_loaded,
    signature_words,
)
from liftls.semantic.inputs import name_parts as name_parts
from liftls.semantic.roles import role
from liftls.suggest.annotations.neighbours import nearest
from liftls.suggest.docstrings.wording import wording_of
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Scope

_MOST_COMPARED = 40
_MOST_NAMESAKES = 12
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
    others = nearest(db, (key.path, Word("takes", name), _MOST_NAMESAKES))
    return _best(_namesake(db, key, name, other) for other in others if other != key)


@Query
def lenders(db: Database, wanted: tuple[Key, str, Loan]) -> tuple[Match, ...]:
    """The like parameters that have a description or a contract, best first.

    Where none has the same name, those are compared whose functions are in the same file and share a
    word with this one's signature.
    """
    key, name, loan = wanted
    others = [one for one in _lenders_of(db, (key.path, Word(loan, name))) if one != key]
    if others or not _traits(db, (key, name)).usage:
        return _best(_namesake(db, key, name, one) for one in others)
    own, best = _traits(db, (key, name)), dict[Key, Match]()
    for other, theirs in _strangers(db, (key, loan)):
        likeness = _renamed(name, own, theirs, _traits(db, (other, theirs)))
        if likeness >= (best[other].likeness if other in best else _LEAST_LIKENESS):
            best[other] = Match(other, theirs, likeness)
    return _best(best.values())


@Query
def _strangers(db: Database, wanted: tuple[Key, Loan]) -> tuple[tuple[Key, str], ...]:
    """The lent parameters of related functions. A name that both have stands for itself, and is left out."""
    key, loan = wanted
    here = definition(db, key)
    taken = {one.name for one in here.scope.params}
    found = (
        definitions_with(db, (key.path, Word(loan, word)))[:_MOST_COMPARED] for word in signature_words(here)
    )
    related = islice(dict.fromkeys(chain.from_iterable(found)), _MOST_COMPARED)
    lent = ((one, name) for one in related for name in _lent(db, (one, loan)) if name not in taken)
    return tuple(islice(lent, _MOST_COMPARED))


@Query
def _lenders_of(db: Database, wanted: tuple[str, Word]) -> tuple[Key, ...]:
    path, word = wanted
    near = [one for one in files_near(db, (path, word.text))[:_MOST_LENDING_FILES] if is_loaded(db, one)]
    found = (key for one in (path, *near) for key in definitions_with(db, (one, word)))
    return tuple(islice((key for key in found if word.text in _lent(db, (key, word.use))), _MOST_COMPARED))


@Query
def _lent(db: Database, wanted: tuple[Key, str]) -> tuple[str, ...]:
    """The parameters for which a function has something to lend. A test's assertions are no contract."""
    key, loan = wanted
    if role(db, key).is_test:
        return ()
    if loan == "description":
        return tuple(wording_of(db, key).parameters)
    ctx = FunctionContext(db, key)
    stated = " ".join(ctx.scope.source[one.start : one.end] for one in ctx.scope.clauses if one.role == loan)
    named = re.findall(r"\w+", stated)
    return tuple(one.name for one in ctx.params if one.name in named or loan == "postcondition")


def _best(matches: Iterable[Match]) -> tuple[Match, ...]:
    return tuple(sorted(matches, key=lambda one: -one.likeness)[:_MOST_MATCHES])


def _namesake(db: Database, key: Key, name: str, other: Key) -> Match:
    shared = _cosine(_traits(db, (key, name)).all, _traits(db, (other, name)).all)
    return Match(other, name, round(_FLOOR + (1 - _FLOOR) * shared, 2))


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
def _traits(db: Database, parameter: tuple[Key, str]) -> _Traits:
    return _all_traits(db, parameter[0])[parameter[1]]


@Query
def _all_traits(db: Database, key: Key) -> dict[str, _Traits]:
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


def _usage(scope: Scope, use: nodes.Name) -> str:
    match parent := scope.parents.get(use):
        case nodes.Attribute():
            return f".{parent.name}"
        case nodes.Arg():
            return f"to {getattr(scope.parents[parent], 'name', '')}"
        case nodes.Assign():
            return f"into {nodes.dotted(parent.targets[0])}"
    return f"{type(parent).__name__} {getattr(parent, 'op', '')}"
