"""Check conditions against the values that the code and the traces show, and weaken those that fail."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from liftls.data.hole import Evidence
from liftls.investigate.checks.attempts import Attempt, caller_name, is_meant_to_fail, weighed
from liftls.investigate.hypotheses import CheckFinding
from liftls.semantic.calls.graph import calls_to
from liftls.semantic.calls.sites import Via, bind, passed
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.syntax.lowering.contracts import parse_expression
from liftls.trace import evaluation
from liftls.trace.calls import RecordedValue, support
from liftls.trace.evidence import cited, counts, observed, quoted, satisfies, written
from liftls.verify.interpreter.machine import Raised
from liftls.verify.trials.running import Trial, Trials
from liftls.workspace import solving

Values = Mapping[str, RecordedValue]

_MOST_LEADS = 2
# Fewer distinct calls than this could meet a condition by chance.
_ENOUGH_CALLS = 3
_WEAKER = {">": (">=", "!="), "<": ("<=", "!="), "==": (">=", "<=")}


class _ConstantCall(NamedTuple):
    """A call, with those of its arguments that are constants."""

    evidence: Evidence
    values: Values


def _preconditions(attempt: Attempt) -> list[str]:
    """The preconditions to check: the new ones, or after a conflict all that are left."""
    is_conflict = attempt.case.question.record.type_hint == "AssertionConflict"
    return attempt.stated("precondition") if is_conflict else attempt.added("precondition")


def in_body(attempt: Attempt) -> Iterator[CheckFinding]:
    with attempt.case.context_of() as ctx:
        for text in _preconditions(attempt):
            for name, default in defaults(ctx).items():
                if holds(ctx, text, {name: default}) is False:
                    param = next(param for param in ctx.params if param.name == name)
                    yield _broken(
                        ctx,
                        text,
                        ctx.evidence(param, f"`{name}` is `{default.text}` by default"),
                        {name: default},
                    )
        for text in attempt.added("postcondition"):
            for node in ctx.scope.returned:
                if (value := _constant(ctx, node)) and holds(ctx, text, {RESULT: value}) is False:
                    yield _broken(
                        ctx, text, ctx.evidence(node, f"it returns {ctx.quote(node)}"), {RESULT: value}
                    )


def at_calls(attempt: Attempt) -> CheckFinding | None:
    if not (conditions := _preconditions(attempt)):
        return None
    with attempt.case.context_of() as ctx:
        found = [
            finding
            for site in _constant_calls(ctx)
            for text in conditions
            for finding in _at_call(attempt, ctx, site, text)
        ]
    return weighed(found, "none passes constants that decide it")


def _at_call(
    attempt: Attempt, ctx: FunctionContext, site: _ConstantCall, text: str
) -> Iterator[CheckFinding]:
    is_met, hole = holds(ctx, text, site.values), attempt.case.hole
    if is_met:
        yield CheckFinding("agrees", "these calls meet it", [site.evidence])
    elif is_met is False:
        fails = _fails(ctx, site.values)
        if fails:
            yield CheckFinding(
                "supports", f"this call breaks it, and raises `{fails}` today", [site.evidence]
            )
        # If the hole has evidence of a failure, a call that cannot be evaluated may be that very bug.
        elif fails is not None or not (hole and hole.rule.code == "missing-precondition" and hole.is_backed):
            yield _broken(ctx, text, site.evidence, site.values)


def in_traces(attempt: Attempt) -> CheckFinding | None:
    conditions = [(text, False) for text in _preconditions(attempt)]
    conditions += [(text, True) for text in attempt.added("postcondition")]
    if not conditions:
        return None
    with attempt.case.context_of() as ctx:
        found = [finding for text, is_after in conditions for finding in _in_traces(ctx, text, is_after)]
        return weighed(found, "no traced call decides it" if observed(ctx) else "the function has none")


def _in_traces(ctx: FunctionContext, text: str, is_after: bool) -> Iterator[CheckFinding]:
    if not (summary := observed(ctx)):
        return
    met, name = [], ctx.function.name
    for call in summary.kept:
        is_relevant = call.outcome == "returned" if is_after else call.outcome != "raised"
        is_met = satisfies(ctx, summary, text, call, is_after) if is_relevant else None
        if is_met is False:
            values = dict(zip(summary.parameters, call.arguments, strict=True))
            ending = f"returned {quoted(call.result.text)}" if call.result and call.result.text else "worked"
            said = f"{quoted(written(ctx, summary, call))} {ending} in {quoted(call.test_name)}"
            yield _broken(
                ctx, text, cited(ctx, name, said), values | ({RESULT: call.result} if call.result else {})
            )
        if is_met:
            met.append(call)
    if met:
        evidence = cited(ctx, name, f"{quoted(text)} held in {counts(summary, support(met))}")
        yield CheckFinding("supports" if len(met) >= _ENOUGH_CALLS else "agrees", "", [evidence])


def _broken(ctx: FunctionContext, text: str, evidence: Evidence, values: Values) -> CheckFinding:
    leads = [candidate for candidate in weaker(text, values) if holds(ctx, candidate, values)]
    return CheckFinding("refutes", f"that breaks {quoted(text)}", [evidence], leads[:_MOST_LEADS])


def weaker(text: str, values: Values) -> list[str]:
    """Weaker forms of a condition, the closest first. `values` are those that broke it."""
    node = parse_expression(text)

    def source(part: nodes.Node) -> str:
        written = text[part.start : part.end]
        return f"({written})" if isinstance(part, nodes.BoolOp | nodes.IfExp | nodes.Compare) else written

    found = [
        f"{name} is None or {text}" for name, value in values.items() if value.text == "None" and name in text
    ]
    if isinstance(node, nodes.BoolOp) and node.op == "and":
        found += [text[side.start : side.end] for side in (node.left, node.right)]
    elif isinstance(node, nodes.Compare):
        sides = [source(operand) for operand in node.operands]
        for at, op in enumerate(node.ops):
            found += [
                _chain(sides, [*node.ops[:at], new, *node.ops[at + 1 :]]) for new in _WEAKER.get(op, ())[:1]
            ]
        links = [_chain(sides[at : at + 2], [op]) for at, op in enumerate(node.ops)]
        found += (
            links if len(links) > 1 else [_chain(sides, [new]) for new in _WEAKER.get(node.ops[0], ())[1:]]
        )
    return found


def _chain(sides: Sequence[str], ops: Sequence[str]) -> str:
    return sides[0] + "".join(f" {op} {side}" for op, side in zip(ops, sides[1:], strict=True))


def holds(ctx: FunctionContext, text: str, values: Values) -> bool | None:
    def other(name: str) -> object:
        if ctx.is_taken(name) or name not in evaluation.BUILTINS:
            raise evaluation.Undecidable
        return evaluation.BUILTINS[name]

    return evaluation.holds(text, values, other)


def _fails(ctx: FunctionContext, values: Values) -> str | None:
    """What a call raises in the solver's interpreter: `""` for nothing, or None if it cannot tell."""
    if not (trial := trial_of(ctx, values)):
        return None
    return trial.stop.names[0] if isinstance(trial.stop, Raised) else None if trial.stop else ""


