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

from liftls.data.hole import Hole, Priority, Rule
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import is_overridden, role
from liftls.syntax import nodes

RULE = Rule(
    "missing-implementation",
    "completeness",
    "implement_body",
    "Implementation",
    "implementation",
    Priority.OTHER,
)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    scope, kind = ctx.scope, role(ctx.db, ctx.key)
    clauses = [clause for clause in scope.clauses if clause.test or clause.form == "prose"]
    # A method that checks its arguments and then gives up is a base for subclasses elsewhere.
    if (
        not clauses
        or not (scope.is_placeholder or (scope.awaits_body and not ctx.definition.owner))
        or kind.is_abstract
        or kind.is_test
        or ctx.key.path.endswith(".pyi")
    ):
        return
    if not (ctx.definition.owner and is_overridden(ctx.db, ctx.key)):
        spans = [nodes.Node(clause.start, clause.end) for clause in clauses]
        evidence = tuple(ctx.evidence(span, f"the contract states {ctx.quote(span)}") for span in spans)
        message = f"`{ctx.function.name.id}` has a contract but only a placeholder body; implement it."
        yield Hole(RULE, "", ctx.place(ctx.function.name), message, evidence)
