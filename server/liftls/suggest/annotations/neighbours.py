"""The other functions that bear on a function's types: its callers, its overrides and its namesakes.

They are evidence, so a few of the nearest stand for all, and farther files are not read.
"""

from __future__ import annotations

from itertools import chain

from liftls.db.queries import Database
from liftls.semantic import classes
from liftls.semantic.inputs import Word, definitions_with, files_near, headings, is_loaded
from liftls.semantic.symbols import Ref
from liftls.syntax.facts import Key, ScopeKind

MOST_CALLERS = 8
MOST_RELATIVES = 6


def nearest(db: Database, path: str, word: Word, most: int) -> list[Key]:
    """At most so many definitions with a word, those of the file itself first."""
    found = list(definitions_with(db, (path, word)))
    for other in files_near(db, (path, word.text)) if len(found) < most else ():
        if is_loaded(db, other):
            found += definitions_with(db, (other, word))
        if len(found) >= most:
            break
    return found[:most]


def likely_callers(db: Database, key: Key, owner: str | None) -> list[Key]:
    """The definitions that use a function's name, or for a constructor its class's."""
    name = key.name.rpartition(".")[2]
    if not (owner and name in ("__init__", "__new__")):
        return [] if is_special(name) else nearest(db, key.path, Word("reads", name), MOST_CALLERS)
    takers = definitions_with(db, (key.path, Word("takes", "cls")))
    makers = (taker for taker in takers if taker.name.startswith(f"{owner}."))
    users = nearest(db, key.path, Word("reads", owner.rpartition(".")[2]), MOST_CALLERS)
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
    found = [] if is_special(name) else nearest(db, key.path, Word("defines", name), MOST_RELATIVES + 2)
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
