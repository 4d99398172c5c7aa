"""Find definitions by a word that they have, in a file and in the files nearest to it."""

from __future__ import annotations

from liftls.db.queries import Database, Query
from liftls.semantic.inputs import Word, definitions_with, files_near, is_loaded
from liftls.syntax.facts import Key


@Query
def with_word(db: Database, wanted: tuple[str, Word]) -> tuple[Key, ...]:
    """Those of the file itself come first. The others' files are fetched."""
    path, word = wanted
    others = [one for one in files_near(db, (path, word.text)) if is_loaded(db, one)]
    return tuple(key for one in (path, *others) for key in definitions_with(db, (one, word)))
