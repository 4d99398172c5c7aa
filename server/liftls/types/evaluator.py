"""The types of expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from liftls.semantic.constants import evaluate
from liftls.syntax import nodes
from liftls.types import declared, operators, terms
from liftls.types.calling import Outcome
from liftls.types.context import Scene, item_of
from liftls.types.guesses import MISSING, NOTHING, About, Argument, Called, Guess, either
from liftls.types.narrowing import State, narrowed, present
from liftls.types.terms import BYTES, DICT, ELLIPSIS, INT, NONE, STR, TUPLE, TYPE, UNSEEN, Type

# The rest of a table adds time, and hardly ever a type.
_MOST_ITEMS = 40


class Typer:
    """`state` is that of the place being typed; an assignment replaces it."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.state: State = {}
        self.seen: dict[nodes.Node, Guess] = {}
        self.yields: dict[nodes.Yield, Guess] = {}
        self.assigned: dict[tuple[str, nodes.Node], Guess] = {}
        receiver = scene.ctx.receiver
        self.receiver = receiver.name if receiver else None

    def type_of(self, node: nodes.Expr | None) -> Guess:
        if node is None:
            return NOTHING
        method = _METHODS.get(type(node))
        self.seen[node] = found = method(self, node) if method else MISSING
        return found

    def assuming(self, test: nodes.Expr, holds: bool, node: nodes.Expr) -> Guess:
        before = self.state
        self.state = inside = narrowed(self.scene, self.seen, test, holds, before)
        found = self.type_of(node)
        self._resume(before, [name for name, one in self.state.items() if inside.get(name) is not one])
        return found

    def _resume(self, before: State, assigned: Iterable[str]) -> None:
        """Go on after an expression that may not have been evaluated."""
        now = {name: self.state[name] for name in assigned if name in self.state}
        joined = {name: either((before.get(name, one), one)) for name, one in now.items()}
        self.state = {**before, **joined} if joined else before

    def bind(self, name: str, node: nodes.Node, value: Guess) -> None:
        self.assigned[name, node] = value
        # The state is copied at each step, so it has no place for a variable that is never read.
        scope = self.scene.ctx.scope
        if name.partition(".")[0] not in scope.uses and len(scope.bindings.get(name, ())) == 1:
            return
        kept = self.state
        if name in self._holders:
            kept = {key: known for key, known in kept.items() if not key.startswith(f"{name}.")}
        self.state = {**kept, name: value}

    @cached_property
    def _holders(self) -> set[str | None]:
        """The dotted names whose attributes may be in the state."""
        return {
            nodes.dotted(node.value) for node in self.scene.ctx.scope.nodes if type(node) is nodes.Attribute
        }

    def unpack(
        self, target: nodes.Expr, value: Guess, assign: Callable[[nodes.Expr, Guess], None] | None = None
    ) -> None:
        if isinstance(target, nodes.Display):
            count = len(target.items)
            self.scene.note(value, "unpacked", target)
            rows = [
                self.scene.catalog.as_base(one, TUPLE)
                for one in self.scene.catalog.classes(value.union)
                if one != NONE
            ]
            is_even = rows and all(
                one and len(one.args) == count and (ELLIPSIS,) not in one.args for one in rows
            )
            item = MISSING if is_even else self.scene.item(value._replace(about=None), target)
            for n, one in enumerate(target.items):
                part = value.giving(terms.join_all(row.args[n] for row in rows if row)) if is_even else item
                self.unpack(one, part, assign)
        elif isinstance(target, nodes.Starred):
            self.unpack(target.value, value.giving((terms.LIST.of(value.union),)), assign)
        elif assign:
            assign(target, value)
        elif isinstance(target, nodes.Name):
            self.bind(target.id, target, value)

    def _const(self, node: nodes.Constant) -> Guess:
        if node.value is None or node.value is ...:
            return NOTHING if node.value is None else MISSING
        return Guess((Type(type(node.value).__name__),))

    def _str(self, node: nodes.Str) -> Guess:
        for token in node.tokens if node.value is None else ():
            for field in (one for one in token.parts if isinstance(one, nodes.FormattedValue)):
                self.scene.note(self.type_of(field.value), "formatted", node, detail=field.conversion)
        return MISSING if node.is_template else Guess((BYTES if node.is_bytes else STR,))

    def _name(self, node: nodes.Name) -> Guess:
        return self.state.get(node.id) or self.scene.outer(node.id)

    def _attr(self, node: nodes.Attribute) -> Guess:
        scene = self.scene
        if isinstance(node.value, nodes.Call) and nodes.dotted(node.value.func) == "super":
            return self._inherited(node.name)
        holder = self.type_of(node.value)
        scene.note(holder, "attribute", node, detail=node.name)
        if (name := nodes.dotted(node)) and name in self.state:
            return self.state[name]
        found = scene.attribute(holder, node.name)
        if node.name == "__class__":
            return found._replace(origin=holder.origin)
        is_field = name == f"{self.receiver}.{node.name}" and found.origin != "declared" and not found.about
        return found._replace(about=About(f".{node.name}")) if is_field and not _is_method(found) else found

    def _inherited(self, name: str) -> Guess:
        own = self.state.get(self.receiver or "", MISSING).union[0]
        found = self.scene.catalog.find(own.arg(0)[0] if own.is_a(TYPE) else own, name, skips_own=True)
        return self.scene.member(found, own, name) if found else MISSING

    def argument(self, node: nodes.Expr) -> Argument:
        return Argument(None, "", self.type_of(node), node)

    def _index(self, node: nodes.Subscript) -> Guess:
        scene, holder, index = self.scene, self.type_of(node.value), self.argument(node.index)
        is_slice = isinstance(node.index, nodes.Slice)
        scene.note(holder, "indexed", node, detail="slice" if is_slice else terms.shown(index.guess.union))
        classes = terms.without(scene.catalog.classes(holder.union), NONE)
        if len(classes) == 1 and classes[0].is_a(TYPE):
            inner = scene.catalog.classes(classes[0].arg(0))
            is_generic = (
                len(inner) == 1 and inner[0].kind == "class" and scene.catalog.shape(inner[0]).variables
            )
            written = declared.read(scene.ctx.db, scene.ctx.definition, node) if is_generic else UNSEEN
            return Guess((TYPE.of(written),), 1, "made") if is_generic else MISSING
        row = scene.catalog.as_base(classes[0], TUPLE) if len(classes) == 1 else None
        at = evaluate(node.index) if row and (ELLIPSIS,) not in row.args else None
        if row and isinstance(at, int) and -len(row.args) <= at < len(row.args):
            return holder.giving(row.args[at])
        found = scene.special(holder, "__getitem__", node, [index])
        return found._replace(about=holder.about if is_slice else item_of(holder))

    def _slice(self, node: nodes.Slice) -> Guess:
        for part in filter(None, (node.lower, node.upper, node.step)):
            self.scene.note(self.type_of(part), "counted", node, Guess((INT,)), "slice")
        return Guess((Type("slice"),))

    def _call(self, node: nodes.Call) -> Guess:
        scene, callee = self.scene, self.type_of(node.func)
        arguments = tuple(
            Argument(one.keyword, one.star, self.type_of(one.value), one.value) for one in node.args
        )
        for one in arguments:
            scene.note(one.guess, "spread" if one.star else "argument", node, detail=one.star or node.name)
        scene.note(callee, "called", node)
        functions = terms.without(scene.catalog.classes(callee.union), NONE)
        if len(functions) == 1 and (known := self._well_known(node, functions[0], arguments)):
            return known
        outcomes = [scene.caller.call(one, arguments) for one in functions] or [Outcome(MISSING)]
        first = next((one for one in outcomes if one.key or one.expected), outcomes[0])
        scene.expect(
            first._replace(expected=[(a, w.doubted(callee.confidence)) for a, w in first.expected]),
            node,
            node.name,
        )
        is_loose = isinstance(node.func, nodes.Attribute) and terms.is_vague(callee.union)
        if first.key or is_loose:
            scene.calls[node] = Called(node.name, first.key, arguments, first.is_bound or is_loose)
        result = either(one.result for one in outcomes).doubted(callee.confidence)
        if isinstance(node.func, nodes.Attribute):
            self._grow(node.func, arguments)
            if is_loose and (guessed := self._by_method_name(node.name, arguments)):
                return guessed
        return (
            result._replace(origin="self") if callee.origin == "self" and result.origin == "made" else result
        )

    def _by_method_name(self, name: str, arguments: tuple[Argument, ...]) -> Guess | None:
        """On an unknown object, a method that only text has among the builtins gives what it gives there."""
        catalog = self.scene.catalog
        if catalog.find(terms.LIST, name) or catalog.find(DICT, name):
            return None
        has_bytes = any(one.guess.union == (BYTES,) for one in arguments) or name in ("decode", "hex")
        outcome = self.scene.caller.named(BYTES if has_bytes else STR, name, arguments)
        return outcome and Guess(outcome.result.union, 0.8, "guessed")

    def _well_known(self, node: nodes.Call, callee: Type, arguments: tuple[Argument, ...]) -> Guess | None:
        """The calls whose meaning no signature states."""
        scene, values = self.scene, [one.guess for one in arguments]
        if callee[:2] == ("cast", "typing") and len(values) == 2:
            return Guess(declared.read(scene.ctx.db, scene.ctx.definition, arguments[0].node), 1, "declared")
        if callee[:2] == ("isinstance", "builtins") and len(values) == 2:
            is_required = any(
                one.test is (node if one.form == "assert" else scene.ctx.scope.parents.get(node))
                for one in scene.ctx.scope.clauses
                if one.form == "assert" or isinstance(one.test, nodes.UnaryOp)
            )
            classes = Guess(scene.instances(values[1]), 1, "made")
            scene.note(values[0], "required" if is_required else "tested", node, classes)
            return Guess((terms.BOOL,), 1, "library")
        if callee.is_a(TYPE) and callee.arg(0) == (TYPE,) and len(values) == 1 and values[0].origin == "self":
            return values[0].giving((TYPE.of(values[0].union),))
        return None

    def _grow(self, method: nodes.Attribute, arguments: tuple[Argument, ...]) -> None:
        """A container that this function builds holds whatever it is given."""
        name = method.value.id if isinstance(method.value, nodes.Name) else ""
        if method.name in ("append", "appendleft", "add", "insert", "setdefault") and arguments:
            self.add_items(
                name, [one.guess for one in arguments[-2 if method.name == "setdefault" else -1 :]]
            )
        elif method.name in ("extend", "update") and name in self.state:
            given = arguments[0].guess._replace(about=None) if len(arguments) == 1 else MISSING
            items = [self.scene.item(given, method)]
            if any(len(one.args) == 2 for one in self.state[name].union):
                items.append(
                    self.scene.special(given, "__getitem__", method, [Argument(None, "", items[0], method)])
                )
            self.add_items(name, items)

    def add_items(self, name: str, items: list[Guess]) -> None:
        own = self.state.get(name)
        if items and own and own.origin == "built" and [len(one.args) for one in own.union] == [len(items)]:
            grown = own.union[0].of(*map(terms.join, own.union[0].args, (one.union for one in items)))
            confidence = min(own.confidence, *(one.confidence for one in items))
            self.state = {**self.state, name: Guess((grown,), confidence, "built")}

    def _binary(self, node: nodes.BinOp) -> Guess:
        return operators.binary(
            self.scene, node, node.op, self.argument(node.left), self.argument(node.right)
        )

    def _unary(self, node: nodes.UnaryOp) -> Guess:
        return operators.unary(self.scene, node, self.type_of(node.operand))

    def _compare(self, node: nodes.Compare) -> Guess:
        return operators.compared(self.scene, node, [self.type_of(one) for one in node.operands])

    def _logical(self, node: nodes.BoolOp) -> Guess:
        left = self.type_of(node.left)
        self.scene.note(left, "truth", node)
        right = self.assuming(node.left, node.op == "and", node.right)
        if node.op == "or":
            self.scene.note(left, "fallback", node, right)
            return either((present(self.scene, left), right))
        is_same = terms.without(left.union, NONE) == right.union
        falsy = (
            left.union
            if is_same or left.union == (terms.BOOL,)
            else tuple(one for one in left.union if one in (NONE, terms.UNKNOWN))
        )
        return (
            either((left.giving(falsy), right))
            .doubted(1 if falsy == left.union else 0.8)
            ._replace(about=None)
        )

    def _choice(self, node: nodes.IfExp) -> Guess:
        self.scene.note(self.type_of(node.test), "truth", node.test)
        first, second = (
            self.assuming(node.test, True, node.body),
            self.assuming(node.test, False, node.orelse),
        )
        for one, other in ((first, second), (second, first)):
            if other.union != (NONE,):
                self.scene.note(one, "fallback", node, other)
        return either((first, second))

    def _items(self, items: tuple[nodes.Expr, ...]) -> list[Guess]:
        found = [
            self.scene.item(self.type_of(one.value), one)
            if isinstance(one, nodes.Starred)
            else self.type_of(one)
            for one in items[:_MOST_ITEMS]
        ]
        return [one.doubted(0.95) for one in found] if len(items) > _MOST_ITEMS else found

    def _display(self, node: nodes.Display) -> Guess:
        items = self._items(node.items)
        pooled = either(items)
        if node.kind != "tuple":
            return pooled.giving((Type(node.kind).of(pooled.union),), "built")
        is_open = not 0 < len(items) <= 8 or any(isinstance(one, nodes.Starred) for one in node.items)
        row = TUPLE.of(pooled.union, (ELLIPSIS,)) if is_open else TUPLE.of(*(one.union for one in items))
        return pooled.giving((row,), "built")

    def _dict(self, node: nodes.Dict) -> Guess:
        keys, values = [], []
        for pair in node.pairs[:_MOST_ITEMS]:
            key, value = self.type_of(pair.key), self.type_of(pair.value)
            if pair.key is None:
                self.scene.note(value, "spread", pair, detail="**")
                mapping = self.scene.catalog.as_base(value.union[0], terms.MAPPING) if value.union else None
                key, value = (value.giving(mapping.arg(n) if mapping else UNSEEN) for n in (0, 1))
            keys.append(key)
            values.append(value)
        return _container(DICT, either(keys), either(values)).doubted(
            1 if len(node.pairs) <= _MOST_ITEMS else 0.95
        )

    def _comprehension(self, node: nodes.Comprehension) -> Guess:
        before = self.state
        for loop in node.loops:
            self.unpack(loop.target, self.scene.item(self.type_of(loop.iter), loop))
            for test in loop.tests:
                self.scene.note(self.type_of(test), "truth", test)
                self.state = narrowed(self.scene, self.seen, test, True, self.state)
        parts = [self.type_of(one) for one in (node.key, node.value) if one]
        self._resume(
            before,
            [nodes.dotted(one.target) or "" for one in nodes.walk(node) if type(one) is nodes.NamedExpr],
        )
        if node.kind == "generator":
            return _container(terms.GENERATOR, *parts, NOTHING, NOTHING)
        return _container(Type(node.kind), *parts)

    def _lambda(self, node: nodes.Lambda) -> Guess:
        before = self.state
        self.state = {**before, **{one.name: MISSING for one in node.params}}
        result = self.type_of(node.body)
        self.state = before
        return result.giving(
            (terms.CALLABLE.of((terms.PARAMETERS.of(*[UNSEEN] * len(node.params)),), result.union),)
        )

    def _await(self, node: nodes.Await) -> Guess:
        value = self.type_of(node.value)
        self.scene.note(value, "awaited", node)
        found = self.scene.awaited(value)
        return found if isinstance(node.value, nodes.Call) else found._replace(about=None)

    def _yield(self, node: nodes.Yield) -> Guess:
        value = self.type_of(node.value)
        self.yields[node] = self.scene.item(value, node) if node.delegates else value
        return MISSING

    def _walrus(self, node: nodes.NamedExpr) -> Guess:
        self.unpack(node.target, value := self.type_of(node.value))
        return value


def _container(cls: Type, *parts: Guess) -> Guess:
    return Guess((cls.of(*(one.union for one in parts)),), min(one.confidence for one in parts), "built")


def _is_method(value: Guess) -> bool:
    return any(one.kind == "function" for one in value.union)


_METHODS: dict[type, Callable[[Typer, Any], Guess]] = {
    nodes.Constant: Typer._const,
    nodes.Str: Typer._str,
    nodes.Name: Typer._name,
    nodes.Attribute: Typer._attr,
    nodes.Subscript: Typer._index,
    nodes.Slice: Typer._slice,
    nodes.Call: Typer._call,
    nodes.BinOp: Typer._binary,
    nodes.UnaryOp: Typer._unary,
    nodes.Compare: Typer._compare,
    nodes.BoolOp: Typer._logical,
    nodes.IfExp: Typer._choice,
    nodes.Display: Typer._display,
    nodes.Dict: Typer._dict,
    nodes.Comprehension: Typer._comprehension,
    nodes.Lambda: Typer._lambda,
    nodes.Await: Typer._await,
    nodes.Yield: Typer._yield,
    nodes.NamedExpr: Typer._walrus,
}
