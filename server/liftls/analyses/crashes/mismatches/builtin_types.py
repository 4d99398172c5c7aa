"""The builtin class of a value. Its syntax gives a hint cheaply, and the evaluator of types confirms it."""

from __future__ import annotations

import re

from liftls.flow.conditions import path_conditions
from liftls.flow.reachability import is_reachable
from liftls.flow.use_def import reaching
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.types.evaluation import type_of

SAMPLES: dict[str, object] = {
    "str": "a", "bytes": b"a", "int": 1, "float": 1.0, "list": [1], "tuple": (1,), "set": {1}, "dict": {1: 1},
}  # fmt: skip
_MAKERS = {name: name for name in SAMPLES} | {"len": "int", "repr": "str", "input": "str", "sorted": "list"}
_OF_TEXT = dict.fromkeys(("join", "format", "strip", "lower", "upper", "replace"), "str") | {"split": "list"}
_INSTALLATION = re.compile(r"version|platform|windows|py[23]", re.IGNORECASE)
_OLD_NAMES = {"List": "list", "Dict": "dict", "Set": "set", "Tuple": "tuple"}


def hinted(ctx: FunctionContext, node: nodes.Expr | None, follows: bool = True) -> str | None:
    match node:
        case nodes.Name() if follows and (bindings := ctx.scope.bindings.get(node.id)):
            binder = bindings[0].node
            annotation = getattr(binder, "annotation", None)
            # A parameter that is bound again may hold anything, whatever it was declared to be.
            if annotation and not getattr(binder, "stars", "") and len(bindings) == 1:
                name = (
                    nodes.dotted(annotation.value if type(annotation) is nodes.Subscript else annotation)
                    or ""
                )
                return name if name in SAMPLES else _OLD_NAMES.get(name)
            earlier = [value for binder, value in bindings if binder.end <= node.start]
            return hinted(ctx, earlier[-1], False) if earlier else None
        case nodes.Str():
            return "bytes" if node.is_bytes else "str"
        case nodes.Constant():
            return name if (name := type(node.value).__name__) in SAMPLES else None
        case nodes.Display() | nodes.Comprehension():
            return node.kind if node.kind in SAMPLES else None
        case nodes.Dict():
            return "dict"
        case nodes.Call(func=nodes.Name(id=name)):
            return _MAKERS.get(name)
        case nodes.Call(func=nodes.Attribute(value=holder, name=name)) if name in _OF_TEXT:
            return _OF_TEXT[name] if hinted(ctx, holder, follows) == "str" else None
        case nodes.BinOp(op="+"):
            return hinted(ctx, node.left, follows) if type(node.right) is nodes.Str else None
    return None


def is_surely(ctx: FunctionContext, node: nodes.Expr, cls: str) -> bool:
    given = [value for _, value in reaching(ctx, node)] if type(node) is nodes.Name else [node]
    if given and all(_is_text_of_literal(value) for value in given):
        return all(hinted(ctx, value) == cls for value in given)
    return [(member.home, member.name) for member in type_of(ctx.db, ctx.key, node)] == [("builtins", cls)]


def _is_text_of_literal(node: nodes.Expr | None) -> bool:
    """As in `", ".join(names)`, whose overloads leave the evaluator unsure."""
    return type(node) is nodes.Call and type(getattr(node.func, "value", None)) is nodes.Str


def may_not_run(ctx: FunctionContext, node: nodes.Node, subjects: set[str]) -> bool:
    """Whether it is dead, or under a test of the installation or of what some variables are."""
    for test, _ in path_conditions(ctx, node):
        names = nodes.names_in(test)
        is_probe = names & {"hasattr", "getattr", "isinstance", "type", "callable"} and (
            not subjects or names & subjects
        )
        is_setting = names.isdisjoint(ctx.scope.bindings) and nodes.Call not in map(type, nodes.walk(test))
        is_around = nodes.contains(ctx.scope.statement_of(test), node) or names.isdisjoint(ctx.scope.bindings)
        if is_probe or is_setting or (is_around and _INSTALLATION.search(ctx.text(test))):
            return True
    handlers = (outer for outer in ctx.scope.ancestors(node) if type(outer) is nodes.ExceptHandler)
    is_fallback = any(
        handler.type
        and nodes.names_in(handler.type) & {"AttributeError", "ImportError", "NameError", "TypeError"}
        for handler in handlers
    )
    return is_fallback or not is_reachable(ctx, node)
