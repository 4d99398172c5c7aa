"""Put a candidate through the checks, cheapest first, and stop at the first that refutes it."""

from __future__ import annotations

import builtins
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from liftls.data.hole import Evidence
from liftls.data.verdicts import Verdict as Proof
from liftls.errors import Unfit
from liftls.investigate.checks import conditions, prose, types
from liftls.investigate.checks.attempts import Attempt, OpenHole, weighed
from liftls.investigate.hypotheses import Candidate, Check, CheckFinding, Hypothesis, Stage, Verdict
from liftls.rules.quality.inconsistency import contradiction
from liftls.session import proofs
from liftls.session.drafts.subjects import FunctionVersion
from liftls.session.questions import Question
from liftls.syntax import nodes
from liftls.workspace import solving

# The types of hole whose value is prose, which only a reader can judge.
PROSE = ("IntentDescription", "IntentRationale", "Documentation", "ErrorSpecification")
IMPLEMENTATION = "Implementation"
TYPES = ("missing-parameter-type", "missing-return-type")


def candidates(case: OpenHole) -> list[Candidate]:
    return [*case.suggestions(), *(types.further(case) if case.question.code in TYPES else ())]


def examined(case: OpenHole, candidate: Candidate) -> Hypothesis:
    checks = []
    for stage, finding in _findings(case, candidate):
        checks.append(
            Check(stage, finding.stance, finding.note, case.located(finding.evidence), finding.leads)
        )
        if finding.stance == "refutes":
            break
    return Hypothesis(case.question.full_name, candidate, checks, _verdict(case, candidate, checks))


def _verdict(case: OpenHole, candidate: Candidate, checks: Sequence[Check]) -> Verdict:
    stances, kind = {check.stage: check.stance for check in checks}, case.question.record.type_hint
    if "refutes" in stances.values():
        return "refuted"
    if kind == IMPLEMENTATION:
        return (
            "valid"
            if "solver" not in stances
            else "confirmed"
            if stances["solver"] == "supports"
            else "undecided"
        )
    # Prose that suits a similar function may not suit this one.
    is_shown = any(check.stance == "supports" and check.stage != "similar code" for check in checks)
    if kind in PROSE and not (is_shown and _is_suggested(case, candidate)):
        return "valid"
    return "confirmed" if "supports" in stances.values() else "undecided"


def _is_suggested(case: OpenHole, candidate: Candidate) -> bool:
    return candidate.value in case.question.record.texts("suggestions")


def _findings(case: OpenHole, candidate: Candidate) -> Iterator[tuple[Stage, CheckFinding]]:
    try:
        attempt = case.attempt(candidate)
    except Unfit as error:
        yield "body", CheckFinding("refutes", "it is no valid fill", [case.at_hole(str(error))])
        return
    if case.question.code in TYPES:
        yield from types.findings(attempt)
        return
    found = chain(
        _in_draft(attempt),
        prose.in_body(attempt),
        conditions.in_body(attempt),
        _closing(attempt),
    )
    yield "body", weighed(found, "it is a valid fill, and nothing in the body contradicts it")
    if finding := conditions.at_calls(attempt):
        yield "call sites", finding
    if finding := _lent(attempt, "calls"):
        yield "similar code", finding
    if finding := conditions.in_traces(attempt) or _lent(attempt, "trace"):
        yield "traces", finding
    if finding := _solved(attempt):
        yield "solver", finding


