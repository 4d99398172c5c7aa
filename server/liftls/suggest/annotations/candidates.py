"""Turn clues into the types that someone might write."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.suggest.annotations import name_heuristics
from liftls.types import terms
from liftls.types.guesses import Clue, join_all
from liftls.types.members import Catalog, items_of
from liftls.types.printer import is_spellable
from liftls.types.stubs import Library
from liftls.types.terms import ANY, DICT, ELLIPSIS, ITERABLE, LIST, NONE, SEQUENCE, UNKNOWN, Type, Union

_MOST = 14
_COLLECTIONS = (LIST, SEQUENCE, ITERABLE)
# Sources that each show only one of the things that a parameter may be.
_POOLS = (
    ("passed", "default"),
    ("tested", "required"),
    ("tested", "narrowed replaced"),
    ("tested", "fallback", "default", "passed on", "library"),
)
POOLED = frozenset().union(*_POOLS)


# A clue, and what became of its type: nothing (`""`), or such as "wider".
Support = tuple[Clue, str]


def propose(
    catalog: Catalog, path: str | None, clues: Sequence[Clue], is_result: bool
) -> dict[Union, list[Support]]:
    """Types without `None`, unless that is all, each with the clues that lead to it.

    With a path, they are those that this file can write, and include its aliases.
    """
    db, library = catalog.db, catalog.library
    typed = [clue for clue in clues if clue.guess.union]
    aliases = name_heuristics.file_types(db, path).aliases if path else {}
    found: dict[Union, list[Support]] = {}
    for clue in typed if is_result else (*typed, *_pooled(typed)):
        union, _, origin, _, _ = clue.guess
        mode = _mode_of(clue.source) or ("self" if origin == "self" else "")
        forms = _forms(db, (library, None, union, mode, is_result))
        if forms.has_aliases and path:
            forms = _forms(db, (library, path, union, mode, is_result))
        for types, how in forms.types:
            found.setdefault(types, []).append((clue, how))
        for alias in aliases.get(forms.meaning, ()) if aliases and forms.meaning else ():
            if (alias,) != forms.types[0][0]:
                found.setdefault((alias,), []).append((clue, "alias"))
    kept = [item for item in found.items() if not path or is_spellable(db, path, item[0])]
    if len(kept) > _MOST:
        kept.sort(key=lambda item: -sum(1 if how else 3 for _, how in item[1]))
    return dict(kept[:_MOST])


def _pooled(clues: list[Clue]) -> Iterator[Clue]:
    known = [clue for clue in clues if clue.source in POOLED and not terms.is_vague(clue.guess.union)]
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


class _Forms(NamedTuple):
    # Each with what became of the clue's type.
    types: tuple[tuple[Union, str], ...]
    # What an alias would have to stand for to be another form. Empty if none would be written.
    meaning: Union
    # Whether they depend on which aliases the file can name.
    has_aliases: bool


@Query
def _forms(db: Database, wanted: tuple[Library, str | None, Union, str, bool]) -> _Forms:
    library, path, types, mode, is_result = wanted
    catalog, has_aliases = Catalog(db, library), any(part.kind == "alias" for part in terms.parts(types))
    core = _core(_writable(catalog, path, types))
    meaning: Union = ()
    if not core:
        return _Forms(((types, ""),) if types == (NONE,) and is_result else (), (), has_aliases)
    how = "partly" if terms.is_vague(types) else "vaguely" if _has_gaps(types) else ""
    forms: list[tuple[Union, str]]
    forms = [((cls.of(core),), "items") for cls in _COLLECTIONS] if mode == "items" else [(core, how)]
    if mode in ("", "self"):
        opened = _core(catalog.expanded(core))
        meaning = opened if len(opened) > 1 or (opened and opened[0].args) else ()
        forms += _of_union(catalog, opened, is_result) if len(opened) > 1 else _of_class(catalog, core[0])
    if mode == "self" and is_result:
        forms.append(((terms.SELF,), "self"))
    distinct: dict[Union, str] = {}
    for form, how in forms:
        if path or not any(map(_is_private, terms.parts(form))) or has_aliases:
            distinct.setdefault(form, how)
    return _Forms(tuple(distinct.items()), meaning if distinct else (), has_aliases)


def _core(types: Union) -> Union:
    return terms.without(types, NONE, UNKNOWN, ANY)


def _is_private(part: Type) -> bool:
    """Whether it is a library's own affair, which no file may write."""
    return part.kind == "class" and not part.is_own and (part.home == "_typeshed" or part.name[0] == "_")


