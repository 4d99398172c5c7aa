"""Whether a context manager stops some exception, so that the code after its block may run."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis import names, standard, targets
from liftls.analysis.constants import truth
from liftls.analysis.exceptions.handlers import Match
from liftls.analysis.flow import always_raises
from liftls.analysis.library import words
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key

# Managers may be made of each other in a circle.
_MOST_STEPS = 4
_EXITS = ("__exit__", "__aexit__")


def swallows_any(view: View, manager: code.Expr, steps: int = _MOST_STEPS) -> Match:
    """`NO` is certain, and `UNLIKELY` means unknown."""
    if not steps:
        return Match.UNLIKELY
    if sources := _sources(view, manager):
        return max(swallows_any(view, source, steps - 1) for source in sources)
    if isinstance(manager, code.Call) and manager.name in words("suppressors"):
        return Match.YES
    ref = targets.resolve(view, manager)
    if ref == names.Ref(f"functools.partial{names.CALL * 2}") and isinstance(manager, code.Call):
        made = (swallows_any(*call, steps - 1) for call in _partial_calls(view, manager.func))
        return max([Match.UNLIKELY, *made])
    if ref and ref.path is None and standard.is_standard(ref.name):
        name = ref.name.rpartition(".")[2].partition(names.CALL)[0]
        if name in words("suppressors"):
            return Match.YES
        if name.endswith("ExitStack") and _swallows_on_stack(view.db, (view.key, steps - 1)):
            return Match.YES
        return Match.UNLIKELY if name in words("open-ended-managers") else Match.NO
    if cls := targets.class_of(view, manager):
        if ends := [end for name in _EXITS if (end := targets.method(view.db, cls, name))]:
            return max(_swallows_at_exit(view.db, (end, steps - 1)) for end in ends)
        bases = (base.name for base in names.mro_wide(view.db, cls))
        return Match.YES if "contextlib.suppress" in bases else Match.UNLIKELY
    maker = targets.resolve(view, manager.func) if isinstance(manager, code.Call) else None
    function = targets.function_for(view.db, maker)
    return _swallows_in_function(view.db, (function, steps - 1)) if function else Match.UNLIKELY


def is_swallowed_by_decorator(view: View) -> bool:
    """Whether one of the project's managers decorates the function, and so may make it return None."""
    if not isinstance(view.scope.node, code.FunctionDef) or view.scope.is_generator:
        return False
    calls = (decorator for decorator in view.function.decorators if isinstance(decorator, code.Call))
    return any(
        (maker := targets.resolve(view, call.func)) and maker.path and swallows_any(view, call) is Match.YES
        for call in calls
    )


def _partial_calls(view: View, partial: code.Expr) -> Iterator[tuple[View, code.Call]]:
    """A call of each function that a `functools.partial` may have been made of, where that is written."""
    values = [(view, value) for value in _sources(view, partial) or [partial]]
    module = names.Ref("", view.key.path)
    holder = targets.resolve(view, partial.value) if isinstance(partial, code.Attr) else module
    name = (code.dotted(partial) or "").rpartition(".")[2]
    if holder and (slot := names.home_of(view.db, (holder, name))):
        for here, bindings in names.slot_bindings(view.db, slot):
            values += [(View(view.db, here.key), value) for _, value in bindings if value]
    for home, value in values:
        if isinstance(value, code.Call) and (function := value.argument(0)):
            yield home, code.Call(value.start, value.end, function, ())


def _sources(view: View, manager: code.Expr) -> list[code.Expr]:
    """The branches of a choice, or the values of a variable that is only assigned."""
    if isinstance(manager, code.IfExp):
        return [manager.body, manager.orelse]
    bindings = view.scope.bindings.get(manager.id, ()) if isinstance(manager, code.Name) else ()
    values = [value for node, value in bindings if value and isinstance(node, code.Assign)]
    return values if len(values) == len(bindings) else []


@Query
def _swallows_on_stack(db: Database, wanted: tuple[Key, int]) -> bool:
    view = View(db, wanted[0])
    calls = (call for call in view.scope.calls if call.name in ("enter_context", "enter_async_context"))
    return any(swallows_any(view, arg.value, wanted[1]) is Match.YES for call in calls for arg in call.args)


@Query
def _swallows_at_exit(db: Database, wanted: tuple[Key, int]) -> Match:
    view, steps = View(db, wanted[0]), wanted[1]
    worst = Match.NO
    for result in (value for value in view.scope.returned if truth(value) is not False):
        call = result.value if isinstance(result, code.Await) else result
        if not (isinstance(call, code.Call) and call.name in _EXITS):
            return Match.YES
        # It hands on the verdict of another manager.
        other = targets.function_of(view, call) if steps else None
        worst = max(worst, _swallows_at_exit(db, (other, steps - 1)) if other else Match.UNLIKELY)
    return worst


@Query
def _swallows_in_function(db: Database, wanted: tuple[Key, int]) -> Match:
    """For a generator that is made into a manager, or a function that returns one."""
    view, steps = View(db, wanted[0]), wanted[1]
    yields = [node for node in view.scope.nodes if type(node) is code.Yield]
    if not yields:
        return max([Match.UNLIKELY, *(swallows_any(view, value, steps) for value in view.scope.returned)])
    worst = Match.NO
    for outer in (outer for node in yields for outer in view.scope.ancestors(node)):
        if isinstance(outer, code.With):
            worst = max(worst, *(swallows_any(view, item.value, steps) for item in outer.items))
        elif isinstance(outer, code.Try):
            is_handled = any(not always_raises(view, handler.body) for handler in outer.handlers)
            if is_handled or any(isinstance(statement, code.Return) for statement in outer.final):
                return Match.YES
    return worst
