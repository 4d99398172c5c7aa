"""Kinds of statement and of decorator that a survey recognises by their syntax."""

from __future__ import annotations

from collections.abc import Sequence

from liftls.semantic.symbols import decorator_name
from liftls.survey.knowledge import words
from liftls.survey.reading.imports import guard_of
from liftls.syntax import nodes
from liftls.syntax.facts import Scope


def is_traced(statement: nodes.Stmt) -> bool:
    """Whether a tracer sees a line for it."""
    match statement:
        case nodes.ExprStmt(value=nodes.Str() | nodes.Constant()) | nodes.Assign(value=None):
            return False
    return not (isinstance(statement, nodes.Keyword) and statement.names)


def is_main_guard(statement: nodes.Stmt) -> bool:
    return isinstance(statement, nodes.If) and guard_of(statement.test) == "main"


def is_action(statement: nodes.Stmt) -> bool:
    """Whether a module's statement does something besides defining and exporting names."""
    if any(map(sets_exports, nodes.walk(statement))):
        return False
    match statement:
        case nodes.ExprStmt(value=nodes.Call() | nodes.Await() as value):
            return getattr(value, "name", "") not in words("preambles")
    return isinstance(statement, nodes.For | nodes.While | nodes.With | nodes.Raise)


def has_effect(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Call):
        return nodes.dotted(node.func) not in words("makers")
    return isinstance(node, nodes.NamedExpr | nodes.Await)


def sets_exports(node: nodes.Node) -> bool:
    match node:
        case (
            nodes.Assign(targets=(nodes.Name(id="__all__"),))
            | nodes.AugAssign(target=nodes.Name(id="__all__"))
        ):
            return True
        case nodes.ExprStmt(value=nodes.Call(func=func)):
            return nodes.dotted(func) in ("__all__.append", "__all__.extend")
    return False


def strings_in(roots: Sequence[nodes.Node]) -> list[str]:
    parts = (node for root in roots for node in nodes.walk(root))
    return [node.value for node in parts if type(node) is nodes.Str and node.value]


def only_wraps(decorator: Scope) -> bool:
    """Whether a decorator returns a function of its own, and keeps neither that nor its argument."""
    inner = {scope.node.name.id: scope for scope in decorator.nested if scope.node}
    returned = [nodes.dotted(value) for value in decorator.returned]
    if not returned or not all(name in inner for name in returned):
        return False
    for name in (*inner, *(param.name for param in decorator.params)):
        if any(type(decorator.parents.get(use)) is not nodes.Return for use in decorator.uses.get(name, ())):
            return False
    applied = (node for scope in inner.values() if scope.node for node in scope.node.decorators)
    if any(decorator_name(node) != "wraps" for node in applied):
        return False
    # A factory's inner function is the decorator itself.
    return all(only_wraps(scope) or _calls_parameter(scope, decorator) for scope in inner.values())


def _calls_parameter(inner: Scope, outer: Scope) -> bool:
    return any(call.name == param.name for call in inner.calls for param in outer.params)
