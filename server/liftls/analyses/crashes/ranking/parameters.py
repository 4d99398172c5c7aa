"""The evidence for a crash that one argument causes."""

from __future__ import annotations

import re

from liftls.analyses.crashes import choices
from liftls.analyses.crashes.ranking import callers
from liftls.analyses.crashes.ranking.guards import guarding_tests
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.crashes.scenarios.operations import is_number
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import headings, keys, text_of
from liftls.semantic.modules import module_name
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_PATH_NAME = re.compile(
    r"(?:path|dir|directory|folder|file|name|root|base|home|url|key|stem|cwd)\W*$", re.IGNORECASE
)
_A_SEQUENCE = re.compile(
    r"(?:[^s]s|list|seq|sequence|array|arr|stack|queue|data|text|string|str|name|path|line|word|\b\w)$"
)


def of_parameter(ctx: FunctionContext, crash: Crash) -> bool | None:
    param, bad = crash.origin.node, crash.origin.bad
    assert isinstance(param, nodes.Param)
    if not _is_of_its_kind(ctx, param, crash):
        return None
    if (
        bad == "none"
        and guarding_tests(crash)
        and _is_tested(ctx, param.name)
        and not _is_decided(ctx, crash)
    ):
        return False
    if bad == "large":
        return choices.is_public(ctx)
    # A default that a helper refuses stands for an argument that is required.
    is_refused = (crash.exception == "AssertionError" and param.default) or guarding_tests(crash)
    if _is_wrapped(ctx) or (crash.callee and bad == "none" and is_refused):
        return False
    kind, is_public = role(ctx.db, ctx.key), choices.is_public(ctx)
    # An override has its defaults from the interface, and gets what that promises.
    name = ctx.function.name.id
    if (kind.overrides and name != "__init__") or (name == "__call__" and bad != "none"):
        return bad == "none" and callers.may_be_passed(ctx, param, bad, False)
    if bad == "none":
        return is_public or callers.may_be_passed(ctx, param, bad, True)
    if "." not in module_name(ctx.db, ctx.key.path) or (ctx.scope.docstring and not ctx.receiver):
        return is_public or callers.may_be_passed(ctx, param, bad, not ctx.receiver)
    # Deep in a package, a method, or a function with no docstring, mostly serves the package's own code.
    is_record = type(crash.operation) is nodes.Subscript and not (ctx.scope.docstring or param.annotation)
    is_offered = (is_public or not ctx.receiver) and not (
        is_record or kind.may_override_elsewhere or _is_mentioned(ctx)
    )
    return callers.may_be_passed(ctx, param, bad, is_offered)


def _is_wrapped(ctx: FunctionContext) -> bool:
    """Whether a decorator of the project stands between it and its callers, and may supply arguments."""
    refs = (ctx.resolve_wide(getattr(decorator, "func", decorator)) for decorator in ctx.function.decorators)
    return any(ref and ref.path and headings(ctx.db, Key(ref.path, ref.name)) for ref in refs)


def _is_mentioned(ctx: FunctionContext) -> bool:
    """Whether other code of its file names it, as a table of functions does."""
    name = re.compile(rf"(?<!def )\b{ctx.function.name.id}\b")
    return any(name.search(text_of(ctx.db, key)) for key in keys(ctx.db, ctx.key.path) if key != ctx.key)


def _is_decided(ctx: FunctionContext, crash: Crash) -> bool:
    """Whether the operation stands in the very branch that a test of the value has chosen."""
    outers = (
        outer
        for outer in ctx.scope.ancestors(crash.operand)
        if isinstance(outer, nodes.If | nodes.IfExp | nodes.While)
    )
    return all(crash.origin.path in nodes.names_in(outer.test) for outer in outers) and not any(
        type(outer) is nodes.BoolOp for outer in ctx.scope.ancestors(crash.operand)
    )


def _is_tested(ctx: FunctionContext, name: str) -> bool:
    tests = nodes.Compare | nodes.If | nodes.IfExp | nodes.BoolOp | nodes.UnaryOp
    return any(isinstance(ctx.scope.parents[use], tests) for use in ctx.scope.uses[name])


def _is_of_its_kind(ctx: FunctionContext, param: nodes.Param, crash: Crash) -> bool:
    """Whether an untyped parameter is a number where it divides, or a sequence where it is indexed."""
    operation = crash.operation
    if crash.exception == "StopIteration" and type(crash.operand) is nodes.Name:
        return False
    if param.annotation or param.stars or crash.origin.bad == "none":
        return type(operation) is not nodes.Assign
    if crash.bad == "zero" and getattr(operation, "op", "") == "/" and type(crash.operand) is nodes.Name:
        left = first = (
            operation.left if type(operation) is nodes.BinOp else getattr(operation, "target", crash.operand)
        )
        while type(first) is nodes.BinOp:
            first = first.left
        parent = ctx.scope.parents.get(operation)
        is_object = type(parent) is nodes.Attribute or type(getattr(parent, "right", None)) is nodes.Str
        is_path = _PATH_NAME.search(crash.operand.id) or _PATH_NAME.search(
            ctx.text(getattr(first, "func", first))
        )
        return is_number(ctx, left) or not (is_object or is_path)
    # Unpacking shows that the function takes a pair, and not a list of any length.
    return (
        _is_sequence(ctx, param)
        if type(operation) is nodes.Subscript
        else type(operation) is not nodes.Assign
    )


def _is_sequence(ctx: FunctionContext, param: nodes.Param) -> bool:
    """Whether it is used as a list or a string. `x[0]` alone may read a record."""
    scope = ctx.scope
    parents = [scope.parents[use] for use in scope.uses[param.name]]
    methods = [parent.name for parent in parents if type(parent) is nodes.Attribute]
    if not all(any(hasattr(cls, name) for cls in (list, str, bytes)) for name in methods):
        return False
    parts = [parent.index for parent in parents if type(parent) is nodes.Subscript]
    indices = [evaluate(index) for index in parts if type(index) is not nodes.Slice]
    is_measured = any(
        isinstance(parent, nodes.For | nodes.Loop) or getattr(scope.parents.get(parent), "name", "") == "len"
        for parent in parents
    )
    has_sign = len(indices) < len(parts) or is_measured or -1 in indices or _A_SEQUENCE.search(param.name)
    return bool(has_sign) and all(index in (0, -1, UNKNOWN) for index in indices)
