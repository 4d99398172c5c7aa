"""A crash as a hole: its message, and the evidence that leads from the bad value's birth to the operation."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from liftls.analyses.crashes import arguments, results
from liftls.analyses.crashes.findings import findings
from liftls.analyses.crashes.scenarios.carriers import path_of
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.crashes.scenarios.paths import Gate
from liftls.analyses.crashes.scenarios.values import Bad
from liftls.data.hole import Evidence, Fill, Hole, Priority, Rule
from liftls.plain import replace
from liftls.rules.completeness import guards, solved
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

_MOST_CHOICES = 4
_STATES: dict[Bad, str] = {
    "none": "be None",
    "zero": "be zero",
    "empty": "be empty",
    "short": "have only one item",
    "long": "have too many items",
    "large": "be past the last code point",
    "surrogate": "be a surrogate",
    "unlisted": "have no entry in the system's database",
    "malformed": "be malformed",
}
_USES: dict[type, str] = {
    nodes.Assign: "unpacking it",
    nodes.For: "looping over it",
    nodes.Loop: "looping over it",
    nodes.WithItem: "entering it",
    nodes.Await: "awaiting it",
    nodes.FormattedValue: "formatting it",
    nodes.Compare: "the comparison",
}


def crash_rule(code: str, identifier: str, cwe: int) -> Rule:
    return Rule(code, "errors", identifier, "CrashFix", "assertion", Priority.ERRORS, "warning", cwe, rank=-1)


def subject_for(text: str, taken: set[str]) -> str:
    """A name for a hole that no other of its rule in the function has."""
    words = re.findall(r"[^\W\d]\w*", text.partition("(")[0])
    taken.add(subject := symbols.fresh(words[-1] if words else "value", taken))
    return subject


def holes(
    ctx: FunctionContext,
    rule: Rule,
    kinds: tuple[Bad, ...],
    advice: str,
    fills: Callable[[FunctionContext, Crash], Iterable[Fill]],
) -> Iterator[Hole]:
    taken: set[str] = set()
    for crash, is_likely in findings(ctx.db, ctx.key):
        is_precondition = (
            is_likely and type(crash.origin.node) is nodes.Param and crash.origin.bad in guards.FORMS
        )
        if crash.bad not in kinds or is_precondition or solved.is_cleared(ctx, crash.operation):
            continue
        hole = Hole(
            rule if is_likely else replace(rule, severity="hint"),
            subject_for(ctx.text(crash.operand), taken),
            ctx.place(crash.operation),
            f"{_what(ctx, crash)}; {advice}.",
            tuple(dict.fromkeys(_evidence(ctx, crash))),
            () if ctx.is_sketch else tuple(sorted(fills(ctx, crash), key=lambda fill: -fill.confidence)),
            0.8 if is_likely else 0.4,
            strict_only=not is_likely,
        )
        yield solved.with_failing_call(ctx, hole)


def _what(ctx: FunctionContext, crash: Crash) -> str:
    operand, exception = ctx.quote(crash.operand), f"`{crash.exception}`"
    if crash.bad == "unbound":
        return f"{operand} may have no value here, which raises {exception}"
    if crash.bad in ("unset", "absent"):
        cause = "it was never set" if crash.bad == "unset" else "the key is absent"
        return f"{operand} raises {exception} where {cause}"
    is_contract = crash.exception == arguments.BROKEN_CONTRACT
    effect = (
        f"breaks a precondition of {_use(ctx, crash)}"
        if is_contract
        else f"makes {_use(ctx, crash)} raise {exception}"
    )
    if isinstance(crash.operand, nodes.Constant | nodes.Display):
        return f"{operand} {effect}"
    return f"{operand} may {_STATES[crash.bad]}, which {effect}"


def _use(ctx: FunctionContext, crash: Crash) -> str:
    """What is done with the value, without repeating it."""
    operation = ctx.scope.parents[crash.operand] if crash.operation is crash.operand else crash.operation
    match operation:
        case nodes.Call() if crash.callee:
            return f"`{crash.callee.key.name.removesuffix('.__init__')}`"
        case nodes.Call():
            return "calling it" if operation.func is crash.operand else f"`{operation.name}`"
        case nodes.Attribute():
            return f"`.{operation.name}`"
        case nodes.Subscript():
            return f"`[{ctx.quote(operation.index)[1:-1]}]`"
        case nodes.BinOp() | nodes.AugAssign() | nodes.UnaryOp():
            return f"`{operation.op}`"
    return _USES.get(type(operation), "unpacking it")


def _evidence(ctx: FunctionContext, crash: Crash) -> Iterator[Evidence]:
    yield from _birth(ctx, crash)
    steps = [ctx.evidence(target, f"{ctx.quote(target)} takes that value") for target in crash.path.trail]
    if crash.origin.source == "local" and crash.origin.bad in _STATES:
        steps = steps[1:]
    start = crash.origin.node.start if crash.origin.path is None else 0
    chosen = sorted(
        (gate for gate in crash.path.gates - crash.guards if gate.node.start >= start),
        key=lambda gate: gate.node.start,
    )
    handled = [gate for gate in crash.path.gates if type(gate.node) is nodes.ExceptHandler]
    steps += [_choice(ctx, gate) for gate in chosen[-_MOST_CHOICES:] if gate not in handled]
    if raised := crash.path.raised:
        steps.append(ctx.evidence(raised, f"{ctx.quote(raised)} raises first"))
    yield from sorted(steps, key=lambda step: step.place.start)
    yield from _end(ctx, crash)


def _birth(ctx: FunctionContext, crash: Crash) -> Iterator[Evidence]:
    origin, node = crash.origin, crash.origin.node
    if origin.bad == "unbound":
        name = f"`{origin.path}`"
        if origin.trigger:
            how = (
                "is deleted here" if type(node) is nodes.Delete else "is unbound again when this handler ends"
            )
            yield ctx.evidence(_header(node), f"{name} {how}")
        else:
            yield ctx.evidence(_header(node), f"{name} gets its first value here")
        return
    if origin.source == "local" and origin.bad in _STATES:
        target = crash.path.trail[0] if crash.path.trail else node
        yield ctx.evidence(node, f"{ctx.quote(target)} is {_STATES[origin.bad].removeprefix('be ')} here")
        return
    if origin.home and origin.source != "belief":
        yield from _in_home(ctx, crash)
    yield ctx.evidence(node, f"{ctx.quote(node)} {origin.note or 'has not been set yet'}")


def _in_home(ctx: FunctionContext, crash: Crash) -> Iterator[Evidence]:
    origin = crash.origin
    assert origin.home
    home, name = FunctionContext(ctx.db, origin.home), getattr(origin.node, "name", "")
    if origin.source == "result" or origin.home.name.endswith(f".{name}"):
        for node in results.exits_of(ctx.db, results.Asked(origin.home, origin.bad))[:1]:
            if isinstance(node, nodes.Expr):
                yield home.evidence(
                    node, f"`{origin.home.name}` is declared to return {home.quote(node)}", "calls"
                )
            elif type(node) is nodes.Return:
                yield home.evidence(node, f"`{origin.home.name}` may end with {home.quote(node)}", "calls")
            else:
                yield home.evidence(
                    _header(node), f"`{origin.home.name}` may end after this with no `return`", "calls"
                )
        return
    bindings = (found for path, found in home.scope.bindings.items() if path.rpartition(".")[2] == name)
    statements = [binder for found in bindings for binder, _ in found if type(binder) is not nodes.Param]
    yield from (
        home.evidence(node, f"{home.quote(node)} gives the field its first value", "calls")
        for node in statements[:1]
    )


def _header(node: nodes.Node) -> nodes.Node:
    return nodes.Node(node.start, node.header_end) if isinstance(node, nodes.Compound) else node


def _choice(ctx: FunctionContext, gate: Gate) -> Evidence:
    node = gate.node
    if isinstance(node, nodes.For | nodes.Loop):
        return ctx.evidence(
            node.iter, f"{ctx.quote(node.iter)} has {'an item' if gate.outcome else 'no items'}"
        )
    if type(node) is nodes.MatchCase:
        return ctx.evidence(
            node.pattern, f"{ctx.quote(node.pattern)} {'matches' if gate.outcome else 'does not match'}"
        )
    return ctx.evidence(node, f"{ctx.quote(node)} is {'true' if gate.outcome else 'false'}")


def _end(ctx: FunctionContext, crash: Crash) -> Iterator[Evidence]:
    """The operation, in this function or at the end of the calls that pass the value on."""
    seen = set()
    while crash.callee and crash.callee not in seen:
        seen.add(passed := crash.callee)
        yield ctx.evidence(crash.operand, f"`{passed.key.name}` gets it as `{passed.name}`", "calls")
        inner, ctx = arguments.crash_in(ctx.db, passed), FunctionContext(ctx.db, passed.key)
        if inner is None:
            yield ctx.evidence(
                ctx.function.name, f"a precondition of `{passed.key.name}` refuses that", "calls"
            )
            return
        crash = inner
    operation = (
        crash.operand if type(crash.operation) is nodes.Assign and path_of(crash.operand) else crash.operation
    )
    yield ctx.evidence(operation, f"{ctx.quote(operation)} then raises `{crash.exception}`")
