"""The session of a folder, whose holes are those of a refactoring plan."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from liftls.data.session import Draft, Event, Generated, GeneratedTests, Resolution, Session, State, Status
from liftls.errors import LiftlsError, Unfit, sentence
from liftls.session.lookup.sources import Orphaned, Sources, folder_title
from liftls.session.store import SessionStore, open_store
from liftls.session.transaction import Transaction
from liftls.survey.measuring import measure
from liftls.survey.plan import assessing, records
from liftls.survey.plan.assessing import Assessment
from liftls.survey.plan.codebase import Codebase
from liftls.survey.plan.holes import characterization
from liftls.survey.plan.values import Permit
from liftls.workspace.generated import GeneratedFile

Answers = dict[str, Resolution]


class PlanTransaction(Transaction):
    """One transaction on a project's session."""

    @property
    def answers(self) -> Answers:
        return _answers(self.session.current_draft)

    def settle(
        self, codebase: Codebase, answers: Answers, action: str, status: Status | None = None, **told: Any
    ) -> None:
        """Assess the answers and add the draft. A sync or a verification that changes nothing adds none."""
        old = self.session.current_draft
        new = _draft(codebase, assessing.assess(codebase, answers), old.version + 1)
        if (
            action in ("sync", "verify")
            and new.model_copy(update={"version": old.version}).model_dump() == old.model_dump()
        ):
            return
        was = {row.get("hole"): row.get("status") for row in old.progress}
        events = [
            Event(action="now " + row["status"], hole=row["hole"])
            for row in new.progress
            if row["status"] != was.get(row["hole"]) and row["hole"] != told.get("hole")
        ]
        self._add(new, status or self.session.status, action=action, events=events, **told)


