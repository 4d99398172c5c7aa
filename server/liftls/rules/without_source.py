"""The rules as they apply to an IR alone: to its clauses, and to the evidence that other tools gave it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from liftls.analyses.specs.documentation import gives_reason, speaks_of_failure
from liftls.data import ir
from liftls.data.clauses import CHECKED, Clauses, Topic
from liftls.data.hole import Priority, Rule
from liftls.models.library import library, words
from liftls.rules.completeness import (
    missing_parameter_type,
    missing_postcondition,
    missing_precondition,
    missing_rationale,
    missing_return_type,
    vague_intent,
)
from liftls.rules.documentation import missing_example, undocumented_parameter
from liftls.rules.errors import unclosed_resource, undocumented_exception
from liftls.rules.quality import weak_invariant
from liftls.rules.questions import listed
from liftls.semantic.symbols import fresh
from liftls.syntax.facts import RESULT
from liftls.syntax.lowering.contracts import parse_expression

_CRITICAL = Rule(
    "imported-finding", "security", "security_critical", "SecurityFix", "assertion", Priority.CRITICAL
)
_HIGH = replace(_CRITICAL, identifier="security_high", type_hint="SecurityAssertion", priority=Priority.HIGH)
_MEDIUM = replace(
    _CRITICAL,
    identifier="security_medium_batch",
    type_hint="SecurityReview",
    kind="intent",
    priority=Priority.MEDIUM,
)
# With SARIF's levels, which some tools pass on as the severity.
_BY_SEVERITY = {
    "critical": _CRITICAL,
    "high": _HIGH,
    "error": _HIGH,
    "medium": _MEDIUM,
    "moderate": _MEDIUM,
    "warning": _MEDIUM,
}


def findings(evidence: Sequence[ir.IREvidence]) -> Iterator[ir.IRHole]:
    """A hole for each critical or high finding, one for all medium ones, and one for trivial invariants."""
    medium, trivial = [], []
    taken: set[str] = set()
    for item in evidence:
        rule = _BY_SEVERITY.get(str(item.detail("severity")).strip().lower())
        if item.analysis.lower() == "daikon":
            trivial += [item] if _is_trivial(item) else []
        elif rule is _MEDIUM:
            medium.append(item)
        elif rule and not (item.detail("step_of") or item.detail("confirms")):
            taken.add(subject := fresh(str(item.id), taken))
            hole = ir.hole(
                rule, f"{rule.identifier}_{subject}", subject, _told(item), [str(item.id)], _remedies(item)
            )
            hole.constraints |= {key: item.detail(key) for key in ("cwe", "remediation") if item.detail(key)}
            yield hole
    if medium:
        message = f"Review the findings of medium severity: {' '.join(map(_told, medium))}"
        yield ir.hole(_MEDIUM, _MEDIUM.identifier, "", message, [str(item.id) for item in medium])
    if trivial:
        seen = listed(_predicate(item) for item in trivial)
        message = f"{seen} always held, which says nothing; state a real condition."
        yield _hole(weak_invariant.RULE, message, [str(item.id) for item in trivial], is_checklist=False)


def _is_trivial(evidence: ir.IREvidence) -> bool:
    tags = evidence.detail("tags")
    return tags == "trivial" or (isinstance(tags, list) and "trivial" in tags)


def _predicate(evidence: ir.IREvidence) -> str:
    return str(evidence.detail("predicate") or evidence.message or evidence.id)


def observed(evidence: Sequence[ir.IREvidence]) -> dict[str, str]:
    """The invariants that a tracer saw, with the id of the evidence for each."""
    return {
        _predicate(item): str(item.id)
        for item in evidence
        if item.analysis.lower() == "daikon" and not _is_trivial(item)
    }


def cwe_of(evidence: ir.IREvidence) -> int | None:
    found = re.search(r"\d{1,5}", str(evidence.detail("cwe") or ""))
    return int(found[0]) if found else None


def _told(evidence: ir.IREvidence) -> str:
    where = f" at {evidence.location}" if isinstance(evidence.location, str) else ""
    return f"{evidence.analysis} reports{where}: {(evidence.message or 'a flaw').rstrip('.')}."


def _remedies(evidence: ir.IREvidence) -> list[str]:
    given = [
        text
        for key in ("suggested_assertion", "remediation")
        if isinstance(text := evidence.detail(key), str)
    ]
    known = [remedy.text for remedy in library().remedy if cwe_of(evidence) in remedy.cwes]
    return [*given, *known] or [
        f"Input must be validated so that this cannot happen: {evidence.message or evidence.id}."
    ]


def checklist(signature: ir.Signature, clauses: Clauses, origins: Mapping[Topic, str]) -> Iterator[ir.IRHole]:
    """What the clauses leave unsaid. `origins` has the id of the evidence for a clause."""

    def texts(*kinds: str) -> dict[Topic, str]:
        return {topic: text for topic, text in clauses.items() if topic.kind in kinds}

    params = [
        parameter
        for n, parameter in enumerate(signature.parameters)
        if n or parameter.name not in ("self", "cls")
    ]
    summary, result = clauses.get(Topic("summary"), ""), clauses.get(Topic("returns"))
    if params and not texts("precondition", "requires"):
        yield _hole(missing_precondition.RULE, "No precondition says which arguments are valid.")
    if result not in ("None", "NoReturn", "void") and not texts("postcondition", "ensures"):
        yield _hole(missing_postcondition.RULE, "No postcondition says what holds for the result.")
    if not texts("raises", "failure") and not any(map(speaks_of_failure, texts("effect").values())):
        yield _hole(undocumented_exception.RULE, "Nothing says whether or how the function can fail.")
    if held := _unreleased(texts("effect")):
        message = f"It {' and '.join(held.values())}, and no effect releases that."
        yield _hole(
            unclosed_resource.RULE, message, [origins[t] for t in held if t in origins], is_checklist=False
        )
    typed = [(param.name, f"`{param.name}`", Topic("type", param.name)) for param in params]
    for subject, what, topic in (*typed, ("", "The result", Topic("returns"))):
        hint = clauses.get(topic)
        if hint is None or hint.lower() in ("any", "typing.any"):
            rule = missing_parameter_type.RULE if subject else missing_return_type.RULE
            message = f"{what} has {'the type `Any`; give it a more precise one' if hint else 'no type'}."
            yield _hole(rule, message, subject=subject, is_checklist=hint is not None)
    if weak := always_true(clauses):
        message = f"{listed(weak.values())} is always true, so it checks nothing; state a real condition."
        yield _hole(
            weak_invariant.RULE, message, [origins[t] for t in weak if t in origins], is_checklist=False
        )
    if len(summary.split()) < vague_intent.MIN_WORDS:
        fault = "The summary has fewer than five words" if summary else "There is no summary"
        yield _hole(vague_intent.RULE, f"{fault}; say what the function does.")
    if not texts("rationale") and not gives_reason(summary):
        yield _hole(missing_rationale.RULE, "Nothing says why the function exists.")
    described = {param.name: clauses.get(Topic("description", param.name), "") for param in params}
    if thin := [name for name, text in described.items() if len(text) < undocumented_parameter.MIN_LENGTH]:
        yield _hole(undocumented_parameter.RULE, f"The spec says little or nothing about {listed(thin)}.")
    if not texts("example"):
        yield _hole(missing_example.RULE, "The spec shows no example; add a call with its result.")


def always_true(clauses: Clauses) -> dict[Topic, str]:
    tests = {topic: parse_expression(text) for topic, text in clauses.items() if topic.kind in CHECKED}
    types = {
        topic.name or RESULT: text for topic, text in clauses.items() if topic.kind in ("type", "returns")
    }
    return {
        topic: clauses[topic]
        for topic, test in tests.items()
        if test and weak_invariant.always_true(test, types)
    }


def _unreleased(effects: Mapping[Topic, str]) -> dict[Topic, str]:
    def said(text: str) -> set[str]:
        affirmed = re.sub(r"\b(?:never|not|without|no)(?: \w+)? \w+|n't \w+", "", text.lower())
        return set(re.findall(r"[a-z]+", affirmed))

    def kinds(text: str) -> set[str]:
        return {word.removesuffix("s") for word in said(text)} & {*words("resources"), "file"}

    def acquires(text: str) -> bool:
        return bool(
            said(text) & words("acquiring") or (said(text) & words("making") and kinds(text) - {"file"})
        )

    # A release that names no kind of resource may be of any.
    released = [kinds(text) - {"handle"} for text in effects.values() if said(text) & words("releasing")]
    return {
        topic: text[0].lower() + text[1:].rstrip(".")
        for topic, text in effects.items()
        if acquires(text) and not any(not kind or not kinds(text) or kind & kinds(text) for kind in released)
    }


def _hole(
    rule: Rule, message: str, evidence_ids: Sequence[str] = (), subject: str = "", is_checklist: bool = True
) -> ir.IRHole:
    identifier = f"{rule.identifier}_{subject}" if subject else rule.identifier
    return ir.hole(rule, identifier, subject, message, evidence_ids, (), is_checklist)
