"""Which definitions are worth tracking. Most come near neither a client nor a sink."""

from __future__ import annotations

from collections.abc import Callable

from liftls.analyses.sql.text import looks_like_sql
from liftls.analyses.taint import entries
from liftls.analyses.taint.values import SHELL, SQL
from liftls.db.queries import Database, FileFact, Query
from liftls.flow.fixpoint import Fixpoint
from liftls.models.library import tables, words
from liftls.models.schema import Misuse, Option, Sink
from liftls.semantic import modules
from liftls.semantic.calls.graph import callees, mentions
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context, definition, is_loaded, keys
from liftls.semantic.roles import imports
from liftls.syntax import nodes
from liftls.syntax.facts import Key


def is_relevant(ctx: FunctionContext) -> bool:
    calls, misuses = ctx.scope.calls, tables(context(ctx.db, ctx.key.path).models).misuses.by_name
    return (
        may_see_a_client(ctx.db, ctx.key)
        or _RUNS_TEXT.detail(ctx.db, ctx.key)
        or any(_may_apply(ctx, call, one) for call in calls for one in ctx.model(call, misuses) or ())
        or any(looks_like_sql(one.literal_text) for one in ctx.scope.strings if calls)
    )


def _may_apply(ctx: FunctionContext, call: nodes.Call, misuse: Misuse) -> bool:
    own = {one.name for one in ctx.scope.params if len(ctx.scope.bindings[one.name]) == 1}

    def may_hold(option: Option) -> bool:
        given = [one for one in [call.argument(option.at, *option.keyword)] if one]
        spread = [one.value for one in call.args if one.star and option.keyword]
        return (option.absent and not given) or any(nodes.dotted(one) not in own for one in given or spread)

    return all(map(may_hold, misuse.when))


def _is_plain(call: nodes.Call, sink: Sink) -> bool:
    """Any other sink shows only by the SQL that it gets."""
    return (
        sink.code in (SQL, SHELL)
        and not sink.when
        and (not sink.ambiguous or call.name in ("execute", "raw"))
    )


def _runs_text(db: Database, key: Key, callee_does: Callable[[Key], bool]) -> bool:
    ctx = FunctionContext(db, key)
    known = tables(context(ctx.db, ctx.key.path).models).sinks
    return any(
        any(_is_plain(call, one) for one in ctx.model(call, known.by_name) or ())
        or ((callee := ctx.callee(call)) and callee_does(callee))
        for call in ctx.scope.calls
    )


_RUNS_TEXT = Fixpoint[Key, bool, bool](
    "runs_text", successors=callees, transfer=_runs_text, summarise=bool, bottom=False, join=bool.__or__
)


@Query
def _is_web(db: Database, path: str) -> bool:
    """Whether a file imports a framework, or a module of the project that does."""
    if entries.frameworks(db, path):
        return True
    for name in sorted(imports(db, path)):
        found = modules.imported(db, (path, name))
        module = found and modules.deepest(db, *found)
        if module and is_loaded(db, module) and entries.frameworks(db, module):
            return True
    return False


@Query
def may_see_a_client(db: Database, key: Key) -> bool:
    said = mentions(db, key)
    if not said:
        return False
    return (
        _file_has_requests(db, key.path)
        or _is_web(db, key.path)
        or entries.handler_of(FunctionContext(db, key)) is not None
    )


@Query
def _has_request(db: Database, key: Key) -> bool:
    said = mentions(db, key) if "req" in definition(db, key).scope.source else frozenset()
    return not said.isdisjoint(("request", "req")) and not said.isdisjoint(words("request-marks"))


@FileFact
def _file_has_requests(db: Database, path: str) -> bool:
    return context(db, path).models is not None or any(_has_request(db, key) for key in keys(db, path))
