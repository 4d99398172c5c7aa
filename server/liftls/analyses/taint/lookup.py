"""Which models may apply to a call or a name, judged before any value is known."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypeVar

from liftls.analyses.taint.sources.frameworks import modelled_name, packages
from liftls.db.queries import Database, Query
from liftls.models.library import tables, words
from liftls.models.schema import Call, Misuse, Option, Sink, Source, Table, Tables
from liftls.semantic import modules
from liftls.semantic.calls.signatures import signature_of
from liftls.semantic.calls.sites import Actual, CallSite, LambdaTarget, Via
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import all_files_with, context, definition
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

C = TypeVar("C", bound=Call)

# The name of a function that could not be resolved.
UNRESOLVED = "?"
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_COMMON_METHODS = frozenset((*dir(dict), *dir(list), *dir(str)))


def tables_for(ctx: FunctionContext) -> Tables:
    return tables(context(ctx.db, ctx.key.path).models)


def spellings(known: Tables, ref: Ref | None) -> list[str]:
    """The names by which a model may know something. Only the user's own models name the project's code."""
    if ref and ref.path:
        return [] if known is tables() else modules.spellings(ref.path, ref.name)
    return [ref.name] if ref else []


def library_name(known: Tables, site: CallSite) -> str:
    """The name of a site's target, if that is a library's or has a model. Otherwise its body is followed."""
    if not site.callee or known is tables():
        return site.library_name
    ref = site.cls if constructs(site) else Ref(site.callee.name, site.callee.path)
    return next((name for name in spellings(known, ref) if name in known.names), "")


def as_written(call: nodes.Call) -> CallSite:
    """A site for a call whose target is not known."""
    actuals = tuple(Actual(arg.value, arg.keyword, arg.star) for arg in call.args)
    receiver = call.func.value if isinstance(call.func, nodes.Attribute) else None
    return CallSite(call, f"{UNRESOLVED}.{call.name}", Via.DIRECT, actuals, receiver)


def is_handed(site: CallSite) -> bool:
    """Whether a call's own target runs this one in its turn, as `map` runs a callback and `str` a method."""
    return bool(site.via & (Via.CALLBACK | Via.IMPLICIT))


def is_as_written(site: CallSite) -> bool:
    """Whether a site's target is called right there, with the arguments that are written there."""
    call = site.node
    if not isinstance(call, nodes.Call) or is_handed(site) or len(call.args) != len(site.actuals):
        return False
    return all(arg.value is actual.value for arg, actual in zip(call.args, site.actuals, strict=True))


def with_receiver(site: CallSite) -> CallSite:
    """The call graph cannot tell whether `a.b` in a library's `a.b.c()` is a module or an object."""
    func = getattr(site.node, "func", None)
    if site.receiver or site.callee or not isinstance(func, nodes.Attribute) or not is_as_written(site):
        return site
    return site._replace(receiver=func.value)


def definition_of(site: CallSite) -> Key:
    """The definition that holds the code of a site's target, which must be the project's."""
    assert not isinstance(site.target, str)
    return site.target.key if isinstance(site.target, LambdaTarget) else site.target


def method_name(site: CallSite) -> str:
    return (site.callee.name if site.callee else site.library_name).rpartition(".")[2]


def constructs(site: CallSite) -> bool:
    return site.is_bound and not site.receiver and site.cls is not None and method_name(site) in _CONSTRUCTORS


def parameter_names(db: Database, site: CallSite) -> list[str]:
    if isinstance(site.target, LambdaTarget):
        return [param.name for param in site.target.node.params]
    return [param.name for param in signature_of(db, definition_of(site)).parameters]


def are_stubs(db: Database, known: Tables, sites: Sequence[CallSite]) -> bool:
    """Whether a call only runs placeholders, such as a protocol's `execute`, so that its name must decide."""
    return bool(sites) and all(
        site.callee and f"*.{method_name(site)}" in known.sinks.by_name and _is_stub(db, site.callee)
        for site in sites
    )


@Query
def _is_stub(db: Database, key: Key) -> bool:
    return definition(db, key).scope.is_placeholder


def _possible(ctx: FunctionContext, table: Table[C], site: CallSite, name: str) -> list[C]:
    """Tracking may yet find a receiver's class, so any method of a package that the file uses may apply."""
    method = method_name(site)
    if name in table.by_name or not site.receiver or method not in table.methods:
        return table.by_name.get(name, [])
    used = {"*", name.partition(".")[0], *packages(ctx.db, ctx.key.path)}
    if method in _COMMON_METHODS and name != UNRESOLVED:
        used = {"*", name.partition(".")[0]}
    if is_client_call(ctx, site.node):
        used.add("aiohttp")
    if method not in _COMMON_METHODS and "/" in ctx.scope.source:  # It may join paths.
        used.add("pathlib")
    return [
        model
        for known in table.methods[method]
        if known.partition(".")[0] in used
        for model in table.by_name[known]
    ]


def possible_sinks(ctx: FunctionContext, known: Tables, site: CallSite, name: str) -> list[Sink]:
    found = _possible(ctx, known.sinks, site, modelled_name(ctx, name))
    receiver = ctx.text(site.receiver) if site.receiver and any(sink.receivers for sink in found) else ""
    found = [sink for sink in found if not sink.receivers or re.search(sink.receivers, receiver)]
    return [sink for sink in found if all(_may_be_marked(ctx, known, option) for option in sink.when)]


