"""The part of the walk that evaluates expressions: births, tests, assignments and failing operations."""

from __future__ import annotations

from collections.abc import Mapping

from liftls.analyses.crashes.scenarios import facts, interference
from liftls.analyses.crashes.scenarios.carriers import Carriers, is_below, looked_up, path_of, value_of
from liftls.analyses.crashes.scenarios.crash import Crash, Passing
from liftls.analyses.crashes.scenarios.facts import Fact
from liftls.analyses.crashes.scenarios.interference import is_intercepted
from liftls.analyses.crashes.scenarios.operations import Fault, fault_of
from liftls.analyses.crashes.scenarios.paths import Gate, Holder, Known, Path, State
from liftls.analyses.crashes.scenarios.values import MUTABLE, VALUES, Bad, Origin, bad_kind
from liftls.flow.dataflow import Flow
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

# What does not depend on a scenario.
FREE = object()
_TAKES_NONE = frozenset({"object", "NoneType", "Hashable", "type"})
_TESTS = (nodes.Compare, nodes.BoolOp, nodes.UnaryOp)


class ExpressionWalk(Flow[State]):
    def __init__(
        self, ctx: FunctionContext, carriers: Carriers, origins: Mapping[Origin, int], passing: Passing
    ) -> None:
        super().__init__(ctx)
        self.carriers, self.origins, self._passing = carriers, origins, passing
        self.crashes: dict[tuple[Origin, nodes.Expr, frozenset[Gate], bool], Crash] = {}
        self.is_inside_step = False
        # Whether what the function gives back is wanted.
        self.is_summary = False
        self._facts: dict[nodes.Expr, Fact] = {}
        self._by_node: dict[nodes.Node, list[Origin]] = {}
        self._by_trigger: dict[nodes.Node, list[Origin]] = {}
        for origin in origins:
            if not origin.is_at_entry:
                table = self._by_trigger if origin.trigger else self._by_node
                table.setdefault(origin.trigger or origin.node, []).append(origin)
        # The nodes that hold something of interest. No other is looked into.
        self._marked: set[nodes.Node] = set()
        self._tracked: set[str] = set()
        walruses = (
            [node for node in ctx.scope.nodes if type(node) is nodes.NamedExpr]
            if ":=" in ctx.scope.source
            else []
        )
        inner = [node for node in self._by_trigger if not isinstance(node, nodes.Compound)]
        carriers.enclose([*self._by_node, *inner, *walruses], self._marked)

    def _track(self, path: str) -> None:
        """Look from now on at a path's occurrences, and at those of the objects that it leads through."""
        if path not in self._tracked:
            self._tracked.add(path)
            for end in [at for at, char in enumerate(path) if char in ".["]:
                self._track(path[:end])
            self.carriers.enclose(self.carriers.occurrences(path), self._marked)

    def born(self, origin: Origin, state: State) -> State:
        holder = origin.path or origin.node
        subject = origin.path or facts.spelled(self.ctx.scope.source, origin.node)
        value = VALUES[origin.bad]
        if origin.bad in ("none", "zero", "empty") and origin.source != "local":
            shown = Fact(subject, "in", (None if value is None else 0,))
            if not facts.admits(state.base.facts, shown):
                return state
        if origin.path:
            self._track(origin.path)
        return state.starting(origin, {holder: value})

    def triggered(self, node: nodes.Node, state: State, outcome: bool | None = None) -> State:
        for origin in self._by_trigger.get(node, ()):
            if origin.outcome is outcome:
                state = self.born(origin, state)
        return state

    def carried(self, node: nodes.Expr, path: Path) -> object:
        """The value of an expression on a path, or `FREE`."""
        return value_of(node, path.known) if self.carriers.depends(node, path.known) else FREE

    def visit(self, node: nodes.Node, state: State) -> State | None:
        if node not in self._marked or type(node) is nodes.Lambda:
            return state
        after: State | None = state
        if type(node) is nodes.BoolOp:
            yes, no = self.branches(node.left, state)
            onward, done = (yes, no) if node.op == "and" else (no, yes)
            onward = onward and self.visit(node.right, onward)
            after = self.merge((self._giving(node, node.left, done), self._giving(node, node.right, onward)))
        elif type(node) is nodes.IfExp:
            arms = zip((node.body, node.orelse), self.branches(node.test, state), strict=True)
            after = self.merge(
                [self._giving(node, arm, taken and self.visit(arm, taken)) for arm, taken in arms]
            )
        elif type(node) is nodes.Comprehension:
            after = self._comprehension(node, state)
        elif type(node) is nodes.NamedExpr:
            after = (after := self.visit(node.value, state)) and self.assign(node.target, node.value, after)
        else:
            for child in nodes.children(node):
                after = after and self.visit(child, after)
        if after is None or not isinstance(node, nodes.Expr):
            return after
        for origin in self._by_node.get(node, ()):
            after = self.born(origin, after)
        return (
            after.changing(lambda origin, path: self._used(node, origin, path, after.base))
            if after.scenarios
            else after
        )

    def _giving(self, whole: nodes.Expr, part: nodes.Expr, state: State | None) -> State | None:
        """An expression takes the value of one of its parts."""

        def give(_: Origin, path: Path) -> Path:
            if not self.carriers.depends(whole, path.known):
                return path
            value = self.carried(part, path)
            return path.knowing({**path.known, whole: UNKNOWN if value is FREE else value})

        return state and state.changing(give)

    def _comprehension(self, node: nodes.Comprehension, state: State) -> State | None:
        if (before := self.visit(node.loops[0].iter, state)) is None:
            return None
        inside: State | None = before
        for loop in node.loops:
            inside = inside and (inside if loop is node.loops[0] else self.visit(loop.iter, inside))
            inside = inside and self.take_item(loop, inside)
            for test in loop.tests:
                inside = self.branches(test, inside)[0]
        for part in filter(None, (node.key, node.value)):
            inside = inside and self.visit(part, inside)
        # Its variables are its own, but one that `:=` gives a value is the function's.
        for walrus in nodes.walk(node):
            if type(walrus) is nodes.NamedExpr:
                before = self.assign(walrus.target, None, before) or before
        return before

    def take_item(self, loop: nodes.For | nodes.Loop, state: State) -> State | None:
        gate = Gate(loop, True)

        def enter(_: Origin, path: Path) -> Path | None:
            return path.past(gate, path.facts) if self.carried(loop.iter, path) is FREE else None

        after = self.assign(loop.target, None, state.changing(enter, state.base.past(gate, state.base.facts)))
        return after and self.triggered(loop, after)

    def _used(self, node: nodes.Expr, origin: Origin, path: Path, base: Path) -> Path | None:
        """A path after the code around an expression has had its value."""
        value = self.carried(node, path)
        if value is FREE:
            return None if self._may_be_set(node, path.known) else path
        bad = bad_kind(value)
        if bad is None:
            return path
        fault, callee = fault_of(self.ctx, node, bad), None
        parent = self.ctx.scope.parents.get(node)
        if (
            not fault
            and type(parent) is nodes.Arg
            and type(call := self.ctx.scope.parents[parent]) is nodes.Call
        ):
            if passed := self._passing(parent, bad):
                callee, outcome = passed
                if outcome.exception and (outcome.is_contract or _is_news(origin, bad)):
                    fault = Fault(call, outcome.exception)
                elif outcome.exception or not outcome.returns:
                    return None
            elif self._may_check(call):
                return None
        if fault:
            crash = Crash(origin, path, node, bad, *fault, base.gates, callee)
            self.crashes.setdefault((origin, node, path.gates, path.is_doubted), crash)
            return None
        return None if bad in MUTABLE and interference.may_change(self.ctx, node) else path

    def _may_check(self, call: nodes.Call) -> bool:
        parent = self.ctx.scope.parents.get(call)
        is_statement = isinstance(parent, nodes.ExprStmt | nodes.Await)
        return (
            is_statement
            and not interference.is_harmless(self.ctx, call)
            and call.name not in ("append", "add")
        )

    def _may_be_set(self, node: nodes.Expr, known: Known) -> bool:
        if not (holder := self.carriers.paths.get(node)):
            return False
        if self.carriers.paths.get(self.ctx.scope.parents[node]) in known:
            return False
        for path, value in known.items():
            if type(path) is str and is_below(path, holder) and (bad := bad_kind(value)):
                return interference.may_set(self.ctx, node, path, bad)
        return False

    def assign(self, target: nodes.Expr, value: nodes.Expr | None, state: State) -> State | None:
        """`value` is None if the target gets something else than an expression's own value."""
        if type(target) is nodes.Starred:
            return self.assign(target.value, None, state)
        after: State | None = state
        if type(target) is nodes.Display:
            given = value.items if type(value) is nodes.Display else ()
            # In `a, b = b, a`, each gets what the other had before.
            is_paired = len(given) == len(target.items) and all(
                type(item) is not nodes.Name for item in given
            )
            for at, item in enumerate(target.items):
                after = after and self.assign(item, given[at] if is_paired else None, after)
            return after
        for child in nodes.children(target):
            after = after and self.visit(child, after)
        if after is None or (name := path_of(target)) is None:
            return after
        if type(target) is nodes.Attribute and after.scenarios and is_intercepted(self.ctx, target):
            value = None
        return self.store(name, value, after, facts.assigned(name, value) if value else None, target)

    def store(
        self,
        name: str,
        value: nodes.Expr | None,
        state: State,
        fact: Fact | None = None,
        target: nodes.Expr | None = None,
    ) -> State:
        # In a scenario, what is computed is taken not to be None. If it may be, that is a scenario of its
        # own.
        is_computed = isinstance(value, nodes.Call | nodes.BinOp | nodes.Await | nodes.Str)

        def learnt(path: Path, fact: Fact | None) -> Path:
            kept = facts.without(path.facts, name) if path.facts else path.facts
            return (
                path
                if kept is path.facts and not fact
                else path._replace(facts=kept | {fact} if fact else kept)
            )

        def stored(_: Origin, path: Path) -> Path:
            given = self.carried(value, path) if value else FREE
            outdated = [
                held
                for held in path.known
                if type(held) is str and name in held and facts.mentions(held, name)
            ]
            shown = Fact(name, "in", (None,), False) if is_computed and given is FREE and not fact else fact
            if given is FREE and not outdated:
                return learnt(path, shown)
            known: dict[Holder, object] = {
                held: old for held, old in path.known.items() if held not in outdated
            }
            if given is not FREE:
                # Other values could grow without end in a loop.
                known[name] = given if bad_kind(given) or given in (True, False) else UNKNOWN
                self._track(name)
                is_step = bad_kind(given) and target and target not in path.trail
                path = path._replace(trail=(*path.trail, target)) if target and is_step else path
            return learnt(path.knowing(known), shown)

        return state.changing(stored, learnt(state.base, fact))

    def fact_of(self, test: nodes.Expr) -> Fact:
        if test not in self._facts:
            self._facts[test] = facts.fact_of(self.ctx.scope.source, test)
        return self._facts[test]

    def assume(self, test: nodes.Expr, holds: bool, state: State) -> State | None:
        fact, gate = self.fact_of(test) if holds else self.fact_of(test).negated, Gate(test, holds)
        known = state.base.facts
        if not facts.admits(known, fact):
            if fact.subject in self.ctx.scope.bindings and fact.subject.isidentifier():
                return None
            known = facts.without(known, fact.subject)  # Other code may have changed it.

        def decide(_: Origin, path: Path) -> Path | None:
            if self.carriers.depends(test, path.known):
                return path if truth_of(test, path.known) is holds else None
            if not facts.admits(path.facts, fact):
                return None
            return path.past(gate, path.facts | {fact}) if facts.admits(path.facts, fact.negated) else path

        after = self.triggered(test, state.changing(decide, state.base.past(gate, known | {fact})), holds)
        earlier = self._definition(test)
        return self._recalled(earlier, holds, after) if earlier else after

    def _definition(self, test: nodes.Expr) -> nodes.Expr | None:
        """The test whose outcome a variable holds, if that is still true of its operands."""
        bindings = self.ctx.scope.bindings
        own = bindings.get(test.id, ()) if type(test) is nodes.Name else ()
        value = own[0].value if len(own) == 1 else None
        if (
            not (isinstance(value, _TESTS) or getattr(value, "name", "") in ("isinstance", "bool"))
            or not value
        ):
            return None
        names = nodes.names_in(value)
        loops = self.ctx.scope.loops_around(test)
        end = loops[-1].end if loops and not nodes.contains(loops[0], value) else test.start
        is_settled = not any(
            value.start <= binder.start < end for name in names for binder, _ in bindings.get(name, ())
        )
        return value if is_settled else None

    def _recalled(self, test: nodes.Expr, holds: bool, state: State | None) -> State | None:
        """Assume the outcome of a test that does not run here."""
        if state is None:
            return None
        if type(test) is nodes.UnaryOp and test.op == "not":
            return self._recalled(test.operand, not holds, state)
        if type(test) is not nodes.BoolOp:
            return self.assume(test, holds, state)
        if holds == (test.op == "and"):
            return self._recalled(test.right, holds, self._recalled(test.left, holds, state))
        second = self._recalled(test.right, holds, self._recalled(test.left, not holds, state))
        return self.merge((self._recalled(test.left, holds, state), second))


def _is_news(origin: Origin, bad: Bad) -> bool:
    """A callee that fails for any empty or zero argument has that hole itself."""
    return origin.source != "parameter" or bad == "none"


def truth_of(test: nodes.Expr, known: Known) -> bool | None:
    """The outcome of a test that has no `and`, `or` or `not` on top. None if it cannot be told."""
    if type(test) is nodes.Compare and (path := looked_up(test)) and path in known:
        return (known[path] is VALUES["absent"]) == (test.ops == ("not in",))
    is_search = type(test) is nodes.Compare and test.ops in (("in",), ("not in",))
    if type(test) is nodes.Compare and is_search and bad_kind(value_of(test.operands[1], known)) == "empty":
        return test.ops == ("not in",)
    if type(test) is nodes.Call and test.args and value_of(test.args[0].value, known) is None:
        if test.name == "isinstance":
            parts = [part for arg in test.args[1:] for part in nodes.walk(arg)]
            named = {getattr(part, "id", None) or getattr(part, "name", "") for part in parts}
            return None if named & _TAKES_NONE or any(map(nodes.is_none, parts)) else False
        return False if test.name in ("hasattr", "callable", "bool") else None
    value = value_of(test, known)
    return None if value is UNKNOWN else bool(value)