def trial_of(ctx: FunctionContext, values: Values) -> Trial | None:
    job = solving.job_for(ctx.db, ctx.key)
    if not job or job.function.obstacle or {param.name for param in job.parameters} != values.keys():
        return None
    return Trials(job).add({name: value.plain for name, value in values.items()})


def _constant_calls(ctx: FunctionContext) -> Iterator[_ConstantCall]:
    by_default = defaults(ctx)
    for key, site in calls_to(ctx.db, ctx.key):
        caller, binding = FunctionContext(ctx.db, key), bind(ctx.db, site)
        if is_meant_to_fail(caller, site.node):
            continue
        # An unpacked argument may stand for any parameter, and a library passes a callback what it likes.
        omitted = () if binding.unpacked or site.via & Via.CALLBACK else binding.unbound
        values = {formal.name: by_default[formal.name] for formal in omitted if formal.name in by_default}
        arguments = passed(ctx.db, site).items()
        values |= {name: value for name, node in arguments if (value := _constant(caller, node))}
        said = f"{caller_name(key.name)} calls {caller.quote(site.node)}"
        yield _ConstantCall(caller.evidence(site.node, said, "calls"), values)


def defaults(ctx: FunctionContext) -> dict[str, RecordedValue]:
    return {
        param.name: value
        for param in ctx.params
        if param.default and (value := _constant(ctx, param.default))
    }


def _constant(ctx: FunctionContext, node: nodes.Expr) -> RecordedValue | None:
    value = evaluate(node, ctx.constant)
    if isinstance(node, nodes.Display | nodes.Dict):  # `evaluate` would make a tuple of a list.
        with suppress(ValueError, TypeError, SyntaxError, RecursionError):
            return RecordedValue("?", repr(ast.literal_eval(ctx.text(node))))
    is_plain = isinstance(value, int | float | str | None) and repr(value) not in ("inf", "-inf", "nan")
    return RecordedValue("?", ctx.scrub(repr(value))) if is_plain else None
