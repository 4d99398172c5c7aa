"""The parameters of the project's functions that are most like a given one, by names, usage and shape."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Collection, Iterable
from itertools import chain, islice
from typing import NamedTuple

from liftls.data.hole import digest
from liftls.db.queries import Database, Query, Stored
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import (
    Loan,
    Word,
    definition,
    definitions_with,
    files_near,
    is_loaded,
    name_parts,
    signature_words,
)
from liftls.semantic.roles import role
from liftls.suggest.annotations.neighbours import nearest
from liftls.suggest.docstrings.wording import wording_of
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place, Scope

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
    usage: tuple[str, ...]
    # A digest, since a default may be a secret.
    default: str
    # The names around the parameter: those of its file, its function and the other parameters.
    context: frozenset[str]


class _Profile(NamedTuple):
    name: Place
    traits: dict[str, _Traits]


def alike(db: Database, key: Key, name: str) -> tuple[Match, ...]:
    """Best first. Only parameters of the same name are compared."""
    return _namesakes(db, key, name, _takers(db, (key.path, name)))


@Stored
def _takers(db: Database, wanted: tuple[str, str]) -> list[Key]:
    return nearest(db, wanted[0], Word("takes", wanted[1]), _MOST_NAMESAKES, f"({wanted[1]}")


@Query
def lenders(db: Database, wanted: tuple[Key, str, Loan]) -> tuple[Match, ...]:
    """The like parameters that have a description or a contract, best first.

    Where none has the same name, those are compared whose functions are in the same file and share a
    word with this one's signature.
    """
    key, name, loan = wanted
    others = [other for other in _lenders_of(db, (key.path, Word(loan, name))) if other != key]
    if others or not (own := _traits(db, key, name)).usage:
        return _namesakes(db, key, name, others)
    best = dict[Key, Match]()
    for other, theirs in _strangers(db, (key, loan)):
        likeness = _renamed(name, own, theirs, _traits(db, other, theirs))
        if likeness >= (best[other].likeness if other in best else _LEAST_LIKENESS):
            best[other] = Match(other, theirs, likeness)
    return _best(best.values())


@Query
def _strangers(db: Database, wanted: tuple[Key, Loan]) -> tuple[tuple[Key, str], ...]:
    """The lent parameters of related functions. A name that both have stands for itself, and is left out."""
    key, loan = wanted
    here = definition(db, key)
    taken = {param.name for param in here.scope.params}
    found = (
        definitions_with(db, (key.path, Word(loan, word)))[:_MOST_COMPARED] for word in signature_words(here)
    )
    related = islice(dict.fromkeys(chain.from_iterable(found)), _MOST_COMPARED)
    lent = ((other, name) for other in related for name in _lent(db, (other, loan)) if name not in taken)
    return tuple(islice(lent, _MOST_COMPARED))


@Query
def _lenders_of(db: Database, wanted: tuple[str, Word]) -> tuple[Key, ...]:
    path, word = wanted
    near = [file for file in files_near(db, (path, word.text))[:_MOST_LENDING_FILES] if is_loaded(db, file)]
    found = (key for file in (path, *near) for key in definitions_with(db, (file, word)))
    return tuple(islice((key for key in found if word.text in _lent(db, (key, word.use))), _MOST_COMPARED))


@Stored
def _lent(db: Database, wanted: tuple[Key, str]) -> tuple[str, ...]:
    """The parameters for which a function has something to lend. A test's assertions are no contract."""
    key, loan = wanted
    if role(db, key).is_test:
        return ()
    if loan == "description":
        return tuple(wording_of(db, key).parameters)
    ctx = FunctionContext(db, key)
    stated = " ".join(
        ctx.scope.source[clause.start : clause.end] for clause in ctx.scope.clauses if clause.role == loan
    )
    named = re.findall(r"\w+", stated)
    return tuple(param.name for param in ctx.params if param.name in named or loan == "postcondition")


def _best(matches: Iterable[Match]) -> tuple[Match, ...]:
    return tuple(sorted(matches, key=lambda match: -match.likeness)[:_MOST_MATCHES])


def _namesakes(db: Database, key: Key, name: str, others: Iterable[Key]) -> tuple[Match, ...]:
    rivals = [
        (other, theirs)
        for other in others
        if other != key and (theirs := _profile(db, other).traits.get(name))
    ]
    own = _traits(db, key, name) if rivals else None
    return _best(
        Match(other, name, round(_FLOOR + (1 - _FLOOR) * _likeness(own, theirs), 2))
        for other, theirs in rivals
        if own
    )


def _renamed(name: str, own: _Traits, other: str, theirs: _Traits) -> float:
    if not (usage := _cosine(own.usage, theirs.usage)):
        return 0
    spelling = _cosine(set(name_parts(name)), set(name_parts(other)))
    if not spelling and usage < _SAME_USAGE:
        return 0
    return round(_FLOOR * spelling + (1 - _FLOOR) * _likeness(own, theirs), 2)


def _likeness(own: _Traits, theirs: _Traits) -> float:
    """The cosine of all their traits."""
    shared = len(own.context & theirs.context) + len({*own.usage}.intersection(theirs.usage))
    sizes = (len(own.context) + len(own.usage) + 1) * (len(theirs.context) + len(theirs.usage) + 1)
    return (shared + (own.default == theirs.default)) / math.sqrt(sizes)


def _cosine(first: Collection[str], second: Collection[str]) -> float:
    return len({*first}.intersection(second)) / math.sqrt(len(first) * len(second)) if first and second else 0


def _traits(db: Database, key: Key, parameter: str) -> _Traits:
    return _profile(db, key).traits[parameter]


def place_of_name(db: Database, key: Key) -> Place:
    """Where to cite a function as a whole."""
    return _profile(db, key).name


@Stored
def _profile(db: Database, key: Key) -> _Profile:
    """Contracts are left out, since they are among the things that a function may lack."""
    ctx = FunctionContext(db, key)
    scope, traits = ctx.scope, {}
    context = {f"in {part}" for part in name_parts(key.name)} | {f"file {key.path}"}
    context.update(f"beside {param.name}" for param in scope.params if param.name != "self")
    shared = frozenset(map(sys.intern, context))
    start = body[0].start if (body := scope.after_checks) else len(scope.source)
    for param in ctx.params:
        uses = [use for use in scope.uses.get(param.name, ()) if use.start >= start]
        usage = {sys.intern(_usage(scope, use)) for use in uses[:_MOST_USES]}
        default = digest(scope.source[param.default.start : param.default.end]) if param.default else ""
        traits[param.name] = _Traits(tuple(sorted(usage)), default, shared)
    return _Profile(ctx.place(ctx.function.name), traits)


def _usage(scope: Scope, use: nodes.Name) -> str:
    match parent := scope.parents.get(use):
        case nodes.Attribute():
            return f".{parent.name}"
        case nodes.Arg():
            return f"to {getattr(scope.parents[parent], 'name', '')}"
        case nodes.Assign():
            return f"into {nodes.dotted(parent.targets[0])}"
    return f"{type(parent).__name__} {getattr(parent, 'op', '')}"
