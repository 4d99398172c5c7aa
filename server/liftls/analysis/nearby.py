"""Find definitions by a word that they have, in a file and in the files nearest to it."""

from __future__ import annotations

from liftls.analysis.inputs import Word, files_near, is_loaded, sayers
from liftls.memo import Database, Query
from liftls.model.facts import Key


@Query
def with_word(db: Database, wanted: tuple[str, Word]) -> tuple[Key, ...]:
    """Those of the file itself come first. The others' files are fetched."""
    path, word = wanted
    others = [one for one in files_near(db, (path, word.text)) if is_loaded(db, one)]
    return tuple(key for one in (path, *others) for key in sayers(db, (one, word)))
