"""The conditions that a function states, in the form in which the solver compares them."""

from __future__ import annotations

from collections import Counter

from liftls.analyses.specs.conditions import condition
from liftls.analyses.specs.extraction import assertion_of
from liftls.data.consistency import Consistency, Contract, Stated
from liftls.db.queries import Probe
from liftls.errors import Unfit
from liftls.models.contract_libraries import contract_decorators, decorator_of, is_boolean
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT, Clause

# None while the solver has not answered.
consistencies = Probe[Contract, Consistency | None]("consistencies", None)


def stated_conditions(ctx: FunctionContext) -> dict[Stated, Clause]:
    """The pre- and postconditions in order, without those that could give another answer each time."""
    found: dict[Stated, Clause] = {}
    for clause in _conditions(ctx):
        text = assertion_of(ctx, clause).predicate
        test = f"not ({ctx.text(clause.test)})" if clause.test and clause.form == "guard" else text
        if may_give_message(ctx, clause):
            continue
        is_enforced = clause.form in ("guard", "assert")
        try:
            has_names = bool(condition(ctx, test, clause.role).names)
        except Unfit:
            if is_enforced:  # Running it may change what the checks before it saw.
                found = {node: old for node, old in found.items() if not _reads_state(node, old)}
            continue
        # `assert False` marks a function that must not be called, and secrets all look alike once starred.
        if (has_names or not is_enforced) and "***" not in test:
            found.setdefault(Stated(clause.role, text, test, is_enforced), clause)
    return found


def may_give_message(ctx: FunctionContext, clause: Clause) -> bool:
    """Whether a condition may give a string, as `x > 0 or "too small"` does. deal takes that as failure."""
    if clause.form != "decorator":
        return False
    call, validator = decorator_of(ctx.scope, clause)
    known = contract_decorators().get(ctx.library_name(call.func))
    return known is not None and known.rejects_text and not is_boolean(validator.body)


def _reads_state(stated: Stated, clause: Clause) -> bool:
    parts = nodes.walk(clause.test) if clause.test and stated.kind == "precondition" else ()
    return any(isinstance(part, nodes.Attribute | nodes.Subscript | nodes.Call) for part in parts)


def declared_types(ctx: FunctionContext) -> tuple[tuple[str, str], ...]:
    named = [(param.name, param.annotation) for param in ctx.scope.params if not param.stars]
    return tuple((name, ctx.text(node)) for name, node in (*named, (RESULT, ctx.function.returns)) if node)


def may_interact(ctx: FunctionContext) -> bool:
    """Whether the conditions are worth the solver's time. Most speak of each value just once."""
    parts = [node for clause in _conditions(ctx) if clause.test for node in nodes.walk(clause.test)]
    called = {node.func for node in parts if isinstance(node, nodes.Call)}
    counts = Counter(node.id for node in parts if isinstance(node, nodes.Name) and node not in called)
    return any(count > 1 for count in counts.values()) or any(map(_is_bounded, parts))


def _is_bounded(node: nodes.Node) -> bool:
    """Whether a comparison could settle itself, as a chain or a length can."""
    return isinstance(node, nodes.Compare) and (
        len(node.ops) > 1
        or any(
            isinstance(operand, nodes.Call) and operand.name in ("len", "abs") for operand in node.operands
        )
    )


def _conditions(ctx: FunctionContext) -> list[Clause]:
    return [clause for clause in ctx.scope.clauses if clause.test and clause.role != "invariant"]
