"""A stated condition is always true, or follows from the others, so it checks nothing.

Some are plain from the text: a constant, a tuple in an `assert`, a value compared with itself, a
length compared with zero by `>=`, and `x or not x`. z3 finds the rest among the pre- and
postconditions. A check that only a later one makes redundant may be there for its own message, so
only the strict profile reports that.

Example:

    assert (count > 0, "count must be positive")

Use instead:

    assert count > 0, "count must be positive"

For what z3 finds, the fill drops the condition. It is unsafe, and never applied in bulk.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.specs.contracts import may_give_message
from liftls.data.hole import Hole, Priority, Rule
from liftls.rules.quality import inconsistency
from liftls.semantic.constants import evaluate, truth
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.syntax.facts import Clause

RULE = Rule(
    "weak-invariant",
    "quality",
    "strengthen_invariants",
    "AssertionRefinement",
    "assertion",
    Priority.WEAK_INVARIANTS,
)


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    clauses = [clause for clause in ctx.scope.clauses if not may_give_message(ctx, clause)]
    for clause in clauses:
        if (reason := weakness(clause)) and not role(ctx.db, ctx.key).is_test:
            span = nodes.Node(clause.start, clause.end)
            fault = "is never true, so the guard" if clause.form == "guard" else "is always true, so it"
            message = f"{ctx.quote(span)} {fault} checks nothing; state a real condition."
            evidence = ctx.evidence(span, f"in {ctx.quote(span)}, {reason}")
            yield Hole(RULE, "", ctx.place(ctx.function.name), message, (evidence,))
    yield from inconsistency.weaknesses(ctx, RULE, [clause for clause in clauses if weakness(clause)])


def weakness(clause: Clause) -> str | None:
    if clause.test is None:
        return None
    return _never(clause.test) if clause.form == "guard" else always_true(clause.test)


def always_true(test: nodes.Expr) -> str | None:
    """Why a test cannot fail, if that is plain."""
    match test:
        case nodes.Display(kind="tuple", items=(first, *_)) if not isinstance(first, nodes.Starred):
            return "a tuple with items is always true"
        case nodes.Compare(operands=(left, right), ops=("==" | "is" | "<=" | ">=",)) if _same(left, right):
            return "a value is compared with itself, which only NaN can fail"
        case nodes.Compare(operands=(nodes.Call(func=nodes.Name(id="len")), bound), ops=(op,)):
            if (op, evaluate(bound)) in ((">=", 0), (">", -1)):
                return "no length is negative"
        case nodes.BoolOp(op="or"):
            opposite = getattr(test.right, "op", "") == "not" and _same(
                test.left, nodes.children(test.right)[0]
            )
            return (
                "one side is the opposite of the other"
                if opposite
                else always_true(test.left) or always_true(test.right)
            )
    # Comparisons of constants are a way to document arithmetic, and are left alone.
    return "the value is a constant" if isinstance(test, nodes.Constant | nodes.Str) and truth(test) else None


def _never(test: nodes.Expr) -> str | None:
    match test:
        case nodes.UnaryOp(op="not"):
            return always_true(test.operand)
        case nodes.Compare(operands=(nodes.Call(func=nodes.Name(id="len")), bound), ops=("<",)) if (
            evaluate(bound) == 0
        ):
            return "no length is negative"
    return None


def _same(left: nodes.Node, right: nodes.Node) -> bool:
    return nodes.dotted(left) is not None and nodes.dotted(left) == nodes.dotted(right)
