"""A draft's holes: what the rules find, what came with an import, and where draft and code disagree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from liftls import rules
from liftls.analyses.specs.conditions import condition, mentions_result
from liftls.data import ir
from liftls.data.clauses import UNDOCUMENTED, Clauses, Difference, Topic, clauses_of, differences
from liftls.data.consistency import Consistency
from liftls.data.hole import Hole, Priority, Rule, digest
from liftls.data.session import State
from liftls.errors import Unfit
from liftls.rules import without_source
from liftls.rules.completeness import missing_implementation, missing_postcondition, missing_precondition
from liftls.rules.documentation import stale_docstring
from liftls.rules.quality import conflicting_spec, spec_drift, weak_invariant
from liftls.rules.quality.inconsistency import DROP, contradiction, redundancy
from liftls.session import proposals
from liftls.session.drafts import patching
from liftls.session.drafts.subjects import FunctionVersion, Preview, Subject
from liftls.workspace.reporting.specs import hole_in_spec

ACCEPT = "accept"
# In a class's session, filling this takes the first suggestion for every open type.
ALL_TYPES = "add_types"

# For each rule, the rules whose holes should be filled first, since their values affect its own.
_WAITS_ON = {
    "missing-return-type": ("missing-parameter-type",),
    "missing-postcondition": ("missing-precondition", "missing-return-type"),
    "undocumented-exception": ("missing-precondition",),
    "missing-example": ("missing-precondition",),
    "missing-invariant": ("missing-parameter-type",),
    "missing-implementation": ("missing-precondition", "missing-postcondition", "missing-return-type"),
}
_PRIORITIES = {priority.name.lower(): priority for priority in Priority}


@dataclass(frozen=True, slots=True)
class Question:
    """A draft's hole: `found` by a rule, a `change` in the code, a `conflict`, or only an IR record."""

    record: ir.IRHole
    digest: str
    evidence: Sequence[ir.IREvidence] = ()
    found: Hole | None = None
    change: Difference | None = None
    conflict: Sequence[Topic] = ()
    # A condition that adds nothing to the others.
    weak: Topic | None = None
    # The findings that a batch stands for.
    members: Sequence[Question] = ()

    @property
    def identifier(self) -> str:
        return self.record.identifier

    @property
    def code(self) -> str:
        return code_of(self.record)

    @property
    def subject(self) -> str:
        return subject_of(self.record)

    @property
    def member(self) -> str:
        """In a class's session, the method that has the hole."""
        return self.record.text("member")

    @property
    def full_name(self) -> str:
        if self.weak:
            return f"{weak_invariant.RULE.identifier}_{self.subject}"
        return self.found.full_name if self.found and not self.member else self.identifier

    @property
    def is_checklist(self) -> bool:
        return self.record.is_checklist


def _rule_of(hole: ir.IRHole) -> Rule | None:
    """The rule behind an IR's hole. Another tool's hole counts if it has the rule's identifier."""
    known = [detector.rule for detector in rules.detectors().values()]
    by_code = (rule for rule in known if rule.code == hole.text("code"))
    by_name = (rule for rule in known if f"{hole.identifier}_".startswith(f"{rule.identifier}_"))
    return next(by_code, None) or next(
        (rule for rule in by_name if rule.type_hint == hole.type_hint or hole.type_hint == "unknown"), None
    )


def code_of(hole: ir.IRHole) -> str:
    return hole.text("code") or (rule.code if (rule := _rule_of(hole)) else "")


def subject_of(hole: ir.IRHole) -> str:
    if "subject" in hole.constraints or not (rule := _rule_of(hole)):
        return hole.text("subject")
    return hole.identifier.removeprefix(rule.identifier).removeprefix("_")


def priority_of(hole: ir.IRHole) -> Priority:
    return _PRIORITIES.get(hole.text("priority")) or (
        rule.priority if (rule := _rule_of(hole)) else Priority.OTHER
    )


