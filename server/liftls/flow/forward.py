"""The engine of every forward analysis of one scope: it carries a state over the graph, to a fixpoint.

Blocks are taken in order, so code outside loops is walked once. A loop is walked again until the state at
its head stops growing. An inner loop starts from what its head had reached, so nesting adds passes and
does not multiply them. This module knows no calls; `dataflow.Flow` adds those that never return.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar, cast

from liftls.flow.cfg import Block, BranchCondition, Graph, Implicit, build, graph_of, may_raise
from liftls.models.library import words
from liftls.syntax import nodes

if TYPE_CHECKING:
    from liftls.semantic.context import FunctionContext

S = TypeVar("S")

# How often the state at a loop's head grows by `join` before `widen` takes over.
_JOINS = 3
# A state that still grows after so many passes shows a fault in `widen`, which is reported as a bug.
_DIVERGENT = 10_000


class Exit(NamedTuple, Generic[S]):
    """A `return`, `raise`, `break` or `continue`, with the state in which it leaves, after any `finally`."""

    statement: nodes.Stmt
    state: S


@dataclass(slots=True)
class _Loop(Generic[S]):
    """The state at a head, and how many states had been sent and exits taken when the loop was entered."""

    state: S
    sent: int
    exits: int
    passes: int = 1


class ForwardAnalysis(Generic[S]):
    """States are never changed in place, and compare by value. None stands for code that is not reached."""

    def __init__(self, ctx: FunctionContext) -> None:
        self.ctx = ctx
        self.exits: list[Exit[S]] = []
        # The steps after which nothing runs, though they may raise.
        self.dead_ends: frozenset[nodes.Node] = frozenset()
        self._traversal: _Traversal[S] | None = None

    def join(self, a: S, b: S) -> S:
        raise NotImplementedError

    def widen(self, old: S, new: S) -> S:
        """A join after which a loop's states cannot grow for ever. `new` already includes `old`."""
        return new

    def step(self, node: nodes.Node, state: S) -> S | None:
        """Pass a simple statement, a `with` item, a loop's source, or the expression of a test."""
        raise NotImplementedError

    def implicit(self, owner: nodes.Node, state: S) -> S:
        """Pass what `cfg.Implicit` stands for."""
        return state

    def enter(self, node: nodes.For | nodes.MatchCase | nodes.ExceptHandler, state: S) -> S | None:
        """Start a body whose header binds names."""
        return state

    def skip(self, node: nodes.For | nodes.MatchCase | nodes.ExceptHandler, state: S) -> S | None:
        """Pass such a body by: the loop has no more items, or the clause does not match."""
        return state

    def assume(self, test: nodes.Expr, holds: bool, state: S) -> S | None:
        """Learn the outcome of a test that has no `and`, `or` or `not` on top."""
        return state

    def decided(self, condition: BranchCondition, state: S) -> S | None:
        """Learn the outcome of a statement's whole test, once the paths through its operands have met."""
        return state

    def passes(self, depth: int) -> int:
        """How often to walk a loop, at most, that lies within `depth` others."""
        return _DIVERGENT

    def gave_up(self, loop: nodes.While | nodes.For, state: S) -> None:
        """Called if a loop's state was still changing after the last pass."""
        raise RecursionError(f"the analysis of a loop in {self.ctx.key.label} does not converge")

    def always_matches(self, case: nodes.MatchCase, state: S) -> bool:
        """Whether the subject is sure to match a pattern that others may fail."""
        return False

    def swallows(self, item: nodes.WithItem) -> bool:
        """Whether a context manager may stop an exception, so that the rest of its block is skipped."""
        return isinstance(item.value, nodes.Call) and item.value.name in words("suppressors")

    def interrupted(self, before: S, after: S | None) -> S | None:
        """The state that a handler sees if the latest step raises."""
        return self.merge((before, after))

    def merge(self, states: Iterable[S | None]) -> S | None:
        merged = None
        for state in states:
            if state is not None:
                merged = state if merged is None or merged is state else self.join(merged, state)
        return merged

    def branches(self, test: nodes.Expr, state: S | None) -> tuple[S | None, S | None]:
        """The states in which a test inside an expression is true and false."""
        if state is None:
            return None, None
        if isinstance(test, nodes.UnaryOp) and test.op == "not":
            return self.branches(test.operand, state)[::-1]
        if isinstance(test, nodes.BoolOp):
            yes, no = self.branches(test.left, state)
            if test.op == "and":
                both, second_no = self.branches(test.right, yes)
                return both, self.merge((no, second_no))
            second_yes, neither = self.branches(test.right, no)
            return self.merge((yes, second_yes)), neither
        state = (self._traversal or self).step(test, state)
        if state is None:
            return None, None
        if isinstance(test, nodes.Constant):
            return (state, None) if test.value else (None, state)
        return self.assume(test, True, state), self.assume(test, False, state)

    def block(self, statements: nodes.Block, state: S | None) -> S | None:
        """Walk the scope's body, or some of its statements, and give the state at their end."""
        ctx, outer = self.ctx, self._traversal
        if state is None:
            return None
        is_whole = statements is ctx.scope.body
        graph = graph_of(ctx.db, ctx.key) if is_whole else build(statements, ctx.scope.source)
        self._traversal = _Traversal(self, graph)
        state = self._traversal.run(state)
        self._traversal = outer
        return state


