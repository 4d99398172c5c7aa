"""The next draft of a session, while it is being made: fills, rejections and undo."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from liftls.data import ir
from liftls.data.clauses import LISTED, UNDOCUMENTED, Difference, Topic, clauses_of, differences
from liftls.data.consistency import Consistency, Contract, Stated
from liftls.data.session import Decision, Draft, State, Step, Validation
from liftls.errors import LiftlsError, Unfit, suggest
from liftls.session import proofs, questions
from liftls.session.drafts import patching, values
from liftls.session.drafts.subjects import Preview, Subject
from liftls.session.preferring import preferring
from liftls.session.questions import Question
from liftls.syntax.facts import RESULT
from liftls.workspace import comparing, solver_cache

GENERATED_ENTRY = re.compile(
    r"(?:If|Unless) (?:`+[^`]+`+|, or if | and | is \w+|a precondition does not hold)+\."
)
_FINALIZED = "The session is finalized; `undo` reopens it, and `open` starts a new one."
_WRITTEN = "it is in the code by now; undo it there, and the hole reopens"


class Drafting:
    """Builds the next draft from a copy of the last. `version` is the number that the result gets."""

    def __init__(
        self, subject: Subject, spec: ir.Spec, state: State, version: int = 1, is_final: bool = False
    ) -> None:
        self.subject, self.version, self.is_final = subject, version, is_final
        self.spec, self.state = spec.model_copy(deep=True), state.model_copy(deep=True)

    @property
    def preview(self) -> Preview:
        return self.subject.preview(self.state.pending)

    def differences(self) -> list[Difference]:
        """How the code, with the pending steps applied, differs from the draft."""
        return differences(clauses_of(self.spec), self.preview.version.clauses)

    def questions(self) -> list[Question]:
        found = self._consistency() or Consistency("consistent")
        asked = questions.questions(self.subject, self.preview, self.spec, self.state, found, self.is_final)
        scope = self.subject.source.analysis.scope(self.subject.key)
        return [preferring(question, self.state.answers, scope) for question in asked]

    def open_questions(self, others: Sequence[Question] = ()) -> list[Question]:
        """The undecided holes. `others`, and those of a finalized function, close only by rejection."""
        if self.is_final and self.subject.has_source:
            reported = questions.reported(self.subject, self.preview.version)
            others = questions.joined(list(filter(questions.is_drafted, reported)), others)
        decisions = self.state.decisions
        closed = {digest for decision in decisions for digest in decision.digests}
        rejected = {
            digest for decision in decisions if decision.action == "reject" for digest in decision.digests
        }
        own = [question for question in self.questions() if question.digest not in closed]
        others = [question for question in others if question.digest not in rejected]
        return questions.batched(questions.joined(own, others))

    def question(self, identifier: str, to_fill: bool) -> Question:
        """Look up an open hole. With `to_fill`, a rejected one is found too."""
        found = {question.identifier: question for question in self.open_questions()}
        # The identifier of a rule's only remaining hole has no subject in it.
        if question := found.get(identifier) or next(
            (
                q
                for question in found.values()
                for q in (question, *question.members)
                if q.full_name == identifier
            ),
            None,
        ):
            if self.is_final and to_fill and (question.found or question.members):
                raise LiftlsError(_FINALIZED)
            return question
        rejected = {
            d for decision in self.state.decisions if decision.action == "reject" for d in decision.digests
        }
        again = (
            question
            for question in self.questions()
            if question.identifier == identifier and question.digest in rejected
        )
        more = None if self.is_final else questions.further(identifier, self.subject.is_class)
        if to_fill and (question := next(again, more)):
            return question
        if self.is_final and self.subject.has_source:  # What is still to be generated shows as drift too.
            drift = questions.changes(self.subject.preview(()), clauses_of(self.spec))
            if question := next((question for question in drift if question.identifier == identifier), None):
                return question
        if self.is_final:
            raise LiftlsError(_FINALIZED)
        if any(decision.hole == identifier for decision in self.state.decisions):
            raise LiftlsError(
                f"The hole `{identifier}` is closed already; `undo` takes back the latest change."
            )
        hint = suggest(identifier, found) or f"; the open ones are {', '.join(found) or 'none'}."
        raise LiftlsError(f"There is no open hole `{identifier}`{hint}")

    def adopt(self, change: Difference, donor: ir.Spec | None = None) -> None:
        """Copy a clause into the draft from `donor`, or else from the preview."""
        patching.restate(self.spec, change, donor or self.preview.version.spec)

    def queue(self, step: Step) -> None:
        """Add a step. One that changes the same clause again takes the earlier one's place."""
        wanted = step.difference
        for old in self.state.pending if wanted else ():
            if wanted and (old.kind, old.name, old.member) == (step.kind, step.name, step.member):
                is_chained = step.before is not None and wanted.same(old.after, step.before)
                if wanted.kind not in LISTED or is_chained:
                    self.state.pending.remove(old)
                    if wanted.same(old.after, step.before):
                        step = step.model_copy(update={"before": old.before})
                    break
        if not (wanted and wanted.same(step.before, step.after)):
            self.state.pending.append(step)

    def unqueue(self, topics: Container[Topic]) -> None:
        def touches(step: Step) -> bool:
            return step.difference is not None and any(topic in topics for topic in step.difference.topics)

        self.state.pending = [step for step in self.state.pending if not touches(step)]

    def decide(self, question: Question, action: Any, value: str | None, **more: Any) -> Decision:
        decision = Decision(
            version=self.version, action=action, hole=question.identifier, code=question.code,
            subject=question.subject, value=value, offered=question.record.texts("suggestions"), **more,
        )  # fmt: skip
        self.state.decisions.append(decision)
        return decision

    def fill(self, question: Question, value: str) -> None:
        """Raises `Unfit` if the value is not of the hole's type, or cannot be written."""
        for member in question.members:
            if member.found and value.strip() in [fill.value for fill in member.found.fills]:
                self.fill(member, value)
                return
        self.state.decisions = [
            decision for decision in self.state.decisions if question.digest not in decision.digests
        ]
        subject, before = self.subject, self.preview.version
        if question.change:
            self._accept(question, question.change, value)
            return
        with subject.context_of(before) as ctx:
            answer = values.answer(ctx, before, question, value, subject.trusted)
        made = self._write([*answer.steps, *self._raises_entry_for(answer.steps)])
        same = [
            other
            for other in self.questions()
            if other.code and (other.code, other.subject) == (question.code, question.subject)
        ]
        # Close the hole even if its rule still reports it, as one that wants a longer text may.
        settled = [
            other.digest
            for other in same
            if other.found is None or other.is_checklist or other.digest == question.digest
        ]
        is_asked = question.found is None and not (question.conflict or question.weak)
        asked = [member.digest for member in question.members or [question]] if is_asked else []
        digests = settled + asked if answer.settles else []
        self.decide(question, "fill", value, digests=digests, changes=[Step.of(change) for change in made])

    def _raises_entry_for(self, steps: Sequence[Step]) -> list[Step]:
        """The step that extends an existing Raises entry to cover a new guard."""
        version = self.preview.version
        text = version.clauses.get(Topic("raises", "ValueError"), "")
        new = "".join(f" and `{step.after}`" for step in steps if step.kind == "precondition" and step.after)
        if (
            not new
            or text in ("", UNDOCUMENTED)
            or version.analysis.context.settings.contract_style != "guard"
        ):
            return []
        is_list = re.search(r"[Uu]nless `[^`]+`(?: and `[^`]+`)*\.$", text.replace("``", "`"))
        after = (
            f"{text[:-1]}{new}."
            if is_list
            else f"{text.removesuffix('.')}. Also unless{new.removeprefix(' and')}."
        )
        return [Step(kind="raises", name="ValueError", before=text, after=after)]

    def _write(self, steps: Sequence[Step]) -> list[Difference]:
        """Queue steps, and update the draft with every clause that they change."""
        before = self.preview
        for step in steps:
            if not (step.difference and step.difference.is_made(before.version.clauses)):
                self.queue(step)
        after = self.preview
        if reason := next((why for step, why in after.stuck.items() if step not in before.stuck), None):
            raise Unfit(reason)
        moved = differences(before.version.clauses, after.version.clauses)
        topics = {
            topic
            for change in (*moved, *(step.difference for step in steps))
            if change
            for topic in change.topics
        }
        for change in self.differences():
            if change.topics & topics:
                self.adopt(change)
        return moved

    def _accept(self, question: Question, change: Difference, value: str) -> None:
        self.unqueue(change.topics)
        self.adopt(change)
        if change.kind == "parameters":
            names = {"", *(param.name for param in self.spec.signature.parameters)}
            self.state.pending = [
                step
                for step in self.state.pending
                if step.kind not in ("type", "description") or step.name in names
            ]
        if value.strip() not in (questions.ACCEPT, change.after):
            with self.subject.context_of(self.preview.version) as ctx:
                steps = values.revised(ctx, self.preview.version, question, value, self.subject.trusted)
            self._write(steps)
        self.decide(question, "fill", value)

    def reject(self, question: Question, why: str, is_bulk: bool = False) -> None:
        # The editor shows the hole as the real file has it, where pending steps have changed nothing yet.
        shown = [
            hole
            for hole in self.subject.source.holes
            if (hole.rule.code, hole.subject) == (question.code, question.subject)
        ]
        digests = [
            question.digest,
            *(member.digest for member in question.members),
            *(
                other.digest
                for other in shown
                if question.found and other.is_backed == question.found.is_backed
            ),
        ]
        self.decide(question, "reject", why, digests=list(dict.fromkeys(digests)), is_bulk=is_bulk)
        # Restore the draft's clause in the code. Code that someone added is never deleted.
        if change := question.change:
            self.unqueue(change.topics)
            if change.before is not None and change.kind != "effect":
                self.queue(step := Step.of(change.reversed()))
                if step in self.preview.stuck:
                    self.state.pending.remove(step)

    def undo(self, before: Draft, after: Draft, hole: str | None) -> None:
        """Take back what led from one draft to the next, and keep what has happened since.

        Raises:
            Unfit: If it is in the code by now, and cannot be taken out.
        """
        state, old, new = self.state, before.state, after.state
        if any(step.kind == "repair" and step not in (*old.pending, *state.pending) for step in new.pending):
            raise Unfit(_WRITTEN)
        edited = {topic for change in self.differences() for topic in change.topics}
        written = [step for step in new.pending if step.member and step not in (*old.pending, *state.pending)]
        state.pending = [step for step in state.pending if step in old.pending or step not in new.pending]
        self._revert(written)
        state.pending += [step for step in old.pending if step not in (*new.pending, *state.pending)]
        state.decisions = [decision for decision in state.decisions if decision.version != after.version]
        state.decisions += [
            decision for decision in old.decisions if decision not in (*new.decisions, *state.decisions)
        ]
        topics: set[Topic] = set()
        for change in differences(clauses_of(after.ir), clauses_of(before.ir)):
            clauses = clauses_of(self.spec)
            # A guard's Raises entry goes with it, unless it holds words of the user's.
            is_ours = change.kind == "raises" and GENERATED_ENTRY.fullmatch(
                clauses.get(Topic("raises", change.name), "")
            )
            if (is_ours or change.fits(clauses)) and not (change.kind == "raises" and change.topics & edited):
                self.adopt(change, before.ir)
                topics |= change.topics - edited
        was = next((record for record in before.open_holes() if record.identifier == hole), None)
        if self.subject.has_source and not (was and was.type_hint == "SpecChange"):
            self._take_out(topics)
        if was and was.type_hint != "SpecChange" and not self.is_final:
            codes = {question.code for question in self.questions()}
            is_repair = all(topic.kind == "effect" for topic in topics)
            if is_repair and questions.code_of(was) not in codes:
                raise Unfit(_WRITTEN)

    def _revert(self, steps: Sequence[Step]) -> None:
        """Queue the opposite of steps that have been written into a class's methods."""
        back = [
            step.model_copy(update={"before": step.after, "after": step.before}) for step in reversed(steps)
        ]
        self.state.pending += back
        if reason := next((self.preview.stuck[step] for step in back if step in self.preview.stuck), None):
            raise Unfit(f"its fill is in the code by now, and {reason}")

    def _take_out(self, topics: Iterable[Topic]) -> None:
        """Queue the removal of clauses that have been written since they were filled."""
        stuck = set(self.preview.stuck)
        for change in self.differences():
            if change.topics & set(topics) and change.kind not in ("effect", "parameters"):
                self.queue(Step.of(change.reversed()))
        for change in self.differences():
            is_note = change.kind == "effect" and change.after is not None and change.topics & set(topics)
            step = Step.of(change.reversed())
            if is_note and step not in self.subject.preview([*self.state.pending, step]).stuck:
                self.queue(step)
        if reason := next((why for step, why in self.preview.stuck.items() if step not in stuck), None):
            raise Unfit(f"its fill is in the code by now, and {reason}")

    def finish(self, metadata: Mapping[str, Any], others: Sequence[Question] = ()) -> Draft:
        spec, subject, version = self.spec, self.subject, self.preview.version
        holes = self.open_questions(others)
        if subject.has_source:
            signature, given = spec.signature, version.spec
            signature.name, signature.decorators = given.signature.name, given.signature.decorators
            spec.metadata.source_path, spec.metadata.qualified_name = subject.shown, subject.key.label
        carried = {hole.identifier for hole in self.state.carried}
        patching.set_holes(spec, questions.with_waits(holes), carried & {hole.identifier for hole in holes})
        cited = set(map(patching.evidence_id, patching.provenances(spec)))
        evidence = [record for record in version.spec.metadata.evidence if record.id in cited]
        if not subject.has_source:
            known = {cited.id for cited in spec.metadata.evidence}
            evidence = [cited for cited in evidence if cited.id not in known]
        by_member = {"": evidence}
        for hole in holes:
            by_member.setdefault(hole.record.text("member"), []).extend(hole.evidence)
        patching.keep_evidence(
            spec, [cited for member, own in by_member.items() for cited in subject.located(own, member)]
        )
        found, results = self._consistency(), []
        if found:
            weak = [
                {"clause": weak.condition.text, "implied_by": [other.text for other in weak.implied_by]}
                for weak in found.weak
            ]
            results.append(
                {"check": "consistency", "verdict": found.verdict, "conflict": self.conflict(), "weak": weak}
            )
        self.state.proofs = proofs.standing(self.state.proofs, subject, version)
        if self.state.proofs:
            results += self.state.proofs.results
        elif subject.is_class:  # Its holes rest on the verdicts, so there is no need to ask for them.
            results += proofs.known(subject, version)
        return Draft(
            version=self.version,
            ir=spec.model_copy(deep=True),
            validation_status=_status(found.verdict if found else "consistent", bool(holes)),
            ambiguities=[hole.identifier for hole in holes],
            smt_results=results,
            metadata=dict(metadata),
            state=self.state.model_copy(deep=True),
        )

    def conflict(self) -> list[str]:
        """Conditions of the draft that cannot all hold."""
        found = self._consistency()
        return [condition.text for condition in found.conflict] if found else []

    def _consistency(self) -> Consistency | None:
        """None if there is no condition to check."""
        clauses = clauses_of(self.spec)
        version = self.preview.version
        # In the order of the code, which is the order in which they are checked.
        written = [condition for condition in version.conditions if condition.topic in clauses]
        unwritten = [
            Stated(topic.kind, text, text)
            for topic, text in clauses.items()
            if topic.kind in ("precondition", "postcondition") and topic not in version.clauses
        ]
        conditions = (*written, *unwritten)
        types = tuple(
            (topic.name or RESULT, text)
            for topic, text in clauses.items()
            if topic.kind in ("type", "returns")
        )
        compared = solver_cache.compared if self.subject.opened.workspace.solves else comparing.compared
        return compared(Contract(conditions, types)) if conditions else None


def _status(verdict: str, has_holes: bool) -> Validation:
    if verdict == "contradictory":
        return "contradictory"
    if has_holes:
        return "incomplete"
    return "valid" if verdict == "consistent" else "pending"
