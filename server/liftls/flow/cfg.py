"""The control-flow graph of a scope, made from its syntax alone.

A *step* is a simple statement, a `with` item, a loop's source, a `match` subject, an operand of a test, or
something `Implicit`. A *block* runs its steps in order, and then takes one of at most two edges.

    for path in paths:          0  paths                      then 1
        try:                    1  (next item) test: For      then 2, otherwise 6
            use(path)           2  use(path)                  then 5, handler 3
        except OSError:         3  test: ExceptHandler        then 4
            break               4  break                      then 6
    done()                      5                             then 1
                                6  done()

Every edge leads to a later block, except the one from a loop's last block to its head. The last block is
where the scope ends without `return`. A `finally` body is copied for each way out of its `try`, so that the
paths do not mix. Which calls never return and which managers swallow exceptions is not known here: each
call goes on, each `with` item has an edge for that case, and the walk decides.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from liftls.db.queries import Database, Transient
from liftls.plain import by_identity
from liftls.semantic.inputs import definition
from liftls.syntax import nodes
from liftls.syntax.facts import Key

# Within so many `finally` bodies, the ways out share one copy, since the copies multiply with nesting.
_COPIED_FINALS = 2
_EXCEPT_STAR = re.compile(r"except[\s\\]*\*")


@by_identity
class Implicit(nodes.Node):
    """What Python does unasked, all of which may raise.

    A `For` takes its next item, a `WithItem` exits, an `ExceptHandler` unbinds its name, an `Assert` fails,
    and a `Try` whose statements cannot fail is interrupted.
    """

    owner: nodes.Node


class BranchCondition(NamedTuple):
    test: nodes.Expr
    outcome: bool


@dataclass(slots=True, eq=False)
class Block:
    """Edges are block numbers. An exception leaves the scope if there is no `handler`."""

    number: int
    steps: list[nodes.Node] = field(default_factory=list)
    # `then` is taken if the last step is truthy, a `For` has an item, a `MatchCase` or an `ExceptHandler`
    # matches, or a `WithItem` swallows. Without a test, either edge may be taken.
    test: nodes.Node | None = None
    then: int | None = None
    otherwise: int | None = None
    handler: int | None = None
    # The whole test whose outcome leads here, and the loop whose head this is.
    condition: BranchCondition | None = None
    loop: nodes.For | nodes.While | None = None
    # The blocks whose last step is a jump that leaves the graph at the end of this one.
    exits: tuple[int, ...] = ()


Graph = tuple[Block, ...]


@Transient
def graph_of(db: Database, key: Key) -> Graph:
    scope = definition(db, key).scope
    return build(scope.body, scope.source)


def build(statements: nodes.Block, source: str) -> Graph:
    return _Builder(source).graph(statements)


def steps_of(graph: Graph) -> list[nodes.Node]:
    """The written steps in source order. A node runs with the first that ends after the node's start."""
    steps = {step for block in graph for step in block.steps if type(step) is not Implicit}
    return sorted(steps, key=lambda step: step.end)


def may_raise(step: nodes.Node) -> bool:
    """False for `pass`, jumps and the like, and for assigning or returning a plain literal."""
    if type(step) is nodes.Assign:
        return not (_is_literal(step.value) and all(type(target) is nodes.Name for target in step.targets))
    return not _is_literal(step.value) if type(step) is nodes.Return else type(step) is not nodes.Keyword


def _is_literal(value: nodes.Expr | None) -> bool:
    match value:
        case (
            None | nodes.Constant() | nodes.Str(value=str()) | nodes.Display(items=()) | nodes.Dict(pairs=())
        ):
            return True
    return False


class _End(NamedTuple):
    """An edge whose target is still to be built. `jumps` are the blocks whose jumps it carries on."""

    block: Block
    edge: Literal["then", "otherwise", "handler"] = "then"
    jumps: tuple[int, ...] = ()


# The ways out of a statement, other than its end. An explicit `raise` is also an exception.
_WAYS = ("return", "break", "continue", "raise", "exception")
_Ways = dict[str, list[_End]]


