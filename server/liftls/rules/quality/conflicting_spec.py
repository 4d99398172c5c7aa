"""A stated condition is contradicted: by other conditions, by the code, or by a traced call.

z3 compares the conditions with each other, and names a set that no call can meet and from which none
can be spared.

The solver looks for a call that breaks a postcondition, and for a call in the body that always
breaks its callee's precondition. Where a function promises nothing, it looks for a call that meets the
written preconditions and still crashes, or makes a contract library refuse a call in the body. An override
must admit each call that its base admits.

A `pre:`, `post:` or `inv:` line that does not parse, or that names
something out of scope, is reported too.

After `liftls trace`, each condition is tried on calls that passing tests made. One that is false
for a call that returned is wrong, or else the code or the test is. So is an invariant of the class
that a public method left false.

Example:

    def change(paid, price):
        '''post: __return__ > 0'''
        return paid - price

    def test_exact_money():
        assert change(5, 5) == 0

Use instead:

    def change(paid, price):
        '''post: __return__ >= 0'''
        return paid - price

One fill removes the condition. For a failing call, the first fill is the weakest simple precondition
that the solver found to mend it. Both are unsafe, since the fault may lie in the code.

One call is one hole, however many clauses it breaks. A call that fails only for absurdly large numbers
is reported in the strict profile alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from liftls.data.hole import Hole, Priority, Rule
from liftls.rules.quality import inconsistency, refutations, traced_conflicts
from liftls.semantic.context import FunctionContext
from liftls.syntax.facts import ScopeKind

RULE = Rule(
    "conflicting-spec",
    "quality",
    "resolve_conflict",
    "AssertionConflict",
    "assertion",
    Priority.CONFLICTS,
    "warning",
    names_subject=True,
)
EVERY_SCOPE = True

# Each gives holes of the rule that it is handed. Those with the same subject are merged.
_SOURCES: tuple[Callable[[FunctionContext, Rule], Iterable[Hole]], ...] = (
    inconsistency.conflicts,
    traced_conflicts.conflicts,
)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    is_overload = ctx.key.variant.startswith("overload")
    if not is_overload:
        yield from refutations.malformed(ctx, RULE)
    if is_overload or ctx.scope.kind is not ScopeKind.FUNCTION:
        return
    for source in _SOURCES if ctx.scope.clauses else ():
        yield from source(ctx, RULE)
    yield from traced_conflicts.broken_invariants(ctx, RULE)
    yield from refutations.conflicts(ctx, RULE)
