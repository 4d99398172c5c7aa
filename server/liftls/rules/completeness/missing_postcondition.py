"""A function returns a value, and nothing says what holds for it.

By default it is reported where the solver proves a condition, or traced tests suggest one. State it
in the docstring, where `__return__` is the result, or with an icontract or deal decorator.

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

from liftls.analysis.like_contracts import borrowed_conditions
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.hole import Hole, Priority, Rule
from liftls.rules.completeness.borrowing import with_conditions
from liftls.rules.completeness.observed import with_postconditions
from liftls.rules.completeness.solved import with_proved
from liftls.rules.questions import is_shown, needs_contract, question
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


def detect(view: View) -> Iterator[Hole]:
    result = next((value for value in view.scope.returned if not code.is_none(value)), None)
    if (
        result
        and needs_contract(view)
        and not any(clause.role == "postcondition" for clause in view.scope.clauses)
    ):
        if not (is_shown(view) or findings_of(view) or observed(view)):
            return
        evidence = [view.evidence(result, f"it returns {view.quote(result)}")]
        message = "No postcondition says what holds for the result; add a `post:` line."
        like = borrowed_conditions(view.db, (view.key, "postcondition")) if is_shown(view) else ()
        hole = with_conditions(view, question(view, RULE, message, evidence), "postcondition", like)
        yield with_proved(view, with_postconditions(view, hole))
