"""Work out which statements need a handle to be open."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.resources import Acquisition, Fate
from liftls.analyses.resources.ownership import Ownership
from liftls.analyses.sharing import is_used_elsewhere
from liftls.flow.use_def import reaching
from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind


def extent(
    ctx: FunctionContext, acquisition: Acquisition, first: nodes.Stmt, following: nodes.Block = ()
) -> nodes.Block | None:
    """The statements after `first` that may rely on the handle. None if no block can hold them all."""
    taken = named_extent(ctx, acquisition, first, following)
    if taken is None or not (
        acquisition.holders and (acquisition.resource.is_ambient or may_block(ctx, acquisition))
    ):
        return taken
    releases = [node for node, fate in acquisition.fates.items() if fate is Fate.RELEASED]
    if (
        taken
        and isinstance(taken[-1], nodes.ExprStmt)
        and any(nodes.contains(taken[-1], release) for release in releases)
    ):
        return taken
    rest, fresh = _lifetime(ctx, acquisition, first, following)
    if not fresh and any(map(_does_work, _afterwards(ctx, first))):
        return None
    busy = [number for number, statement in enumerate(rest, 1) if _does_work(statement)]
    taken = rest[: max([len(taken), *busy])]
    return None if _rebinds(ctx, acquisition, taken) else taken


def named_extent(
    ctx: FunctionContext, acquisition: Acquisition, first: nodes.Stmt, following: nodes.Block = ()
) -> nodes.Block | None:
    """The statements after `first` up to the handle's last use. None if its use is not all in them."""
    scope = ctx.scope
    rest, fresh = _lifetime(ctx, acquisition, first, following)
    block, loops = (first, *following) if following else scope.block_of(first), scope.loops_around(first)

    def is_later(use: nodes.Name) -> bool:
        return (
            (use.start >= acquisition.call.end or any(nodes.contains(loop, use) for loop in loops))
            and not (fresh and use.id == acquisition.variable and use.start >= fresh.start)
            and not _is_rebound(ctx, use, first, block)
        )

    uses = [use for use in acquisition.fates if isinstance(use, nodes.Name) and is_later(use)]
    if any(acquisition.fates[use] is Fate.HANDED_OVER for use in uses) or _shares_descriptor(
        ctx, acquisition
    ):
        return None
    # The items of a tuple are holders already, or else data.
    roots = uses if acquisition.source.items else [acquisition.call, *uses]
    others = Ownership(ctx, acquisition.source.kind).dependents(roots, acquisition.holders)
    if others is None or any(_is_exported(ctx, name, first) for name in {*others, *acquisition.holders}):
        return None
    uses += [use for name in others for use in scope.uses.get(name, ()) if is_later(use)]
    if any(not any(nodes.contains(statement, use) for statement in (first, *rest)) for use in uses):
        return None
    inside = [
        number
        for number, statement in enumerate(rest, 1)
        if any(nodes.contains(statement, use) for use in uses)
    ]
    taken = rest[: max(inside, default=0)]
    return None if _rebinds(ctx, acquisition, taken) else taken


def may_block(ctx: FunctionContext, acquisition: Acquisition) -> bool:
    """Whether releasing it may wait for work that the code has not waited for itself."""
    resource, parents = acquisition.resource, ctx.scope.parents
    if not resource.waits:
        return False
    is_finished = False
    for node in acquisition.fates:
        method = parents[node]
        if isinstance(method, nodes.Attribute) and method.name in resource.pipes:
            method = parents[method]
        if isinstance(method, nodes.Arg) or getattr(method, "name", "") in resource.views:
            return True
        if isinstance(method, nodes.Attribute) and isinstance(call := parents[method], nodes.Call):
            is_partial = method.name.startswith("read") and bool(call.args)
            is_always = ctx.scope.statement_of(call) in ctx.scope.block_of(
                ctx.scope.statement_of(acquisition.call)
            )
            is_finished |= method.name in resource.finishers and is_always and not is_partial
    return not is_finished


def _lifetime(
    ctx: FunctionContext, acquisition: Acquisition, first: nodes.Stmt, following: nodes.Block
) -> tuple[nodes.Block, nodes.Assign | None]:
    """The statements after `first` in its block, up to the one that gives its variable a new value."""
    block = ctx.scope.block_of(first)
    rest = following or block[block.index(first) + 1 :]
    for number, statement in enumerate(rest):
        if (
            isinstance(statement, nodes.Assign)
            and acquisition.variable
            and acquisition.variable in map(nodes.dotted, statement.targets)
            and acquisition.variable not in nodes.names_in(statement.value or statement)
        ):
            return rest[:number], statement
    return rest, None


def _rebinds(ctx: FunctionContext, acquisition: Acquisition, statements: nodes.Block) -> bool:
    bindings = ctx.scope.bindings.get(acquisition.variable or "", ())
    return any(nodes.contains(statement, node) for node, _ in bindings for statement in statements)


def _does_work(statement: nodes.Stmt) -> bool:
    return any(isinstance(node, nodes.Call | nodes.Await | nodes.Yield) for node in nodes.walk(statement))


def _afterwards(ctx: FunctionContext, statement: nodes.Stmt) -> Iterator[nodes.Stmt]:
    """What may run in the scope once the block of a statement has ended."""
    scope, inner = ctx.scope, statement
    for outer in scope.ancestors(statement):
        block = scope.block_of(inner)
        if isinstance(outer, nodes.Try):
            yield from outer.final if block is not outer.final else ()
        if block and isinstance(block[-1], nodes.Return) and not scope.loops_around(inner):
            return
        if isinstance(outer, nodes.Try | nodes.For | nodes.While) and block is outer.body:
            yield from outer.orelse
        if isinstance(outer, nodes.Stmt):
            inner = outer
            around = scope.block_of(outer)
            yield from around[around.index(outer) + 1 :] if outer in around else ()


def _is_exported(ctx: FunctionContext, name: str, statement: nodes.Stmt) -> bool:
    """Whether a variable is a global or a class attribute, which other modules can import."""
    if ctx.scope.kind is ScopeKind.FUNCTION:
        return False
    is_script = any(
        isinstance(outer, nodes.If)
        and ctx.text(outer.test).replace("'", '"') == '__name__ == "__main__"'
        and any(nodes.contains(inner, statement) for inner in outer.body)
        for outer in ctx.scope.ancestors(statement)
    )
    return not is_script or is_used_elsewhere(ctx, name)


def _shares_descriptor(ctx: FunctionContext, acquisition: Acquisition) -> bool:
    """Whether it wraps a descriptor that is used again, and that closing it would close too."""
    scope, given = ctx.scope, nodes.dotted(acquisition.call.argument(0))
    later = [use for use in scope.uses.get(given or "", ()) if use.start >= acquisition.call.end]
    calls = (scope.parents.get(scope.parents[use]) for use in later)
    return (bool(later) and ctx.called(acquisition.call) == "os.fdopen") or any(
        isinstance(call, nodes.Call) and ctx.called(call) in words("descriptor-calls") for call in calls
    )


def _is_rebound(ctx: FunctionContext, use: nodes.Name, first: nodes.Stmt, block: nodes.Block) -> bool:
    """Whether a use in another block reads what that block has itself assigned."""
    if nodes.contains(first, use) or first.start <= use.start < block[-1].end:
        return False
    bindings = reaching(ctx, use)
    return bool(bindings) and all(value and binder.start >= block[-1].end for binder, value in bindings)
