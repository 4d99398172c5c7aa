"""Fills from the invariants that held in traced calls."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from liftls.analyses.specs.conditions import condition
from liftls.data.choices import spelling
from liftls.data.hole import Fill, Hole
from liftls.errors import Unfit
from liftls.rules.completeness.borrowing import stating
from liftls.semantic.context import FunctionContext
from liftls.trace.calls import RESULT
from liftls.trace.evidence import cited, counts, observed, quoted, satisfies, written
from liftls.trace.invariants import Invariant
from liftls.trace.states import OLD
from liftls.trace.summary import Summary

_MOST = 4
_NUMERIC = re.compile(r"\b(?:int|float|Decimal|Fraction)\b")
# All are below what `fix --unsafe` takes: tests show what holds, but not what is meant to.
_CONFIDENCE = {"not-none": 0.3, "length": 0.4, "range": 0.6}
_RELATION = 0.7
_CAVEATS = {
    "precondition": "It held in the traced tests, and may refuse other calls that work today.",
    "postcondition": "It held in the traced tests, and may not hold for other arguments.",
}


def with_preconditions(ctx: FunctionContext, hole: Hole) -> Hole:
    """Traces raise no such hole, since tests cover only some of the valid arguments."""
    if not (summary := observed(ctx)):
        return hole
    if not hole.is_backed:
        return _offering(ctx, summary, hole, _invariants(summary, "precondition"))
    # What rules out a failure is known already, so the calls can only back it.
    accepted = [call for call in summary.kept if call.outcome != "raised"]
    evidence = []
    for fill in hole.fills[:1]:
        if accepted and all(satisfies(ctx, summary, fill.value, call) for call in accepted):
            evidence += [
                cited(ctx, ctx.function.name, _held(summary, invariant))
                for invariant in _invariants(summary, "precondition")
                if invariant.kind != "not-none" and _names(ctx, invariant.text) == _names(ctx, fill.value)
            ]
        raised = (call for call in summary.kept if call.outcome == "raised")
        call = next((call for call in raised if satisfies(ctx, summary, fill.value, call) is False), None)
        if call and call.result and call.result.type != "?":
            outcome = f"raised {quoted(call.result.type.rpartition(':')[2])} in {quoted(call.test_name)}"
            evidence.append(cited(ctx, ctx.function.name, f"{quoted(written(ctx, summary, call))} {outcome}"))
    return hole.citing(evidence)


def with_postconditions(ctx: FunctionContext, hole: Hole) -> Hole:
    """An invariant that says more than a type would makes the default profile report the hole."""
    if not (summary := observed(ctx)):
        return hole
    found = _invariants(summary, "postcondition")
    offering = _offering(ctx, summary, hole, found)
    values = {fill.value for fill in offering.fills}
    best = next(
        (
            invariant
            for invariant in found
            if invariant.text in values and _is_telling(ctx, summary, invariant)
        ),
        None,
    )
    if not (best and hole.strict_only):
        return offering
    message = f"{quoted(best.text)} held in {best.support}; state it as a postcondition if it is meant to."
    return replace(offering, message=message, strict_only=False, confidence=_confidence(best))


def changes_state(ctx: FunctionContext) -> bool:
    """Whether traces suggest a postcondition about the fields of `self`."""
    summary = observed(ctx)
    return bool(summary and any(invariant.kind == "state" for invariant in summary.invariants))


def _invariants(summary: Summary, role: str) -> list[Invariant]:
    return [invariant for invariant in summary.invariants if invariant.role == role][:_MOST]


def _is_telling(ctx: FunctionContext, summary: Summary, invariant: Invariant) -> bool:
    """Whether it is more than a type would say, and likelier to come from the code than from the tests."""
    is_special = ctx.definition.enclosing or ctx.function.name.id.startswith("__")
    # The states that the tests gave an object may be all that keeps the invariant true.
    has_state = ctx.receiver and ctx.receiver.name in ctx.scope.uses and OLD not in invariant.text
    if is_special or has_state or invariant.kind in ("not-none", "length"):
        return False
    if invariant.text == f"{RESULT} >= 0":
        numbers = [value for call in summary.kept for value in call.arguments if _NUMERIC.search(value.type)]
        return not numbers or any("-" in (value.text or "") for value in numbers)
    # Which of two texts is longer tends to depend on the words that the tests chose.
    is_sizes = invariant.kind == "comparison" and invariant.text.count("len(") == 2
    return not (is_sizes and {"str", "bytes"} & {*summary.types[RESULT]})


def _names(ctx: FunctionContext, text: str) -> set[str]:
    with suppress(Unfit):
        return condition(ctx, text, "precondition").names - {"len"}
    return set()


def _confidence(invariant: Invariant) -> float:
    return _CONFIDENCE.get(invariant.kind, _RELATION)


def _held(summary: Summary, invariant: Invariant) -> str:
    return f"{quoted(invariant.text)} held in {counts(summary, invariant.support)}"


def _offering(ctx: FunctionContext, summary: Summary, hole: Hole, found: Sequence[Invariant]) -> Hole:
    fills, evidence = {spelling(fill.value): fill for fill in hole.fills}, []
    for invariant in found:
        # A parameter or the file may give a builtin's name another meaning.
        if any(
            f"{name}(" in invariant.text and ctx.is_taken(name)
            for name in ("len", "set", "sorted", "all", "list")
        ):
            continue
        with suppress(Unfit):
            title = f"{'Require' if invariant.role == 'precondition' else 'Ensure'} {quoted(invariant.text)}"
            changes = tuple(stating(ctx, invariant.role, invariant.text))
            fill = Fill(
                f"{title}, as in the tests",
                invariant.text,
                changes,
                _confidence(invariant),
                _CAVEATS[invariant.role],
            )
            fills.setdefault(spelling(invariant.text), fill)
            evidence.append(cited(ctx, ctx.function.name, _held(summary, invariant)))
    ranked = sorted(fills.values(), key=lambda fill: -fill.confidence)
    return replace(hole.citing(evidence), fills=tuple(ranked))
