"""Whether the choices on a path are ones that a run can really make.

After `if kind == "a": ... elif kind == "b": ...`, the path that takes neither branch is real if a caller
picks `kind` freely. If the project's own code picks it, the author most likely knows that there is no third
value.
"""

from __future__ import annotations

import builtins
from collections.abc import Collection, Iterator

from liftls.analyses.crashes.origins.parameters import declared_types
from liftls.analyses.crashes.scenarios import facts
from liftls.analyses.crashes.scenarios.paths import Gate
from liftls.analyses.crashes.scenarios.walk import iterated
from liftls.semantic.context import FunctionContext
from liftls.semantic.modules import module_name
from liftls.semantic.roles import is_private_name, role
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind

_FREE_TYPES = {
    "int",
    "float",
    "str",
    "bytes",
    "bool",
    "None",
    "list",
    "dict",
    "set",
    "tuple",
    "Sequence",
    "Iterable",
    "Mapping",
    "Any",
}


def are_open(ctx: FunctionContext, gates: Collection[Gate]) -> bool:
    for gate in gates:
        node = gate.node
        if type(node) is nodes.For and not gate.outcome and not _may_be_empty(ctx, node):
            return False
        if isinstance(node, nodes.Expr) and _is_fixed(ctx, gate):
            return False
    return all(_is_free(ctx, tests) for tests in _exhausted(ctx, gates))


def _may_be_empty(ctx: FunctionContext, loop: nodes.For) -> bool:
    """Most methods get their lists from the project's own code, however public their names."""
    return not ctx.receiver and is_callers_choice(ctx, iterated(loop.iter))


def _is_fixed(ctx: FunctionContext, gate: Gate) -> bool:
    """Whether a test is about the installation, or about how far a loop has got."""
    statement = ctx.scope.statement_of(gate.node)
    if type(statement) is nodes.While and gate.node.start < statement.header_end:
        return not (isinstance(gate.node, nodes.Expr) and is_callers_choice(ctx, gate.node))
    counters = (
        nodes.items_of(loop.target)[0]
        for loop in ctx.scope.loops_around(gate.node)
        if type(loop) is nodes.For and getattr(loop.iter, "name", "") in ("range", "enumerate")
    )
    if any(nodes.dotted(counter) in nodes.names_in(gate.node) for counter in counters):
        return True
    has_call = any(type(part) is nodes.Call for part in nodes.walk(gate.node))
    return not has_call and nodes.names_in(gate.node).isdisjoint(ctx.scope.bindings)


def _exhausted(ctx: FunctionContext, gates: Collection[Gate]) -> Iterator[list[nodes.Expr]]:
    """The tests of each choice among several cases that the path leaves with none taken."""
    chains: dict[nodes.Node, list[nodes.Expr]] = {}
    by_subject: dict[str, list[nodes.Expr]] = {}
    scope = ctx.scope
    for node, outcome in gates:
        if type(node) is nodes.MatchCase and not outcome:
            subject = getattr(scope.parents[node], "subject", None)
            yield (
                [
                    subject,
                    *(
                        part.value
                        for part in nodes.walk(node.pattern)
                        if type(part) is nodes.Pattern and part.value
                    ),
                ]
                if subject
                else []
            )
        elif isinstance(node, nodes.Expr) and type(statement := scope.statement_of(node)) is nodes.If:
            head: nodes.Node = statement
            while type(outer := scope.parents.get(head)) is nodes.If and outer.orelse == (head,):
                head = outer
            if head is not statement and not statement.orelse and not _is_taken(statement.test, gates):
                chains.setdefault(head, []).append(node)
            fact = facts.fact_of(scope.source, node)
            if fact.op in ("in", "instance") and fact.holds != outcome and fact.operand != (None,):
                by_subject.setdefault(fact.subject, []).append(node)
    yield from chains.values()
    yield from (tests for tests in by_subject.values() if len(tests) > 1)


def _is_taken(test: nodes.Expr, gates: Collection[Gate]) -> bool:
    if type(test) is nodes.UnaryOp and test.op == "not":
        return Gate(test.operand, False) in gates
    if type(test) is nodes.BoolOp:
        return (all if test.op == "and" else any)(_is_taken(part, gates) for part in (test.left, test.right))
    return Gate(test, True) in gates


def _is_free(ctx: FunctionContext, tests: list[nodes.Expr]) -> bool:
    for test in tests:
        parts = list(nodes.walk(test))
        is_computed = any(type(part) in (nodes.BinOp, nodes.Attribute, nodes.Subscript) for part in parts)
        tested = [
            part.args[0].value
            for part in parts
            if type(part) is nodes.Call and part.name == "isinstance" and part.args
        ]
        is_declared = any(
            param.annotation and param.name == nodes.dotted(node) for node in tested for param in ctx.params
        )
        if is_computed or is_declared or not (is_callers_choice(ctx, test) or not nodes.names_in(test)):
            return False
    return True


def is_callers_choice(ctx: FunctionContext, node: nodes.Expr) -> bool:
    """Whether an expression has only parameters of a public function, whose types leave the value open."""
    if not is_public(ctx):
        return False
    params = {param.name: param for param in ctx.params if len(ctx.scope.bindings[param.name]) == 1}
    names = [name for name in nodes.names_in(node) if name in ctx.scope.bindings]
    is_whole = not any(
        type(part) is nodes.Attribute
        or (type(part) is nodes.Name and part.id not in params and not hasattr(builtins, part.id))
        for part in nodes.walk(node)
    )
    return (
        is_whole
        and bool(names)
        and all(name in params and declared_types(ctx, params[name]) <= _FREE_TYPES for name in names)
    )


def is_public(ctx: FunctionContext) -> bool:
    """Whether anyone may call a function: no part of its dotted name starts with an underscore."""
    if ctx.scope.kind is not ScopeKind.FUNCTION or role(ctx.db, ctx.key).is_private:
        return False
    return not any(map(is_private_name, module_name(ctx.db, ctx.key.path).split(".")))
