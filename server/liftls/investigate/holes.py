"""Investigate a function's holes in turn, and keep each answer in its session."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from liftls.data.decisions import Answer
from liftls.data.hole import Evidence, Hole, digest
from liftls.data.ir import IREvidence
from liftls.errors import LiftlsError, Unfit, counted
from liftls.investigate import pages
from liftls.investigate.agent import prompts
from liftls.investigate.checks import pipeline
from liftls.investigate.checks.attempts import OpenHole, copied
from liftls.investigate.hypotheses import Candidate, Check, HoleOutcome, Hypothesis, Status
from liftls.investigate.hypothesis_loop import HypothesisLoop, SearchSpace, refutation_of
from liftls.investigate.notebook import Asked, Notebook
from liftls.investigate.options import Options, Result
from liftls.investigate.sessions import InvestigatedSessions
from liftls.session.drafts.drafting import Drafting
from liftls.session.lookup.sources import shown_path
from liftls.session.operations import NoSuchSession
from liftls.session.preferring import basis_of
from liftls.session.questions import Question
from liftls.syntax.facts import ScopeKind
from liftls.workspace import fills
from liftls.workspace.reporting.records import evidence_record
from liftls.workspace.workspace import Opened

# The holes of these rules are investigated in this order, each assuming the earlier answers.
_CHAIN = (*pipeline.TYPES, "missing-precondition", "missing-postcondition")
# Both confidences are below the threshold for bulk fills.
_CONFIDENCE, _DRAFT_CONFIDENCE = 0.75, 0.5


def session_for(sessions: InvestigatedSessions, subject: str, hole: str | None) -> str:
    """The id of the session to use. A finalized one is used only for a hole that it has."""
    with suppress(NoSuchSession):
        found = sessions.sync(subject)
        if found.status == "active" or hole is None or hole in found.ambiguities:
            return found.session_id
    return sessions.open(subject).session_id


def questions_of(drafting: Drafting, hole: str | None) -> list[Question]:
    """The holes to investigate: most urgent first, but types before the conditions that need them."""
    asked = drafting.open_questions()
    if hole:
        asked = _of_rule(asked, hole) or [drafting.question(hole, to_fill=True)]
    found = [member for question in asked for member in question.members or [question]]
    chained = sorted(
        (question for question in found if question.code in _CHAIN),
        key=lambda question: _CHAIN.index(question.code),
    )
    first = next((n for n, question in enumerate(found) if question.code in _CHAIN), 0)
    return [
        *found[:first],
        *chained,
        *(question for question in found[first:] if question.code not in _CHAIN),
    ]


def _of_rule(questions: Sequence[Question], name: str) -> list[Question]:
    """All holes of the rule with that code or identifier, unless one hole has exactly that name."""
    if any(question.identifier == name for question in questions):
        return []
    members = (member for question in questions for member in question.members or [question])
    return [
        member
        for member in members
        if name == member.code or (member.found and name == member.found.rule.identifier)
    ]


class HoleLoop:
    """Runs the holes' loops. It keeps each outcome at once, so that an interrupted run has findings too."""

    def __init__(self, notebook: Notebook, sessions: InvestigatedSessions, options: Options) -> None:
        self._notebook, self._sessions, self._options = notebook, sessions, options
        self._asked: Asked = notebook.asked()
        self._session: str | None = None
        self._outcomes: list[HoleOutcome] = []

    def run(self) -> Result:
        subject, hole = str(self._asked.subject), self._asked.hole
        if "::" not in subject:
            opened = self._sessions.sources.read(self._notebook.root / subject)
            self._outcomes.append(self._outside_functions(opened, hole_in(opened, str(hole))))
        else:
            file, _, name = subject.rpartition("::")
            self._session = session_for(self._sessions, f"{self._notebook.root / file}::{name}", hole)
            self._in_turn(self._session)
        if self._options.is_stopped:
            return self.ended("inconclusive", self._outcomes[-1].summary)
        return self.ended(*_overall(self._outcomes))

    def ended(self, status: Status, summary: str) -> Result:
        asked, session, outcomes = self._asked, self._session, self._outcomes
        lines = [
            f"{pages.named(status)}: {summary}",
            *pages.outcome_lines(outcomes if len(outcomes) > 1 else ()),
        ]
        lines += [
            refutation_of(hypothesis)
            for outcome in outcomes
            for hypothesis in outcome.hypotheses
            if hypothesis.verdict == "refuted"
        ]
        entry = pages.key_findings(lines)
        if not any(
            entry_before.data.get("findings") == digest(entry)
            for entry_before in self._notebook.entries()[-1:]
        ):
            self._notebook.log(entry, findings=digest(entry))
        sections = [
            pages.hole_section(outcome, session and f"liftls session fill {session[:8]} {outcome.hole}")
            for outcome in outcomes
            if outcome.hypotheses
        ]
        if untried := pages.outcome_lines(
            [outcome for outcome in outcomes if not outcome.hypotheses and len(outcomes) > 1]
        ):
            sections.append(pages.listed("With no hypothesis to test", untried))
        note = "An answer is the first suggestion of its hole in the session. No code has been changed."
        if session and any(outcome.answer for outcome in outcomes):
            sections.append(note)
        self._notebook.conclude(pages.findings(f"`{asked.subject}`", status, summary, sections))
        return Result(status, summary, self._notebook.folder, asked.subject, session, outcomes)

    def _in_turn(self, session: str) -> None:
        drafting = self._sessions.drafting(session)
        # An earlier answer is not added as a candidate; it must come up and pass the checks again.
        drafting.state.answers = []
        assumed = copied(drafting)
        for question in questions_of(drafting, self._asked.hole):
            case = self._case(drafting, assumed, question)
            outcome = HypothesisLoop(self._space(case, question), self._notebook, self._options).run()
            outcome = _with_assumptions(replace(outcome, hole=question.identifier), case, drafting)
            self._outcomes.append(outcome)
            if outcome.status == "error" or self._options.is_stopped:
                return
            self._keep(session, case, question, outcome)
            if outcome.answer and case.drafting is assumed:
                with suppress(Unfit):
                    trial = copied(assumed)
                    trial.fill(case.question, outcome.answer.candidate.value)
                    assumed = trial

    def _case(self, drafting: Drafting, assumed: Drafting, question: Question) -> OpenHole:
        for other in assumed.questions() if question.code in _CHAIN else ():
            if (other.code, other.subject) == (question.code, question.subject):
                return OpenHole(self._notebook.root, assumed, other)
        return OpenHole(self._notebook.root, drafting, question)

    def _space(self, case: OpenHole, question: Question) -> SearchSpace:
        names = (question.identifier, question.full_name, *([""] if self._asked.hole else []))
        own = [
            Candidate(value, "yours, from QUESTION.md") for name, value in self._asked.tries if name in names
        ]
        is_draftable = question.record.type_hint in (*pipeline.PROSE, pipeline.IMPLEMENTATION)
        prompt = partial(prompts.for_draft, case, self._asked.text) if is_draftable else None
        return SearchSpace(
            question.full_name, [*own, *pipeline.candidates(case)], partial(pipeline.examined, case), prompt,
            is_prose=question.record.type_hint in pipeline.PROSE,
            advice=case.hole.message if case.hole and case.hole.rule.severity != "hint" else "",
        )  # fmt: skip

    def _keep(self, session: str, case: OpenHole, question: Question, outcome: HoleOutcome) -> None:
        answer, evidence = None, []
        if found := outcome.answer:
            value, _, is_draft = found.candidate
            evidence = [*case.located([case.at_hole(f"Investigated: {outcome.summary}")]), *found.support]
            folder = shown_path(self._notebook.root, self._notebook.folder)
            evidence[0].metadata = {"investigation": folder, "value": value, "model_written": is_draft}
            answer = Answer(
                code=question.code, subject=question.subject, value=value, model_written=is_draft,
                basis=basis_of(case.subject.source.analysis.scope(case.subject.key)),
                evidence_ids=[str(cited.id) for cited in evidence],
                confidence=_DRAFT_CONFIDENCE if is_draft else _CONFIDENCE,
            )  # fmt: skip
        # An interrupted run leaves an earlier answer in place.
        if answer or outcome.status == "inconclusive":
            self._sessions.prefer(
                session, question.identifier, (question.code, question.subject), answer, evidence
            )

    def _outside_functions(self, opened: Opened, hole: Hole) -> HoleOutcome:
        """Investigate a hole that has no session, by trying its own fills."""
        shown = shown_path(self._notebook.root, opened.source.path)

        def examine(candidate: Candidate) -> Hypothesis:
            fill = next(fill for fill in hole.fills if fill.value == candidate.value)
            closes = fills.offer(opened.workspace, opened.analysis, hole, fill) is not None
            note = (
                "with it, the rule no longer finds this"
                if closes
                else "it gives no clean edit that closes this"
            )
            record = evidence_record(opened.analysis, Evidence("static", hole.place, hole.message), shown)
            check = Check("body", "supports" if closes else "refutes", note, [IREvidence(**record)])
            return Hypothesis(hole.identifier, candidate, [check], "confirmed" if closes else "refuted")

        candidates = [Candidate(fill.value, f"suggested at {fill.confidence:.0%}") for fill in hole.fills]
        space = SearchSpace(hole.identifier, candidates, examine)
        return HypothesisLoop(space, self._notebook, self._options).run()