class _Builder:
    def __init__(self, source: str) -> None:
        self._source = source
        self._blocks: list[Block] = []
        # The edges that lead to what comes next, and the block that can still take steps.
        self._ends: list[_End] = []
        self._open: Block | None = None
        self._ways: _Ways = {way: [] for way in _WAYS}
        self._is_guarded = False
        self._finals = 0

    def graph(self, statements: nodes.Block) -> Graph:
        self._start()
        self._suite(statements)
        self._current()
        for ends in self._ways.values():
            for end in ends:
                end.block.exits += end.jumps
        return tuple(self._blocks)

    def _start(self) -> Block:
        block = self._open = Block(len(self._blocks))
        for end in self._ends:
            setattr(end.block, end.edge, block.number)
        self._blocks.append(block)
        self._ends = [_End(block)]
        if self._is_guarded:
            self._ways["exception"].append(_End(block, "handler"))
        return block

    def _current(self) -> Block:
        return self._open or self._start()

    def _switch(self, ends: Iterable[_End] = ()) -> list[_End]:
        """Go on from other edges, and give those that were pending."""
        pending, self._ends, self._open = self._ends, list(ends), None
        return pending

    def _join(self, ends: list[_End]) -> None:
        if ends:
            self._ends += ends
            self._open = None

    def _fork(self, test: nodes.Node | None) -> list[_End]:
        """End the block with two edges. Go on from the first, and give the other."""
        block = self._current()
        block.test, self._open = test, None
        return [_End(block, "otherwise")]

    def _implicit(self, owner: nodes.Node) -> None:
        self._current().steps.append(Implicit(owner.start, owner.start, owner))

    def _suite(self, statements: nodes.Block) -> None:
        for statement in statements:
            if compound := _COMPOUNDS.get(type(statement)):
                compound(self, statement)
            elif type(statement) is nodes.ExprStmt and type(statement.value) is nodes.BoolOp:
                self._short_circuit(statement.value)
            else:
                block = self._open or self._start()
                block.steps.append(statement)
                if way := _JUMPS.get(type(statement)) or getattr(statement, "word", None):
                    self._jump(way, block)

    def _jump(self, way: str, block: Block) -> None:
        if way in self._ways:
            self._ways[way].append(_End(block, "then", (block.number,)))
            self._switch()

    def _test(self, test: nodes.Expr) -> list[_End]:
        """Go on where a test is truthy, and give the edges on which it is not."""
        if type(test) is nodes.UnaryOp and test.op == "not":
            return self._switch(self._test(test.operand))
        if type(test) is nodes.BoolOp:
            falsy = self._test(test.left)
            if test.op == "and":
                return falsy + self._test(test.right)
            truthy = self._switch(falsy)
            falsy = self._test(test.right)
            self._join(truthy)
            return falsy
        self._current().steps.append(test)
        if type(test) is nodes.Constant:
            return [] if test.value else self._switch()
        return self._fork(test)

    def _given(self, test: nodes.Expr, outcome: bool) -> None:
        self._start().condition = BranchCondition(test, outcome)

    def _short_circuit(self, choice: nodes.BoolOp) -> None:
        """A statement such as `found or fail()`."""
        skipped = self._test(choice.left)
        if choice.op == "or":
            skipped = self._switch(skipped)
        self._start().steps.append(choice.right)
        evaluated = self._switch(skipped)
        self._given(choice.left, choice.op == "or")
        self._join(evaluated)

    def _if(self, node: nodes.If) -> None:
        falsy = self._test(node.test)
        self._given(node.test, True)
        self._suite(node.body)
        after_body = self._switch(falsy)
        self._given(node.test, False)
        self._suite(node.orelse)
        self._join(after_body)

    def _assert(self, node: nodes.Assert) -> None:
        truthy = self._switch(self._test(node.test))
        self._given(node.test, False)
        if node.message:
            self._current().steps.append(node.message)
        self._implicit(node)
        self._switch(truthy)
        self._given(node.test, True)

    def _loop(self, node: nodes.For | nodes.While) -> None:
        if isinstance(node, nodes.For):
            self._current().steps.append(node.iter)
        head = self._start()
        head.loop = node
        if isinstance(node, nodes.For):
            self._implicit(node)
            finished = self._fork(node)
        else:
            finished = self._test(node.test)
            self._given(node.test, True)
        outer = self._intercept(("break", "continue"))
        self._suite(node.body)
        jumps = self._release(outer)
        self._join(jumps["continue"])
        self._start().then = head.number
        self._switch(finished)
        self._start().condition = BranchCondition(node.test, False) if isinstance(node, nodes.While) else None
        self._suite(node.orelse)
        self._join(jumps["break"])

    def _match(self, node: nodes.Match) -> None:
        self._current().steps.append(node.subject)
        done: list[_End] = []
        for case in node.cases:
            failed = self._fork(case)
            failed = [] if _is_irrefutable(case.pattern) else failed
            if case.guard:
                failed += self._test(case.guard)
                self._given(case.guard, True)
            self._suite(case.body)
            done += self._switch(failed)
        self._join(done)

    def _intercept(self, ways: Iterable[str]) -> _Ways:
        """Collect some ways out apart, until `_release` is given the result."""
        outer = {way: self._ways[way] for way in ways}
        self._ways.update({way: [] for way in outer})
        return outer

    def _release(self, outer: _Ways) -> _Ways:
        inner = {way: self._ways[way] for way in outer}
        self._ways.update(outer)
        return inner

    def _guard(self, ways: Iterable[str], body: Callable[[], None]) -> _Ways:
        """Build code whose exceptions are caught, and give the edges on some of its ways out."""
        outer, was_guarded = self._intercept(ways), self._is_guarded
        self._is_guarded, self._open = True, None
        body()
        self._is_guarded, self._open = was_guarded, None
        return self._release(outer)

    def _clean_up(self, leaving: _Ways, cleanup: Callable[[], None], is_shared: bool = False) -> None:
        """Run some code on each way out, and last at the normal end."""
        taken = {way: ends for way, ends in leaving.items() if ends}
        finished = self._switch()
        for group in [[*taken, ""]] if is_shared else [[way] for way in (*taken, "")]:
            self._switch(end for way in group for end in taken.get(way, finished))
            if group == [""] and taken and not finished:
                break
            cleanup()
            for way in filter(None, group):
                others = self._fork(None) if is_shared else []
                jumps = tuple(number for end in taken[way] for number in end.jumps)
                self._ways[way].append(_End(self._current(), "then", jumps))
                self._switch(others)
        if not finished:
            self._switch()

    def _with(self, node: nodes.With, position: int = 0) -> None:
        if position == len(node.items):
            return self._suite(node.body)
        item = node.items[position]
        self._current().steps.append(item)
        leaving = self._guard(_WAYS, lambda: self._with(node, position + 1))
        finished = self._switch(leaving.pop("exception"))
        self._ways["exception"] += self._fork(item)
        swallowed = self._switch(finished)
        self._clean_up(leaving, lambda: self._implicit(item))
        return self._join(swallowed)

    def _try(self, node: nodes.Try) -> None:
        if not node.final:
            return self._handled(node)
        leaving = self._guard(_WAYS, lambda: self._handled(node) if node.handlers else self._attempt(node))
        self._finals += 1
        self._clean_up(leaving, lambda: self._suite(node.final), self._finals > _COPIED_FINALS)
        self._finals -= 1
        return None

    def _attempt(self, node: nodes.Try) -> None:
        if not any(map(may_raise, node.body)):
            self._implicit(node)
        self._suite(node.body)

    def _handled(self, node: nodes.Try) -> None:
        unmatched = self._guard(("raise", "exception"), lambda: self._attempt(node))["exception"]
        self._suite(node.orelse)
        done = self._switch()
        for handler in node.handlers:
            is_star = bool(_EXCEPT_STAR.match(self._source, handler.start))
            self._switch(unmatched)
            unmatched = self._fork(handler)
            if is_star:  # The later handlers get the rest of the group, even if this one raises.
                raised = self._guard(["exception"], partial(self._handler, handler))
                unmatched += raised["exception"] + self._fork(None)
            else:
                self._handler(handler)
            if not is_star and (handler.type is None or nodes.dotted(handler.type) == "BaseException"):
                unmatched = []
            done += self._switch()
        self._ways["exception"] += unmatched
        self._switch(done)

    def _handler(self, handler: nodes.ExceptHandler) -> None:
        if not handler.name:
            return self._suite(handler.body)
        outer = self._intercept(_WAYS if self._is_guarded else ("break", "continue"))
        self._suite(handler.body)
        return self._clean_up(self._release(outer), lambda: self._implicit(handler))


def _is_irrefutable(pattern: nodes.Pattern) -> bool:
    if pattern.kind == "capture":
        return all(map(_is_irrefutable, pattern.parts))
    return pattern.kind == "or" and any(map(_is_irrefutable, pattern.parts))


_JUMPS: dict[type, str] = {nodes.Return: "return", nodes.Raise: "raise"}
_COMPOUNDS: dict[type, Callable[..., None]] = {
    nodes.If: _Builder._if,
    nodes.Assert: _Builder._assert,
    nodes.For: _Builder._loop,
    nodes.While: _Builder._loop,
    nodes.Match: _Builder._match,
    nodes.With: _Builder._with,
    nodes.Try: _Builder._try,
}
