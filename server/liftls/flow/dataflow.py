"""A forward walk over control flow, shared by the analyses that depend on the order of statements."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from liftls.semantic.constants import truth
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

S = TypeVar("S")

# A value moves one assignment back per pass, and the passes multiply with nesting.
_LOOP_PASSES = (4, 3, 2, 2)


class Exit(NamedTuple, Generic[S]):
    """A `return`, `raise`, `break` or `continue`, with the state in which it leaves."""

    statement: nodes.Stmt
    state: S


class Flow(Generic[S]):
    """States are never changed in place. None stands for code that is not reached."""

    def __init__(self, ctx: FunctionContext) -> None:
        self.ctx = ctx
        self.exits: list[Exit[S]] = []
        self._interrupted: list[S] | None = None
        self._loop_depth = 0

    def join(self, a: S, b: S) -> S:
        raise NotImplementedError

    def step(self, node: nodes.Node, state: S) -> S | None:
        """Pass a simple statement, a `with` item, a loop's source, or the expression of a test."""
        raise NotImplementedError

    def enter(self, node: nodes.For | nodes.MatchCase | nodes.ExceptHandler, state: S) -> S | None:
        """Start a body whose header binds names."""
        return state

    def assume(self, test: nodes.Expr, holds: bool, state: S) -> S | None:
        """Learn the outcome of a test that has no `and`, `or` or `not` on top."""
        return state

    def passes(self, depth: int) -> int:
        """How often to walk a loop, at most, that lies within `depth` others."""
        return _LOOP_PASSES[depth] if depth < len(_LOOP_PASSES) else 1

    def gave_up(self, loop: nodes.While | nodes.For, state: S) -> None:
        """Called if a loop's state was still changing after the last pass."""

    def always_matches(self, case: nodes.MatchCase, state: S) -> bool:
        return case.pattern.kind == "capture" and not case.pattern.parts

    def swallows(self, item: nodes.WithItem) -> bool:
        """Whether a context manager may stop an exception, so that the rest of its block is skipped."""
        return getattr(item.value, "name", "") == "suppress"

    def interrupted(self, before: S, after: S | None) -> S | None:
        """The state that a handler sees if a step raises."""
        return self.merge((before, after))

    def merge(self, states: Iterable[S | None]) -> S | None:
        merged = None
        for state in states:
            if state is not None:
                merged = state if merged is None or merged is state else self.join(merged, state)
        return merged

    def branches(self, test: nodes.Expr, state: S | None) -> tuple[S | None, S | None]:
        """The states in which a test is true and false."""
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
        state = self._step(test, state)
        if state is None:
            return None, None
        if isinstance(test, nodes.Constant):
            return (state, None) if truth(test) else (None, state)
        return self.assume(test, True, state), self.assume(test, False, state)

    def block(self, statements: nodes.Block, state: S | None) -> S | None:
        for statement in statements:
            if state is None:
                break
            state = self._statement(statement, state)
        return state

    def _step(self, node: nodes.Node, state: S | None) -> S | None:
        if state is None:
            return None
        after = self.step(node, state)
        if self._interrupted is not None and (seen := self.interrupted(state, after)) is not None:
            self._interrupted.append(seen)
        return after

    def _statement(self, node: nodes.Stmt, state: S) -> S | None:
        after: S | None
        match node:
            case nodes.If():
                yes, no = self.branches(node.test, state)
                return self.merge((self.block(node.body, yes), self.block(node.orelse, no)))
            case nodes.Assert():
                return self.branches(node.test, state)[0]
            case nodes.While() | nodes.For():
                return self._loop(node, state)
            case nodes.With():
                after = state
                for item in node.items:
                    after = self._step(item, after)
                may_skip = any(map(self.swallows, node.items))
                return self.merge((self.block(node.body, after), after if may_skip else None))
            case nodes.Try():
                return self._try(node, state)
            case nodes.Match():
                return self._match(node, self._step(node.subject, state))
        after = self._step(node, state)
        jumps = isinstance(node, nodes.Keyword) and node.word in ("break", "continue")
        if after is not None and (jumps or isinstance(node, nodes.Return | nodes.Raise)):
            self.exits.append(Exit(node, after))
            return None
        return None if self.ctx.exits(node) else after

    def _loop(self, node: nodes.While | nodes.For, entry: S) -> S | None:
        outer, done = self.exits, None
        head = self._step(node.iter, entry) if isinstance(node, nodes.For) else entry
        passes = self.passes(self._loop_depth)
        self._loop_depth += 1
        self.exits = []
        for _ in range(passes):
            if head is None:
                break
            self.exits = []
            inside, done = (
                (self.enter(node, head), None)
                if isinstance(node, nodes.For)
                else self.branches(node.test, head)
            )
            again = self.merge((head, self.block(node.body, inside), *self._jumps("continue")))
            if again == head:
                break
            head = again
        else:
            self.gave_up(node, head or entry)
        self._loop_depth -= 1
        broken = self._jumps("break")
        self.exits = outer + [one for one in self.exits if not isinstance(one.statement, nodes.Keyword)]
        return self.merge((self.block(node.orelse, head if isinstance(node, nodes.For) else done), *broken))

    def _jumps(self, word: str) -> list[S]:
        return [state for node, state in self.exits if isinstance(node, nodes.Keyword) and node.word == word]

    def _try(self, node: nodes.Try, entry: S) -> S | None:
        outer_exits, outer_interrupted = self.exits, self._interrupted
        self.exits, self._interrupted = [], []
        finished = self.block(node.body, entry)
        raised = self.merge(self._interrupted)
        if node.handlers:
            self.exits = [one for one in self.exits if not isinstance(one.statement, nodes.Raise)]
        ends = [self.block(node.orelse, finished)]
        ends += [self.block(one.body, self.enter(one, raised)) for one in node.handlers if raised is not None]
        leaving, escaping = self.exits, self.merge(self._interrupted)
        self.exits, self._interrupted = outer_exits, outer_interrupted
        if node.final:
            leaving = self._through(node.final, leaving)
            escaping = self.block(node.final, escaping)
        self.exits += leaving
        if self._interrupted is not None and escaping is not None:
            self._interrupted.append(escaping)
        return self.block(node.final, self.merge(ends))

    def _through(self, final: nodes.Block, leaving: list[Exit[S]]) -> list[Exit[S]]:
        """Run a `finally` block on each way out. Many different states share one walk, to bound the work."""
        states: list[S] = []
        for _, state in leaving:
            if state not in states:
                states.append(state)
        if len(states) > 3:
            after = [self.block(final, self.merge(states))] * len(states)
        else:
            after = [self.block(final, state) for state in states]
        return [
            Exit(node, left) for node, state in leaving if (left := after[states.index(state)]) is not None
        ]

    def _match(self, node: nodes.Match, state: S | None) -> S | None:
        ends = []
        for case in node.cases:
            if state is None:
                break
            inside = self.enter(case, state)
            ends.append(self.block(case.body, self.branches(case.guard, inside)[0] if case.guard else inside))
            if not case.guard and self.always_matches(case, state):
                state = None
        return self.merge((*ends, state))


class _Reach(Flow[bool]):
    def join(self, a: bool, b: bool) -> bool:
        return True

    def step(self, node: nodes.Node, state: bool) -> bool:
        return True


def falls_through(ctx: FunctionContext) -> bool:
    """Whether a function can end without `return` or `raise`."""
    return _Reach(ctx).block(ctx.scope.body, True) is not None


def always_raises(ctx: FunctionContext, block: nodes.Block) -> bool:
    reach = _Reach(ctx)
    end = reach.block(block, True)
    return end is None and all(isinstance(statement, nodes.Raise) for statement, _ in reach.exits)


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
