"""The graph that exceptions travel on: which bodies a body runs on the spot.

A method has one body for its own class, and another for a subclass only if that subclass overrides something
which the method reaches through `self`. So a base class is never charged with what its subclasses raise.
"""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

from liftls.analyses.exceptions.classes import as_exception
from liftls.db.queries import Database, Query, Stored, Transient
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.calls.attributes import homes_of
from liftls.semantic.calls.evaluator import Evaluator
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.calls.resolver import Invocation, Resolver
from liftls.semantic.calls.sites import Actual, CallSite, LambdaTarget, Via
from liftls.semantic.calls.values import Function
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition, definitions
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key


class BodyKey(NamedTuple):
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
def successors(db: Database, body: BodyKey) -> tuple[BodyKey, ...]:
    return tuple(dict.fromkeys(callee for _, callee in calls_in(db, body)))


@Transient
def calls_in(db: Database, body: BodyKey) -> tuple[tuple[CallSite, BodyKey], ...]:
    """The call sites whose exceptions may come back to a body, each with the body that it runs."""
    ctx, found = FunctionContext(db, body.key), []
    lambdas = lambdas_of(ctx)
    own = lambdas[body.number - 1] if body.number else None
    sites = call_sites_in(db, body.key, cls=body.cls)
    for site in chain.from_iterable(sites.values()):
        target, around = site.target, ctx.scope.ancestors(site.node) if lambdas else ()
        if isinstance(target, str) or site.via & Via.DEFERRED or _is_tested_item(ctx, site):
            continue
        if _is_decorated_result(site, sites[site.node]):
            continue
        if next((outer for outer in around if type(outer) is nodes.Lambda), None) is not own:
            continue
        if isinstance(target, LambdaTarget):
            written = lambdas_of(FunctionContext(db, target.key))
            if target.node in written:
                cls = body.cls if target.key == body.key else None
                found.append((site, BodyKey(target.key, cls, written.index(target.node) + 1)))
            continue
        cls = (body.cls if _is_on_receiver(ctx, site) else None) or site.cls
        is_inherited = cls and cls != Ref(target.name.rpartition(".")[0], target.path)
        found.append(
            (site, BodyKey(target, cls if cls and is_inherited and _matters(db, (target, cls)) else None))
        )
    return tuple(found)


def _is_on_receiver(ctx: FunctionContext, site: CallSite) -> bool:
    """As in `self.run()`, `super().run()` and `Base.run(self)`."""
    first = site.receiver if site.is_bound or not site.actuals else site.actuals[0].value
    return ctx.receiver is not None and nodes.dotted(first) == ctx.receiver.name


@Query
def entry_sites(db: Database, key: Key) -> tuple[CallSite, ...]:
    """The sites that any call of a decorated function has: those of the project's wrappers, and its own."""
    here, evaluator = definition(db, key), Evaluator(db)
    resolver, node = Resolver(evaluator, here), here.scope.node
    if not (node and any(map(is_active, node.decorators))):
        return ()
    resolver.start(first := next(filter(is_active, node.decorators)))
    resolver.invoke((Function(key, "", True),), Invocation((Actual(None, star="*"), Actual(None, star="**"))))
    return tuple(resolver.sites.get(first, ()))


def is_active(decorator: nodes.Expr) -> bool:
    return symbols.decorator_name(decorator) not in words("inert-decorators")


def _is_decorated_result(site: CallSite, choices: tuple[CallSite, ...]) -> bool:
    """In `command(name)(f)`, `command` gives a decorator. Only `command(f)` gives the callable object."""
    if not (site.via & Via.CHOICE and site.callee and site.callee.name.endswith(".__call__")):
        return False
    is_applied = type(site.node) is nodes.Call and type(site.node.func) is nodes.Call
    return is_applied and any(other.callee and not other.is_bound for other in choices)


def _is_tested_item(ctx: FunctionContext, site: CallSite) -> bool:
    """Whether it reads an item of a container that the function also searches or goes through."""
    if not (isinstance(site.node, nodes.Subscript) and (container := nodes.dotted(site.node.value))):
        return False
    searched = [
        node.operands[-1] for node in ctx.scope.nodes if type(node) is nodes.Compare and "in" in node.ops[-1]
    ]
    searched += [node.iter for node in ctx.scope.nodes if isinstance(node, nodes.For | nodes.Loop)]
    is_set = site.callee and site.callee.name.endswith("__setitem__")
    return not is_set and any(container in map(nodes.dotted, nodes.walk(node)) for node in searched)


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
    home = homes_of(db, (cls, name, after)).in_class
    return home and symbols.attribute_of(db, (Ref(home.namespace, home.path), name))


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
