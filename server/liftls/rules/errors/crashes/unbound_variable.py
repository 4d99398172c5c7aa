"""A local variable is read on a path that has given it no value.

That is a branch which does not assign it, a loop that has no round, a `try` body that raises before the
assignment, or the name of `except ... as` after its handler. Tests that are made twice, flags and calls that
never return are followed. The strict profile adds chains of `elif` and loops on values that the project's own
code picks, and reads under a test that may rule the path out.

Example:

    def label(n):
        if n > 0:
            word = "up"
        elif n < 0:
            word = "down"
        return word

Use instead:

    def label(n):
        if n > 0:
            word = "up"
        elif n < 0:
            word = "down"
        else:
            word = "level"
        return word

The fills are an initial value, an `else` that raises a clear error, and a test around a clean-up.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.crashes.scenarios.operations import fault_of, is_number
from liftls.data.changes import Insert, WrapInIf
from liftls.data.hole import Fill, Hole
from liftls.fixes.contracts import literal
from liftls.rules.errors.crashes import reporting
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = reporting.crash_rule("unbound-variable", "bind_variable", 457)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    return reporting.holes(ctx, RULE, ("unbound",), "give it a value on every path", _fills)


def _fills(ctx: FunctionContext, crash: Crash) -> Iterator[Fill]:
    name, binder = crash.origin.path or "", crash.origin.node
    if crash.origin.trigger or binder.start > crash.operand.start:
        return
    outermost = _outermost(ctx, binder, crash.operand)
    use, value = ctx.scope.statement_of(crash.operand), _initial_value(ctx, crash)
    start = Insert(outermost, (f"{name} = {value}",))
    caveat = f"Where it raised `UnboundLocalError`, the code now goes on with `{value}`."
    if value != "None" or not fault_of(ctx, crash.operand, "none"):
        yield Fill(f"Start with `{name} = {value}`", f"{name} = {value}", (start,), 0.6, caveat)
    elif type(use) is nodes.ExprStmt:
        changes = (start, WrapInIf(use, f"{name} is not None"))
        caveat = "Where it raised `UnboundLocalError`, the code now skips that statement."
        yield Fill(f"Start with `{name} = None`, and test for it", f"{name} = None", changes, 0.7, caveat)
    last = outermost
    while (
        type(last) is nodes.If
        and len(last.orelse) == 1
        and ctx.scope.source.startswith("elif", last.orelse[0].start)
    ):
        last = last.orelse[0]
    if (
        last is not outermost
        and type(last) is nodes.If
        and not last.orelse
        and not ctx.is_taken("ValueError")
    ):
        error = f"raise ValueError({literal(f'no case gives {name} a value')})"
        caveat = (
            "Each call that takes no branch raises `ValueError`, also one that would not read the variable."
        )
        yield Fill(
            "Add an `else` that raises",
            f"else: {error}",
            (Insert(outermost, ("else:", f"\t{error}"), True),),
            0.65,
            caveat,
            raises=True,
        )


def _outermost(ctx: FunctionContext, binder: nodes.Node, use: nodes.Expr) -> nodes.Stmt:
    """The statement ahead of which an assignment reaches both the first binding and the use."""
    scope = ctx.scope
    statement = scope.statement_of(binder)
    for outer in (statement, *scope.ancestors(statement)):
        block = scope.block_of(outer) if isinstance(outer, nodes.Stmt) else ()
        if block and use.end <= block[-1].end and not scope.source.startswith("elif", outer.start):
            return scope.statement_of(outer)
    return statement


def _initial_value(ctx: FunctionContext, crash: Crash) -> str:
    parent = ctx.scope.parents[crash.operand]
    given = [value for _, value in ctx.scope.bindings[crash.origin.path or ""] if value]
    if type(parent) is nodes.AugAssign and parent.op in "+-" and is_number(ctx, parent.value):
        return "0"
    if given and all(type(value) is nodes.Constant and isinstance(value.value, bool) for value in given):
        return "False"
    if isinstance(parent, nodes.For | nodes.Loop) or (
        given and all(getattr(value, "kind", "") == "list" for value in given)
    ):
        return "[]"
    return "None"
