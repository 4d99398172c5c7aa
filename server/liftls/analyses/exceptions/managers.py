"""Whether a context manager stops some exception, so that the code after its block may run."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.exceptions.handlers import Match
from liftls.db.queries import Database, Query
from liftls.flow.dataflow import always_raises
from liftls.models.library import words
from liftls.semantic import stdlib, symbols
from liftls.semantic.calls import targets
from liftls.semantic.constants import truth
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key

# Managers may be made of each other in a circle.
_MOST_STEPS = 4
_EXITS = ("__exit__", "__aexit__")


def swallows_any(ctx: FunctionContext, manager: nodes.Expr, steps: int = _MOST_STEPS) -> Match:
    """`NO` is certain, and `UNLIKELY` means unknown."""
    if not steps:
        return Match.UNLIKELY
    if sources := _sources(ctx, manager):
        return max(swallows_any(ctx, source, steps - 1) for source in sources)
    if isinstance(manager, nodes.Call) and manager.name in words("suppressors"):
        return Match.YES
    ref = targets.resolve(ctx, manager)
    if ref == symbols.Ref(f"functools.partial{symbols.CALL * 2}") and isinstance(manager, nodes.Call):
        made = (swallows_any(*call, steps - 1) for call in _partial_calls(ctx, manager.func))
        return max([Match.UNLIKELY, *made])
    if ref and ref.path is None and stdlib.is_standard(ref.name):
        name = ref.name.rpartition(".")[2].partition(symbols.CALL)[0]
        if name in words("suppressors"):
            return Match.YES
        if name.endswith("ExitStack") and _swallows_on_stack(ctx.db, (ctx.key, steps - 1)):
            return Match.YES
        return Match.UNLIKELY if name in words("open-ended-managers") else Match.NO
    if cls := targets.class_of(ctx, manager):
        if ends := [end for name in _EXITS if (end := targets.method(ctx.db, cls, name))]:
            return max(_swallows_at_exit(ctx.db, (end, steps - 1)) for end in ends)
        bases = (base.name for base in symbols.mro_wide(ctx.db, cls))
        return Match.YES if "contextlib.suppress" in bases else Match.UNLIKELY
    maker = targets.resolve(ctx, manager.func) if isinstance(manager, nodes.Call) else None
    function = targets.function_for(ctx.db, maker)
    return _swallows_in_function(ctx.db, (function, steps - 1)) if function else Match.UNLIKELY


def is_swallowed_by_decorator(ctx: FunctionContext) -> bool:
    """Whether one of the project's managers decorates the function, and so may make it return None."""
    if not isinstance(ctx.scope.node, nodes.FunctionDef) or ctx.scope.is_generator:
        return False
    calls = (decorator for decorator in ctx.function.decorators if isinstance(decorator, nodes.Call))
    return any(
        (maker := targets.resolve(ctx, call.func)) and maker.path and swallows_any(ctx, call) is Match.YES
        for call in calls
    )


def _partial_calls(ctx: FunctionContext, partial: nodes.Expr) -> Iterator[tuple[FunctionContext, nodes.Call]]:
    """A call of each function that a `functools.partial` may have been made of, where that is written."""
    values = [(ctx, value) for value in _sources(ctx, partial) or [partial]]
    module = symbols.Ref("", ctx.key.path)
    holder = targets.resolve(ctx, partial.value) if isinstance(partial, nodes.Attribute) else module
    name = (nodes.dotted(partial) or "").rpartition(".")[2]
    if holder and (slot := symbols.home_of(ctx.db, (holder, name))):
        for here, bindings in symbols.slot_bindings(ctx.db, slot):
            values += [(FunctionContext(ctx.db, here.key), value) for _, value in bindings if value]
    for home, value in values:
        if isinstance(value, nodes.Call) and (function := value.argument(0)):
            yield home, nodes.Call(value.start, value.end, function, ())


def _sources(ctx: FunctionContext, manager: nodes.Expr) -> list[nodes.Expr]:
    """The branches of a choice, or the values of a variable that is only assigned."""
    if isinstance(manager, nodes.IfExp):
        return [manager.body, manager.orelse]
    bindings = ctx.scope.bindings.get(manager.id, ()) if isinstance(manager, nodes.Name) else ()
    values = [value for node, value in bindings if value and isinstance(node, nodes.Assign)]
    return values if len(values) == len(bindings) else []


@Query
def _swallows_on_stack(db: Database, wanted: tuple[Key, int]) -> bool:
    ctx = FunctionContext(db, wanted[0])
    calls = (call for call in ctx.scope.calls if call.name in ("enter_context", "enter_async_context"))
    return any(swallows_any(ctx, arg.value, wanted[1]) is Match.YES for call in calls for arg in call.args)


@Query
def _swallows_at_exit(db: Database, wanted: tuple[Key, int]) -> Match:
    ctx, steps = FunctionContext(db, wanted[0]), wanted[1]
    worst = Match.NO
    for result in (value for value in ctx.scope.returned if truth(value) is not False):
        call = result.value if isinstance(result, nodes.Await) else result
        if not (isinstance(call, nodes.Call) and call.name in _EXITS):
            return Match.YES
        # It hands on the verdict of another manager.
        other = targets.function_of(ctx, call) if steps else None
        worst = max(worst, _swallows_at_exit(db, (other, steps - 1)) if other else Match.UNLIKELY)
    return worst


@Query
def _swallows_in_function(db: Database, wanted: tuple[Key, int]) -> Match:
    """For a generator that is made into a manager, or a function that returns one."""
    ctx, steps = FunctionContext(db, wanted[0]), wanted[1]
    yields = [node for node in ctx.scope.nodes if type(node) is nodes.Yield]
    if not yields:
        return max([Match.UNLIKELY, *(swallows_any(ctx, value, steps) for value in ctx.scope.returned)])
    worst = Match.NO
    for outer in (outer for node in yields for outer in ctx.scope.ancestors(node)):
        if isinstance(outer, nodes.With):
            worst = max(worst, *(swallows_any(ctx, item.value, steps) for item in outer.items))
        elif isinstance(outer, nodes.Try):
            is_handled = any(not always_raises(ctx, handler.body) for handler in outer.handlers)
            if is_handled or any(isinstance(statement, nodes.Return) for statement in outer.final):
                return Match.YES
    return worst
