"""The conditions that a function states, in the form in which the solver compares them."""

from __future__ import annotations

from collections import Counter

from liftls.analysis.conditions import condition
from liftls.analysis.contract_libraries import contract_decorators, decorator_of, is_boolean
from liftls.analysis.specs import assertion_of
from liftls.analysis.view import View
from liftls.memo import Probe
from liftls.model import code
from liftls.model.clauses import RESULT
from liftls.model.consistency import Consistency, Contract, Stated
from liftls.model.errors import Unfit
from liftls.model.facts import Clause

# None while the solver has not answered.
consistencies = Probe[Contract, Consistency | None]("consistencies", None)


def stated_conditions(view: View) -> dict[Stated, Clause]:
    """The pre- and postconditions in order, without those that could give another answer each time."""
    found: dict[Stated, Clause] = {}
    for clause in _conditions(view):
        text = assertion_of(view, clause).predicate
        test = f"not ({view.text(clause.test)})" if clause.test and clause.form == "guard" else text
        if may_give_message(view, clause):
            continue
        is_enforced = clause.form in ("guard", "assert")
        try:
            has_names = bool(condition(view, test, clause.role).names)
        except Unfit:
            if is_enforced:  # Running it may change what the checks before it saw.
                found = {one: old for one, old in found.items() if not _reads_state(one, old)}
            continue
        # `assert False` marks a function that must not be called, and secrets all look alike once starred.
        if (has_names or not is_enforced) and "***" not in test:
            found.setdefault(Stated(clause.role, text, test, is_enforced), clause)
    return found


def may_give_message(view: View, clause: Clause) -> bool:
    """To deal, `x > 0 or "too small"` is not always true: a string is the message of a violation."""
    if clause.form != "decorator":
        return False
    call, validator = decorator_of(view.scope, clause)
    known = contract_decorators().get(view.library_name(call.func))
    return known is not None and known.rejects_text and not is_boolean(validator.body)


def _reads_state(stated: Stated, clause: Clause) -> bool:
    nodes = code.walk(clause.test) if clause.test and stated.kind == "precondition" else ()
    return any(isinstance(one, code.Attr | code.Index | code.Call) for one in nodes)


def declared_types(view: View) -> tuple[tuple[str, str], ...]:
    named = [(one.name, one.annotation) for one in view.scope.params if not one.stars]
    return tuple((name, view.text(node)) for name, node in (*named, (RESULT, view.function.returns)) if node)


def may_interact(view: View) -> bool:
    """Whether the conditions are worth the solver's time. Most speak of each value just once."""
    nodes = [node for one in _conditions(view) if one.test for node in code.walk(one.test)]
    called = {node.func for node in nodes if isinstance(node, code.Call)}
    counts = Counter(node.id for node in nodes if isinstance(node, code.Name) and node not in called)
    return any(count > 1 for count in counts.values()) or any(map(_is_bounded, nodes))


def _is_bounded(node: code.Node) -> bool:
    """Whether a comparison could settle itself, as a chain or a length can."""
    return isinstance(node, code.Compare) and (
        len(node.ops) > 1
        or any(isinstance(one, code.Call) and one.name in ("len", "abs") for one in node.operands)
    )


def _conditions(view: View) -> list[Clause]:
    return [one for one in view.scope.clauses if one.test and one.role != "invariant"]