def hole_in(opened: Opened, identifier: str) -> Hole:
    """The one hole of a file with some identifier."""
    analysis, name = opened.analysis, Path(opened.source.path).name
    found = [
        hole
        for key in analysis.detected
        for hole in analysis.holes(key)
        if identifier in (hole.identifier, hole.full_name)
    ]
    if len(found) > 1:
        raise LiftlsError(f"{name} has {len(found)} holes `{identifier}`; name the function, as FILE::NAME.")
    if not found:
        raise LiftlsError(f"{name} has no hole `{identifier}`; `liftls check --format json` shows its holes.")
    return found[0]


def without_session(opened: Opened, label: str, identifier: str) -> Hole | None:
    """A definition's hole, if no function's session has it: it is outside any, or comes from a plan."""
    analysis = opened.analysis
    for hole in (hole for key in analysis.detected if key.label == label for hole in analysis.holes(key)):
        is_loose = hole.rule.is_outside_spec or analysis.scope(hole.place.key).kind is not ScopeKind.FUNCTION
        if is_loose and identifier in (hole.identifier, hole.full_name):
            return hole
    return None


def _with_assumptions(outcome: HoleOutcome, case: OpenHole, drafting: Drafting) -> HoleOutcome:
    """Add to an outcome's summary the earlier answers that it assumes."""
    taken = {decision.hole for decision in case.drafting.state.decisions[len(drafting.state.decisions) :]}
    if not (outcome.answer and taken and case.question.code != _CHAIN[0]):
        return outcome
    names = ", ".join(f"`{name}`" for name in sorted(taken))
    return replace(outcome, summary=f"{outcome.summary} That takes the answers to {names} as given.")


def _overall(outcomes: Sequence[HoleOutcome]) -> tuple[Status, str]:
    if len(outcomes) == 1 or (outcomes and outcomes[-1].status == "error"):
        return outcomes[-1].status, outcomes[-1].summary
    if not outcomes:
        return "found", "The function has no open hole."
    statuses = [outcome.status for outcome in outcomes]
    order: tuple[Status, ...] = ("out-of-iterations", "found", "inconclusive", "blocked")
    told = {"out-of-iterations": "out of iterations", "inconclusive": "inconclusive", "blocked": "blocked"}
    rest = [f"{statuses.count(status)} {words}" for status, words in told.items() if status in statuses]
    summary = f"Answered {statuses.count('found')} of {counted(len(outcomes), 'hole')}"
    return next(status for status in order if status in statuses), summary + (
        f"; {', '.join(rest)}." if rest else "."
    )
