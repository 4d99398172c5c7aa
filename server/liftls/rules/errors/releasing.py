"""Work out the block that releases a handle after its whole use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.analyses.resources import Acquisition, Fate, acquisitions
from liftls.analyses.resources.handles import value_of
from liftls.analyses.resources.locks import class_of
from liftls.data.changes import Change, Need, Replace, WrapInTry, WrapInWith
from liftls.rules.errors.extents import extent, named_extent
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind

_CLOSING = Need("contextlib", "closing")


class Release(NamedTuple):
    remedy: str
    value: str
    changes: tuple[Change, ...]


def repair(ctx: FunctionContext, acquisition: Acquisition) -> Release | None:
    """The change that releases a handle. None if no block can hold its use without other effects."""
    if acquisition.resource.locks:
        return _holding(ctx, acquisition)
    is_async = acquisition.resource.is_async
    is_in_class = ctx.definition.owner and ctx.scope.kind is ScopeKind.STATEMENTS
    if is_in_class or ctx.scope.kind is ScopeKind.CLASS:
        return None  # Even a new variable would be an attribute of the class.
    if acquisition.source.may_be_none or (is_async and not getattr(ctx.scope.node, "is_async", False)):
        return None
    if isinstance(item := ctx.scope.parents[acquisition.call], nodes.WithItem):
        return _closing_too(ctx, acquisition, item)
    return _with(ctx, acquisition) or _finally(ctx, acquisition)


def _as_repair(ctx: FunctionContext, change: WrapInWith) -> Release:
    opened, keyword = ctx.text(change.acquisition), "async with" if change.is_async else "with"
    opened = f"{change.closer.name}({opened})" if change.closer else opened
    header = f"{keyword} {opened}" + (f" as {change.name}:" if change.name else ":")
    return Release(f"{'an' if change.is_async else 'a'} `{keyword}` statement", header, (change,))


def _is_free(ctx: FunctionContext, need: Need) -> bool:
    name = need.name or need.module
    return not ctx.is_taken(name) or ctx.means(name, f"{need.module}.{need.name}".rstrip("."))


def _closing_too(ctx: FunctionContext, acquisition: Acquisition, item: nodes.WithItem) -> Release | None:
    """Wrap a `with` that only commits in one that closes."""
    statement = ctx.scope.statement_of(item)
    if not isinstance(item.target, nodes.Name) or not _is_free(ctx, _CLOSING):
        return None
    if named_extent(ctx, acquisition, statement) != ():
        return None
    name, call = item.target.id, acquisition.call
    changes = (
        Replace(call.start, call.start, "closing(", (_CLOSING,)),
        Replace(call.end, call.end, ")"),
        Replace(item.target.end, item.target.end, f", {name}"),
    )
    return Release("`closing`", f"with closing({ctx.text(call)}) as {name}, {name}:", changes)


def _with(ctx: FunctionContext, acquisition: Acquisition) -> Release | None:
    scope, resource = ctx.scope, acquisition.resource
    first, value = scope.statement_of(acquisition.call), value_of(ctx, acquisition.call)
    is_async = resource.block == "async with"
    if resource.block == "finally" or acquisition.source.items:
        return None
    # A client that a helper has used may refuse to be entered.
    if acquisition.source.via and resource.opens_late and resource.block != "closing":
        return None
    # What a library's call gives can be entered in place of being awaited; what a helper's gives cannot.
    if value is not acquisition.call and is_async and (acquisition.source.via or not acquisition.variable):
        return None
    closer = _CLOSING if resource.block == "closing" else None
    rest = extent(ctx, acquisition, first) if _can_lead(ctx, first, acquisition) else None
    if rest is None or (closer and not _is_free(ctx, closer)):
        return None
    if not rest and (acquisition.variable or (isinstance(first, nodes.ExprStmt) and first.value is value)):
        return None
    name = acquisition.variable or symbols.fresh(
        resource.variable, {*scope.uses, *scope.bindings, *_visible(ctx, resource.variable)}
    )
    dropped = _needless(ctx, name, [line.format(name) for line in resource.cleanup], rest)
    if resource.only_once and not _covers(dropped, acquisition):
        return None
    entered, statements = acquisition.call if is_async else value, (first, *rest)
    change = WrapInWith(
        entered, name, acquisition.variable is not None, statements, dropped, closer, is_async
    )
    return _as_repair(ctx, change)


def _finally(ctx: FunctionContext, acquisition: Acquisition) -> Release | None:
    scope, resource = ctx.scope, acquisition.resource
    needs = (Need(resource.imports),) if resource.imports else ()
    if not acquisition.variable or not all(_is_free(ctx, need) for need in needs):
        return None
    siblings = [other for other in acquisitions(ctx) if other.variable == acquisition.variable]
    openings = {scope.statement_of(other.call) for other in siblings if other.source == acquisition.source}
    cleanup = tuple(line.format(acquisition.variable) for line in resource.cleanup)
    for opening, rest in _protectable(ctx, acquisition, openings):
        # An unused descriptor is plainly forgotten; any other unused handle may be held on purpose.
        if rest or (rest is not None and opening and resource.closers):
            dropped = _needless(ctx, acquisition.variable, cleanup, rest)
            if resource.only_once and not _covers(dropped, acquisition):
                return None
            change = WrapInTry(opening, rest, cleanup, dropped, needs)
            return Release("`try` and `finally`", f"finally: {'; '.join(cleanup)}", (change,))
    return None


def _protectable(
    ctx: FunctionContext, acquisition: Acquisition, openings: set[nodes.Stmt]
) -> Iterator[tuple[nodes.Stmt | None, nodes.Block | None]]:
    """Each statement after which the handle is sure to be open, with the extent of its use from there."""
    first = ctx.scope.statement_of(acquisition.call)
    for outer in (first, *ctx.scope.ancestors(first)):
        if isinstance(outer, nodes.Try) and outer.orelse and outer.body[-1] is first:
            yield None, extent(ctx, acquisition, first, outer.orelse)
        elif isinstance(outer, nodes.Stmt) and _ends_open((outer,), openings):
            yield outer, extent(ctx, acquisition, outer)


def _ends_open(block: Sequence[nodes.Stmt], openings: set[nodes.Stmt]) -> bool:
    """Whether each way through a block ends with one of the openings, or leaves it."""
    match last := block[-1] if block else None:
        case nodes.If():
            return _ends_open(last.body, openings) and _ends_open(last.orelse, openings)
        case nodes.Try(orelse=(), final=()):
            return all(
                _ends_open(body, openings)
                for body in (last.body, *(handler.body for handler in last.handlers))
            )
    return last in openings or _is_jump(last)


def _is_jump(statement: nodes.Stmt | None) -> bool:
    is_loop_jump = isinstance(statement, nodes.Keyword) and statement.word in ("break", "continue")
    return is_loop_jump or isinstance(statement, nodes.Return | nodes.Raise)


def _holding(ctx: FunctionContext, acquisition: Acquisition) -> Release | None:
    """The statements that hold a lock: up to its last release, or else to the function's end."""
    scope, value = ctx.scope, value_of(ctx, acquisition.call)
    first = scope.statement_of(value)
    block = scope.block_of(first)
    if isinstance(first, nodes.If) and _is_jump(first.body[-1]) and not first.orelse:
        is_taken = isinstance(first.test, nodes.UnaryOp) and first.test.operand is value
    else:
        is_taken = isinstance(first, nodes.ExprStmt) and first.value is value and not acquisition.call.args
    release, rest = f"{acquisition.variable}.release()", block[block.index(first) + 1 :]
    last = next((number for number, statement in enumerate(rest, 1) if ctx.text(statement) == release), None)
    if not is_taken or not rest or (last is None and block is not scope.body):
        return None
    rest = rest[:last]
    dropped = _needless(ctx, acquisition.variable or "", [release], rest)
    inside = {
        node: fate for node, fate in acquisition.fates.items() if first.end <= node.start < rest[-1].end
    }
    if not _covers(dropped, acquisition._replace(fates=inside)) or not isinstance(
        acquisition.call.func, nodes.Attribute
    ):
        return None
    lock = acquisition.call.func.value
    kind = class_of(ctx, acquisition.call)
    if kind.startswith("asyncio.") and value is acquisition.call:
        return None
    # A lock of another class may not be a context manager.
    if isinstance(first, nodes.If) or kind not in acquisition.resource.locks:
        change = WrapInTry(first, rest, (release,), dropped)
        return Release("`try` and `finally`", f"finally: {release}", (change,))
    return _as_repair(
        ctx, WrapInWith(lock, None, True, (first, *rest), dropped, None, value is not acquisition.call)
    )


