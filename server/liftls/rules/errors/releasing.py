"""Work out the block that releases a handle after its whole use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.analysis import names
from liftls.analysis.resources import Acquisition, Fate, acquisitions
from liftls.analysis.resources.handles import value_of
from liftls.analysis.resources.locks import class_of
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Change, Need, Replace, WrapInTry, WrapInWith
from liftls.model.facts import ScopeKind
from liftls.rules.errors.extents import extent, named_extent

_CLOSING = Need("contextlib", "closing")


class Repair(NamedTuple):
    remedy: str
    value: str
    changes: tuple[Change, ...]


def repair(view: View, one: Acquisition) -> Repair | None:
    """None where no block can hold the handle's use without changing what else the code does."""
    if one.resource.locks:
        return _holding(view, one)
    is_async = one.resource.is_async
    is_in_class = view.definition.owner and view.scope.kind is ScopeKind.STATEMENTS
    if is_in_class or view.scope.kind is ScopeKind.CLASS:
        return None  # Even a new variable would be an attribute of the class.
    if one.source.may_be_none or (is_async and not getattr(view.scope.node, "is_async", False)):
        return None
    if isinstance(item := view.scope.parents[one.call], code.WithItem):
        return _closing_too(view, one, item)
    return _with(view, one) or _finally(view, one)


def _as_repair(view: View, change: WrapInWith) -> Repair:
    opened, keyword = view.text(change.acquisition), "async " * change.is_async + "with"
    opened = f"{change.closer.name}({opened})" if change.closer else opened
    header = f"{keyword} {opened}" + (f" as {change.name}:" if change.name else ":")
    return Repair(f"{'an' if change.is_async else 'a'} `{keyword}` statement", header, (change,))


def _is_free(view: View, need: Need) -> bool:
    name = need.name or need.module
    return not view.is_taken(name) or view.means(name, f"{need.module}.{need.name}".rstrip("."))


def _closing_too(view: View, one: Acquisition, item: code.WithItem) -> Repair | None:
    """The `with` that is there commits, so it stays, inside one that closes."""
    statement = view.scope.statement_of(item)
    if not isinstance(item.target, code.Name) or not _is_free(view, _CLOSING):
        return None
    if named_extent(view, one, statement) != ():
        return None
    name, call = item.target.id, one.call
    changes = (
        Replace(call.start, call.start, "closing(", (_CLOSING,)),
        Replace(call.end, call.end, ")"),
        Replace(item.target.end, item.target.end, f", {name}"),
    )
    return Repair("`closing`", f"with closing({view.text(call)}) as {name}, {name}:", changes)


def _with(view: View, one: Acquisition) -> Repair | None:
    scope, resource = view.scope, one.resource
    first, value = scope.statement_of(one.call), value_of(view, one.call)
    is_async = resource.block == "async with"
    if resource.block == "finally" or one.source.items:
        return None
    # A client that a helper has used may refuse to be entered.
    if one.source.via and resource.opens_late and resource.block != "closing":
        return None
    # What a library's call gives can be entered in place of being awaited; what a helper's gives cannot.
    if value is not one.call and is_async and (one.source.via or not one.variable):
        return None
    closer = _CLOSING if resource.block == "closing" else None
    rest = extent(view, one, first) if _can_lead(view, first, one) else None
    if rest is None or (closer and not _is_free(view, closer)):
        return None
    if not rest and (one.variable or (isinstance(first, code.Evaluate) and first.value is value)):
        return None
    name = one.variable or names.fresh(
        resource.variable, {*scope.uses, *scope.bindings, *_visible(view, resource.variable)}
    )
    dropped = _needless(view, name, [line.format(name) for line in resource.cleanup], rest)
    if resource.only_once and not _covers(dropped, one):
        return None
    entered, statements = one.call if is_async else value, (first, *rest)
    change = WrapInWith(entered, name, one.variable is not None, statements, dropped, closer, is_async)
    return _as_repair(view, change)


def _finally(view: View, one: Acquisition) -> Repair | None:
    scope, resource = view.scope, one.resource
    needs = (Need(resource.imports),) if resource.imports else ()
    if not one.variable or not all(_is_free(view, need) for need in needs):
        return None
    siblings = [other for other in acquisitions(view) if other.variable == one.variable]
    openings = {scope.statement_of(other.call) for other in siblings if other.source == one.source}
    cleanup = tuple(line.format(one.variable) for line in resource.cleanup)
    for opening, rest in _protectable(view, one, openings):
        # An unused descriptor is plainly forgotten; any other unused handle may be held on purpose.
        if rest or (rest is not None and opening and resource.closers):
            dropped = _needless(view, one.variable, cleanup, rest)
            if resource.only_once and not _covers(dropped, one):
                return None
            change = WrapInTry(opening, rest, cleanup, dropped, needs)
            return Repair("`try` and `finally`", f"finally: {'; '.join(cleanup)}", (change,))
    return None


def _protectable(
    view: View, one: Acquisition, openings: set[code.Stmt]
) -> Iterator[tuple[code.Stmt | None, code.Block | None]]:
    """Each statement after which the handle is sure to be open, with the extent of its use from there."""
    first = view.scope.statement_of(one.call)
    for outer in (first, *view.scope.ancestors(first)):
        if isinstance(outer, code.Try) and outer.orelse and outer.body[-1] is first:
            yield None, extent(view, one, first, outer.orelse)
        elif isinstance(outer, code.Stmt) and _ends_open((outer,), openings):
            yield outer, extent(view, one, outer)