def asked(record: ir.IRHole) -> Question:
    """The question for a hole of which only the IR record is known."""
    return Question(
        record,
        digest(code_of(record) or record.identifier, subject_of(record), *record.texts("evidence_ids")),
    )


def further(identifier: str, is_class: bool) -> Question | None:
    """The hole for adding more conditions after the rule's own has closed, or for all of a class's types."""
    if is_class and identifier == ALL_TYPES:
        constraints = {"suggestions": [ACCEPT]}
        return asked(ir.IRHole(identifier=identifier, type_hint="TypeAnnotation", constraints=constraints))
    lists = [proposals.INVARIANTS] if is_class else [missing_precondition.RULE, missing_postcondition.RULE]
    rule = next((rule for rule in lists if rule.identifier == identifier), None)
    return asked(ir.hole(rule, identifier, "", "", is_checklist=True)) if rule else None


def questions(
    subject: Subject, preview: Preview, spec: ir.Spec, state: State, solved: Consistency, is_final: bool
) -> list[Question]:
    """Every hole, closed by a decision or not, most urgent first."""
    clauses = clauses_of(spec)
    found = [*_conflicts(solved), *(changes(preview, clauses) if subject.has_source else ())]
    if not is_final:
        found += [asked(hole) for hole in state.carried if not _is_answered(hole, clauses)]
    if state.detects and not is_final:
        found += _detected(subject, preview, spec, state, clauses)
        found += _proposing(subject, preview.version, found, state)
        if weak_invariant.RULE.code in preview.version.analysis.context.enabled:
            found += _weaknesses(solved, clauses, {question.identifier for question in found})
    if state.awaits_body and preview.version.analysis.scope(subject.key).awaits_body:
        rule = missing_implementation.RULE
        found.append(
            asked(
                ir.hole(rule, rule.identifier, "", "The function has only a placeholder body; implement it.")
            )
        )
    unique: dict[str, Question] = {}
    for question in found:
        first = unique.setdefault(question.identifier, question)
        if first is not question and question.code == first.code == "weak-invariant":
            ids = list(
                dict.fromkeys(first.record.texts("evidence_ids") + question.record.texts("evidence_ids"))
            )
            first.record.constraints["evidence_ids"] = ids
    return sorted(unique.values(), key=lambda question: priority_of(question.record))


def reported(subject: Subject, version: FunctionVersion) -> list[Question]:
    """The holes that `check` and the editor report in a version of the function."""
    found = []
    for hole in subject.reported(version):
        if hole.rule.code != stale_docstring.RULE.code:  # No session or plan can fill it.
            found.append(_of_hole(subject, version, hole))
    return found


def _of_hole(subject: Subject, version: FunctionVersion, hole: Hole) -> Question:
    record, evidence = hole_in_spec(version.analysis, hole, subject.shown)
    if hole.rule.is_batched:
        record.identifier = hole.full_name
    if not (member := subject.member_name(hole.place.key)):
        return Question(record, hole.digest, evidence, hole)
    # Two methods may have holes that are alike in all else.
    record.identifier = f"{member}.{record.identifier}"
    record.constraints |= {"member": member, "subject": f"{member}.{hole.subject}"}
    return Question(record, f"{member} {hole.digest}", evidence, hole)


