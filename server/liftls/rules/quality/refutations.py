"""Conditions that the code itself contradicts, and those that cannot be read at all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from liftls.analyses.specs.extraction import assertion_of
from liftls.analyses.specs.invariants import written_in
from liftls.analyses.specs.restating import changes_for
from liftls.data.clauses import ClauseKind, Difference
from liftls.data.hole import Evidence, Fill, Hole, Rule, digest
from liftls.data.verdicts import BrokenCall, Example, FailingCall, Findings, Verdict
from liftls.errors import Unfit
from liftls.rules.completeness.borrowing import stating
from liftls.rules.questions import listed
from liftls.semantic.context import FunctionContext, conjunction
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.verify.jobs import findings_of
from liftls.verify.stated import malformation

_ADVICE = "correct the code or the clause, or add a precondition."
_CALL_ADVICE = "correct the code, or add a precondition."


class Counterexample(NamedTuple):
    """A failing call, and the clauses that it breaks. It has none if the function promises nothing."""

    example: Example
    clauses: tuple[str, ...]


def malformed(ctx: FunctionContext, rule: Rule) -> Iterator[Hole]:
    for clause in written_in(ctx):
        if fault := malformation(ctx, clause):
            span = nodes.Node(clause.start, clause.end)
            message = f"The {clause.role} {ctx.quote(span)} {fault}; correct it."
            evidence = ctx.evidence(span, f"{ctx.quote(span)} {fault}")
            yield Hole(
                rule, digest("malformed", ctx.text(span), length=6), ctx.place(span), message, (evidence,)
            )


def conflicts(ctx: FunctionContext, rule: Rule) -> Iterator[Hole]:
    found = findings_of(ctx)
    if found and not role(ctx.db, ctx.key).is_test:
        yield from (_refuted(ctx, rule, *pair) for pair in _by_call(found.verdicts).items())
        yield from (_broken(ctx, rule, call) for call in found.broken_calls)
        yield from (_failing(ctx, rule, *pair) for pair in _unreported(ctx, found).items())


def counterexamples(ctx: FunctionContext, found: Findings) -> dict[str, Counterexample]:
    """The calls of which a regression test can be made, by the subject of their holes."""
    refuted = {
        subject: Counterexample(group[0].counterexample, tuple(verdict.clause for verdict in group))
        for subject, group in _by_call(found.verdicts).items()
        if group[0].counterexample
    }
    return refuted | {
        subject: Counterexample(failing.example, ())
        for subject, failing in _unreported(ctx, found).items()
        if not _demand(ctx, failing)
    }


def _by_call(verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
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
    """Whether a call that meets the preconditions goes wrong, so that another may close the hole."""
    return hole.message.endswith((_ADVICE, _CALL_ADVICE))


def _refuted(ctx: FunctionContext, rule: Rule, subject: str, group: Sequence[Verdict]) -> Hole:
    name, texts = ctx.place(ctx.function.name), list(dict.fromkeys(verdict.clause for verdict in group))
    reasons = list(dict.fromkeys(ctx.scrub(verdict.reason) for verdict in group))
    evidence = (
        *(ctx.evidence(nodes.Node(*verdict.span), _stated(verdict)) for verdict in group),
        *(Evidence("solver", name, reason) for reason in reasons),
    )
    message = f"{listed(texts)} {'does' if len(texts) == 1 else 'do'} not hold, since {reasons[0]}; {_ADVICE}"
    own = [verdict.clause for verdict in group if verdict.role == "postcondition"]
    fills = () if ctx.is_sketch else (*_preconditions(ctx, group), *_drops(ctx, "postcondition", own))
    example = group[0].counterexample
    return Hole(
        rule, subject, name, message, evidence, fills, strict_only=bool(example and example.is_extreme)
    )


def _stated(verdict: Verdict) -> str:
    return f"the {verdict.role}{f' of `{verdict.origin}`' if verdict.origin else ''} is `{verdict.clause}`"


def _preconditions(ctx: FunctionContext, group: Sequence[Verdict | FailingCall]) -> Iterator[Fill]:
    """One fill that rules the failure out for all the clauses for which the solver found a way."""
    if texts := list(dict.fromkeys(verdict.precondition for verdict in group if verdict.precondition)):
        text = conjunction(texts)
        with suppress(Unfit):
            changes = tuple(stating(ctx, "precondition", text))
            caveat = "It refuses some calls that work today, and the fault may lie in the code."
            yield Fill(f"Require `{text}`", text, changes, 0.7, caveat)


def _drops(ctx: FunctionContext, kind: ClauseKind, texts: Iterable[str]) -> Iterator[Fill]:
    for text in texts:
        with suppress(Unfit):
            changes = tuple(changes_for(ctx, Difference(kind, "", text, None)))
            caveat = "The fault may lie in the code."
            yield Fill(f"Drop the {kind} `{text}`", f"drop {text}", changes, 0.3, caveat)


def _broken(ctx: FunctionContext, rule: Rule, broken: BrokenCall) -> Hole:
    call = nodes.Node(*broken.span)
    demand = f"`{broken.callee}` requires `{broken.clause}`"
    evidence = Evidence(
        "solver", ctx.place(call), f"{demand}, and {ctx.quote(call)} never meets its preconditions"
    )
    message = f"{ctx.quote(call)} always breaks a precondition: {demand}; pass other arguments."
    return Hole(rule, digest("call", ctx.text(call), length=6), ctx.place(call), message, (evidence,))


def _unreported(ctx: FunctionContext, found: Findings) -> dict[str, FailingCall]:
    """The failing calls that no other hole speaks of, by the subject of their own."""

    def is_reported(failing: FailingCall) -> bool:
        start, end = failing.span
        # A loop over `None` fails at the loop, while the crash is shown at what it loops over.
        return any(broken.span == failing.span for broken in found.broken_calls) or any(
            crash.span[0] < end and start < crash.span[1] and f"`{crash.exception}`" in failing.reason
            for crash in found.crashes
        )

    return {
        digest("failing", ctx.text(nodes.Node(*failing.span)), length=6): failing
        for failing in found.failing_calls
        if not is_reported(failing)
    }


def _demand(ctx: FunctionContext, failing: FailingCall) -> str | None:
    """The precondition by which an override refuses a call that its base admits, if that is the fault."""
    written = (c for c in ctx.scope.clauses if c.role == "precondition" and c.form not in ("guard", "assert"))
    return next((assertion_of(ctx, c).predicate for c in written if (c.start, c.end) == failing.span), None)


def _failing(ctx: FunctionContext, rule: Rule, subject: str, failing: FailingCall) -> Hole:
    place, reason = ctx.place(nodes.Node(*failing.span)), ctx.scrub(failing.reason)
    if demand := _demand(ctx, failing):
        message = f"{reason}; weaken this precondition, or state it in the base class."
        fills = _drops(ctx, "precondition", [demand])
    else:
        message = f"A valid call fails here: {reason}; {_CALL_ADVICE}"
        fills = _preconditions(ctx, [failing])
    evidence = (Evidence("solver", place, reason),)
    offered = () if ctx.is_sketch else tuple(fills)
    return Hole(rule, subject, place, message, evidence, offered, strict_only=failing.example.is_extreme)
