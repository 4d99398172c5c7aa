"""The tests on the way to a crash that its scenario does not settle, and which of them may rule it out."""

from __future__ import annotations

import re

from liftls.analyses.crashes.scenarios.carriers import is_below, path_of
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.crashes.scenarios.interference import is_harmless
from liftls.analyses.crashes.scenarios.paths import Gate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

_CHECKING = re.compile(r"_*(?:assert|ensure|require|validate)")


def guards(crash: Crash, since: int = 0) -> list[Gate]:
    """Those that decide whether the operation runs at all, from an offset on."""
    gates = crash.path.gates & crash.guards
    return [gate for gate in gates if gate.node.start >= since and type(gate.node) is not nodes.ExceptHandler]


def guarding_tests(crash: Crash, since: int = 0) -> list[nodes.Expr]:
    return [gate.node for gate in guards(crash, since) if isinstance(gate.node, nodes.Expr)]


def related(ctx: FunctionContext, crash: Crash) -> list[nodes.Expr]:
    """The tests, preconditions and calls that may be checks, which look into what the origin depends on."""
    wanted = {path for given in crash.origin.inputs for path in paths_in(given)}
    origin, scope = crash.origin.node, ctx.scope
    tests = [gate.node for gate in crash.guards | crash.path.gates if isinstance(gate.node, nodes.Expr)]
    tests += [
        call
        for call in scope.calls
        if call.end <= crash.operand.start
        and type(scope.parents.get(call)) is nodes.ExprStmt
        and not is_harmless(ctx, call)
    ]
    stated = [
        clause.test for clause in scope.clauses if clause.form in ("docstring", "decorator") and clause.test
    ]
    return [
        test
        for test in (*(test for test in tests if not nodes.contains(origin, test)), *stated)
        if (crash.origin.source == "result" and type(test) is nodes.Call and _CHECKING.match(test.name))
        or (
            not _is_shallow(test, crash)
            and any(a == b or is_below(a, b) for a in paths_in(test) for b in wanted)
        )
    ]


def _is_shallow(test: nodes.Expr, crash: Crash) -> bool:
    """Whether a test only shows that a value is there. That settles no more than whether it is empty."""
    if type(test) is nodes.Compare and nodes.is_none(test.operands[-1]):
        return path_of(test.operands[0]) is not None
    if crash.origin.bad == "long":  # That a separator is there does not make it the only one.
        return type(test) is nodes.Name or getattr(test, "ops", ()) in (("in",), ("not in",))
    if crash.origin.bad in (
        "large",
        "surrogate",
    ):  # Only the length of a text, or a pattern, bounds its number.
        return not any(
            getattr(part, "name", "") in ("len", "match", "fullmatch") for part in nodes.walk(test)
        )
    is_of_item = type(crash.origin.node) is nodes.Subscript
    is_measure = type(test) is nodes.Compare and getattr(test.operands[0], "name", "") == "len"
    if type(test) is nodes.Name or is_measure:
        return (crash.origin.bad in ("none", "short") or is_of_item) and crash.origin.source == "library"
    return False


def paths_in(node: nodes.Node) -> list[str]:
    """The longest access paths in an expression, without the names of methods and functions."""
    if type(node) is nodes.Call:
        inner: list[nodes.Node] = [
            *node.args,
            *([node.func.value] if type(node.func) is nodes.Attribute else []),
        ]
    elif type(node) is nodes.Str and node.value and len(node.value) > 2:  # A key names what it leads to.
        return [repr(node.value)]
    elif path := path_of(node):
        return [path]
    else:
        inner = nodes.children(node)
    return [path for part in inner for path in paths_in(part)]
