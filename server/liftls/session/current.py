"""Show a session against its current code. The store has only what was true at the last sync."""

from __future__ import annotations

from pathlib import Path

from liftls.data.session import Session
from liftls.errors import LiftlsError
from liftls.session import proofs, questions
from liftls.session.decisions import DecisionReader
from liftls.session.drafts import syncing
from liftls.session.drafts.classes import subject_of
from liftls.session.drafts.drafting import Drafting
from liftls.session.drafts.subjects import Subject
from liftls.session.lookup.sources import Sources
from liftls.session.store import open_store
from liftls.workspace import solver_cache, solving

# The entries of a session's metadata that say how its code was last found.
_NOTES = ("orphaned", "unread", "unsynced")


def follows_code(session: Session) -> bool:
    return session.status != "abandoned" and not session.is_project and bool(session.metadata.get("subject"))


def brought_up_to_date(session: Session, subject: Subject) -> Session:
    """The session as a sync would leave it, plus the reported holes that no draft has. Nothing is stored.

    `metadata.unsynced` has what that sync would add to the history.
    """
    old, is_final = session.current_draft, session.status == "finalized"
    drafting = Drafting(subject, old.ir, old.state, old.version, is_final)
    events = syncing.sync(drafting, old.open_holes())
    # A finalized spec speaks of the code as it is. An active draft may be ahead of the code, and lacks
    # only what comes from other sessions.
    others = [
        question
        for question in questions.reported(subject, subject.source)
        if is_final or not questions.is_drafted(question)
    ]
    draft = drafting.finish(old.metadata, others)
    metadata = {name: value for name, value in session.metadata.items() if name not in _NOTES}
    if events:
        metadata["unsynced"] = [event.sentence() for event in events]
    return session.model_copy(
        update={"current_draft": draft, "ambiguities": draft.ambiguities, "metadata": metadata}
    )


class SessionReader:
    """Reads the functions of one project's sessions, with the holes that `check` would report."""

    def __init__(self, sources: Sources, root: Path, wait: float, suggests: bool = True) -> None:
        self._sources, self._root, self._wait, self._suggests = sources, root, wait, suggests
        self._decisions = DecisionReader(wait)

    def current(self, session: Session) -> Session:
        """The up-to-date session. If its function cannot be read, it is as stored, with `metadata.unread`."""
        if not follows_code(session):
            return session
        try:
            subject = self.subject(session)
            current = brought_up_to_date(session, subject)
        except LiftlsError as error:
            return session.model_copy(update={"metadata": session.metadata | {"unread": str(error)}})
        draft = current.current_draft
        # Stored verdicts lapse when the code or the prover changes, and are then worked out anew.
        if session.current_draft.state.proofs and not (draft.state.proofs or subject.is_class):
            jobs = proofs.jobs_in(subject, subject.preview(draft.state.pending).version)
            found = [solver_cache.solved(solving.run, job) for job in jobs]
            draft.smt_results += proofs.of_jobs(subject, jobs, found)
            draft.state.proofs = session.current_draft.state.proofs
        return current

    def subject(self, session: Session) -> Subject:
        """Find a session's function. Raises `LiftlsError` if it is gone or does not parse."""
        is_thorough = not session.metadata.get("orphaned")
        found = self._sources.follow(self._root, session.metadata, self._has_session, is_thorough)
        source, workspace, analysis = found.opened
        context = self._decisions.of(self._root, source.path).added_to(analysis.context)
        analysis = workspace.analyse(analysis.path, analysis.text, context, analysis.focus)
        subject = subject_of(found.opened._replace(analysis=analysis), found.key, found.shown)
        subject.consults_solver = self._suggests
        return subject

    def _has_session(self, title: str) -> bool:
        with open_store(self._root, wait=self._wait) as store:
            return bool(store.of_subject(title))