def _closing(attempt: Attempt) -> Iterator[CheckFinding]:
    """Check that the rules no longer report the hole after the fill, which a session does not."""
    case, hole = attempt.case, attempt.case.hole

    def is_alike(question: Question) -> bool:
        """Whether a hole is the same one. Fixing a flaw may uncover its rule's checklist hole instead."""
        is_plain = bool(hole and hole.is_backed and question.found and not question.found.is_backed)
        return question.code == case.question.code and not is_plain

    before, after = (
        [question for question in side.questions() if is_alike(question)]
        for side in (case.drafting, attempt.after)
    )
    if len(after) >= len(before) > 0:
        left = next((question for question in after if question.subject == case.question.subject), after[0])
        yield CheckFinding("refutes", "it leaves the hole open", [case.at_hole(left.record.description)])
    yield from _opening(attempt)
    if case.question.conflict or case.question.weak:
        yield CheckFinding(
            "supports", "it removes this", [case.at_hole(case.question.record.description, "solver")]
        )
    elif (
        hole
        and not hole.strict_only
        and hole.rule.code not in ("missing-postcondition", "missing-implementation")
    ):
        own = [cited for cited in hole.evidence if not cited.is_borrowed]
        yield CheckFinding(
            "supports", "with it, the rule no longer finds this", own[-3:] or [case.at_hole(hole.message)]
        )
    elif (
        hole
        and hole.rule.type_hint in (*PROSE, "ResourceManagement")
        and _is_suggested(case, attempt.candidate)
    ):
        yield from (
            CheckFinding("supports", "", [cited]) for cited in hole.evidence if cited.analysis == "static"
        )


def _opening(attempt: Attempt) -> Iterator[CheckFinding]:
    """Check that a fill opens no new hole. A new body must work for all that its contract allows."""
    is_body = attempt.case.question.record.type_hint == IMPLEMENTATION
    known = Counter(hole.rule.code for hole in attempt.case.version.holes if hole.is_backed)
    for hole in attempt.version.holes:
        is_crash = is_body and hole.rule.code == "missing-precondition" and hole.is_backed
        # A broken postcondition is left to the solver's check, which explains it better.
        is_flaw = (
            hole.rule.severity != "hint" and hole.rule.code != "conflicting-spec" and not hole.strict_only
        )
        known[hole.rule.code] -= 1
        if (is_flaw or is_crash) and known[hole.rule.code] < 0:
            calls = [cited.message for cited in hole.evidence if cited.analysis == "solver"]
            evidence = [attempt.case.at_hole(message) for message in (hole.message, *calls[:1])]
            yield CheckFinding("refutes", f"it brings a new hole, `{hole.rule.code}`", evidence)


def _in_draft(attempt: Attempt) -> Iterator[CheckFinding]:
    """Check a model's draft for the mistakes that a session would accept."""
    case, kind = attempt.case, attempt.case.question.record.type_hint
    if kind == IMPLEMENTATION:
        for text in attempt.added("precondition"):
            yield CheckFinding(
                "refutes", "it changes the contract", [case.at_hole(f"it demands `{text}` of the callers")]
            )
        with case.subject.context_of(attempt.version) as ctx:
            used = {name.id for statement in ctx.scope.after_checks for name in nodes.free_names(statement)}
            unknown = sorted(name for name in used if not (ctx.is_taken(name) or hasattr(builtins, name)))
        for name in unknown:
            yield CheckFinding(
                "refutes", "", [case.at_hole(f"`{name}` is not defined; import it within the body")]
            )
    elif attempt.candidate.is_draft:
        words = {*re.findall(r"\w+", case.version.analysis.text), *dir(builtins)}
        for name in re.findall(r"`([^\W\d]\w*)(?:\(\))?`", attempt.candidate.value):
            if name not in words:
                yield CheckFinding(
                    "refutes", "", [case.at_hole(f"it speaks of `{name}`, which is nowhere in the file")]
                )


def _lent(attempt: Attempt, analysis: str) -> CheckFinding | None:
    """The evidence that the rule cited for its own suggestion, from other functions or from traces."""
    hole, value = attempt.case.hole, attempt.candidate.value
    if not hole or not _is_suggested(attempt.case, attempt.candidate):
        return None
    cited = [
        cited
        for cited in hole.evidence
        if cited.analysis == analysis and (cited.is_borrowed or analysis == "trace")
    ]
    is_prose = hole.rule.type_hint in PROSE
    if not is_prose and not any(fill.is_borrowed for fill in hole.fills if fill.value == value):
        cited = [evidence for evidence in cited if value in evidence.message]
    return CheckFinding("supports" if is_prose else "agrees", "", cited[:3]) if cited else None


