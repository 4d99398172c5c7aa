"""Origins in fields and properties, on the objects whose class is declared."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes import results
from liftls.analyses.crashes.origins.first_values import start_of, unfinished
from liftls.analyses.crashes.scenarios.carriers import Carriers
from liftls.analyses.crashes.scenarios.reach import Reach
from liftls.analyses.crashes.scenarios.values import Origin
from liftls.plain import replace
from liftls.semantic import classes, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import text_of
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.types import terms
from liftls.types.evaluation import type_of

_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")


def class_of(ctx: FunctionContext, node: nodes.Expr) -> Ref | None:
    """The project's class of which an expression is an instance, by declarations alone."""
    ref = ctx.resolve_wide(node)
    if not (ref and ref.path and ref.name.endswith(symbols.CALL)):
        return None
    cls = Ref(ref.name.removesuffix(symbols.CALL), ref.path)
    return cls if symbols.is_class(ctx.db, cls) else None


def field_origins(ctx: FunctionContext, carriers: Carriers, reach: Reach) -> Iterator[Origin]:
    for path, use, cls, trigger in _field_reads(ctx, carriers, reach):
        if origin := _of_field(ctx, path, use, cls) or _of_property(ctx, path, use, cls, reach):
            yield replace(origin, trigger=trigger)


def _of_property(
    ctx: FunctionContext, path: str, use: nodes.Attribute, cls: Ref, reach: Reach
) -> Origin | None:
    accessors = classes.property_of(ctx.db, cls, use.name)
    if not (accessors and reach.of_path(path, "none")):
        return None
    ways = results.ways_of(ctx.db, results.Asked(accessors.getter, "none"))
    is_weak = all(way.is_weak or way.is_always for way in ways)
    return (
        Origin("none", "field", use, "may be None", path, is_weak=is_weak, home=accessors.getter)
        if ways
        else None
    )


def _field_reads(
    ctx: FunctionContext, carriers: Carriers, reach: Reach
) -> Iterator[tuple[str, nodes.Attribute, Ref, nodes.Node | None]]:
    """The attributes of variables whose class is declared, each with that and with what binds a local."""
    for name, ((binder, value), *others) in ctx.scope.bindings.items():
        if others or name not in ctx.scope.uses:
            continue
        is_given = type(binder) is nodes.Param and (binder is ctx.receiver or binder.annotation)
        if is_given and class_of(ctx, ctx.scope.uses[name][0]):
            for path, (use, *_) in carriers.under(name).items():
                if type(use) is nodes.Attribute and "[" not in path and (cls := class_of(ctx, use.value)):
                    yield path, use, cls, None
        elif _has_declared_type(ctx, binder, value):
            for path, (use, *_) in carriers.under(name).items():
                if (
                    type(use) is nodes.Attribute
                    and type(use.value) is nodes.Name
                    and _may_fail(ctx, path, use, reach)
                ):
                    types = terms.without(type_of(ctx.db, ctx.key, use.value), terms.NONE)
                    if len(types) == 1 and types[0].is_own and types[0].kind == "class":
                        yield path, use, Ref(types[0].name, types[0].home), binder


def _has_declared_type(ctx: FunctionContext, binder: nodes.Node, value: nodes.Expr | None) -> bool:
    """Whether a variable is an item of an annotated parameter, or the result of an annotated function."""
    if isinstance(binder, nodes.For | nodes.Loop):
        return any(param.annotation and param.name == nodes.dotted(binder.iter) for param in ctx.params)
    ref = ctx.resolve_wide(value.func) if type(binder) is nodes.Assign and type(value) is nodes.Call else None
    return bool(
        ref
        and ref.path
        and not symbols.is_class(ctx.db, ref)
        and "->" in text_of(ctx.db, Key(ref.path, ref.name))
    )


def _may_fail(ctx: FunctionContext, path: str, use: nodes.Attribute, reach: Reach) -> bool:
    return getattr(ctx.scope.parents[use], "func", None) is not use and bool(reach.of_path(path, "none"))


def _of_field(ctx: FunctionContext, path: str, use: nodes.Attribute, cls: Ref) -> Origin | None:
    if ctx.key.name.endswith(".__del__") and (home := unfinished(ctx.db, cls, use.name)):
        return Origin("unset", "field", use, "is not set yet if the constructor raises", path, home=home)
    start = start_of(ctx.db, (cls, use.name))
    is_own = ctx.receiver and path == f"{ctx.receiver.name}.{use.name}"
    if start is None or (is_own and ctx.function.name.id in _CONSTRUCTORS and start.bad != "unset"):
        return None
    is_weak = start.has_life_cycle or (not is_own and start.bad != "none")
    if start.home == ctx.key:
        return None if is_weak else Origin("unset", "local", use, "", path)
    return Origin(start.bad, "field", use, start.note, path, is_weak=is_weak, home=start.home)
