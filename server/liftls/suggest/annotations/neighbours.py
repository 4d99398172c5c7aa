"""The other functions that bear on a function's types: its callers, its overrides and its namesakes.

They are evidence, so a few of the nearest stand for all, and farther files are not read.
"""

from __future__ import annotations

from itertools import chain

from liftls.db.queries import Database
from liftls.semantic import classes
from liftls.semantic.inputs import Word, definitions_with, files_near_with, headings, is_loaded
from liftls.semantic.symbols import Ref
from liftls.syntax.facts import Key, ScopeKind
from liftls.types.terms import binding_of

MOST_CALLERS = 8
MOST_RELATIVES = 6


def nearest(db: Database, path: str, word: Word, most: int, *identifiers: str) -> list[Key]:
    """At most so many definitions with a word: the file's own, then those of files with an identifier."""
    found = dict.fromkeys(definitions_with(db, (path, word)))
    others = (other for identifier in identifiers for other in files_near_with(db, (path, identifier)))
    while len(found) < most and (other := next(others, None)):
        if is_loaded(db, other):
            found |= dict.fromkeys(definitions_with(db, (other, word)))
    return list(found)[:most]


def likely_callers(db: Database, key: Key, owner: str | None) -> list[Key]:
    """The definitions that use a function's name, or for a constructor its class's."""
    name = key.name.rpartition(".")[2]
    if not (owner and name in ("__init__", "__new__")):
        heading = headings(db, key)
        is_property = heading and (key.variant == "setter" or binding_of(heading.decorators) == "property")
        use = f".{name}" if is_property else f"{name}("
        return [] if is_special(name) else nearest(db, key.path, Word("reads", name), MOST_CALLERS, use)
    takers = definitions_with(db, (key.path, Word("takes", "cls")))
    makers = (taker for taker in takers if taker.name.startswith(f"{owner}."))
    cls = owner.rpartition(".")[2]
    users = nearest(db, key.path, Word("reads", cls), MOST_CALLERS, f"{cls}(")
    functions = (
        user for user in users if (heading := headings(db, user)) and heading.kind is not ScopeKind.CLASS
    )
    found = chain(makers, overriders(db, key, owner)[:MOST_RELATIVES], functions)
    return list(dict.fromkeys(found))[:MOST_CALLERS]


def overriders(db: Database, key: Key, owner: str | None) -> list[Key]:
    """All methods that stand in for this one in subclasses, in the whole project."""
    found = classes.overrides(db, Ref(owner, key.path), key.name.rpartition(".")[2]) if owner else ()
    return [override.key for override in found if override.key[:2] != key[:2]]


def namesakes(db: Database, key: Key) -> list[Key]:
    name = key.name.rpartition(".")[2]
    word = Word("defines", name)
    found = [] if is_special(name) else nearest(db, key.path, word, MOST_RELATIVES + 2, f"def {name}")
    return [
        other
        for other in found
        if other != key
        and other.name.rpartition(".")[2] == name
        and (heading := headings(db, other))
        and heading.kind is ScopeKind.FUNCTION
    ]


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")
