"""Walk a definition's statements in order, and type each value on the way."""

from __future__ import annotations

from liftls.analyses.exceptions.handlers import Match
from liftls.analyses.exceptions.managers import is_swallowed_by_decorator, swallows_any
from liftls.flow.dataflow import Flow, bound_names
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.types import declared, operators, terms
from liftls.types.context import Scene
from liftls.types.evaluator import Typer
from liftls.types.guesses import MISSING, About, Argument, Body, Called, Clue, Earlier, Guess, either
from liftls.types.narrowing import State, narrowed, present
from liftls.types.terms import NONE, TYPE, Union

_LOOP_PASSES = (3, 2, 2)


def walk(ctx: FunctionContext, earlier: Earlier, asks_call_graph: bool = True) -> Body:
    walker = _Walker(ctx, earlier, asks_call_graph)
    end = walker.block(ctx.scope.body, walker.start())
    typer, doubt = walker.typer, 1 if walker.is_settled else 0.95
    assigned: dict[str, Guess] = {}
    for (name, _), value in typer.assigned.items():
        name = name.removeprefix(typer.receiver or "") if name.startswith(f"{typer.receiver}.") else name
        assigned[name] = either((assigned.get(name, value), value))._replace(about=None)
    # The last state also has what was added to a container after it was assigned.
    assigned |= {name: one for name, one in (end or {}).items() if one.origin == "built" and name in assigned}
    clues: dict[About, list[Clue]] = {}
    for (_, _, about), clue in walker.scene.clues.items():
        clues.setdefault(about, []).append(clue)
    doubt = 0.95 if walker.may_exit and end is not None and ctx.scope.returned else doubt
    returns = {node: one.doubted(doubt) for node, one in walker.returns.items()}
    falls_through = end is not None or (asks_call_graph and is_swallowed_by_decorator(ctx))
    return Body(
        ctx.key, returns, typer.yields, falls_through, assigned, walker.scene.calls, clues, typer.seen
    )


def instance_of(scene: Scene) -> terms.Type:
    """The class of a method, with its own variables as its arguments."""
    cls = declared.own(scene.ctx.definition.owner or "", scene.ctx.key.path)
    return cls._replace(args=tuple((one,) for one in scene.catalog.shape(cls).variables))


