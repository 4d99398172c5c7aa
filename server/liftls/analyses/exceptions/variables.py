"""Which of a function's inputs a value is made from, and whether a variable changes between two places."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from liftls.analyses.exceptions.ways import NO_INPUTS, Inputs
from liftls.db.queries import Database, Transient
from liftls.flow.use_def import reaching
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key


class InputOrigin(NamedTuple):
    inputs: Inputs
    # Whether nothing else goes into the value but constants.
    is_pure: bool


def origin_of(ctx: FunctionContext, parts: Iterable[nodes.Node]) -> InputOrigin:
    origins = [_origin(ctx.db, (ctx.key, name)) for name in _names(ctx, parts)]
    return InputOrigin(
        NO_INPUTS.union(*[found.inputs for found in origins]), all(found[1] for found in origins)
    )


def _names(ctx: FunctionContext, parts: Iterable[nodes.Node]) -> list[str]:
    """The variables that are read, with `self.name` for a field of the receiver."""
    receiver, parents = ctx.receiver.name if ctx.receiver else "", ctx.scope.parents
    uses = (use for part in parts for use in nodes.free_names(part))
    return [(use.id == receiver and nodes.dotted(parents.get(use))) or use.id for use in uses]


@Transient
def _origin(db: Database, wanted: tuple[Key, str]) -> InputOrigin:
    ctx, names = FunctionContext(db, wanted[0]), [wanted[1]]
    scope, inputs, is_pure = ctx.scope, set(), True
    for name in names:
        # A field has only what this function assigns to it if the object is new.
        is_field = "." in name and not (name in scope.bindings and ctx.key.name.endswith(".__init__"))
        if is_field or (name not in scope.bindings and symbols.binder_of(db, ctx.definition, name)):
            inputs.add(name)
            continue
        if name not in scope.bindings:
            is_pure &= name in words("pure-builtins") or global_constant(ctx, name) is not UNKNOWN
            continue
        sources: list[nodes.Node] = [*fillings(ctx, name)]
        is_pure &= not sources and name not in scope.outer_names
        for binder, value in scope.bindings[name]:
            if isinstance(binder, nodes.Param):
                inputs.add(name)
                continue
            around = list(scope.ancestors(binder))
            source = _source(binder, value)
            is_pure &= source is not None and not any(isinstance(outer, nodes.Try) for outer in around)
            deciders = (
                getattr(outer, part, None) for outer in around for part in ("test", "iter", "subject")
            )
            sources += filter(None, [source, *deciders])
        names += [other for other in dict.fromkeys(_names(ctx, sources)) if other not in names]
    return InputOrigin(frozenset(inputs), is_pure)


@Transient
def handed_on(db: Database, wanted: tuple[Key, nodes.Expr]) -> tuple[Inputs, Inputs]:
    """The inputs that a value carries: in any form, and as they are or as their parts.

    What the project's own code builds or works out carries none, since that code answers for its validity.
    """
    ctx = FunctionContext(db, wanted[0])
    sites, found = call_sites_in(db, ctx.key), dict[tuple[str, bool], None]()
    pending: list[tuple[nodes.Node, bool]] = [(wanted[1], True)]
    seen = set(pending)
    for node, is_same in pending:
        parts: list[nodes.Node] = []
        match node:
            case nodes.Attribute(value=nodes.Name(id=name)) if ctx.receiver and name == ctx.receiver.name:
                # What an object keeps to itself is not its caller's.
                found |= {} if node.name.startswith("_") else {(f"{name}.{node.name}", is_same): None}
            case nodes.Name(id=name):
                bindings = (
                    reaching(ctx, node) if node in ctx.scope.parents else ctx.scope.bindings.get(name, [])
                )
                is_outer = name not in ctx.scope.bindings and symbols.binder_of(db, ctx.definition, name)
                if is_outer or any(isinstance(binder, nodes.Param) for binder, _ in bindings):
                    found[name, is_same] = None
                parts += filter(None, (_source(*binding) for binding in bindings))
            case nodes.Subscript():
                parts.append(node.value)
            case nodes.IfExp():
                parts += node.body, node.orelse
            case nodes.Call() if not any(site.callee and not site.via for site in sites.get(node, ())):
                parts += nodes.children(node)
                is_same &= node.name in words("views")
            case nodes.Call() | nodes.BinOp() | nodes.Str() | nodes.Lambda():
                pass
            case _:
                parts += nodes.children(node)
        pending += [step for part in parts if (step := (part, is_same)) not in seen]
        seen.update((part, is_same) for part in parts)
    return frozenset(name for name, _ in found), frozenset(name for name, is_same in found if is_same)


def _source(binder: nodes.Node, value: nodes.Expr | None) -> nodes.Expr | None:
    """The expression from which a binding takes its value, whole or in part."""
    return value or getattr(binder, "iter", None) or getattr(binder, "value", None)


def global_constant(ctx: FunctionContext, name: str) -> object:
    value = ctx.constant(nodes.Name(0, 0, name))
    # An empty list is there to be filled, and None to be replaced.
    return UNKNOWN if value in ((), None) else value


def fillings(ctx: FunctionContext, name: str) -> list[nodes.Node]:
    """The code that may put something into the object that a variable holds."""
    if ctx.receiver and name == ctx.receiver.name:
        return []
    parents = ctx.scope.parents
    is_empty = any(_is_empty(binding.value) for binding in ctx.scope.bindings[name])
    return [
        parents.get(parents[use], use)
        for use in ctx.scope.uses.get(name, ())
        if (_is_mutation(ctx, use) and getattr(parents[use], "name", "") != "pop")
        or (is_empty and isinstance(parents[use], nodes.Arg | nodes.Attribute))
    ]


def _is_empty(value: nodes.Expr | None) -> bool:
    match value:
        case nodes.Display(items=()) | nodes.Dict(pairs=()) | nodes.Call(func=nodes.Name(), args=()):
            return True
    return False


def is_rebound(ctx: FunctionContext, name: str, since: int, use: nodes.Node) -> bool:
    """Whether a variable may be assigned between an offset and a use."""
    binders = (node for node, _ in ctx.scope.bindings.get(name, ()) if not isinstance(node, nodes.Param))
    return _is_any_between(ctx, binders, since, use)


def is_changed(ctx: FunctionContext, name: str, since: int, use: nodes.Node) -> bool:
    """Whether a variable, or any part of its value, may be assigned between an offset and a use."""
    mutations = (other for other in ctx.scope.uses.get(name, ()) if _is_mutation(ctx, other))
    outside = (other for other in mutations if not nodes.contains(use, other))
    return is_rebound(ctx, name, since, use) or _is_any_between(ctx, outside, since, use)


def _is_any_between(ctx: FunctionContext, changes: Iterable[nodes.Node], since: int, use: nodes.Node) -> bool:
    if not (ends := [node.header_end if isinstance(node, nodes.Compound) else node.end for node in changes]):
        return False
    until = max([use.start, *(loop.end for loop in ctx.scope.loops_around(use) if loop.start >= since)])
    return any(since <= end <= until for end in ends)


def _is_mutation(ctx: FunctionContext, use: nodes.Name) -> bool:
    part = ctx.scope.parents[use]
    if type(part) is not nodes.Attribute and type(part) is not nodes.Subscript:
        return False
    above = ctx.scope.parents.get(part)
    is_assigned = part in getattr(above, "targets", ()) or part is getattr(above, "target", None)
    return is_assigned or (type(part) is nodes.Attribute and part.name in words("mutators"))