class ProjectSession:
    """The operations on a project's session. The files are surveyed once, before the store is locked."""

    def __init__(self, sources: Sources, root: Path, title: str, wait: float, jobs: int) -> None:
        self._sources, self._root, self._title, self._wait, self._jobs = sources, root, title, wait, jobs

    @cached_property
    def _codebase(self) -> Codebase:
        folder = Path(os.path.abspath(self._root / self._title))
        if not (self._title.startswith("./") and folder.is_relative_to(self._root) and os.path.isdir(folder)):
            raise Orphaned(f"The folder `{self._title}` is gone; restore it, or abandon the session.")
        try:
            return Codebase(measure(folder, self._sources.projects, jobs=self._jobs), self._sources.projects)
        except LiftlsError as error:
            raise LiftlsError(sentence(str(error))) from None

    @contextmanager
    def _store(self) -> Iterator[tuple[SessionStore, Codebase]]:
        codebase = self._codebase
        with open_store(self._root, writing=True, wait=self._wait) as store:
            yield store, codebase

    @contextmanager
    def _planning(self, session_id: str) -> Iterator[tuple[PlanTransaction, Codebase]]:
        with self._store() as (store, codebase):
            yield PlanTransaction(store, self._sources, self._root, session_id), codebase

    def open(self) -> Session:
        with self._store() as (store, codebase):
            if active := [entry for entry in store.of_subject(self._title) if entry.status == "active"]:
                planning = PlanTransaction(store, self._sources, self._root, active[-1].session_id)
                planning.settle(codebase, planning.answers, "sync")
                return planning.session
            about = {"kind": "project", "subject": folder_title(self._root, codebase.folder), "path": None}
            return store.load(
                store.create("reverse_mode", about, _draft(codebase, assessing.assess(codebase, {}), 1))
            )

    def fill(self, session_id: str, hole: str, value: str | None) -> Session:
        """Fill a hole. With no value, check its present one again, or else take the first suggestion."""
        question = assessing.question(hole)
        name = question.identifier
        with self._planning(session_id) as (planning, codebase):
            answers = planning.answers
            if value is None and name in answers and answers[name].value is not None:
                planning.settle(codebase, answers, "sync", hole=name)
                return planning.session
            if value is None:
                blank = Assessment(question, "open", assessing.case_for(codebase, answers, name))
                if not (value := next(assessing.suggestions(blank), None)):
                    raise LiftlsError(
                        f"The hole `{name}` has no suggestion; give a value, such as {question.sample}."
                    )
            try:
                answers[name] = assessing.filled(codebase, answers, name, value)
            except Unfit as error:
                raise LiftlsError(
                    sentence(f"`{name}` ({question.type_hint}) cannot take that value: {error}")
                ) from None
            planning.settle(codebase, answers, "fill", hole=name, value=value)
            return planning.session

    def reject(self, session_id: str, hole: str | None, why: str) -> Session:
        """Reject a hole, or with None all those that have neither a value nor a finding in the survey."""
        name = hole if hole is None else assessing.question(hole).identifier
        with self._planning(session_id) as (planning, codebase):
            answers = planning.answers
            judged = assessing.assess(codebase, answers)
            chosen = [
                hole for hole in judged if (hole.question.identifier == name if name else hole.is_checklist)
            ]
            answers |= {hole.question.identifier: assessing.rejected(hole, why) for hole in chosen}
            planning.settle(
                codebase, answers, "reject" if chosen else "sync", hole=name, value=why if chosen else None
            )
            return planning.session

    def undo(self, session_id: str) -> Session:
        with self._planning(session_id) as (planning, codebase):
            revision, before, after = planning.last_undoable()
            answers, old, new = planning.answers, _answers(before), _answers(after)
            for name in (
                [revision.hole]
                if revision.hole
                else [name for name in new if new[name].why and new[name] != old.get(name)]
            ):
                # The calls cannot be recorded again once the code has changed.
                kept = Resolution(recordings=answers[name].recordings) if name in answers else Resolution()
                answers[name] = old.get(name, kept)
            status: Status | None = "active" if revision.action == "finalize" else None
            planning.settle(
                codebase,
                answers,
                "undo",
                status,
                hole=revision.hole,
                value=revision.action,
                undoes=revision.version,
            )
            return planning.session

    def sync(self, session_id: str) -> Session:
        with self._planning(session_id) as (planning, codebase):
            planning.settle(codebase, planning.answers, "sync")
            return planning.session

    def verify(self, session: Session, permit: Permit | None, holes: Sequence[str]) -> Session:
        """Check the answers. Commands run between two transactions, so that they do not hold the lock."""
        names = [assessing.question(hole).identifier for hole in holes] or assessing.QUESTIONS
        before, results = _answers(session.current_draft), dict[str, Resolution]()
        if permit:
            results = assessing.plan_of(
                assessing.assess(self._codebase, before, dict.fromkeys(names, permit))
            ).answers
            del self._codebase  # A command may have changed the code.
        with self._planning(session.session_id) as (planning, codebase):
            answers = planning.answers
            answers |= {
                name: result for name, result in results.items() if answers.get(name) == before.get(name)
            }
            planning.settle(codebase, answers, "verify", value="with a run" if permit else None)
            return planning.session

    def finalize(self, session_id: str) -> Session:
        """Finalize the session, unless a hole is open."""
        with self._planning(session_id) as (planning, codebase):
            planning.settle(codebase, planning.answers, "sync")
            if not planning.session.ambiguities:
                planning.set_status("finalized", "finalize")
            return planning.session

    def tests(self, session: Session) -> tuple[Generated, GeneratedFile]:
        """The characterization tests, which are all that a plan generates."""
        name, session = characterization.QUESTION.identifier, self.sync(session.session_id)
        answers = _answers(session.current_draft)
        if not isinstance(strategy := assessing.stored(name, answers.get(name)), characterization.Strategy):
            raise LiftlsError(
                f"A project's session generates only characterization tests; fill `{name}` first."
            )
        file, tests = strategy.generated(assessing.case_for(self._codebase, answers, name))
        if not tests:
            raise LiftlsError(
                "No recorded call can be written as a test; run `liftls trace -- pytest` first."
            )
        made = GeneratedTests(path=file.shown, code=file.text, omitted=file.omitted)
        return Generated(
            **dict(session), path=None, code="", diff="", written=False, omitted=[], tests=made
        ), file


def _answers(draft: Draft) -> Answers:
    return dict(draft.state.plan.answers) if draft.state.plan else {}


def _draft(codebase: Codebase, judged: Sequence[Assessment], version: int) -> Draft:
    waiting = [hole.question.identifier for hole in judged if hole.is_open]
    progress = [
        {"hole": hole.question.identifier, "status": hole.status, "summary": hole.summary} for hole in judged
    ]
    return Draft(
        version=version,
        ir=records.spec_of(codebase.shown(codebase.folder), judged),
        validation_status="incomplete" if waiting else "valid",
        ambiguities=waiting,
        metadata={"progress": progress},
        state=State(plan=assessing.plan_of(judged)),
    )
