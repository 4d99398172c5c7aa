"""The value of each kind of expression. Names, attributes and calls are left to subclasses."""

from __future__ import annotations

from collections.abc import Container

from liftls.analyses.taint.domain import containers, markup, patterns, splicing
from liftls.analyses.taint.domain.facts import XSS
from liftls.analyses.taint.domain.splicing import Part, spliced
from liftls.analyses.taint.domain.taints import Origin
from liftls.analyses.taint.domain.values import (
    CLEAN,
    DICT,
    LIST,
    MAX_ITEMS,
    TUPLE,
    Value,
    Variables,
    join,
    literal,
    mixed,
    sequence,
)
from liftls.flow.dataflow import Flow
from liftls.plain import replace
from liftls.semantic.constants import UNKNOWN, arithmetic, compare
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

_PATH = Ref("pathlib.Path()")


class Evaluator(Flow[Variables]):
    def __init__(self, ctx: FunctionContext) -> None:
        super().__init__(ctx)
        # The latest value of each expression.
        self.seen: dict[nodes.Node, Value] = {}
        self.yields: list[Value] = []
        self.watched: Container[nodes.Node] = ()

    def watch(self, node: nodes.Node, value: Value, state: Variables) -> Value:
        """Called for each of the `watched` expressions, whose value it may change."""
        raise NotImplementedError

    def outer(self, node: nodes.Name) -> Value:
        """The value of a name that is no local variable."""
        raise NotImplementedError

    def attribute(self, node: nodes.Attribute, receiver: Value, state: Variables) -> Value:
        raise NotImplementedError

    def call(self, node: nodes.Call, state: Variables) -> Value:
        raise NotImplementedError

    def run_implicit(self, node: nodes.Node, state: Variables, stored: Value | None = None) -> Value | None:
        """Run the project's property or special method behind a node, if any. With `stored`, the setter."""
        raise NotImplementedError

    def assign(self, target: nodes.Expr, value: Value, state: Variables) -> None:
        raise NotImplementedError

    def iterate(self, loop: nodes.For | nodes.Loop, state: Variables) -> None:
        raise NotImplementedError

    def shared(self, node: nodes.Expr, value: Value) -> Value:
        """An expression's value as a variable gets it, with the identity of its object."""
        raise NotImplementedError

    def value(self, node: nodes.Node, state: Variables) -> Value:
        value = self._value(node, state)
        if node in self.watched:
            value = self.watch(node, value, state)
        if (
            len(value.taints) == 1
            and value.taints[0].exact
            and (known := state.get(f"!{value.taints[0].source}"))
        ):
            value = value.cleaned(known.marks)
        self.seen[node] = value
        return value

    def _value(self, node: nodes.Node, state: Variables) -> Value:
        match node:
            case nodes.Name():
                return state[node.id] if node.id in state else self.outer(node)
            case nodes.Attribute():
                return self.attribute(node, self.value(node.value, state), state)
            case nodes.Call():
                return self.call(node, state)
            case nodes.Constant():
                return literal(node.value)
            case nodes.Str():
                return self._string(node, state)
            case nodes.BinOp():
                left = Part(self.value(node.left, state), node.left)
                return self.operation(node, left, Part(self.value(node.right, state), node.right), state)
            case nodes.Subscript():
                return self._element(node, state)
            case nodes.Compare():
                return self._comparison(node, state)
            case nodes.IfExp():
                paths = zip((node.body, node.orelse), self.branches(node.test, state), strict=True)
                values = [self.value(part, dict(path)) for part, path in paths if path is not None]
                return join(values[0], values[-1]) if values else CLEAN
            case nodes.BoolOp():
                return self._choice(node, state)
            case nodes.UnaryOp():
                constant = self.value(node.operand, state).constant
                if node.op == "not" and constant is not UNKNOWN:
                    return literal(not constant)
                return literal(-constant) if node.op == "-" and isinstance(constant, int | float) else CLEAN
            case nodes.Display() | nodes.Dict():
                return self._display(node, state)
            case nodes.Comprehension():
                return self._comprehension(node, dict(state))
            case nodes.NamedExpr():
                self.assign(node.target, self.shared(node.value, self.value(node.value, state)), state)
                return self.value(node.target, state)
            case nodes.Lambda():  # Code that we cannot see may run it, and so get what it has captured.
                unknown = dict.fromkeys((param.name for param in node.params), CLEAN)
                return self.value(node.body, state | unknown).opaque()
            case nodes.Await() | nodes.Starred():
                return self.value(node.value, state)
        inner = mixed([self.value(part, state) for part in nodes.children(node)])
        if isinstance(node, nodes.Yield):
            self.yields.append(inner)
        return CLEAN

    def _string(self, node: nodes.Str, state: Variables) -> Value:
        if node.value is not None:
            return literal(node.value)
        parts = []
        for part in (part for token in node.tokens for part in token.parts):
            if isinstance(part, str):
                parts.append(Part(literal(part)))
            else:
                value = self.value(part.value, state)
                is_number = (
                    part.spec and isinstance(part.spec[-1], str) and part.spec[-1][-1:] in splicing.NUMERIC
                )
                parts.append(Part(CLEAN if is_number else value, part.value))
        if node.is_template:  # A t-string keeps its values apart from its text.
            return CLEAN
        return parts[0].value.flat().cleaned(["text"]) if len(parts) == 1 else spliced(parts, node)

    def operation(
        self, node: nodes.BinOp | nodes.AugAssign, left: Part, right: Part, state: Variables
    ) -> Value:
        return self.run_implicit(node, state) or self._built_in(node, left, right)

    def _built_in(self, node: nodes.BinOp | nodes.AugAssign, left: Part, right: Part) -> Value:
        a, b = left.value, right.value
        if (constant := arithmetic(a.constant, node.op, b.constant)) is not UNKNOWN:
            return literal(constant)
        if node.op in ("+", "%") and (markup.is_markup(a) or markup.is_markup(b)):
            return replace(mixed((a, b)).cleaned([XSS]), kind=a.kind if markup.is_markup(a) else b.kind)
        if node.op == "+" and (a.kind in (LIST, TUPLE) or b.kind in (LIST, TUPLE)):
            return containers.concatenated(a, b).copied()
        if node.op == "+":
            is_sum = any(isinstance(side.constant, int | float) for side in (a, b))
            return CLEAN if is_sum else spliced((left, right), node)
        if node.op == "%":
            return spliced(list(splicing.percent(left, right)), node)
        if node.op == "*":  # The count of a repetition does not show in the result.
            return next((side.flat() for side in (a, b) if side.text or side.items), CLEAN)
        if node.op == "/" and not any(isinstance(side.constant, int | float) for side in (a, b)):
            joined = spliced((left, Part(literal("/")), right), node, is_path=True)
            # A parameter may as well be a number, so only a client's data counts as spliced.
            kept = joined.changing(
                lambda taint: taint if taint.origin is Origin.REMOTE else replace(taint, spliced=False)
            )
            return replace(kept, kind=a.kind if a.kind and a.kind.path is None else _PATH)
        return containers.merged(a, b).copied() if node.op == "|" and DICT in (a.kind, b.kind) else CLEAN

    def _element(self, node: nodes.Subscript, state: Variables) -> Value:
        receiver = self.value(node.value, state)
        if isinstance(node.index, nodes.Slice):
            ends = (node.index.lower, node.index.upper, node.index.step)
            known = [self.value(end, state).constant if end else None for end in ends]
            self.seen[node.index] = CLEAN
            is_plain = all(limit is None or isinstance(limit, int) for limit in known) and known[2] != 0
            return containers.sliced(receiver, slice(*known) if is_plain else None)
        key = containers.key_of(self.value(node.index, state))
        if isinstance(receiver.constant, str) and isinstance(key, int):
            return (
                literal(receiver.constant[key])
                if -len(receiver.constant) <= key < len(receiver.constant)
                else CLEAN
            )
        found = self.run_implicit(node, state) or receiver.at(key)
        if (separator := _split_off_by(node.value, key)) is not None:
            found = found.cleaned(patterns.without(frozenset(separator)))
        # A client of a database gives its collections by name.
        return (
            replace(found, kind=receiver.kind) if receiver.kind and "mongo" in receiver.kind.name else found
        )

    def _comparison(self, node: nodes.Compare, state: Variables) -> Value:
        known = [containers.key_of(self.value(operand, state)) for operand in node.operands]
        self.run_implicit(node, state)
        results = [compare(a, op, b) for a, op, b in zip(known, node.ops, known[1:], strict=False)]
        return literal(False) if False in results else CLEAN if UNKNOWN in results else literal(True)

    def _choice(self, node: nodes.BoolOp, state: Variables) -> Value:
        """A chain of one operator is walked once, and not once for each link."""
        chain = [node]
        while isinstance(first := chain[-1].left, nodes.BoolOp) and first.op == node.op:
            chain.append(first)
        left, onward = self._operand(first, node.op, state)
        for link in reversed(chain):
            if onward is not None:
                if link is node:
                    right = self.value(link.right, dict(onward))
                else:
                    right, onward = self._operand(link.right, node.op, onward)
                # What `and` gives of its left side is empty or false.
                kept = CLEAN if node.op == "and" else left
                left = join(kept, right) if left.constant is UNKNOWN else right
            self.seen[link] = left
        return left

    def _operand(self, node: nodes.Expr, op: str, state: Variables) -> tuple[Value, Variables | None]:
        """Its value, and the state in which the next operand is evaluated."""
        onward = self.branches(node, state)[op == "or"]
        is_compound = isinstance(node, nodes.BoolOp | nodes.UnaryOp)
        return self.value(node, dict(state)) if is_compound else self.seen[node], onward

    def _display(self, node: nodes.Display | nodes.Dict, state: Variables) -> Value:
        if isinstance(node, nodes.Dict):
            found, surplus = Value(kind=DICT), None
            for pair in node.pairs:
                key, value = pair.key and self.value(pair.key, state), self.value(pair.value, state)
                if key and len(found.entries) >= MAX_ITEMS and containers.key_of(key) not in found.entries:
                    # Each would be merged into every entry, so merge them with each other first.
                    surplus = join(surplus or value, value)
                    found = found.grown(key) if key.taints else found
                    continue
                found = (
                    found.with_entry(containers.key_of(key), value)
                    if key
                    else containers.merged(found, value)
                )
                found = found.grown(key) if key and key.taints else found
            return found.with_entry(UNKNOWN, surplus) if surplus else found
        values = [self.value(item, state) for item in node.items]
        found = sequence([], TUPLE if node.kind == "tuple" else LIST)
        if not any(isinstance(item, nodes.Starred) for item in node.items):
            return sequence(values, found.kind or LIST)
        for item, value in zip(node.items, values, strict=True):
            found = containers.concatenated(
                found, value if isinstance(item, nodes.Starred) else sequence([value])
            )
        return found

    def _comprehension(self, node: nodes.Comprehension, state: Variables) -> Value:
        for loop in node.loops:
            self.iterate(loop, state)
            if _quotes_each(node) and (source := self.seen[loop.iter]).is_whole:
                # The order of a command's words decides how often each is read.
                quoted = []
                for item in source.items:
                    self.assign(loop.target, item, state)
                    quoted.append(self.value(node.value, state))
                return sequence(quoted)
            for test in loop.tests:
                passed = self.branches(test, state)[0]
                if passed is None:
                    return CLEAN
                state = dict(passed)
        if node.key:
            return containers.mapping(self.value(node.key, state), self.value(node.value, state))
        return replace(mixed([self.value(node.value, state)]), kind=LIST)


def _quotes_each(node: nodes.Comprehension) -> bool:
    is_plain = len(node.loops) == 1 and not node.loops[0].tests and node.kind in ("list", "generator")
    return is_plain and isinstance(node.value, nodes.Call) and node.value.name == "quote"


def _split_off_by(pieces: nodes.Expr, index: object) -> str | None:
    """The character that the last piece of `text.split(character)` cannot hold."""
    if not isinstance(pieces, nodes.Call) or not isinstance(separator := pieces.argument(0), nodes.Str):
        return None
    is_last = (pieces.name == "rsplit" and index in (1, -1)) or (
        pieces.name == "split" and index == -1 and len(pieces.args) == 1
    )
    return separator.value if is_last and len(separator.value or "") == 1 else None