def _writable(catalog: Catalog, path: str | None, types: Union, opened: tuple[Type, ...] = ()) -> Union:
    """With `Any` for what is unknown, and without the aliases that cannot be named."""

    def written(part: Type) -> Union:
        if part == UNKNOWN or part.kind == "module" or part.bare in opened:
            return (ANY,)
        if part.kind == "function":
            return (terms.CALLABLE.of((ELLIPSIS,), (ANY,)),)
        if part.kind == "alias" and not (
            is_spellable(catalog.db, path, (part.bare,)) if path else part.is_own
        ):
            return _writable(catalog, path, catalog.expanded((part,)), (*opened, part.bare))
        args = [terms.without(arg, UNKNOWN) if _core(arg) else arg or (ANY,) for arg in part.args]
        if part.is_a(terms.CALLABLE) and args and not args[0][0].is_a(terms.PARAMETERS):
            args[0] = (ELLIPSIS,)
        return (part._replace(args=tuple(_writable(catalog, path, arg, opened) for arg in args)),)

    return terms.mapped(types, written)


def _of_union(catalog: Catalog, members: Union, is_result: bool) -> Iterator[tuple[Union, str]]:
    """One of its members, or a class that covers them all."""
    if not is_result:
        yield from (((member,), "member") for member in members[:4] if not member.args)
    ancestors = catalog.ancestry(members[0]) if members[0].kind == "class" else ()
    bases = (members[0], *(base for base in ancestors if base.is_own))
    if shared := next((base for base in bases if catalog.fits(members, (base,))), None):
        yield (shared,), "base"


def _of_class(catalog: Catalog, cls: Type) -> Iterator[tuple[Union, str]]:
    """The wider and the similar types that people write for it."""
    if cls.kind != "class":
        return
    if cls.is_own:
        yield from [((base,), "base") for base in catalog.ancestry(cls) if base.is_own][:2]
        if cls.args:
            yield (cls.bare,), "bare"
    elif cls == terms.INT:
        yield (terms.FLOAT,), "wider"
    elif cls.is_a(terms.GENERATOR) or cls.is_a(terms.ASYNC_GENERATOR):
        kinds = (terms.ITERATOR, ITERABLE) if cls.is_a(terms.GENERATOR) else (terms.ASYNC_ITERATOR,)
        if all(arg == (NONE,) for arg in cls.args[1:]):
            yield from (((kind.of(cls.arg(0)),), "wider") for kind in kinds)
    elif len(cls.args) == 2 and (cls.is_a(DICT) or cls.is_a(terms.MAPPING)):
        yield ((terms.MAPPING if cls.is_a(DICT) else DICT).of(*cls.args),), "other kind"
        yield (DICT.of(cls.args[0], (ANY,)),), "looser"
    elif cls.args and any(map(cls.is_a, (*_COLLECTIONS, terms.SET))):
        yield from (((kind.of(cls.args[0]),), "other kind") for kind in _COLLECTIONS)
    elif cls.args and cls.is_a(terms.TUPLE) and len(items := items_of(cls)) == 1:
        yield from (((kind.of(items),), "other kind") for kind in _COLLECTIONS)
        yield (cls.of(items, (ELLIPSIS,)),), "looser"


def _has_gaps(types: Union) -> bool:
    return any(part == UNKNOWN or part.kind == "function" or () in part.args for part in terms.parts(types))
