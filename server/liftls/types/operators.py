"""What operators give, and what they suggest about their operands."""

from __future__ import annotations

from liftls.syntax import nodes
from liftls.types import terms
from liftls.types.context import Scene, item_of
from liftls.types.guesses import MISSING, Argument, Guess
from liftls.types.terms import BOOL, BYTES, FLOAT, INT, NONE, STR, UNKNOWN

_METHODS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow",
    "@": "matmul", "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift",
}  # fmt: skip
_NUMBERS = {INT, FLOAT, BOOL}
_TEXTS = ((STR,), (BYTES,))


def binary(scene: Scene, node: nodes.Node, op: str, left: Argument, right: Argument) -> Guess:
    first, second = (terms.without(scene.catalog.classes(one.guess.union), NONE) for one in (left, right))
    # What is taken from 1 is a fraction.
    is_complement = op == "-" and isinstance(left.node, nodes.Constant) and left.node.value == 1
    _note_operand(scene, node, op, left.guess, right.guess.giving(second), True)
    _note_operand(
        scene, node, op, right.guess, left.guess.giving((FLOAT,) if is_complement else first), False
    )
    both = Guess((), min(left.guess.confidence, right.guess.confidence), "operator")
    if first in _TEXTS and op in "+*%":
        return Guess(first, left.guess.confidence if op == "%" or second == first else 0.95, "operator")
    if second in _TEXTS and op in "+*" and (terms.is_vague(first) or first == (INT,)):
        return Guess(second, 0.95, "operator")
    members = {*first, *second}
    if members & _NUMBERS and members <= {*_NUMBERS, UNKNOWN} and op != "@":
        is_whole = FLOAT not in members and op != "/"
        number = BOOL if members == {BOOL} and op in "&|^" else INT if is_whole else FLOAT
        if op == "**" and not isinstance(right.node, nodes.Constant):
            both = both.doubted(0.7)
        return both._replace(union=terms.union({number, *members & {UNKNOWN}}))
    # A number leaves whatever is no number to the other operand.
    is_left_out = first and {*first} <= _NUMBERS
    result = MISSING if is_left_out else scene.special(left.guess, f"__{_METHODS[op]}__", node, [right])
    if terms.is_vague(result.union) and not terms.is_vague(first):
        result = scene.special(right.guess, f"__r{_METHODS[op]}__", node, [left])
    return result.doubted(both.confidence if not terms.is_vague(second) else 0.9)


def _note_operand(scene: Scene, node: nodes.Node, op: str, value: Guess, other: Guess, is_left: bool) -> None:
    if not value.about:
        return
    known = terms.without(other.union, UNKNOWN)
    is_number = bool(known) and {*known} <= _NUMBERS
    if is_number or (not known and op in ("*", "/", "**", "-")):
        # Counts get added to and taken from; quantities get scaled, or taken from a whole.
        is_scaled = op in ("*", "/", "**") or (op == "-" and not is_left)
        is_open = not known or (is_scaled and UNKNOWN in other.union)
        number = other.giving((FLOAT,) if is_open else known)
        scene.note(value, "scaled" if is_scaled else "counted", node, number, op)
    elif op == "*" and known:
        scene.note(value, "counted", node, other.giving((INT,)), "repeat")
    elif op in "+|&-":
        scene.note(value, "joined", node, other, op)


def compared(scene: Scene, node: nodes.Compare, values: list[Guess]) -> Guess:
    for op, left, right in zip(node.ops, values, values[1:], strict=False):
        if right.union == (NONE,) and not right.about:
            scene.note(left, "none", node, detail="guard" * _is_refusal(scene, node))
        elif op.endswith("in"):
            scene.note(right, "searched", node)
            scene.note(left, "among", node, scene.item(right._replace(about=None), node))
            scene.note(right._replace(about=item_of(right)), "among", node, left)
        else:
            detail = "order" if op[0] in "<>" else op
            scene.note(left, "compared", node, right, detail)
            scene.note(right, "compared", node, left, detail)
    is_plain = all(op[0] in "in" for op in node.ops) or all(map(_is_builtin, values))
    # Arrays and query builders overload the other operators.
    return Guess((BOOL,), 1 if is_plain else 0.95, "operator")


def _is_refusal(scene: Scene, test: nodes.Expr) -> bool:
    clauses = scene.ctx.scope.clauses
    return any(one.test and one.form == "guard" and one.test is test for one in clauses)


def _is_builtin(value: Guess) -> bool:
    return value.confidence == 1 and all(one.home == "builtins" or one == NONE for one in value.union)


def unary(scene: Scene, node: nodes.UnaryOp, operand: Guess) -> Guess:
    if node.op == "not":
        scene.note(operand, "truth", node)
        return Guess((BOOL,), 1, "operator")
    scene.note(operand, "counted", node, Guess((INT,)), "sign")
    if operand.union in ((INT,), (FLOAT,)):
        return operand.giving(operand.union)
    name = {"-": "__neg__", "+": "__pos__", "~": "__invert__"}.get(node.op)
    return scene.special(operand, name, node) if name else MISSING
