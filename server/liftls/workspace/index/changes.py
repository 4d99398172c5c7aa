"""Which searches of the project index may give another answer after some files have changed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from liftls.db.queries import Query
from liftls.semantic import inputs
from liftls.semantic.index.identifiers import introspection_words
from liftls.workspace.index.entries import Entry, items
from liftls.workspace.index.imports import import_of


@dataclass
class Changes:
    # The words and identifiers that some file has gained or lost.
    words: set[str] = field(default_factory=set)
    # Whether a file's neighbours may be others, since files, their imports or their sizes have changed.
    has_moved: bool = False

    @staticmethod
    def between(old: Entry | None, new: Entry | None) -> Changes:
        before, after = (entry or Entry("", 0, "", "") for entry in (old, new))
        identifiers = set(items(before.identifiers)).symmetric_difference(items(after.identifiers))
        has_moved = before.blocks != after.blocks or any(found.startswith("import ") for found in identifiers)
        return Changes(
            identifiers | set(items(before.words)).symmetric_difference(items(after.words)), has_moved
        )

    def __bool__(self) -> bool:
        return bool(self.words) or self.has_moved

    def add(self, other: Changes) -> None:
        self.words |= other.words
        self.has_moved |= other.has_moved

    def affect(self, search: Query[Any, Any], path: str, word: str = "") -> bool:
        """Whether one of `SEARCHES` may give another answer for a key."""
        if search is inputs.introspection:
            return not self.words.isdisjoint(introspection_words())
        if search is inputs.all_files_with:
            return word in self.words
        if search is inputs.files_with:
            return word in self.words or (self.has_moved and import_of(path) in self.words)
        return word in self.words or self.has_moved if word else bool(self)
