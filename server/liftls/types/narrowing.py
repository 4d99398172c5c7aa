"""What the outcome of a test shows about a variable's type."""

from __future__ import annotations

from collections.abc import Mapping

from liftls.syntax import nodes
from liftls.types import terms
from liftls.types.context import Scene
from liftls.types.guesses import About, Guess
from liftls.types.terms import NONE, Union

# The values of variables, and of attributes such as `self.name` that were tested or assigned.
State = Mapping[str, Guess]

# Each link of a chain asks about those before it, so only the nearest count.
_MOST_OPERANDS = 32


def narrowed(
    scene: Scene, seen: Mapping[nodes.Node, Guess], test: nodes.Expr, holds: bool, state: State
) -> State:
    """`seen` has the values that the parts of the test have just had."""
    match test:
        case nodes.UnaryOp(op="not"):
            return narrowed(scene, seen, test.operand, not holds, state)
        case nodes.BoolOp() if holds == (test.op == "and"):
            operands: list[nodes.Expr] = [test]
            while isinstance(first := operands[-1], nodes.BoolOp) and first.op == test.op:
                operands[-1:] = [first.right, first.left] if len(operands) < _MOST_OPERANDS else [first.right]
            for operand in reversed(operands):
                state = narrowed(scene, seen, operand, holds, state)
            return state
        case nodes.Compare(operands=(subject, nodes.Constant(value=None)), ops=(op,)) if subject in seen:
            value = seen[subject]
            is_none = holds == (op in ("is", "=="))
            return _with(state, subject, value._replace(union=(NONE,)) if is_none else present(scene, value))
        case nodes.Call(func=nodes.Name(id="isinstance"), args=(first, second)) if second.value in seen:
            classes = scene.instances(seen[second.value])
            return _with(state, first.value, _tested(scene, seen[first.value], classes, holds))
        case nodes.Name() | nodes.Attribute() | nodes.NamedExpr() if holds and test in seen:
            return _with(state, test, present(scene, seen[test]))
    return state


def _with(state: State, subject: nodes.Expr, value: Guess) -> State:
    name = nodes.dotted(subject.target if isinstance(subject, nodes.NamedExpr) else subject)
    return {**state, name: value} if name and value != state.get(name) else state


def present(scene: Scene, value: Guess) -> Guess:
    """Without `None`."""
    opened = scene.catalog.expanded(value.union)
    if NONE not in opened:
        return value
    return value._replace(
        union=terms.without(value.union if NONE in value.union else opened, NONE) or terms.UNSEEN
    )


def _tested(scene: Scene, value: Guess, classes: Union, holds: bool) -> Guess:
    members = scene.catalog.expanded(value.union)
    matching = tuple(
        one for one in members if not terms.is_vague(classes) and scene.catalog.fits((one,), classes)
    )
    if not holds:
        return value._replace(union=terms.without(members, *matching) or terms.UNSEEN) if matching else value
    about = value.about and About(value.about.name, value.about.part or "narrowed")
    if matching and not value.about:
        return value._replace(union=matching)
    return Guess(matching or classes, 1 if not matching else value.confidence, "made", about)
