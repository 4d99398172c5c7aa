"""Find operations that some argument makes fail, by walking the function with that argument.

For each suspect parameter the walk assumes one witness value: zero, an empty sequence or `None`.
A branch that the witness cannot take is dead. Whenever the code does something with the value that
we cannot follow, the walk stops, as that may well be the check that rules the failure out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from liftls.analyses.crashes.operations import FailingOperations, Known, is_none, look_up
from liftls.analyses.crashes.witnesses import VALUES, Counterexample, rejects_none, witnesses
from liftls.analyses.exceptions import is_caught, mro_of
from liftls.analyses.specs.documentation import said
from liftls.db.queries import Database, Transient
from liftls.flow.dataflow import Flow, bound_names
from liftls.flow.narrowing import predicates
from liftls.flow.no_return import call_steps, function_never_returns, is_exit
from liftls.models.library import words
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.calls.sites import CallSite, Via
from liftls.semantic.constants import UNKNOWN, evaluate, truth
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.syntax.lowering.contracts import parse_expression, without_deal_prefix


class Failure(NamedTuple):
    param: nodes.Param
    witness: Counterexample
    operation: nodes.Node
    exception: str


@Transient
def failures(db: Database, key: Key) -> tuple[Failure, ...]:
    return tuple(_failures(FunctionContext(db, key)))


def _failures(ctx: FunctionContext) -> Iterator[Failure]:
    name = ctx.function.name.id
    # Python chooses the arguments of other special methods, and what they raise is their protocol.
    if name.startswith("__") and name.endswith("__") and name not in ("__init__", "__new__", "__call__"):
        return
    names_in = cache(nodes.names_in)
    for param, witness in witnesses(ctx):
        if _is_only_tested_or_stored(ctx, param.name):  # A walk for each of many options would be quadratic.
            continue
        found = _Walk(ctx, param, witness, names_in).run()
        if found and (more := frozenset(_dispatched_dead_ends(ctx))):
            found = _Walk(ctx, param, witness, names_in).run(more)
        yield from found[:1]


def _is_only_tested_or_stored(ctx: FunctionContext, name: str) -> bool:
    parents = ctx.scope.parents

    def is_harmless(node: nodes.Node) -> bool:
        match parents.get(node):
            case nodes.If() | nodes.While() | nodes.Return():
                return True
            case nodes.BoolOp() | nodes.UnaryOp(op="not") | nodes.Compare(ops=("is" | "is not",)):
                return is_harmless(parents[node])
            case nodes.Assign(targets=targets):
                return all(type(target) is nodes.Attribute for target in targets)
        return False

    return len(ctx.scope.bindings[name]) == 1 and all(map(is_harmless, ctx.scope.uses.get(name, ())))


def _dispatched_dead_ends(ctx: FunctionContext) -> Iterator[nodes.Node]:
    """The calls that never return, by the call graph. `Flow` cannot ask it, since it rests on types."""

    def all_stop(call: nodes.Call, is_awaited: bool, overrides: bool) -> bool:
        sites = call_sites_in(ctx.db, ctx.key, overrides=overrides).get(call, ())
        own = [site for site in sites if not site.via & Via.CALLBACK]
        return bool(own) and all(_stops(ctx, site, is_awaited) for site in own)

    for step, call, is_awaited in call_steps(ctx):
        if all_stop(call, is_awaited, False) and all_stop(call, is_awaited, True):
            yield step


def _stops(ctx: FunctionContext, site: CallSite, is_awaited: bool) -> bool:
    if site.callee:
        return function_never_returns(ctx.db, site.callee, is_awaited)
    return is_exit(ctx.db, ctx.key.path, site.library_name)


class _Walk(Flow[Known]):
    def __init__(
        self,
        ctx: FunctionContext,
        param: nodes.Param,
        witness: Counterexample,
        names_in: Callable[[nodes.Node], set[str]],
    ) -> None:
        super().__init__(ctx)
        self._param, self._witness, self._names_in = param, witness, names_in
        self._operations = FailingOperations(ctx, param, witness)
        self.found: list[Failure] = []

    def run(self, more_dead_ends: frozenset[nodes.Node] = frozenset()) -> list[Failure]:
        self.dead_ends |= more_dead_ends
        state: Known | None = {self._param.name: VALUES[self._witness]}
        for clause in self.ctx.scope.clauses:
            if clause.role == "precondition" and clause.form in ("docstring", "decorator"):
                test = clause.test
                if test and clause.form == "decorator" and "_" in nodes.names_in(test):
                    test = parse_expression(without_deal_prefix(self.ctx.text(test)))
                state = self.assume(test, True, state) if test and state else None
        self.block(self.ctx.scope.body, state)
        return self.found

    def join(self, a: Known, b: Known) -> Known:
        return {
            name: a[name] if name in a and name in b and a[name] == b[name] else UNKNOWN for name in a | b
        }

    def interrupted(self, before: Known, after: Known | None) -> None:
        """What a handler knows about the argument is beyond this walk."""

    def assume(self, test: nodes.Expr, holds: bool, state: Known) -> Known | None:
        is_related = not self._names_in(test).isdisjoint(state)
        outcome = truth(test, partial(look_up, state))
        if outcome is not None or not is_related:
            return state if outcome in (None, holds) else None
        match predicates(test, holds):
            case [shown] if shown.kind == "instance" and shown.operand and is_none(shown.subject, state):
                return state if not shown.holds and rejects_none(self.ctx, shown.operand) else None
        return None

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
        if isinstance(node, nodes.Import):
            return self._rebound([alias.name for alias in node.aliases], state)
        if isinstance(node, nodes.FunctionDef | nodes.ClassDef) or self._names_in(node).isdisjoint(state):
            return state
        if not self._survives(node, state):
            return None
        targets = list(filter(None, getattr(node, "targets", None) or [getattr(node, "target", None)]))
        walruses = [part.target for part in nodes.walk(node) if type(part) is nodes.NamedExpr]
        assigned = [name for target in (*targets, *walruses) for name in bound_names(target)]
        # `self.size = size` makes a later test of `self` one that may be about the argument.
        holders = [nodes.dotted(nodes.root_of(target)) or "" for target in targets if not bound_names(target)]
        if self._param.name in (*assigned, *holders):
            return None
        value = UNKNOWN
        if (
            isinstance(node, nodes.Assign)
            and node.value
            and all(type(part) is nodes.Name for part in targets)
        ):
            value = evaluate(node.value, partial(look_up, state))
        return state | dict.fromkeys(assigned, value) | dict.fromkeys(holders, UNKNOWN)

    def _rebound(self, names: list[str], state: Known) -> Known | None:
        kept = {name: value for name, value in state.items() if name not in names}
        return kept if self._param.name in kept else None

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
                    source, "TypeError", is_none(source, state)
                ):
                    return False
                is_plain = len(node.loops) == 1 and not node.loops[0].tests and node.kind != "generator"
                shadows = (nodes.names_in(source) | nodes.names_in(node.loops[0].target)) & state.keys()
                return not is_plain or bool(shadows) or self._survives(node.value, state)
        if not all(self._survives(part, state) for part in nodes.children(node)):
            return False
        if isinstance(node, nodes.Expr | nodes.AugAssign) and (
            exception := self._operations.exception(node, state)
        ):
            return not self._fails(node, exception, True)
        return not (isinstance(node, nodes.Call) and self._may_interfere(node, state))

    def _fails(self, node: nodes.Node, exception: str, fails: bool) -> bool:
        ref = Ref(f"builtins.{exception}")
        if fails and not is_caught(self.ctx, node, ref):
            stated = said(self.ctx.db, self.ctx.key).exceptions
            if not any(base.name.removeprefix("builtins.") in stated for base in mro_of(self.ctx.db, ref)):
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
        return (is_statement and not is_logging) or any(
            site.callee for site in call_sites_in(self.ctx.db, self.ctx.key).get(call, ())
        )
