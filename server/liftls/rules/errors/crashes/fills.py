"""The fills that several kinds of crash share: a check ahead of the statement, and a precondition.

Which way out is right is the author's choice, so none is confident enough to be taken in bulk.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from liftls.analyses.crashes.origins.parameters import is_optional
from liftls.analyses.crashes.scenarios.carriers import path_of
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.exceptions import is_caught
from liftls.data.changes import Change, Insert, Replace
from liftls.data.hole import Fill
from liftls.errors import Unfit
from liftls.fixes.contracts import literal
from liftls.rules.completeness.borrowing import stating
from liftls.rules.completeness.guards import is_conditional
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind

_LONGEST = 60


def replacing(title: str, node: nodes.Node, text: str, caveat: str, confidence: float = 0.7) -> Fill:
    return Fill(title, text, (Replace(node.start, node.end, text),), confidence, caveat)


def source_of(ctx: FunctionContext, node: nodes.Node) -> str:
    """As it is written, where `ctx.text` would hide secrets and drop comments."""
    return ctx.scope.source[node.start : node.end]


def adding_argument(ctx: FunctionContext, call: nodes.Call, text: str) -> tuple[Change, ...]:
    last = call.args[-1]
    is_bare = (
        type(last.value) is nodes.Comprehension and last.value.kind == "generator" and len(call.args) == 1
    )
    if is_bare and not re.match(r"\s*\(\s*\(", ctx.scope.source[call.func.end : call.end]):
        opening = ctx.scope.source.index("(", call.func.end) + 1
        return Replace(opening, opening, "("), Replace(call.end - 1, call.end - 1, f"), {text}")
    before_end = ctx.scope.source[: call.end - 1].rstrip()
    if "#" in ctx.scope.source[last.end : call.end]:
        return ()
    return (Replace(len(before_end), len(before_end), f" {text}" if before_end[-1] == "," else f", {text}"),)


def checks(
    ctx: FunctionContext, crash: Crash, value: nodes.Expr, violation: str, problem: str
) -> Iterator[Fill]:
    """Test `value` ahead of the statement. `violation` and `problem` have `{}` for its name."""
    statement = ctx.scope.statement_of(value)
    is_elif = ctx.scope.source.startswith("elif", statement.start)
    if (
        is_conditional(ctx, value)
        or is_elif
        or isinstance(statement, nodes.While | nodes.MatchCase | nodes.ExceptHandler)
    ):
        return
    if _has_effects_before(ctx, statement, value):
        return
    name, first, changes = source_of(ctx, value), list[str](), list[Change]()
    message = problem.format(ctx.text(value))
    if path_of(value) is None:
        if ctx.scope.kind is not ScopeKind.FUNCTION:  # A new variable would be a global.
            return
        name = _variable_for(ctx, value)
        first, changes = [f"{name} = {source_of(ctx, value)}"], [Replace(value.start, value.end, name)]
        message = _about_text(ctx, crash) or (message if len(message) <= _LONGEST else problem.format(name))
    if re.search(r"[\r\n]", "".join([name, *first])) or "always" in crash.origin.note:
        return
    test = violation.format(name)
    ways = [(f"raise ValueError({literal(message)})", "Raise a clear error", "raises `ValueError`")]
    if ctx.is_taken("ValueError") or is_caught(ctx, statement, symbols.Ref("builtins.ValueError")):
        ways = []
    for code, title, effect in (*ways, *_ways_out(ctx, crash, statement)):
        insertion = Insert(statement, (*first, f"if {test}:", f"\t{code}"))
        caveat = f"Where it raised `{crash.exception}`, the code now {effect}."
        yield Fill(
            f"{title} if `{ctx.scrub(test)}`",
            ctx.scrub(f"if {test}: {code}"),
            (insertion, *changes),
            0.6,
            caveat,
        )


def _has_effects_before(ctx: FunctionContext, statement: nodes.Stmt, value: nodes.Expr) -> bool:
    """Whether the statement calls something before it gets to the value."""
    header = getattr(statement, "header_end", statement.end)
    return any(
        isinstance(node, nodes.Call | nodes.Await | nodes.Yield | nodes.NamedExpr)
        and node.end <= value.start
        and node.end <= header
        for node in nodes.walk(statement)
    ) or (
        type(statement) is nodes.Assign
        and statement.value is not None
        and value.end <= statement.value.start
        and nodes.Call in map(type, nodes.walk(statement.value))
    )


def _variable_for(ctx: FunctionContext, value: nodes.Expr) -> str:
    called = getattr(value.value if type(value) is nodes.Await else value, "name", "")
    stem = {
        "match": "match",
        "search": "match",
        "fullmatch": "match",
        "split": "parts",
        "rsplit": "parts",
        "fetchone": "row",
    }
    taken = {*re.findall(r"\w+", ctx.scope.source)} - {called}
    taken |= {name for name in (*stem.values(), "found") if ctx.is_taken(name)}
    return symbols.fresh(stem.get(called, "found"), taken)


def _about_text(ctx: FunctionContext, crash: Crash) -> str:
    """For a pattern or a separator, a message that names the text."""
    origin = crash.origin
    is_parsed = getattr(origin.node, "name", "") in (
        "match",
        "search",
        "fullmatch",
        "findall",
        "split",
        "rsplit",
    )
    text = path_of(origin.inputs[0]) if is_parsed and origin.inputs and origin.source == "library" else None
    return f"{text} does not have the expected form" if text else ""


def _ways_out(ctx: FunctionContext, crash: Crash, statement: nodes.Stmt) -> Iterator[tuple[str, str, str]]:
    scope = ctx.scope
    outers = list(scope.ancestors(statement))
    if any(
        type(outer) is nodes.Try and outer.final and statement.start >= outer.final[0].start
        for outer in outers
    ):
        return  # A jump out of `finally` would swallow an exception.
    loop = next((outer for outer in outers if type(outer) in (nodes.For, nodes.While)), None)
    if (
        type(loop) is nodes.For
        and statement.end <= loop.body[-1].end
        and nodes.contains(loop, crash.origin.node)
    ):
        yield "continue", "Skip the item", "goes on with the next item"
    elif scope.kind is ScopeKind.FUNCTION and not ctx.function.name.id.startswith("__"):
        written = ctx.function.returns
        if not scope.returned or scope.is_generator:
            yield "return", "Return early", "returns"
        elif written is None or is_optional(ctx, written):
            yield "return None", "Return None", "returns None, which callers must expect"


def precondition(ctx: FunctionContext, value: nodes.Expr, predicate: str) -> Iterator[Fill]:
    """For a value that is there from the start of the call."""
    if ctx.scope.kind is not ScopeKind.FUNCTION:
        return
    given = {param.name for param in ctx.scope.params if len(ctx.scope.bindings[param.name]) == 1}
    if (
        path_of(value) is None
        or not nodes.names_in(value) <= given
        or ctx.scope.statement_of(value) not in ctx.scope.body
    ):
        return
    with suppress(Unfit):
        changes = tuple(stating(ctx, "precondition", predicate))
        yield Fill(
            f"Require `{predicate}`",
            predicate,
            changes,
            0.4,
            "Callers must see to it, and some may not today.",
        )
