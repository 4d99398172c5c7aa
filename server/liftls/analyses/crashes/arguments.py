"""The summary of what a function does when one of its parameters gets a bad value."""

from __future__ import annotations

from collections.abc import Callable

from liftls.analyses.crashes import preconditions
from liftls.analyses.crashes.origins.parameters import admits_none
from liftls.analyses.crashes.scenarios.carriers import Carriers
from liftls.analyses.crashes.scenarios.crash import Crash, Outcome, Passed
from liftls.analyses.crashes.scenarios.paths import Known
from liftls.analyses.crashes.scenarios.values import VALUES, Bad, Origin
from liftls.analyses.crashes.scenarios.walk import Walk
from liftls.analyses.exceptions import is_caught
from liftls.db.queries import Database, Stored
from liftls.flow.fixpoint import Fixpoint
from liftls.models.library import words
from liftls.semantic import classes, symbols
from liftls.semantic.calls.signatures import passed_arguments
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, headings, imports
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind

BROKEN_CONTRACT = "AssertionError"
_CONTRACTS = ("require", "ensure", "pre", "post")


def callee_of(ctx: FunctionContext, call: nodes.Call) -> Key | None:
    """The project's function whose body a call runs as it is written, overrides aside."""
    ref = ctx.resolve_wide(call.func)
    if not (ref and ref.path) or has_alternatives(ctx, call.func):
        return None
    key = (
        classes.method_of(ctx.db, ref, "__init__")
        if symbols.is_class(ctx.db, ref)
        else Key(ref.path, ref.name)
    )
    heading = key and headings(ctx.db, key)
    if not (key and heading) or heading.kind is not ScopeKind.FUNCTION:
        return None
    is_plain = all(name in words("inert-decorators") or name in _CONTRACTS for name in heading.decorators)
    return key if is_plain and words("property-decorators").isdisjoint(heading.decorators) else None


def has_alternatives(ctx: FunctionContext, node: nodes.Expr) -> bool:
    """Whether it starts with a name that several imports bind, as one for each platform."""
    root = nodes.root_of(node)
    if type(root) is not nodes.Name:
        return False
    own = ctx.scope.bindings.get(root.id)
    return (
        len(own) > 1 and type(own[0].node) is nodes.Alias
        if own
        else len(set(imports(ctx.db, Symbol(ctx.key.path, "", root.id)))) > 1
    )


def passed_by(ctx: FunctionContext, arg: nodes.Arg, bad: Bad) -> Passed | None:
    call = ctx.scope.parents[arg]
    if type(call) is not nodes.Call or not (callee := callee_of(ctx, call)):
        return None
    given = passed_arguments(ctx.db, ctx.definition, call, callee)
    return next((Passed(callee, name, bad) for name, other in given.items() if other is arg), None)


def outcome_of(ctx: FunctionContext, arg: nodes.Arg, bad: Bad) -> tuple[Passed, Outcome] | None:
    passed = passed_by(ctx, arg, bad)
    return (passed, _SOLVER.summary(ctx.db, passed)) if passed else None


def crash_in(db: Database, passed: Passed) -> Crash | None:
    """Where the callee fails. Only this reads more than its summary."""
    return _SOLVER.detail(db, passed)[1]


def exception_ref(name: str) -> Ref:
    return Ref(name if "." in name else f"builtins.{name}")


@Stored
def _successors(db: Database, passed: Passed) -> tuple[Passed, ...]:
    ctx = FunctionContext(db, passed.key)
    args = (ctx.scope.parents[use] for use in ctx.scope.uses.get(passed.name, ()))
    onward = (passed_by(ctx, arg, passed.bad) for arg in args if type(arg) is nodes.Arg)
    return tuple(sorted(set(filter(None, onward))))


def _transfer(
    db: Database, passed: Passed, summary_of: Callable[[Passed], Outcome]
) -> tuple[Outcome, Crash | None]:
    ctx, (_, name, bad) = FunctionContext(db, passed.key), passed
    scope = ctx.scope
    known: Known = {name: VALUES[bad]}
    param = next(param for param in scope.params if param.name == name)
    stated = [preconditions.outcome(test, known) for test in preconditions.stated_tests(ctx)]
    asserted = (
        clause.test for clause in scope.clauses if (clause.role, clause.form) == ("precondition", "assert")
    )
    if False in stated or (
        bad == "none" and any(test and preconditions.outcome(test, known) is False for test in asserted)
    ):
        return Outcome(BROKEN_CONTRACT, is_contract=False in stated), None
    if None in stated or scope.is_placeholder or scope.is_generator or scope.captures(name):
        return Outcome(), None

    def passing(arg: nodes.Arg, given: Bad) -> tuple[Passed, Outcome] | None:
        onward = passed_by(ctx, arg, given)
        return (onward, summary_of(onward)) if onward and onward in _successors(db, passed) else None

    origin = Origin(bad, "client", param, "", name)
    walk = Walk(ctx, Carriers(scope), {origin: ctx.function.end}, passing)
    end = walk.block(scope.body, walk.start())
    states = (end, *(state for statement, state in walk.exits if type(statement) is nodes.Return))
    returns = any(state and state.scenarios for state in states)
    # Its own hole says it already.
    is_known = bad == "none" and admits_none(ctx, param)
    for crash in () if is_known else walk.crashes.values():
        is_certain = not crash.path.gates and not crash.path.is_doubted and not crash.path.raised
        if is_certain and not is_caught(ctx, crash.operand, exception_ref(crash.exception)):
            return Outcome(crash.exception), crash
    return Outcome(returns=returns), None


def _join(a: Outcome, b: Outcome) -> Outcome:
    return Outcome(a.exception or b.exception, a.returns or b.returns, a.is_contract or b.is_contract)


_SOLVER = Fixpoint[Passed, tuple[Outcome, Crash | None], Outcome](
    "bad_argument",
    successors=_successors,
    transfer=_transfer,
    summarise=lambda detail: detail[0],
    bottom=Outcome(),
    join=_join,
)
