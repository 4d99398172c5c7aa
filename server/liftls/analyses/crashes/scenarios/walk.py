"""Follow the scenarios of some origins through a scope, all in one pass over its graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache, cached_property, partial

from liftls.analyses.crashes.scenarios import facts, interference, paths
from liftls.analyses.crashes.scenarios.carriers import Carriers, path_of, root_name
from liftls.analyses.crashes.scenarios.crash import Passing
from liftls.analyses.crashes.scenarios.expressions import ExpressionWalk
from liftls.analyses.crashes.scenarios.facts import Fact
from liftls.analyses.crashes.scenarios.paths import Gate, Known, Path, State
from liftls.analyses.crashes.scenarios.values import MUTABLE, Bad, Origin, bad_kind
from liftls.flow.dataflow import bound_names
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

# A scenario shows in the first or the second round of a loop, or is given up.
_PASSES = 3
_FEW = 16
_Clause = nodes.For | nodes.MatchCase | nodes.ExceptHandler


class Walk(ExpressionWalk):
    """`origins` has for each the offset after which it no longer matters."""

    def __init__(
        self, ctx: FunctionContext, carriers: Carriers, origins: Mapping[Origin, int], passing: Passing
    ) -> None:
        super().__init__(ctx, carriers, origins, passing)
        # The paths that reach a `return`, each with its origin and with what is wrong with the result.
        self.returned: dict[tuple[nodes.Return, Origin | None], list[tuple[Path, Bad | None]]] = {}
        self._latest: nodes.Node | None = None
        self._can_raise = cache(interference.can_raise)
        self._ending_of = cache(partial(interference.ending_of, ctx))

    def start(self) -> State:
        state = State(Path({}), {})
        for origin in self.origins:
            if origin.is_at_entry and origin not in self._postponed:
                state = self.born(origin, state)
        return state

    @cached_property
    def _postponed(self) -> dict[Origin, int]:
        """Where many are there from the start, a variable's waits for the first statement that names it."""
        scope, found = self.ctx.scope, dict[Origin, int]()
        waiting = [origin for origin in self.origins if origin.is_at_entry and origin.path in scope.uses]
        for origin in waiting if len(waiting) > _FEW and not scope.clauses else ():
            name = origin.path or ""
            binders = (
                binder for binder, _ in scope.bindings.get(name, ()) if type(binder) is not nodes.Param
            )
            first = min((scope.uses[name][0], *binders), key=lambda node: node.start)
            found[origin] = [first, *scope.ancestors(first)][-1].start
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def _with_due(self, node: nodes.Node, state: State) -> State:
        postponed = self._postponed
        while postponed and postponed[origin := next(reversed(postponed))] <= node.start:
            del postponed[origin]
            state = self.born(origin, state)
        return state

    def join(self, a: State, b: State) -> State:
        return paths.join(a, b)

    def passes(self, depth: int) -> int:
        return _PASSES if depth < _PASSES else 1

    def gave_up(self, loop: nodes.While | nodes.For, state: State) -> None:
        pass

    def step(self, node: nodes.Node, state: State) -> State | None:
        if isinstance(node, nodes.Expr) and self.is_inside_step:
            return self.visit(node, state)
        self._latest, state = node, self._with_due(node, state)
        if state.scenarios:
            state = state.changing(lambda origin, path: self._settled(origin, path, node))
            state = state.keeping(lambda fact: self._last_tests.get(fact.subject, 0) > node.start)
        self.is_inside_step = True
        after = self._statement(node, state)
        self.is_inside_step = False
        loop = self.ctx.scope.parents.get(node) if after and after.scenarios else None
        if after and type(loop) is nodes.For and loop.iter is node:
            after = after.changing(lambda _, path: self._before_loop(loop, path))
        return after and self.triggered(node, after)

    @cached_property
    def _last_tests(self) -> dict[str, int]:
        """For each subject, the offset after which no test reads it. Callers read a summary's parameters."""
        scope, found = self.ctx.scope, dict[str, int]()
        for node in scope.nodes:
            tests = (
                (node.left, node.right)
                if type(node) is nodes.BoolOp
                else getattr(node, "tests", None) or [getattr(node, "test", None)]
            )
            for test in filter(None, tests):
                while type(test) is nodes.UnaryOp:
                    test = test.operand
                if type(test) is not nodes.BoolOp:
                    subject = self.fact_of(test).subject
                    end = max([test.end, *(loop.end for loop in scope.loops_around(test))])
                    found[subject] = max(end, found.get(subject, 0))
        return found | {param.name: len(scope.source) for param in scope.params if self.is_summary}

    def _before_loop(self, loop: nodes.For, path: Path) -> Path:
        """Where a loop may change the value, a path that has had no round is kept apart."""
        for holder, value in path.known.items():
            if type(holder) is str and (bad := bad_kind(value)):
                uses = (
                    self.carriers.occurrences(root_name(holder)) if bad in MUTABLE or bad == "absent" else ()
                )
                binders = (binder for binder, _ in self.ctx.scope.bindings.get(holder, ()))
                if any(nodes.contains(loop, node) for node in (*uses, *binders)):
                    return path.knowing({**path.known, _no_round(loop): False})
        return path

    def _settled(self, origin: Origin, path: Path, next_step: nodes.Node) -> Path | None:
        """A path without the last step's temporary values. It ends if no variable holds a bad one."""
        if next_step.start > self.origins[origin]:
            return None
        if all(type(holder) is str for holder in path.known) and any(map(bad_kind, path.known.values())):
            return path
        kept: Known = {holder: value for holder, value in path.known.items() if type(holder) is str}
        return path.knowing(kept) if any(map(bad_kind, kept.values())) else None

    def _statement(self, node: nodes.Node, state: State) -> State | None:
        match node:
            case nodes.Assign(value=nodes.Expr() as value):
                after = self.visit(value, state)
                for target in node.targets:
                    after = after and self.assign(target, value, after)
                return after
            case nodes.Assign():
                return state
            case nodes.ExprStmt():
                return (after := self.visit(node.value, state)) and self._after_call(node, after)
            case nodes.AugAssign():
                after = self.visit(node.target, state)
                after = after and self.visit(node.value, after)
                return after and self.assign(node.target, None, after)
            case nodes.Return():
                after = self.visit(node.value, state) if node.value else state
                return after and self._note_return(node, after)
            case nodes.Delete():
                return (after := self.visit(node.target, state)) and self.assign(node.target, None, after)
            case nodes.WithItem():
                after = self.visit(node.value, state)
                return self.assign(node.target, None, after) if after and node.target else after
            case nodes.Import():
                return self._rebind((alias.name for alias in node.aliases), state)
            case nodes.FunctionDef() | nodes.ClassDef():
                return self._rebind([node.name.id], state)
        return self.visit(node, state)

    def _rebind(self, names: Iterable[str], state: State) -> State:
        for name in names:
            state = self.store(name, None, state)
        return state

    def _after_call(self, node: nodes.ExprStmt, state: State) -> State:
        call = node.value.value if type(node.value) is nodes.Await else node.value
        if type(call) is not nodes.Call:
            return state
        if type(call.func) is nodes.Attribute and (changed := path_of(call.func.value)):
            state = self._forget(changed, state)
        ending = self._ending_of(node) if state.scenarios or self.is_summary else "returns"
        if ending == "returns":
            return state
        base = state.base._replace(is_doubted=True) if self.is_summary else None
        return state.changing(
            lambda _, path: None if ending == "exits" else path._replace(is_doubted=True), base
        )

    def _forget(self, changed: str, state: State) -> State:
        """A method may change whether its object is empty."""

        def forget(_: object, path: Path) -> Path:
            stale = [fact for fact in path.facts if fact.subject == changed and fact.operand != (None,)]
            return path._replace(facts=path.facts.difference(stale)) if stale else path

        return state.changing(forget, forget(None, state.base))

    def _note_return(self, node: nodes.Return, state: State) -> State:
        if self.is_summary:
            is_none = node.value is None or nodes.is_none(node.value)
            self.returned[node, None] = [(state.base, "none" if is_none else None)]
            for origin, alive in state.scenarios.items():
                self.returned[node, origin] = [
                    (path, bad_kind(self.carried(node.value, path)) if node.value else None) for path in alive
                ]
        return state

    def implicit(self, owner: nodes.Node, state: State) -> State:
        self._latest = None
        return self.triggered(owner, state) if type(owner) is nodes.ExceptHandler else state

    def interrupted(self, before: State, after: State | None) -> State | None:
        step = self._latest
        base = paths.join(State(before.base, {}), State(after.base, {})).base if after else before.base
        if not (before.scenarios and step and self._can_raise(step)):
            return State(base, {})
        return before.changing(lambda _, path: path._replace(raised=step), base)

    def enter(self, node: _Clause, state: State) -> State | None:
        if type(node) is nodes.For:
            return self.take_item(node, state.changing(lambda _, path: _in_round(node, path)))
        state = self._past_clause(node, True, state)
        if type(node) is nodes.MatchCase:
            return self._rebind(bound_names(node.pattern), state)
        name = getattr(node, "name", None)
        return self.store(name, None, state, Fact(name, "truthy")) if name else state

    def skip(self, node: _Clause, state: State) -> State | None:
        if type(node) is nodes.ExceptHandler:
            return state
        if type(node) is not nodes.For:
            return self._past_clause(node, False, state)
        source = facts.spelled(self.ctx.scope.source, iterated(node.iter))
        is_empty = Fact(source, "truthy", None, False)

        def leave(_: object, path: Path) -> Path | None:
            if (later := _in_round(node, path)) is path or self.carriers.depends(node.iter, path.known):
                return later
            if _has_items(self.ctx, node.iter) or not facts.admits(path.facts, is_empty):
                return None
            return later.past(Gate(node, False), path.facts | {is_empty})

        return state.changing(leave)

    def _past_clause(self, node: _Clause, outcome: bool, state: State) -> State:
        subject = getattr(self.ctx.scope.parents[node], "subject", None)
        gate = Gate(node, outcome)

        def go_past(_: object, path: Path) -> Path | None:
            return (
                None
                if subject and self.carriers.depends(subject, path.known)
                else path.past(gate, path.facts)
            )

        return state.changing(go_past, state.base.past(gate, state.base.facts))


