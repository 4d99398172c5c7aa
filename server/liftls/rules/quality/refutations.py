"""Conditions that the code itself contradicts, and those that cannot be read at all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from liftls.analyses.specs.restating import changes_for
from liftls.data.clauses import Difference
from liftls.data.hole import Evidence, Fill, Hole, Rule, digest
from liftls.data.verdicts import BrokenCall, Verdict
from liftls.errors import Unfit
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.verify.jobs import findings_of
from liftls.verify.stated import malformation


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
        yield from (_refuted(ctx, rule, verdict) for verdict in found.verdicts if verdict.status == "refuted")
        yield from (_broken(ctx, rule, call) for call in found.broken_calls)


def _refuted(ctx: FunctionContext, rule: Rule, verdict: Verdict) -> Hole:
    text, reason = verdict.clause, ctx.scrub(verdict.reason)
    evidence = (
        ctx.evidence(nodes.Node(*verdict.span), f"the postcondition is `{text}`"),
        Evidence("solver", ctx.place(ctx.function.name), reason),
    )
    fills = []
    with suppress(Unfit):
        changes = tuple(changes_for(ctx, Difference("postcondition", "", text, None)))
        fills.append(
            Fill(
                f"Drop the postcondition `{text}`",
                f"drop {text}",
                changes,
                0.3,
                "The fault may lie in the code.",
            )
        )
    message = (
        f"`{text}` does not hold, since {reason}; correct the code or the clause, or add a precondition."
    )
    return Hole(
        rule,
        digest("refuted", text, length=6),
        ctx.place(ctx.function.name),
        message,
        evidence,
        tuple(fills),
    )


def _broken(ctx: FunctionContext, rule: Rule, broken: BrokenCall) -> Hole:
    call = nodes.Node(*broken.span)
    demand = f"`{broken.callee}` requires `{broken.clause}`"
    evidence = Evidence(
        "solver", ctx.place(call), f"{demand}, and {ctx.quote(call)} never meets its preconditions"
    )
    message = f"{ctx.quote(call)} always breaks a precondition: {demand}; pass other arguments."
    return Hole(rule, digest("call", ctx.text(call), length=6), ctx.place(call), message, (evidence,))
