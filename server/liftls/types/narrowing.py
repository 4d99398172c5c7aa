"""What the outcome of a test shows about a variable's type."""

from __future__ import annotations

from collections.abc import Mapping

from liftls.flow.narrowing import Predicate, predicates
from liftls.syntax import nodes
from liftls.types.guesses import MISSING, About, Guess, join_all
from liftls.types.operations import Operations
from liftls.types.terms import NONE

# The values of variables, and of attributes such as `self.name` that were tested or assigned.
State = Mapping[str, Guess]
Types = Mapping[nodes.Node, Guess]


def narrowed(operations: Operations, types: Types, test: nodes.Expr, outcome: bool, state: State) -> State:
    """`types` has the values that the parts of the test have just had."""
    return _Narrower(operations, types).after(predicates(test, outcome), state)


class _Narrower:
    def __init__(self, operations: Operations, types: Types) -> None:
        self._operations, self._types = operations, types

    def after(self, shown: list[Predicate] | tuple[Predicate, ...], state: State) -> State:
        for predicate in shown:
            if predicate.kind == "any":
                state = self._after_any(predicate, state)
            elif (name := nodes.dotted(predicate.subject)) and (
                value := state.get(name) or self._types.get(predicate.subject)
            ):
                narrow = self._narrow(predicate, value)
                state = state if narrow == value else {**state, name: narrow}
        return state

    def _after_any(self, predicate: Predicate, state: State) -> State:
        """Only what every alternative narrows is narrowed."""
        ends = [self.after(alternative, state) for alternative in predicate.alternatives]
        if any(end is state for end in ends):
            return state
        names = [name for name in ends[0] if all(end.get(name) is not state.get(name) for end in ends)]
        return {**state, **{name: join_all(end[name] for end in ends) for name in names}}

    def _narrow(self, predicate: Predicate, value: Guess) -> Guess:
        operations, kind, holds = self._operations, predicate.kind, predicate.holds
        if kind == "none" and holds:
            return Guess((NONE,), value.confidence, value.origin, value.about)
        if predicate.operand and (kind == "instance" or (kind == "type" and holds)):
            classes = operations.instances(self._types.get(predicate.operand, MISSING))
            about = value.about and About(value.about.name, value.about.part or "narrowed")
            return operations.tested(value, classes, holds).standing_for(about if holds else value.about)
        return operations.present(value) if kind in ("none", "truthy") and predicate.excludes_none else value