class _Traversal(Generic[S]):
    def __init__(self, analysis: ForwardAnalysis[S], graph: Graph) -> None:
        self._analysis, self._graph = analysis, graph
        # The states that have arrived at each block, and the blocks that they were sent to, in order.
        self._arrived: list[list[S]] = [[] for _ in graph]
        self._sent: list[int] = []
        self._loops: dict[int, _Loop[S]] = {}
        self._swallowing: dict[nodes.WithItem, bool] = {}
        # Where the exceptions of the present block go.
        self._handler: int | None = None

    def run(self, entry: S) -> S | None:
        graph, passed = self._graph, set[int]()
        number, state = 0, self._arrive(graph[0], [entry])
        while True:
            block = graph[number]
            if state is not None and (state := self._steps(block, state)) is not None:
                passed.add(number)
                for jump in block.exits:
                    if jump in passed:
                        self._analysis.exits.append(Exit(cast(nodes.Stmt, graph[jump].steps[-1]), state))
                if block.then is None or block.then > number:
                    self._leave(block, state)
                elif self._repeats(graph[block.then], state, number + 1):
                    number, state = block.then, self._loops[block.then].state
                    continue
            if (number := number + 1) == len(graph):
                return state
            state = self._arrive(graph[number], arrived) if (arrived := self._arrived[number]) else None

    def _arrive(self, block: Block, states: list[S]) -> S | None:
        state = states[0] if len(states) == 1 else self._analysis.merge(states)
        if block.loop and state is not None:
            earlier = self._loops.get(block.number)
            state = self._analysis.join(earlier.state, state) if earlier else state
            self._loops[block.number] = _Loop(state, len(self._sent), len(self._analysis.exits))
        return state

    def _steps(self, block: Block, entry: S) -> S | None:
        self._handler = block.handler
        while self._handler is not None and self._lets_through(self._graph[self._handler].test):
            self._handler = self._graph[self._handler].otherwise
        state = self._analysis.decided(block.condition, entry) if block.condition else entry
        for step in block.steps:
            if state is None:
                break
            state = self.step(step, state)
        return state

    def _lets_through(self, test: nodes.Node | None) -> bool:
        if type(test) is not nodes.WithItem:
            return False
        if test not in self._swallowing:
            self._swallowing[test] = self._analysis.swallows(test)
        return not self._swallowing[test]

    def step(self, node: nodes.Node, state: S) -> S | None:
        analysis = self._analysis
        after = analysis.implicit(node.owner, state) if type(node) is Implicit else analysis.step(node, state)
        if self._handler is not None and may_raise(node):
            self._send(self._handler, analysis.interrupted(state, after))
        return None if node in analysis.dead_ends else after

    def _leave(self, block: Block, state: S) -> None:
        yes: S | None = state
        no: S | None = state
        analysis, test = self._analysis, block.test
        if isinstance(test, nodes.Expr):
            yes, no = analysis.assume(test, True, state), analysis.assume(test, False, state)
        elif test and isinstance(test, nodes.For | nodes.MatchCase | nodes.ExceptHandler):
            yes = analysis.enter(test, state)
            is_certain = isinstance(test, nodes.MatchCase) and analysis.always_matches(test, state)
            no = None if is_certain else analysis.skip(test, state)
        elif test and self._lets_through(test):
            yes = None
        self._send(block.then, yes)
        self._send(block.otherwise, no)

    def _send(self, target: int | None, state: S | None) -> None:
        if target is not None and state is not None:
            self._arrived[target].append(state)
            self._sent.append(target)

    def _repeats(self, head: Block, state: S, after_loop: int) -> bool:
        """Take a state back to a loop's head. If that grows, withdraw what the last pass has sent."""
        analysis, loop = self._analysis, self._loops[head.number]
        if state is loop.state or (grown := analysis.join(loop.state, state)) == loop.state:
            return False
        if loop.passes > _JOINS and (grown := analysis.widen(loop.state, grown)) == loop.state:
            return False
        loop.state = grown
        assert head.loop
        if loop.passes >= analysis.passes(len(analysis.ctx.scope.loops_around(head.loop))):
            analysis.gave_up(head.loop, grown)
            self._send(after_loop if isinstance(head.loop, nodes.For) else None, grown)
            return False
        loop.passes += 1
        while len(self._sent) > loop.sent:
            self._arrived[self._sent.pop()].pop()
        del analysis.exits[loop.exits :]
        return True


class Reach(ForwardAnalysis[bool]):
    """Notes the steps that some path gets to."""

    def __init__(self, ctx: FunctionContext) -> None:
        super().__init__(ctx)
        self.reached: set[nodes.Node] = set()

    def join(self, a: bool, b: bool) -> bool:
        return True

    def step(self, node: nodes.Node, state: bool) -> bool:
        self.reached.add(node)
        return True


def bound_names(node: nodes.Node) -> list[str]:
    """The names that an assignment target or a `case` pattern binds."""
    match node:
        case nodes.Name():
            return [node.id]
        case nodes.Display() | nodes.Starred():
            return [name for part in nodes.children(node) for name in bound_names(part)]
        case nodes.Pattern():
            own = [node.name] if node.name and node.kind != "keyword" else []
            return own + [name for part in node.parts for name in bound_names(part)]
    return []
