"""The evidence for a crash on what a call has given."""

from __future__ import annotations

import re
from collections.abc import Sequence

from liftls.analyses.crashes import choices
from liftls.analyses.crashes.ranking import callers
from liftls.analyses.crashes.ranking.guards import guarding_tests, paths_in, related
from liftls.analyses.crashes.ranking.inputs import is_outside
from liftls.analyses.crashes.scenarios.carriers import looked_up, path_of
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.crashes.scenarios.facts import spelled
from liftls.flow.use_def import reaching
from liftls.models.library import words
from liftls.semantic import classes
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import keys, text_of
from liftls.semantic.roles import role
from liftls.semantic.stdlib import is_standard
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind

# A function that reads so many keys of one mapping with `get` does that by habit.
_HABIT = 4
_PICKS_ROWS = re.compile(r"\bselect\b.*\bfrom\b", re.IGNORECASE | re.DOTALL)
_GIVES_A_ROW = re.compile(
    r"\b(?:sum|max|min|avg|exists) ?\(|\b(?:count|returning|rowid|dual)\b", re.IGNORECASE
)


def _is_tested_itself(ctx: FunctionContext, node: nodes.Node, tests: Sequence[nodes.Expr]) -> bool:
    own = spelled(ctx.scope.source, node)
    return any(own in spelled(ctx.scope.source, test) for test in tests)


def of_library(ctx: FunctionContext, crash: Crash) -> bool | None:
    origin, tests = crash.origin, related(ctx, crash)
    node, entry = origin.node, looked_up(origin.node)
    if _is_tested_itself(ctx, node, tests) or (entry and _is_present(ctx, crash, entry, tests)):
        return None
    if getattr(node, "name", "") in ("match", "search", "fullmatch") and origin.bad == "none":
        # A part of the text that is there does not make a pattern match.
        is_checked = not all(type(test) is nodes.Compare and test.ops == ("in",) for test in tests)
        return not (is_checked or _has_matched(ctx, crash) or _is_tried_elsewhere(ctx, crash))
    if getattr(node.value if type(node) is nodes.Await else node, "name", "") == "fetchone":
        return not guarding_tests(crash, node.end) and _may_find_no_row(ctx, node)
    if tests or guarding_tests(crash, 0 if origin.is_at_entry else node.end):
        return False
    if origin.bad == "short" and _is_completed(ctx, crash):
        return False
    if origin.bad in ("short", "long", "empty", "zero"):
        return _is_attempted(ctx, crash) or any(
            is_outside(ctx, given, type(node) is nodes.Subscript) for given in origin.inputs
        )
    return not entry or (
        _is_open_to_callers(ctx, crash) and not (_is_habit(ctx, entry) or _is_supplied(ctx, entry))
    )


def _is_open_to_callers(ctx: FunctionContext, crash: Crash) -> bool:
    """Whether a mapping, or the key that is looked up in it, may be any that someone chooses."""
    holder, key, *_ = crash.origin.inputs
    if type(key) is not nodes.Str:
        return is_outside(ctx, key)
    if nodes.names_in(holder).isdisjoint(param.name for param in ctx.params):
        return True
    kind = role(ctx.db, ctx.key)
    is_hook = (kind.overrides or kind.may_override_elsewhere) and ctx.function.name.id != "__init__"
    return (
        is_outside(ctx, holder, True) if "request" in ctx.text(holder) else not (is_hook or kind.is_private)
    )


def _is_supplied(ctx: FunctionContext, entry: str) -> bool:
    """Whether the mapping is an object's, and the file declares the key, as a table of options does."""
    holder, _, key = entry[:-1].rpartition("[")
    if (
        "." not in holder
        or holder.endswith("environ")
        or "request" in holder
        or not key.strip("'").isidentifier()
    ):
        return False
    declaration = re.compile(rf"""[(,]\s*(?:{key.strip("'")} ?=|["']{key.strip("'")}["'] ?:)""")
    return any(declaration.search(text_of(ctx.db, other)) for other in keys(ctx.db, ctx.key.path))


def _is_completed(ctx: FunctionContext, crash: Crash) -> bool:
    """Whether the text is changed beforehand if something is not in it, to give it its separator."""
    names = (nodes.dotted(given) or "" for given in crash.origin.inputs)
    binders = ((name, binder) for name in names for binder, _ in ctx.scope.bindings.get(name, ()))
    tests = ((name, getattr(ctx.scope.parents.get(binder), "test", None)) for name, binder in binders)
    return any(
        type(test) is nodes.Compare and test.ops == ("not in",) and nodes.dotted(test.operands[1]) == name
        for name, test in tests
    )


