"""Some argument makes an operation fail, and nothing rules that argument out.

By default this covers a divisor that can be zero, the first or last item or the `max` of a
sequence that can be empty, and the use of a parameter that is declared to accept `None`. A guard,
an `assert`, a `pre:` line, a handler or a documented exception rules the failure out. A guard may end
in a call that never returns: `sys.exit`, a `NoReturn` function, or one that always raises or exits.
So do a contract that is named or inherited, a framework's bounds, and for a private function, its
callers' tests. Passing the argument on to a function whose precondition refuses it counts as failing.
The strict profile also asks about every function that has parameters and no precondition.

The solver adds a failing call as evidence, and drops the hole if it proves that no path fails. In a
public function with annotated parameters it also finds other divisors, indices and square roots
that can fail, and proposes the weakest simple condition that is proved to prevent that.

Example:

    def average(values):
        return sum(values) / len(values)

Use instead:

    def average(values):
        if len(values) == 0:
            raise ValueError("values must not be empty")
        return sum(values) / len(values)

The fill adds that guard, and a Raises entry if there is a docstring. It is unsafe, since callers
get `ValueError` in place of the earlier exception, and `fix --unsafe` takes it only if this rule is
selected by its code. The `contract-style` setting chooses an `assert`, a `pre:` line or a decorator
instead. A value that may have no length, or be an array, gets only the `pre:` line, which never runs.
Further fills are the conditions that similar functions put on a like parameter.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.findings import findings
from liftls.analyses.crashes.scenarios.values import VALUES
from liftls.analyses.specs.conditions import condition
from liftls.data.hole import Hole, Priority, Rule
from liftls.rules.completeness import guards, solved
from liftls.rules.completeness.borrowing import with_conditions
from liftls.rules.completeness.guards import Failure
from liftls.rules.completeness.observed import with_preconditions
from liftls.rules.questions import is_shown, needs_contract, question
from liftls.semantic.context import FunctionContext
from liftls.suggest.contracts.borrowed import Borrowed, borrowed_conditions, holds_for
from liftls.syntax import nodes

RULE = Rule(
    "missing-precondition",
    "completeness",
    "add_preconditions",
    "AssertionList",
    "assertion",
    Priority.PRECONDITIONS,
)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    if not ctx.params or not needs_contract(ctx):
        return
    crashes = findings(ctx.db, ctx.key)
    found = [
        Failure(crash.origin.node, crash.origin.bad, crash.operation, crash.exception)
        for crash, is_likely in crashes
        if is_likely and type(crash.origin.node) is nodes.Param and crash.origin.bad in guards.FORMS
        if not solved.is_cleared(ctx, crash.operation)
    ]
    for failure in found:
        name, state = failure.param.name, guards.FORMS[failure.witness].state
        operation = ctx.quote(failure.operation)
        evidence = (
            ctx.evidence(failure.param, f"nothing keeps `{name}` from being {state}"),
            ctx.evidence(failure.operation, f"{operation} then raises `{failure.exception}`"),
        )
        message = f"{operation} raises `{failure.exception}` when `{name}` is {state}; rule that out."
        subject = (
            name if sum(other.param is failure.param for other in found) == 1 else f"{name}_{failure.witness}"
        )
        fills = () if ctx.is_sketch else tuple(guards.fills(ctx, failure))
        hole = Hole(RULE, subject, ctx.place(failure.operation), message, evidence, fills, 0.8)
        like = () if ctx.is_sketch else tuple(_ruling_out(ctx, failure))
        hole = with_conditions(ctx, solved.with_failing_call(ctx, hole), "precondition", like)
        yield with_preconditions(ctx, hole)
    others = list(
        solved.failing_operations(
            ctx, RULE, {(crash.operation.start, crash.operation.end) for crash, _ in crashes}
        )
    )
    yield from others
    if (
        not (found or others)
        and is_shown(ctx)
        and not any(clause.role == "precondition" for clause in ctx.scope.clauses)
    ):
        message = "No precondition says which arguments are valid; add a guard or a `pre:` line."
        like = borrowed_conditions(ctx.db, (ctx.key, "precondition"))
        yield with_preconditions(
            ctx, with_conditions(ctx, question(ctx, RULE, message), "precondition", like)
        )


def _ruling_out(ctx: FunctionContext, failure: Failure) -> Iterator[Borrowed]:
    """The conditions of similar functions that the failing argument does not meet."""
    for borrowed in borrowed_conditions(ctx.db, (ctx.key, "precondition")):
        test = condition(ctx, borrowed.predicate, "precondition").node
        if holds_for(ctx, test, failure.param.name, VALUES[failure.witness]) is False:
            yield borrowed
