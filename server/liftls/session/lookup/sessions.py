"""Find the session that an id, a subject or a folder names, and begin a change to it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from liftls.data.session import Session
from liftls.errors import LiftlsError
from liftls.session.lookup.sources import Sources, folder_title, inside, shown_path
from liftls.session.store import WAIT_SECONDS, in_force, open_store, store_file
from liftls.session.transaction import Transaction
from liftls.source.roots import STATE_FOLDER
from liftls.workspace.project.projects import Projects

if TYPE_CHECKING:
    from liftls.session.project import ProjectSession

# How far beneath a project's root to look for the stores of projects within it.
_NESTED = ("*", "*/*", "*/*/*")


class NoSuchSession(LiftlsError):
    """An id names no session."""


class SessionLookup:
    """The base of `Sessions`: finds a session's store and id, and opens a transaction on it."""

    _wait = WAIT_SECONDS
    # How many processes may survey a folder.
    _jobs = 1

    def __init__(self, folder: str | os.PathLike[str] = ".") -> None:
        self._folder = Path(os.path.abspath(folder))
        if not os.path.isdir(self._folder):
            raise LiftlsError(f"{self._folder} is not a folder.")

    def _folder_named(self, sources: Sources, text: str) -> tuple[Path, str] | None:
        """If a text names a folder: its project's root, and the subject of the folder's sessions."""
        if (
            not text
            or "::" in text
            or not os.path.isdir(folder := Path(os.path.abspath(self._folder / text)))
        ):
            return None
        return (root := sources.projects.of(folder).root), folder_title(root, folder)

    def _project(self, wanted: str) -> tuple[ProjectSession, Session] | None:
        """Look up a project's session, or None for a function's. Raises `LiftlsError` if it was abandoned."""
        if "::" in wanted:
            return None
        root, session = self._stored(self._sources(), wanted)
        if not session.is_project:
            return None
        check_live(session)
        return self._project_at(root, str(session.metadata.get("subject"))), session

    def _stored(self, sources: Sources, wanted: str) -> tuple[Path, Session]:
        """The project's root, and the session as its last change left it."""
        root, session_id = self._find(sources, wanted)
        with open_store(root, wait=self._wait) as store:
            return root, store.load(session_id)

    def _stored_in(self, root: Path) -> list[Session]:
        with open_store(root, wait=self._wait) as store:
            return [store.load(session_id) for session_id in store.ids()]

    def _project_at(self, root: Path, title: str) -> ProjectSession:
        from liftls.session.project import ProjectSession

        return ProjectSession(self._sources(), root, title, self._wait, self._jobs)

    def _sources(self) -> Sources:
        return Sources(Projects([self._folder], {}))

    def _roots(self, sources: Sources) -> Sequence[Path]:
        return [sources.projects.of(self._folder).root]

    def _find(self, sources: Sources, wanted: str) -> tuple[Path, str]:
        file, _, name = wanted.rpartition("::")
        roots = self._roots(sources)
        if file and "\0" not in file:
            for path in dict.fromkeys(Path(os.path.abspath(base / file)) for base in (self._folder, *roots)):
                root = sources.projects.of(path.parent).root
                with open_store(root, wait=self._wait) as store:
                    entry = in_force(store.of_subject(f"{shown_path(root, path)}::{name}"))
                if entry:
                    return root, entry.session_id
        elif wanted:
            nested = (
                found.parent
                for root in roots
                for depth in _NESTED
                for found in root.glob(f"{depth}/{STATE_FOLDER}")
                if found.parent.resolve().is_relative_to(root.resolve())
            )
            for group in (roots, nested):
                matches = []
                for root in (root for root in group if os.path.exists(store_file(root))):
                    with open_store(root, wait=self._wait) as store:
                        matches += [(root, identifier) for identifier in store.ids(wanted)]
                if len(matches) > 1 and matches[0][1] != wanted:
                    raise LiftlsError(f"{len(matches)} sessions start with `{wanted}`; give more of the id.")
                if matches:
                    return matches[0]
        if place := self._folder_named(sources, wanted):
            with open_store(place[0], wait=self._wait) as store:
                if entry := in_force(store.of_subject(place[1])):
                    return place[0], entry.session_id
            raise NoSuchSession(f"The folder `{wanted}` has no session yet; open one.")
        if file:
            raise NoSuchSession(f"`{name}` has no session yet; open one, or fill a hole in the editor.")
        raise NoSuchSession(f"There is no session `{wanted}`; `liftls session list` shows their ids.")

    @contextmanager
    def _transaction(
        self, wanted: str, syncs: bool = True, sources: Sources | None = None
    ) -> Iterator[Transaction]:
        """Transactions of one operation may share their `sources`, and so all that they work out."""
        sources = sources or self._sources()
        root, session_id = self._find(sources, wanted)
        with open_store(root, wait=self._wait) as store:
            metadata = store.load(session_id).metadata
        # Analysing takes long, and need not keep others waiting for the lock.
        if path := inside(root, root, metadata.get("path")):
            with suppress(LiftlsError):
                sources.named(root, path, str(metadata.get("subject")).rpartition("::")[2], or_class=True)
        with open_store(root, writing=True, wait=self._wait) as store:
            transaction = Transaction(store, sources, root, session_id)
            if syncs:
                check_live(transaction.session)
                transaction.sync()
            yield transaction


def check_live(session: Session) -> None:
    if session.status == "abandoned":
        raise LiftlsError("The session was abandoned; `undo` brings it back.")
