"""Holes for the flows of untrusted data, and which of them are only guesses."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from liftls.analyses.taint.domain.facts import HANDLED, PATH, REDIRECT, SHELL, SQL, SSRF, XSS
from liftls.analyses.taint.domain.splicing import open_quote
from liftls.analyses.taint.domain.taints import Origin
from liftls.analyses.taint.domain.values import GAP
from liftls.analyses.taint.findings import Flow, findings
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.analyses.taint.stores.second_order import field_read
from liftls.analyses.taint.trails import reshapings, trail
from liftls.data.hole import Evidence, Fill, Hole, Rule
from liftls.models.library import words
from liftls.models.schema import Shape
from liftls.rules.questions import listed
from liftls.rules.security.findings import Advice, Subjects, is_aside
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context, name_parts
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_BEFORE_VALUE = re.compile(r"(?i)(?:[=<>,]|like|match|in ?\()\s*$")
_EASILY_MADE_HARMLESS = (PATH, XSS, REDIRECT, SSRF)
_MOST_RESHAPINGS = 4
_MOST_TRAILS = 8

Fills = Callable[[FunctionContext, nodes.Node, list[SinkHit]], Iterable[Fill]]


def flow_holes(
    ctx: FunctionContext,
    rule: Rule,
    advice: Advice,
    fills: Fills | None = None,
    without_fill: str = "",
    other_action: Callable[[list[SinkHit]], str | None] = lambda hits: None,
) -> Iterator[Hole]:
    """One hole for all untrusted values that reach one call.

    `without_fill` adds to the advice, and `other_action` replaces it where it would not help.
    """
    if not (all_flows := findings(ctx.db, ctx.key).flows):
        return
    by_node: dict[nodes.Node, list[Flow]] = {}
    for flow in all_flows:
        if flow.hit.sink.code == rule.code:
            by_node.setdefault(flow.node, []).append(flow)
    subjects, told = Subjects(rule), set[str]()
    for node, flows in sorted(by_node.items(), key=lambda item: item[0].start):
        likely = [flow for flow in flows if not (_is_doubtful(flow) or _is_far_fetched(ctx, flow))]
        flows = likely or flows
        hits = [flow.hit for flow in flows]
        sources = list(dict.fromkeys(_source(ctx, hit) for hit in hits))
        is_remote = any(flow.is_remote for flow in flows)
        # One check of a name mends all its uses as a path. A callee's sink has a hole of its own.
        is_repeat = told >= {*sources} and all(
            (rule.code == PATH and not hit.sink.any_input) or (hit.via and not hit.is_spliced_here)
            for hit in hits
        )
        told.update(sources if likely else ())
        is_repeat = is_repeat or all(_is_told_at_callers(ctx, flow) for flow in flows)
        is_minor = is_repeat or context(ctx.db, ctx.key.path).is_test or (is_aside(ctx) and not is_remote)
        shape = hits[0].sink if isinstance(hits[0].sink, Shape) else None
        is_call = hits[0].sink.calls or (
            shape
            and not isinstance(ctx.scope.parents.get(node), nodes.Yield)
            and (shape.name != "page" or node not in ctx.scope.returned)
        )
        sink = node.func if isinstance(node, nodes.Call) and is_call else None
        where = ctx.quote(sink) if sink else "this function"
        # Only a value outside quotes can be a name. The caller that builds a query is the one to mend.
        is_quoted = all(open_quote(s.before) for hit in hits for s in hit.taint.steps if s.part)
        callers = [key.name for flow in flows for key, _, above in flow.callers if above.is_spliced_here]
        action = (other_action(hits) or (shape and shape.action) or advice.action) + (
            f" in `{callers[0]}`" if callers else ""
        )
        found = (
            tuple(fills(ctx, node, hits))
            if fills and not any(hit.is_indirect or hit.conditions for hit in hits)
            else ()
        )
        action += "" if found or is_quoted else without_fill
        harm = (shape and shape.harm) or advice.harm
        if all(hit.form == "option" for hit in hits):
            harm, action = "can be taken for an option by the program that {} runs", "put `--` ahead of it"
        elif rule.code == PATH and all(hit.sink.any_input for hit in hits):
            harm, action = "names an archive whose members {} can write anywhere", 'pass `filter="data"`'
        if all(hit.form == "program" for hit in hits):
            harm, action = "can choose the program that {} runs", "check it against a fixed list"
        yield Hole(
            rule,
            subjects.of((ctx.text(sink) if sink else "") + ",".join(sorted(sources))),
            ctx.place(node),
            f"{listed(sources)} {harm.format(where)}; {action}.",
            _evidence(ctx, flows),
            found,
            0.95 if is_remote and not all(hit.taint.opaque for hit in hits) else 0.85,
            strict_only=is_minor or not likely,
            remediation=advice.remediation,
            suggested_assertion=f"{' and '.join(sources)} must {advice.assertion}",
        )


def _is_doubtful(flow: Flow) -> bool:
    hit = flow.hit
    if (
        hit.sink.strict
        or hit.is_guess
        or (flow.callers and all(above.is_guess for _, _, above in flow.callers))
    ):
        return True
    if flow.is_remote:
        return False
    # A function that uses a shell only on request leaves the choice to its callers.
    if hit.sink.code == SHELL and not (hit.via or all(wanted.by_default for wanted in hit.conditions)):
        return True
    if hit.sink.code in (SQL, SHELL) and hit.taint.origin is Origin.PARAMETER:
        # Words that are only joined are a command or a query by intent. A model names its own table.
        is_whole = (
            not (hit.via or hit.text.strip(f"{GAP} "))
            and all(
                isinstance(step.node, nodes.Call)
                and step.node.name == "join"
                and not step.before.strip(f"{GAP} ")
                for step in hit.taint.steps[1:]
            )
            and len(hit.taint.steps) > 1
        )
        if is_whole or not words("schema-attributes").isdisjoint(str(key)[1:] for key in hit.taint.path):
            return True
    # A parameter that is named for SQL, and stands where no value does, is meant to be SQL.
    is_bare = all(
        not (_BEFORE_VALUE.search(step.before) or open_quote(step.before)) for step in hit.taint.steps
    )
    is_meant = (hit.taint.name in words("sql-names") and is_bare) or HANDLED in hit.taint.harmless_in
    calls = (step.node for step in hit.taint.steps if isinstance(step.node, nodes.Call))
    is_quoted = any("quote" in name_parts(call.name) for call in calls)
    return hit.sink.code == SQL and (is_meant or is_quoted)


def _is_far_fetched(ctx: FunctionContext, flow: Flow) -> bool:
    """Whether a value was reshaped so often that one step has likely made it harmless, unknown to us."""
    return flow.hit.sink.code in _EASILY_MADE_HARMLESS and all(
        not start[2].taint.exact and reshapings(_after(flow, trail(ctx.db, *start))) > _MOST_RESHAPINGS
        for start in _starts(ctx, flow)[:_MOST_TRAILS]
    )


def _is_told_at_callers(ctx: FunctionContext, flow: Flow) -> bool:
    """Whether a function uses a path as it gets it, from callers that build it and have their own holes."""
    is_as_given = flow.hit.sink.code == PATH and flow.hit.taint.exact and not flow.hit.sink.any_input
    return (
        is_as_given
        and bool(flow.callers)
        and all(
            key.path != ctx.key.path
            and above.taint.spliced
            and not above.is_guess
            and not (above.via and above.via[1].via)
            for key, _, above in flow.callers
        )
    )


def _starts(ctx: FunctionContext, flow: Flow) -> Sequence[tuple[Key, nodes.Node, SinkHit]]:
    return flow.callers or [(ctx.key, flow.node, flow.hit)]


def _source(ctx: FunctionContext, hit: SinkHit) -> str:
    found = hit.taint
    is_field = ctx.receiver is not None and found.name == ctx.receiver.name and hit.sink.any_input
    if found.store:
        return ".".join(filter(None, (found.name, field_read(found))))
    return ctx.scrub(found.source if found.origin is Origin.REMOTE or is_field else found.name).replace(
        "`", "'"
    )


def _evidence(ctx: FunctionContext, flows: list[Flow]) -> tuple[Evidence, ...]:
    """Sources first, then the later steps, each shared step once."""
    starts = [(flow, start) for flow in flows for start in _starts(ctx, flow)]
    trails = [_after(flow, trail(ctx.db, *start)) for flow, start in starts[:_MOST_TRAILS]]
    steps = (
        # Two fields of one form would give the same line twice.
        list({(steps[0].place.key, steps[0].message): steps[0] for steps in trails}.values())
        + [step for steps in trails for step in steps[1:-1]]
        + [steps[-1] for steps in trails]
    )
    return tuple(dict.fromkeys(steps))


def _after(flow: Flow, own: list[Evidence]) -> list[Evidence]:
    """A lead says better than a flow's own first step where a parameter comes from."""
    is_told = flow.lead and flow.hit.taint.origin in (Origin.PARAMETER, Origin.OUTER)
    return [*flow.lead, *own[1 if is_told else 0 :]]
