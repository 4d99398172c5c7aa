"""The exception classes that an expression may stand for, through variables, tables and factories."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.exceptions.classes import as_exception
from liftls.analyses.exceptions.ways import Thrown
from liftls.flow.use_def import reaching
from liftls.semantic import symbols
from liftls.semantic.calls import targets
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

GROUPS = (Ref("builtins.ExceptionGroup"), Ref("builtins.BaseExceptionGroup"))
_UNKNOWN = Thrown(None)


def thrown_by(ctx: FunctionContext, node: nodes.Expr, cls: Ref | None = None) -> list[Thrown]:
    """For a class, an instance, or a tuple of them. `cls` is the receiver's class, if that is a subclass."""
    return list(dict.fromkeys(_Search().classes(ctx, node, cls)))


def classes_of(ctx: FunctionContext, node: nodes.Expr, cls: Ref | None = None) -> list[Ref | None]:
    """The same as classes, with None for something unknown, which a parameter is."""
    found = thrown_by(ctx, node, cls)
    unknown = [None for thrown in found if thrown.parameter]
    return list(dict.fromkeys([*(thrown.cls for thrown in found), *unknown]))


class _Search:
    def __init__(self) -> None:
        # The variables, constants and factories that were followed already.
        self._seen: set[object] = set()

    def _is_new(self, step: object) -> bool:
        is_new = step not in self._seen
        self._seen.add(step)
        return is_new

    def classes(self, ctx: FunctionContext, node: nodes.Expr, cls: Ref | None) -> Iterator[Thrown]:
        parts: tuple[nodes.Expr, ...] = ()
        match node:
            case nodes.Constant(value=None):
                pass
            case nodes.Display():
                parts = node.items
            case nodes.Dict():
                parts = tuple(pair.value for pair in node.pairs)
            case nodes.IfExp():
                parts = node.body, node.orelse
            case nodes.BoolOp() | nodes.BinOp(op="+"):
                parts = node.left, node.right
            case (
                nodes.Starred()
                | nodes.Await()
                | nodes.NamedExpr()
                | nodes.Subscript()
                | nodes.Comprehension()
            ):
                parts = (node.value,)
            case nodes.Call(func=nodes.Attribute(value=inner, name="with_traceback")):
                parts = (inner,)
            case nodes.Call() if (
                factory := targets.function_of(ctx, node)
            ) and "__init__" not in factory.name:
                yield from self._made(ctx, node, factory)
            case nodes.Call(func=nodes.Attribute(value=table, name="get")):
                parts = (table, *(arg.value for arg in node.args[1:]))
            case nodes.Call():
                for thrown in self.classes(ctx, node.func, cls):
                    yield _with_members(ctx, thrown, node) if thrown.cls in GROUPS else thrown
            case nodes.Name() if _is_variable(ctx, node.id):
                yield from self._held(ctx, node, cls)
            case _:
                yield from self._named(ctx, node, cls)
        for part in parts:
            yield from self.classes(ctx, part, cls)

    def _made(self, ctx: FunctionContext, call: nodes.Call, factory: Key) -> Iterator[Thrown]:
        # A class method that is inherited makes the class on which it is called.
        holder = targets.resolve(ctx, call.func.value) if isinstance(call.func, nodes.Attribute) else None
        cls = holder if holder and symbols.is_class(ctx.db, holder) else None
        if self._is_new((factory, cls)):
            maker = FunctionContext(ctx.db, factory)
            found = [thrown for value in maker.scope.returned for thrown in self.classes(maker, value, cls)]
            if not any(thrown.cls for thrown in found) and maker.function.returns:
                found = [Thrown(as_exception(ctx.db, targets.resolve(maker, maker.function.returns)))]
            yield from [thrown._replace(parameter="") for thrown in found] or [_UNKNOWN]

    def _held(self, ctx: FunctionContext, use: nodes.Name, cls: Ref | None) -> Iterator[Thrown]:
        for binder, value in reaching(ctx, use):
            if isinstance(binder, nodes.Param):
                defaults = list(self.classes(ctx, binder.default, cls)) if binder.default else []
                yield from (thrown._replace(parameter=binder.name) for thrown in defaults or [_UNKNOWN])
            elif (source := binder.type if isinstance(binder, nodes.ExceptHandler) else value) is None:
                yield _UNKNOWN
            elif self._is_new(source):
                yield from self.classes(ctx, source, cls)

    def _named(self, ctx: FunctionContext, node: nodes.Expr, cls: Ref | None) -> Iterator[Thrown]:
        db, receiver = ctx.db, ctx.receiver.name if cls and ctx.receiver else ""
        slot: Symbol | None = None
        if cls and nodes.dotted(node) == receiver:
            found = as_exception(db, cls)
        elif cls and isinstance(node, nodes.Attribute) and nodes.dotted(node.value) == receiver:
            found = as_exception(db, symbols.attribute_of(db, (cls, node.name)))
            slot = None if found else symbols.home_of(db, (cls, node.name))
        else:
            found = as_exception(db, targets.resolve(ctx, node))
            slot = None if found else _home(ctx, node)
        if slot is None:
            yield Thrown(found)
        elif self._is_new(slot):
            assigned = [
                (here, value) for here, bindings in symbols.slot_bindings(db, slot) for _, value in bindings
            ]
            for here, value in assigned or [(ctx.definition, None)]:
                held = list(self.classes(FunctionContext(db, here.key), value, None)) if value else []
                # An empty table is filled somewhere else.
                yield from [thrown._replace(parameter="") for thrown in held] or [_UNKNOWN]


def _is_variable(ctx: FunctionContext, name: str) -> bool:
    binders = (binding.node for binding in ctx.scope.bindings.get(name, ()))
    return any(
        not isinstance(node, nodes.Alias | nodes.ClassDef) and node is not ctx.receiver for node in binders
    )


def _with_members(ctx: FunctionContext, group: Thrown, call: nodes.Call) -> Thrown:
    listed = call.argument(1)
    if not isinstance(listed, nodes.Display | nodes.Comprehension):
        return group
    # A variable among them might hold the group itself.
    calls = [
        item for item in nodes.items_of(getattr(listed, "value", listed)) if isinstance(item, nodes.Call)
    ]
    found = [as_exception(ctx.db, targets.resolve(ctx, item.func)) for item in calls]
    is_known = len(calls) == len(getattr(listed, "items", [listed])) and all(found)
    return group._replace(members=frozenset(filter(None, found))) if is_known else group


def _home(ctx: FunctionContext, node: nodes.Expr) -> Symbol | None:
    """Where a constant of a module or a class is assigned."""
    if isinstance(node, nodes.Name) and not symbols.binder_of(ctx.db, ctx.definition, node.id):
        return symbols.home_of(ctx.db, (Ref("", ctx.key.path), node.id))
    holder = targets.resolve(ctx, node.value) if isinstance(node, nodes.Attribute) else None
    if isinstance(node, nodes.Attribute) and holder and holder.path:
        return symbols.home_of(ctx.db, (holder, node.name))
    return None
