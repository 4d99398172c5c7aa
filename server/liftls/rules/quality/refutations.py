"""Conditions that the code itself contradicts, and those that cannot be read at all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from liftls.analyses.specs.restating import changes_for
from liftls.data.clauses import Difference
from liftls.data.hole import Evidence, Fill, Hole, Rule, digest
from liftls.data.verdicts import BrokenCall, Verdict
from liftls.errors import Unfit
from liftls.rules.completeness.borrowing import stating
from liftls.rules.questions import listed
from liftls.semantic.context import FunctionContext, conjunction
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.verify.jobs import findings_of
from liftls.verify.stated import malformation

_ADVICE = "correct the code or the clause, or add a precondition."


def conflicts(ctx: FunctionContext, rule: Rule) -> Iterator[Hole]:
    for clause in ctx.scope.clauses:
        if fault := malformation(ctx, clause):
            span = nodes.Node(clause.start, clause.end)
            message = f"The {clause.role} {ctx.quote(span)} {fault}; correct it."
            evidence = ctx.evidence(span, f"{ctx.quote(span)} {fault}")
            yield Hole(
                rule, digest("malformed", ctx.text(span), length=6), ctx.place(span), message, (evidence,)
            )
    found = findings_of(ctx)
    if found and not role(ctx.db, ctx.key).is_test:
        yield from (_refuted(ctx, rule, *pair) for pair in failing_calls(found.verdicts).items())
        yield from (_broken(ctx, rule, call) for call in found.broken_calls)


def failing_calls(verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
    """The refuted verdicts, in a group for each failing call, by the subject of its hole."""
    groups: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        if verdict.status == "refuted":
            call = verdict.counterexample.text if verdict.counterexample else verdict.clause
            groups.setdefault(call, []).append(verdict)
    return {
        digest("refuted", *(verdict.clause for verdict in group), length=6): group
        for group in groups.values()
    }


def is_refutation(hole: Hole) -> bool:
    """Whether a call breaks a postcondition or an invariant, so that a precondition may close the hole."""
    return hole.message.endswith(_ADVICE)


def _refuted(ctx: FunctionContext, rule: Rule, subject: str, group: Sequence[Verdict]) -> Hole:
    name, texts = ctx.place(ctx.function.name), list(dict.fromkeys(verdict.clause for verdict in group))
    reasons = list(dict.fromkeys(ctx.scrub(verdict.reason) for verdict in group))
    evidence = (
        *(ctx.evidence(nodes.Node(*verdict.span), _stated(verdict)) for verdict in group),
        *(Evidence("solver", name, reason) for reason in reasons),
    )
    message = f"{listed(texts)} {'does' if len(texts) == 1 else 'do'} not hold, since {reasons[0]}; {_ADVICE}"
    fills = () if ctx.is_sketch else (*_preconditions(ctx, group), *_drops(ctx, group))
    example = group[0].counterexample
    return Hole(
        rule, subject, name, message, evidence, fills, strict_only=bool(example and example.is_extreme)
    )


def _stated(verdict: Verdict) -> str:
    return f"the {verdict.role}{f' of `{verdict.origin}`' if verdict.origin else ''} is `{verdict.clause}`"


def _preconditions(ctx: FunctionContext, group: Sequence[Verdict]) -> Iterator[Fill]:
    """One fill that rules the failure out for all the clauses for which the solver found a way."""
    if texts := list(dict.fromkeys(verdict.precondition for verdict in group if verdict.precondition)):
        text = conjunction(texts)
        with suppress(Unfit):
            changes = tuple(stating(ctx, "precondition", text))
            caveat = "It refuses some calls that work today, and the fault may lie in the code."
            yield Fill(f"Require `{text}`", text, changes, 0.7, caveat)


def _drops(ctx: FunctionContext, group: Sequence[Verdict]) -> Iterator[Fill]:
    for text in (verdict.clause for verdict in group if verdict.role == "postcondition"):
        with suppress(Unfit):
            changes = tuple(changes_for(ctx, Difference("postcondition", "", text, None)))
            caveat = "The fault may lie in the code."
            yield Fill(f"Drop the postcondition `{text}`", f"drop {text}", changes, 0.3, caveat)


def _broken(ctx: FunctionContext, rule: Rule, broken: BrokenCall) -> Hole:
    call = nodes.Node(*broken.span)
    demand = f"`{broken.callee}` requires `{broken.clause}`"
    evidence = Evidence(
        "solver", ctx.place(call), f"{demand}, and {ctx.quote(call)} never meets its preconditions"
    )
    message = f"{ctx.quote(call)} always breaks a precondition: {demand}; pass other arguments."
    return Hole(rule, digest("call", ctx.text(call), length=6), ctx.place(call), message, (evidence,))
