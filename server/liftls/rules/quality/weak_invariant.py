"""A stated condition is always true, or follows from the others, so it checks nothing.

Some are plain from the text: a constant, a tuple in an `assert`, a value compared with itself, a
length compared with zero by `>=`, and `x or not x`. z3 finds the rest among the pre- and
postconditions. A check that only a later one makes redundant may be there for its own message, so
only the strict profile reports that. `x == x` is the usual test for NaN, and is reported only if the
annotation of `x` rules NaN out.

Example:

    assert (count > 0, "count must be positive")

Use instead:

    assert count > 0, "count must be positive"

For what z3 finds, the fill drops the condition. It is unsafe, and never applied in bulk.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from liftls.analyses.specs.contracts import declared_types, may_give_message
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
# Types whose every value equals itself. A container does even if it holds NaN.
_REFLEXIVE = {"int", "bool", "str", "bytes", "none", "list", "tuple", "set", "frozenset", "dict", "literal"}


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    clauses = [clause for clause in ctx.scope.clauses if not may_give_message(ctx, clause)]
    for clause in clauses:
        if (reason := weakness(ctx, clause)) and not role(ctx.db, ctx.key).is_test:
            span = nodes.Node(clause.start, clause.end)
            fault = "is never true, so the guard" if clause.form == "guard" else "is always true, so it"
            message = f"{ctx.quote(span)} {fault} checks nothing; state a real condition."
            evidence = ctx.evidence(span, f"in {ctx.quote(span)}, {reason}")
            yield Hole(RULE, "", ctx.place(ctx.function.name), message, (evidence,))
    yield from inconsistency.weaknesses(ctx, RULE, [clause for clause in clauses if weakness(ctx, clause)])


def weakness(ctx: FunctionContext, clause: Clause) -> str | None:
    if clause.test is None:
        return None
    types = dict(declared_types(ctx)) if isinstance(ctx.scope.node, nodes.FunctionDef) else {}
    return (_never if clause.form == "guard" else always_true)(clause.test, types)


def always_true(test: nodes.Expr, types: Mapping[str, str]) -> str | None:
    """Why a test cannot fail, if that is plain. `types` has the signature's annotations by name."""
    match test:
        case nodes.Display(kind="tuple", items=(first, *_)) if not isinstance(first, nodes.Starred):
            return "a tuple with items is always true"
        case nodes.Compare(operands=(left, right), ops=("==" | "is" | "<=" | ">=",)) if _same(left, right):
            if test.ops == ("is",) or _equals_itself(types.get(nodes.dotted(left) or "", "")):
                return "a value is compared with itself"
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
                else always_true(test.left, types) or always_true(test.right, types)
            )
    # Comparisons of constants are a way to document arithmetic, and are left alone.
    return "the value is a constant" if isinstance(test, nodes.Constant | nodes.Str) and truth(test) else None


def _never(test: nodes.Expr, types: Mapping[str, str]) -> str | None:
    match test:
        case nodes.UnaryOp(op="not"):
            return always_true(test.operand, types)
        case nodes.Compare(operands=(nodes.Call(func=nodes.Name(id="len")), bound), ops=("<",)) if (
            evaluate(bound) == 0
        ):
            return "no length is negative"
    return None


def _equals_itself(annotation: str) -> bool:
    """Whether a type rules out NaN, which a float, a `Decimal`, an array or an unknown class may be."""
    text = re.sub(r"\btyping\.|['\" ]", "", annotation).lower()
    text = re.sub(r"^optional\[(.*)\]$", r"\1", text)
    while (outer := re.sub(r"\[[^][]*\]", "", text)) != text:
        text = outer
    return set(text.split("|")) <= _REFLEXIVE


def _same(left: nodes.Node, right: nodes.Node) -> bool:
    return nodes.dotted(left) is not None and nodes.dotted(left) == nodes.dotted(right)
