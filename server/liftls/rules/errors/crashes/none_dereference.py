"""A value that may be None is used as an object, a container, a function or a number.

The None comes from a library, as from `re.search`, `dict.get` or `os.getenv`; from a function of the
project that returns it on some path; from a field whose default it is; or from a variable that only some
paths give another value. It may also be implied: the function tests for None in one place and not in
another. The use may be in a function that is given the value. A parameter that is declared optional is a
`missing-precondition`. The strict profile adds fields that a method sets later, and uses under a test that
may rule the None out.

Example:

    def version(text):
        return re.search(r"[0-9.]+", text).group()

Use instead:

    def version(text):
        match = re.search(r"[0-9.]+", text)
        if match is None:
            raise ValueError("the text has no version")
        return match.group()

The fills are a default for `get`, a clear error, an early return or `continue`, and a precondition.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.scenarios.carriers import path_of
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.data.hole import Fill, Hole
from liftls.rules.errors.crashes import fills, reporting
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = reporting.crash_rule("none-dereference", "handle_none", 476)
EVERY_SCOPE = True


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    return reporting.holes(ctx, RULE, ("none",), "check for None first", _fills)


def _fills(ctx: FunctionContext, crash: Crash) -> Iterator[Fill]:
    call = crash.origin.node
    is_look_up = crash.origin.source == "library" and getattr(call, "name", "") in ("get", "getenv")
    if is_look_up and type(call) is nodes.Call and len(call.args) == 1 and not call.args[0].keyword:
        yield from _for_look_up(ctx, crash, call)
    yield from fills.checks(ctx, crash, crash.operand, "{} is None", "{} must not be None")
    if crash.origin.is_at_entry:
        yield from fills.precondition(ctx, crash.operand, f"{ctx.text(crash.operand)} is not None")


def _for_look_up(ctx: FunctionContext, crash: Crash, call: nodes.Call) -> Iterator[Fill]:
    if (default := _default_for(ctx, crash)) and (changes := fills.adding_argument(ctx, call, default)):
        yield Fill(
            f"Default to `{default}`", default, changes, 0.7, f"A missing key then counts as `{default}`."
        )
    if call is crash.operand and type(call.func) is nodes.Attribute and path_of(call.func.value):
        holder = fills.source_of(ctx, call.func.value) + (".environ" if call.name == "getenv" else "")
        text = f"{holder}[{fills.source_of(ctx, call.args[0])}]"
        caveat = f"A missing key raises `KeyError`, which names it, in place of `{crash.exception}`."
        yield fills.replacing("Let a missing key raise `KeyError`", call, text, caveat, 0.65)


def _default_for(ctx: FunctionContext, crash: Crash) -> str | None:
    """The empty value of the kind that the operation wants."""
    parent = ctx.scope.parents[crash.operand]
    if type(parent) is nodes.Attribute:
        return (
            '""'
            if hasattr(str, parent.name) and not hasattr(list, parent.name)
            else "{}"
            if parent.name in ("get", "items", "keys", "values")
            else None
        )
    if isinstance(parent, nodes.For | nodes.Loop | nodes.Compare) and getattr(parent, "ops", ("in",))[
        0
    ].endswith("in"):
        return "()"
    other = (
        parent.left
        if type(parent) is nodes.BinOp and parent.right is crash.operand
        else getattr(parent, "right", None)
    )
    if type(parent) is nodes.BinOp and parent.op == "+" and isinstance(other, nodes.Constant | nodes.Str):
        return "0" if type(other) is nodes.Constant else '""'
    return None
