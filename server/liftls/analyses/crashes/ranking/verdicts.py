"""The rank of a crash, by where its value comes from."""

from __future__ import annotations

from collections.abc import Callable

from liftls.analyses.crashes import choices
from liftls.analyses.crashes.ranking import callers, calls, parameters, variables
from liftls.analyses.crashes.ranking.guards import guarding_tests, guards
from liftls.analyses.crashes.scenarios.carriers import path_of, root_name
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.crashes.scenarios.interference import is_type_ignored
from liftls.analyses.crashes.scenarios.values import Source
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import text_of
from liftls.syntax import nodes

_SCHEMA = 3


def is_likely(ctx: FunctionContext, crash: Crash) -> bool | None:
    """None if it is not worth reporting in any profile."""
    origin = crash.origin
    is_doubted = origin.is_weak or (crash.path.is_doubted and origin.source != "parameter")
    is_doubted |= is_type_ignored(ctx, crash.operand) and origin.source != "parameter"
    is_doubted |= any(not gate.outcome and _is_chosen(ctx, gate.node) for gate in crash.path.gates)
    # The other operand's class may take None.
    is_overloadable = (
        type(crash.operation) is nodes.AugAssign
        and crash.bad == "none"
        and crash.operation.value is crash.operand
        and crash.operation.op == "+"
    )
    return (
        _BY_SOURCE[origin.source](ctx, crash)
        and not is_doubted
        and not (is_overloadable and origin.source != "parameter")
    )


def _is_chosen(ctx: FunctionContext, node: nodes.Node) -> bool:
    """Whether it is the `a` of `test and a or b` as a value, which its author takes to be true."""
    both = ctx.scope.parents.get(node)
    if type(both) is not nodes.BoolOp or both.op != "and" or both.right is not node:
        return False
    either = ctx.scope.parents[both]
    is_idiom = type(either) is nodes.BoolOp and either.op == "or" and either.left is both
    return is_idiom and getattr(ctx.scope.parents[either], "test", None) is not either


def _of_field(ctx: FunctionContext, crash: Crash) -> bool:
    origin = crash.origin
    assert origin.home and isinstance(origin.node, nodes.Attribute)
    if origin.is_weak or guarding_tests(crash):
        return False
    if ctx.key.name.endswith(".__del__"):
        return True
    # A stack that is read while empty has mostly been pushed to by the caller's caller.
    if not choices.is_public(ctx) or (
        origin.bad == "empty" and crash.exception in ("IndexError", "KeyError")
    ):
        return False
    # The constructor may hand this method out on just the paths that set the field.
    if origin.bad == "unset" and f".{ctx.function.name.id}" in text_of(ctx.db, origin.home):
        return False
    return not callers.is_stored_elsewhere(ctx.db, origin.home, origin.node.name)


def _of_belief(ctx: FunctionContext, crash: Crash) -> bool | None:
    origin = crash.origin
    if crash.bad != origin.bad:
        return None
    since = origin.trigger.end if origin.outcome is not None and origin.trigger else 0
    chosen = [gate for gate in crash.path.gates - crash.guards if gate.node.start >= since]
    if crash.path.raised or not choices.are_open(ctx, chosen):
        return False
    tests = guarding_tests(crash, since)
    if origin.home:
        return not tests and ((origin.path or "").endswith("']") or choices.is_public(ctx))
    statement = ctx.scope.statement_of(origin.node)
    if origin.bad == "empty":
        later = guarding_tests(crash, origin.trigger.start if origin.trigger else 0)
        return all(ctx.scope.statement_of(test) is ctx.scope.statement_of(crash.operand) for test in later)
    if origin.outcome is not None:
        is_whole = all(
            getattr(outer, "op", "or") in ("or", "not") for outer in ctx.scope.ancestors(origin.node)
        )
        return is_whole and crash.operand.start >= since and not guards(crash, since)
    if origin.bad == "none":
        return _is_general(ctx, crash, statement, tests)
    holder = (origin.path or "").rpartition("[")[0]
    if _is_repaired(ctx, statement, holder):
        return False
    read = {path for node in ctx.scope.nodes if type(node) is nodes.Subscript and (path := path_of(node))}
    # Whoever reads many keys of a mapping outright knows what is in it. A field may change between two
    # places.
    is_known = (
        type(origin.node) is nodes.Call and sum(path.rpartition("[")[0] == holder for path in read) >= _SCHEMA
    )
    is_constant = (origin.path or "").endswith("']")
    is_earlier = ("." in holder or not is_constant) and crash.operand.start < origin.node.start
    is_tied = any(
        root_name(holder) in nodes.names_in(test) or _is_about_arguments(ctx, test) for test in tests
    )
    return not (is_known or is_earlier or is_tied or (tests and not is_constant))


def _is_repaired(ctx: FunctionContext, statement: nodes.Stmt, holder: str) -> bool:
    """Whether the branch for a missing key calls a method of the container, which may add it."""
    calls = (getattr(inner, "value", None) for inner in getattr(statement, "body", ()))
    return " not in " in ctx.scope.source[statement.start : getattr(statement, "header_end", 0)] and any(
        type(call) is nodes.Call and type(call.func) is nodes.Attribute and path_of(call.func.value) == holder
        for call in calls
    )


def _is_general(ctx: FunctionContext, crash: Crash, statement: nodes.Stmt, tests: list[nodes.Expr]) -> bool:
    """Whether a test of a parameter for None speaks for the whole function, and not for one kind of call."""
    branches = (
        outer for outer in ctx.scope.ancestors(statement) if isinstance(outer, nodes.If | nodes.MatchCase)
    )
    if not all(nodes.contains(outer, crash.operand) for outer in branches):
        return False
    # After a use that every call makes, a test that only protects more uses is just needless.
    is_protective = getattr(crash.origin.node, "ops", ("is not",))[0] in ("is not", "!=") and not getattr(
        statement, "orelse", ()
    )
    if is_protective and not tests and crash.operand.start < statement.start:
        return False
    return not (tests and type(statement) is nodes.Assign) and not any(
        _is_about_arguments(ctx, test) for test in tests
    )


def _is_about_arguments(ctx: FunctionContext, test: nodes.Expr) -> bool:
    """Whether a test is of a parameter as a whole, such as a flag that says which of the others are given."""
    subject = test.operands[0] if type(test) is nodes.Compare else test
    return any(param.name == nodes.dotted(subject) for param in ctx.params)


_BY_SOURCE: dict[Source, Callable[[FunctionContext, Crash], bool | None]] = {
    "parameter": parameters.of_parameter,
    "local": variables.of_variable,
    "library": calls.of_library,
    "result": calls.of_result,
    "field": _of_field,
    "belief": _of_belief,
    "client": calls.of_client,
}