def _proposing(
    subject: Subject, version: FunctionVersion, found: list[Question], state: State
) -> list[Question]:
    """Add the solver's proposals to the hole that asks for them. Returns that hole if no rule has it."""
    rule = proposals.INVARIANTS if subject.is_class else missing_postcondition.RULE
    own = next((question for question in found if question.code == rule.code), None)
    question = own or asked(ir.hole(rule, rule.identifier, "", "", is_checklist=True))
    kind = "invariant" if subject.is_class else "postcondition"
    is_stated = any(topic.kind == kind for topic in version.clauses)
    is_closed = any(question.digest in decision.digests for decision in state.decisions)
    if not subject.is_class:
        is_wanted = rule.code in version.analysis.context.enabled and not (is_stated or is_closed)
        proposals.offer(question.record, proposals.postconditions(subject, version) if is_wanted else {})
        if own or not question.record.texts("suggestions"):
            return []
        question.record.description = "No postcondition says what a call does; add a `post:` line."
        return [question]
    proposals.offer(question.record, {} if is_closed else proposals.invariants(subject, version))
    has_proposals = bool(question.record.texts("suggestions"))
    question.record.constraints["checklist"] = is_stated or not has_proposals
    question.record.description = (
        "More could be said of every object; state another invariant if it is meant to hold."
        if is_stated
        else "No invariant says what holds for every object; add an `inv:` line."
    )
    return [question] if has_proposals or not is_stated else []


def is_drafted(question: Question) -> bool:
    """Whether a draft can have this hole. Spec drift and a plan's holes come from other sessions."""
    return not (
        question.found and (question.code == spec_drift.RULE.code or question.found.rule.is_outside_spec)
    )


def joined(first: Sequence[Question], more: Sequence[Question]) -> list[Question]:
    """Merge two lists of holes, without those of `more` that repeat a topic, most urgent first."""
    topics, names = (
        {(question.code, question.subject) for question in first},
        {question.identifier for question in first},
    )
    new = [
        question
        for question in more
        if (question.code, question.subject) not in topics and question.identifier not in names
    ]
    return sorted([*first, *new], key=lambda question: priority_of(question.record))


def batched(found: Sequence[Question]) -> list[Question]:
    """Merge the findings of medium severity into one hole, in the place of the first."""
    members = [question for question in found if question.identifier.startswith(ir.BATCH)]
    if not any(member.found for member in members):
        return list(found)
    evidence = [cited for member in members for cited in member.evidence]
    batch = Question(
        ir.batch([member.record for member in members]), members[0].digest, evidence, members=members
    )
    return [
        batch if question is members[0] else question for question in found if question not in members[1:]
    ]


def with_waits(holes: Sequence[Question]) -> list[ir.IRHole]:
    """The IR records of the open holes, with `depends_on` set for those that liftls found."""
    codes = [(question.identifier, question.code) for question in holes]
    records = []
    for question in holes:
        record = question.record.model_copy(deep=True)
        if "checklist" in record.constraints:
            # The hole of an exception that the code already raises does not wait on the preconditions.
            earlier = (
                ()
                if question.code == "undocumented-exception" and question.subject
                else _WAITS_ON.get(question.code, ())
            )
            record.constraints["depends_on"] = [name for name, code in codes if code in earlier]
        records.append(record)
    return records


def _is_answered(hole: ir.IRHole, clauses: Clauses) -> bool:
    """Whether an imported hole asks for a type that the draft now has."""
    topics = {
        "missing-parameter-type": Topic("type", subject_of(hole)),
        "missing-return-type": Topic("returns"),
    }
    return clauses.get(topics.get(code_of(hole), Topic("parameters", "none")), "Any") != "Any"


def _detected(
    subject: Subject, preview: Preview, spec: ir.Spec, state: State, clauses: Clauses
) -> list[Question]:
    version, evidence = preview.version, spec.metadata.evidence
    found, answered = [], {decision.hole for decision in state.decisions if decision.action == "fill"}
    for hole in version.holes:
        # A stub's body is a placeholder, but its guards are real.
        if subject.has_source or (
            hole.rule.code == "undocumented-exception" and hole.subject == "ValueError"
        ):
            record = (question := _of_hole(subject, version, hole)).record
            record.constraints["evidence_ids"] += [
                id_ for id_, name in state.merged.items() if name == hole.identifier
            ]
            # An exception that is left after an answer about others is a new question.
            if hole.rule.code == "undocumented-exception" and hole.identifier in answered:
                record.identifier = hole.full_name
            found.append(question)
    # If there is source, liftls's own findings are detected again and not imported.
    imported = [
        cited
        for cited in evidence
        if not (subject.has_source and cited.is_ours) and str(cited.id) not in state.merged
    ]
    if not subject.has_source:
        lost = {
            topic
            for step in preview.stuck
            if step.kind in ("type", "returns") and step.difference
            for topic in step.difference.topics
        }
        usable = {topic: text for topic, text in clauses.items() if topic not in lost}
        enabled = version.analysis.context.enabled
        holes = without_source.checklist(spec.signature, usable, patching.origins(spec))
        found += [asked(hole) for hole in holes if code_of(hole) in enabled]
    found += map(asked, without_source.findings(imported))
    _suggest(subject, preview, found, state, without_source.observed(imported))
    return found


