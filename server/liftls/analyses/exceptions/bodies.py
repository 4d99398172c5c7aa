"""The graph that exceptions travel on: which bodies a body runs on the spot.

A method has one body for its own class, and another for a subclass only if that subclass overrides something
which the method reaches through `self`. So a base class is never charged with what its subclasses raise.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from liftls.analyses.exceptions.classes import as_exception
from liftls.db.queries import Database, Query, Stored
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.calls import targets
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.calls.signatures import signature_of
from liftls.semantic.calls.sites import Actual, CallSite, LambdaTarget, Via
from liftls.semantic.constants import truth
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, definitions, members
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key


class Body(NamedTuple):
    key: Key
    # The receiver's class, if that is a subclass which changes what the method raises.
    cls: Ref | None = None
    # For a lambda, its number among those of the definition, from 1.
    number: int = 0

    @property
    def order(self) -> tuple[object, ...]:
        return self.key, self.cls or (), self.number


def lambdas_of(ctx: FunctionContext) -> list[nodes.Lambda]:
    return [node for node in ctx.scope.nodes if type(node) is nodes.Lambda]


@Stored
def successors(db: Database, body: Body) -> tuple[Body, ...]:
    return tuple(dict.fromkeys(callee for _, callee in calls_in(db, body)))


@Query
def calls_in(db: Database, body: Body) -> tuple[tuple[CallSite, Body], ...]:
    """The call sites whose exceptions may come back to a body, each with the body that it runs."""
    ctx, found = FunctionContext(db, body.key), []
    lambdas = lambdas_of(ctx)
    own = lambdas[body.number - 1] if body.number else None
    for site in _sites(ctx, body.cls):
        target, around = site.target, ctx.scope.ancestors(site.node) if lambdas else ()
        if isinstance(target, str) or site.via & Via.DEFERRED:
            continue
        if next((outer for outer in around if type(outer) is nodes.Lambda), None) is not own:
            continue
        if isinstance(target, LambdaTarget):
            written = lambdas_of(FunctionContext(db, target.key))
            if target.node in written:
                cls = body.cls if target.key == body.key else None
                found.append((site, Body(target.key, cls, written.index(target.node) + 1)))
            continue
        cls = (body.cls if is_on_receiver(ctx, site) else None) or site.cls
        is_inherited = cls and cls != Ref(target.name.rpartition(".")[0], target.path)
        found.append(
            (site, Body(target, cls if cls and is_inherited and _matters(db, (target, cls)) else None))
        )
    return tuple(found)


def is_on_receiver(ctx: FunctionContext, site: CallSite) -> bool:
    """As in `self.run()`, `super().run()` and `Base.run(self)`."""
    first = site.receiver if site.is_bound or not site.actuals else site.actuals[0].value
    return ctx.receiver is not None and nodes.dotted(first) == ctx.receiver.name


def _sites(ctx: FunctionContext, cls: Ref | None) -> Iterator[CallSite]:
    """With a subclass, what is looked up on `self` or `super()` is looked up in that class."""
    replaced: dict[nodes.Node, list[CallSite]] = {}
    for use in _receiver_uses(ctx) if cls else ():
        ref = cls and _looked_up(ctx.db, cls, use.name, _skipped(ctx, use))
        if cls and ref != _looked_up(ctx.db, _owner(ctx.key), use.name, _skipped(ctx, use)):
            call = ctx.scope.parents[use]
            is_called = isinstance(call, nodes.Call) and call.func is use
            replaced[call if is_called else use] = list(_overriding(ctx, use, cls, ref))
    for node, sites in call_sites_in(ctx.db, ctx.key).items():
        yield from () if node in replaced else sites
    yield from (site for sites in replaced.values() for site in sites)


def _overriding(ctx: FunctionContext, use: nodes.Attribute, cls: Ref, ref: Ref | None) -> Iterator[CallSite]:
    assert ctx.receiver
    call, receiver = ctx.scope.parents[use], nodes.Name(use.start, use.start, ctx.receiver.name)
    is_function = ref and not symbols.is_class(ctx.db, ref)
    if isinstance(call, nodes.Call) and call.func is use and (target := targets.function_for(ctx.db, ref)):
        actuals = tuple(Actual(arg.value, arg.keyword, arg.star) for arg in call.args)
        is_bound = bool(signature_of(ctx.db, target).receiver)
        if is_function:
            yield CallSite(call, target, Via.OVERRIDE, actuals, receiver, cls, is_bound)
        else:
            yield CallSite(call, target, Via.OVERRIDE, actuals, None, ref, is_bound)
    elif not _skipped(ctx, use):
        for accessor in targets.accessors(ctx, use, cls):
            given = (Actual(getattr(call, "value", None)),) if accessor.variant == "setter" else ()
            yield CallSite(use, accessor, Via.OVERRIDE | Via.IMPLICIT, given, receiver, cls, True)


def _receiver_uses(ctx: FunctionContext) -> list[nodes.Attribute]:
    name = ctx.receiver.name if ctx.receiver else None
    attributes = (node for node in ctx.scope.nodes if type(node) is nodes.Attribute) if name else ()
    return [use for use in attributes if nodes.dotted(use.value) == name or _skipped(ctx, use)]


def _skipped(ctx: FunctionContext, use: nodes.Attribute) -> Ref | None:
    """For an attribute of `super()`, the class after which the search starts."""
    return _owner(ctx.key) if isinstance(use.value, nodes.Call) and use.value.name == "super" else None


def _owner(method: Key) -> Ref:
    return Ref(method.name.rpartition(".")[0], method.path)


def _looked_up(db: Database, cls: Ref, name: str, after: Ref | None) -> Ref | None:
    order = symbols.mro_wide(db, cls)
    rest = order[order.index(after) + 1 :] if after in order else order
    home = next(
        (base for base in rest if base.path and members(db, Symbol(base.path, base.name, name))), None
    )
    return symbols.attribute_of(db, (home, name)) if home else None


@Stored
def _looks_up(db: Database, key: Key) -> tuple[tuple[str, Ref | None], ...]:
    """The names that a method looks up on its receiver, each with the class that `super()` skips."""
    ctx = FunctionContext(db, key)
    found = [(use.name, _skipped(ctx, use)) for use in _receiver_uses(ctx)]
    explicit = (
        call for call in ctx.scope.calls if ctx.receiver and call.args and call.name == ctx.function.name.id
    )
    # `Base.run(self)` within `run` mostly means `super().run()`.
    found += [(call.name, _owner(key)) for call in explicit]
    return tuple(dict.fromkeys(found))


@Query
def _matters(db: Database, wanted: tuple[Key, Ref]) -> bool:
    """Whether a subclass changes a method, a property or an exception class that a method reaches."""
    methods, cls = [wanted[0]], wanted[1]
    if _owner(methods[0]) not in symbols.mro_wide(db, cls):
        return False
    for method in methods:
        for name, after in _looks_up(db, method):
            ref, inherited = _looked_up(db, cls, name, after), _looked_up(db, _owner(method), name, after)
            key = Key(ref.path, ref.name) if ref and ref.path else None
            is_defined = key and definitions(db, key)
            if ref != inherited and (is_defined or as_exception(db, ref)):
                return True
            if (
                key
                and is_defined
                and key not in methods
                and not symbols.is_class(db, Ref(key.name, key.path))
            ):
                methods.append(key)
    return False


def is_driven(ctx: FunctionContext, node: nodes.Node) -> bool:
    """Whether the generator or coroutine that `node` makes runs on the spot, and its exception comes out."""
    parents = ctx.scope.parents
    match parent := parents.get(node):
        case nodes.Arg() if isinstance(call := parents[parent], nodes.Call):
            if call.name in words("relays"):
                keeps = call.argument(None, *words("keeps-exceptions"))
                return (keeps is None or truth(keeps) is False) and is_driven(ctx, call)
            return call.name in words("drivers") or parent.star == "*"
        case nodes.Yield(delegates=delegates):
            return delegates
        case nodes.Loop() if getattr(parents[parent], "kind", "") == "generator":
            return is_driven(ctx, parents[parent])
        case nodes.Comprehension() | nodes.Display():
            # As in `gather(*tasks)`.
            passed = (
                use for use in [parent, *_uses_of(ctx, parent)] if getattr(parents[use], "star", "") == "*"
            )
            return any(
                getattr(parents[parents[use]], "name", "") in words("relays") and is_driven(ctx, use)
                for use in passed
            )
        case nodes.Assign(targets=(target,)):
            return isinstance(target, nodes.Display) or any(
                is_driven(ctx, use) for use in _uses_of(ctx, node)
            )
    return isinstance(
        parent, nodes.Await | nodes.For | nodes.Loop | nodes.With | nodes.WithItem | nodes.Starred
    )


def _uses_of(ctx: FunctionContext, value: nodes.Node) -> list[nodes.Name]:
    """The later uses of the variable that a value is assigned to, if they lie in the same `try` blocks."""
    scope = ctx.scope

    def attempts(node: nodes.Node) -> list[nodes.Node]:
        return [outer for outer in scope.ancestors(node) if isinstance(outer, nodes.Try | nodes.With)]

    names = [
        name for name, bindings in scope.bindings.items() if [value] == [found.value for found in bindings]
    ]
    later = (use for name in names for use in scope.uses.get(name, ()) if use.start >= value.end)
    return [use for use in later if attempts(use) == attempts(value)]
