"""Describe each candidate type in the terms that the ranking was fitted on."""

from __future__ import annotations

import sys
from bisect import bisect
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.suggest.annotations import name_heuristics
from liftls.suggest.annotations.candidates import Support, propose
from liftls.suggest.annotations.clues import Gatherer, attribute_uses
from liftls.suggest.annotations.ranking import Features
from liftls.syntax import nodes
from liftls.types import terms
from liftls.types.guesses import Clue
from liftls.types.members import Catalog
from liftls.types.printer import annotates_with, name_for
from liftls.types.stubs import Library
from liftls.types.terms import NONE, UNKNOWN, UNSEEN, Type, Union

_MOST_COMPARED = 10
_MOST_ATTRIBUTES = 6
_FAMILIAR_HOMES = ("", "builtins", "typing")
_GRADES = (0.2, 0.4, 0.6, 0.75, 0.85, 0.93, 1)
# The sources that do not speak against other candidates, and those whose detail tells something.
_WEAK = ("habit", "named", "has", "own", "used")
_DETAILED = ("compared", "scaled", "counted", "joined", "operand", "library")
# Those that rest on a name, or on a function that is only alike.
_INDIRECT = ("habit", "similar", "namesake", "named", "used")
# What leaves a candidate close to the type of its clue.
_CLOSE = ("", "partly", "vaguely", "wider")
HEARSAY_RESULT = "a result by hearsay"
PLAIN_DEFAULT = "the type of a plain default"
_PLAIN = {(cls,) for cls in (terms.STR, terms.BYTES, terms.INT, terms.FLOAT, terms.BOOL)}


class Described(NamedTuple):
    types: Union
    features: Features
    support: list[Support]

    def has(self, feature: str) -> bool:
        return any(feature in group for group in self.features)


class Choice(NamedTuple):
    """The candidates for one annotation. `setting` has the features that they share."""

    setting: Features
    candidates: list[Described]


# Of a clue that leads to a candidate: its source, what became of its type, its origin, its detail, the grade
# of its confidence, and whether it allows `None`.
_Backing = tuple[str, str, str, str, int, bool]


def describe(gatherer: Gatherer, param: nodes.Param | None, clues: list[Clue]) -> Choice:
    catalog, path, is_result = gatherer.catalog, gatherer.ctx.key.path, param is None
    db, library = catalog.db, catalog.library
    proposed = propose(catalog, path if gatherer.is_final else None, clues, is_result)
    if not proposed:
        return Choice((), [])
    stated: Union = ()
    may_be_none, only_none, rivals = False, set(), {}
    for source, (union, confidence, _, _, _), _, _, _ in clues:
        if source in ("default", "gives"):
            stated = union
        may_be_none = may_be_none or NONE in union or source.endswith(("none", "truth"))
        if union == (NONE,):
            only_none.add(source)
        elif union and union != UNSEEN and not source.startswith(_WEAK) and (core := _core(union)):
            rivals[source, core] = "sure" if confidence > 0.8 else "unsure"
    compared, nones = list(rivals.items())[:_MOST_COMPARED], frozenset(only_none)
    attributes, candidates = [] if is_result else list(attribute_uses(clues)), []
    ruled_out = set() if is_result else set(_ruled_out(clues))
    widenings = (True,) if NONE in stated else (False, True) if may_be_none else (False,)
    for core, support in proposed.items():
        if ruled_out and all(member.bare in ruled_out for member in core):
            continue
        traits, has_none, named = _traits(db, (library, core))
        others = set[str]()
        for part in named if gatherer.is_final else ():
            others |= _naming(db, (path, part))
        if gatherer.cls and any(map(gatherer.cls.is_a, core)):
            others.add("is its class")
        if not is_result and core == stated and core in _PLAIN:
            others.add(PLAIN_DEFAULT)
        for (source, theirs), sureness in compared:
            if theirs != core and "item " in source:
                others.add(f"beside {source}")
            elif theirs != core:
                others.add(f"{_relation(db, (library, core, theirs))} {source} {sureness}")
        for name in attributes[:_MOST_ATTRIBUTES]:
            others.add(_attribute_trait(db, (library, core, name)))
        backing = _backing(support)
        for is_widened in (False,) if has_none else widenings:
            backed = _backed(backing, is_result, "optional" if is_widened or has_none else "plain", nones)
            types = terms.union((*core, NONE)) if is_widened else core
            candidates.append(Described(types, (backed, traits, frozenset(others)), support))
    return Choice((gatherer.traits, _setting(gatherer, param, clues, len(attributes))), candidates)


def _core(types: Union) -> Union:
    return terms.without(types, NONE, UNKNOWN) if NONE in types or UNKNOWN in types else types


def _ruled_out(clues: list[Clue]) -> Iterator[Type]:
    """The common types that do not allow what is done with the value."""
    for source, _, _, detail, _ in clues:
        if source == "called" or (source in ("scaled", "counted") and detail not in "*%"):
            yield from (terms.STR, terms.BYTES, terms.LIST, terms.DICT)
        if source in ("called", "indexed", "iterated", "unpacked", "spread", "searched"):
            yield from (terms.INT, terms.FLOAT, terms.BOOL)


