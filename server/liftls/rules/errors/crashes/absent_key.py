"""A key is read with `[...]` although the function itself shows that it may be absent.

Either the dictionary was written out without the key, and only some paths add it, or the function asks for
the same key with `in` or `get` in another place. The strict profile adds reads under a test that may rule
that out.

Example:

    def describe(user):
        greeting = "Dear" if "name" in user else "Hello"
        return f"{greeting} {user['name']}"

Use instead:

    def describe(user):
        return f"Dear {user['name']}" if "name" in user else "Hello"

The fills are `get`, a clear error, an early return or `continue`, and a precondition.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.scenarios.carriers import path_of
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.crashes.scenarios.operations import fault_of
from liftls.data.hole import Fill, Hole
from liftls.rules.errors.crashes import fills, reporting
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = reporting.crash_rule("absent-key", "check_key", 248)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    return reporting.holes(ctx, RULE, ("absent",), "test for the key first", _fills)


def _fills(ctx: FunctionContext, crash: Crash) -> Iterator[Fill]:
    entry = crash.operand
    assert isinstance(entry, nodes.Subscript)
    holder, key = fills.source_of(ctx, entry.value), fills.source_of(ctx, entry.index)
    is_changed = (
        isinstance(ctx.scope.parents[entry], nodes.Delete)
        or getattr(ctx.scope.parents[entry], "target", None) is entry
    )
    if not is_changed and not fault_of(ctx, entry, "none"):
        yield fills.replacing(
            "Read it with `get`", entry, f"{holder}.get({key})", "A missing key then gives None.", 0.65
        )
    if path_of(entry.value) and "{" not in key and "}" not in key:
        named = ctx.text(entry.index).strip("\"'")
        yield from fills.checks(ctx, crash, entry.value, f"{key} not in {{}}", f"{{}} has no key {named}")
    if crash.origin.is_at_entry:
        yield from fills.precondition(ctx, entry, f"{ctx.text(entry.index)} in {ctx.text(entry.value)}")
