"""Describe each candidate type in the terms that the ranking was fitted on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.semantic import symbols
from liftls.semantic.roles import role
from liftls.suggest.annotations import name_heuristics
from liftls.suggest.annotations.candidates import Support, propose
from liftls.suggest.annotations.clues import Gatherer, attribute_uses
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place
from liftls.types import terms
from liftls.types.guesses import Clue
from liftls.types.members import Catalog, catalog_of
from liftls.types.printer import annotates_with, name_for, top_imports
from liftls.types.terms import NONE, Type, Union

_MOST_COMPARED = 10
HEARSAY_RESULT = "a result by hearsay"
PLAIN_DEFAULT = "the type of a plain default"
_PLAIN = {(one,) for one in (terms.STR, terms.BYTES, terms.INT, terms.FLOAT, terms.BOOL)}


class Described(NamedTuple):
    types: Union
    features: tuple[str, ...]
    support: list[Support]


class Choice(NamedTuple):
    """The candidates for one annotation. `setting` has the features that they share."""

    setting: tuple[str, ...]
    candidates: list[Described]


def describe(gatherer: Gatherer, param: nodes.Param | None, clues: list[Clue]) -> Choice:
    """In the result, a clue's place is its index among `clues`, so that moving code spares this work."""
    ctx = gatherer.ctx
    file = Key(ctx.key.path, "")
    numbered = tuple(
        [Clue(one.source, one.guess, Place(file, n, n), one.detail) for n, one in enumerate(clues)]
    )
    candidates = _candidates(ctx.db, (ctx.key.path, gatherer.cls, param is None, numbered))
    return Choice(tuple(dict.fromkeys(_setting(gatherer, param, clues))), candidates)


@Query
def _candidates(db: Database, wanted: tuple[str, Type | None, bool, tuple[Clue, ...]]) -> list[Described]:
    path, cls, is_result, clues = wanted
    catalog = catalog_of(db, path)
    stated = next((one.guess.union for one in clues if one.source in ("default", "gives")), ())
    hints = any(NONE in one.guess.union or one.source.endswith(("none", "truth")) for one in clues)
    weighty = [
        one
        for one in clues
        if _core(one) and not one.source.startswith(("habit", "named", "has", "own", "used"))
    ]
    compared = list({(one.source, one.guess.union): one for one in weighty}.values())[:_MOST_COMPARED]
    attributes, candidates = list(attribute_uses(clues))[:6], []
    ruled_out = set() if is_result else set(_ruled_out(clues))
    for core, support in propose(catalog, path, clues, is_result).items():
        is_hearsay = all(map(_is_hearsay, support))
        if all(one.bare in ruled_out for one in core):
            continue
        backing = {one.clue.source for one in support if not one.how}
        common = [*_backed(support), *_shape(catalog, path, cls, core), f"sources {min(len(backing), 5)}"]
        common += [HEARSAY_RESULT if is_result else "hearsay"] * is_hearsay
        common += [PLAIN_DEFAULT] * (not is_result and core == stated and core in _PLAIN)
        common += [_relation(catalog, core, one) for one in compared if _core(one) != core]
        common += [f"attributes {catalog.has(core, name)}" for name in attributes]
        has_none = NONE in catalog.expanded(core)
        options = [False] if has_none else [True] if NONE in stated else [False, True][: 1 + hints]
        for is_widened in options:
            mark = "optional" if is_widened or has_none else "plain"
            agreement = (f"{mark} {one.clue.source} {NONE in one.clue.guess.union}" for one in support)
            passed = (f"{mark} with None {one.source}" for one in clues if one.guess.union == (NONE,))
            features = tuple(dict.fromkeys((*common, mark, *agreement, *passed)))
            candidates.append(Described(terms.union((*core, *[NONE] * is_widened)), features, support))
    return candidates


def _core(clue: Clue) -> Union:
    return terms.without(clue.guess.union, NONE, terms.UNKNOWN)


def _ruled_out(clues: tuple[Clue, ...]) -> Iterator[Type]:
    """The common types that do not allow what is done with the value."""
    for one in clues:
        if one.source == "called" or (one.source in ("scaled", "counted") and one.detail not in "*%"):
            yield from (terms.STR, terms.BYTES, terms.LIST, terms.DICT)
        if one.source in ("called", "indexed", "iterated", "unpacked", "spread", "searched"):
            yield from (terms.INT, terms.FLOAT, terms.BOOL)


def _is_hearsay(support: Support) -> bool:
    """Whether it rests on a name, or on another function that is only alike or only guessed at."""
    source, guess = support.clue[:2]
    is_relative = source.startswith(("base", "overrider")) and guess.origin == "guessed"
    return is_relative or source.startswith(("habit", "similar", "namesake", "named", "used"))


def _grade(confidence: float) -> int:
    return sum(confidence >= step for step in (0.2, 0.4, 0.6, 0.75, 0.85, 0.93, 1))


