"""Turn clues into the types that someone might write."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache

from liftls.db.queries import Database, Query
from liftls.suggest.annotations import name_heuristics
from liftls.types import terms
from liftls.types.guesses import Clue, join_all
from liftls.types.members import Catalog, catalog_of, items_of
from liftls.types.printer import is_spellable
from liftls.types.terms import ANY, DICT, ELLIPSIS, ITERABLE, LIST, NONE, SEQUENCE, UNKNOWN, Type, Union

_MOST = 14
_DEEPEST = 5
_COLLECTIONS = (LIST, SEQUENCE, ITERABLE)
# Sources that each show only one of the things that a parameter may be.
_POOLS = (
    ("passed", "default"),
    ("tested", "required"),
    ("tested", "narrowed replaced"),
    ("tested", "fallback", "default", "passed on", "library"),
)
_POOLED = frozenset().union(*_POOLS)


# A clue, and what became of its type: nothing (`""`), or such as "wider".
Support = tuple[Clue, str]


def propose(
    catalog: Catalog, path: str, clues: Sequence[Clue], is_result: bool
) -> dict[Union, list[Support]]:
    """Types without `None`, unless that is all, each with the clues that lead to it."""
    typed = [clue for clue in clues if clue.guess.union]
    found: dict[Union, list[Support]] = {}
    for clue in typed if is_result else (*typed, *_pooled(typed)):
        union, _, origin, _, _ = clue.guess
        mode = _mode_of(clue.source) or ("self" if origin == "self" else "")
        for types, how in _forms(catalog.db, (path, union, mode, is_result)):
            found.setdefault(types, []).append((clue, how))
    if len(found) <= _MOST:
        return found
    return dict(sorted(found.items(), key=lambda item: -sum(1 if how else 3 for _, how in item[1]))[:_MOST])


def _pooled(clues: list[Clue]) -> Iterator[Clue]:
    known = [clue for clue in clues if clue.source in _POOLED and not terms.is_vague(clue.guess.union)]
    for sources in _POOLS if len(known) > 1 else ():
        pool = [clue for clue in known if clue.source in sources]
        if len({_core(clue.guess.union) for clue in pool} - {()}) > 1:
            yield pool[0]._replace(source=f"all {sources[0]}", guess=join_all(clue.guess for clue in pool))


@cache
def _mode_of(source: str) -> str:
    """A hint proposes its type as it is, and a clue about items proposes collections of them."""
    if "item " in source or source == "named plural":
        return "items"
    return "hint" if source.startswith(("habit", "similar", "has", "named", "namesake", "used")) else ""


@Query
def _forms(db: Database, wanted: tuple[str, Union, str, bool]) -> tuple[tuple[Union, str], ...]:
    path, types, mode, is_result = wanted
    return tuple(_Proposer(catalog_of(db, path), path, is_result).forms(types, mode).items())


def _core(types: Union) -> Union:
    return terms.without(types, NONE, UNKNOWN, ANY)


class _Proposer:
    def __init__(self, catalog: Catalog, path: str, is_result: bool) -> None:
        self._catalog, self._path, self._is_result = catalog, path, is_result

    def forms(self, types: Union, mode: str) -> dict[Union, str]:
        core = _core(self._writable(types))
        if not core:
            return {types: ""} if types == (NONE,) and self._is_result else {}
        how = "partly" if terms.is_vague(types) else "vaguely" if _has_gaps(types) else ""
        forms: list[tuple[Union, str]]
        if mode == "items":
            forms = [((one.of(core),), "items") for one in _COLLECTIONS]
        else:
            forms = [(core, how), *([] if mode == "hint" else self._variants(core))]
        if mode == "self" and self._is_result:
            forms.append(((terms.SELF,), "self"))
        found: dict[Union, str] = {}
        for one, what in forms:
            if one and is_spellable(self._catalog.db, self._path, one):
                found.setdefault(one, what)
        return found

    def _writable(self, types: Union, depth: int = _DEEPEST) -> Union:
        """With `Any` for what is unknown, and without the aliases that the file cannot name."""
        return terms.mapped(types, lambda one: self._written(one, depth))

    def _written(self, one: Type, depth: int) -> Union:
        if one == UNKNOWN or one.kind == "module" or not depth:
            return (ANY,)
        if one.kind == "function":
            return (terms.CALLABLE.of((ELLIPSIS,), (ANY,)),)
        if one.kind == "alias" and not is_spellable(self._catalog.db, self._path, (one.bare,)):
            return self._writable(self._catalog.expanded((one,)), depth - 1)
        args = [terms.without(arg, UNKNOWN) if _core(arg) else arg or (ANY,) for arg in one.args]
        if one.is_a(terms.CALLABLE) and args and not args[0][0].is_a(terms.PARAMETERS):
            args[0] = (ELLIPSIS,)
        return (one._replace(args=tuple(self._writable(arg, depth - 1) for arg in args)),)

    def _variants(self, core: Union) -> Iterator[tuple[Union, str]]:
        catalog = self._catalog
        opened = _core(catalog.expanded(core))
        if len(opened) > 1 or (opened[:1] and opened[0].args):
            for _, _, symbol, _ in name_heuristics.visible_types(catalog.db, self._path):
                if symbol.kind == "alias" and _core(catalog.expanded((symbol,))) == opened:
                    yield (symbol,), "alias"
        if len(opened) > 1:
            if not self._is_result:
                yield from (((one,), "member") for one in opened[:4] if not one.args)
            shared = (
                (base for base in catalog.ancestry(opened[0]) if base.is_own)
                if opened[0].kind == "class"
                else ()
            )
            yield from [((base,), "base") for base in (opened[0], *shared) if catalog.fits(opened, (base,))][
                :1
            ]
        elif core[0].kind == "class":
            yield from self._relatives(core[0])

    def _relatives(self, one: Type) -> Iterator[tuple[Union, str]]:
        if one.is_own:
            yield from [((base,), "base") for base in self._catalog.ancestry(one) if base.is_own][:2]
            if one.args:
                yield (one.bare,), "bare"
        elif one == terms.INT:
            yield (terms.FLOAT,), "wider"
        elif one.is_a(terms.GENERATOR) or one.is_a(terms.ASYNC_GENERATOR):
            is_plain = all(arg == (NONE,) for arg in one.args[1:])
            kinds = (terms.ITERATOR, ITERABLE) if one.is_a(terms.GENERATOR) else (terms.ASYNC_ITERATOR,)
            yield from (((kind.of(one.arg(0)),), "wider") for kind in kinds if is_plain)
        elif len(one.args) == 2 and (one.is_a(DICT) or one.is_a(terms.MAPPING)):
            yield ((terms.MAPPING if one.is_a(DICT) else DICT).of(*one.args),), "other kind"
            yield (DICT.of(one.args[0], (ANY,)),), "looser"
        elif one.args and (one.is_a(terms.TUPLE) or any(map(one.is_a, (*_COLLECTIONS, terms.SET)))):
            items = items_of(one) if one.is_a(terms.TUPLE) else one.args[0]
            if len(items) == 1 or not one.is_a(terms.TUPLE):
                yield from (((kind.of(items),), "other kind") for kind in _COLLECTIONS)
                yield from [((one.of(items, (ELLIPSIS,)),), "looser")] * one.is_a(terms.TUPLE)


def _has_gaps(types: Union) -> bool:
    return any(one == UNKNOWN or one.kind == "function" or () in one.args for one in terms.parts(types))
