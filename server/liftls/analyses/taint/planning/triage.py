"""Which definitions are worth a look for taint, judged by their words and their calls alone.

A client's data that reaches a sink is found by the sink, which searches upward through its callers. Following
it forward as well gives the finding at the call that hands it on, and is done only near where it enters.
"""

from __future__ import annotations

import re

from liftls.analyses.taint import lookup
from liftls.analyses.taint.domain.facts import XSS
from liftls.analyses.taint.sinks.shapes import shaped_sinks
from liftls.analyses.taint.sources.frameworks import frameworks
from liftls.analyses.taint.sources.handlers import handler_of
from liftls.db.queries import Database, FileFact, Query, Transient
from liftls.models.library import tables, words
from liftls.semantic import modules
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import (
    Word,
    context,
    definitions_with,
    imported_names,
    is_loaded,
    keys,
    text_of,
)
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_REQUEST = re.compile(r"req(?:uest)?\.(\w+)|(cleaned_data|validated_data)")
_ASSIGNED = re.compile(
    r"^(?:[ \t]++\w++\.)?(\w++)(?:\[.*\])?(?::.*)? ?\+?= |^[ \t]++(?:\w++\.)?(\w++)[.\[]", re.M
)
_STORE_SINK = re.compile(r"session|[Ll]ocation")


def may_have_findings(ctx: FunctionContext) -> bool:
    scope, known = ctx.scope, lookup.tables_for(ctx)
    if known is not tables() or _STORE_SINK.search(scope.source) or handler_of(ctx):
        return True
    if shaped_sinks(ctx.db, ctx.key):
        return True
    if any(call.name in known.sinks.methods or call.name in known.misuses.methods for call in scope.calls):
        return True
    calls = 0
    for sites in call_sites_in(ctx.db, ctx.key).values():
        if any(site.target in known.sinks.by_name or site.target in known.misuses.by_name for site in sites):
            return True
        calls += not all(site.library_name for site in sites)
    # One callee may splice the text that another runs.
    return calls > 1 or (calls > 0 and (any(map(_is_splice, scope.nodes)) or is_near_source(ctx)))


def _is_splice(node: nodes.Node) -> bool:
    if type(node) is nodes.Call:
        return node.name in words("splicing-calls") or node.name in words("mutators")
    return type(node) in (nodes.BinOp, nodes.AugAssign) or (type(node) is nodes.Str and node.value is None)


def is_near_source(ctx: FunctionContext) -> bool:
    """Whether a definition seems to take a client's data, or uses a name that does."""
    db, path = ctx.db, ctx.key.path
    if context(db, path).models is not None or _uses_framework(db, path) or _reads_request(db, ctx.key):
        return True
    if handler_of(ctx) or _has_source(ctx):
        return True
    carriers = _carriers_in_reach(db, path)
    return not carriers.isdisjoint(ctx.scope.uses) or any(
        type(node) is nodes.Attribute and node.name in carriers
        for node in (ctx.scope.nodes if carriers else ())
    )


def _has_source(ctx: FunctionContext) -> bool:
    known = tables()
    calls = (call.func for call in ctx.scope.calls if call.name in known.sources.words)
    found = (
        lookup.possible_source(ctx, known, func)
        for func in calls
        if isinstance(func, nodes.Name | nodes.Attribute)
    )
    return any(
        source and source.remote and not source.is_nearby and source.only != (XSS,) for source in found
    )


def _uses_framework(db: Database, path: str) -> bool:
    return any(not modules.is_inside(db, path, name) for name in frameworks(db, path))


@Transient
def _reads_request(db: Database, key: Key) -> bool:
    text = text_of(db, key)
    return any(form or name in words("request-data") for name, form in _REQUEST.findall(text))


@Query
def _carriers_in_reach(db: Database, path: str) -> frozenset[str]:
    """The names that may hold or give a client's data, in a file and in the modules that it imports."""
    found = (modules.imported_file(db, path, name) for name in sorted(imported_names(db, path)))
    imported = {module[0] for module in found if module and is_loaded(db, module[0])}
    return frozenset[str]().union(*(_carriers(db, module) for module in sorted({path, *imported})))


def _carriers(db: Database, path: str) -> frozenset[str]:
    """The names of the definitions that read a request or one of these names, and what they assign."""
    return _carriers_in(db, (path, _uses_framework(db, path)))


@FileFact
def _carriers_in(db: Database, wanted: tuple[str, bool]) -> frozenset[str]:
    path, is_web = wanted
    pending = [key for key in keys(db, path) if is_web or _reads_request(db, key)]
    seen, names = set(pending), set[str]()
    for key in pending:
        own = {*key.name.split("."), *(a or b for a, b in _ASSIGNED.findall(text_of(db, key)))}
        for name in sorted(own - names - {"self"}):
            names.add(name)
            readers = () if is_web else definitions_with(db, (path, Word("reads", name)))
            pending += [reader for reader in readers if reader not in seen]
            seen.update(readers)
    return frozenset(names)
