"""The evidence for a crash on a variable that some paths leave unbound, None, zero or empty."""

from __future__ import annotations

from liftls.analyses.crashes import choices
from liftls.analyses.crashes.origins.local import is_read
from liftls.analyses.crashes.ranking.guards import guards
from liftls.analyses.crashes.scenarios.carriers import path_of, root_name
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.crashes.scenarios.interference import callee_text, can_raise
from liftls.analyses.crashes.scenarios.operations import models_of
from liftls.analyses.crashes.scenarios.paths import Gate
from liftls.analyses.crashes.scenarios.values import MUTABLE
from liftls.flow.conditions import BranchCondition, path_conditions
from liftls.models.failures import failures
from liftls.semantic import classes
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

_MOST_REMEDIES = 8


def of_variable(ctx: FunctionContext, crash: Crash) -> bool:
    remedies = _remedies(ctx, crash)
    if not remedies or _is_leftover(ctx, crash, remedies):
        return True
    scope = ctx.scope
    loops = [
        loop for node in remedies for loop in scope.loops_around(node) if nodes.contains(loop, crash.operand)
    ]
    since = min(node.start for node in (*remedies, *loops))
    chosen = crash.path.gates - crash.guards
    own = set(path_conditions(ctx, crash.operand))
    shared = own.intersection(*(path_conditions(ctx, node) for node in remedies))
    later = [gate for gate in guards(crash, since) if not _leads_to(gate, shared, remedies)]
    # An earlier round may always come first, as an opening bracket does.
    if later and (loops or not _are_independent(ctx, later, chosen, remedies)):
        return False
    if (
        _is_bounded(ctx, crash, chosen)
        or _is_settled_by_property(ctx, crash, chosen)
        or _is_passed_on(ctx, crash, remedies)
    ):
        return False
    return not _is_raised_later(ctx, crash, remedies) and choices.are_open(ctx, chosen)


def _remedies(ctx: FunctionContext, crash: Crash) -> list[nodes.Node]:
    """The code that gives the variable a good value on other paths to the operation."""
    origin, scope = crash.origin, ctx.scope
    paths = [path for path in (origin.path, *map(path_of, crash.path.trail)) if path]
    found: list[nodes.Node] = [binder for path in paths for binder, _ in scope.bindings.get(path, ())]
    if origin.bad in MUTABLE or origin.bad == "absent":
        uses = (use for path in paths for use in scope.uses.get(root_name(path), ()))
        found += [
            use for use in uses if not nodes.contains(crash.operand, use) and _may_add(ctx, use, origin.path)
        ]
    if type(parent := scope.parents.get(origin.node)) is nodes.IfExp:
        found.append(parent.test)
    loops = scope.loops_around(crash.operand)
    end = loops[-1].end if loops else crash.operand.start
    own = origin.trigger if origin.bad in ("unbound", "unset") else scope.statement_of(origin.node)
    # What comes before a literal is overwritten by it, unless a loop comes round.
    start = 0 if origin.path or loops else scope.statement_of(origin.node).start
    kept = [
        node
        for node in found
        if start <= node.start < end and node is not own and type(node) is not nodes.Loop
    ]
    return kept[:_MOST_REMEDIES]


def _may_add(ctx: FunctionContext, use: nodes.Name, entry: str | None) -> bool:
    """False where a dictionary is only used for another key than that of `entry`."""
    parent = ctx.scope.parents[use]
    return not (entry and type(parent) is nodes.Subscript) or (
        path_of(parent) == entry and not is_read(ctx.scope, parent)
    )


def _is_leftover(ctx: FunctionContext, crash: Crash, remedies: list[nodes.Node]) -> bool:
    """Whether one loop reads the variable of an earlier one, which nearly always is the wrong name."""
    inner = ctx.scope.loops_around(crash.operand)[:1]
    return bool(inner) and all(
        type(node) is nodes.For
        and not nodes.contains(inner[0], node)
        and not nodes.contains(node, inner[0])
        and all(getattr(part, "word", "") != "break" for part in nodes.walk(node))
        for node in remedies
    )


def _leads_to(gate: Gate, shared: set[BranchCondition], remedies: list[nodes.Node]) -> bool:
    """Whether a gate on the way to the operation is on the way to each remedy too."""
    if not isinstance(gate.node, nodes.Expr):
        return all(nodes.contains(gate.node, remedy) for remedy in remedies)
    return any(nodes.contains(test, gate.node) for test, _ in shared)


def _is_bounded(ctx: FunctionContext, crash: Crash, chosen: frozenset[Gate]) -> bool:
    """Whether a choice is on a running value of a loop, or on a variable that a range test bounds."""
    scope = ctx.scope
    for gate in chosen:
        loops = scope.loops_around(gate.node) if type(gate.node) is nodes.Compare else []
        statement = scope.statement_of(gate.node)
        if (
            loops
            and type(statement) is nodes.If
            and not _names_of(gate).isdisjoint(
                _changed_in(ctx, statement, 0) - {getattr(ctx.receiver, "name", "")}
            )
        ):
            return True
    ranges = (gate for gate in crash.guards if len(getattr(gate.node, "ops", ())) > 1)
    return any(_names_of(bound) & _names_of(gate) for bound in ranges for gate in chosen)


