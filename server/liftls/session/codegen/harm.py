"""Whether calling a function with random arguments could do harm, in itself or in what it calls."""

from __future__ import annotations

import re
from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence

from liftls.analyses.effects import effects
from liftls.db.queries import Database, Query
from liftls.models import library
from liftls.semantic import symbols
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.calls.sites import LambdaTarget
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.session.codegen import hierarchy
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind
from liftls.types import declared, terms

_OUTWARD = ("files", "network", "process", "database", "resource")
_QUICK_CALLS = ("len", "min", "max", "abs", "isinstance", "int", "float", "bool", "divmod", "sum", "sorted")
# The methods of the plain values from which tests make their objects.
PLAIN_METHODS = frozenset(
    name
    for cls in (str, bytes, int, float, list, set, deque, OrderedDict, re.Pattern, re.Match)
    for name in dir(cls)
)


def reached(
    db: Database, key: Key, cls: Ref | None = None, built: Sequence[Ref] = ()
) -> Iterator[tuple[FunctionContext, Ref | None]]:
    """A function and all that it may run, each with the class `cls` if it runs on the same object.

    An object of unknown type may be of any of the classes `built`.
    """
    pending = [(key, cls)]
    seen = set(pending)
    for current, receiver in pending:
        ctx = FunctionContext(db, current)
        yield ctx, receiver
        steps = dict.fromkeys(_steps(ctx, receiver, built))
        pending += [step for step in steps if step not in seen]
        seen.update(steps)


def _steps(ctx: FunctionContext, cls: Ref | None, built: Sequence[Ref]) -> Iterator[tuple[Key, Ref | None]]:
    db, own_name = ctx.db, ctx.receiver.name if ctx.receiver else ""
    family = hierarchy.ancestors(db, cls) if cls else ()
    exact = cls if cls and symbols.is_class(db, cls) else None

    def is_own(method: Key) -> bool:
        """A field may hold the bound method of another object."""
        return Ref(method.name.rpartition(".")[0], method.path) in family

    yield from (
        (method, cls if is_own(method) else None) for method in (_own_methods(ctx, cls) if cls else ())
    )
    sites = call_sites_in(db, ctx.key, overrides=True, cls=exact)
    for site in (site for found in sites.values() for site in found):
        if target := site.target.key if isinstance(site.target, LambdaTarget) else site.callee:
            if not (nodes.dotted(site.receiver) == own_name and is_own(target)):
                yield target, None
            elif exact:
                yield target, cls
    resolved = {getattr(node, "func", node) for node in sites}
    for node in ctx.scope.nodes if built else ():
        if (
            isinstance(node, nodes.Attribute)
            and node not in resolved
            and nodes.dotted(node.value) != own_name
        ):
            yield from (
                (method, None) for other in built if (method := hierarchy.method_of(db, other, node.name))
            )


def _own_methods(ctx: FunctionContext, cls: Ref) -> Iterator[Key]:
    """The methods that one names on its object, which for a mixin depend on the class."""
    owner = Ref(ctx.definition.owner or "", ctx.key.path)
    for node in ctx.scope.nodes if ctx.receiver else ():
        if isinstance(node, nodes.Attribute) and ctx.receiver:
            is_super = isinstance(node.value, nodes.Call) and node.value.name == "super"
            if is_super or nodes.dotted(node.value) == ctx.receiver.name:
                found = hierarchy.method_of(ctx.db, cls, node.name, owner if is_super else None)
            else:  # As in `Base.__init__(self)`.
                base = ctx.resolve_wide(node.value) if node.name == "__init__" else None
                found = hierarchy.method_of(ctx.db, base, node.name) if base and base.path else None
            if found:
                yield found


