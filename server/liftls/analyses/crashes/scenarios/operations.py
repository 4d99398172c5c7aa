"""What an operation raises if its operand has a bad value."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

from liftls.analyses.crashes.scenarios.values import Bad
from liftls.models.failures import Raises, failures
from liftls.models.library import words
from liftls.models.schema import Call, Table
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import CALL
from liftls.syntax import nodes

C = TypeVar("C", bound=Call)

_ARITHMETIC = ("+", "-", "*", "/", "//", "**")
_NONE_HAS = frozenset(dir(None))


class Fault(NamedTuple):
    operation: nodes.Node
    # As code in any file would name it: dotted, unless it is a builtin.
    exception: str


def models_of(ctx: FunctionContext, call: nodes.Call, table: Table[C]) -> list[C]:
    """A call's entries. Those for a method on anything leave out modules and the project's own functions."""
    if call.name not in table.words:
        return []
    ref = ctx.resolve_wide(call.func)
    if ref and not ref.path and (found := table.all(ref.name)):
        return found
    is_method = type(call.func) is nodes.Attribute and (not ref or (not ref.path and CALL in ref.name))
    return table.all("", call.name) if is_method else []


def fault_of(ctx: FunctionContext, operand: nodes.Expr, bad: Bad) -> Fault | None:
    parent = ctx.scope.parents.get(operand)
    if bad in ("unbound", "unset", "absent"):
        return _on_missing(operand, bad)
    if type(parent) is nodes.Arg and not parent.star:
        return _on_argument(ctx, parent, bad)
    if parent is None:
        return None
    if bad == "none":
        exception = _on_none(operand, parent)
        is_loop = isinstance(parent, nodes.For | nodes.Loop | nodes.WithItem | nodes.Assign)
        return Fault(operand if is_loop else parent, exception) if exception else None
    if bad == "long":
        target = parent.targets[0] if type(parent) is nodes.Assign and parent.value is operand else None
        is_fixed = type(target) is nodes.Display and nodes.Starred not in map(type, target.items)
        return Fault(parent, "ValueError") if is_fixed else None
    if bad == "zero":
        return Fault(parent, "ZeroDivisionError") if _divides(ctx, operand, parent) else None
    if bad == "malformed":
        call = ctx.scope.parents.get(parent) if type(parent) is nodes.Attribute else None
        model = parser_of(ctx, call, "receiver") if type(call) is nodes.Call else None
        return Fault(call, model.exceptions[0]) if call and model else None
    return _on_sequence(ctx, operand, parent, int(bad == "short")) if bad in ("empty", "short") else None


def _on_missing(operand: nodes.Expr, bad: Bad) -> Fault | None:
    if bad == "absent":
        return Fault(operand, "KeyError") if type(operand) is nodes.Subscript else None
    if bad == "unset":
        return Fault(operand, "AttributeError") if type(operand) is nodes.Attribute else None
    return Fault(operand, "UnboundLocalError") if type(operand) is nodes.Name else None


def _on_none(operand: nodes.Expr, parent: nodes.Node) -> str | None:
    match parent:
        case nodes.Attribute():
            return None if parent.name in _NONE_HAS else "AttributeError"
        case (
            nodes.Subscript(value=used)
            | nodes.Call(func=used)
            | nodes.For(iter=used)
            | nodes.Loop(iter=used)
            | nodes.WithItem(value=used)
            | nodes.Await(value=used)
            | nodes.Arg(value=used)
            | nodes.Starred(value=used)
            | nodes.Yield(value=used, delegates=True)
            | nodes.UnaryOp(operand=used, op="-")
            | nodes.Pair(value=used, key=None)
        ):
            fails = used is operand
        case nodes.BinOp() | nodes.AugAssign():
            fails = parent.op in _ARITHMETIC
        case nodes.Compare(operands=(_, right), ops=(op,)):
            fails = right is operand if op.endswith("in") else op[0] in "<>"
        case nodes.Assign():
            fails = parent.value is operand and type(parent.targets[0]) is nodes.Display
        case nodes.FormattedValue():
            fails = bool(parent.spec) and not parent.conversion
        case _:
            fails = False
    return "TypeError" if fails else None


def _on_sequence(ctx: FunctionContext, operand: nodes.Expr, parent: nodes.Node, length: int) -> Fault | None:
    match parent:
        case nodes.Subscript() if parent.value is operand and type(index := evaluate(parent.index)) is int:
            is_stored = parent in getattr(ctx.scope.parents.get(parent), "targets", ())
            return None if is_stored or -length <= index < length else Fault(parent, "IndexError")
        case nodes.Assign(targets=(nodes.Display() as target,)) if parent.value is operand:
            needed = sum(type(item) is not nodes.Starred for item in target.items)
            return Fault(parent, "ValueError") if needed > length else None
        case nodes.Attribute() if not length and parent.name in words("taking-methods"):
            call = ctx.scope.parents.get(parent)
            if type(call) is nodes.Call and [evaluate(arg.value) for arg in call.args] in ([], [0], [-1]):
                return Fault(call, "KeyError" if parent.name == "popitem" else "IndexError")
    return None


def _on_argument(ctx: FunctionContext, arg: nodes.Arg, bad: Bad) -> Fault | None:
    call = ctx.scope.parents.get(arg)
    if type(call) is not nodes.Call or arg.keyword:
        return None
    position = call.args.index(arg)
    if bad == "malformed":
        model = None if position else parser_of(ctx, call, "argument")
        return Fault(call, model.exceptions[0]) if model else None
    if bad == "surrogate":
        method = ctx.scope.parents.get(call)
        outer = ctx.scope.parents.get(method) if type(method) is nodes.Attribute else None
        is_encoded = type(outer) is nodes.Call and outer.name == "encode" and not outer.argument(1, "errors")
        return Fault(outer, "UnicodeEncodeError") if outer and is_encoded and call.name == "chr" else None
    if bad == "none" and call.name == "join" and type(getattr(call.func, "value", None)) is nodes.Str:
        return Fault(call, "TypeError")
    keywords = [other.keyword for other in call.args if other.keyword]
    for refusal in models_of(ctx, call, failures().refusals):
        is_spared = (refusal.alone and len(call.args) > len(keywords) + 1) or set(keywords) & set(
            refusal.unless
        )
        if refusal.value == bad and position in refusal.at and not is_spared:
            return Fault(call, refusal.exception)
    return None


def parser_of(ctx: FunctionContext, call: nodes.Call, role: str) -> Raises | None:
    """The model of a call that raises if its argument, or its receiver, is malformed."""
    if role == "receiver" and is_lenient(call):
        return None
    return next((model for model in models_of(ctx, call, failures().raisers) if model.parses == role), None)


def is_lenient(call: nodes.Call) -> bool:
    """Whether a call of `encode` or `decode` takes anything."""
    encoding = call.argument(0, "encoding")
    is_total = type(encoding) is nodes.Str and (encoding.value or "").lower() in words("total-encodings")
    return call.name in ("encode", "decode") and (is_total or call.argument(1, "errors") is not None)


def _divides(ctx: FunctionContext, operand: nodes.Expr, parent: nodes.Node) -> bool:
    match parent:
        case (
            nodes.BinOp(op="/" | "//" | "%" as op, left=left, right=right)
            | nodes.AugAssign(op="/" | "//" | "%" as op, target=left, value=right)
        ) if right is operand:
            return _is_arithmetic(ctx, parent, left, op)
    return False


def _is_arithmetic(ctx: FunctionContext, node: nodes.Node, left: nodes.Expr, op: str) -> bool:
    """Whether an operator may compute a number: `/` also joins paths, and `%` also formats strings."""
    first = left
    while isinstance(first, nodes.BinOp):
        if isinstance(first.right, nodes.Str):
            return False
        first = first.left
    if isinstance(first, nodes.Str) or isinstance(ctx.constant(first), str | bytes):
        return False
    return op != "%" or is_number(ctx, left) or _is_used_as_number(ctx, node, left)


def is_number(ctx: FunctionContext, node: nodes.Expr) -> bool:
    """Whether an operand is plainly a number, or is computed."""
    is_counted = type(node) is nodes.Call and node.name in (
        "len",
        "sum",
        "int",
        "float",
        "abs",
        "round",
        "hash",
        "ord",
    )
    return (
        is_counted or getattr(node, "op", "/") != "/" or isinstance(evaluate(node, ctx.constant), int | float)
    )


def _is_used_as_number(ctx: FunctionContext, remainder: nodes.Node, left: nodes.Expr) -> bool:
    named = (param.annotation for param in ctx.params if param.name == nodes.dotted(left))
    declared = {name for annotation in named if annotation for name in nodes.names_in(annotation)}
    if declared & {"str", "bytes"}:
        return False
    parent = ctx.scope.parents.get(remainder)
    is_counted = isinstance(parent, nodes.BinOp | nodes.Compare | nodes.If | nodes.Subscript | nodes.UnaryOp)
    return is_counted or bool(declared & {"int", "float"}) or remainder.end - remainder.start <= len("a % b")
