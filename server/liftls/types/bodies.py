"""Walk a definition's statements in order, and evaluate each value on the way. No other body is read."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import NamedTuple

from liftls.flow.dataflow import Flow, bound_names
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types import declared, terms
from liftls.types.context import Called, InferenceContext, Use
from liftls.types.evaluator import Evaluator
from liftls.types.guesses import (
    LIKELY,
    MISSING,
    NOTHING,
    About,
    Argument,
    Guess,
    Source,
    container,
    from_source,
    join,
    join_all,
)
from liftls.types.narrowing import State
from liftls.types.terms import NONE, TYPE, Union

# The confidence of a value that a loop was still changing.
_WIDENED = 0.8


class Body(NamedTuple):
    """What the walk has found. Any value in it may be deferred."""

    types: Mapping[nodes.Node, Guess]
    # What a call gives. For an `async` function that is what awaiting it gives.
    result: Guess
    returns: Mapping[nodes.Return, Guess]
    falls_through: bool
    # All that is assigned to each `.field` of `self`, and to each variable that others can read.
    assigned: Mapping[str, Guess]
    calls: tuple[Called, ...]
    # By the name in their `About`.
    uses: Mapping[str | Key, list[Use]]


class Walker(Flow[State]):
    """`swallowing` has the managers that are known to stop exceptions, beyond those whose names show it."""

    def __init__(self, ctx: FunctionContext, swallowing: Container[nodes.WithItem] = ()) -> None:
        super().__init__(ctx)
        self._known_to_swallow = swallowing
        self._context = InferenceContext(ctx)
        self._operations, self._note = self._context.operations, self._context.note
        self._evaluator = Evaluator(self._context)
        self._returns: dict[nodes.Return, Guess] = {}
        self._is_settled = True
        # Whether it calls something that, for all we know, never returns.
        self._may_exit = False
        self._declared: dict[str, Union] = {}
        is_function = isinstance(ctx.scope.node, nodes.FunctionDef)
        self._signature = declared.signature(ctx.db, ctx.key) if is_function else terms.Signature((), ())
        # A nested function may assign these at any time.
        self._shared = {name for inner in ctx.scope.nested for name in inner.outer_names}

    def walk(self) -> Body:
        scope, evaluator = self.ctx.scope, self._evaluator
        end = self.block(scope.body, self._start())
        uses: dict[str | Key, list[Use]] = {}
        for (_, _, about), use in self._context.uses.items():
            uses.setdefault(about.name, []).append(use)
        is_sure = self._is_settled and not (self._may_exit and end is not None and scope.returned)
        returns = {node: value.doubted(1 if is_sure else LIKELY) for node, value in self._returns.items()}
        result = self._result([*returns.values(), NOTHING] if end is not None else [*returns.values()])
        calls = tuple(self._context.calls.values())
        return Body(evaluator.types, result, returns, end is not None, self._assigned(end or {}), calls, uses)

    def _assigned(self, end: State) -> dict[str, Guess]:
        scope, receiver = self.ctx.scope, self._evaluator.receiver
        # No other definition can read the plain variables of most functions.
        is_closed = isinstance(scope.node, nodes.FunctionDef) and not scope.nested
        values: dict[str, list[Guess]] = {}
        for (path, _), value in self._evaluator.assigned.items():
            root, dot, field = path.partition(".")
            if dot and root == receiver:
                values.setdefault(dot + field, []).append(value)
            elif not is_closed or path in scope.outer_names:
                values.setdefault(path, []).append(value)
        # The last state also has what was added to a container after it was assigned.
        for name, value in end.items():
            if value.origin == "built" and name in values:
                values[name].append(value)
        return {name: join_all(found).standing_for(None) for name, found in values.items()}

    def _result(self, returned: list[Guess]) -> Guess:
        scope, yields = self.ctx.scope, self._evaluator.yields
        if not scope.is_generator:
            return join_all(returned or [Guess((terms.NEVER,))]).standing_for(None)
        unused = {node.value for node in scope.nodes if type(node) is nodes.ExprStmt}
        item, sent = join_all(yields.values() or [MISSING]), NOTHING if unused.issuperset(yields) else MISSING
        if getattr(scope.node, "is_async", False):
            return container(terms.ASYNC_GENERATOR, item, sent)
        return container(terms.GENERATOR, item, sent, join_all(returned or [NOTHING]))

    def _start(self) -> State:
        ctx, evaluator, state = self.ctx, self._evaluator, {}
        for param, (name, _, written, _) in zip(ctx.scope.params, self._signature.params, strict=True):
            # A default is evaluated outside the function, where no parameter hides a name.
            if param.default and nodes.names_in(param.default).isdisjoint(ctx.scope.bindings):
                evaluator.evaluate(param.default)
            if written and nodes.is_none(param.default):
                written = terms.union((*written, NONE))
            if param is ctx.receiver:
                value = self._receiver()
            elif written:
                value = Guess(written, 1, "declared")
            else:
                value = from_source(Source("parameter", ctx.key, name), About(name))
            if param.stars:
                parts = (
                    (value, Guess((terms.ELLIPSIS,))) if param.stars == "*" else (Guess((terms.STR,)), value)
                )
                whole = (terms.TUPLE if param.stars == "*" else terms.DICT).of(
                    *(part.union for part in parts)
                )
                value = Guess((whole,), 1, value.origin, value.about)
            elif written and param is not ctx.receiver:
                self._declared[name] = written
            evaluator.assigned[name, param] = state[name] = value
        return state

    def _receiver(self) -> Guess:
        """The class of a method has its own variables as its arguments."""
        ctx = self.ctx
        cls = declared.own(ctx.definition.owner or "", ctx.key.path)
        variables = self._context.catalog.shape(cls).variables
        own = (cls.of(*((variable,) for variable in variables)) if variables else cls,)
        on_class = symbols.has_decorator(ctx.definition, "classmethod") or ctx.key.name.endswith("__new__")
        return Guess((TYPE.of(own),) if on_class else own, 1, "self")

    def join(self, a: State, b: State) -> State:
        """A variable may be unbound on one path. An attribute that one lacks is looked up again."""
        joined = {name: value for name, value in b.items() if "." not in name}
        for name, value in a.items():
            if (other := b.get(name)) is not None:
                joined[name] = value if value is other else join(value, other)
            elif "." not in name:
                joined[name] = value
        return joined

    def widen(self, old: State, new: State) -> State:
        return {name: _widened(old.get(name, value), value) for name, value in new.items()}

    def swallows(self, item: nodes.WithItem) -> bool:
        return item in self._known_to_swallow or super().swallows(item)

    def assume(self, test: nodes.Expr, holds: bool, state: State) -> State:
        if holds:
            self._note(self._evaluator.types.get(test, MISSING), "truth", test)
        return self._evaluator.assume(test, holds, state)

    def enter(self, node: nodes.For | nodes.MatchCase | nodes.ExceptHandler, state: State) -> State:
        evaluator = self._evaluator
        evaluator.state = state
        if isinstance(node, nodes.For):
            item = self._context.item(evaluator.types.get(node.iter, MISSING), node.iter, node.is_async)
            self._unpack(node.target, item, node)
        elif isinstance(node, nodes.MatchCase):
            self._enter_case(node)
        elif node.name:
            evaluator.bind(node.name, node, self._operations.instances(evaluator.evaluate(node.type)))
        return evaluator.state

    def _enter_case(self, node: nodes.MatchCase) -> None:
        evaluator, pattern = self._evaluator, node.pattern
        subject = getattr(self.ctx.scope.parents[node], "subject", node)
        value = evaluator.types.get(subject, MISSING)
        if pattern.kind == "value":
            self._note(value, "compared", pattern, evaluator.evaluate(pattern.value), "==")
        elif pattern.kind == "class":
            classes = self._operations.instances(evaluator.evaluate(pattern.value))
            self._note(value, "tested", pattern, classes)
            if isinstance(subject, nodes.Name):
                evaluator.state = {**evaluator.state, subject.id: classes}
        for name in bound_names(pattern):
            evaluator.bind(name, pattern, MISSING)

    def step(self, node: nodes.Node, state: State) -> State | None:
        evaluator = self._evaluator
        evaluator.state = state
        if type(node) is nodes.Assign:
            self._assignment(node)
        elif type(node) is nodes.ExprStmt:
            value = evaluator.evaluate(node.value)
            if value.union == (terms.NEVER,):
                self._is_settled &= value.confidence == 1
                return None
            self._may_exit |= type(node.value) is nodes.Call and terms.is_vague(value.union)
        elif type(node) is nodes.Return:
            self._returns[node] = value = evaluator.evaluate(node.value)
            self._note(value, "returned", node, Guess(self._signature.returns, 1, "declared"))
        elif isinstance(node, nodes.Expr):
            evaluator.evaluate(node)
        else:
            self._other_step(node)
        return evaluator.state

    def _other_step(self, node: nodes.Node) -> None:
        evaluator, ctx = self._evaluator, self.ctx
        match node:
            case nodes.FunctionDef() | nodes.ClassDef() if node.name.id in evaluator.state:
                evaluator.bind(node.name.id, node, MISSING)
            case nodes.AugAssign():
                left, right = evaluator.operands(node, node.op, node.target, node.value)
                if left.guess.origin == "built" and node.op in "+|" and isinstance(node.target, nodes.Name):
                    evaluator.add_items(node.target.id, [self._operations.item(right.guess)])
                else:
                    result = self._operations.augmented(node.op, left, right)
                    self._store(node.target, result.standing_for(left.guess.about))
            case nodes.Raise():
                self._note(evaluator.evaluate(node.exception), "raised", node)
                evaluator.evaluate(node.cause)
            case nodes.Delete():
                evaluator.evaluate(node.target)
            case nodes.WithItem():
                self._with_item(node)
            case nodes.Import() if ctx.scope.node:
                for alias in node.aliases:
                    symbol = declared.imported(ctx.db, (ctx.key.path, alias.target))
                    evaluator.bind(alias.name, alias, self._operations.value_of(symbol))

    def _with_item(self, node: nodes.WithItem) -> None:
        scope, manager = self.ctx.scope, self._evaluator.evaluate(node.value)
        self._note(manager, "entered", node)
        if node.target:
            is_async = getattr(scope.node, "is_async", False) and getattr(
                scope.parents[node], "is_async", False
            )
            value = self._operations.special(manager, "__aenter__" if is_async else "__enter__")
            self._unpack(node.target, self._operations.awaited(value) if is_async else value, node)

    def _assignment(self, node: nodes.Assign) -> None:
        if node.annotation and (name := nodes.dotted(node.targets[0])):
            written = declared.read(self.ctx.db, self.ctx.definition, node.annotation)
            if written and written != terms.UNSEEN:
                self._declared[name] = written
        if node.value:
            value = self._evaluator.evaluate(node.value)
            for target in node.targets:
                self._unpack(target, value, node)

    def _unpack(self, target: nodes.Expr, value: Guess, statement: nodes.Node) -> None:
        self._evaluator.unpack(target, value, lambda part, item: self._assign(part, item, statement))

    def _assign(self, target: nodes.Expr, value: Guess, statement: nodes.Node) -> None:
        if isinstance(target, nodes.Subscript):
            return self._set_item(target, value, statement)
        name = nodes.dotted(target) or ""
        before = self._evaluator.state.get(name, MISSING)
        if isinstance(target, nodes.Attribute):
            self._set_attribute(target, value, statement)
        elif name in self._declared:
            self._note(value, "assigned", statement, Guess(self._declared[name], 1, "declared"))
        elif before.about == (name, "") != value.about:
            is_default = before.union == (NONE,) or name not in nodes.names_in(
                getattr(statement, "value", None) or target
            )
            self._note(before, "fallback" if is_default else "replaced", statement, value)
        elif before.about == (name, "narrowed"):
            self._note(before, "replaced", statement, value)
        return self._store(target, value)

    def _set_item(self, target: nodes.Subscript, value: Guess, statement: nodes.Node) -> None:
        evaluator = self._evaluator
        holder, index = evaluator.evaluate(target.value), evaluator.argument(target.index)
        self._note(holder, "indexed", target, detail="store")
        if holder.origin != "built":
            self._context.expect(holder, "__setitem__", (index, Argument(value, 1)), statement)
        elif any(len(cls.args) == 2 for cls in holder.union):
            evaluator.add_items(nodes.dotted(target.value) or "", [index.guess, value])

    def _set_attribute(self, target: nodes.Attribute, value: Guess, statement: nodes.Node) -> None:
        holder, name = self._evaluator.evaluate(target.value), target.name
        self._note(holder, "attribute", target, detail=name)
        classes = self._operations.classes_of(holder)
        found = self._context.catalog.find(classes[0], name) if len(classes) == 1 else None
        if found and (found.member.type or found.member.how == "property"):
            wanted = self._operations.member(found, classes[0], name)
            self._note(value, "assigned", statement, wanted.doubted(holder.confidence))
            if found.member.type:
                self._declared[nodes.dotted(target) or ""] = wanted.union
            elif getter := found.member.signatures[0].key:
                setter = getter._replace(variant="setter")
                self._context.calls[target] = Called(
                    name, setter, MISSING, True, (Argument(value),), (target,)
                )
        elif holder.origin == "self":
            self._note(value, "kept", statement, detail=f".{name}")
            is_unset = value.union == (NONE,) and self.ctx.key.name.endswith(".__init__")
            # A parameter's own guess is no evidence for it.
            if not is_unset and not (value.about and value.about.name in self.ctx.scope.bindings):
                self._note(Guess((), about=About(f".{name}")), "set", statement, value)

    def _store(self, target: nodes.Expr, value: Guess) -> None:
        if name := nodes.dotted(target):
            if written := self._declared.get(name):
                value = self._operations.as_declared(value, written)
            self._evaluator.bind(name, target, join(value, MISSING) if name in self._shared else value)


def _widened(old: Guess, new: Guess) -> Guess:
    """It keeps the operations of the passes so far, and stays as it is from then on."""
    if new == old:
        return old
    union = old.union if new.union == old.union else terms.union((*old.union, terms.UNKNOWN))
    return old._replace(union=union).doubted(_WIDENED)
