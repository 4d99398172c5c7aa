"""The operations on sessions, which the command line, the editor, HTTP and programs all share."""

from __future__ import annotations

import getpass
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from liftls.data.clauses import clauses_of, differences
from liftls.data.ir import IRHole
from liftls.data.session import ClauseChange, DraftDiff, Event, Generated, Proofs, Session
from liftls.data.verdicts import Findings
from liftls.errors import LiftlsError, Unfit, sentence
from liftls.formats import page, plan_page, reading
from liftls.formats.verdicts import tally
from liftls.rules.quality.inconsistency import contradiction
from liftls.session import proofs
from liftls.session.codegen import generation
from liftls.session.codegen.sessions import SessionGenerator
from liftls.session.codegen.sessions import Unfinished as Unfinished
from liftls.session.current import SessionReader
from liftls.session.drafts import methods, starting
from liftls.session.lookup.sessions import NoSuchSession as NoSuchSession
from liftls.session.lookup.sessions import check_live
from liftls.session.lookup.sources import Orphaned, Sources, identity
from liftls.session.store import now, open_store
from liftls.session.transaction import transaction_for
from liftls.workspace import solver_cache, solving

if TYPE_CHECKING:
    from liftls.session.project import ProjectSession


class Sessions(SessionGenerator):
    """The sessions of the project around a folder.

    A `session` argument is an id, the start of one, a subject or a folder. Each method is one transaction:
    it raises `LiftlsError` and changes nothing, or its change is on disk when it returns. Those that
    change a session first bring in what has changed in its source.
    """

    def open(self, subject: str) -> Session:
        """The active session of a folder or of `FILE::NAME`, a function or a class, or else a new one."""
        if place := self._folder_named(self._sources(), subject):
            return self._project_at(*place).open()
        file, _, name = subject.rpartition("::")
        if not file or not name or "\0" in file:
            raise LiftlsError(f"`{subject}` is not a subject; write it as FILE::NAME, or name a folder.")
        sources, path = self._sources(), Path(os.path.abspath(self._folder / file))
        root = sources.projects.of(path.parent).root
        sources.named(root, path, name, or_class=True)
        with open_store(root, writing=True, wait=self._wait) as store:
            return transaction_for(
                store, sources, root, sources.named(root, path, name, or_class=True)
            ).session

    def import_ir(self, ir: Mapping[str, Any], *, detect: bool = True) -> Session:
        """Start a session from any tool's IR, or restore one that `export` gave.

        With `detect` false, no rule runs, so it has the holes that it came with and any conflicts.
        """
        sources = self._sources()
        root = sources.projects.of(self._folder).root
        if reading.is_export(ir):
            export = reading.read_export(ir)
            with open_store(root, writing=True, wait=self._wait) as store:
                return store.load(store.restore(export, export.drafts))
        return self._import(sources, root, ir, detect, reads_source=True)

    def _import(self, sources: Sources, root: Path, ir: Any, detect: bool, reads_source: bool) -> Session:
        spec = reading.read_spec(ir)
        subject = sources.behind(root, self._folder, spec) if reads_source else None
        about = (
            identity(subject) if subject else {"subject": None, "path": None, "function": spec.signature.name}
        )
        given = (ir[0] if isinstance(ir, list) else ir).get("metadata") or {}
        draft = starting.from_ir(
            subject or sources.stand_in(root, spec), spec, given.get("evidence") or [], detect
        )
        with open_store(root, writing=True, wait=self._wait) as store:
            source = "prompt" if spec.metadata.origin == "prompt" else "reverse_mode"
            return store.load(store.create(source, about | {"user": _user(), "imported_at": now()}, draft))

    def all(self, *, suggestions: bool = True) -> list[Session]:
        """Every session as `show` gives it, oldest first. Without `suggestions`, the solver proposes none."""
        sources = self._sources()
        found: list[Session] = []
        for root in self._roots(sources):
            found += map(SessionReader(sources, root, self._wait, suggestions).current, self._stored_in(root))
        return found

    def show(self, session: str) -> Session:
        """A session, with the holes that its code has now, synced or not. Nothing is stored."""
        sources = self._sources()
        root, stored = self._stored(sources, session)
        return SessionReader(sources, root, self._wait).current(stored)

    def is_project(self, session: str) -> bool:
        """Whether it names a folder, or the session of one."""
        sources = self._sources()
        with suppress(NoSuchSession):
            return self._stored(sources, session)[1].is_project
        return self._folder_named(sources, session) is not None

    def next(self, session: str) -> IRHole | None:
        """The most urgent open hole that waits on no other, or None if none is open."""
        return next_hole_of(self.show(session))

    def fill(self, session: str, hole: str, value: str | None = None) -> Session:
        """Fill a hole with a value of its type, or with no value take its first suggestion.

        A project's hole keeps a value that does not hold yet, and stays open until it does.
        """
        if found := self._project(session):
            return found[0].fill(found[1].session_id, hole, value)
        with self._transaction(session) as transaction:
            drafting = transaction.drafting()
            question = drafting.question(hole, to_fill=True)
            if value is None and not (value := question.record.text("suggestions")):
                raise LiftlsError(f"The hole `{hole}` has no suggestion; give a value.")
            try:
                methods.fill(drafting, question, value)
            except Unfit as error:
                raise LiftlsError(
                    sentence(f"`{hole}` ({question.record.type_hint}) cannot take that value: {error}")
                ) from None
            transaction.commit(drafting, "fill", hole=hole, value=value)
            return transaction.session

    def reject(self, session: str, hole: str, why: str) -> Session:
        """Close a hole without filling it, until its evidence changes."""
        if found := self._project(session):
            return found[0].reject(found[1].session_id, hole, _reason(why))
        with self._transaction(session) as transaction:
            drafting = transaction.drafting()
            drafting.reject(drafting.question(hole, to_fill=False), _reason(why))
            transaction.commit(drafting, "reject", hole=hole, value=why)
            return transaction.session

    def reject_checklist(self, session: str, why: str) -> Session:
        """Reject, in one revision, every open hole that only the strict profile reports."""
        if found := self._project(session):
            return found[0].reject(found[1].session_id, None, _reason(why))
        with self._transaction(session) as transaction:
            drafting, reason = transaction.drafting(), _reason(why)
            checklist = [question for question in drafting.open_questions() if question.is_checklist]
            for question in checklist:
                drafting.reject(question, reason, is_bulk=True)
            if checklist:
                events = [Event(action="reject", hole=question.identifier) for question in checklist]
                transaction.commit(drafting, "reject", value=why, events=events)
            return transaction.session

    def undo(self, session: str) -> Session:
        """Take back the latest fill, rejection, finalizing or abandoning that still stands."""
        if self._stored(self._sources(), session)[1].status != "abandoned" and (
            found := self._project(session)
        ):
            return found[0].undo(found[1].session_id)
        with self._transaction(session, syncs=False) as transaction:
            revision, before, after = transaction.last_undoable()
            told = {"hole": revision.hole, "value": revision.action, "undoes": revision.version}
            if revision.action == "abandon":
                transaction.set_status(transaction.status_before(revision.version), "undo", **told)
                return transaction.session
            transaction.sync()
            drafting = transaction.drafting(False if revision.action == "finalize" else None)
            try:
                drafting.undo(before, after, revision.hole)
            except Unfit as error:
                raise LiftlsError(
                    sentence(f"The {revision.action} of `{revision.hole}` cannot be undone: {error}")
                ) from None
            transaction.commit(drafting, "undo", "active" if revision.action == "finalize" else None, **told)
            return transaction.session

    def diff(self, session: str, old: int | None = None, new: int | None = None) -> DraftDiff:
        """What differs between two drafts. `new` defaults to the latest, and `old` to the one before it."""
        root, session_id = self._find(self._sources(), session)
        with open_store(root, wait=self._wait) as store:
            latest = store.load(session_id).current_draft.version
            new = latest if new is None else new
            old = max(new - 1, 1) if old is None else old
            before, after = store.draft(session_id, old), store.draft(session_id, new)
        if not before or not after:
            raise LiftlsError(f"There is no draft {new if before else old}; the latest is {latest}.")
        changes = [
            ClauseChange(
                change=change.change,
                clause=change.label,
                before=change.before,
                after=change.after,
                description=change.sentence(),
            )
            for change in (
                [] if after.state.plan else differences(clauses_of(before.ir), clauses_of(after.ir))
            )
        ] + plan_page.changes(before, after)
        opened = [hole for hole in after.ambiguities if hole not in before.ambiguities]
        closed = [hole for hole in before.ambiguities if hole not in after.ambiguities]
        return DraftDiff(
            session_id=session_id, old=old, new=new, changes=changes, opened=opened, closed=closed
        )

    def sync(self, session: str) -> Session:
        """Compare the function with its draft, following it if it was renamed or moved."""
        if found := self._project(session):
            return found[0].sync(found[1].session_id)
        with self._transaction(session, syncs=False) as transaction:
            check_live(transaction.session)
            transaction.attach(self._folder)
            try:
                transaction.sync()
                return transaction.session
            except Orphaned as error:
                transaction.mark_orphaned()
                lost = error
        raise lost

    def verify(
        self,
        session: str,
        *,
        execute: bool = False,
        holes: Sequence[str] = (),
        python: str | None = None,
        on_start: Callable[[str], None] = lambda what: None,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> Session:
        """Prove or refute each postcondition and invariant of the code that `generate` would write.

        For a project, check every answer. Only with `execute` are the tests and commands of `holes`, or
        else of all holes, run: with the interpreter `python`, and each after `on_start` is told of it.
        """
        if found := self._project(session):
            from liftls.survey.plan.values import Permit

            return found[0].verify(
                found[1], Permit(python, is_cancelled, on_start) if execute else None, holes
            )
        if execute or holes:
            raise LiftlsError(
                "Only a project's session runs anything; for a function, use `liftls verify --execute`."
            )
        sources = self._sources()
        claim = self._claim(session, sources)
        findings = [solver_cache.solved(solving.run, job) for job in claim.jobs]
        return self._verified(session, claim, findings, sources)

    def _claim(self, session: str, sources: Sources | None = None) -> proofs.Claim:
        """Make the jobs to verify. They run between two transactions, so that they do not hold the lock."""
        with self._transaction(session, sources=sources) as transaction:
            drafting = transaction.drafting()
        subject = drafting.subject
        return proofs.claim(
            subject, drafting.preview.version, subject.version(generation.generate(drafting).text)
        )

    def _verified(
        self, session: str, claim: proofs.Claim, findings: Sequence[Findings], sources: Sources | None = None
    ) -> Session:
        with self._transaction(session, sources=sources) as transaction:
            drafting = transaction.drafting()
            results = proofs.of_jobs(drafting.subject, claim.jobs, findings)
            found = Proofs(digests=claim.digests, results=results) if claim.jobs else None
            if found != proofs.standing(found, drafting.subject, drafting.preview.version):
                raise LiftlsError("The function changed while it was being verified; verify it again.")
            if found != drafting.state.proofs:
                drafting.state.proofs = found
                transaction.commit(drafting, "verify", value=tally([result["verdict"] for result in results]))
            return transaction.session

    def finalize(self, session: str) -> Session:
        """Fix the spec, so that any later departure of the code from it is `spec-drift`."""
        if found := self._project(session):
            return _finalized(*found)
        with self._transaction(session) as transaction:
            draft = transaction.session.current_draft
            if transaction.session.status == "finalized":
                raise LiftlsError("The session is finalized already.")
            if not draft.ambiguities and draft.validation_status != "contradictory":
                transaction.commit(transaction.drafting(is_final=True), "finalize", "finalized")
                return transaction.session
        if draft.validation_status == "contradictory":
            raise Unfinished(f"The spec is contradictory: {contradiction(draft.smt_results[0]['conflict'])}.")
        is_checklist = any(hole.is_checklist for hole in draft.open_holes())
        advice = "Fill or reject them" + (", or reject the whole checklist at once" if is_checklist else "")
        raise Unfinished(f"The spec still has open holes: {', '.join(draft.ambiguities)}. {advice}.")

    def abandon(self, session: str) -> Session:
        """Put a session aside. Its history stays, but its rejections and its spec no longer count."""
        with self._transaction(session, syncs=False) as transaction:
            check_live(transaction.session)
            transaction.set_status("abandoned", "abandon")
            return transaction.session

    def export(self, session: str) -> dict[str, Any]:
        """The session with all its drafts, as JSON data that `import_ir` restores."""
        root, session_id = self._find(self._sources(), session)
        with open_store(root, wait=self._wait) as store:
            return reading.Export(
                **dict(store.load(session_id)), drafts=store.drafts(session_id)
            ).model_dump()

    def export_markdown(self, session: str) -> str:
        return page.markdown(self.show(session))

    def generate(self, session: str, *, write: bool = False, tests: bool = False) -> Generated:
        """The code of the draft, and with `tests` its Hypothesis tests. `write` puts both on disk.

        A project's session gives its characterization tests.
        """
        sources = self._sources()
        result, source, text, file = self._generated(session, tests, sources=sources)
        if write and file:
            file.check_replaceable()
        if write and text != source.text:
            result = self._written(session, result, source, text, sources)
        if write and file and result.tests:
            file.write()
            result.tests.written = True
        return result


def next_hole_of(session: Session) -> IRHole | None:
    """The most urgent hole that is not waiting. Raises `LiftlsError` if the code could not be read."""
    holes = session.current_draft.open_holes()
    if not holes and (why := session.metadata.get("unread")):
        raise LiftlsError(why)
    free = (hole for hole in holes if not session.current_draft.waits(hole))
    return next(free, holes[0] if holes else None)


def _finalized(project: ProjectSession, session: Session) -> Session:
    if session.status == "finalized":
        raise LiftlsError("The session is finalized already.")
    if (session := project.finalize(session.session_id)).status == "finalized":
        return session
    unrun = any(row["status"] == "unrun" for row in session.current_draft.progress)
    advice = "Make them hold or reject them"
    if unrun:
        advice += "; `verify --execute` runs those that wait for a run"
    raise Unfinished(f"The plan still has open holes: {', '.join(session.ambiguities)}. {advice}.")


def _reason(why: str) -> str:
    if not why.strip():
        raise LiftlsError("A rejection needs a reason.")
    return why


def _user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return None