def _solved(attempt: Attempt) -> CheckFinding | None:
    case, kind = attempt.case, attempt.case.question.record.type_hint
    if (conflict := attempt.after.conflict()) and conflict != case.drafting.conflict():
        return CheckFinding("refutes", "", [case.at_hole(contradiction(conflict), "solver")])
    if kind in PROSE:
        return None
    new = attempt.stated("postcondition") if kind == IMPLEMENTATION else attempt.added("postcondition")
    earlier = (
        {verdict.clause: verdict.status for verdict in _proofs(case, case.version)}
        if kind != IMPLEMENTATION
        else {}
    )
    found = [
        _judged(case, verdict, kind)
        for verdict in _proofs(case, attempt.version)
        if _is_new_or_worse(verdict, earlier)
    ]
    if unproved := [finding for finding in found if finding.stance == "silent"]:
        return next((finding for finding in found if finding.stance == "refutes"), unproved[0])
    if found or new:
        return weighed(found, "it cannot read the condition")
    if not attempt.added("precondition"):
        return None
    failing = [cited for cited in case.hole.evidence if cited.analysis == "solver"] if case.hole else []
    return (
        CheckFinding("supports", "it rules out this call", failing)
        if failing
        else CheckFinding("silent", "it finds no conflict")
    )


def _is_new_or_worse(proof: Proof, earlier: Mapping[str, str]) -> bool:
    """Whether a verdict is on a new clause, or is worse than before the fill."""
    was = earlier.get(proof.clause)
    return was is None or (
        proof.status in ("refuted", "contradictory") and was not in ("refuted", proof.status)
    )


def _proofs(case: OpenHole, version: FunctionVersion) -> Sequence[Proof]:
    return [proof for job in proofs.jobs_in(case.subject, version) for proof in solving.run(job).verdicts]


def _judged(case: OpenHole, proof: Proof, kind: str) -> CheckFinding:
    def says(message: str) -> list[Evidence]:
        with case.context_of() as ctx:
            clauses = (
                clause
                for clause in ctx.scope.clauses
                if clause.role == "postcondition" and kind == IMPLEMENTATION
            )
            texts = {
                ctx.scope.source[clause.start : clause.end]: nodes.Node(clause.start, clause.end)
                for clause in clauses
            }
            span = next((node for text, node in texts.items() if proof.clause in text), ctx.function.name)
            return [Evidence("solver", ctx.place(span), ctx.scrub(message))]

    # Nobody has read a drafted body, so its proof may not take the code that it calls on trust.
    unseen = [phrase for phrase in proof.assumptions if "nothing that escapes" in phrase]
    if proof.status == "proved" and kind == IMPLEMENTATION and unseen:
        return CheckFinding("silent", f"`{proof.clause}` is not proved, unless {unseen[0]}")
    if proof.status == "proved":
        assumed = f", assuming that {'; '.join(proof.assumptions)}" if proof.assumptions else ""
        return CheckFinding("supports", "", says(f"`{proof.clause}` is proved: {proof.reason}{assumed}"))
    if proof.status == "unknown":
        return CheckFinding("silent", f"`{proof.clause}` is not proved, since {proof.reason}")
    # An exception refutes every postcondition alike. It calls for a precondition, or for another body.
    if kind == "AssertionList" and re.search(r"` raises `[\w.]+`$", proof.reason):
        return CheckFinding("silent", f"nothing can be proved while {proof.reason}")
    leads = conditions.weaker(proof.clause, {}) if kind == "AssertionList" else []
    return CheckFinding("refutes", f"that breaks `{proof.clause}`", says(proof.reason), leads)