def harm_of(db: Database, key: Key, cls: Ref | None, built: Sequence[Ref]) -> str | None:
    """What a function does that random arguments make dangerous, as in "uses the network"."""
    for ctx, _ in reached(db, key, cls, built):
        if harm := _own_harm(db, ctx.key):
            return harm if ctx.key == key else f"calls `{ctx.key.name}`, which {harm}"
    return None


def only_changes_self(db: Database, key: Key, cls: Ref, built: Sequence[Ref]) -> bool:
    """Whether a method changes its object, and all that it calls is known to stay within the process."""
    name = key.name.rpartition(".")[2]
    is_changing = name in library.words("mutators") or name in ("__setitem__", "__delitem__")
    for ctx, receiver in reached(db, key, cls, built):
        if _own_harm(db, ctx.key) or not _is_contained(db, ctx.key):
            return False
        is_changing |= bool(receiver and ctx.receiver and _writes_to(ctx, ctx.receiver.name))
    return is_changing


def _writes_to(ctx: FunctionContext, name: str) -> bool:
    """It counts handing a field to a function, as `heappush(self.items, item)` does."""
    handed = (
        call.args[0].value
        for call in ctx.scope.calls
        if call.args and ctx.called(call).lstrip("_").startswith(("heapq.", "bisect.insort"))
    )
    return any(effect.description == f"mutates {name}" for effect in effects(ctx)) or any(
        nodes.dotted(nodes.root_of(value)) == name for value in handed
    )


@Query
def _own_harm(db: Database, key: Key) -> str | None:
    ctx = FunctionContext(db, key)
    if ctx.scope.kind is not ScopeKind.FUNCTION:
        return None
    if found := next((effect for effect in effects(ctx) if effect.kind in _OUTWARD), None):
        return found.description
    harmful = dict.fromkeys(library.words("harmful-calls"), True)
    for name in _library_calls(db, key):
        if effect := library.covering(name, library.effects()):
            return effect.description
        if library.covering(name, harmful):
            return f"calls `{name.removeprefix('builtins.')}`"
    return None


@Query
def _is_contained(db: Database, key: Key) -> bool:
    ctx, harmless = FunctionContext(db, key), dict.fromkeys(library.words("harmless-calls"), True)
    if ctx.scope.kind is not ScopeKind.FUNCTION:
        return True
    sites, given = call_sites_in(db, key, overrides=True), {param.name for param in ctx.scope.params}
    return (
        all(library.covering(name, harmless) for name in _library_calls(db, key))
        and all(
            call in sites
            or call.name == "super"
            or ctx.resolve_wide(call.func) is not None
            or call.name in (PLAIN_METHODS if isinstance(call.func, nodes.Attribute) else given)
            for call in ctx.scope.calls
        )
        and not any(
            re.match("mutates the (?:global|environment)", found.description) for found in effects(ctx)
        )
    )


def _library_calls(db: Database, key: Key) -> list[str]:
    sites = call_sites_in(db, key, overrides=True).values()
    return [site.library_name for found in sites for site in found if site.library_name]


def may_run_long(ctx: FunctionContext) -> bool:
    """Whether a huge integer could make it loop, recurse or allocate without end."""
    parts = [node for statement in ctx.scope.after_checks for node in nodes.walk(statement)]
    types = {
        member for param in ctx.params for member in declared.read(ctx.db, ctx.definition, param.annotation)
    }
    has_sequence = (
        not types <= {terms.INT, terms.FLOAT, terms.BOOL}
        or any(not param.annotation for param in ctx.scope.params)
        or any(isinstance(node, nodes.Str | nodes.Display) for node in parts)
    )
    return any(
        isinstance(node, nodes.For | nodes.While | nodes.Comprehension)
        or (isinstance(node, nodes.Call) and nodes.dotted(node.func) not in _QUICK_CALLS)
        or (
            isinstance(node, nodes.BinOp | nodes.AugAssign)
            and (node.op.rstrip("=") in ("**", "<<") or (node.op.rstrip("=") == "*" and has_sequence))
        )
        for node in parts
    )
