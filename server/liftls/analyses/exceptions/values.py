"""The exception classes that an expression may stand for."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.exceptions.classes import as_exception
from liftls.analyses.exceptions.ways import Thrown
from liftls.flow.use_def import reaching
from liftls.semantic.calls import tables
from liftls.semantic.calls.local import LocalEvaluator
from liftls.semantic.calls.values import Object, Table
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

GROUPS = (Ref("builtins.ExceptionGroup"), Ref("builtins.BaseExceptionGroup"))
_UNKNOWN = Thrown(None)


def thrown_by(ctx: FunctionContext, node: nodes.Expr, cls: Ref | None = None) -> list[Thrown]:
    """For a class, an instance, or a tuple of them. `cls` is the receiver's class, if that is a subclass."""
    return list(dict.fromkeys(_thrown(ctx, node, cls, set())))


def classes_of(ctx: FunctionContext, node: nodes.Expr, cls: Ref | None = None) -> list[Ref | None]:
    """The same as classes, with None for something unknown, which a parameter is."""
    found = thrown_by(ctx, node, cls)
    unknown = [None for thrown in found if thrown.parameter]
    return list(dict.fromkeys([*(thrown.cls for thrown in found), *unknown]))


def _thrown(
    ctx: FunctionContext, node: nodes.Expr, cls: Ref | None, seen: set[nodes.Node]
) -> Iterator[Thrown]:
    """Parameters and caught exceptions are followed here, and all else by the call graph's evaluator."""
    if node in seen:
        return
    seen.add(node)
    match node:
        case nodes.IfExp(body=first, orelse=second) | nodes.BoolOp(left=first, right=second):
            yield from (*_thrown(ctx, first, cls, seen), *_thrown(ctx, second, cls, seen))
        case nodes.Call(func=nodes.Attribute(value=inner, name="with_traceback")):
            yield from _thrown(ctx, inner, cls, seen)
        case nodes.Call(func=nodes.Name() as held) if _is_variable(ctx, held.id):
            found = list(_thrown(ctx, held, cls, seen))
            yield from _evaluated(ctx, node, cls) if _UNKNOWN in found else found
        case nodes.Name() if _is_variable(ctx, node.id):
            for binder, value in reaching(ctx, node):
                if isinstance(binder, nodes.Param):
                    defaults = _evaluated(ctx, binder.default, cls) if binder.default else []
                    yield from (thrown._replace(parameter=binder.name) for thrown in defaults or [_UNKNOWN])
                else:
                    source = binder.type if isinstance(binder, nodes.ExceptHandler) else value
                    yield from _thrown(ctx, source, cls, seen) if source else _evaluated(ctx, node, cls)
        case _:
            yield from _evaluated(ctx, node, cls)


def _is_variable(ctx: FunctionContext, name: str) -> bool:
    binders = (binding.node for binding in ctx.scope.bindings.get(name, ()))
    return any(isinstance(node, nodes.Assign | nodes.ExceptHandler) or node in ctx.params for node in binders)


def _evaluated(ctx: FunctionContext, node: nodes.Expr, cls: Ref | None) -> list[Thrown]:
    evaluator, found = LocalEvaluator(ctx, False, cls), []
    values = list(evaluator.of(ctx.definition, node))
    for value in values:
        if type(value) is not Table:
            named = value.cls if isinstance(value, Object) else Ref(value) if type(value) is str else None
            found.append(Thrown(as_exception(ctx.db, named)))
        elif items := tables.iterated(evaluator, (value,)):
            values += [item for item in items if item not in values]
        else:
            # An empty table is filled somewhere else.
            found.append(_UNKNOWN)
    listed = node.argument(1) if isinstance(node, nodes.Call) and found and found[0].cls in GROUPS else None
    members = [member.cls for member in _evaluated(ctx, listed, cls)] if listed else []
    if members and all(member and member not in GROUPS for member in members):
        return [found[0]._replace(members=frozenset(filter(None, members)))]
    return found
