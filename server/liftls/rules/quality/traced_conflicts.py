"""Stated conditions that a traced call breaks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from liftls.analyses.specs.extraction import assertion_of
from liftls.analyses.specs.restating import changes_for
from liftls.data.clauses import Difference
from liftls.data.hole import Fill, Hole, Rule, digest
from liftls.errors import Unfit
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.syntax.facts import Clause
from liftls.trace.calls import RecordedCall
from liftls.trace.evidence import cited, holds, quoted, recorded, written
from liftls.trace.summary import Summary


def conflicts(ctx: FunctionContext, rule: Rule) -> Iterator[Hole]:
    if not (found := recorded(ctx)):
        return
    summary, clauses = found.summary, ctx.scope.clauses
    # A check that was in the body when the calls were traced has already accepted them.
    stated = [
        clause for clause in clauses if clause.form in ("docstring", "decorator") or clause in found.added
    ]
    required = [clause for clause in stated if clause.role == "precondition"]
    # The tracer sees the result before a decorator does, and the docstring may speak of it after.
    is_wrapped = role(ctx.db, ctx.key).active_decorator is not None
    for clause in stated:
        for call in (call for call in summary.kept if call.outcome == "returned"):
            if holds(ctx, summary, clause, call) is not False:
                continue
            if clause in required or not (
                (is_wrapped and clause.form == "docstring")
                or not all(holds(ctx, summary, pre, call) for pre in required)
            ):
                yield _hole(ctx, rule, summary, clause, call)
                break


def _hole(ctx: FunctionContext, rule: Rule, summary: Summary, clause: Clause, call: RecordedCall) -> Hole:
    text, span = assertion_of(ctx, clause).predicate, nodes.Node(clause.start, clause.end)
    gave = f"returned {quoted(call.result.text)}" if call.result and call.result.text else "returned"
    made = f"{quoted(written(ctx, summary, call))} {gave}"
    evidence = (
        ctx.evidence(span, f"the {clause.role} is {quoted(text)}"),
        cited(ctx, ctx.function.name, f"{made} in {quoted(call.test_name)}, which passed"),
    )
    fills = []
    with suppress(Unfit):
        changes = tuple(changes_for(ctx, Difference(clause.role, "", text, None)))
        caveat = "The fault may lie in the code or in the test."
        fills.append(Fill(f"Drop the {clause.role} {quoted(text)}", f"drop {text}", changes, 0.4, caveat))
    message = f"{quoted(text)} is false in a test, where {made}; correct the condition, the code or the test."
    subject = digest("trace", clause.role, text, length=6)
    return Hole(
        rule, subject, ctx.place(ctx.function.name), message, evidence, tuple(fills),
        fixed_digest=digest(rule.code, subject, "trace"),
    )  # fmt: skip
