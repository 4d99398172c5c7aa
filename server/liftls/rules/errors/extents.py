"""Work out which statements need a handle to be open."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis.library import words
from liftls.analysis.resources import Acquisition, Fate
from liftls.analysis.resources.ownership import Ownership
from liftls.analysis.sharing import is_used_elsewhere
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.facts import ScopeKind


def extent(view: View, one: Acquisition, first: code.Stmt, following: code.Block = ()) -> code.Block | None:
    """The statements after `first` that may rely on the handle. None if no block can hold them all."""
    taken = named_extent(view, one, first, following)
    if taken is None or not (one.holders and (one.resource.is_ambient or may_block(view, one))):
        return taken
    releases = [node for node, fate in one.fates.items() if fate is Fate.RELEASED]
    if taken and isinstance(taken[-1], code.Evaluate) and any(code.contains(taken[-1], n) for n in releases):
        return taken
    rest, fresh = _lifetime(view, one, first, following)
    if not fresh and any(map(_does_work, _afterwards(view, first))):
        return None
    busy = [number for number, statement in enumerate(rest, 1) if _does_work(statement)]
    taken = rest[: max([len(taken), *busy])]
    return None if _rebinds(view, one, taken) else taken


def named_extent(
    view: View, one: Acquisition, first: code.Stmt, following: code.Block = ()
) -> code.Block | None:
    """The statements after `first` up to the handle's last use. None if its use is not all in them."""
    scope = view.scope
    rest, fresh = _lifetime(view, one, first, following)
    block, loops = (first, *following) if following else scope.block_of(first), scope.loops_around(first)

    def is_later(use: code.Name) -> bool:
        return (
            (use.start >= one.call.end or any(code.contains(loop, use) for loop in loops))
            and not (fresh and use.id == one.variable and use.start >= fresh.start)
            and not _is_rebound(view, use, first, block)
        )

    uses = [use for use in one.fates if isinstance(use, code.Name) and is_later(use)]
    if any(one.fates[use] is Fate.HANDED_OVER for use in uses) or _shares_descriptor(view, one):
        return None
    # The items of a tuple are holders already, or else data.
    roots = uses if one.source.items else [one.call, *uses]
    others = Ownership(view, one.source.kind).dependents(roots, one.holders)
    if others is None or any(_is_exported(view, name, first) for name in {*others, *one.holders}):
        return None
    uses += [use for name in others for use in scope.uses.get(name, ()) if is_later(use)]
    if any(not any(code.contains(statement, use) for statement in (first, *rest)) for use in uses):
        return None
    inside = [n for n, statement in enumerate(rest, 1) if any(code.contains(statement, use) for use in uses)]
    taken = rest[: max(inside, default=0)]
    return None if _rebinds(view, one, taken) else taken


def may_block(view: View, one: Acquisition) -> bool:
    """Whether releasing it may wait for work that the code has not waited for itself."""
    resource, parents = one.resource, view.scope.parents
    if not resource.waits:
        return False
    is_finished = False
    for node in one.fates:
        method = parents[node]
        if isinstance(method, code.Attr) and method.name in resource.pipes:
            method = parents[method]
        if isinstance(method, code.Arg) or getattr(method, "name", "") in resource.views:
            return True
        if isinstance(method, code.Attr) and isinstance(call := parents[method], code.Call):
            is_partial = method.name.startswith("read") and bool(call.args)
            is_always = view.scope.statement_of(call) in view.scope.block_of(
                view.scope.statement_of(one.call)
            )
            is_finished |= method.name in resource.finishers and is_always and not is_partial
    return not is_finished


def _lifetime(
    view: View, one: Acquisition, first: code.Stmt, following: code.Block
) -> tuple[code.Block, code.Assign | None]:
    """The statements after `first` in its block, up to the one that gives its variable a new value."""
    block = view.scope.block_of(first)
    rest = following or block[block.index(first) + 1 :]
    for number, statement in enumerate(rest):
        if (
            isinstance(statement, code.Assign)
            and one.variable
            and one.variable in map(code.dotted, statement.targets)
            and one.variable not in code.names_in(statement.value or statement)
        ):
            return rest[:number], statement
    return rest, None


def _rebinds(view: View, one: Acquisition, statements: code.Block) -> bool:
    bindings = view.scope.bindings.get(one.variable or "", ())
    return any(code.contains(statement, node) for node, _ in bindings for statement in statements)


def _does_work(statement: code.Stmt) -> bool:
    return any(isinstance(node, code.Call | code.Await | code.Yield) for node in code.walk(statement))


def _afterwards(view: View, statement: code.Stmt) -> Iterator[code.Stmt]:
    """What may run in the scope once the block of a statement has ended."""
    scope, inner = view.scope, statement
    for outer in scope.ancestors(statement):
        block = scope.block_of(inner)
        if isinstance(outer, code.Try):
            yield from outer.final if block is not outer.final else ()
        if block and isinstance(block[-1], code.Return) and not scope.loops_around(inner):
            return
        if isinstance(outer, code.Try | code.For | code.While) and block is outer.body:
            yield from outer.orelse
        if isinstance(outer, code.Stmt):
            inner = outer
            around = scope.block_of(outer)
            yield from around[around.index(outer) + 1 :] if outer in around else ()


def _is_exported(view: View, name: str, statement: code.Stmt) -> bool:
    """Whether a variable is a global or a class attribute, which other modules can import."""
    if view.scope.kind is ScopeKind.FUNCTION:
        return False
    is_script = any(
        isinstance(outer, code.If)
        and view.text(outer.test).replace("'", '"') == '__name__ == "__main__"'
        and any(code.contains(inner, statement) for inner in outer.body)
        for outer in view.scope.ancestors(statement)
    )
    return not is_script or is_used_elsewhere(view, name)


def _shares_descriptor(view: View, one: Acquisition) -> bool:
    """Whether it wraps a descriptor that is used again, and that closing it would close too."""
    scope, given = view.scope, code.dotted(one.call.argument(0))
    later = [use for use in scope.uses.get(given or "", ()) if use.start >= one.call.end]
    calls = (scope.parents.get(scope.parents[use]) for use in later)
    return (bool(later) and view.called(one.call) == "os.fdopen") or any(
        isinstance(call, code.Call) and view.called(call) in words("descriptor-calls") for call in calls
    )


def _is_rebound(view: View, use: code.Name, first: code.Stmt, block: code.Block) -> bool:
    """Whether a use in another block reads what that block has itself assigned."""
    if code.contains(first, use) or first.start <= use.start < block[-1].end:
        return False
    around = set(view.scope.ancestors(use))
    for binder, value in view.scope.bindings.get(use.id, ()):
        statement = view.scope.statement_of(binder) if value else None
        is_between = statement and first.end <= statement.start and binder.end <= use.start
        if statement and is_between and around & {*view.scope.block_of(statement)}:
            return True
    return False