def _no_round(loop: nodes.For) -> str:
    return f"<{loop.start}>"


def _in_round(loop: nodes.For, path: Path) -> Path:
    mark = _no_round(loop)
    if mark not in path.known:
        return path
    return path.knowing({holder: value for holder, value in path.known.items() if holder != mark})


def iterated(node: nodes.Expr) -> nodes.Expr:
    """The `rows` of `enumerate(rows)`, `range(len(rows))` or `rows.items()`."""
    while type(node) is nodes.Call:
        if node.name in ("items", "values", "keys") and type(node.func) is nodes.Attribute:
            node = node.func.value
        elif (
            node.name in ("enumerate", "sorted", "reversed", "list", "range", "len")
            and (only := node.argument(0))
            and not node.args[1:]
        ):
            node = only
        else:
            break
    return node


def _has_items(ctx: FunctionContext, source: nodes.Expr) -> bool:
    node = iterated(source)
    if type(node) is nodes.Name and len(bindings := ctx.scope.bindings.get(node.id, [])) == 1:
        node = bindings[0].value or node
    if type(node) is nodes.Call:
        is_constant = all(facts.constant_of(arg.value) is not UNKNOWN for arg in node.args)
        return (
            node.name in ("count", "cycle", "repeat")
            or (node.name == "range" and is_constant)
            or (node.name == "split" and bool(node.args))
        )
    is_listed = bool(getattr(node, "items", None) or getattr(node, "pairs", None))
    value = facts.constant_of(node)
    return is_listed or (value is not UNKNOWN and bool(value))
