"""Stated conditions that a traced call breaks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from liftls.analysis.restating import changes_for
from liftls.analysis.roles import role
from liftls.analysis.specs import assertion_of
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.clauses import Difference
from liftls.model.errors import Unfit
from liftls.model.facts import Clause
from liftls.model.hole import Fill, Hole, Rule, digest
from liftls.trace.calls import Call
from liftls.trace.evidence import cited, holds, quoted, recorded, written
from liftls.trace.summary import Summary


def conflicts(view: View, rule: Rule) -> Iterator[Hole]:
    if not (found := recorded(view)):
        return
    summary, clauses = found.summary, view.scope.clauses
    # A check in the body that was there when the calls were made has let them through.
    stated = [one for one in clauses if one.form in ("docstring", "decorator") or one in found.added]
    required = [one for one in stated if one.role == "precondition"]
    # The tracer sees the result before a decorator does, and the docstring may speak of it after.
    is_wrapped = role(view.db, view.key).active_decorator is not None
    for clause in stated:
        for call in (one for one in summary.kept if one.outcome == "returned"):
            if holds(view, summary, clause, call) is not False:
                continue
            if clause in required or not (
                (is_wrapped and clause.form == "docstring")
                or not all(holds(view, summary, one, call) for one in required)
            ):
                yield _hole(view, rule, summary, clause, call)
                break


def _hole(view: View, rule: Rule, summary: Summary, clause: Clause, call: Call) -> Hole:
    text, span = assertion_of(view, clause).predicate, code.Node(clause.start, clause.end)
    gave = f"returned {quoted(call.result.text)}" if call.result and call.result.text else "returned"
    made = f"{quoted(written(view, summary, call))} {gave}"
    evidence = (
        view.evidence(span, f"the {clause.role} is {quoted(text)}"),
        cited(view, view.function.name, f"{made} in {quoted(call.test_name)}, which passed"),
    )
    fills = []
    with suppress(Unfit):
        changes = tuple(changes_for(view, Difference(clause.role, "", text, None)))
        caveat = "The fault may lie in the code or in the test."
        fills.append(Fill(f"Drop the {clause.role} {quoted(text)}", f"drop {text}", changes, 0.4, caveat))
    message = f"{quoted(text)} is false in a test, where {made}; correct the condition, the code or the test."
    subject = digest("trace", clause.role, text, length=6)
    return Hole(
        rule, subject, view.place(view.function.name), message, evidence, tuple(fills),
        grounds=digest(rule.code, subject, "trace"),
    )  # fmt: skip