def _backing(support: list[Support]) -> tuple[_Backing, ...]:
    return tuple(
        [
            (source, how, origin, detail if source in _DETAILED else "", bisect(_GRADES, sure), NONE in union)
            for (source, (union, sure, origin, _, _), _, detail, _), how in support
        ]
    )


@lru_cache(maxsize=8192)
def _backed(
    backing: tuple[_Backing, ...], is_result: bool, mark: str, nones: frozenset[str]
) -> frozenset[str]:
    """How many clues of what kinds lead to a candidate. `nones` are the sources that show only `None`."""
    features = {mark, *(f"{mark} with None {source}" for source in nones)}
    counts: dict[str, int] = {}
    surest: dict[str, int] = {}
    is_hearsay = True
    for source, how, origin, detail, grade, is_optional in backing:
        features |= {f"by {source} {how}", f"{mark} {source} {is_optional}"}
        is_relative = origin == "guessed" and source.startswith(("base", "overrider"))
        is_hearsay &= is_relative or source.startswith(_INDIRECT)
        if how:
            features.add(f"made {how}")
        else:
            counts[source] = counts.get(source, 0) + 1
        if how in _CLOSE:
            surest[source] = max(grade, surest.get(source, 0))
            features.add(f"by {source} from {origin}")
            if source in _DETAILED:
                features.add(f"by {source} in {detail}")
    features.update(f"by {source} {'twice' if n == 2 else 'often'}" for source, n in counts.items() if n > 1)
    features.update(f"by {source} at {grade}" for source, grade in surest.items())
    features.add(f"sources {min(len(counts), 5)}")
    if is_hearsay:
        features.add(HEARSAY_RESULT if is_result else "hearsay")
    return frozenset(map(sys.intern, features))


@Query
def _relation(db: Database, wanted: tuple[Library, Union, Union]) -> str:
    library, core, theirs = wanted
    catalog = Catalog(db, library)
    if covers := catalog.fits(theirs, core):
        return "covers"
    within = catalog.fits(core, theirs)
    return "within" if within else "against" if covers is within is False else "beside"


@Query
def _attribute_trait(db: Database, wanted: tuple[Library, Union, str]) -> str:
    return f"attributes {Catalog(db, wanted[0]).has(*wanted[1:])}"


class _Traits(NamedTuple):
    features: frozenset[str]
    has_none: bool
    # The parts that a file needs a name for.
    named: tuple[Type, ...]


@Query
def _traits(db: Database, wanted: tuple[Library, Union]) -> _Traits:
    """What a candidate is, in any file."""
    catalog, core = Catalog(db, wanted[0]), wanted[1]
    features = {f"members {min(len(core), 3)}"}
    for member in core:
        side = "own" if member.is_own else "foreign"
        is_familiar = member.home in _FAMILIAR_HOMES and member.kind != "literal"
        features.add(f"is {member.name}" if is_familiar else f"is {side} {member.kind}")
        if member.kind == "class" and not member.args and catalog.shape(member).variables:
            features.add("lacks arguments")
    inner = (part for part in terms.parts(core) if part not in core)
    features.update(f"holds {part.name if part.home in _FAMILIAR_HOMES else 'a class'}" for part in inner)
    named = (
        part.bare
        for part in terms.parts(core)
        if part.home not in ("", "builtins") and part.kind != "literal"
    )
    return _Traits(frozenset(features), NONE in catalog.expanded(core), tuple(dict.fromkeys(named)))


@Query
def _naming(db: Database, wanted: tuple[str, Type]) -> frozenset[str]:
    """How a file would name a class, an alias or a special form."""
    path, symbol = wanted
    known, name = name_heuristics.file_types(db, path), name_for(db, wanted)
    needs_import = name and name.need
    traits = {
        "needs import": needs_import,
        "at hand": not needs_import,
        "is for typing": symbol in known.for_typing,
        "is not among the idle imports": needs_import and known.has_idle_imports,
        "is in other signatures": annotates_with(db, (path, symbol.last_name)),
    }
    side = "own" if symbol.is_own else "typing" if symbol.home == "typing" else "foreign"
    return frozenset(sys.intern(f"{side} name {trait}") for trait, holds in traits.items() if holds)


def _setting(
    gatherer: Gatherer, param: nodes.Param | None, clues: list[Clue], attributes: int
) -> frozenset[str]:
    if param:
        features = [f"a parameter {param.stars}", f"attributes used {min(attributes, 3)}"]
    else:
        traits = {
            "a result": True,
            "returns": gatherer.returns_value,
            "falls through": gatherer.falls_through,
            "raises": any(map(nodes.is_unimplemented, gatherer.ctx.scope.body)),
        }
        features = [trait for trait, holds in traits.items() if holds]
    for source, guess, _, detail, _ in clues:
        is_plain = source in ("none", "spread") or (source == "indexed" and detail in ("str", "int", "slice"))
        features.append(_presence(source, detail if is_plain else ""))
        if source in ("default", "gives", "passed"):
            union = guess.union
            if marks := (" None" if NONE in union else "") + (" unknown" if terms.is_vague(union) else ""):
                features.append(source + marks)
    return frozenset(features)


@cache
def _presence(source: str, detail: str) -> str:
    return f"there is {source} {detail}"
