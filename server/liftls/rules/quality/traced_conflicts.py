"""Stated conditions that a traced call breaks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from liftls.analyses.specs.extraction import assertion_of
from liftls.analyses.specs.restating import changes_for
from liftls.analyses.specs.snapshots import through_old
from liftls.data.clauses import Difference
from liftls.data.hole import Evidence, Fill, Hole, Rule, digest
from liftls.errors import Unfit
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import role
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Clause
from liftls.trace.calls import RESULT, RecordedCall, RecordedValue
from liftls.trace.classes import stated_invariants
from liftls.trace.evidence import cited, holds, is_true_of, observed, quoted, recorded, written
from liftls.trace.states import CONSTRUCTORS, keeps_invariants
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


def broken_invariants(ctx: FunctionContext, rule: Rule) -> Iterator[Hole]:
    """The class's invariants that a method left false. A call that found one false is not to blame."""
    owner = ctx.definition.owner
    if not (owner and keeps_invariants(ctx.function.name.id) and (summary := observed(ctx))):
        return
    required = [clause for clause in ctx.scope.clauses if clause.role == "precondition"]
    is_constructor = ctx.function.name.id in CONSTRUCTORS
    for _, home, clause, text in stated_invariants(ctx.db, Ref(owner, ctx.key.path)):
        for call in summary.kept:
            state = call.state
            if (
                state
                and not state.is_inner
                and is_true_of(home, text, state.after or ()) is False
                and (is_constructor or is_true_of(home, text, state.before))
                and call.outcome == "returned"
                and not any(holds(ctx, summary, pre, call) is False for pre in required)
            ):
                made = f"{quoted(written(ctx, summary, call))} returned{_fields_in(text, call)}"
                span = nodes.Node(clause.start, clause.end)
                stated = home.evidence(span, f"the class's invariant is {quoted(text)}")
                yield _conflict(ctx, rule, "invariant", text, stated, made, call)
                break


def _fields_in(text: str, call: RecordedCall) -> str:
    """What a call did to the fields that a condition names."""
    parts = []
    before, after = (dict(call.state.before), dict(call.state.after or ())) if call.state else ({}, {})
    for name in dict.fromkeys(re.findall(r"\bself\.(\w+)", text)):
        if now := _shown(after.get(name)):
            was = _shown(before.get(name))
            parts.append(f"`self.{name}` {f'changed from {was} to' if was and was != now else 'at'} {now}")
    return f" with {' and '.join(parts)}" if parts else ""


def _shown(value: RecordedValue | None) -> str | None:
    if value and value.text:
        return quoted(value.text, 40)
    return f"length {value.size}" if value and value.size is not None else None


def _hole(ctx: FunctionContext, rule: Rule, summary: Summary, clause: Clause, call: RecordedCall) -> Hole:
    text, span = assertion_of(ctx, clause).predicate, nodes.Node(clause.start, clause.end)
    gave = f"returned {quoted(call.result.text)}" if call.result and call.result.text else "returned"
    if call.state and call.result and call.result.text == "None" and RESULT not in text:
        gave = "returned"
    fields = _fields_in(through_old(ctx, text), call) if clause.role == "postcondition" else ""
    made = f"{quoted(written(ctx, summary, call))} {gave}{fields}"
    stated = ctx.evidence(span, f"the {clause.role} is {quoted(text)}")
    hole = _conflict(ctx, rule, clause.role, text, stated, made, call)
    with suppress(Unfit):
        changes = tuple(changes_for(ctx, Difference(clause.role, "", text, None)))
        caveat = "The fault may lie in the code or in the test."
        fill = Fill(f"Drop the {clause.role} {quoted(text)}", f"drop {text}", changes, 0.4, caveat)
        return replace(hole, fills=(fill,))
    return hole


def _conflict(
    ctx: FunctionContext, rule: Rule, kind: str, text: str, stated: Evidence, made: str, call: RecordedCall
) -> Hole:
    evidence = (stated, cited(ctx, ctx.function.name, f"{made} in {quoted(call.test_name)}, which passed"))
    message = f"{quoted(text)} is false in a test, where {made}; correct the condition, the code or the test."
    subject = digest("trace", kind, text, length=6)
    place, fixed = ctx.place(ctx.function.name), digest(rule.code, subject, "trace")
    return Hole(rule, subject, place, message, evidence, fixed_digest=fixed)