class _Walker(Flow[State]):
    def __init__(self, ctx: FunctionContext, earlier: Earlier, asks_call_graph: bool = True) -> None:
        super().__init__(ctx)
        self._asks_call_graph = asks_call_graph
        self.scene = Scene(ctx, earlier)
        self.typer = Typer(self.scene)
        self.returns: dict[nodes.Return, Guess] = {}
        self.is_settled = True
        # Whether it calls something that, for all we know, never returns.
        self.may_exit = False
        self._declared: dict[str, Union] = {}
        self._result = (
            declared.signature(ctx.db, ctx.key).returns
            if isinstance(ctx.scope.node, nodes.FunctionDef)
            else ()
        )
        # A nested function may assign these at any time.
        self._shared = {name for inner in ctx.scope.nested for name in inner.outer_names}

    def start(self) -> State:
        ctx, typer = self.ctx, self.typer
        signature = declared.signature(ctx.db, ctx.key).params if ctx.scope.params else ()
        for param, (_, _, written, _) in zip(ctx.scope.params, signature, strict=True):
            if param.default:
                typer.assigned[f"={param.name}", param] = self._default(param.default)
            if written and param.default and nodes.is_none(param.default):
                written = terms.union((*written, NONE))
            value = Guess(written, 1, "declared")
            if param is ctx.receiver:
                own = (instance_of(self.scene),)
                on_class = symbols.has_decorator(ctx.definition, "classmethod") or ctx.key.name.endswith(
                    "__new__"
                )
                value = Guess((TYPE.of(own),) if on_class else own, 1, "self")
            elif not written:
                value = self.scene.earlier.parameter(ctx.key, param.name)._replace(about=About(param.name))
            elif not param.stars:
                self._declared[param.name] = written
            if param.stars:
                whole = (
                    terms.TUPLE.of(value.union, (terms.ELLIPSIS,))
                    if param.stars == "*"
                    else terms.DICT.of((terms.STR,), value.union)
                )
                value = value._replace(union=(whole,))
            typer.assigned[param.name, param] = value
        typer.state = {one.name: typer.assigned[one.name, one] for one in ctx.scope.params}
        return typer.state

    def _default(self, node: nodes.Expr) -> Guess:
        """It is evaluated outside the function, where no parameter hides a name."""
        is_hidden = any(name in self.ctx.scope.bindings for name in nodes.names_in(node))
        return MISSING if is_hidden else self.typer.type_of(node)

    def join(self, a: State, b: State) -> State:
        joined = {name: one for name, one in (*a.items(), *b.items()) if "." not in name}
        for name in a.keys() & b.keys():
            joined[name] = a[name] if a[name] is b[name] else either((a[name], b[name]))
        return joined

    def passes(self, depth: int) -> int:
        return _LOOP_PASSES[depth] if depth < len(_LOOP_PASSES) else 1

    def gave_up(self, loop: nodes.While | nodes.For, state: State) -> None:
        self.is_settled = False

    def swallows(self, item: nodes.WithItem) -> bool:
        if not self._asks_call_graph:
            return super().swallows(item)
        match = swallows_any(self.ctx, item.value)
        self.is_settled &= match is Match.NO
        return match is Match.YES

    def assume(self, test: nodes.Expr, holds: bool, state: State) -> State:
        if holds:
            self.scene.note(self.typer.seen.get(test, MISSING), "truth", test)
        return narrowed(self.scene, self.typer.seen, test, holds, state)

    def enter(self, node: nodes.For | nodes.MatchCase | nodes.ExceptHandler, state: State) -> State:
        typer = self.typer
        typer.state = state
        if isinstance(node, nodes.For):
            item = self.scene.item(typer.seen.get(node.iter, MISSING), node.iter, node.is_async)
            typer.unpack(node.target, item, self._assign)
        elif isinstance(node, nodes.ExceptHandler) and node.name:
            typer.bind(node.name, node, Guess(self.scene.instances(typer.type_of(node.type)), 1, "made"))
        elif isinstance(node, nodes.MatchCase):
            self._enter_case(node)
        return typer.state

    def _enter_case(self, node: nodes.MatchCase) -> None:
        typer, pattern = self.typer, node.pattern
        subject = getattr(self.ctx.scope.parents[node], "subject", node)
        value = typer.seen.get(subject, MISSING)
        if pattern.kind == "value":
            self.scene.note(value, "compared", pattern, typer.type_of(pattern.value), "==")
        elif pattern.kind == "class":
            classes = Guess(self.scene.instances(typer.type_of(pattern.value)), 1, "made")
            self.scene.note(value, "tested", pattern, classes)
            if isinstance(subject, nodes.Name):
                typer.state = {**typer.state, subject.id: classes}
        for name in bound_names(pattern):
            typer.bind(name, pattern, MISSING)

    def step(self, node: nodes.Node, state: State) -> State | None:
        typer, scene = self.typer, self.scene
        typer.state = state
        match node:
            case nodes.Expr():
                typer.type_of(node)
            case nodes.ExprStmt():
                value = typer.type_of(node.value)
                if value.union == (terms.NEVER,):
                    self.is_settled &= value.confidence == 1
                    return None
                self.may_exit |= isinstance(node.value, nodes.Call) and terms.is_vague(value.union)
            case nodes.FunctionDef() | nodes.ClassDef() if node.name.id in state:
                typer.bind(node.name.id, node, MISSING)
            case nodes.Assign():
                self._assignment(node)
            case nodes.AugAssign():
                left = typer.argument(node.target)
                result = operators.binary(scene, node, node.op, left, right := typer.argument(node.value))
                if left.guess.origin == "built" and node.op in "+|" and isinstance(node.target, nodes.Name):
                    typer.add_items(node.target.id, [scene.item(right.guess._replace(about=None), node)])
                elif not isinstance(node.target, nodes.Subscript):
                    self._store(
                        node.target,
                        left.guess if result == MISSING else result._replace(about=left.guess.about),
                    )
            case nodes.Return():
                self.returns[node] = value = typer.type_of(node.value)
                scene.note(
                    value, "returned", node, Guess(self._result, 1, "declared") if self._result else None
                )
            case nodes.Raise():
                scene.note(typer.type_of(node.exception), "raised", node)
            case nodes.Delete():
                typer.type_of(node.target)
            case nodes.WithItem():
                self._with_item(node)
            case nodes.Import():
                for alias in node.aliases if self.ctx.scope.node else ():
                    typer.bind(
                        alias.name,
                        alias,
                        scene.value_of(declared.imported(self.ctx.db, (self.ctx.key.path, alias.target))),
                    )
        return typer.state

    def _with_item(self, node: nodes.WithItem) -> None:
        scene, manager = self.scene, self.typer.type_of(node.value)
        scene.note(manager, "entered", node)
        if node.target:
            is_async = getattr(self.ctx.scope.parents[node], "is_async", False)
            value = scene.special(manager, "__aenter__" if is_async else "__enter__", node)
            self.typer.unpack(node.target, scene.awaited(value) if is_async else value, self._assign)

    def _assignment(self, node: nodes.Assign) -> None:
        name = nodes.dotted(node.targets[0])
        written = declared.read(self.ctx.db, self.ctx.definition, node.annotation)
        if name and written and written != terms.UNSEEN:
            self._declared[name] = written
        if node.value:
            value = self.typer.type_of(node.value)
            for target in node.targets:
                self.typer.unpack(target, value, self._assign)

    def _assign(self, target: nodes.Expr, value: Guess) -> None:
        typer, scene = self.typer, self.scene
        statement = self.ctx.scope.statement_of(target)
        if isinstance(target, nodes.Subscript):
            holder, index = typer.type_of(target.value), typer.argument(target.index)
            scene.note(holder, "indexed", target, detail="store")
            if holder.origin != "built":
                scene.special(holder, "__setitem__", statement, [index, Argument(None, "", value, target)])
            is_table = any(len(one.args) == 2 for one in holder.union)
            typer.add_items(nodes.dotted(target.value) or "", [index.guess, value] if is_table else [])
            return
        name = nodes.dotted(target) or ""
        if isinstance(target, nodes.Attribute):
            self._set_attribute(target, value, statement)
        elif name in self._declared:
            scene.note(value, "assigned", statement, Guess(self._declared[name], 1, "declared"))
        elif (before := typer.state.get(name)) and before.about == About(name) != value.about:
            is_default = before.union == (NONE,) or not nodes.names_in(
                getattr(statement, "value", None) or target
            ) & {name}
            scene.note(before, "fallback" if is_default else "replaced", statement, value)
        elif before and before.about == About(name, "narrowed"):
            scene.note(before, "replaced", statement, value)
        self._store(target, value)

    def _set_attribute(self, target: nodes.Attribute, value: Guess, statement: nodes.Stmt) -> None:
        scene, holder = self.scene, self.typer.type_of(target.value)
        scene.note(holder, "attribute", target, detail=target.name)
        classes = terms.without(scene.catalog.classes(holder.union), NONE)
        found = scene.catalog.find(classes[0], target.name) if len(classes) == 1 else None
        if found and (found.member.type or found.member.how == "property"):
            wanted = scene.member(found, classes[0], target.name)
            scene.note(value, "assigned", statement, wanted.doubted(holder.confidence))
            if found.member.type:
                self._declared[nodes.dotted(target) or ""] = wanted.union
            elif key := found.member.signatures[0].key:
                argument = Argument(None, "", value, target)
                scene.calls[statement] = Called(
                    target.name, key._replace(variant="setter"), (argument,), True
                )
        elif holder.origin == "self":
            scene.note(value, "kept", statement, detail=f".{target.name}")
            is_unset = value.union == (NONE,) and self.ctx.key.name.endswith(".__init__")
            # A parameter's own guess is no evidence for it.
            if not is_unset and not (value.about and value.about.name in self.ctx.scope.bindings):
                scene.note(Guess((), about=About(f".{target.name}")), "set", statement, value)

    def _store(self, target: nodes.Expr, value: Guess) -> None:
        name = nodes.dotted(target)
        if not name:
            return
        if written := self._declared.get(name):
            value = self._as_declared(value, written)
        self.typer.bind(name, target, either((value, MISSING)) if name in self._shared else value)

    def _as_declared(self, value: Guess, written: Union) -> Guess:
        """Code that no type checker has seen may assign what the annotation rules out."""
        catalog, stated = self.scene.catalog, Guess(written, 1, "declared")
        fits = catalog.fits(value.union, written)
        if fits is False and value.confidence == 1:
            return value._replace(about=None)
        if fits and len(catalog.expanded(written)) > 1 and not any(one.args for one in value.union):
            return value
        kept = stated if NONE in value.union or value.about else present(self.scene, stated)
        return kept.doubted(1 if fits and value.confidence == 1 else 0.95)
