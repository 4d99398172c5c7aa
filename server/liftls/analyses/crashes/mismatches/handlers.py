"""Handlers that miss the exception which a library raises."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from liftls.analyses.crashes.arguments import exception_ref
from liftls.analyses.crashes.mismatches.builtin_types import hinted, is_surely
from liftls.analyses.crashes.scenarios.operations import is_lenient, models_of
from liftls.analyses.exceptions import is_caught, mro_of
from liftls.analyses.exceptions.values import classes_of
from liftls.analyses.specs.documentation import said
from liftls.models.failures import Raises, failures
from liftls.models.library import words
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

_LOOK_UPS = {"dict": "KeyError", "list": "IndexError", "tuple": "IndexError", "str": "IndexError"}


class Miss(NamedTuple):
    handler: nodes.ExceptHandler
    operation: nodes.Node
    exceptions: tuple[str, ...]
    # Whether the handler does catch something else that the operation raises.
    is_partial: bool


def misses(ctx: FunctionContext) -> Iterator[Miss]:
    for node in ctx.scope.nodes:
        if type(node) is nodes.Try and node.handlers and all(handler.type for handler in node.handlers):
            yield from list(_in_try(ctx, node))[:1]


def _in_try(ctx: FunctionContext, attempt: nodes.Try) -> Iterator[Miss]:
    parts = [part for statement in attempt.body for part in nodes.walk(statement)]
    modelled = {part: model for part in parts if type(part) is nodes.Call and (model := _model(ctx, part))}
    if not (modelled or nodes.Subscript in map(type, parts)):
        return
    caught = {
        cls: handler for handler in attempt.handlers if handler.type for cls in classes_of(ctx, handler.type)
    }
    if None in caught:
        return
    named = {cls.name.removeprefix("builtins."): handler for cls, handler in caught.items() if cls}
    stated = said(ctx.db, ctx.key).exceptions if ctx.scope.docstring and ctx.scope.params else frozenset()
    for call, model in modelled.items():
        left = tuple(name for name in model.exceptions if not is_caught(ctx, call, exception_ref(name)))
        left = tuple(name for name in left if name not in stated)
        handled = [name for name in model.exceptions[:2] if name in named]
        if model.is_family and left and handled and _is_for(ctx, call, parts) and not _is_parsed(ctx, call):
            yield Miss(named[handled[0]], call, left, True)
        elif left and set(named) <= set(model.lookalikes):
            yield Miss(attempt.handlers[0], call, left[:1], False)
    raised = _all_raised(ctx, parts, modelled)
    if raised and not any(_may_catch(ctx, cls, raised) for cls in caught if cls):
        for operation, names in raised.items():
            if not is_caught(ctx, operation, exception_ref(names[0])):
                yield Miss(attempt.handlers[0], operation, names[:1], False)


def _model(ctx: FunctionContext, call: nodes.Call) -> Raises | None:
    model = next(iter(models_of(ctx, call, failures().raisers)), None)
    if model and call.name.startswith("format") and type(call.func) is nodes.Attribute:
        return model if evaluate(call.func.value, ctx.constant) is UNKNOWN else None
    return None if is_lenient(call) or (call.name == "next" and len(call.args) > 1) else model


def _is_parsed(ctx: FunctionContext, call: nodes.Call) -> bool:
    """Whether it is given a syntax tree in place of text."""
    given = (param.annotation for param in ctx.params if param.name == nodes.dotted(call.argument(0)))
    return any(annotation and ctx.library_name(annotation).startswith("ast.") for annotation in given)


def _is_for(ctx: FunctionContext, call: nodes.Call, parts: list[nodes.Node]) -> bool:
    """Whether a handler is there for this call, and its text may be anything."""
    others = [part for part in parts if part is not call and isinstance(part, nodes.Call | nodes.Subscript)]
    if call.name == "chr" and "len" not in ctx.scope.uses:
        return any(getattr(part, "name", "") == "int" for part in others) and nodes.Slice not in map(
            type, parts
        )
    return call.name != "chr" and all(getattr(part, "name", "") in words("infallible") for part in others)


def _all_raised(
    ctx: FunctionContext, parts: list[nodes.Node], modelled: dict[nodes.Call, Raises]
) -> dict[nodes.Node, tuple[str, ...]]:
    """What each operation of a block raises. Nothing, if the block does something that is not known."""
    raised: dict[nodes.Node, tuple[str, ...]] = {}
    for part in parts:
        if type(part) is nodes.Call and part in modelled:
            raised[part] = modelled[part].exceptions
        elif (
            type(part) is nodes.Call
            and not ctx.called(part).startswith("builtins.")
            and part.name not in words("text-methods")
        ) or (
            type(part) is nodes.Call
            and part.name not in words("infallible")
            and part.name not in words("text-methods")
        ):
            return {}
        elif type(part) is nodes.Subscript and type(part.index) is not nodes.Slice:
            cls = hinted(ctx, part.value)
            if cls not in _LOOK_UPS or not is_surely(ctx, part.value, cls):
                return {}
            if part not in getattr(ctx.scope.parents.get(part), "targets", ()):
                raised[part] = (_LOOK_UPS[cls],)
        elif isinstance(
            part,
            nodes.Raise
            | nodes.Import
            | nodes.Await
            | nodes.Yield
            | nodes.For
            | nodes.Loop
            | nodes.BinOp
            | nodes.Assert,
        ) or (type(part) is nodes.Display and part in getattr(ctx.scope.parents.get(part), "targets", ())):
            return {}
        elif (
            type(part) is nodes.Attribute
            and type(ctx.scope.parents.get(part)) is not nodes.Call
            and not ctx.library_name(part)
        ):
            return {}  # It may be a property.
    return raised


def _may_catch(ctx: FunctionContext, cls: Ref, raised: dict[nodes.Node, tuple[str, ...]]) -> bool:
    path, name = ctx.key.path, cls.name.removeprefix("builtins.")
    bases = mro_of(ctx.db, cls, path)
    if name in words("type-errors"):
        given = [operation.argument(0) if type(operation) is nodes.Call else None for operation in raised]
        return not all(node and hinted(ctx, node) == "str" and is_surely(ctx, node, "str") for node in given)
    # A method may be another class's, which raises what its own library defines.
    if not cls.name.startswith("builtins.") and not all(
        type(part) is nodes.Call and ctx.called(part) for part in raised
    ):
        return True
    if Ref("builtins.Exception") not in bases or name in (
        "OverflowError",
        "MemoryError",
        "RecursionError",
        "NameError",
    ):
        return True
    for exception in (exception for names in raised.values() for exception in names):
        own = mro_of(ctx.db, exception_ref(exception), path)
        is_text = name.startswith("Unicode") or (
            name in ("ValueError", "LookupError") and exception == "OSError"
        )
        if own[0] in bases or bases[0] in own or is_text:
            return True
    return any(getattr(operation, "name", "") == "next" for operation in raised)
