"""Whether a context manager stops an exception, so that the code after its block may run."""

from __future__ import annotations

from collections.abc import Sequence

from liftls.analyses.exceptions.handlers import Match, catches, reraises
from liftls.db.queries import Database, Stored
from liftls.flow.dataflow import always_raises
from liftls.models.library import words
from liftls.semantic import stdlib, symbols
from liftls.semantic.calls import attributes, results
from liftls.semantic.calls.evaluator import Evaluator
from liftls.semantic.calls.values import Function, Instance, Partial, Value
from liftls.semantic.constants import truth
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_EXITS = ("__exit__", "__aexit__")


def swallows(ctx: FunctionContext, manager: nodes.Expr, exception: Ref | None) -> Match:
    """With no exception, whether it stops any. `NO` is certain, and `UNLIKELY` means unknown."""
    return _Search(ctx.db, exception, is_outermost=True).manager(ctx, manager)


def swallows_any(ctx: FunctionContext, manager: nodes.Expr) -> Match:
    return swallows(ctx, manager, None)


def is_swallowed_by_decorator(ctx: FunctionContext, exception: Ref | None = None) -> bool:
    """Whether one of the project's managers decorates the function, and so may make it return None."""
    if not isinstance(ctx.scope.node, nodes.FunctionDef) or ctx.scope.is_generator:
        return False
    calls = (decorator for decorator in ctx.function.decorators if isinstance(decorator, nodes.Call))
    own = (call for call in calls if _functions(ctx, call) or Instance in map(type, _values(ctx, call)))
    return any(swallows(ctx, call, exception) is Match.YES for call in own)


@Stored
def _swallowed_in(db: Database, wanted: tuple[Key, Ref | None]) -> Match:
    return _Search(db, wanted[1]).function(wanted[0])


class _Search:
    """Managers may be made of each other in a circle, so only the outermost search asks the query."""

    def __init__(self, db: Database, exception: Ref | None, is_outermost: bool = False) -> None:
        self._db, self._exception, self._is_outermost = db, exception, is_outermost
        self._seen: set[nodes.Expr | Key] = set()

    def manager(self, ctx: FunctionContext, manager: nodes.Expr) -> Match:
        if manager in self._seen:
            return Match.NO
        self._seen.add(manager)
        if sources := _sources(ctx, manager):
            return max(self.manager(ctx, source) for source in sources)
        if isinstance(manager, nodes.Call) and manager.name in words("suppressors"):
            return self._listed(ctx, manager)
        values = _values(ctx, manager)
        if (makers := _functions(ctx, manager)) and {*map(type, values)} != {Instance}:
            return max(map(self.function, makers))
        return max((self._value(ctx, manager, value) for value in values), default=Match.UNLIKELY)

    def _value(self, ctx: FunctionContext, manager: nodes.Expr, value: Value) -> Match:
        if type(value) is Instance:
            ends = [end for name in _EXITS for end in attributes.special(Evaluator(ctx.db), value, name)]
            if keys := _keys(ends):
                return max(map(self.function, keys))
            return (
                Match.YES
                if Ref("contextlib.suppress") in symbols.mro_wide(ctx.db, value.cls)
                else Match.UNLIKELY
            )
        if type(value) is not str or not stdlib.is_standard(value):
            return Match.UNLIKELY
        name = value.rpartition(".")[2].partition(symbols.CALL)[0]
        if name in words("suppressors"):
            return self._listed(ctx, manager)
        if name.endswith("ExitStack"):
            entered = (call for call in ctx.scope.calls if call.name in words("stack-entries"))
            return max(
                [Match.UNLIKELY, *(self.manager(ctx, arg.value) for call in entered for arg in call.args)]
            )
        return Match.UNLIKELY if name in words("open-ended-managers") else Match.NO

    def _listed(self, ctx: FunctionContext, manager: nodes.Expr) -> Match:
        if not (self._exception and isinstance(manager, nodes.Call) and manager.args):
            return Match.YES
        return max(catches(ctx, arg.value, self._exception) for arg in manager.args)

    def function(self, key: Key) -> Match:
        """For an `__exit__`, a generator that is made into a manager, or a function that returns one."""
        if self._is_outermost:
            return _swallowed_in(self._db, (key, self._exception))
        if key in self._seen:
            return Match.NO
        self._seen.add(key)
        ctx = FunctionContext(self._db, key)
        if key.name.endswith(_EXITS):
            return self._verdict(ctx, ctx.scope.returned)
        yields = [node for node in ctx.scope.nodes if type(node) is nodes.Yield]
        if not yields:
            return max([Match.UNLIKELY, *(self.manager(ctx, value) for value in ctx.scope.returned)])
        return max(self._around(ctx, node) for node in yields)

    def _verdict(self, ctx: FunctionContext, returned: list[nodes.Expr]) -> Match:
        """Whether what an `__exit__` returns may be true."""
        worst = Match.NO
        for result in (
            result for result in returned if result not in self._seen and truth(result) is not False
        ):
            self._seen.add(result)
            call = result.value if isinstance(result, nodes.Await) else result
            if sources := _sources(ctx, result):
                match = self._verdict(ctx, sources)
            elif helpers := [FunctionContext(self._db, key) for key in _functions(ctx, call)]:
                match = max(self._verdict(helper, helper.scope.returned) for helper in helpers)
            else:
                # It may hand on the verdict of a manager that is not known.
                match = Match.UNLIKELY if isinstance(call, nodes.Call) and call.name in _EXITS else Match.YES
            worst = max(worst, match)
        return worst

    def _around(self, ctx: FunctionContext, node: nodes.Node) -> Match:
        worst = Match.NO
        for outer in ctx.scope.ancestors(node):
            if isinstance(outer, nodes.With):
                worst = max(worst, *(self.manager(ctx, item.value) for item in outer.items))
            elif isinstance(outer, nodes.Try) and self._is_handled(ctx, outer):
                return Match.YES
        return worst

    def _is_handled(self, ctx: FunctionContext, attempt: nodes.Try) -> bool:
        if any(isinstance(statement, nodes.Return) for statement in attempt.final):
            return True
        if (exception := self._exception) is None:
            return any(not always_raises(ctx, handler.body) for handler in attempt.handlers)
        catching = (other for other in attempt.handlers if catches(ctx, other.type, exception) is Match.YES)
        handler = next(catching, None)
        return handler is not None and not any(reraises(ctx, handler, exception))


def _values(ctx: FunctionContext, node: nodes.Expr) -> Sequence[Value]:
    return Evaluator(ctx.db).of(ctx.definition, node)


def _functions(ctx: FunctionContext, node: nodes.Expr) -> list[Key]:
    """The project's functions that a call runs. The call graph cannot be asked, since it asks for types."""
    callees = (
        results.callees(Evaluator(ctx.db), ctx.definition, node.func) if isinstance(node, nodes.Call) else ()
    )
    return _keys(
        [inner for callee in callees for inner in (callee.callees if type(callee) is Partial else [callee])]
    )


def _keys(values: Sequence[Value]) -> list[Key]:
    return [value.target for value in values if type(value) is Function and isinstance(value.target, Key)]


def _sources(ctx: FunctionContext, manager: nodes.Expr) -> list[nodes.Expr]:
    """The branches of a choice, or the values of a variable that is only assigned."""
    if isinstance(manager, nodes.IfExp):
        return [manager.body, manager.orelse]
    bindings = ctx.scope.bindings.get(manager.id, ()) if isinstance(manager, nodes.Name) else ()
    values = [value for node, value in bindings if value and isinstance(node, nodes.Assign)]
    return values if len(values) == len(bindings) else []
