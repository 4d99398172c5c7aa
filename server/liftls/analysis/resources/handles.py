"""Where a scope gets a fresh handle: from a library, or from a function or a class of the project."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.analysis import library, names, targets
from liftls.analysis.constants import evaluate
from liftls.analysis.flow import falls_through
from liftls.analysis.library import Resource, words
from liftls.analysis.names import Ref
from liftls.analysis.resources.ownership import FUEL, Fate, Kind, Ownership, is_plain, is_reachable_outside
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key
from liftls.model.hole import Evidence


class Source(NamedTuple):
    """What a call gives. It holds no position."""

    kind: Kind
    # What each item is, if the call gives a tuple.
    items: tuple[str, ...] = ()
    # The project's function that hands it out.
    via: Key | None = None
    must_await: bool = False
    may_be_none: bool = False


class Acquisition(NamedTuple):
    call: code.Call
    source: Source
    # What the acquiring statement calls it.
    variable: str | None
    # The variables that hold the handle or something that goes on using it.
    holders: frozenset[str]
    # What becomes of it at the call, and at each use of a holder.
    fates: Mapping[code.Node, Fate]

    @property
    def resource(self) -> Resource:
        return self.source.kind.resource


def acquisitions(view: View, fuel: int = FUEL) -> Iterator[Acquisition]:
    for call in view.scope.calls:
        if source := _source(view, call, fuel):
            yield from _acquired(view, call, source)


def value_of(view: View, call: code.Call) -> code.Expr:
    """A call with its `await`."""
    parent = view.scope.parents[call]
    return parent if isinstance(parent, code.Await) else call


def _acquired(view: View, call: code.Call, source: Source) -> Iterator[Acquisition]:
    ownership, parent = Ownership(view, source.kind), view.scope.parents[value_of(view, call)]
    target = parent.targets[0] if isinstance(parent, code.Assign) and len(parent.targets) == 1 else None

    def held(variable: str | None, holders: Mapping[str, bool], fate: Fate) -> Acquisition:
        uses = (use for name in sorted(holders) for use in view.scope.uses.get(name, ()))
        fates: dict[code.Node, Fate] = {use: ownership.fate(use, holders[use.id]) for use in uses}
        return Acquisition(call, source, variable, frozenset(holders), {call: fate, **fates})

    if not source.items:
        variable = target.id if isinstance(target, code.Name) else None
        yield held(variable, ownership.holders([call]), ownership.fate(call))
    elif isinstance(target, code.Display) and len(target.items) == len(source.items):
        parts = [
            (role, code.dotted(one) or ".") for role, one in zip(source.items, target.items, strict=True)
        ]
        views = [name for role, name in parts if role == "view"]
        for role, name in parts:
            if role == "handle" and "." not in "".join([name, *views]):
                holders = dict.fromkeys(ownership.holders((), views), False) | ownership.holders((), [name])
                yield held(name, holders, Fate.BORROWED)
    elif isinstance(parent, code.Index) and (evaluate(parent.index), "data") in [*enumerate(source.items)]:
        yield held(None, {}, Fate.BORROWED)


def _source(view: View, call: code.Call, fuel: int) -> Source | None:
    db, ref = view.db, targets.call_targets(view.db, view.key).get(call)
    source = None
    if ref and ref.path and fuel:
        if names.is_class(db, ref):
            source = _made(db, (ref, fuel - 1))
        elif callee := targets.function_of(view, call):
            source = _returned(db, (callee, fuel - 1))
    elif resource := library.resources().get(name := _library_name(view, call, ref)):
        is_own = not any(arg.keyword in resource.unless for arg in call.args) and not _is_lent(view, call)
        items = resource.unpacked.get(name, ())
        source = Source(Kind(resource), items, must_await=resource.must_await) if is_own else None
    if source is None or (source.must_await and value_of(view, call) is call) or _is_mocked(view, call):
        return None
    return source


def _library_name(view: View, call: code.Call, ref: Ref | None) -> str:
    if isinstance(call.func, code.Attr) and getattr(call.func.value, "op", "") == "/":
        return f"pathlib.Path().{call.name}"
    return ref.name if ref and ref.path is None else ""


def _is_lent(view: View, call: code.Call) -> bool:
    """Whether it only wraps memory, or a descriptor that someone else owns."""
    first = call.argument(0)
    if isinstance(first, code.Call) and first.name == "fileno":
        return True
    if call.name in ("open", "fdopen") and isinstance(first, code.Const):
        return True
    return first is not None and view.library_name(first).removesuffix(names.CALL) in words("in-memory")


def _is_mocked(view: View, call: code.Call) -> bool:
    """Whether a `patch` around the call replaces what it opens with."""
    patches: list[code.Node] = [*view.scope.node.decorators] if view.scope.node else []
    patches += [
        i.value for outer in view.scope.ancestors(call) if isinstance(outer, code.With) for i in outer.items
    ]
    return any(
        isinstance(one, code.Call) and one.name in ("patch", "object") and call.name in view.text(one)
        for one in patches
    )


@Query
def _returned(db: Database, wanted: tuple[Key, int]) -> Source | None:
    """The handle that a function opens for its caller, if it returns nothing else and keeps no hold of it."""
    view = View(db, wanted[0])
    found = _openings(view, wanted[1])
    if not found or len({one.source[:2] for one in found}) > 1:
        return None
    statements = [node for node in view.scope.nodes if type(node) is code.Return]
    may_be_none = falls_through(view) or any(code.is_none(one.value) or not one.value for one in statements)
    first = found[0].source
    return Source(first.kind, first.items, view.key, view.function.is_async, may_be_none or first.may_be_none)


def _openings(view: View, fuel: int) -> list[Acquisition]:
    scope, found = view.scope, list[Acquisition]()
    if scope.is_generator or not is_plain(view):
        return []
    for result in (one for one in scope.returned if not code.is_none(one)):
        bound = scope.bindings.get(result.id, []) if isinstance(result, code.Name) else []
        for value in [one.value for one in bound if not code.is_none(one.value)] or [result]:
            for branch in (value.body, value.orelse) if isinstance(value, code.IfExp) else (value,):
                call = branch.value if isinstance(branch, code.Await) else branch
                if not (isinstance(call, code.Call) and (source := _source(view, call, fuel))):
                    return []
                whole = Acquisition(call, source, None, frozenset(), {})
                found += [whole] if source.items else _acquired(view, call, source)
    return found if all(_is_only_returned(view, one) for one in found) else []


def _is_only_returned(view: View, one: Acquisition) -> bool:
    """A release on the way out of a failure is fine; one before the `return` is not."""
    scope = view.scope
    if any(is_reachable_outside(view, name) for name in one.holders):
        return False
    for node, fate in one.fates.items():
        statement = scope.statement_of(node)
        if fate is Fate.HANDED_OVER and not isinstance(statement, code.Return):
            return False
        if fate is Fate.RELEASED and not any(
            isinstance(outer, code.Handler | code.If) for outer in scope.ancestors(node)
        ):
            return False
    return True


@Query
def _made(db: Database, wanted: tuple[Ref, int]) -> Source | None:
    """A class is a resource if its constructor always stores a fresh handle, and it has a `close`."""
    cls, fuel = wanted
    starter, closer = targets.method(db, cls, "__init__"), targets.method(db, cls, "close")
    if not (starter and closer) or any(targets.method(db, cls, one) for one in ("__del__", "__new__")):
        return None
    view = View(db, starter)
    stored = dict(_stored(view, fuel))
    closing = View(db, closer)
    needs_arguments = any(not (param.default or param.stars) for param in closing.params)
    if not stored or closing.function.is_async or needs_arguments or not is_plain(view):
        return None
    inner = next(iter(stored.values())).kind.resource
    # Its `__enter__` may give something else, its `__exit__` may commit, and its `close` may work only once.
    resource = Resource(
        noun=inner.noun,
        variable=inner.variable,
        releases=("close", *inner.releases),
        block="closing",
        survives_with=not targets.method(db, cls, "__exit__"),
        caveat="That runs all of its class's `close`.",
        waits=inner.waits,
        only_once=True,
        is_ambient=inner.is_ambient,
    )
    kind = Kind(resource, cls, frozenset(stored))
    uses = view.scope.uses.get(view.receiver.name, ()) if view.receiver else ()
    is_kept = any(
        Ownership(view, kind, fuel).fate(use) is Fate.HANDED_OVER and not _is_assigned(view, use)
        for use in uses
    )
    return None if is_kept else Source(kind, via=starter)


def _is_assigned(view: View, holder: code.Name) -> bool:
    attribute = view.scope.parents[holder]
    return attribute in getattr(view.scope.parents.get(attribute), "targets", ())


def _stored(view: View, fuel: int) -> Iterator[tuple[str, Source]]:
    for statement in view.scope.body:
        match statement:
            case code.Return():
                return
            case code.Assign(
                value=code.Call() as call, targets=(code.Attr(value=code.Name(id=holder), name=name),)
            ):
                source = _source(view, call, fuel) if view.receiver and holder == view.receiver.name else None
                if source and not source.items:
                    yield name, source


def origin(view: View, source: Source) -> Iterator[Evidence]:
    """The calls inside the project's functions by which a handle comes to be opened."""
    for fuel in reversed(range(FUEL)):
        if source.via is None:
            return
        view = View(view.db, source.via)
        calls = ((call, _source(view, call, fuel)) for call in view.scope.calls)
        found = [one[:2] for one in _openings(view, fuel)] or [(call, one) for call, one in calls if one]
        if not found:
            return
        call, source = found[0]
        yield view.evidence(call, f"`{view.key.name}` gets it from {view.quote(call)}", "calls")
