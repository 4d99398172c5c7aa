"""How an exception gets from a statement to the caller, past handlers, context managers and decorators."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from liftls.analyses.exceptions.bodies import entry_sites, is_active
from liftls.analyses.exceptions.handlers import Match, catches, is_starred, reraises
from liftls.analyses.exceptions.managers import is_swallowed_by_decorator, swallows
from liftls.analyses.exceptions.values import GROUPS
from liftls.analyses.exceptions.ways import Thrown
from liftls.db.queries import Database
from liftls.flow.reachability import is_reachable
from liftls.semantic.calls.sites import CallSite
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

# What a parameter holds is not known yet, so any handler may catch it.
_UNKNOWN_CLASS = Ref("?")


class Route(NamedTuple):
    """A route out of a body, through the `raise` statements of the handlers that pass the exception on."""

    thrown: Thrown
    reraises: tuple[nodes.Raise, ...] = ()
    is_sure: bool = True


def is_caught(ctx: FunctionContext, node: nodes.Node, exception: Ref) -> bool:
    """Whether the function deals with an exception from `node`, and does not just pass it on."""
    parents = ctx.scope.parents
    return any(isinstance(outer, nodes.Lambda) for outer in ctx.scope.ancestors(node)) or not any(
        all(isinstance(parents[statement], nodes.ExceptHandler) for statement in route.reraises)
        for route in routes(ctx, node, Thrown(exception))
    )


def routes(ctx: FunctionContext, node: nodes.Node, thrown: Thrown, cls: Ref | None = None) -> Iterator[Route]:
    """Out of the function or the lambda that `node` is in. `cls` is the receiver's class, if a subclass."""
    exception = _UNKNOWN_CLASS if thrown.parameter or not thrown.cls else thrown.cls
    inner, is_sure = node, True
    for outer in ctx.scope.ancestors(node):
        if type(outer) is nodes.Lambda:
            break
        if type(outer) is nodes.Try:
            if inner not in outer.final and any(map(_discards, outer.final)):
                return
            for handler in outer.handlers if inner in outer.body else ():
                match = catches(ctx, handler.type, exception, cls)
                caught, left = (thrown, None) if match is Match.YES else (None, thrown)
                if is_starred(ctx, handler):
                    caught, left = _split(ctx, handler, thrown, match)
                for statement in reraises(ctx, handler, exception) if caught else ():
                    onward = (
                        routes(ctx, statement, caught, cls) if caught and is_reachable(ctx, statement) else ()
                    )
                    yield from (
                        Route(way[0], (statement, *way.reraises), is_sure and way[2]) for way in onward
                    )
                if left is None:
                    return
                thrown, is_sure = left, is_sure and match is Match.NO
        elif type(outer) is nodes.With:
            # A manager also sees what the items after it raise.
            items = outer.items[: outer.items.index(inner)] if inner in outer.items else outer.items
            match = max((swallows(ctx, item.value, exception) for item in items), default=Match.NO)
            if match is Match.YES:
                return
            is_sure &= match is Match.NO
        inner = outer
    yield Route(thrown, (), is_sure)


def _discards(final: nodes.Stmt) -> bool:
    return isinstance(final, nodes.Return) or getattr(final, "word", "") in ("break", "continue")


def _split(
    ctx: FunctionContext, handler: nodes.ExceptHandler, thrown: Thrown, match: Match
) -> tuple[Thrown | None, Thrown | None]:
    """The part of an exception that an `except*` clause takes, always as a group, and the rest."""
    if thrown.cls not in GROUPS:
        wrapped = Thrown(GROUPS[0], members=frozenset(filter(None, [thrown.cls])))
        return (wrapped, None) if match is Match.YES else (None, thrown)
    if match is Match.YES or not thrown.members:
        return thrown, None
    taken = frozenset(member for member in thrown.members if catches(ctx, handler.type, member) is Match.YES)
    caught, left = (
        thrown._replace(members=part) if part else None for part in (taken, thrown.members - taken)
    )
    return caught, left


def passes(db: Database, site: CallSite, thrown: Thrown) -> bool:
    """Whether an exception of a site's target gets past the wrappers and helpers that call it."""
    return all(any(routes(FunctionContext(db, key), call, thrown)) for key, call in site.through)


def stopped_by_decorator(ctx: FunctionContext, thrown: Thrown) -> Match:
    if not (ctx.scope.node and any(map(is_active, ctx.scope.node.decorators))):
        return Match.NO
    own = [site for site in entry_sites(ctx.db, ctx.key) if site.target == ctx.key]
    is_stopped = own and not any(passes(ctx.db, site, thrown) for site in own)
    return Match.YES if is_stopped or is_swallowed_by_decorator(ctx, thrown.cls) else Match.UNLIKELY
