"""Lower libcst expressions, in source order so that the cursor can follow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

import libcst as cst

from liftls.syntax import nodes
from liftls.syntax.identifiers import canonical
from liftls.syntax.lowering.cursor import Cursor
from liftls.syntax.lowering.strings import evaluated, lower_string
from liftls.syntax.parser import Unparsable

_CONSTANTS = {"True": True, "False": False, "None": None}
OPERATORS = {
    "Add": "+", "Subtract": "-", "Multiply": "*", "Divide": "/", "FloorDivide": "//", "Modulo": "%",
    "Power": "**", "MatrixMultiply": "@", "LeftShift": "<<", "RightShift": ">>", "BitOr": "|",
    "BitAnd": "&", "BitXor": "^", "And": "and", "Or": "or", "Plus": "+", "Minus": "-", "BitInvert": "~",
    "Not": "not", "Equal": "==", "NotEqual": "!=", "LessThan": "<", "LessThanEqual": "<=",
    "GreaterThan": ">", "GreaterThanEqual": ">=", "In": "in", "NotIn": "not in", "Is": "is",
    "IsNot": "is not",
}  # fmt: skip
_BRACKETS: dict[type, tuple[Literal["list", "set"], str, str]] = {
    cst.List: ("list", "[", "]"),
    cst.ListComp: ("list", "[", "]"),
    cst.Set: ("set", "{", "}"),
    cst.SetComp: ("set", "{", "}"),
}


def lower(at: Cursor, node: cst.BaseExpression) -> nodes.Expr:
    handler = _HANDLERS.get(type(node))
    if handler is None:
        raise Unparsable(at.peek(), f"liftls does not know the syntax `{type(node).__name__}`")
    if not node.lpar:
        return handler(at, node)
    for _ in node.lpar:
        opening = at.take("(")
    lowered = handler(at, node)
    if type(node) is cst.Tuple:  # Its innermost parentheses belong to it.
        assert isinstance(lowered, nodes.Display)
        lowered = nodes.Display(opening, at.peek() + 1, "tuple", lowered.items)
    for _ in node.rpar:
        at.take(")")
    return lowered


def lower_after(at: Cursor, token: str, node: cst.BaseExpression) -> nodes.Expr:
    at.take(token)
    return lower(at, node)


def optional(at: Cursor, node: cst.BaseExpression | None) -> nodes.Expr | None:
    return None if node is None else lower(at, node)


def identifier(at: Cursor, node: cst.Name) -> nodes.Name:
    return nodes.Name(at.take(node.value), at.end, canonical(node.value))


def arguments(at: Cursor, elements: Sequence[cst.Arg]) -> tuple[nodes.Arg, ...]:
    lowered = []
    for node in elements:
        start = at.take(node.star)
        keyword = identifier(at, node.keyword).id if node.keyword else None
        if keyword:
            at.take("=")
        value = lower(at, node.value)
        lowered.append(nodes.Arg(start, at.end, keyword, node.star, value))
    return tuple(lowered)


def parameters(at: Cursor, node: cst.Parameters) -> tuple[nodes.Param, ...]:
    lowered = [_parameter(at, param, nodes.Passing.POSITIONAL_ONLY) for param in node.posonly_params]
    if lowered:
        at.take("/")
    lowered += [_parameter(at, param, nodes.Passing.EITHER) for param in node.params]
    if isinstance(node.star_arg, cst.Param | cst.ParamStar):
        at.take("*")
    if isinstance(node.star_arg, cst.Param):
        lowered.append(_parameter(at, node.star_arg, nodes.Passing.VAR_POSITIONAL))
    lowered += [_parameter(at, param, nodes.Passing.KEYWORD_ONLY) for param in node.kwonly_params]
    if node.star_kwarg:
        at.take("**")
        lowered.append(_parameter(at, node.star_kwarg, nodes.Passing.VAR_KEYWORD))
    return tuple(lowered)


def _parameter(at: Cursor, node: cst.Param, passing: nodes.Passing) -> nodes.Param:
    name = identifier(at, node.name)
    annotation = lower_after(at, ":", node.annotation.annotation) if node.annotation else None
    default = lower_after(at, "=", node.default) if node.default else None
    return nodes.Param(name.start, name.end, name.id, passing, annotation, default)


def _name(at: Cursor, node: cst.Name) -> nodes.Expr:
    start = at.take(node.value)
    if node.value in _CONSTANTS:
        return nodes.Constant(start, at.end, _CONSTANTS[node.value])
    return nodes.Name(start, at.end, canonical(node.value))


def _number(at: Cursor, node: cst.Integer | cst.Float | cst.Imaginary) -> nodes.Expr:
    start, text = at.take(node.value), node.value
    return nodes.Constant(
        start, at.end, int(text) if text.isdigit() and len(text) < 99 else evaluated(text, start)
    )


def _ellipsis(at: Cursor, node: cst.Ellipsis) -> nodes.Expr:
    return nodes.Constant(at.take("..."), at.end, ...)


def _string(at: Cursor, node: cst.BaseString) -> nodes.Expr:
    return lower_string(at, node, lower)


def _attribute(at: Cursor, node: cst.Attribute) -> nodes.Expr:
    start, value = at.peek(), lower(at, node.value)
    at.take(".")
    at.take(node.attr.value)
    return nodes.Attribute(start, at.end, value, canonical(node.attr.value))


def _subscript(at: Cursor, node: cst.Subscript) -> nodes.Expr:
    start, value = at.peek(), lower(at, node.value)
    at.take("[")
    items = tuple([_subscript_item(at, element.slice) for element in node.slice])
    is_tuple = len(items) > 1 or isinstance(node.slice[0].comma, cst.Comma)
    index = nodes.Display(items[0].start, at.end, "tuple", items) if is_tuple else items[0]
    at.take("]")
    return nodes.Subscript(start, at.end, value, index)


def _subscript_item(at: Cursor, node: cst.BaseSlice) -> nodes.Expr:
    start = at.peek()
    if isinstance(node, cst.Index):
        if not node.star:
            return lower(at, node.value)
        value = lower_after(at, "*", node.value)
        return nodes.Starred(start, at.end, value)
    assert isinstance(node, cst.Slice)
    low = optional(at, node.lower)
    at.take(":")
    high = optional(at, node.upper)
    if isinstance(node.second_colon, cst.Colon):
        at.take(":")
    step = optional(at, node.step)
    return nodes.Slice(start, at.end, low, high, step)


def _call(at: Cursor, node: cst.Call) -> nodes.Expr:
    start, func = at.peek(), lower(at, node.func)
    at.take("(")
    args = arguments(at, node.args)
    at.take(")")
    return nodes.Call(start, at.end, func, args)


def _operator(at: Cursor, node: cst.CSTNode) -> str:
    operator = OPERATORS[type(node).__name__]
    for word in operator.split():
        at.take(word)
    return operator


def _binary(at: Cursor, node: cst.BinaryOperation | cst.BooleanOperation) -> nodes.Expr:
    start, left, op, right = (
        at.peek(),
        lower(at, node.left),
        _operator(at, node.operator),
        lower(at, node.right),
    )
    return (nodes.BinOp if type(node) is cst.BinaryOperation else nodes.BoolOp)(
        start, at.end, left, op, right
    )


def _unary(at: Cursor, node: cst.UnaryOperation) -> nodes.Expr:
    start, op, operand = at.peek(), _operator(at, node.operator), lower(at, node.expression)
    return nodes.UnaryOp(start, at.end, op, operand)


def _comparison(at: Cursor, node: cst.Comparison) -> nodes.Expr:
    start, operands, ops = at.peek(), [lower(at, node.left)], []
    for target in node.comparisons:
        ops.append(_operator(at, target.operator))
        operands.append(lower(at, target.comparator))
    return nodes.Compare(start, at.end, tuple(operands), tuple(ops))


def _conditional(at: Cursor, node: cst.IfExp) -> nodes.Expr:
    start, body = at.peek(), lower(at, node.body)
    test, orelse = lower_after(at, "if", node.test), lower_after(at, "else", node.orelse)
    return nodes.IfExp(start, at.end, test, body, orelse)


def _starred(at: Cursor, node: cst.StarredElement) -> nodes.Expr:
    start, value = at.take("*"), lower(at, node.value)
    return nodes.Starred(start, at.end, value)


def _elements(
    at: Cursor, elements: Sequence[cst.BaseElement], is_bare: bool = False
) -> tuple[nodes.Expr, ...]:
    items = []
    for element in elements:
        items.append(lower(at, element if type(element) is cst.StarredElement else element.value))
        if at.items and not is_bare:  # After a bare tuple, the next line may be another statement.
            items += at.items.pop(at.end, ())
    return tuple(items)


def _tuple(at: Cursor, node: cst.Tuple) -> nodes.Expr:
    start, items = at.peek(), _elements(at, node.elements, not node.lpar)
    if not node.lpar and isinstance(node.elements[-1].comma, cst.Comma):
        at.take_comma()
    return nodes.Display(start, at.end, "tuple", items)


def _display(at: Cursor, node: cst.List | cst.Set) -> nodes.Expr:
    kind, opening, closing = _BRACKETS[type(node)]
    start, items = at.take(opening), _elements(at, node.elements)
    at.take(closing)
    return nodes.Display(start, at.end, kind, items)


def _dict(at: Cursor, node: cst.Dict) -> nodes.Expr:
    start, pairs = at.take("{"), []
    for element in node.elements:
        first = at.peek()
        key = lower(at, element.key) if isinstance(element, cst.DictElement) else None
        value = lower_after(at, ":" if key else "**", element.value)
        pairs.append(nodes.Pair(first, at.end, key, value))
        pairs += at.pairs.pop(at.end, ())
    at.take("}")
    return nodes.Dict(start, at.end, tuple(pairs))


def _loops(at: Cursor, node: cst.CompFor | None) -> tuple[nodes.Loop, ...]:
    loops = []
    while node:
        start = at.take("async" if node.asynchronous else "")
        target, source = lower_after(at, "for", node.target), lower_after(at, "in", node.iter)
        tests = tuple([lower_after(at, "if", clause.test) for clause in node.ifs])
        loops.append(nodes.Loop(start, at.end, source, target, tests, bool(node.asynchronous)))
        node = node.inner_for_in
    return tuple(loops)


def _comprehension(at: Cursor, node: cst.ListComp | cst.SetComp) -> nodes.Expr:
    kind, opening, closing = _BRACKETS[type(node)]
    start, value, loops = at.take(opening), lower(at, node.elt), _loops(at, node.for_in)
    at.take(closing)
    return nodes.Comprehension(start, at.end, kind, loops, None, value)


def _generator(at: Cursor, node: cst.GeneratorExp) -> nodes.Expr:
    start, value, loops = at.peek(), lower(at, node.elt), _loops(at, node.for_in)
    return nodes.Comprehension(start, at.end, "generator", loops, None, value)


def _dict_comprehension(at: Cursor, node: cst.DictComp | cst.StarredDictComp) -> nodes.Expr:
    start = at.take("{")
    key = lower(at, node.key) if isinstance(node, cst.DictComp) else None
    value, loops = lower_after(at, ":" if key else "**", node.value), _loops(at, node.for_in)
    at.take("}")
    return nodes.Comprehension(start, at.end, "dict", loops, key, value)


def _lambda(at: Cursor, node: cst.Lambda) -> nodes.Expr:
    start, params, body = at.take("lambda"), parameters(at, node.params), lower_after(at, ":", node.body)
    return nodes.Lambda(start, at.end, params, body)


def _await(at: Cursor, node: cst.Await) -> nodes.Expr:
    start, value = at.take("await"), lower(at, node.expression)
    return nodes.Await(start, at.end, value)


def _yield(at: Cursor, node: cst.Yield) -> nodes.Expr:
    start, source = at.take("yield"), node.value
    value = lower_after(at, "from", source.item) if isinstance(source, cst.From) else optional(at, source)
    return nodes.Yield(start, at.end, value, isinstance(source, cst.From))


def _walrus(at: Cursor, node: cst.NamedExpr) -> nodes.Expr:
    start, target, value = at.peek(), lower(at, node.target), lower_after(at, ":=", node.value)
    return nodes.NamedExpr(start, at.end, value, target)


_HANDLERS: dict[type, Callable[[Cursor, Any], nodes.Expr]] = {
    cst.Name: _name,
    cst.Integer: _number,
    cst.Float: _number,
    cst.Imaginary: _number,
    cst.Ellipsis: _ellipsis,
    cst.SimpleString: _string,
    cst.ConcatenatedString: _string,
    cst.FormattedString: _string,
    cst.TemplatedString: _string,
    cst.Attribute: _attribute,
    cst.Subscript: _subscript,
    cst.Call: _call,
    cst.BinaryOperation: _binary,
    cst.BooleanOperation: _binary,
    cst.UnaryOperation: _unary,
    cst.Comparison: _comparison,
    cst.IfExp: _conditional,
    cst.StarredElement: _starred,
    cst.Tuple: _tuple,
    cst.List: _display,
    cst.Set: _display,
    cst.Dict: _dict,
    cst.ListComp: _comprehension,
    cst.SetComp: _comprehension,
    cst.GeneratorExp: _generator,
    cst.DictComp: _dict_comprehension,
    cst.StarredDictComp: _dict_comprehension,
    cst.Lambda: _lambda,
    cst.Await: _await,
    cst.Yield: _yield,
    cst.NamedExpr: _walrus,
}
