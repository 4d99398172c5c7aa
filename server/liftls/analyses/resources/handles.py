"""A fresh handle: which calls of libraries give one, and which variables of a scope come to hold it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.analyses.resources.kinds import Kind, classes_by_method, kind_of, receiver_class, sites_of
from liftls.analyses.resources.ownership import Fate, Ownership
from liftls.models import library
from liftls.models.library import Resource, words
from liftls.semantic.calls.sites import Via
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import CALL
from liftls.syntax import nodes
from liftls.syntax.facts import Key


class HandleSource(NamedTuple):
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
    source: HandleSource
    # What the acquiring statement calls it.
    variable: str | None
    # The variables that hold the handle or something that goes on using it.
    holders: frozenset[str]
    # What becomes of it at the call, and at each use of a holder.
    fates: Mapping[nodes.Node, Fate]

    @property
    def resource(self) -> Resource:
        return self.source.kind.resource


def value_of(ctx: FunctionContext, call: nodes.Call) -> nodes.Expr:
    """A call with its `await`."""
    parent = ctx.scope.parents[call]
    return parent if isinstance(parent, nodes.Await) else call


def acquired(ctx: FunctionContext, call: nodes.Call, source: HandleSource) -> Iterator[Acquisition]:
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
            (role, nodes.dotted(item) or ".") for role, item in zip(source.items, target.items, strict=True)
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


def library_source(ctx: FunctionContext, call: nodes.Call) -> HandleSource | None:
    """What a call gives if each library function that it may run gives the same."""
    sites = sites_of(ctx, call)
    names = [site.library_name for site in sites]
    if call.name in classes_by_method() and all(names) and library.resources().keys().isdisjoint(names):
        # Only a path is divided and then opened.
        is_path = getattr(getattr(call.func, "value", None), "op", "") == "/"
        cls = "pathlib.Path" if is_path else receiver_class(ctx, call, classes_by_method()[call.name])
        names = [f"{cls}{CALL}.{call.name}"]
    elif len(sites) == 1 and sites[0].via & Via.CHOICE:  # Its other targets are unknown.
        return None
    found = {_modelled(ctx, call, name) for name in names}
    return found.pop() if len(found) == 1 else None


def _modelled(ctx: FunctionContext, call: nodes.Call, name: str) -> HandleSource | None:
    resource = library.resources().get(name)
    if not resource or any(arg.keyword in resource.unless for arg in call.args) or _is_lent(ctx, call):
        return None
    return HandleSource(kind_of(resource), resource.unpacked.get(name, ()), must_await=resource.must_await)


def _is_lent(ctx: FunctionContext, call: nodes.Call) -> bool:
    """Whether it only wraps memory, or a descriptor that someone else owns."""
    first = call.argument(0)
    if isinstance(first, nodes.Call) and first.name == "fileno":
        return True
    if call.name in ("open", "fdopen") and isinstance(first, nodes.Constant):
        return True
    return first is not None and ctx.library_name(first).removesuffix(CALL) in words("in-memory")


def is_real(ctx: FunctionContext, call: nodes.Call, source: HandleSource) -> bool:
    """Whether the call is awaited if it must be, and no `patch` around it replaces what it opens with."""
    if source.must_await and value_of(ctx, call) is call:
        return False
    blocks = (outer for outer in ctx.scope.ancestors(call) if isinstance(outer, nodes.With))
    decorators = ctx.scope.node.decorators if ctx.scope.node else ()
    return not any(
        isinstance(patch, nodes.Call) and patch.name in ("patch", "object") and call.name in ctx.text(patch)
        for patch in (*decorators, *(item.value for block in blocks for item in block.items))
    )
