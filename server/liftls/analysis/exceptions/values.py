"""The exception classes that an expression may stand for, through variables, tables and factories."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from liftls.analysis import names, targets
from liftls.analysis.exceptions.classes import as_exception
from liftls.analysis.inputs import Slot
from liftls.analysis.names import Ref
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key

# Each variable, constant or factory on the way takes one step.
_STEPS = 5

# None stands for something unknown.
Found = tuple[Ref | None, ...]


def classes_of(view: View, node: code.Expr, known: Mapping[str, Ref] | None = None) -> Found:
    """For a class, an instance, or a tuple of them. `known` has the classes that parameters were given."""
    return tuple(dict.fromkeys(_classes(view, node, known or {}, _STEPS)))


def _classes(view: View, node: code.Expr, known: Mapping[str, Ref], steps: int) -> Iterator[Ref | None]:
    parts: tuple[code.Expr, ...]
    match node:
        case code.Const(value=None):
            return
        case code.Display():
            parts = node.items
        case code.Dict():
            parts = tuple(pair.value for pair in node.pairs)
        case code.IfExp():
            parts = node.body, node.orelse
        case code.BoolOp() | code.BinOp(op="+"):
            parts = node.left, node.right
        case code.Starred() | code.Await() | code.Walrus() | code.Index():
            parts = (node.value,)
        case code.Call(func=code.Attr(value=inner, name="with_traceback")):
            parts = (inner,)
        case code.Call(func=code.Attr(value=table, name="get")) if not targets.function_of(view, node):
            parts = (table, *(arg.value for arg in node.args[1:]))
        case code.Call():
            yield from _made(view, node, known, steps)
            return
        case _:
            yield from _named(view, node, known, steps)
            return
    for part in parts:
        yield from _classes(view, part, known, steps)


def _made(view: View, call: code.Call, known: Mapping[str, Ref], steps: int) -> Iterator[Ref | None]:
    db, factory = view.db, targets.function_of(view, call)
    if factory is None or factory.name.endswith(".__init__"):
        yield from _classes(view, call.func, known, steps)
        return
    made = _returned(db, (factory, steps - 1)) if steps else (None,)
    through = targets.resolve(view, call.func.value) if isinstance(call.func, code.Attr) else None
    owner = Ref(factory.name.rpartition(".")[0], factory.path)
    # A class method that is inherited makes the class on which it is called.
    is_inherited = through and names.is_class(db, through)
    yield from (as_exception(db, through) if one == owner and is_inherited else one for one in made)


@Query
def _returned(db: Database, wanted: tuple[Key, int]) -> Found:
    view = View(db, wanted[0])
    found = tuple(one for value in view.scope.returned for one in _classes(view, value, {}, wanted[1]))
    if not any(found) and view.function.returns:
        return (as_exception(db, targets.resolve(view, view.function.returns)),)
    return tuple(dict.fromkeys(found)) or (None,)


def _named(view: View, node: code.Expr, known: Mapping[str, Ref], steps: int) -> Iterator[Ref | None]:
    db = view.db
    bindings = view.scope.bindings.get(node.id, []) if isinstance(node, code.Name) else []
    is_variable = any(not isinstance(one.node, code.Alias | code.ClassDef) for one in bindings)
    if isinstance(node, code.Name) and is_variable and not (view.receiver and node.id == view.receiver.name):
        for binder, value in _reaching(view, node) if steps else ():
            if isinstance(binder, code.Param) and binder.name in known:
                yield known[binder.name]
            elif isinstance(binder, code.Param) and binder.default:
                yield from (*_classes(view, binder.default, {}, steps - 1), None)
            elif source := binder.type if isinstance(binder, code.Handler) else value:
                yield from _classes(view, source, known, steps - 1)
            else:
                yield None
        if not steps:
            yield None
    elif found := as_exception(db, _on_receiver(view, node, known) or targets.resolve(view, node)):
        yield found
    elif steps and (slot := _home(view, node)):
        yield from _assigned(db, (slot, steps - 1))
    else:
        yield None


def _on_receiver(view: View, node: code.Expr, known: Mapping[str, Ref]) -> Ref | None:
    """`self.error`, where the caller knows the subclass."""
    if isinstance(node, code.Attr) and (cls := known.get(code.dotted(node.value) or "")):
        return names.attribute_of(view.db, (cls, node.name))
    return None


def _reaching(view: View, use: code.Name) -> list[tuple[code.Node, code.Expr | None]]:
    """The bindings that a use may see: none from before the last that is certain to have run."""
    scope = view.scope
    around, loops = set(scope.ancestors(use)), scope.loops_around(use)
    found: list[tuple[code.Node, code.Expr | None]] = []
    for binder, value in scope.bindings[use.id]:
        if isinstance(binder, code.Handler):
            if binder in around:
                found = [(binder, value)]
        elif binder.end <= use.start:
            is_certain = isinstance(binder, code.Assign) and any(
                one in around for one in scope.block_of(binder)
            )
            found = [*([] if is_certain else found), (binder, value)]
        elif any(code.contains(loop, binder) for loop in loops):
            found.append((binder, value))
    return found


def _home(view: View, node: code.Expr) -> Slot | None:
    """Where a constant of a module or a class is assigned."""
    if isinstance(node, code.Name) and not names.binder_of(view.db, view.definition, node.id):
        return names.home_of(view.db, (Ref("", view.key.path), node.id))
    holder = targets.resolve(view, node.value) if isinstance(node, code.Attr) else None
    if isinstance(node, code.Attr) and holder and holder.path:
        return names.home_of(view.db, (holder, node.name))
    return None


@Query
def _assigned(db: Database, wanted: tuple[Slot, int]) -> Found:
    found: list[Ref | None] = []
    for here, bindings in names.slot_bindings(db, wanted[0]):
        for _, value in bindings:
            # An empty table is filled somewhere else.
            classes = list(_classes(View(db, here.key), value, {}, wanted[1])) if value else []
            found += classes or [None]
    return tuple(dict.fromkeys(found)) or (None,)