def _is_attempted(ctx: FunctionContext, crash: Crash) -> bool:
    """Whether the statement has a `try` of its own, which shows that it is expected to fail in some way."""
    statement = ctx.scope.statement_of(crash.operand)
    outer = ctx.scope.parents.get(statement)
    return type(outer) is nodes.Try and outer.body == (statement,) and bool(outer.handlers)


def _may_find_no_row(ctx: FunctionContext, fetch: nodes.Node) -> bool:
    """Whether the latest query picks rows from a table, where an aggregate would always give one."""
    earlier = (call for call in ctx.scope.calls if call.name == "execute" and call.end <= fetch.end)
    latest = max(earlier, key=lambda call: call.end, default=None)
    query = latest and latest.argument(0)
    texts = " ".join(
        string.literal_text for string in ([query] if type(query) is nodes.Str else ctx.scope.strings)
    )
    return bool(_PICKS_ROWS.search(texts)) and not _GIVES_A_ROW.search(texts)


def _has_matched(ctx: FunctionContext, crash: Crash) -> bool:
    """Whether earlier code has most likely seen that the text has the right form."""
    call, texts = crash.origin.node, crash.origin.inputs
    assert isinstance(call, nodes.Call)
    has_position = len(call.args) > 1 and not ctx.called(call).startswith(f"re.{call.name}")
    is_hook = ctx.scope.kind is ScopeKind.FUNCTION and role(ctx.db, ctx.key).overrides
    given = [value for text in texts if type(text) is nodes.Name for _, value in reaching(ctx, text) if value]
    parts = (part for root in (*texts, *given) for part in nodes.walk(root))
    is_made = any(
        type(value) is nodes.Call and is_standard(ctx.called(value)) and not is_outside(ctx, value, True)
        for value in (*texts, *given)
    )
    return bool(has_position or is_hook or is_made) or any(
        getattr(part, "name", "") in words("match-methods") for part in parts
    )


def _is_tried_elsewhere(ctx: FunctionContext, crash: Crash) -> bool:
    """Whether a private method matches a field just as another function does, which its callers may ask."""
    call = ctx.text(crash.origin.node)
    if choices.is_public(ctx) or not any(type(text) is nodes.Attribute for text in crash.origin.inputs):
        return False
    return any(call in text_of(ctx.db, key) for key in keys(ctx.db, ctx.key.path) if key != ctx.key)


def _is_habit(ctx: FunctionContext, entry: str) -> bool:
    holder = entry.rpartition("[")[0]
    entries = {path for call in ctx.scope.calls if len(call.args) == 1 and (path := looked_up(call))}
    return (
        not holder.endswith("environ")
        and sum(path.rpartition("[")[0] == holder for path in entries) >= _HABIT
    )


def _is_present(ctx: FunctionContext, crash: Crash, entry: str, tests: list[nodes.Expr]) -> bool:
    """Whether the function has tested, stored or read the entry before, or takes its key from the mapping."""
    if any(entry in (looked_up(part), path_of(part)) for test in tests for part in nodes.walk(test)):
        return True
    start = crash.origin.node.start
    if any(
        type(node) is nodes.Subscript and node.start < start and path_of(node) == entry
        for node in ctx.scope.nodes
    ):
        return True
    holder, _, key = entry[:-1].rpartition("[")
    loops = (gate.node for gate in crash.guards if isinstance(gate.node, nodes.For | nodes.Loop))
    return any(key in nodes.names_in(loop.target) and holder in paths_in(loop.iter) for loop in loops)


def of_result(ctx: FunctionContext, crash: Crash) -> bool | None:
    origin, callee, tests = crash.origin, crash.origin.home, related(ctx, crash)
    assert callee
    owner, _, name = callee.name.rpartition(".")
    if _is_tested_itself(ctx, origin.node, tests):
        return None
    if owner and len(classes.overrides(ctx.db, Ref(owner, callee.path), name)) > 1:
        return None
    if guarding_tests(crash, origin.node.end):
        return False
    if origin.bad != "none":  # What the project's own code asks for is mostly there.
        return not tests and (not origin.inputs or any(is_outside(ctx, given) for given in origin.inputs))
    tested, bare = callers.checks_of(ctx.db, callee)
    return tested >= 2 * bare if tests or bare > 1 else True


def of_client(ctx: FunctionContext, crash: Crash) -> bool | None:
    checks = [test for test in related(ctx, crash) if type(test) is nodes.Call and not looked_up(test)]
    return None if _is_tested_itself(ctx, crash.origin.node, checks) else True
