"""A concrete function states a contract, but its body is a placeholder.

A placeholder is `pass`, `...` or `raise NotImplementedError`; outside a class, the last may follow
guards. Abstract methods, methods of a `Protocol` and methods that a subclass in the file overrides
are meant to have one.

Example:

    def clamp(x: int, limit: int) -> int:
        '''Limit a number.

        post: __return__ <= limit
        '''
        ...

There is no fill.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis.roles import is_overridden, role
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.hole import Hole, Priority, Rule

RULE = Rule(
    "missing-implementation",
    "completeness",
    "implement_body",
    "Implementation",
    "implementation",
    Priority.OTHER,
)


def detect(view: View) -> Iterator[Hole]:
    scope, kind = view.scope, role(view.db, view.key)
    clauses = [clause for clause in scope.clauses if clause.test or clause.form == "prose"]
    # A method that checks its arguments and then gives up is a base for subclasses elsewhere.
    if (
        not clauses
        or not (scope.is_placeholder or (scope.awaits_body and not view.definition.owner))
        or kind.is_abstract
        or kind.is_test
        or view.key.path.endswith(".pyi")
    ):
        return
    if not (view.definition.owner and is_overridden(view.db, view.key)):
        spans = [code.Node(clause.start, clause.end) for clause in clauses]
        evidence = tuple(view.evidence(span, f"the contract states {view.quote(span)}") for span in spans)
        message = f"`{view.function.name.id}` has a contract but only a placeholder body; implement it."
        yield Hole(RULE, "", view.place(view.function.name), message, evidence)
