"""The preconditions that a function states outside its body: its own, those by name, and inherited ones."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.scenarios.carriers import looked_up, path_of
from liftls.analyses.crashes.scenarios.expressions import truth_of
from liftls.analyses.crashes.scenarios.paths import Known, State
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definitions
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.syntax.lowering.contracts import parse_expression, without_deal_prefix

_DECORATORS = ("require", "pre")


def stated_tests(ctx: FunctionContext) -> list[nodes.Expr | None]:
    """In the function's own parameter names. None stands for a condition that cannot be read."""
    if ctx.scope.kind is not ScopeKind.FUNCTION:
        return []
    found = list(_own_tests(ctx))
    if not found and ctx.definition.owner:
        for key in role(ctx.db, ctx.key).overrides:
            if found := list(_own_tests(FunctionContext(ctx.db, key))) if definitions(ctx.db, key) else []:
                break
    return found


def _own_tests(ctx: FunctionContext) -> Iterator[nodes.Expr | None]:
    if ctx.scope.kind is not ScopeKind.FUNCTION:
        return
    for clause in ctx.scope.clauses:
        if clause.role == "precondition" and clause.form in ("docstring", "decorator"):
            test = clause.test
            if test and clause.form == "decorator" and "_" in nodes.names_in(test):
                test = parse_expression(without_deal_prefix(ctx.text(test)))
            yield test
    for call in ctx.function.decorators:
        if type(call) is nodes.Call and call.name in _DECORATORS:
            condition = call.argument(0, "condition", "validator")
            if condition and nodes.dotted(condition) and ctx.called(call).startswith(("icontract.", "deal.")):
                yield _named(ctx, condition)


def _named(ctx: FunctionContext, condition: nodes.Expr) -> nodes.Expr | None:
    """The result of a predicate that only returns one. Its parameters are matched by name."""
    ref = ctx.resolve_wide(condition)
    predicate = definitions(ctx.db, Key(ref.path, ref.name)) if ref and ref.path else None
    if not predicate or predicate.scope.kind is not ScopeKind.FUNCTION:
        return None
    own = {param.name for param in ctx.scope.params}
    match predicate.scope.statements:
        case (nodes.Return(value=test),) if own.issuperset(param.name for param in predicate.scope.params):
            return test
    return None


def admitted(state: State, tests: list[nodes.Expr | None]) -> State:
    """The state without the scenarios that the preconditions refuse, or may refuse."""
    return state.changing(lambda _, path: path if all(outcome(test, path.known) for test in tests) else None)


def outcome(test: nodes.Expr | None, known: Known) -> bool | None:
    """Whether a precondition lets some values through. None if that cannot be told."""
    if test is None:
        return None
    if type(test) is nodes.BoolOp and test.op == "and":
        outcomes = [outcome(test.left, known), outcome(test.right, known)]
        return False if False in outcomes else None if None in outcomes else True
    if all(path_of(part) not in known and looked_up(part) not in known for part in nodes.walk(test)):
        return True
    return truth_of(test, known)
