"""Where a scope gets a fresh handle: from a library, or from a function or a class of the project."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.analyses.resources.ownership import FUEL, Fate, Kind, Ownership, is_plain, is_reachable_outside
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Query
from liftls.flow.dataflow import falls_through
from liftls.models import library
from liftls.models.library import Resource, words
from liftls.semantic import symbols
from liftls.semantic.calls import targets
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key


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
    call: nodes.Call
    source: Source
    # What the acquiring statement calls it.
    variable: str | None
    # The variables that hold the handle or something that goes on using it.
    holders: frozenset[str]
    # What becomes of it at the call, and at each use of a holder.
    fates: Mapping[nodes.Node, Fate]

    @property
    def resource(self) -> Resource:
        return self.source.kind.resource


def acquisitions(ctx: FunctionContext, fuel: int = FUEL) -> Iterator[Acquisition]:
    for call in ctx.scope.calls:
        if source := _source(ctx, call, fuel):
            yield from _acquired(ctx, call, source)


def value_of(ctx: FunctionContext, call: nodes.Call) -> nodes.Expr:
    """A call with its `await`."""
    parent = ctx.scope.parents[call]
    return parent if isinstance(parent, nodes.Await) else call


def _acquired(ctx: FunctionContext, call: nodes.Call, source: Source) -> Iterator[Acquisition]:
    ownership, parent = Ownership(ctx, source.kind), ctx.scope.parents[value_of(ctx, call)]
    target = parent.targets[0] if isinstance(parent, nodes.Assign) and len(parent.targets) == 1 else None

    def held(variable: str | None, holders: Mapping[str, bool], fate: Fate) -> Acquisition:
        uses = (use for name in sorted(holders) for use in ctx.scope.uses.get(name, ()))
        fates: dict[nodes.Node, Fate] = {use: ownership.fate(use, holders[use.id]) for use in uses}
        return Acquisition(call, source, variable, frozenset(holders), {call: fate, **fates})

    if not source.items:
        variable = target.id if isinstance(target, nodes.Name) else None
        yield held(variable, ownership.holders([call]), ownership.fate(call))
    elif isinstance(target, nodes.Display) and len(target.items) == len(source.items):
        parts = [
            (role, nodes.dotted(one) or ".") for role, one in zip(source.items, target.items, strict=True)
        ]
        views = [name for role, name in parts if role == "view"]
        for role, name in parts:
            if role == "handle" and "." not in "".join([name, *views]):
                holders = dict.fromkeys(ownership.holders((), views), False) | ownership.holders((), [name])
                yield held(name, holders, Fate.BORROWED)
    elif isinstance(parent, nodes.Subscript) and (evaluate(parent.index), "data") in [
        *enumerate(source.items)
    ]:
        yield held(None, {}, Fate.BORROWED)


def _source(ctx: FunctionContext, call: nodes.Call, fuel: int) -> Source | None:
    db, ref = ctx.db, targets.call_targets(ctx.db, ctx.key).get(call)
    source = None
    if ref and ref.path and fuel:
        if symbols.is_class(db, ref):
            source = _made(db, (ref, fuel - 1))
        elif callee := targets.function_of(ctx, call):
            source = _returned(db, (callee, fuel - 1))
    elif resource := library.resources().get(name := _library_name(ctx, call, ref)):
        is_own = not any(arg.keyword in resource.unless for arg in call.args) and not _is_lent(ctx, call)
        items = resource.unpacked.get(name, ())
        source = Source(Kind(resource), items, must_await=resource.must_await) if is_own else None
    if source is None or (source.must_await and value_of(ctx, call) is call) or _is_mocked(ctx, call):
        return None
    return source


def _library_name(ctx: FunctionContext, call: nodes.Call, ref: Ref | None) -> str:
    if isinstance(call.func, nodes.Attribute) and getattr(call.func.value, "op", "") == "/":
        return f"pathlib.Path().{call.name}"
    return ref.name if ref and ref.path is None else ""


def _is_lent(ctx: FunctionContext, call: nodes.Call) -> bool:
    """Whether it only wraps memory, or a descriptor that someone else owns."""
    first = call.argument(0)
    if isinstance(first, nodes.Call) and first.name == "fileno":
        return True
    if call.name in ("open", "fdopen") and isinstance(first, nodes.Constant):
        return True
    return first is not None and ctx.library_name(first).removesuffix(symbols.CALL) in words("in-memory")


def _is_mocked(ctx: FunctionContext, call: nodes.Call) -> bool:
    """Whether a `patch` around the call replaces what it opens with."""
    patches: list[nodes.Node] = [*ctx.scope.node.decorators] if ctx.scope.node else []
    patches += [
        i.value for outer in ctx.scope.ancestors(call) if isinstance(outer, nodes.With) for i in outer.items
    ]
    return any(
        isinstance(one, nodes.Call) and one.name in ("patch", "object") and call.name in ctx.text(one)
        for one in patches
    )


@Query
def _returned(db: Database, wanted: tuple[Key, int]) -> Source | None:
    """The handle that a function opens for its caller, if it returns nothing else and keeps no hold of it."""
    ctx = FunctionContext(db, wanted[0])
    found = _openings(ctx, wanted[1])
    if not found or len({one.source[:2] for one in found}) > 1:
        return None
    statements = [node for node in ctx.scope.nodes if type(node) is nodes.Return]
    may_be_none = falls_through(ctx) or any(nodes.is_none(one.value) or not one.value for one in statements)
    first = found[0].source
    return Source(first.kind, first.items, ctx.key, ctx.function.is_async, may_be_none or first.may_be_none)


def _openings(ctx: FunctionContext, fuel: int) -> list[Acquisition]:
    scope, found = ctx.scope, list[Acquisition]()
    if scope.is_generator or not is_plain(ctx):
        return []
    for result in (one for one in scope.returned if not nodes.is_none(one)):
        bound = scope.bindings.get(result.id, []) if isinstance(result, nodes.Name) else []
        for value in [one.value for one in bound if not nodes.is_none(one.value)] or [result]:
            for branch in (value.body, value.orelse) if isinstance(value, nodes.IfExp) else (value,):
                call = branch.value if isinstance(branch, nodes.Await) else branch
                if not (isinstance(call, nodes.Call) and (source := _source(ctx, call, fuel))):
                    return []
                whole = Acquisition(call, source, None, frozenset(), {})
                found += [whole] if source.items else _acquired(ctx, call, source)
    return found if all(_is_only_returned(ctx, one) for one in found) else []


def _is_only_returned(ctx: FunctionContext, one: Acquisition) -> bool:
    """A release on the way out of a failure is fine; one before the `return` is not."""
    scope = ctx.scope
    if any(is_reachable_outside(ctx, name) for name in one.holders):
        return False
    for node, fate in one.fates.items():
        statement = scope.statement_of(node)
        if fate is Fate.HANDED_OVER and not isinstance(statement, nodes.Return):
            return False
        if fate is Fate.RELEASED and not any(
            isinstance(outer, nodes.ExceptHandler | nodes.If) for outer in scope.ancestors(node)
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
    ctx = FunctionContext(db, starter)
    stored = dict(_stored(ctx, fuel))
    closing = FunctionContext(db, closer)
    needs_arguments = any(not (param.default or param.stars) for param in closing.params)
    if not stored or closing.function.is_async or needs_arguments or not is_plain(ctx):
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
    uses = ctx.scope.uses.get(ctx.receiver.name, ()) if ctx.receiver else ()
    is_kept = any(
        Ownership(ctx, kind, fuel).fate(use) is Fate.HANDED_OVER and not _is_assigned(ctx, use)
        for use in uses
    )
    return None if is_kept else Source(kind, via=starter)


def _is_assigned(ctx: FunctionContext, holder: nodes.Name) -> bool:
    attribute = ctx.scope.parents[holder]
    return attribute in getattr(ctx.scope.parents.get(attribute), "targets", ())


def _stored(ctx: FunctionContext, fuel: int) -> Iterator[tuple[str, Source]]:
    for statement in ctx.scope.body:
        match statement:
            case nodes.Return():
                return
            case nodes.Assign(
                value=nodes.Call() as call, targets=(nodes.Attribute(value=nodes.Name(id=holder), name=name),)
            ):
                source = _source(ctx, call, fuel) if ctx.receiver and holder == ctx.receiver.name else None
                if source and not source.items:
                    yield name, source


def origin(ctx: FunctionContext, source: Source) -> Iterator[Evidence]:
    """The calls inside the project's functions by which a handle comes to be opened."""
    for fuel in reversed(range(FUEL)):
        if source.via is None:
            return
        ctx = FunctionContext(ctx.db, source.via)
        calls = ((call, _source(ctx, call, fuel)) for call in ctx.scope.calls)
        found = [one[:2] for one in _openings(ctx, fuel)] or [(call, one) for call, one in calls if one]
        if not found:
            return
        call, source = found[0]
        yield ctx.evidence(call, f"`{ctx.key.name}` gets it from {ctx.quote(call)}", "calls")
