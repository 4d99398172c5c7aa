"""Find definitions by a word that they have, in a file and in the files nearest to it."""

from __future__ import annotations

from liftls.db.queries import Database, Query
from liftls.semantic.inputs import Word, definitions_with, files_near, is_loaded
from liftls.syntax.facts import Key


@Query
def with_word(db: Database, wanted: tuple[str, Word]) -> tuple[Key, ...]:
    """Those of the file itself come first. The others' files are fetched."""
    path, word = wanted
    others = [file for file in files_near(db, (path, word.text)) if is_loaded(db, file)]
    return tuple(key for file in (path, *others) for key in definitions_with(db, (file, word)))