def _ends_open(block: Sequence[code.Stmt], openings: set[code.Stmt]) -> bool:
    """Whether each way through a block ends with one of the openings, or leaves it."""
    match last := block[-1] if block else None:
        case code.If():
            return _ends_open(last.body, openings) and _ends_open(last.orelse, openings)
        case code.Try(orelse=(), final=()):
            return all(_ends_open(one, openings) for one in (last.body, *(h.body for h in last.handlers)))
    return last in openings or _is_jump(last)


def _is_jump(statement: code.Stmt | None) -> bool:
    is_loop_jump = isinstance(statement, code.Keyword) and statement.word in ("break", "continue")
    return is_loop_jump or isinstance(statement, code.Return | code.Raise)


def _holding(view: View, one: Acquisition) -> Repair | None:
    """A lock is held up to its last release, or else to the end of the function."""
    scope, value = view.scope, value_of(view, one.call)
    first = scope.statement_of(value)
    block = scope.block_of(first)
    if isinstance(first, code.If) and _is_jump(first.body[-1]) and not first.orelse:
        is_taken = isinstance(first.test, code.UnaryOp) and first.test.operand is value
    else:
        is_taken = isinstance(first, code.Evaluate) and first.value is value and not one.call.args
    release, rest = f"{one.variable}.release()", block[block.index(first) + 1 :]
    last = next((n for n, each in enumerate(rest, 1) if view.text(each) == release), None)
    if not is_taken or not rest or (last is None and block is not scope.body):
        return None
    rest = rest[:last]
    dropped = _needless(view, one.variable or "", [release], rest)
    inside = {node: fate for node, fate in one.fates.items() if first.end <= node.start < rest[-1].end}
    if not _covers(dropped, one._replace(fates=inside)) or not isinstance(one.call.func, code.Attr):
        return None
    lock = one.call.func.value
    kind = class_of(view, lock)
    if kind.startswith("asyncio.") and value is one.call:
        return None
    # A lock of another class may not be a context manager.
    if isinstance(first, code.If) or kind not in one.resource.locks:
        change = WrapInTry(first, rest, (release,), dropped)
        return Repair("`try` and `finally`", f"finally: {release}", (change,))
    return _as_repair(
        view, WrapInWith(lock, None, True, (first, *rest), dropped, None, value is not one.call)
    )


def _covers(dropped: code.Block, one: Acquisition) -> bool:
    endings = (node for node, fate in one.fates.items() if fate is not Fate.BORROWED)
    return all(any(code.contains(statement, node) for statement in dropped) for node in endings)


def _needless(view: View, variable: str, lines: Sequence[str], statements: code.Block) -> code.Block:
    """The releases among some statements after which those are left without doing more."""
    found: list[code.Stmt] = []

    def visit(block: code.Block, is_last: bool, exits: tuple[type, ...]) -> None:
        kept = len(block)
        for statement in reversed(block):
            if (
                is_last
                and kept > 1
                and isinstance(statement, code.Evaluate)
                and view.text(statement) in lines
            ):
                found.append(statement)
                kept -= 1
                continue
            if isinstance(statement, code.If):
                visit(statement.body, is_last, exits)
                visit(statement.orelse, is_last, exits)
            elif isinstance(statement, code.Try) and not statement.final:
                for inner in (*(one.body for one in statement.handlers), statement.orelse):
                    visit(inner, is_last, exits)
            elif isinstance(statement, code.For | code.While):
                visit(statement.body, False, (code.Return, code.Raise))
            is_last = _is_jump(statement) and isinstance(statement, exits) and _is_idle(statement, variable)

    visit(statements, True, (code.Return, code.Raise, code.Keyword))
    return tuple(reversed(found))


def _is_idle(jump: code.Stmt, variable: str) -> bool:
    """Whether it can run ahead of a release: it calls at most an exception's class, and asks no handle."""
    raised = jump.exception if isinstance(jump, code.Raise) else None
    return not any(
        code.dotted(node) == variable
        or (isinstance(node, code.Call | code.Await | code.Yield) and node is not raised)
        for node in code.walk(jump)
    )


def _visible(view: View, name: str) -> list[str]:
    return [name] if view.is_taken(name) or view.scope.captures(name) else []


def _can_lead(view: View, statement: code.Stmt, acquisition: Acquisition) -> bool:
    """Whether the acquisition runs exactly once in its statement, so that it can move in front."""
    if acquisition.variable:
        return isinstance(statement, code.Assign) and statement.annotation is None
    if any(statement.start <= one.start and one.end <= acquisition.call.start for one in view.scope.calls):
        return False  # That call runs first, and may be what creates the file.
    inner: code.Node = acquisition.call
    for outer in view.scope.ancestors(inner):
        branches = isinstance(outer, code.BoolOp | code.IfExp | code.Lambda | code.Comprehension | code.Loop)
        if branches and (
            inner is not code.children(outer)[0] or isinstance(outer, code.Lambda | code.BoolOp)
        ):
            return False
        if isinstance(outer, code.Field) or outer is statement:
            break
        inner = outer
    return isinstance(statement, code.Evaluate | code.Assign | code.AugAssign | code.Return | code.For)
