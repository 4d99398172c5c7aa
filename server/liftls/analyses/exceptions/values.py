"""The exception classes that an expression may stand for, through variables, tables and factories."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from liftls.analyses.exceptions.classes import as_exception
from liftls.db.queries import Database, Query
from liftls.semantic import symbols
from liftls.semantic.calls import targets
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

# Each variable, constant or factory on the way takes one step.
_STEPS = 5

# None stands for something unknown.
Found = tuple[Ref | None, ...]


def classes_of(ctx: FunctionContext, node: nodes.Expr, known: Mapping[str, Ref] | None = None) -> Found:
    """For a class, an instance, or a tuple of them. `known` has the classes that parameters were given."""
    return tuple(dict.fromkeys(_classes(ctx, node, known or {}, _STEPS)))


def _classes(
    ctx: FunctionContext, node: nodes.Expr, known: Mapping[str, Ref], steps: int
) -> Iterator[Ref | None]:
    parts: tuple[nodes.Expr, ...]
    match node:
        case nodes.Constant(value=None):
            return
        case nodes.Display():
            parts = node.items
        case nodes.Dict():
            parts = tuple(pair.value for pair in node.pairs)
        case nodes.IfExp():
            parts = node.body, node.orelse
        case nodes.BoolOp() | nodes.BinOp(op="+"):
            parts = node.left, node.right
        case nodes.Starred() | nodes.Await() | nodes.NamedExpr() | nodes.Subscript():
            parts = (node.value,)
        case nodes.Call(func=nodes.Attribute(value=inner, name="with_traceback")):
            parts = (inner,)
        case nodes.Call(func=nodes.Attribute(value=table, name="get")) if not targets.function_of(ctx, node):
            parts = (table, *(arg.value for arg in node.args[1:]))
        case nodes.Call():
            yield from _made(ctx, node, known, steps)
            return
        case _:
            yield from _named(ctx, node, known, steps)
            return
    for part in parts:
        yield from _classes(ctx, part, known, steps)


def _made(
    ctx: FunctionContext, call: nodes.Call, known: Mapping[str, Ref], steps: int
) -> Iterator[Ref | None]:
    db, factory = ctx.db, targets.function_of(ctx, call)
    if factory is None or factory.name.endswith(".__init__"):
        yield from _classes(ctx, call.func, known, steps)
        return
    made = _returned(db, (factory, steps - 1)) if steps else (None,)
    through = targets.resolve(ctx, call.func.value) if isinstance(call.func, nodes.Attribute) else None
    owner = Ref(factory.name.rpartition(".")[0], factory.path)
    # A class method that is inherited makes the class on which it is called.
    is_inherited = through and symbols.is_class(db, through)
    yield from (as_exception(db, through) if one == owner and is_inherited else one for one in made)


@Query
def _returned(db: Database, wanted: tuple[Key, int]) -> Found:
    ctx = FunctionContext(db, wanted[0])
    found = tuple(one for value in ctx.scope.returned for one in _classes(ctx, value, {}, wanted[1]))
    if not any(found) and ctx.function.returns:
        return (as_exception(db, targets.resolve(ctx, ctx.function.returns)),)
    return tuple(dict.fromkeys(found)) or (None,)


def _named(
    ctx: FunctionContext, node: nodes.Expr, known: Mapping[str, Ref], steps: int
) -> Iterator[Ref | None]:
    db = ctx.db
    bindings = ctx.scope.bindings.get(node.id, []) if isinstance(node, nodes.Name) else []
    is_variable = any(not isinstance(one.node, nodes.Alias | nodes.ClassDef) for one in bindings)
    if isinstance(node, nodes.Name) and is_variable and not (ctx.receiver and node.id == ctx.receiver.name):
        for binder, value in _reaching(ctx, node) if steps else ():
            if isinstance(binder, nodes.Param) and binder.name in known:
                yield known[binder.name]
            elif isinstance(binder, nodes.Param) and binder.default:
                yield from (*_classes(ctx, binder.default, {}, steps - 1), None)
            elif source := binder.type if isinstance(binder, nodes.ExceptHandler) else value:
                yield from _classes(ctx, source, known, steps - 1)
            else:
                yield None
        if not steps:
            yield None
    elif found := as_exception(db, _on_receiver(ctx, node, known) or targets.resolve(ctx, node)):
        yield found
    elif steps and (slot := _home(ctx, node)):
        yield from _assigned(db, (slot, steps - 1))
    else:
        yield None


def _on_receiver(ctx: FunctionContext, node: nodes.Expr, known: Mapping[str, Ref]) -> Ref | None:
    """`self.error`, where the caller knows the subclass."""
    if isinstance(node, nodes.Attribute) and (cls := known.get(nodes.dotted(node.value) or "")):
        return symbols.attribute_of(ctx.db, (cls, node.name))
    return None


def _reaching(ctx: FunctionContext, use: nodes.Name) -> list[tuple[nodes.Node, nodes.Expr | None]]:
    """The bindings that a use may see: none from before the last that is certain to have run."""
    scope = ctx.scope
    around, loops = set(scope.ancestors(use)), scope.loops_around(use)
    found: list[tuple[nodes.Node, nodes.Expr | None]] = []
    for binder, value in scope.bindings[use.id]:
        if isinstance(binder, nodes.ExceptHandler):
            if binder in around:
                found = [(binder, value)]
        elif binder.end <= use.start:
            is_certain = isinstance(binder, nodes.Assign) and any(
                one in around for one in scope.block_of(binder)
            )
            found = [*([] if is_certain else found), (binder, value)]
        elif any(nodes.contains(loop, binder) for loop in loops):
            found.append((binder, value))
    return found


def _home(ctx: FunctionContext, node: nodes.Expr) -> Symbol | None:
    """Where a constant of a module or a class is assigned."""
    if isinstance(node, nodes.Name) and not symbols.binder_of(ctx.db, ctx.definition, node.id):
        return symbols.home_of(ctx.db, (Ref("", ctx.key.path), node.id))
    holder = targets.resolve(ctx, node.value) if isinstance(node, nodes.Attribute) else None
    if isinstance(node, nodes.Attribute) and holder and holder.path:
        return symbols.home_of(ctx.db, (holder, node.name))
    return None


@Query
def _assigned(db: Database, wanted: tuple[Symbol, int]) -> Found:
    found: list[Ref | None] = []
    for here, bindings in symbols.slot_bindings(db, wanted[0]):
        for _, value in bindings:
            # An empty table is filled somewhere else.
            classes = list(_classes(FunctionContext(db, here.key), value, {}, wanted[1])) if value else []
            found += classes or [None]
    return tuple(dict.fromkeys(found)) or (None,)
