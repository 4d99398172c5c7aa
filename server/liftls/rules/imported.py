"""Another tool reports a flaw that no rule of liftls covers.

The finding comes from a SARIF file, named by `--sarif` or the setting `sarif`. One whose CWE is that
of a rule takes that rule's code instead, and joins that rule's hole if there is one at its place.
Findings of low severity are reported only by the strict profile.

A finding is marked stale if its code has changed since the tool ran. Run the tool again to settle it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from liftls.data.hole import Evidence, Hole, Rule, digest
from liftls.data.imported import Claim, Placed
from liftls.errors import sentence
from liftls.models.library import library
from liftls.rules.security.findings import critical, high, medium
from liftls.semantic.context import FunctionContext
from liftls.source.lines import line_end, line_start
from liftls.syntax import nodes
from liftls.syntax.facts import Place

RULE = replace(high("imported-finding", 0), cwe=None)
SECRET_RULE = "hardcoded-secret"
_BY_GRAVITY = {"critical": critical, "high": high, "medium": medium, "low": medium}
_STALE = "stale: the code has changed since"
_QUOTED = re.compile(r"""(['"]).*\1""")


def joined(
    ctx: FunctionContext,
    holes: list[Hole],
    findings: Sequence[Placed],
    rules: Iterable[Rule],
    enabled: Collection[str],
) -> list[Hole]:
    """Our own holes with what other tools add to them, and a hole for each other finding."""
    by_cwe = {cwe: rule for rule in rules for cwe in (rule.cwe, *rule.other_cwes) if cwe}
    holes, seen = list(holes), Counter[str]()
    # The gravest finding at a place makes the hole, and the others join it.
    for finding in sorted(
        dict.fromkeys(findings), key=lambda finding: [*_BY_GRAVITY].index(finding.claim.gravity)
    ):
        matches = [by_cwe[cwe] for cwe in finding.claim.cwes if cwe in by_cwe]
        finding = _masked(ctx, finding, any(rule.code == SECRET_RULE for rule in matches))
        same = _same_flaw(ctx, holes, finding.place, {rule.code for rule in matches})
        if same is not None:
            holes[same] = _confirmed(holes[same], finding)
        elif (rule := _rule_for(finding.claim, matches)).code in enabled:
            holes.append(_hole(rule, _subject(ctx, finding, seen), finding))
    return holes


def _rule_for(claim: Claim, matches: Sequence[Rule]) -> Rule:
    name, cwe = (matches[0].code, matches[0].cwe) if matches else (RULE.code, next(iter(claim.cwes), None))
    return replace(_BY_GRAVITY[claim.gravity](name, 0), cwe=cwe)


def _masked(ctx: FunctionContext, finding: Placed, is_secret: bool) -> Placed:
    """A finding's text with secrets starred, since some tools quote the secret that they found."""

    def masked(text: str) -> str:
        return ctx.scrub(_QUOTED.sub(r"\1***\1", text) if is_secret else text)

    claim = finding.claim._replace(message=masked(finding.claim.message))
    return finding._replace(claim=claim, steps=tuple((at, masked(say)) for at, say in finding.steps))


def _same_flaw(
    ctx: FunctionContext, holes: Sequence[Hole], place: Place, codes: Collection[str]
) -> int | None:
    """The index of the hole at a place, or else on its line, or else with a step there.

    The last is for tools that report a query where it is built, and not where it runs.
    """
    source = ctx.scope.source
    line = Place(place.key, line_start(source, place.start), line_end(source, place.start))
    alike = [(index, hole) for index, hole in enumerate(holes) if hole.rule.code in codes]
    own = [(index, hole) for index, hole in alike if not hole.is_imported]
    found = [index for index, hole in alike if _overlap(hole.place, place)]
    found += [index for index, hole in own if _overlap(hole.place, line)]
    found += [
        index for index, hole in own if any(_overlap(evidence.place, place) for evidence in hole.evidence)
    ]
    return next(iter(found), None)


def _overlap(first: Place, other: Place) -> bool:
    return first.key == other.key and first.start < other.end and other.start < first.end


def _confirmed(hole: Hole, finding: Placed) -> Hole:
    """A hole with another tool's finding as evidence. It keeps its digest, so a rejection still holds."""
    claim = finding.claim
    return replace(
        hole,
        evidence=tuple(dict.fromkeys((_evidence(finding), *hole.evidence))),
        strict_only=hole.strict_only and claim.gravity == "low",
        fixed_digest=hole.digest,
    )


def _subject(ctx: FunctionContext, finding: Placed, seen: Counter[str]) -> str:
    _, start, end = finding.place
    text = f"{finding.claim.tool} {finding.claim.rule} {''.join(ctx.text(nodes.Node(start, end)).split())}"
    seen[text] += 1
    return digest(text, str(seen[text]), length=8)


def _hole(rule: Rule, subject: str, finding: Placed) -> Hole:
    claim, remedies = finding.claim, [remedy.text for remedy in library().remedy if rule.cwe in remedy.cwes]
    evidence = _evidence(finding)
    steps = [
        Evidence(
            claim.tool,
            at if isinstance(at, Place) else finding.place,
            say or "the data passes here",
            claim=claim,
            is_step=True,
            far=None if isinstance(at, Place) else at,
        )
        for at, say in finding.steps
    ]
    return Hole(
        rule,
        subject,
        finding.place,
        claim.tool[0] + sentence(evidence.message)[1:],
        (*steps, evidence),
        confidence=0.3 if claim.is_stale else 0.7,
        strict_only=claim.gravity == "low",
        remediation=next(iter(remedies), f"Follow the advice of {claim.tool} for {claim.rule or 'it'}."),
        suggested_assertion=next(iter(remedies), None),
        fixed_digest=digest(rule.code, subject),
    )


def _evidence(finding: Placed) -> Evidence:
    claim = finding.claim
    who = " ".join(filter(None, [claim.tool, claim.rule, (f"({_STALE})" if claim.is_stale else "")]))
    return Evidence(claim.tool, finding.place, f"{who}: {claim.message}", claim=claim)