def _covers(dropped: nodes.Block, acquisition: Acquisition) -> bool:
    endings = (node for node, fate in acquisition.fates.items() if fate is not Fate.BORROWED)
    return all(any(nodes.contains(statement, node) for statement in dropped) for node in endings)


def _needless(
    ctx: FunctionContext, variable: str, lines: Sequence[str], statements: nodes.Block
) -> nodes.Block:
    """The releases among some statements after which those are left without doing more."""
    found: list[nodes.Stmt] = []

    def visit(block: nodes.Block, is_last: bool, exits: tuple[type, ...]) -> None:
        kept = len(block)
        for statement in reversed(block):
            if (
                is_last
                and kept > 1
                and isinstance(statement, nodes.ExprStmt)
                and ctx.text(statement) in lines
            ):
                found.append(statement)
                kept -= 1
                continue
            if isinstance(statement, nodes.If):
                visit(statement.body, is_last, exits)
                visit(statement.orelse, is_last, exits)
            elif isinstance(statement, nodes.Try) and not statement.final:
                for inner in (*(handler.body for handler in statement.handlers), statement.orelse):
                    visit(inner, is_last, exits)
            elif isinstance(statement, nodes.For | nodes.While):
                visit(statement.body, False, (nodes.Return, nodes.Raise))
            is_last = _is_jump(statement) and isinstance(statement, exits) and _is_idle(statement, variable)

    visit(statements, True, (nodes.Return, nodes.Raise, nodes.Keyword))
    return tuple(reversed(found))


