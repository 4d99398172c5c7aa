"""Make a session's first draft, from a function or from an IR."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from liftls.analyses.specs.conditions import condition, mentions_result
from liftls.data import ir
from liftls.data.clauses import UNDOCUMENTED, Clauses, Difference, clause_of, clauses_of, differences
from liftls.data.session import Decision, Draft, State, Step
from liftls.errors import Unfit
from liftls.rules import detectors, without_source
from liftls.semantic.context import FunctionContext
from liftls.session.drafts.drafting import Drafting
from liftls.session.drafts.subjects import Subject
from liftls.session.questions import code_of, priority_of
from liftls.workspace.reporting.records import evidence_records


def from_function(subject: Subject, rejections: Sequence[Decision]) -> Draft:
    """The first draft for a function. It inherits the `rejections` of the function's earlier session."""
    kept = [
        decision.model_copy(update={"version": 1})
        for decision in rejections
        if decision.action == "reject" and decision.code != "spec-drift"
    ]
    draft = Drafting(subject, subject.source.spec, State(decisions=kept)).finish({})
    return _described(draft, [cited.model_dump() for cited in draft.ir.metadata.evidence])


def from_ir(subject: Subject, spec: ir.Spec, evidence: list[Any], detect: bool) -> Draft:
    """The first draft for an imported IR. `evidence` is the IR's own, exactly as it was written."""
    carried = {hole.identifier: hole for hole in reversed(spec.holes())}
    state = State(detects=detect, carried=[*reversed(carried.values())])
    state.awaits_body = detect and not subject.has_source and spec.metadata.origin == "prompt"
    drafting = Drafting(subject, spec, state)
    intent = drafting.spec.intent
    for part in (*drafting.spec.sections(), *drafting.spec.signature.parameters):
        part.provenance = part.provenance or ir.provenance("import")
    intent.rationale_provenance = (
        intent.rationale_provenance or (intent.rationale and ir.provenance("import")) or None
    )
    attach(drafting)
    return _described(drafting.finish({}), evidence)


def attach(drafting: Drafting) -> None:
    """Reconcile an imported draft with its subject.

    What only the draft says becomes pending, and what only the code says joins the draft. Where
    they disagree, a `SpecChange` hole follows.
    """
    subject, spec, state = drafting.subject, drafting.spec, drafting.state
    source = subject.source
    state.pending = [step for step in state.pending if step.kind == "body"]
    if {param.name for param in spec.signature.parameters} <= {
        param.name for param in source.spec.signature.parameters
    }:
        drafting.adopt(Difference("parameters", "", None, None), source.spec)
    with subject.context_of(source) as ctx:
        for assertion in spec.assertions:
            _classify(ctx, assertion, source.clauses)
    _queue_what_the_code_lacks(drafting)
    if subject.has_source:
        _drop_holes_found_again(drafting)


def _queue_what_the_code_lacks(drafting: Drafting) -> None:
    subject, spec = drafting.subject, drafting.spec
    effects = {found[0]: effect for effect in spec.effects if (found := clause_of(effect))}
    notes = {
        found[0]: assertion.rationale for assertion in spec.assertions if (found := clause_of(assertion))
    }
    notes |= {topic: effect.exception for topic, effect in effects.items()}
    # An effect that was inferred from a body cannot be restored by documenting it.
    lifted = {topic for topic, effect in effects.items() if subject.has_source and _is_from_a_body(effect)}
    for change in differences(subject.source.clauses, clauses_of(spec)):
        is_new = change.same(change.before, None) and change.after not in (None, UNDOCUMENTED)
        if is_new and not change.topics & lifted:
            (topic,) = change.topics
            drafting.queue(Step.of(change, notes.get(topic)))
    for change in drafting.differences():
        if subject.has_source and change.same(change.before, None) and change.after is not None:
            drafting.adopt(change)
        elif change.before == UNDOCUMENTED and change.after is None and not change.topics & lifted:
            (topic,) = change.topics
            effects[topic].condition = ""
            drafting.queue(Step(kind="raises", name=change.name, after="", note=effects[topic].exception))


def _is_from_a_body(effect: ir.Effect) -> bool:
    origin = effect.provenance
    return isinstance(origin, dict) and origin.get("source") == "body" and effect.condition is None


def _classify(ctx: FunctionContext, assertion: ir.Assertion, stated: Clauses) -> None:
    """Find out whether an assertion is a condition that the function can check, or prose."""
    found = clause_of(assertion)
    if not found or found[0] in stated:
        return
    is_post = assertion.kind in ("postcondition", "post") or mentions_result(ctx, assertion.predicate)
    role = "postcondition" if is_post else "precondition"
    try:
        if assertion.kind == "invariant":
            raise Unfit
        text = condition(ctx, " ".join(assertion.predicate.split("\n")), role).text
    except Unfit:
        assertion.unchecked = True
    else:
        assertion.reads_as = text if text != assertion.predicate and not assertion.unchecked else None
    assertion.kind = role if assertion.kind in (None, "pre", "post") else assertion.kind


def _drop_holes_found_again(drafting: Drafting) -> None:
    """Drop the imported holes that liftls's own rules find again in the source."""
    state, source = drafting.state, drafting.subject.source
    if state.detects:
        state.carried = [
            hole for hole in state.carried if not (hole.text("code") and code_of(hole) in detectors())
        ]
    for hole in source.holes:
        for decision in state.decisions:
            if decision.digests and (decision.code, decision.subject) == (hole.rule.code, hole.subject):
                decision.digests.append(hole.digest)
        if hole.rule.cwe and state.detects:
            sink = evidence_records(source.analysis, hole, drafting.subject.shown)[-1]
            line = sink["location"].rpartition(":")[0]
            for cited in drafting.spec.metadata.evidence:
                is_here = f"{cited.location}:".removeprefix("./").startswith(f"{line}:")
                if is_here and not cited.is_ours and without_source.cwe_of(cited) == hole.rule.cwe:
                    state.merged[str(cited.id)] = hole.identifier


def _described(draft: Draft, evidence: list[Any]) -> Draft:
    about, holes = draft.ir.metadata, draft.open_holes()
    draft.metadata = {
        "reverse_analysis": {
            "source_file": about.source_path,
            "language": about.language,
            "evidence_counts": dict(Counter(cited.get("analysis", "unknown") for cited in evidence)),
        },
        "improvements_detected": {
            "total": len(holes),
            "by_priority": dict(Counter(priority_of(hole).name.lower() for hole in holes)),
        },
        "original_evidence": evidence,
    }
    return draft
