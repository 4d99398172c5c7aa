"""The tests that stand between a function's start and one of its statements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from liftls.analysis.library import words
from liftls.analysis.view import View
from liftls.model import code


def premises(view: View, node: code.Node) -> Iterator[tuple[code.Expr, bool]]:
    """The outcomes of tests without which `node` is not reached, innermost first."""
    inner = node
    for outer in (*view.scope.ancestors(node), None):
        if isinstance(inner, code.Stmt):
            for earlier in view.scope.block_of(inner):
                if earlier is inner:
                    break
                yield from _survived(earlier)
        match outer:
            case code.If() if inner is not outer.test:
                yield outer.test, inner in outer.body
            case code.While() if inner in outer.body:
                yield outer.test, True
            case code.IfExp() if inner is not outer.test:
                yield outer.test, inner is outer.body
            case code.BoolOp() if inner is outer.right:
                yield outer.left, outer.op == "and"
        inner = outer or inner


def _survived(statement: code.Stmt) -> Iterator[tuple[code.Expr, bool]]:
    if isinstance(statement, code.Assert):
        yield statement.test, True
    elif isinstance(statement, code.If) and _leaves(statement.body):
        yield statement.test, False
        for one in statement.orelse:
            yield from _survived(one)
    elif isinstance(statement, code.If) and _leaves(statement.orelse):
        yield statement.test, True


def _leaves(block: code.Block) -> bool:
    match block[-1:]:
        case (code.Return() | code.Raise() | code.Keyword(word="break" | "continue"),):
            return True
        case (code.If(body=body, orelse=orelse),):
            return _leaves(body) and _leaves(orelse)
    return False


def guards(view: View, statement: code.Raise) -> list[code.Node]:
    """What decides on a `raise`: the nearest test, the block that failed, or the cases that it follows."""
    parent = view.scope.parents.get(statement)
    if isinstance(parent, code.If):
        return [parent.test]
    if isinstance(parent, code.Handler):
        return list(code.blocks_of(view.scope.parents[parent])[0])
    return [] if parent else [test for test, _ in premises(view, statement)]


def deciders(view: View, node: code.Node) -> list[code.Expr]:
    """The tests and the loops' sources on which it depends whether `node` runs, and how often."""
    around = (one for one in view.scope.ancestors(node) if isinstance(one, code.Compound))
    found = (getattr(one, "test", None) or getattr(one, "iter", None) for one in around)
    return [one for one in found if one]


def is_filled(view: View, name: str) -> bool:
    """Whether something may be put into the object that a variable holds."""
    parents, uses = view.scope.parents, view.scope.uses.get(name, ())
    is_empty = any(_is_empty(one.value) for one in view.scope.bindings[name])
    return any(
        (_is_mutation(view, use) and getattr(parents[use], "name", "") != "pop")
        or (is_empty and isinstance(parents[use], code.Arg | code.Attr))
        for use in uses
    )


def _is_empty(value: code.Expr | None) -> bool:
    match value:
        case code.Display(items=()) | code.Dict(pairs=()) | code.Call(func=code.Name(), args=()):
            return True
    return False


def is_rebound(view: View, name: str, since: int, use: code.Node) -> bool:
    """Whether a variable may be assigned between an offset and a use."""
    binders = (one.node for one in view.scope.bindings.get(name, ()))
    return _any_between(view, (one for one in binders if not isinstance(one, code.Param)), since, use)


def is_changed(view: View, name: str, since: int, use: code.Node) -> bool:
    """The same for the variable or any part of it."""
    mutations = (one for one in view.scope.uses.get(name, ()) if _is_mutation(view, one))
    return is_rebound(view, name, since, use) or _any_between(view, mutations, since, use)


def _any_between(view: View, nodes: Iterable[code.Node], since: int, use: code.Node) -> bool:
    if not (ends := [one.header_end if isinstance(one, code.Compound) else one.end for one in nodes]):
        return False
    until = max([use.start, *(loop.end for loop in view.scope.loops_around(use) if loop.start >= since)])
    return any(since <= end <= until for end in ends)


def _is_mutation(view: View, use: code.Name) -> bool:
    parents = view.scope.parents
    part = parents[use]
    above = parents.get(part)
    is_assigned = part in getattr(above, "targets", ()) or part is getattr(above, "target", None)
    return is_assigned or (isinstance(part, code.Attr) and part.name in words("mutators"))