def _is_idle(jump: nodes.Stmt, variable: str) -> bool:
    """Whether it can run ahead of a release: it calls at most an exception's class, and asks no handle."""
    raised = jump.exception if isinstance(jump, nodes.Raise) else None
    return not any(
        nodes.dotted(node) == variable
        or (isinstance(node, nodes.Call | nodes.Await | nodes.Yield) and node is not raised)
        for node in nodes.walk(jump)
    )


def _visible(ctx: FunctionContext, name: str) -> list[str]:
    return [name] if ctx.is_taken(name) or ctx.scope.captures(name) else []


def _can_lead(ctx: FunctionContext, statement: nodes.Stmt, acquisition: Acquisition) -> bool:
    """Whether the acquisition runs exactly once in its statement, so that it can move in front."""
    if acquisition.variable:
        return isinstance(statement, nodes.Assign) and statement.annotation is None
    if any(statement.start <= call.start and call.end <= acquisition.call.start for call in ctx.scope.calls):
        return False  # That call runs first, and may be what creates the file.
    inner: nodes.Node = acquisition.call
    for outer in ctx.scope.ancestors(inner):
        branches = isinstance(
            outer, nodes.BoolOp | nodes.IfExp | nodes.Lambda | nodes.Comprehension | nodes.Loop
        )
        if branches and (
            inner is not nodes.children(outer)[0] or isinstance(outer, nodes.Lambda | nodes.BoolOp)
        ):
            return False
        if isinstance(outer, nodes.FormattedValue) or outer is statement:
            break
        inner = outer
    return isinstance(statement, nodes.ExprStmt | nodes.Assign | nodes.AugAssign | nodes.Return | nodes.For)
