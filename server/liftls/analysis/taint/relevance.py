"""Which definitions are worth tracking. Most come near neither a client nor a sink."""

from __future__ import annotations

from collections.abc import Callable

from liftls.analysis import modules
from liftls.analysis.calls import Summarised, mentions
from liftls.analysis.inputs import context, definition, is_loaded, keys
from liftls.analysis.library import tables, words
from liftls.analysis.roles import imports
from liftls.analysis.sql.text import looks_like_sql
from liftls.analysis.taint import entries
from liftls.analysis.taint.values import SHELL, SQL
from liftls.analysis.view import View
from liftls.memo import Database, FileFact, Query
from liftls.model import code
from liftls.model.facts import Key
from liftls.model.security import Misuse, Option, Sink


def is_relevant(view: View) -> bool:
    calls, misuses = view.scope.calls, tables(context(view.db, view.key.path).models).misuses.by_name
    return (
        may_see_a_client(view.db, view.key)
        or _RUNS_TEXT.detail(view.db, view.key)
        or any(_may_apply(view, call, one) for call in calls for one in view.model(call, misuses) or ())
        or any(looks_like_sql(one.literal_text) for one in view.scope.strings if calls)
    )


def _may_apply(view: View, call: code.Call, misuse: Misuse) -> bool:
    own = {one.name for one in view.scope.params if len(view.scope.bindings[one.name]) == 1}

    def may_hold(option: Option) -> bool:
        given = [one for one in [call.argument(option.at, *option.keyword)] if one]
        spread = [one.value for one in call.args if one.star and option.keyword]
        return (option.absent and not given) or any(code.dotted(one) not in own for one in given or spread)

    return all(map(may_hold, misuse.when))


def _is_plain(call: code.Call, sink: Sink) -> bool:
    """Any other sink shows only by the SQL that it gets."""
    return (
        sink.code in (SQL, SHELL)
        and not sink.when
        and (not sink.ambiguous or call.name in ("execute", "raw"))
    )


def _runs_text(view: View, callee_does: Callable[[Key], bool]) -> bool:
    known = tables(context(view.db, view.key.path).models).sinks
    return any(
        any(_is_plain(call, one) for one in view.model(call, known.by_name) or ())
        or ((callee := view.callee(call)) and callee_does(callee))
        for call in view.scope.calls
    )


_RUNS_TEXT = Summarised[bool, bool](_runs_text, bool, False)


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
        or entries.handler_of(View(db, key)) is not None
    )


@Query
def _has_request(db: Database, key: Key) -> bool:
    said = mentions(db, key) if "req" in definition(db, key).scope.source else frozenset()
    return not said.isdisjoint(("request", "req")) and not said.isdisjoint(words("request-marks"))


@FileFact
def _file_has_requests(db: Database, path: str) -> bool:
    return context(db, path).models is not None or any(_has_request(db, key) for key in keys(db, path))