def _suggest(
    subject: Subject, preview: Preview, found: list[Question], state: State, observed: dict[str, str]
) -> None:
    """Suggest again the fills that were undone in the source, and the invariants that a tracer saw."""
    for question in found:
        again = [
            d.value
            for d in reversed(state.withdrawn)
            if d.value and (d.code, d.subject) == (question.code, question.subject)
        ]
        question.record.constraints["suggestions"] = list(
            dict.fromkeys(question.record.texts("suggestions") + again)
        )
    if not observed:
        return
    with subject.context_of(preview.version) as ctx:
        for text, evidence_id in observed.items():
            role = "postcondition" if mentions_result(ctx, text) else "precondition"
            for question in (
                question for question in found if question.code == f"missing-{role}" and question.is_checklist
            ):
                with suppress(Unfit):
                    question.record.constraints["suggestions"].append(condition(ctx, text, role).text)
                    question.record.constraints["evidence_ids"].append(evidence_id)
                    question.record.constraints["evidence_id"] = evidence_id


def changes(preview: Preview, clauses: Clauses) -> Iterator[Question]:
    for change in differences(clauses, preview.version.clauses):
        message = f"The code differs from the draft: {change.sentence()}."
        for step, reason in preview.stuck.items():
            if (
                step.difference
                and step.difference.topics & change.topics
                and step.difference.fits(preview.version.clauses)
            ):
                message += f" The draft's cannot be written, since {reason.rstrip('?')}."
        value = change.after if change.after and change.after != UNDOCUMENTED else ACCEPT
        rule = replace(spec_drift.RULE, kind=change.section)
        record = ir.hole(rule, f"{rule.identifier}_{change.label}", change.label, message, (), [value])
        record.constraints |= {"change": change.change, "before": change.before, "after": change.after}
        yield Question(record, change.digest, change=change)


def _conflicts(solved: Consistency) -> Iterator[Question]:
    if solved.conflict:
        rule, texts = conflicting_spec.RULE, [condition.text for condition in solved.conflict]
        identifier, drops = f"{rule.identifier}_{solved.name}", [DROP + text for text in reversed(texts)]
        record = ir.hole(rule, identifier, solved.name, f"{contradiction(texts)}.", (), drops)
        yield replace(asked(record), conflict=[condition.topic for condition in solved.conflict])


def _weaknesses(solved: Consistency, clauses: Clauses, taken: set[str]) -> Iterator[Question]:
    rule = weak_invariant.RULE
    plain = without_source.always_true(clauses) if rule.identifier in taken else {}
    found = [weak for weak in solved.weak if weak.condition.topic not in plain]
    for weak in found:
        is_alone = len(found) == 1 and rule.identifier not in taken
        identifier = rule.identifier if is_alone else f"{rule.identifier}_{weak.name}"
        message = f"{redundancy(weak)}, so it checks nothing; state a real condition, or drop it."
        drop = DROP + weak.condition.text
        record = ir.hole(rule, identifier, weak.name, message, (), [drop], weak.comes_first)
        yield replace(asked(record), weak=weak.condition.topic)
