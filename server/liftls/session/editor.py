"""Sessions as an editor sees them: over its open buffers, on each save, and after each quick-fix."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from liftls.data.jobs import Job
from liftls.data.session import Event, Session, State
from liftls.data.verdicts import Findings
from liftls.db.queries import Database
from liftls.errors import LiftlsError, Unfit, sentence
from liftls.fixes import apply_edits
from liftls.session.codegen.sessions import Generation
from liftls.session.current import SessionReader, brought_up_to_date, follows_code
from liftls.session.drafts import methods, starting, syncing
from liftls.session.drafts.classes import subject_of
from liftls.session.drafts.drafting import Drafting
from liftls.session.drafts.subjects import Subject
from liftls.session.lookup.renames import snapshot
from liftls.session.lookup.sessions import NoSuchSession
from liftls.session.lookup.sources import Orphaned, Sources, shown_path, text_digest, title_of
from liftls.session.operations import Sessions
from liftls.session.store import BRIEF_WAIT, SessionRow, StoreError, in_force, open_store, store_file
from liftls.session.transaction import Transaction, sessions_of, transaction_for
from liftls.syntax.facts import Key, ScopeKind
from liftls.workspace import solving
from liftls.workspace.files import SourceFile
from liftls.workspace.fills import Offer
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Analysis, Opened, Workspace

# A command may wait longer for the store's lock than a save may.
_WAIT_SECONDS = 10


class Taken(NamedTuple):
    """An applied fill, with its file before and after. Other functions may have been filled with it."""

    before: Analysis
    offer: Offer
    after: Analysis


def buffer(workspace: Workspace, analysis: Analysis) -> Opened:
    data = analysis.text.encode(errors="replace")
    return Opened(SourceFile(Path(analysis.path), data, analysis.text, "utf-8"), workspace, analysis)


def unsolved_in(opened: Opened, key: Key) -> list[tuple[Database, Job]]:
    """The solver's jobs on which the holes of a function or a class still wait."""
    db = opened.workspace.db
    keys = opened.analysis.methods(key) if key in opened.analysis.classes else [key]
    jobs = solving.pending(db, keys) if opened.analysis.context.enabled & solving.RULES else []
    return [(db, job) for job in jobs]


