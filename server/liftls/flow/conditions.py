"""Path conditions: the outcomes of tests without which a piece of code is not reached."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from liftls.db.queries import Database, Transient
from liftls.flow.cfg import BranchCondition as BranchCondition
from liftls.flow.cfg import graph_of, steps_of
from liftls.flow.dataflow import Flow
from liftls.plain import by_identity
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key


def path_conditions(ctx: FunctionContext, node: nodes.Node) -> list[BranchCondition]:
    """Those that hold on every path to `node`, nearest first. Their variables may have changed since."""
    found = list(_within_statement(ctx, node))
    ends, paths = _by_step(ctx.db, ctx.key)
    position = bisect_right(ends, node.start)
    path = paths[position] if position < len(paths) else _START
    while path.condition and path.before:
        found.append(path.condition)
        path = path.before
    return list(dict.fromkeys(found))


def _within_statement(ctx: FunctionContext, node: nodes.Node) -> Iterator[BranchCondition]:
    for outer in ctx.scope.ancestors(node):
        if isinstance(node, nodes.Stmt):
            return
        match outer:
            case nodes.IfExp() if node is not outer.test:
                yield BranchCondition(outer.test, node is outer.body)
            case nodes.BoolOp() if node is outer.right:
                yield BranchCondition(outer.left, outer.op == "and")
            case nodes.Loop() if node in outer.tests:
                yield from (
                    BranchCondition(test, True) for test in reversed(outer.tests) if test.end <= node.start
                )
            case nodes.Comprehension():
                loops = (
                    outer.loops[: outer.loops.index(node)] if isinstance(node, nodes.Loop) else outer.loops
                )
                yield from (
                    BranchCondition(test, True) for loop in reversed(loops) for test in reversed(loop.tests)
                )
        node = outer


@by_identity
class _Path:
    """A linked list of conditions, which shares its tail with those of the code around it."""

    condition: BranchCondition | None
    before: _Path | None
    length: int


_START = _Path(None, None, 0)


class _Paths(NamedTuple):
    """Where each step ends, in order, and its conditions."""

    ends: list[int]
    paths: list[_Path]


@Transient
def _by_step(db: Database, key: Key) -> _Paths:
    ctx = FunctionContext(db, key)
    walk = _Conditions(ctx)
    walk.block(ctx.scope.body, _START)
    steps = steps_of(graph_of(db, key))
    return _Paths([step.end for step in steps], [walk.paths.get(step, _START) for step in steps])


class _Conditions(Flow[_Path]):
    def __init__(self, ctx: FunctionContext) -> None:
        super().__init__(ctx)
        self.paths: dict[nodes.Node, _Path] = {}
        # Equal paths are one object.
        self._made: dict[tuple[BranchCondition, _Path], _Path] = {}

    def join(self, a: _Path, b: _Path) -> _Path:
        if a is _START or b is _START:
            return _START
        only_a, only_b = list[BranchCondition | None](), set[BranchCondition | None]()
        while a is not b:
            if a.length >= b.length:
                only_a.append(a.condition)
                a = a.before or a
            else:
                only_b.add(b.condition)
                b = b.before or b
        # The copies of a `finally` body meet the same conditions after different ones.
        for condition in reversed(only_a):
            a = self.decided(condition, a) if condition and condition in only_b else a
        return a

    def decided(self, condition: BranchCondition, state: _Path) -> _Path:
        return self._made.setdefault((condition, state), _Path(condition, state, state.length + 1))

    def step(self, node: nodes.Node, state: _Path) -> _Path:
        self.paths[node] = self.join(self.paths.get(node, state), state)
        return state
