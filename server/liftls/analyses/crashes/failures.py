"""Find operations that some argument makes fail, by walking the function with that argument.

For each suspect parameter the walk assumes one witness value: zero, an empty sequence or `None`.
A branch that the witness cannot take is dead. Whenever the code does something with the value that
we cannot follow, the walk stops, as that may well be the check that rules the failure out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from liftls.analyses.exceptions import ancestry, is_caught
from liftls.analyses.specs.documentation import said
from liftls.db.queries import Database, Query
from liftls.flow.dataflow import Flow, bound_names
from liftls.models.library import words
from liftls.semantic.constants import UNKNOWN, evaluate, truth
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.syntax.lowering.contracts import parse_expression, without_deal_prefix

Witness = Literal["zero", "empty", "none"]

_VALUES: dict[Witness, object] = {"zero": 0, "empty": (), "none": None}
PATH_NAME = re.compile(
    r"(?:path|dir|directory|folder|file|name|root|base|home|url|key|stem|cwd)\W*$", re.IGNORECASE
)
_A_SEQUENCE = re.compile(
    r"(?:[^s]s|list|seq|sequence|array|arr|stack|queue|data|text|string|str|name|path|line|word|\b\w)$"
)
_OPERATIONS = (nodes.BinOp, nodes.AugAssign)
_COUNTERS = ("len", "sum", "int", "float", "abs", "round", "hash", "ord")
_NUMBERS = {"int", "float", "Decimal", "Fraction", "complex", "None", "Optional", "Union"}
_SEQUENCES = {
    "list",
    "List",
    "Sequence",
    "MutableSequence",
    "str",
    "bytes",
    "deque",
    "Iterable",
    "Collection",
    "set",
}


class Failure(NamedTuple):
    param: nodes.Param
    witness: Witness
    operation: nodes.Node
    exception: str


# What each variable holds under the witness; `UNKNOWN` if it depends on it in some other way.
Known = dict[str, object]


@Query
def failures(db: Database, key: Key) -> tuple[Failure, ...]:
    return tuple(_failures(FunctionContext(db, key)))


def _failures(ctx: FunctionContext) -> Iterator[Failure]:
    name = ctx.function.name.id
    # Python chooses the arguments of other special methods, and what they raise is their protocol.
    if name.startswith("__") and name.endswith("__") and name not in ("__init__", "__new__", "__call__"):
        return
    parts = ctx.scope.nodes
    divides = any(type(node) in _OPERATIONS and getattr(node, "op", "") in ("/", "//", "%") for node in parts)
    divides = divides or "divmod" in ctx.scope.uses
    picks = any(call.name in ("max", "min", "choice", "pop") for call in ctx.scope.calls) or any(
        type(node) is nodes.Subscript and evaluate(node.index) in (0, -1) for node in parts
    )
    statements: list[_Statement] = []
    for param in ctx.params:
        if param.name in ctx.scope.uses and not ctx.scope.captures(param.name):
            for witness in _witnesses(param, divides, picks):
                statements = statements or [_described(ctx, statement) for statement in ctx.scope.body]
                walk = _Walk(ctx, param, witness)
                walk.run(statements)
                yield from walk.found[:1]


class _Statement(NamedTuple):
    node: nodes.Stmt
    # The variables that it reads or binds. None if the function may end in it.
    variables: set[str] | None


def _described(ctx: FunctionContext, statement: nodes.Stmt) -> _Statement:
    parts = list(nodes.walk(statement))
    ends = nodes.Return | nodes.Raise | nodes.Assert | nodes.While | nodes.Import
    if any(isinstance(part, ends) or (isinstance(part, nodes.Stmt) and ctx.exits(part)) for part in parts):
        return _Statement(statement, None)
    return _Statement(statement, {part.id for part in parts if isinstance(part, nodes.Name)})


def _admits_none(param: nodes.Param) -> bool:
    if nodes.is_none(param.default):
        return True
    return any(nodes.is_none(one) for one in _alternatives(param.annotation))


def _alternatives(annotation: nodes.Expr | None) -> list[nodes.Expr]:
    match annotation:
        case nodes.BinOp(op="|"):
            return _alternatives(annotation.left) + _alternatives(annotation.right)
        case nodes.Subscript(value=generic, index=inner) if (nodes.dotted(generic) or "").endswith(
            ("Optional", "Union")
        ):
            options = inner.items if isinstance(inner, nodes.Display) else (inner, nodes.Constant(0, 0, None))
            return [one for option in options for one in _alternatives(option)]
    return [annotation] if annotation else []


def declared_types(param: nodes.Param) -> set[str]:
    heads = (
        one.value if isinstance(one, nodes.Subscript) else one for one in _alternatives(param.annotation)
    )
    return {
        "None" if nodes.is_none(head) else (nodes.dotted(head) or "?").rpartition(".")[2] for head in heads
    }


def _witnesses(param: nodes.Param, divides: bool, picks: bool) -> Iterator[Witness]:
    """The values worth trying, given whether the function divides at all, or picks an item."""
    declared = declared_types(param)
    if not param.stars and _admits_none(param):
        yield "none"
    if divides and not param.stars and declared <= _NUMBERS and not isinstance(param.default, nodes.Str):
        yield "zero"
    if (divides or picks) and (param.stars == "*" or (not param.stars and declared - {"None"} <= _SEQUENCES)):
        yield "empty"


class _Walk(Flow[Known]):
    def __init__(self, ctx: FunctionContext, param: nodes.Param, witness: Witness) -> None:
        super().__init__(ctx)
        self._param = param
        self._witness = witness
        self.found: list[Failure] = []

    def run(self, statements: Sequence[_Statement]) -> None:
        state: Known | None = {self._param.name: _VALUES[self._witness]}
        for clause in self.ctx.scope.clauses:
            if clause.role == "precondition" and clause.form in ("docstring", "decorator"):
                test = clause.test
                if test and clause.form == "decorator" and "_" in nodes.names_in(test):
                    test = parse_expression(without_deal_prefix(self.ctx.text(test)))
                state = self.assume(test, True, state) if test and state else None
        for statement, variables in statements:
            if state is not None and (variables is None or not variables.isdisjoint(state)):
                state = self.block((statement,), state)

    def join(self, a: Known, b: Known) -> Known:
        return {
            name: a[name] if name in a and name in b and a[name] == b[name] else UNKNOWN for name in a | b
        }

    def interrupted(self, before: Known, after: Known | None) -> None:
        """What a handler knows about the argument is beyond this walk."""

    def assume(self, test: nodes.Expr, holds: bool, state: Known) -> Known | None:
        outcome = truth(test, lambda node: self._lookup(node, state))
        if outcome is None:
            return None if nodes.names_in(test) & state.keys() else state
        return state if outcome == holds else None

    def enter(self, node: nodes.For | nodes.MatchCase | nodes.ExceptHandler, state: Known) -> Known | None:
        source = (
            node.iter
            if isinstance(node, nodes.For)
            else getattr(self.ctx.scope.parents[node], "subject", None)
        )
        if source and nodes.names_in(source) & state.keys():
            return None
        return self._rebound(bound_names(node.target), state) if isinstance(node, nodes.For) else state

    def step(self, node: nodes.Node, state: Known) -> Known | None:
        if self.found:
            return None
        if isinstance(node, nodes.FunctionDef | nodes.ClassDef):
            return state
        related = nodes.names_in(node) & state.keys()
        if related and not self._survives(node, state):
            return None
        targets = [one for one in getattr(node, "targets", None) or [getattr(node, "target", None)] if one]
        assigned = [name for target in targets for name in bound_names(target)]
        assigned += [
            nodes.dotted(part.target) or "" for part in nodes.walk(node) if type(part) is nodes.NamedExpr
        ]
        assigned += [alias.name for alias in node.aliases] if isinstance(node, nodes.Import) else []
        after = self._rebound(assigned, state)
        if after is None or not related:
            return after
        is_whole = isinstance(node, nodes.Assign) and all(
            isinstance(target, nodes.Name) for target in targets
        )
        source = getattr(node, "value", None)
        value = evaluate(source, lambda name: self._lookup(name, state)) if is_whole and source else UNKNOWN
        # `self.size = size` makes a later test of `self` one that may be about the argument.
        holders = [nodes.dotted(nodes.root_of(target)) or "" for target in targets if not bound_names(target)]
        if self._param.name in holders:
            return None
        return after | dict.fromkeys(assigned, value) | dict.fromkeys(holders, UNKNOWN)

    def _rebound(self, names: list[str], state: Known) -> Known | None:
        return None if self._param.name in names else {n: v for n, v in state.items() if n not in names}

    def _lookup(self, node: nodes.Expr, state: Known) -> object:
        return state.get(node.id, UNKNOWN) if isinstance(node, nodes.Name) else UNKNOWN

    def _value(self, node: nodes.Expr, state: Known) -> object:
        """The value of an expression that depends on the witness."""
        related = nodes.names_in(node) & state.keys()
        return evaluate(node, lambda name: self._lookup(name, state)) if related else UNKNOWN

    def _survives(self, node: nodes.Node, state: Known) -> bool:
        """Evaluate `node`. False if it fails, or may check or change the argument."""
        match node:
            case nodes.Lambda():
                return True
            case nodes.BoolOp():
                onward = self._survives(node.left, state) and self.assume(node.left, node.op == "and", state)
                return not self.found and (not onward or self._survives(node.right, state))
            case nodes.IfExp():
                parts = ((node.body, True), (node.orelse, False))
                return self._survives(node.test, state) and all(
                    self._survives(part, state)
                    for part, holds in parts
                    if self.assume(node.test, holds, state)
                )
            case nodes.Comprehension():
                source = node.loops[0].iter
                if not self._survives(source, state) or self._fails(
                    source, "TypeError", self._is_none(source, state)
                ):
                    return False
                is_plain = len(node.loops) == 1 and not node.loops[0].tests and node.kind != "generator"
                shadows = (nodes.names_in(source) | nodes.names_in(node.loops[0].target)) & state.keys()
                return not is_plain or bool(shadows) or self._survives(node.value, state)
        if not all(self._survives(part, state) for part in nodes.children(node)):
            return False
        if isinstance(node, nodes.Expr | nodes.AugAssign) and (exception := self._exception(node, state)):
            return not self._fails(node, exception, True)
        return not (isinstance(node, nodes.Call) and self._may_interfere(node, state))

    def _fails(self, node: nodes.Node, exception: str, fails: bool) -> bool:
        ref = Ref(f"builtins.{exception}")
        if fails and not is_caught(self.ctx, node, ref):
            stated = said(self.ctx.db, self.ctx.key).exceptions
            if not any(base.name.removeprefix("builtins.") in stated for base in ancestry(self.ctx.db, ref)):
                self.found.append(Failure(self._param, self._witness, node, exception))
        return fails

    def _may_interfere(self, call: nodes.Call, state: Known) -> bool:
        func = call.func
        if (
            isinstance(func, nodes.Attribute)
            and nodes.dotted(func.value) in state
            and func.name in words("mutators")
        ):
            return True
        if not any(nodes.names_in(arg) & state.keys() for arg in call.args) or self.ctx.called(
            call
        ).startswith("builtins."):
            return False
        is_statement = isinstance(self.ctx.scope.parents.get(call), nodes.ExprStmt)
        is_logging = call.name in ("debug", "info", "warning", "error", "log")
        return (is_statement and not is_logging) or self.ctx.callee(call) is not None

    def _is_none(self, node: nodes.Expr, state: Known) -> bool:
        return isinstance(node, nodes.Name) and state.get(node.id, UNKNOWN) is None

    def _is_empty(self, node: nodes.Expr | None, state: Known) -> bool:
        return isinstance(node, nodes.Name) and state.get(node.id) == ()

    def _exception(self, node: nodes.Expr | nodes.AugAssign, state: Known) -> str | None:
        """What the operation at `node` itself raises under the witness."""
        if self._witness == "none":
            exception = self._on_none(node, state)
            return exception if exception and not self._may_be_correlated(node) else None
        match node:
            case (
                nodes.BinOp(op="/" | "//" | "%", left=left, right=right)
                | nodes.AugAssign(op="/" | "//" | "%", target=left, value=right)
            ):
                if self._value(right, state) == 0 and self._is_arithmetic(node, left, right):
                    return "ZeroDivisionError"
            case nodes.Subscript() if self._is_empty(node.value, state) and evaluate(node.index) in (0, -1):
                return "IndexError" if self._is_sequence(node) else None
            case nodes.Call():
                called, first = self.ctx.called(node), node.argument(0)
                if (
                    called == "builtins.divmod"
                    and len(node.args) == 2
                    and self._value(node.args[1].value, state) == 0
                ):
                    return "ZeroDivisionError"
                only_key = all(arg.keyword == "key" for arg in node.args[1:])
                if (
                    called in ("builtins.max", "builtins.min", "random.choice")
                    and only_key
                    and self._is_empty(first, state)
                ):
                    return "IndexError" if called == "random.choice" else "ValueError"
                if node.name == "pop" and not node.args and isinstance(node.func, nodes.Attribute):
                    return "IndexError" if self._is_empty(node.func.value, state) else None
        return None

    def _may_be_correlated(self, node: nodes.Node) -> bool:
        """Code that tests for None has that case in mind, so another condition may imply the test."""
        scope, name = self.ctx.scope, self._param.name
        tests = [
            one.left if isinstance(one, nodes.BoolOp) else one.test
            for one in scope.ancestors(node)
            if isinstance(one, nodes.BoolOp | nodes.If | nodes.IfExp | nodes.While)
        ]
        parents = (scope.parents[use] for use in scope.uses[name])
        is_tested = any(
            isinstance(one, nodes.Compare | nodes.If | nodes.IfExp | nodes.BoolOp | nodes.UnaryOp)
            for one in parents
        )
        return is_tested and any(name not in nodes.names_in(test) for test in tests)

    def _on_none(self, node: nodes.Node, state: Known) -> str | None:
        match node:
            case nodes.Attribute() if self._is_none(node.value, state) and not hasattr(None, node.name):
                return "AttributeError"
            case nodes.Subscript(value=used) | nodes.Call(func=used) if self._is_none(used, state):
                return "TypeError"
            case nodes.Call(name="len", args=(only,)) if self._is_none(only.value, state):
                return "TypeError"
            case nodes.BinOp(op="+" | "-" | "*" | "/" | "//" | "**"):
                return (
                    "TypeError"
                    if self._is_none(node.left, state) or self._is_none(node.right, state)
                    else None
                )
            case nodes.Compare(operands=(left, right), ops=(op,)):
                sides = (right,) if op.endswith("in") else (left, right) if op[0] in "<>" else ()
                return "TypeError" if any(self._is_none(side, state) for side in sides) else None
            case nodes.Name() if self._is_none(node, state):
                loop = self.ctx.scope.parents.get(node)
                return "TypeError" if isinstance(loop, nodes.For) and loop.iter is node else None
        return None

    def _is_arithmetic(
        self, node: nodes.BinOp | nodes.AugAssign, left: nodes.Expr, right: nodes.Expr
    ) -> bool:
        """`/` also joins paths, and `%` also formats strings."""
        ctx, parent = self.ctx, self.ctx.scope.parents.get(node)
        first = left
        while isinstance(first, nodes.BinOp):
            if isinstance(first.right, nodes.Str):
                return False
            first = first.left
        if isinstance(first, nodes.Str) or isinstance(ctx.constant(first), str | bytes):
            return False
        is_computed = getattr(left, "op", "/") != "/" or (
            isinstance(left, nodes.Call) and left.name in _COUNTERS
        )
        if node.op == "//" or is_computed or isinstance(evaluate(left, ctx.constant), int | float):
            return True
        if node.op == "%":
            is_used_as_number = isinstance(
                parent, nodes.BinOp | nodes.Compare | nodes.If | nodes.Subscript | nodes.UnaryOp
            )
            declared = {
                name
                for param in ctx.params
                if param.name == nodes.dotted(left)
                for name in declared_types(param)
            }
            if declared & {"str", "bytes"}:
                return False
            is_short = len(ctx.text(right)) == 1 == len(ctx.text(left))
            return is_used_as_number or bool(declared & _NUMBERS) or is_short
        if self._param.annotation or not isinstance(right, nodes.Name):
            return True
        is_object = isinstance(parent, nodes.Attribute) or isinstance(
            getattr(parent, "right", None), nodes.Str
        )
        return not (
            is_object
            or PATH_NAME.search(right.id)
            or PATH_NAME.search(ctx.text(getattr(first, "func", first)))
        )

    def _is_sequence(self, node: nodes.Subscript) -> bool:
        """`x[0]` may read a record, so an unannotated value needs some sign of being a list or a string."""
        if self._param.annotation or self._param.stars:
            return True
        scope = self.ctx.scope
        holders = [scope.parents[use] for use in scope.uses[self._param.name]]
        if any(
            isinstance(one, nodes.Attribute) and not any(hasattr(cls, one.name) for cls in (list, str, bytes))
            for one in holders
        ):
            return False
        indices = [
            evaluate(one.index)
            for one in holders
            if isinstance(one, nodes.Subscript) and not isinstance(one.index, nodes.Slice)
        ]
        is_sliced = any(isinstance(getattr(one, "index", None), nodes.Slice) for one in holders)
        is_measured = any(
            isinstance(one, nodes.For | nodes.Loop) or getattr(scope.parents.get(one), "name", "") == "len"
            for one in holders
        )
        has_sign = is_sliced or is_measured or -1 in indices or _A_SEQUENCE.search(self._param.name)
        return bool(has_sign) and all(index in (0, -1, UNKNOWN) for index in indices)
