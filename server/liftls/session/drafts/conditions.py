"""Read a value that adds, replaces or drops conditions."""

from __future__ import annotations

import re
from collections.abc import Sequence

from liftls.analyses.specs.conditions import SELF, condition, is_prose, mentions_result
from liftls.analyses.specs.contracts import may_give_message
from liftls.analyses.specs.extraction import assertion_of
from liftls.analyses.sql.text import looks_like_sql
from liftls.data.clauses import ClauseKind, Topic, clause_of, topic_of
from liftls.data.session import Step
from liftls.errors import Unfit
from liftls.rules import without_source
from liftls.rules.quality.inconsistency import DROP
from liftls.rules.quality.refutations import is_refutation
from liftls.rules.quality.weak_invariant import weakness
from liftls.session.drafts.answers import FillContext, FillSteps, one_line
from liftls.source.lines import overwritten
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression
from liftls.syntax.scanner import string_spans


def read_conditions(asked: FillContext, value: str, role: ClauseKind | None = None) -> FillSteps:
    """Parse one condition a line. Without a `role`, one that mentions the result is a postcondition."""
    steps = []
    for text in _items(value):
        if is_prose(text) or (
            text in asked.question.record.texts("suggestions") and not parse_expression(text)
        ):
            steps.append(asked.adding("ensures" if role == "postcondition" else "requires", one_line(text)))
        else:
            kind = role or ("postcondition" if mentions_result(asked.ctx, text) else "precondition")
            stated = condition(asked.ctx, text, kind)
            if not stated.names or isinstance(stated.node, nodes.Lambda):
                raise Unfit(f"`{text}` does not depend on the arguments, so it checks nothing")
            steps.append(asked.adding(kind, stated.text))
    # A hole with evidence closes only if the new check removes the flaw, or the condition is prose.
    is_shown = asked.question.found is not None and not asked.question.is_checklist
    return FillSteps(steps, not is_shown or all(step.kind in ("requires", "ensures") for step in steps))


def read_invariants(asked: FillContext, value: str) -> FillSteps:
    steps = []
    for text in _items(value):
        stated = condition(asked.ctx, text, "invariant")
        if SELF not in stated.names:
            raise Unfit(f"`{text}` does not depend on `{SELF}`, so it says nothing about an object")
        steps.append(asked.adding("invariant", stated.text))
    return FillSteps(steps, False)


def _items(value: str) -> list[str]:
    joined = " ".join(line.strip() for line in value.strip().split("\n"))
    rows = [line.strip() for line in value.split("\n") if line.strip()]
    if len(rows) > 1 and not all(parse_expression(row) or is_prose(row) for row in rows):
        rows = [joined]
    items = []
    for row in rows:
        masked = overwritten(row, [(start, end, "_") for start, end in string_spans(row)])
        parts = [row[match.start() : match.end()].strip() for match in re.finditer(r"[^;]*[^;\s]", masked)]
        for part in parts if parts and all(map(parse_expression, parts)) else [row]:
            node = parse_expression(part)
            is_list = isinstance(node, nodes.Display) and node.kind != "set" and node.items
            items += (
                [part[item.start : item.end] for item in nodes.items_of(node)] if node and is_list else [part]
            )
    return items


def read_security(asked: FillContext, value: str) -> FillSteps:
    if looks_like_sql(value) and not value.rstrip().endswith(".") and asked.question.found:
        raise Unfit("a query can only be one of the suggestions; to run another, edit the code")
    if not parse_expression(value.strip()) and len(value.split()) > 3 and not re.search(r"[<>=]", value):
        return FillSteps([asked.adding("requires", one_line(value))])
    return read_conditions(asked, value)


def read_refinement(asked: FillContext, value: str) -> FillSteps:
    ctx, clauses = asked.ctx, asked.version.clauses
    weak: dict[Topic, str] = {}
    messages = set()
    for clause in (clause for clause in ctx.scope.clauses if weakness(ctx, clause)):
        if found := clause_of(assertion_of(ctx, clause)):
            weak[found[0]] = found[1]
            if may_give_message(ctx, clause):
                messages.add(found[0])
    weak |= without_source.always_true(clauses)
    weak = {topic: text for topic, text in weak.items() if topic not in messages}
    if topic := asked.question.weak:
        weak = {topic: clauses.get(topic, topic.name)}
        if value.strip().startswith(DROP):
            return _dropping(asked, [topic], value)
    if not weak:
        return read_conditions(asked, value)
    (first, text), *_ = weak.items()
    if first.kind == "invariant":
        new = condition(ctx, value, "invariant").text
        steps = [Step(kind="invariant", before=text, after=new)]
    else:
        steps = [*read_conditions(asked, value, first.kind).steps, Step(kind=first.kind, before=text)]
    added = [step.difference for step in steps if step.difference]
    types = {topic: text for topic, text in clauses.items() if topic.kind in ("type", "returns")}
    if without_source.always_true(
        types | {topic_of(change.kind, "", change.after): change.after for change in added if change.after}
    ):
        raise Unfit("it is always true as well")
    return FillSteps(steps, len(weak) == 1)


def read_conflict(asked: FillContext, value: str) -> FillSteps:
    """Drop a condition, or for a refutation add the preconditions that rule the failing call out."""
    found, topics = asked.question.found, asked.question.conflict or _droppable(asked)
    if not (found and is_refutation(found)) or (topics and value.strip().startswith(DROP)):
        return _dropping(asked, topics, value)
    if value.strip().startswith(DROP):
        raise Unfit(
            "the clause is not the function's own; give a precondition, or drop it where it is stated"
        )
    steps = read_conditions(asked, value, "precondition").steps
    if any(step.kind != "precondition" for step in steps):
        raise Unfit("words cannot rule the call out; give a condition on the parameters")
    return FillSteps(steps, False)


def _dropping(asked: FillContext, topics: Sequence[Topic], value: str) -> FillSteps:
    text = value.strip().removeprefix(DROP)
    for topic in topics:
        if value.strip().startswith(DROP) and topic == topic_of(topic.kind, "", text):
            return FillSteps([Step(kind=topic.kind, before=text)], False)
    raise Unfit(
        "say which condition goes: "
        + " or ".join(f"`{suggestion}`" for suggestion in asked.question.record.texts("suggestions"))
    )


def _droppable(asked: FillContext) -> list[Topic]:
    """The conditions that a rule's hole offers to drop."""
    offered = asked.question.record.texts("suggestions")
    return [topic for topic, text in asked.version.clauses.items() if DROP + text in offered]
