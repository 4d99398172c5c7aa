"""A function returns a value, and nothing says what holds for it.

By default it is reported where the solver proves a condition, or traced tests suggest one. State it
in the docstring, where `__return__` is the result, or with an icontract or deal decorator.
A method that returns nothing is reported if traced tests show what it does to `self`.

Example:

    def size(x: int) -> int:
        '''Give the magnitude.

        post: __return__ >= 0
        '''
        return abs(x)

The fills are what is proved, what held in traced tests, and the postconditions of similar functions,
renamed. They are unsafe, since only you know what is meant to hold.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.data.hole import Hole, Priority, Rule
from liftls.rules.completeness.borrowing import with_conditions
from liftls.rules.completeness.observed import changes_state, with_postconditions
from liftls.rules.completeness.solved import with_proved
from liftls.rules.questions import is_shown, needs_contract, question
from liftls.semantic.context import FunctionContext
from liftls.suggest.contracts.borrowed import borrowed_conditions
from liftls.syntax import nodes
from liftls.trace.evidence import observed
from liftls.verify.jobs import findings_of

RULE = Rule(
    "missing-postcondition",
    "completeness",
    "add_postconditions",
    "AssertionList",
    "assertion",
    Priority.POSTCONDITIONS,
)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    result = next((value for value in ctx.scope.returned if not nodes.is_none(value)), None)
    if (
        (result or changes_state(ctx))
        and needs_contract(ctx)
        and not any(clause.role == "postcondition" for clause in ctx.scope.clauses)
    ):
        if not (is_shown(ctx) or findings_of(ctx) or observed(ctx)):
            return
        evidence = [ctx.evidence(result, f"it returns {ctx.quote(result)}")] if result else []
        subject = "the result" if result else "`self` afterwards"
        message = f"No postcondition says what holds for {subject}; add a `post:` line."
        like = borrowed_conditions(ctx.db, (ctx.key, "postcondition")) if is_shown(ctx) else ()
        hole = with_conditions(ctx, question(ctx, RULE, message, evidence), "postcondition", like)
        yield with_proved(ctx, with_postconditions(ctx, hole))