class EditorSessions(Sessions):
    """Sessions over an editor's buffers, in the projects of `folders`. Relative paths start at the first."""

    _wait = _WAIT_SECONDS

    def __init__(
        self, folders: Sequence[Path], projects: Projects, buffers: Mapping[Path, Callable[[], Opened]]
    ) -> None:
        self._folder, self._folders = folders[0], folders
        self._projects, self._buffers = projects, buffers
        self._solved: Sources | None = None

    def _sources(self) -> Sources:
        return self._solved or Sources(self._projects, self._buffers)

    def _roots(self, sources: Sources) -> Sequence[Path]:
        return list(dict.fromkeys(sources.projects.of(folder).root for folder in self._folders))

    def unsolved(self, session: str | None) -> list[tuple[Database, Job]]:
        """The solver's jobs on which the holes of a session wait, or with None those of all sessions.

        Later operations use the same databases, and so see the findings that are put there.
        """
        sources = self._solved = self._sources()
        if session is None:
            by_root = {root: self._stored_in(root) for root in self._roots(sources)}
        else:
            root, stored = self._stored(sources, session)
            by_root = {root: [stored]}
        jobs = []
        for root, sessions in by_root.items():
            reader = SessionReader(sources, root, self._wait)
            for stored in filter(follows_code, sessions):
                with suppress(LiftlsError):
                    subject = reader.subject(stored)
                    jobs += unsolved_in(subject.opened, subject.key)
        return jobs

    def generated(self, session: str, tests: bool) -> Generation:
        return self._generated(session, tests)

    async def verified(self, session: str, solve: Callable[[Job], Awaitable[Findings]]) -> Session:
        """As `verify`, for a caller that runs the solver in another process."""
        claim = self._claim(session)
        return self._verified(session, claim, [await solve(job) for job in claim.jobs])

    def current(self, root: Path | None, opened: Opened, key: Key) -> Session:
        """A function's session as a sync would leave it, or else one with no id. Nothing is stored."""
        subject = subject_of(
            opened, key, shown_path(root, opened.source.path) if root else opened.source.path.name
        )
        if root:
            with open_store(root, wait=self._wait) as store:
                entry = in_force(store.of_subject(title_of(subject)))
                session = store.load(entry.session_id) if entry else None
            if session:
                return brought_up_to_date(session, subject)
        draft = starting.from_function(subject, ())
        return Session(
            session_id="", status="active", source="reverse_mode", created_at="", updated_at="",
            revision_count=0, metadata={"subject": title_of(subject)}, ambiguities=draft.ambiguities,
            current_draft=draft, revisions=[],
        )  # fmt: skip

    def check(self, session: str, hole: str, value: str) -> None:
        """Raises `Unfit` if `fill` would refuse the value. A subject needs no session; nothing is stored."""
        sources = self._sources()
        try:
            root, found = self._stored(sources, session)
        except NoSuchSession:
            file, _, name = session.rpartition("::")
            if not file:
                raise
            root = self._projects.of(Path(file).parent).root
            subject = sources.named(root, Path(file), name, or_class=True)
            drafting = Drafting(subject, subject.source.spec, State())
            methods.fill(drafting, drafting.question(hole, to_fill=True), value)
            return
        if found.is_project:
            from liftls.survey.plan import assessing

            assessing.read(assessing.question(hole).identifier, value)
            return
        old, subject = found.current_draft, sources.follow(root, found.metadata, lambda _: False, False)
        drafting = Drafting(subject, old.ir, old.state, old.version, found.status == "finalized")
        methods.fill(drafting, drafting.question(hole, to_fill=True), value)

    def reject_shown(self, subject: str, holes: Sequence[str], why: str) -> Session:
        """Reject some of a function's holes in one revision, opening a session if it needs one."""
        if not all(hole.startswith("sync_") for hole in holes):
            self.open(subject)
        with self._transaction(subject) as transaction:
            drafting = transaction.drafting()
            for question in [drafting.question(hole, to_fill=False) for hole in dict.fromkeys(holes)]:
                drafting.reject(question, why)
            events = [Event(action="reject", hole=hole) for hole in holes if len(holes) > 1]
            transaction.commit(
                drafting, "reject", hole=None if events else holes[0], value=why, events=events
            )
            return transaction.session

    def unreject(self, session: str, version: int) -> None:
        """Take back the rejection that made the draft `version`, and keep all that has happened since."""
        with self._transaction(session) as transaction:
            revisions, name = transaction.session.revisions, transaction.subject.key.name
            revision = next((revision for revision in revisions if revision.version == version), None)
            before, after = (
                transaction.store.draft(transaction.session.session_id, version - n) for n in (1, 0)
            )
            drafting = transaction.drafting()
            stands = any(decision.version == version for decision in drafting.state.decisions)
            if not (revision and revision.action == "reject" and stands and before and after):
                raise LiftlsError(f"That rejection in `{name}` no longer stands, so nothing was taken back.")
            if drafting.is_final and transaction.status_before(version) != "finalized":
                raise LiftlsError(f"`{name}` was finalized after that rejection; undo that first.")
            try:
                drafting.undo(before, after, None)
            except Unfit as error:
                raise LiftlsError(sentence(f"The rejection in `{name}` cannot be undone: {error}")) from None
            transaction.commit(drafting, "undo", hole=revision.hole, value="reject", undoes=version)

    def moved(self, old: Path, new: Path | None) -> None:
        """Move the sessions of a renamed file or folder. If it leaves the project, they are orphaned."""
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
        key, shown = offer.hole.place.key, shown_path(root, before.source.path)
        subject = Subject(before, key, shown)
        analysis = subject.version(apply_edits(before.analysis.text, offer.edits)).analysis
        after = Subject(buffer(before.workspace, analysis), key, shown)
        return self._record(self._sources(), root, [(subject, offer, after)])

    def record_all(self, root: Path, workspace: Workspace, taken: Sequence[Taken]) -> Iterator[None]:
        """Record the fills of one file, in steps between which other work may run."""
        subjects: dict[Analysis, dict[Key, Subject]] = {}
        by_function: dict[Key, list[tuple[Subject, Offer, Subject]]] = {}
        opened = {
            side: buffer(workspace, side)
            for side in {a for answer in taken for a in (answer.before, answer.after)}
        }

        def subject(analysis: Analysis, key: Key) -> Subject:
            new = Subject(opened[analysis], key, shown_path(root, Path(analysis.path)))
            return subjects.setdefault(analysis, {}).setdefault(key, new)

        for before, offer, after in taken:
            key = offer.hole.place.key
            if before.scope(key).kind is ScopeKind.FUNCTION and not offer.hole.rule.is_outside_spec:
                by_function.setdefault(key, []).append((subject(before, key), offer, subject(after, key)))
        # Analysing a version of the file is slow, so each version is used for all its functions at once.
        for analysis, own in subjects.items():
            with workspace.trying(analysis, analysis.text) as tried:
                for transaction in own.values():
                    transaction.learn(tried)
                    snapshot(transaction.opened, transaction.key)
            yield
        sources = self._sources()
        for steps in by_function.values():
            self._record(sources, root, steps)
            yield

    def _record(
        self, sources: Sources, root: Path, steps: Sequence[tuple[Subject, Offer, Subject]]
    ) -> Session:
        """Record one function's fills in one transaction, each as a revision that can be undone alone."""
        with open_store(root, writing=True, wait=self._wait) as store:
            active = None
            for before, offer, after in steps:
                finalized = [
                    entry for entry in store.of_subject(title_of(before)) if entry.status == "finalized"
                ]
                if offer.hole.rule.code == "spec-drift" and finalized:
                    transaction, active = Transaction(store, sources, root, finalized[-1].session_id), None
                    transaction.move_to(after)
                    transaction.sync()
                    continue
                transaction = active = active or transaction_for(
                    store, sources, root, before, is_thorough=False
                )
                drafting = transaction.drafting()
                drafting.subject = before
                syncing.take_quick_fix(drafting, offer, after)
                transaction.move_to(after)
                transaction.commit(drafting, "fill", hole=offer.hole.identifier, value=offer.fill.value)
            return transaction.session

    def saved(
        self, root: Path, opened: Opened, entries: Sequence[SessionRow], known: set[str]
    ) -> Iterator[None]:
        """Sync the sessions of the functions that changed, in steps between which other work may run.

        `entries` are the file's sessions. `known` are the labels of the functions that it had at its
        last save, and is brought up to date.

        Raises:
            StoreError: If the store cannot be used, or is busy.
        """
        sources, analysis = self._sources(), opened.analysis
        keys = {key.label: key for key in (*analysis.functions, *analysis.classes)}
        shown = shown_path(root, opened.source.path)
        for entry in entries:
            key, metadata = keys.get(entry.label), entry.metadata
            is_current = key and metadata.get("text_digest") == text_digest(opened, key)
            if (is_current and not metadata.get("orphaned")) or (not key and metadata.get("orphaned")):
                continue
            self._sync(sources, root, entry.session_id)
            yield
        for label in keys.keys() - known - {entry.label for entry in entries}:
            subject = subject_of(opened, keys[label], shown)
            with open_store(root, wait=BRIEF_WAIT) as store:
                has_twin = bool(store.like(subject.key.name, snapshot(opened, subject.key).fingerprint))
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
                transaction = Transaction(store, sources, root, session_id, is_thorough=False)
                try:
                    transaction.sync()
                except Orphaned:
                    transaction.mark_orphaned()
        except StoreError:
            raise
        except LiftlsError:  # The function does not parse, so the next save tries again.
            pass
