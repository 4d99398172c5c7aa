"""The project indexes of a workspace, and the probes that they answer."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from liftls.db.queries import Database
from liftls.workspace.cache.store import Cache
from liftls.workspace.index import SEARCHES, Index, index_root, search_terms
from liftls.workspace.project.projects import Projects


class Indexes:
    """A root is a folder's path with a final separator. `ready` has those whose first update is over."""

    def __init__(
        self, projects: Callable[[], Projects] | None, texts: Mapping[str, str], cache: Cache | None
    ) -> None:
        self.ready: dict[str, Index] = {}
        self._projects, self._texts, self._cache = projects, texts, cache
        self._started: dict[str, Index] = {}
        self._roots: dict[str, str] = {}

    def root_of(self, path: str) -> str:
        """Empty for code that is in no project."""
        if not (self._projects and os.path.isabs(path)):
            return ""
        if (folder := os.path.dirname(path)) not in self._roots:
            self._roots[folder] = os.path.join(index_root(Path(folder), self._projects()), "")
        return self._roots[folder]

    def forget_roots(self) -> None:
        self._roots.clear()

    def updating(self, root: str) -> Iterator[None]:
        """In small steps. A first update that is broken off goes on from where it was."""
        assert self._projects
        if root not in self._started:
            self._started[root] = Index(Path(root), self._texts, self._cache)
        return self._started[root].update(self._projects())

    def publish(self, root: str, db: Database) -> None:
        """Let the database see what has changed in an index."""
        is_new = root not in self.ready
        news = self.ready.setdefault(root, self._started[root]).take_news()
        for search in SEARCHES if news or is_new else ():
            for key in db.probed(search):
                if is_new or news.affect(search, *search_terms(key)):
                    db.reprobe(search, key)

    def note(self, path: str, text: str | None, db: Database) -> None:
        """Take in a file's new text, or with None, what the disk or `texts` has."""
        index = self.ready.get(root := self.root_of(path)) if self.ready else None
        if index and self._projects and index.takes(self._projects(), path):
            if text is None:
                index.reread(path)
            else:
                index.note(path, text)
            self.publish(root, db)
