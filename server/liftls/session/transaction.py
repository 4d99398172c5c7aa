"""One transaction on one session: find its function, sync, and add drafts."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from liftls.data.clauses import clauses_of
from liftls.data.session import Draft, Event, Revision, Session, Status
from liftls.errors import LiftlsError
from liftls.session.drafts import starting, syncing
from liftls.session.drafts.drafting import Drafting
from liftls.session.drafts.subjects import Subject
from liftls.session.lookup.renames import snapshot
from liftls.session.lookup.sources import Sources, identity, title_of
from liftls.session.store import SessionRow, SessionStore, now

# What `undo` takes back. A sync mirrors the source, so it is undone there.
_UNDOABLE = ("fill", "reject", "finalize", "abandon")


class Transaction:
    def __init__(
        self, store: SessionStore, sources: Sources, root: Path, session_id: str, is_thorough: bool = True
    ) -> None:
        self.store, self.sources, self.root, self._is_thorough = store, sources, root, is_thorough
        self.session: Session = store.load(session_id)
        self._subject: Subject | None = None

    @property
    def subject(self) -> Subject:
        """The session's function. Raises `LiftlsError` if it is gone or does not parse."""
        if self._subject is None:
            metadata = self.session.metadata
            if not metadata.get("subject"):
                self._subject = self.sources.stand_in(self.root, self.session.current_draft.ir)
            else:
                is_taken = self.store.of_subject
                self.move_to(
                    self.sources.follow(
                        self.root, metadata, lambda title: bool(is_taken(title)), self._is_thorough
                    )
                )
        assert self._subject
        return self._subject

    def move_to(self, subject: Subject) -> None:
        """Point this session, and the function's other sessions, at its new name or file."""
        self._subject, old, new = subject, self.session.metadata.get("subject"), identity(subject)
        if isinstance(old, str) and old != new["subject"]:
            for entry in self.store.of_subject(old):
                self.store.describe(entry.session_id, _found(entry.metadata, new) | {"text_digest": None})
        self._describe(_found(self.session.metadata, new))

    def mark_orphaned(self) -> None:
        self._describe(self.session.metadata | {"orphaned": True})

    def _describe(self, metadata: dict[str, Any]) -> None:
        if metadata != self.session.metadata:
            self.store.describe(self.session.session_id, metadata)
            self.session.metadata = metadata

    def drafting(self, is_final: bool | None = None) -> Drafting:
        draft = self.session.current_draft
        is_final = self.session.status == "finalized" if is_final is None else is_final
        return Drafting(self.subject, draft.ir, draft.state, draft.version + 1, is_final)

    def sync(self, action: str = "sync") -> None:
        """Add a draft if, and only if, the source has changed in a way that matters."""
        old, subject = self.session.current_draft, self.subject
        if not subject.has_source:
            return
        drafting = self.drafting()
        events = syncing.sync(drafting, old.open_holes())
        was = f"{old.ir.metadata.source_path}::{old.ir.metadata.qualified_name}"
        if was != title_of(subject):
            events.insert(0, Event(action="move", value=f"from `{was}` to `{title_of(subject)}`"))
        draft = drafting.finish(old.metadata)
        if events or _without_locations(draft) != _without_locations(old):
            fills = [event for event in events if event.action in ("fill", "reopen")]
            only = fills[0] if len(fills) == 1 and action == "sync" else Event(action=action)
            self._add(
                draft, self.session.status, action=action, hole=only.hole, value=only.value, events=events
            )

    def attach(self, folder: Path) -> None:
        """Tie an imported session to its function, if the project has that by now."""
        if self.session.metadata.get("subject"):
            return
        if subject := self.sources.behind(self.root, folder, self.session.current_draft.ir):
            self.move_to(subject)
            drafting = self.drafting()
            starting.attach(drafting)
            self.commit(drafting, "attach", value=f"`{title_of(subject)}`")

    def commit(self, drafting: Drafting, action: str, status: Status | None = None, **revision: Any) -> None:
        draft = drafting.finish(self.session.current_draft.metadata)
        self._add(draft, status or self.session.status, action=action, **revision)

    def set_status(self, status: Status, action: str, **revision: Any) -> None:
        """Change the status, with a copy of the last draft. The function need not exist."""
        draft = self.session.current_draft
        self._add(draft.model_copy(update={"version": draft.version + 1}), status, action=action, **revision)

    def last_undoable(self) -> tuple[Revision, Draft, Draft]:
        """The latest change that still stands, with the drafts before and after it."""
        session = self.session
        undone = {revision.undoes for revision in session.revisions}
        standing = [
            revision
            for revision in session.revisions
            if revision.action in _UNDOABLE and revision.version not in undone
        ]
        if standing:
            before, after = (self.store.draft(session.session_id, standing[-1].version - n) for n in (1, 0))
            if before and after:
                return standing[-1], before, after
        raise LiftlsError("There is nothing to undo.")

    def status_before(self, version: int) -> Status:
        undone = {revision.undoes for revision in self.session.revisions}
        earlier = (
            revision
            for revision in self.session.revisions
            if revision.version < version and revision.version not in undone
        )
        return "finalized" if any(revision.action == "finalize" for revision in earlier) else "active"

    def _add(self, draft: Draft, status: Status, **revision: Any) -> None:
        session_id = self.session.session_id
        self.store.revise(
            session_id, draft, Revision(version=draft.version, created_at=now(), **revision), status
        )
        self.session = self.store.load(session_id)


def _found(metadata: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    found = {key: value for key, value in metadata.items() if key != "orphaned"} | new
    # A change of the time alone is not worth a write.
    return metadata if found | {"seen_at": metadata.get("seen_at")} == metadata else found


def _without_locations(draft: Draft) -> object:
    """A draft without the locations of its evidence, for comparison."""
    holes = [(hole.identifier, hole.description, hole.texts("suggestions")) for hole in draft.open_holes()]
    return clauses_of(draft.ir), draft.ir.signature.decorators, holes, draft.state


def sessions_of(
    store: SessionStore, sources: Sources, root: Path, subject: Subject, is_thorough: bool
) -> Sequence[SessionRow]:
    """A function's live sessions, with any that it had under another name or in another file."""
    title = title_of(subject)
    if not store.of_subject(title):
        analysis = subject.opened.analysis
        labels = {key.label for key in (*analysis.functions, *analysis.classes)}
        gone = [entry for entry in store.in_file(subject.shown) if entry.label not in labels]
        for entry in (
            *gone,
            *store.like(subject.key.name, snapshot(subject.opened, subject.key).fingerprint),
        ):
            if entry not in gone and sources.still_has(root, entry.metadata):
                continue
            try:
                found = sources.follow(
                    root, entry.metadata, lambda title: bool(store.of_subject(title)), is_thorough
                )
            except LiftlsError:
                continue
            if title_of(found) == title:
                Transaction(store, sources, root, entry.session_id).move_to(subject)
                break
    return store.of_subject(title)


def transaction_for(
    store: SessionStore, sources: Sources, root: Path, subject: Subject, is_thorough: bool = True
) -> Transaction:
    """A function's active session, synced, or else a new one."""
    entries = sessions_of(store, sources, root, subject, is_thorough)
    if active := [entry for entry in entries if entry.status == "active"]:
        session_id = active[-1].session_id
    else:
        earlier = store.load(entries[-1].session_id).current_draft.state.decisions if entries else []
        session_id = store.create("reverse_mode", identity(subject), starting.from_function(subject, earlier))
    transaction = Transaction(store, sources, root, session_id, is_thorough)
    transaction.move_to(subject)
    transaction.sync()
    return transaction
