"""In the server, work out the handovers of other files in small steps, before any result reads them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import Any

from liftls.analyses.taint import Handovers, handed_over, stored_handovers
from liftls.db.queries import Database, Query, QueryKey
from liftls.semantic import inputs


class Flows:
    """It calls `on_wanted` whenever there is something to `follow`."""

    def __init__(self, db: Database, on_wanted: Callable[[], object]) -> None:
        self._db, self._on_wanted = db, on_wanted
        self._unfollowed: dict[str, None] = {}
        # For each file, the results that are kept for as long as its handovers are asked for.
        self._held: dict[str, set[QueryKey]] = {}
        db.probes[stored_handovers] = self._handovers

    def follow(self, lacks_files: Callable[[], bool]) -> Iterator[bool]:
        """One pass. If it lacked nothing, it lets the results see its work, and its last step gives True."""
        db, paths = self._db, list(self._unfollowed)
        for path in paths:
            self._hold(path, inputs.is_loaded, path)
            for key in db.unsettled(handed_over, inputs.keys(db, path) if inputs.is_loaded(db, path) else ()):
                self._hold(path, handed_over, key)
                with suppress(Exception):  # The rule that reads it reports that.
                    handed_over(db, key)
                yield False
        if not lacks_files() and list(self._unfollowed) == paths:
            self._unfollowed = {}
            for path in paths:
                db.reprobe(stored_handovers, path)
            yield True

    def release_unread(self) -> None:
        for path in self._held.keys() - self._unfollowed.keys() - {*self._db.probed(stored_handovers)}:
            for one in self._held.pop(path):
                self._db.release(*one)
            self._db.collect()

    def _hold(self, path: str, query: Query[Any, Any], key: Hashable) -> None:
        self._db.keep(query, key)
        self._held.setdefault(path, set()).add((query, key))

    def _handovers(self, path: str) -> Handovers | None:
        if path in self._held and path not in self._unfollowed:
            return None
        self._unfollowed[path] = None
        self._on_wanted()
        return {}