def _backed(support: list[Support]) -> Iterator[str]:
    for (source, how), count in Counter((one.clue.source, one.how) for one in support).items():
        yield f"by {source} {how}"
        if count > 1 and not how:
            yield f"by {source} {'twice' if count == 2 else 'often'}"
    best: dict[str, float] = {}
    for clue, how in support:
        if how:
            yield f"made {how}"
        if how in ("", "partly", "vaguely", "wider"):
            best[clue.source] = max(best.get(clue.source, 0), clue.guess.confidence)
            yield f"by {clue.source} from {clue.guess.origin}"
            if clue.source in ("compared", "scaled", "counted", "joined", "operand", "library"):
                yield f"by {clue.source} in {clue.detail}"
    yield from (f"by {source} at {_grade(confidence)}" for source, confidence in best.items())


def _relation(catalog: Catalog, core: Union, clue: Clue) -> str:
    theirs = _core(clue)
    if "item " in clue.source:
        return f"beside {clue.source}"
    covers = catalog.fits(theirs, core)
    within = catalog.fits(core, theirs)
    how = "covers" if covers else "within" if within else "against" if covers is within is False else "beside"
    return f"{how} {clue.source} {'sure' if clue.guess.confidence > 0.8 else 'unsure'}"


def _shape(catalog: Catalog, path: str, cls: Type | None, core: Union) -> Iterator[str]:
    db = catalog.db
    yield f"members {min(len(core), 3)}"
    for one in core:
        is_familiar = one.home in ("", "builtins", "typing") and one.kind != "literal"
        yield f"is {one.name}" if is_familiar else f"is {'own' if one.is_own else 'foreign'} {one.kind}"
        if one.kind == "class" and not one.args and catalog.shape(one).variables:
            yield "lacks arguments"
        if cls and one.is_a(cls):
            yield "is its class"
    for one in terms.parts(core):
        if one.home not in ("", "builtins") and one.kind != "literal":
            name = name_for(db, (path, one.bare))
            side = "own" if one.is_own else "typing" if one.home == "typing" else "foreign"
            yield f"{side} name {'needs import' if name and name.need else 'at hand'}"
            if one.bare in _for_typing(db, path):
                yield f"{side} name is for typing"
            if name and name.need and _has_idle_imports(db, path):
                yield f"{side} name is not among the idle imports"
            if annotates_with(db, (path, one.last_name)):
                yield f"{side} name is in other signatures"
        if one not in core:
            yield f"holds {one.name if one.home in ('', 'builtins', 'typing') else 'a class'}"


@Query
def _for_typing(db: Database, path: str) -> frozenset[terms.Type]:
    return frozenset(one.symbol for one in name_heuristics.visible_types(db, path) if one.is_for_typing)


@Query
def _has_idle_imports(db: Database, path: str) -> bool:
    """Such a file was given the names that its signatures need, so they hardly need another."""
    imported = {one.name for one in top_imports(db, path)}
    return any(
        one.is_for_typing and one.name in imported and not annotates_with(db, (path, one.name))
        for one in name_heuristics.visible_types(db, path)
    )


def _setting(gatherer: Gatherer, param: nodes.Param | None, clues: list[Clue]) -> Iterator[str]:
    ctx, kind = gatherer.ctx, role(gatherer.ctx.db, gatherer.ctx.key)
    name = ctx.function.name.id
    yield f"a parameter {param.stars}" if param else "a result"
    traits = {
        "idle imports": _has_idle_imports(ctx.db, ctx.key.path),
        "private": kind.is_private,
        "method": ctx.receiver is not None,
        "special": name.startswith("__"),
        "init": name == "__init__",
        "placeholder": ctx.scope.is_placeholder,
        "abstract": kind.is_abstract,
        "overridden": gatherer.is_overridden,
        "decorated": kind.active_decorator is not None,
        "nested": ctx.definition.enclosing is not None,
        "property": symbols.has_decorator(ctx.definition, "property", "cached_property"),
        "manager": symbols.has_decorator(ctx.definition, "contextmanager", "asynccontextmanager"),
        "returns": not param and bool(ctx.scope.returned),
        "falls through": not param and gatherer.own.falls_through,
        "raises": not param and any(map(nodes.is_unimplemented, ctx.scope.body)),
    }
    yield from (trait for trait, holds in traits.items() if holds)
    if param:
        yield f"attributes used {min(len(attribute_uses(clues)), 3)}"
    for one in clues:
        is_plain = one.source in ("none", "spread") or (
            one.source == "indexed" and one.detail in ("str", "int", "slice")
        )
        yield f"there is {one.source} {one.detail * is_plain}"
        traits = {"None": NONE in one.guess.union, "unknown": terms.is_vague(one.guess.union)}
        if one.source in ("default", "gives", "passed") and any(traits.values()):
            yield " ".join([one.source, *(trait for trait, holds in traits.items() if holds)])
