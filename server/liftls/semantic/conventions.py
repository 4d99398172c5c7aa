"""How a file's docstrings are usually written, or if it has too few to tell, those of the files near it."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from liftls.db.queries import Database, FileFact, Query
from liftls.semantic.inputs import definition, files_near, is_loaded, keys, text_of
from liftls.syntax.facts import DocstringStyle, Key

# A file with a sectioned docstring has one of these words. So many of the nearest are read for each.
_TELLING_WORDS = ("Args", "Parameters", "param", "Returns", "Raises")
_FILES_PER_WORD = 3
# The title of a section that tells the style, or a field.
_SECTION = re.compile(
    r"""[\r\n"'][ \t*]*+(?::\w|"""
    r"""(?i:(?:\w++ )?(?:k?w?arg|param|return|yield|raise|exception|throw))\w*+\W*?[-:=])"""
)


class Convention(NamedTuple):
    style: DocstringStyle
    # Whether the entries of parameters carry types.
    is_typed: bool


# A docstring's style, and if it lists parameters, whether any has a type.
_Habit = tuple[DocstringStyle, bool | None]


@Query
def _habit_of(db: Database, key: Key) -> _Habit | None:
    if not _SECTION.search(text_of(db, key)):
        return None
    docstring = definition(db, key).scope.docstring
    if not docstring or not docstring.style:
        return None
    entries = docstring.entries("parameters")
    return docstring.style, any(entry.type for entry in entries) if entries else None


@FileFact
def _habits(db: Database, path: str) -> dict[_Habit, int]:
    return dict(Counter(habit for key in keys(db, path) if (habit := _habit_of(db, key))))


@Query
def usual(db: Database, path: str) -> Convention:
    """Where nothing tells: Google's style, with no types."""
    habits = Counter(_habits(db, path))
    if not habits:
        near = (file for word in _TELLING_WORDS for file in files_near(db, (path, word))[:_FILES_PER_WORD])
        for file in dict.fromkeys(near):
            habits.update(_habits(db, file) if is_loaded(db, file) else {})
    styles = Counter(style for style, _ in habits.elements())
    # Counts that are equal may differ in their order, so a tie must not depend on that.
    style: DocstringStyle = max(sorted(styles), key=styles.__getitem__) if styles else "google"
    return Convention(style, habits[style, True] > habits[style, False])
