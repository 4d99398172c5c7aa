"""Conditions that the code itself contradicts, and those that cannot be read at all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from liftls.analysis.restating import changes_for
from liftls.analysis.roles import role
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.clauses import Difference
from liftls.model.errors import Unfit
from liftls.model.hole import Evidence, Fill, Hole, Rule, digest
from liftls.model.verdicts import BrokenCall, Verdict
from liftls.verify.jobs import findings_of
from liftls.verify.stated import malformation


def conflicts(view: View, rule: Rule) -> Iterator[Hole]:
    for clause in view.scope.clauses:
        if fault := malformation(view, clause):
            span = code.Node(clause.start, clause.end)
            message = f"The {clause.role} {view.quote(span)} {fault}; correct it."
            evidence = view.evidence(span, f"{view.quote(span)} {fault}")
            yield Hole(
                rule, digest("malformed", view.text(span), length=6), view.place(span), message, (evidence,)
            )
    found = findings_of(view)
    if found and not role(view.db, view.key).is_test:
        yield from (_refuted(view, rule, one) for one in found.verdicts if one.status == "refuted")
        yield from (_broken(view, rule, one) for one in found.broken_calls)


def _refuted(view: View, rule: Rule, verdict: Verdict) -> Hole:
    text, reason = verdict.clause, view.scrub(verdict.reason)
    evidence = (
        view.evidence(code.Node(*verdict.span), f"the postcondition is `{text}`"),
        Evidence("solver", view.place(view.function.name), reason),
    )
    fills = []
    with suppress(Unfit):
        changes = tuple(changes_for(view, Difference("postcondition", "", text, None)))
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
        view.place(view.function.name),
        message,
        evidence,
        tuple(fills),
    )


def _broken(view: View, rule: Rule, broken: BrokenCall) -> Hole:
    call = code.Node(*broken.span)
    demand = f"`{broken.callee}` requires `{broken.clause}`"
    evidence = Evidence(
        "solver", view.place(call), f"{demand}, and {view.quote(call)} never meets its preconditions"
    )
    message = f"{view.quote(call)} always breaks a precondition: {demand}; pass other arguments."
    return Hole(rule, digest("call", view.text(call), length=6), view.place(call), message, (evidence,))
