"""Where a name is spelled: the files and the definitions that a search for its uses has to resolve."""

from __future__ import annotations

from collections.abc import Iterable

from liftls.db.queries import Database, FileFact
from liftls.semantic.inputs import Word, all_files_with, definitions_with, headings, is_loaded, keys
from liftls.syntax.facts import Key

# A name that more files have, such as `add` or `value`, says too little to search them for a stored function.
MOST_FILES_PER_NAME = 40


def files_spelling(db: Database, path: str, name: str) -> list[str]:
    """A file, and all others of its project whose code has a name."""
    return loaded(db, path, others_spelling(db, path, name))


def others_spelling(db: Database, path: str, name: str) -> set[str]:
    return others_with(db, path, (name, f"{name}(", f"{name}.", f"import {name}"))


def others_with(db: Database, path: str, identifiers: Iterable[str]) -> set[str]:
    """The other files of a project that have one of some identifiers. None is read to tell."""
    return {other for identifier in identifiers for other in all_files_with(db, (path, identifier))}


def loaded(db: Database, path: str, others: Iterable[str]) -> list[str]:
    return [path, *(other for other in sorted(others) if is_loaded(db, other))]


def definitions_spelling(db: Database, path: str, name: str) -> list[Key]:
    """Those of a file that read a name or an attribute, or are decorated with it."""
    found = [key for use in ("reads", "mentions") for key in definitions_with(db, (path, Word(use, name)))]
    return sorted({*found, *_decorated(db, path).get(name, ())})


@FileFact
def _decorated(db: Database, path: str) -> dict[str, list[Key]]:
    found: dict[str, list[Key]] = {}
    for key in keys(db, path):
        heading = headings(db, key)
        for name in heading.decorators if heading else ():
            found.setdefault(name, []).append(key)
    return found
