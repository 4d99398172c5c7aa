"""The types of expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from liftls.flow.narrowing import operands
from liftls.syntax import nodes
from liftls.types import declared, terms
from liftls.types.context import InferenceContext, item_of
from liftls.types.guesses import LIKELY, MISSING, NOTHING, About, Argument, Guess, container, join, join_all
from liftls.types.narrowing import State, narrowed
from liftls.types.operations import BINARY_METHODS, NUMBERS
from liftls.types.terms import BOOL, BYTES, DICT, ELLIPSIS, FLOAT, NONE, STR, TUPLE, TYPE, Type

Assigner = Callable[[nodes.Expr, Guess], None]

# A longer tuple counts as a sequence of one type.
_LONGEST_ROW = 8
_LITERALS: dict[type, Guess] = {
    kind: Guess((Type(kind.__name__),)) for kind in (int, float, complex, bool, str, bytes, slice)
}
_TRUTH = Guess((BOOL,), 1, "operator")
_ADDING = ("append", "appendleft", "add", "insert", "setdefault")


class Evaluator:
    """`state` is that of the place being evaluated; an assignment replaces it."""

    def __init__(self, context: InferenceContext) -> None:
        self._context, self._ctx = context, context.ctx
        self._operations, self._note = context.operations, context.note
        self.state: State = {}
        self.types: dict[nodes.Node, Guess] = {}
        self.yields: dict[nodes.Yield, Guess] = {}
        self.assigned: dict[tuple[str, nodes.Node], Guess] = {}
        self.receiver = context.ctx.receiver.name if context.ctx.receiver else ""

    def evaluate(self, node: nodes.Expr | None) -> Guess:
        if node is None:
            return NOTHING
        method = _METHODS.get(type(node))
        self.types[node] = value = method(self, node) if method else MISSING
        return value

    def assume(self, test: nodes.Expr, outcome: bool, state: State) -> State:
        return narrowed(self._operations, self.types, test, outcome, state)

    def _resume(self, before: State, node: nodes.Expr) -> None:
        """Go on after an expression whose parts may not have been evaluated."""
        names = (nodes.dotted(walrus.target) for walrus in self._walruses if nodes.contains(node, walrus))
        now = {name: self.state[name] for name in names if name and name in self.state}
        joined = {name: join(before.get(name, value), value) for name, value in now.items()}
        self.state = {**before, **joined} if joined else before

    @cached_property
    def _walruses(self) -> list[nodes.NamedExpr]:
        scope = self._ctx.scope
        return [node for node in scope.nodes if type(node) is nodes.NamedExpr] if ":=" in scope.source else []

    def bind(self, name: str, node: nodes.Node, value: Guess) -> None:
        self.assigned[name, node] = value
        # The state is copied at each step, so it has no place for a variable that is never read.
        scope = self._ctx.scope
        if name.partition(".")[0] not in scope.uses and len(scope.bindings.get(name, ())) == 1:
            return
        prefix, kept = f"{name}.", self.state
        if prefix in scope.source:
            kept = {path: known for path, known in kept.items() if not path.startswith(prefix)}
        self.state = {**kept, name: value}

    def unpack(self, target: nodes.Expr, value: Guess, assign: Assigner | None = None) -> None:
        if type(target) is nodes.Display:
            self._note(value, "unpacked", target)
            for position, part in enumerate(target.items):
                self.unpack(part, self._operations.element(value, position, len(target.items)), assign)
        elif type(target) is nodes.Starred:
            self.unpack(target.value, container(terms.LIST, value), assign)
        elif assign:
            assign(target, value)
        elif type(target) is nodes.Name:
            self.bind(target.id, target, value)

    def argument(
        self, node: nodes.Expr, position: int = 0, keyword: str | None = None, star: str = ""
    ) -> Argument:
        value = self.evaluate(node)
        is_asking = bool(value.about or (value.union and value.union[0].kind == "function"))
        return Argument(value, position, keyword, star, _constant(node), is_asking)

    def _constant(self, node: nodes.Constant) -> Guess:
        return NOTHING if node.value is None else _LITERALS.get(type(node.value), MISSING)

    def _string(self, node: nodes.Str) -> Guess:
        for token in node.tokens if node.value is None else ():
            self._format(node, token.parts)
        return MISSING if node.is_template else _LITERALS[bytes if node.is_bytes else str]

    def _format(self, string: nodes.Str, parts: Iterable[str | nodes.FormattedValue]) -> None:
        for field in parts:
            if type(field) is nodes.FormattedValue:
                self._note(self.evaluate(field.value), "formatted", string, detail=field.conversion)
                self._format(string, field.spec)

    def _name(self, node: nodes.Name) -> Guess:
        return self.state.get(node.id) or self._context.outer(node.id)

    def _attribute(self, node: nodes.Attribute) -> Guess:
        base = node.value
        if type(base) is nodes.Call and nodes.dotted(base.func) == "super":
            return self._inherited(node.name)
        holder = self.evaluate(base)
        self._note(holder, "attribute", node, detail=node.name)
        if (path := nodes.dotted(node)) and path in self.state:
            return self.state[path]
        value = self._operations.attribute(holder, node.name)
        if type(base) is nodes.Name and base.id == self.receiver and node.name != "__class__":
            is_method = any(member.kind == "function" for member in value.union)
            if value.origin != "declared" and not value.about and not is_method:
                return value.standing_for(About(f".{node.name}"))
        return value

    def _inherited(self, name: str) -> Guess:
        own = self.state.get(self.receiver, MISSING).union[0]
        found = self._context.catalog.find(own.arg(0)[0] if own.is_a(TYPE) else own, name, skips_own=True)
        return self._operations.member(found, own, name) if found else MISSING

    def _subscript(self, node: nodes.Subscript) -> Guess:
        holder, index = self.evaluate(node.value), self.argument(node.index)
        is_slice, catalog = type(node.index) is nodes.Slice, self._context.catalog
        if holder.about:
            self._note(
                holder, "indexed", node, detail="slice" if is_slice else terms.shown(index.guess.union)
            )
        if len(holder.union) == 1 and holder.union[0].is_a(TYPE):
            inner = catalog.classes(holder.union[0].arg(0))
            if len(inner) == 1 and inner[0].kind == "class" and catalog.shape(inner[0]).variables:
                return Guess((TYPE.of(declared.read(self._ctx.db, self._ctx.definition, node)),), 1, "made")
        self._context.expect(holder, "__getitem__", (index,), node)
        return self._operations.index(holder, index).standing_for(
            holder.about if is_slice else item_of(holder)
        )

    def _slice(self, node: nodes.Slice) -> Guess:
        for part in filter(None, (node.lower, node.upper, node.step)):
            self._note(self.evaluate(part), "counted", node, _LITERALS[int], "slice")
        return _LITERALS[slice]

    def _call(self, node: nodes.Call) -> Guess:
        func, callee = node.func, self.evaluate(node.func)
        arguments = tuple(
            [self.argument(arg.value, at, arg.keyword, arg.star) for at, arg in enumerate(node.args)]
        )
        for given in arguments:
            if given.is_asking:
                self._note(
                    given.guess, "spread" if given.star else "argument", node, detail=given.star or node.name
                )
        self._note(callee, "called", node)
        if len(callee.union) == 1 and (known := self._well_known(node, callee.union[0], arguments)):
            return known
        method = func.name if type(func) is nodes.Attribute else ""
        outcome = self._operations.call_outcome(callee, method, arguments)
        if arguments:
            self._context.note_call(node, callee, arguments, outcome)
        if type(func) is nodes.Attribute and type(func.value) is nodes.Name:
            self._grow(func.value.id, method, [given.guess for given in arguments])
        return outcome.result

    def _well_known(self, node: nodes.Call, callee: Type, arguments: tuple[Argument, ...]) -> Guess | None:
        """The calls whose meaning no signature states."""
        ctx, name = self._ctx, callee[:2]
        if name == ("cast", "typing") and len(arguments) == 2:
            return Guess(declared.read(ctx.db, ctx.definition, node.args[0].value), 1, "declared")
        if name == ("isinstance", "builtins") and len(arguments) == 2:
            is_required = any(
                node is (clause.test if clause.form == "assert" else getattr(clause.test, "operand", None))
                for clause in ctx.scope.clauses
            )
            classes = self._operations.instances(arguments[1].guess)
            self._note(arguments[0].guess, "required" if is_required else "tested", node, classes)
            return Guess((BOOL,), 1, "library")
        is_type = name == TYPE[:2] and callee.arg(0) == (TYPE,) and len(arguments) == 1
        if is_type and (own := arguments[0].guess).origin == "self":
            return own.giving((TYPE.of(own.union),))
        return None

    def _grow(self, name: str, method: str, given: list[Guess]) -> None:
        """A container that this function builds holds whatever it is given."""
        if not (own := self.state.get(name)) or own.origin != "built":
            return
        if method in _ADDING:
            self.add_items(name, given[-2 if method == "setdefault" else -1 :])
        elif method in ("extend", "update"):
            source = given[0] if len(given) == 1 else MISSING
            items = [self._operations.item(source)]
            if any(len(cls.args) == 2 for cls in own.union):
                items.append(self._operations.index(source, Argument(items[0])))
            self.add_items(name, items)

    def add_items(self, name: str, items: list[Guess]) -> None:
        own = self.state.get(name)
        if items and own and own.origin == "built" and [len(cls.args) for cls in own.union] == [len(items)]:
            self.state = {**self.state, name: join(own, container(own.union[0].bare, *items))}

    def _binary(self, node: nodes.BinOp) -> Guess:
        return self._operations.binary(node.op, *self.operands(node, node.op, node.left, node.right))

    def operands(self, node: nodes.Node, op: str, first: nodes.Expr, second: nodes.Expr) -> list[Argument]:
        left, right = self.argument(first), self.argument(second)
        # What is taken from 1 is a fraction.
        other = left.guess.giving((FLOAT,)) if op == "-" and left.constant == 1 else left.guess
        self._note(left.guess, "left operand", node, right.guess.standing_for(None), op)
        self._note(right.guess, "right operand", node, other.standing_for(None), op)
        if not (NUMBERS.issuperset(left.guess.union) or left.guess.union in ((STR,), (BYTES,))):
            self._context.expect(left.guess, f"__{BINARY_METHODS[op]}__", (right,), node)
        return [left, right]

    def _unary(self, node: nodes.UnaryOp) -> Guess:
        operand = self.evaluate(node.operand)
        if node.op == "not":
            self._note(operand, "truth", node)
            return _TRUTH
        self._note(operand, "counted", node, _LITERALS[int], "sign")
        return self._operations.unary(node.op, operand)

    def _compare(self, node: nodes.Compare) -> Guess:
        values, note = [self.evaluate(operand) for operand in node.operands], self._note
        for op, left, right in zip(node.ops, values, values[1:], strict=False):
            if not left.about and not right.about:
                continue
            if right.union == (NONE,) and not right.about:
                guards = (clause.test for clause in self._ctx.scope.clauses if clause.form == "guard")
                note(left, "none", node, detail="guard" if node in guards else "")
            elif op.endswith("in"):
                note(right, "searched", node)
                note(left, "among", node, self._operations.item(right))
                note(right.standing_for(item_of(right)), "among", node, left)
            else:
                detail = "order" if op[0] in "<>" else op
                note(left, "compared", node, right, detail)
                note(right, "compared", node, left, detail)
        # Arrays and query builders overload the other operators.
        is_plain = all(op[0] in "in" for op in node.ops) or all(map(_is_builtin, values))
        return _TRUTH if is_plain else _TRUTH.doubted(LIKELY)

    def _logical(self, node: nodes.BoolOp) -> Guess:
        last, *rest = operands(node)
        value, before = self.evaluate(last), self.state
        for operand in rest:
            self._note(value, "truth", node)
            self.state = self.assume(last, node.op == "and", self.state)
            right, last = self.evaluate(operand), operand
            if node.op == "or":
                self._note(value, "fallback", node, right)
                value = join(self._operations.present(value), right)
            else:
                value = self._operations.conjunction(value, right)
        self._resume(before, node)
        return value

    def _conditional(self, node: nodes.IfExp) -> Guess:
        self._note(self.evaluate(node.test), "truth", node.test)
        values = []
        for branch, outcome in ((node.body, True), (node.orelse, False)):
            before = self.state
            self.state = self.assume(node.test, outcome, before)
            values.append(self.evaluate(branch))
            self._resume(before, branch)
        for value, other in (values, values[::-1]):
            if other.union != (NONE,):
                self._note(value, "fallback", node, other)
        return join(*values)

    def _display(self, node: nodes.Display) -> Guess:
        items = [
            self._context.item(self.evaluate(item.value), item)
            if type(item) is nodes.Starred
            else self.evaluate(item)
            for item in node.items
        ]
        if node.kind != "tuple":
            return container(Type(node.kind), join_all(items))
        is_row = 0 < len(items) <= _LONGEST_ROW and nodes.Starred not in map(type, node.items)
        return container(TUPLE, *items) if is_row else container(TUPLE, join_all(items), Guess((ELLIPSIS,)))

    def _dict(self, node: nodes.Dict) -> Guess:
        keys, values = [], []
        for pair in node.pairs:
            key, value = self.evaluate(pair.key), self.evaluate(pair.value)
            if pair.key is None:
                self._note(value, "spread", pair, detail="**")
                key, value = (self._operations.mapping_part(value, position) for position in (0, 1))
            keys.append(key)
            values.append(value)
        return container(DICT, join_all(keys), join_all(values))

    def _comprehension(self, node: nodes.Comprehension) -> Guess:
        before = self.state
        for loop in node.loops:
            self.unpack(loop.target, self._context.item(self.evaluate(loop.iter), loop))
            for test in loop.tests:
                self._note(self.evaluate(test), "truth", test)
                self.state = self.assume(test, True, self.state)
        parts = [self.evaluate(part) for part in (node.key, node.value) if part]
        self._resume(before, node)
        if node.kind == "generator":
            return container(terms.GENERATOR, *parts, NOTHING, NOTHING)
        return container(Type(node.kind), *parts)

    def _lambda(self, node: nodes.Lambda) -> Guess:
        before = self.state
        self.state = {**before, **{param.name: MISSING for param in node.params}}
        result = self.evaluate(node.body)
        self.state = before
        return self._operations.function(result, len(node.params))

    def _await(self, node: nodes.Await) -> Guess:
        value = self.evaluate(node.value)
        self._note(value, "awaited", node)
        result = self._operations.awaited(value)
        return result if type(node.value) is nodes.Call else result.standing_for(None)

    def _yield(self, node: nodes.Yield) -> Guess:
        value = self.evaluate(node.value)
        self.yields[node] = self._context.item(value, node) if node.delegates else value
        return MISSING

    def _walrus(self, node: nodes.NamedExpr) -> Guess:
        self.unpack(node.target, value := self.evaluate(node.value))
        return value


def _constant(node: nodes.Expr) -> int | str | None:
    if type(node) is nodes.Str:
        return None if node.is_bytes else node.value
    if type(node) is nodes.UnaryOp and node.op == "-":
        return -number if isinstance(number := _constant(node.operand), int) else None
    return node.value if type(node) is nodes.Constant and isinstance(node.value, int) else None


def _is_builtin(value: Guess) -> bool:
    return value.confidence == 1 and all(cls.home == "builtins" or cls == NONE for cls in value.union)


_METHODS: dict[type, Callable[[Evaluator, Any], Guess]] = {
    nodes.Constant: Evaluator._constant,
    nodes.Str: Evaluator._string,
    nodes.Name: Evaluator._name,
    nodes.Attribute: Evaluator._attribute,
    nodes.Subscript: Evaluator._subscript,
    nodes.Slice: Evaluator._slice,
    nodes.Call: Evaluator._call,
    nodes.BinOp: Evaluator._binary,
    nodes.UnaryOp: Evaluator._unary,
    nodes.Compare: Evaluator._compare,
    nodes.BoolOp: Evaluator._logical,
    nodes.IfExp: Evaluator._conditional,
    nodes.Display: Evaluator._display,
    nodes.Dict: Evaluator._dict,
    nodes.Comprehension: Evaluator._comprehension,
    nodes.Lambda: Evaluator._lambda,
    nodes.Await: Evaluator._await,
    nodes.Yield: Evaluator._yield,
    nodes.NamedExpr: Evaluator._walrus,
}
