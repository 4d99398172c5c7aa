"""Sessions as an editor sees them: over its open buffers, on each save, and after each quick-fix."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from liftls.engine.files import SourceFile
from liftls.engine.fills import Offer
from liftls.engine.projects import Projects
from liftls.engine.workspace import Analysis, Opened, Workspace
from liftls.model.errors import LiftlsError
from liftls.model.facts import Key
from liftls.model.session import Event, Generated, Session
from liftls.rewrite import apply_edits
from liftls.session import starting, syncing
from liftls.session.drafting import Drafting
from liftls.session.editing import Editing, editing_for, sessions_of
from liftls.session.likeness import likeness
from liftls.session.operations import Sessions
from liftls.session.sources import Orphaned, Sources, shown_path, text_digest, title_of
from liftls.session.standings import BRIEF_WAIT
from liftls.session.store import Entry, StoreError, in_force, open_store, store_file
from liftls.session.subjects import Subject

# A command may hold the editor up for longer than a save may.
_WAIT_SECONDS = 10


def buffer(workspace: Workspace, analysis: Analysis) -> Opened:
    data = analysis.text.encode(errors="replace")
    return Opened(SourceFile(Path(analysis.path), data, analysis.text, "utf-8"), workspace, analysis)


class EditorSessions(Sessions):
    """`folders` are those in whose projects to look for a session; relative paths start at the first."""

    _wait = _WAIT_SECONDS

    def __init__(
        self, folders: Sequence[Path], projects: Projects, buffers: Mapping[Path, Callable[[], Opened]]
    ) -> None:
        self._folder, self._folders = folders[0], folders
        self._projects, self._buffers = projects, buffers

    def _sources(self) -> Sources:
        return Sources(self._projects, self._buffers)

    def _roots(self, sources: Sources) -> Sequence[Path]:
        return list(dict.fromkeys(sources.projects.of(one).root for one in self._folders))

    def generated(self, session: str) -> tuple[Generated, SourceFile, str]:
        return self._generated(session)

    def current(self, root: Path | None, opened: Opened, key: Key) -> Session:
        """A function's session as a sync would leave it, or else one with no id. Nothing is stored."""
        subject = Subject(
            opened, key, shown_path(root, opened.source.path) if root else opened.source.path.name
        )
        if root:
            with open_store(root, wait=self._wait) as store:
                entry = in_force(store.of_subject(title_of(subject)))
                session = store.load(entry.session_id) if entry else None
            if session:
                old = session.current_draft
                drafting = Drafting(subject, old.ir, old.state, old.version, session.status == "finalized")
                syncing.sync(drafting, old.open_holes())
                draft = drafting.finish(old.metadata)
                return session.model_copy(update={"current_draft": draft, "ambiguities": draft.ambiguities})
        draft = starting.from_function(subject, ())
        return Session(
            session_id="", status="active", source="reverse_mode", created_at="", updated_at="",
            revision_count=0, metadata={"subject": title_of(subject)}, ambiguities=draft.ambiguities,
            current_draft=draft, revisions=[],
        )  # fmt: skip

    def check(self, session: str, hole: str, value: str) -> None:
        """Raises `Unfit` if `fill` would refuse the value. Nothing is stored."""
        sources = self._sources()
        root, session_id = self._find(sources, session)
        with open_store(root, wait=self._wait) as store:
            found = store.load(session_id)
        old, subject = found.current_draft, sources.follow(root, found.metadata, lambda _: False, False)
        drafting = Drafting(subject, old.ir, old.state, old.version, found.status == "finalized")
        drafting.fill(drafting.question(hole, to_fill=True), value)

    def reject_shown(self, subject: str, holes: Sequence[str], why: str) -> Session:
        """Reject some of a function's holes in one revision, opening a session if it needs one."""
        if not all(one.startswith("sync_") for one in holes):
            self.open(subject)
        with self._editing(subject) as editing:
            drafting = editing.drafting()
            for question in [drafting.question(one, to_fill=False) for one in dict.fromkeys(holes)]:
                drafting.reject(question, why)
            events = [Event(action="reject", hole=one) for one in holes if len(holes) > 1]
            editing.commit(drafting, "reject", hole=None if events else holes[0], value=why, events=events)
            return editing.session

    def moved(self, old: Path, new: Path | None) -> None:
        """The sessions in a file or a folder follow it. If it leaves the project, they are orphaned."""
        root = self._projects.of(old.parent).root
        if not os.path.exists(store_file(root)):
            return
        was = shown_path(root, old)
        with open_store(root, writing=True, wait=self._wait) as store:
            for entry in (*store.in_file(was), *store.in_folder(was)):
                change: dict[str, object] = {"orphaned": True}
                if new and self._projects.of(new.parent).root == root:
                    path = shown_path(root, new) + str(entry.metadata.get("path")).removeprefix(was)
                    change = {"path": path, "subject": f"{path}::{entry.label}", "text_digest": None}
                store.describe(entry.session_id, entry.metadata | change)

    def record(self, root: Path, before: Opened, offer: Offer) -> Session:
        """Add a draft for the code after a quick-fix to its function's session, opening one if needed."""
        sources, key, shown = self._sources(), offer.hole.place.key, shown_path(root, before.source.path)
        subject = Subject(before, key, shown)
        analysis = subject.version(apply_edits(before.analysis.text, offer.edits)).analysis
        after = Subject(buffer(before.workspace, analysis), key, shown)
        with open_store(root, writing=True, wait=self._wait) as store:
            finalized = [
                one for one in store.of_subject(f"{shown}::{key.label}") if one.status == "finalized"
            ]
            if offer.hole.rule.code == "spec-drift" and finalized:
                editing = Editing(store, sources, root, finalized[-1].session_id)
                editing.move_to(after)
                editing.sync()
                return editing.session
            editing = editing_for(store, sources, root, subject, is_thorough=False)
            drafting = editing.drafting()
            syncing.take_quick_fix(drafting, offer, after)
            editing.move_to(after)
            editing.commit(drafting, "fill", hole=offer.hole.identifier, value=offer.fill.value)
            return editing.session

    def saved(self, root: Path, opened: Opened, entries: Sequence[Entry], known: set[str]) -> Iterator[None]:
        """Sync the sessions of the functions that changed, in steps between which other work may run.

        `entries` are the file's sessions. `known` are the labels of the functions that it had at its
        last save, and is brought up to date.

        Raises:
            StoreError: If the store cannot be used, or is busy.
        """
        sources, keys = self._sources(), {key.label: key for key in opened.analysis.functions}
        shown = shown_path(root, opened.source.path)
        for entry in entries:
            key, metadata = keys.get(entry.label), entry.metadata
            is_current = key and metadata.get("text_digest") == text_digest(opened, key)
            if (is_current and not metadata.get("orphaned")) or (not key and metadata.get("orphaned")):
                continue
            self._sync(sources, root, entry.session_id)
            yield
        for label in keys.keys() - known - {one.label for one in entries}:
            subject = Subject(opened, keys[label], shown)
            with open_store(root, wait=BRIEF_WAIT) as store:
                has_twin = bool(store.like(subject.key.name, likeness(opened, subject.key).fingerprint))
            if has_twin:
                with open_store(root, writing=True, wait=BRIEF_WAIT) as store:
                    arrived = sessions_of(store, sources, root, subject, is_thorough=False)
                for entry in arrived:
                    self._sync(sources, root, entry.session_id)
            known.add(label)
            yield
        known &= keys.keys()

    def _sync(self, sources: Sources, root: Path, session_id: str) -> None:
        try:
            with open_store(root, writing=True, wait=BRIEF_WAIT) as store:
                editing = Editing(store, sources, root, session_id, is_thorough=False)
                try:
                    editing.sync()
                except Orphaned:
                    editing.mark_orphaned()
        except StoreError:
            raise
        except LiftlsError:  # The function does not parse, so the next save tries again.
            pass
