"""Walk one definition's statements in order, keeping a `Value` for each variable."""

from __future__ import annotations

from liftls.analyses.taint.domain import aliases, containers
from liftls.analyses.taint.domain.facts import EVERYWHERE
from liftls.analyses.taint.domain.guarded import Guard, sanitised
from liftls.analyses.taint.domain.splicing import Part
from liftls.analyses.taint.domain.taints import is_attribute
from liftls.analyses.taint.domain.values import (
    CLEAN,
    DICT,
    LIST,
    TUPLE,
    Identity,
    Value,
    Variables,
    join,
    literal,
    sequence,
    widen,
)
from liftls.analyses.taint.tracking.expressions import Evaluator
from liftls.flow.dataflow import bound_names
from liftls.plain import replace
from liftls.semantic.constants import UNKNOWN, compare
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes


class Walker(Evaluator):
    def __init__(self, ctx: FunctionContext) -> None:
        super().__init__(ctx)
        # All that each variable or attribute was ever given, if it `keeps_stores`.
        self.stores: dict[str, Value] = {}
        self.keeps_stores = True
        # The values of the outer names whose objects have an alias here.
        self._aliased: Variables = {}

    def stored(
        self, target: nodes.Attribute | nodes.Subscript, receiver: Value, key: Value, value: Value
    ) -> None:
        """Called for each assignment to an attribute or an element."""

    def returned(self, node: nodes.Return, value: Value, state: Variables) -> None:
        """Called for each `return`."""

    def raised(self, node: nodes.Raise, state: Variables) -> None:
        """Called for each `raise`."""

    def caught(self, handler: nodes.ExceptHandler, state: Variables) -> Value:
        raise NotImplementedError

    def define(self, node: nodes.FunctionDef, state: Variables) -> None:
        """Called for each nested function."""

    def learn(self, test: nodes.Expr, holds: bool, state: Variables) -> Variables:
        raise NotImplementedError

    def join(self, a: Variables, b: Variables) -> Variables:
        joined = {name: value for name, value in (b | a).items() if name[0] != "!"}
        for name, value in a.items():
            if (other := b.get(name, value)) is not value and name[0] != "!":
                joined[name] = join(value, other)
            elif name[0] == "!" and name in b:
                joined[name] = replace(value, marks=value.marks & other.marks)
        return joined

    def widen(self, old: Variables, new: Variables) -> Variables:
        return {
            name: widen(old.get(name, value), value) if name[0] != "!" else value
            for name, value in new.items()
        }

    def step(self, node: nodes.Node, state: Variables) -> Variables:
        state = dict(state)
        match node:
            case nodes.Assign(value=nodes.Expr() as source):
                value = self.shared(source, self.value(source, state))
                for target in node.targets:
                    self.assign(target, value, state)
            case nodes.AugAssign():
                before, value = self.value(node.target, state), self.value(node.value, state)
                after = self.operation(node, Part(before, node.target), Part(value, node.value), state)
                if LIST in (before.kind, value.kind) or before.kind == DICT:  # These grow in place.
                    self.mutate(node.target, after, state)
                else:
                    self.assign(node.target, after, state)
            case nodes.WithItem():
                self.seen[node.value] = value = self.shared(node.value, self.value(node.value, state))
                state[f"?{node.start}"] = value
                entered = self.run_implicit(node, state)
                if node.target:
                    self.assign(node.target, entered or value, state)
            case nodes.FunctionDef():
                self.define(node, state)
            case nodes.Return():
                value = (
                    self.shared(node.value, self.value(node.value, state)) if node.value else literal(None)
                )
                self.returned(node, value, state)
            case nodes.Delete(target=nodes.Subscript() as target):
                receiver, key = self.value(target.value, state), self.value(target.index, state)
                if self.run_implicit(target, state) is None:
                    self.mutate(target.value, containers.without(receiver, containers.key_of(key)), state)
            case nodes.Delete(target=nodes.Attribute() as target):
                self.value(target, state)
            case nodes.Expr():
                self.value(node, state)
            case nodes.ExprStmt():
                self.value(node.value, state)
            case nodes.Raise():
                for part in nodes.children(node):
                    self.value(part, state)
                self.raised(node, state)
        return state

    def enter(
        self, node: nodes.For | nodes.MatchCase | nodes.ExceptHandler, state: Variables
    ) -> Variables | None:
        state = dict(state)
        if isinstance(node, nodes.For):
            self.iterate(node, state)
        elif isinstance(node, nodes.MatchCase):
            subject = self._subject(node)
            if self._matches(node.pattern, subject, state) is False:
                return None
            self._capture(node.pattern, subject, state)
            parts = (part for part in nodes.walk(node.pattern) if isinstance(part, nodes.Pattern))
            if all(part.kind in ("value", "or") for part in parts):
                return sanitised(state, Guard(subject, frozenset([EVERYWHERE])))
        elif node.name:
            state[node.name] = self.caught(node, state)
        return state

    def always_matches(self, case: nodes.MatchCase, state: Variables) -> bool:
        return self._matches(case.pattern, self._subject(case), dict(state)) is True

    def _subject(self, case: nodes.MatchCase) -> Value:
        match = self.ctx.scope.parents[case]
        assert isinstance(match, nodes.Match)
        return self.seen[match.subject]

    def _matches(self, pattern: nodes.Pattern, subject: Value, state: Variables) -> bool | None:
        if pattern.kind == "value" and pattern.value:
            found = compare(subject.constant, "==", self.value(pattern.value, state).constant)
            return None if found is UNKNOWN else bool(found)
        if pattern.kind not in ("or", "capture"):
            return None
        options = [self._matches(part, subject, state) for part in pattern.parts] or [True]
        return True if True in options else None if None in options else False

    def _capture(self, pattern: nodes.Pattern, value: Value, state: Variables) -> None:
        is_plain = pattern.kind == "sequence" and all(part.kind != "star" for part in pattern.parts)
        if is_plain:
            for index, part in enumerate(pattern.parts):
                self._capture(part, value.at(index), state)
        else:
            state.update(
                dict.fromkeys(bound_names(pattern), value if pattern.kind == "capture" else value.flat())
            )

    def assume(self, test: nodes.Expr, holds: bool, state: Variables) -> Variables | None:
        constant = self.seen[test].constant
        if constant is not UNKNOWN:
            return state if bool(constant) == holds else None
        return self.learn(test, holds, state)

    def iterate(self, loop: nodes.For | nodes.Loop, state: Variables) -> None:
        if isinstance(loop, nodes.Loop):
            self.value(loop.iter, state)
        own = self.run_implicit(loop, state)
        self.assign(loop.target, own.flat() if own else self._item(loop.iter), state)

    def _item(self, source: nodes.Expr) -> Value:
        """What a loop over an expression gets."""
        if isinstance(source, nodes.Call):
            given = [arg.value for arg in source.args if not arg.keyword]
            if nodes.dotted(source.func) in ("enumerate", "zip"):
                items = list(map(self._item, given))
                return sequence([CLEAN, *items[:1]] if source.name == "enumerate" else items, TUPLE)
            if nodes.dotted(source.func) in ("reversed", "sorted", "list", "iter") and given:
                return self._item(given[0])
            if source.name in ("items", "values") and isinstance(source.func, nodes.Attribute) and not given:
                table = self.seen[source.func.value]
                value = self._within(source.func.value, table.any_element())
                keys = table.any_element(with_entries=False)
                return sequence([keys, value], TUPLE) if source.name == "items" else value
        return self._within(source, self.seen[source].any_element(with_entries=False))

    def _within(self, container: nodes.Expr, item: Value) -> Value:
        objects = aliases.parts_of(self.objects_of(container), UNKNOWN) if item.constant is UNKNOWN else None
        return replace(item, objects=item.objects | objects) if objects else item

    def assign(self, target: nodes.Expr, value: Value, state: Variables) -> None:
        match target:
            case nodes.Name():
                if not value.objects and value.constant is UNKNOWN:
                    value = replace(value, objects=frozenset([(target.start,)]))
                state[target.id] = value
                self._note(target.id, value)
            case nodes.Display():
                stars = [at for at, part in enumerate(target.items) if isinstance(part, nodes.Starred)]
                for at, part in enumerate(target.items):
                    from_end = at - len(target.items) if stars and at > stars[0] else at
                    self.assign(part, value.at(UNKNOWN if at in stars else from_end), state)
            case nodes.Starred():
                self.assign(target.value, containers.elements(value), state)
            case nodes.Attribute() | nodes.Subscript():
                receiver = self.value(target.value, state)
                is_item = isinstance(target, nodes.Subscript)
                key = (
                    self.value(target.index, state)
                    if isinstance(target, nodes.Subscript)
                    else literal(f".{target.name}")
                )
                self.stored(target, receiver, key, value)
                # A container's own `__setitem__` may hand the item to a base class that we cannot see.
                if self.run_implicit(target, state, value) is None or is_item:
                    changed = (
                        self.value(target.value, state)
                        if is_item and isinstance(target.value, nodes.Name)
                        else receiver
                    )
                    changed = changed.with_entry(containers.key_of(key), value)
                    self.mutate(target.value, changed.grown(key) if key.taints else changed, state)
                if name := nodes.dotted(target):
                    self._note(name, value)

    def shared(self, node: nodes.Expr, value: Value) -> Value:
        if value.constant is not UNKNOWN:
            return value
        objects = self.objects_of(node) or frozenset([(node.start,)])
        return value if objects == value.objects else replace(value, objects=objects)

    def objects_of(self, node: nodes.Expr) -> frozenset[Identity]:
        """The objects that an expression may just have given, as far as they have other names."""
        value = self.seen.get(node)
        if value is None:
            return frozenset()
        match node:
            case nodes.IfExp() | nodes.BoolOp():
                arms = (node.body, node.orelse) if isinstance(node, nodes.IfExp) else (node.left, node.right)
                return value.objects.union(*map(self.objects_of, arms))
            case nodes.Call(name="get" | "setdefault", func=nodes.Attribute(value=table), args=(key, *_)):
                at = containers.key_of(self.seen[key.value])
                return value.objects | aliases.parts_of(self.objects_of(table), at)
            case _ if value.objects or value.constant is not UNKNOWN:
                return value.objects
            case nodes.Name():
                objects = frozenset[Identity]([(node.id,)])
                self._aliased[node.id] = replace(value, objects=objects)
                return objects
            case nodes.Attribute() | nodes.Subscript() if not isinstance(
                getattr(node, "index", None), nodes.Slice
            ):
                return aliases.parts_of(self.objects_of(node.value), self._key(node))
        return frozenset()

    def _key(self, node: nodes.Attribute | nodes.Subscript) -> object:
        return (
            containers.key_of(self.seen[node.index]) if isinstance(node, nodes.Subscript) else f".{node.name}"
        )

    def mutate(self, node: nodes.Expr, value: Value, state: Variables) -> None:
        """Change the object that an expression has just given, under all of its names."""
        old, new = self.seen.get(node, CLEAN), replace(value, objects=self.objects_of(node))
        if isinstance(node, nodes.Attribute | nodes.Subscript) and node.value in self.seen:
            self.mutate(node.value, self.seen[node.value].with_entry(self._key(node), new), state)
        elif isinstance(node, nodes.Name):
            state[node.id] = new
        if name := nodes.dotted(node):
            self._note(name, new)
        self.write_aliases(old, new, state)
        self.seen[node] = new

    def write_aliases(self, old: Value, new: Value, state: Variables) -> None:
        for root, *path in new.objects:
            if isinstance(root, str) and root in self._aliased:
                state.setdefault(root, self._aliased[root])
            if isinstance(root, str) and len(path) == 1 and is_attribute(path[0]):
                self._note(f"{root}{path[0]}", new)
        for name, value in state.items() if new.objects else ():
            if (changed := aliases.after_write(value, old, new)) is not value:
                state[name] = changed
                self._note(name, changed)

    def _note(self, name: str, value: Value) -> None:
        if self.keeps_stores:
            self.stores[name] = join(self.stores.get(name, value), value)