def _may_be_marked(ctx: FunctionContext, known: Tables, option: Option) -> bool:
    """False for an option that asks for a mark which only a library gives that the project does not use."""
    makers = [mark for mark in known.models.mark if mark.name in option.is_]
    if option.absent or option.unknown or len({mark.name for mark in makers}) < max(len(option.is_), 1):
        return True
    makers_of = {call.partition(".")[0] for mark in makers for call in mark.calls}
    db, path = ctx.db, ctx.key.path
    return not makers_of.isdisjoint(("*", *packages(db, path))) or any(
        all_files_with(db, (path, f"import {package}")) for package in sorted(makers_of)
    )


def possible_misuses(ctx: FunctionContext, known: Tables, site: CallSite, name: str) -> list[Misuse]:
    """A parameter that is passed on as it came is its caller's choice, and so no misuse here."""
    misuses = _possible(ctx, known.misuses, site, name)
    return [misuse for misuse in misuses if all(_may_hold(ctx, site, option) for option in misuse.when)]


def _may_hold(ctx: FunctionContext, site: CallSite, option: Option) -> bool:
    if option.at is None and not option.keyword:
        return True
    positional = [actual for actual in site.actuals if not actual.keyword]
    given = [actual for actual in site.actuals if actual.keyword in option.keyword]
    given += positional[option.at : option.at + 1] if option.at is not None else []
    spread = [actual for actual in site.actuals if actual.star]
    own = {param.name for param in ctx.scope.params if len(ctx.scope.bindings[param.name]) == 1}
    if not given and any(text.value in option.keyword for text in (*ctx.scope.strings, *default_keys(ctx))):
        return bool(spread) or option.absent
    return (option.absent and not given) or any(nodes.dotted(arg.value) not in own for arg in given or spread)


def default_keys(ctx: FunctionContext) -> list[nodes.Str]:
    """The keys of the dictionaries that are parameters' defaults."""
    pairs = (
        pair
        for param in ctx.scope.params
        if isinstance(param.default, nodes.Dict)
        for pair in param.default.pairs
    )
    return [pair.key for pair in pairs if isinstance(pair.key, nodes.Str)]


def possible_source(ctx: FunctionContext, known: Tables, node: nodes.Name | nodes.Attribute) -> Source | None:
    word = node.id if isinstance(node, nodes.Name) else node.name
    # An import may give the user's own sources other names.
    if word not in known.sources.words and (known is tables() or isinstance(node, nodes.Attribute)):
        return None
    ref = ctx.resolve_wide(node)
    methods = known.sources.methods.get(word, []) if isinstance(node, nodes.Attribute) and not ref else []
    used = packages(ctx.db, ctx.key.path) if methods else ()
    guessed = (known.sources.get(name) for name in methods if name.partition(".")[0] in used)
    return source_for(ctx, known, node, ref) or next(guessed, None)


def source_for(ctx: FunctionContext, known: Tables, node: nodes.Expr, kind: Ref | None) -> Source | None:
    """A name such as `*.chat.create` stands for any expression that ends so."""
    names = [modelled_name(ctx, name) for name in spellings(known, kind)]
    if isinstance(node, nodes.Attribute) and node.name in known.sources.words:
        written = f".{nodes.dotted(node) or node.name}"
        names += [
            name
            for name in known.sources.methods.get(node.name, ())
            if name[0] == "*" and written.endswith(name[1:])
        ]
    return next(filter(None, map(known.sources.get, names)), None)


def sets_location(target: nodes.Subscript) -> bool:
    key = target.index.literal_text if isinstance(target.index, nodes.Str) else ""
    return key == "Location" or (
        key == "location" and (nodes.dotted(target.value) or "").endswith(("headers", "response"))
    )


def may_store_in_sink(ctx: FunctionContext, target: nodes.Attribute | nodes.Subscript) -> bool:
    """Whether an assignment may set a response's `Location`, or an entry of a session."""
    if isinstance(target, nodes.Subscript) and sets_location(target):
        return True
    written, known = nodes.dotted(target.value) or "", tables_for(ctx)
    if written in ("self", "cls"):
        return False
    names = spellings(known, ctx.resolve_wide(target.value))
    return written.endswith("session") or any(name in known.sinks.by_name for name in names)


def is_client_call(ctx: FunctionContext, call: nodes.Node) -> bool:
    """Whether it is like `async with client.get(url)`, which shows an HTTP client whatever its class."""
    if getattr(call, "name", "") not in words("client-methods") or "async with" not in ctx.scope.source:
        return False
    item = ctx.scope.parents.get(call)
    return isinstance(item, nodes.WithItem) and getattr(ctx.scope.parents[item], "is_async", False)


def relayed_name(home: Key) -> str:
    """Stands for the values that another definition passes to a call's target."""
    return f"<relayed by {home.path} {home.label}>"


def result_name(site: CallSite) -> str | None:
    """The vertex of a lambda's result in its definition's graph."""
    return f"<lambda {site.target.node.start}>" if isinstance(site.target, LambdaTarget) else None


def argument_name(node: nodes.Expr) -> str:
    """The name under which a summary stores the value of an argument that its definition relays."""
    return f"<argument {node.start} {node.end}>"