def _are_independent(
    ctx: FunctionContext, later: list[Gate], chosen: frozenset[Gate], remedies: list[nodes.Node]
) -> bool:
    """Whether no data ties the tests before the operation to the choices that passed the remedies by."""
    scope = ctx.scope
    tests = [gate for gate in chosen if type(gate.node) is not nodes.ExceptHandler]
    if tests and not choices.is_public(ctx):  # The callers may tie the parameters together.
        return False
    tied = _sources(ctx, {name for gate in tests for name in _names_of(gate)})
    for remedy in remedies:  # What is assigned or changed beside a remedy can tell whether that ran.
        statement = remedy if isinstance(remedy, nodes.Compound) else scope.statement_of(remedy)
        outer = scope.parents.get(statement, statement)
        region = (
            statement
            if type(statement) is nodes.For
            else scope.parents[outer]
            if type(outer) is nodes.ExceptHandler
            else outer
        )
        tied |= _changed_in(ctx, region, min(gate.node.start for gate in later))
    return tied.isdisjoint(_sources(ctx, {name for gate in later for name in _names_of(gate)}))


def _names_of(gate: Gate) -> set[str]:
    node = gate.node
    return nodes.names_in(node.iter if isinstance(node, nodes.For | nodes.Loop) else node)


def _sources(ctx: FunctionContext, names: set[str]) -> set[str]:
    """Some variables, and all that went into their values. `table["key"]` does not count as `table`."""
    bindings = ctx.scope.bindings
    found = [name for name in names if name in bindings]
    for name in found:
        for binder, value in bindings[name]:
            given = value or getattr(binder, "iter", None) or getattr(binder, "value", None)
            key = (
                given.argument(0)
                if type(given) is nodes.Call and given.name == "get"
                else getattr(given, "index", None)
            )
            if given and type(key) is not nodes.Str:
                found += sorted(
                    other for other in nodes.names_in(given) if other in bindings and other not in found
                )
    return set(found)


def _changed_in(ctx: FunctionContext, region: nodes.Node, end: int) -> set[str]:
    scope = ctx.scope
    inside = nodes.Node(region.start, min(region.end, end) if region.start < end else region.end)
    bound = {
        root_name(name)
        for name, found in scope.bindings.items()
        if any(inside.start <= binder.start < inside.end for binder, _ in found)
    }
    calls = (
        call
        for call in scope.calls
        if nodes.contains(inside, call) and type(scope.parents[call]) is nodes.ExprStmt
    )
    stores = (
        target
        for node in scope.nodes
        if nodes.contains(inside, node)
        for target in getattr(node, "targets", ())
    )
    return bound.union(*(nodes.names_in(call.func) for call in calls), *map(nodes.names_in, stores))


def _is_settled_by_property(ctx: FunctionContext, crash: Crash, chosen: frozenset[Gate]) -> bool:
    """Whether the object's state makes the choices, and a property that was tested may sum that state up."""
    own, owner = ctx.receiver, ctx.definition.owner
    if not (own and owner and any(own.name in _names_of(gate) for gate in chosen)):
        return False
    fields = (gate.node for gate in crash.guards if type(gate.node) is nodes.Attribute)
    return any(classes.property_of(ctx.db, Ref(owner, ctx.key.path), field.name) for field in fields)


def _is_passed_on(ctx: FunctionContext, crash: Crash, remedies: list[nodes.Node]) -> bool:
    """Whether the exception on the path is a loop's own, or a helper may raise it again."""
    if crash.path.raised and any(type(node) is nodes.For for node in remedies):
        return True
    handlers = (gate.node for gate in crash.path.gates if type(gate.node) is nodes.ExceptHandler)
    return any(
        isinstance(ctx.scope.parents[call], nodes.Stmt) and "raise" in callee_text(ctx, call)
        for handler in handlers
        for call in ctx.scope.calls
        if nodes.contains(handler, call)
        and call.end <= crash.operand.start
        and handler.name in nodes.names_in(call)
    )


def _is_raised_later(ctx: FunctionContext, crash: Crash, remedies: list[nodes.Node]) -> bool:
    """Whether a handler on the path may be there only for what comes after the variable has its value."""
    scope = ctx.scope
    for handler in (gate.node for gate in crash.path.gates if type(gate.node) is nodes.ExceptHandler):
        if handler.type is None or nodes.dotted(handler.type) in ("Exception", "BaseException"):
            continue
        tried = nodes.blocks_of(scope.parents[handler])[0]
        steps = [node for node in scope.nodes if tried[0].start <= node.start < tried[-1].end]
        for remedy in (node for node in remedies if tried[0].start <= node.start < tried[-1].end):
            end = getattr(remedy, "header_end", remedy.end)
            calls = [node for node in steps if type(node) is nodes.Call]
            earlier = [
                node
                for node in steps
                if isinstance(node, nodes.Stmt) and node.end <= remedy.start and can_raise(node)
            ]
            is_known = any(models_of(ctx, call, failures().raisers) for call in calls if call.end <= end)
            is_followed = any(
                node.start >= end and isinstance(node, nodes.Call | nodes.Subscript | nodes.Raise)
                for node in steps
            )
            if is_followed and not is_known and len(earlier) < 2:
                return True
    return False
