"""Handlers: the functions that a framework calls with a client's data."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from liftls.analyses.taint.domain.facts import only_for
from liftls.analyses.taint.sources.declarations import dependency_of, word_of, written_in
from liftls.analyses.taint.sources.frameworks import frameworks, modelled_class, packages
from liftls.analyses.taint.sources.routes import Route, route_of, routes_to
from liftls.db.queries import Database, Query
from liftls.models.library import tables, words
from liftls.models.schema import Entry
from liftls.semantic import fields, symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Word, all_files_with, definition, definitions_with, text_of
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_READS_REQUEST = (
    r"(?:self\.get_\w*argument\("
    r"|(?:await |flask\.)?request\.(?:args|form|json|get_json|GET|POST|data|values)\b)"
)
_NOT_INPUTS = ("request", "req", "info", "root", "parent", "ctx", "context", "run_manager")


class Handler(NamedTuple):
    """`inputs` are the parameters that the client fills, and `facts` what is known of all of them."""

    inputs: frozenset[str] = frozenset()
    # What becomes of a string that it returns or yields.
    returns: Literal["html", "chunks", "location"] | None = None
    # The parameters that the framework has made numbers of, or the like.
    converted: frozenset[str] = frozenset()
    # Whether the framework checks each input against its annotation.
    is_typed: bool = False
    # The parameters that are requests; those that are a server's variables; and those that name an upload.
    requests: frozenset[str] = frozenset()
    environments: frozenset[str] = frozenset()
    uploads: frozenset[str] = frozenset()
    facts: frozenset[str] = frozenset()
    says: str = "comes from the client"
    routes: tuple[Route, ...] = ()
    # Whether the path of its request may start with two slashes.
    takes_any_path: bool = False

    @property
    def has_fixed_path(self) -> bool:
        return (
            bool(self.routes)
            and all(
                route.pattern is not None and not route.is_regex and not route.parts()
                for route in self.routes
            )
            and not self.inputs
        )


def handler_of(ctx: FunctionContext) -> Handler | None:
    return handlers(ctx.db, ctx.key) if isinstance(ctx.scope.node, nodes.FunctionDef) else None


def is_input(param: nodes.Param, handler: Handler | None) -> bool:
    return handler is not None and param.name in handler.inputs


@Query
def handlers(db: Database, key: Key) -> Handler | None:
    ctx = FunctionContext(db, key)
    handler = _registered(ctx)
    if handler and (added := frozenset(_filled_by_decorators(ctx, handler))):
        return handler._replace(inputs=handler.inputs | added)
    return handler


def _filled_by_decorators(ctx: FunctionContext, handler: Handler) -> Iterator[str]:
    """The other parameters that one of the project's decorators names as it reads the request."""
    names = [
        param.name
        for param in ctx.params
        if param.name not in handler.inputs | handler.converted | handler.requests
    ]
    for decorator in ctx.function.decorators if names else ():
        if word_of(decorator) in words("parsing-decorators"):
            yield from names
        elif (ref := ctx.resolve_wide(getattr(decorator, "func", decorator))) and ref.path:
            text = text_of(ctx.db, Key(ref.path, ref.name))
            yield from (name for name in names if re.search(rf"\b{name}\W{{0,2}} ?= ?{_READS_REQUEST}", text))


def _registered(ctx: FunctionContext) -> Handler | None:
    db, key = ctx.db, ctx.key
    if routes := [route_of(ctx, call) for call in route_decorators(ctx)]:
        return _routed(ctx, routes)
    name, owner = ctx.function.name.id, ctx.definition.owner
    if entry := _entry_for(ctx):
        return _by_entry(ctx, entry, routes_to(db, Ref(owner, key.path)) if owner and entry.is_routed else [])
    is_constructor = owner and name == "__init__"
    if routes := routes_to(db, Ref(owner if owner and is_constructor else key.name, key.path)):
        routes = [
            route for route in routes if not is_constructor or route.registrar in words("dependency-calls")
        ]
        return _routed(ctx, routes) if routes else None
    if _looks_like_view(ctx):
        given = (param.name for param in ctx.params[1:] if not param.default and not _is_object(ctx, param))
        return Handler(frozenset(given), requests=frozenset(["request"]), takes_any_path=not owner)
    return None


def route_decorators(ctx: FunctionContext) -> list[nodes.Call]:
    return [call for call in ctx.function.decorators if isinstance(call, nodes.Call) and _is_route(ctx, call)]


def _is_route(ctx: FunctionContext, call: nodes.Call) -> bool:
    if call.name not in words("route-decorators"):
        return False
    path = call.argument(0, "rule", "path")
    if isinstance(path, nodes.Str):
        return call.name.endswith("route") or path.literal_text[:1] in ("/", "", "\0")
    return call.name.endswith("route") or (path is not None and bool(frameworks(ctx.db, ctx.key.path)))


def _routed(ctx: FunctionContext, routes: Sequence[Route]) -> Handler:
    registrar = routes[0].registrar
    if registrar in words("tool-registrars"):
        return _by_entry(
            ctx, next(entry for entry in tables().models.entry if "tool" in entry.decorators), ()
        )
    if registrar in words("gradio-registrars"):
        return _of_interface(ctx, routes[0])
    has_braces = any("{" in (route.pattern or "") for route in routes)
    family = routes[0].family or {"fastapi" if has_braces else "flask"}
    if registrar in words("django-registrars"):
        family = {"django"}
    is_typed = not words("typed-frameworks").isdisjoint(family) or registrar in words("dependency-calls")
    params = [
        param
        for param in ctx.params
        if param.name not in ("request", "req") or (is_typed and param.annotation)
    ]
    if is_typed:
        params = [param for param in params if _is_bound_from_request(ctx, param)]
    # Django may have further parts in the pattern that includes this one.
    inputs, converted = _by_pattern(params, routes, is_open="django" in family, takes_query=is_typed)
    is_html = any(route.returns_html for route in routes) or not (
        is_typed or words("html-frameworks").isdisjoint(family)
    )
    return Handler(
        inputs,
        "html" if is_html else None,
        converted,
        is_typed,
        frozenset(
            param.name
            for param in ctx.params[:1]
            if param.name in ("request", "req") and param.name not in inputs
        ),
        routes=tuple(routes),
        takes_any_path=any(route.takes_any_path for route in routes)
        and words("html-frameworks").isdisjoint(family),
    )


def _by_pattern(
    params: Sequence[nodes.Param], routes: Sequence[Route], is_open: bool, takes_query: bool = False
) -> tuple[frozenset[str], frozenset[str]]:
    """The parameters that get free text from some URL patterns, and those that get none."""
    is_text: dict[str, bool] = {}
    for route in routes:
        parts = route.parts()
        for at, param in enumerate(params):
            known = any(parts.values()) if param.stars and parts else parts.get(param.name, parts.get(at))
            if known is not None:
                is_text[param.name] = known or is_text.get(param.name, False)
    is_open = is_open or not routes or any(route.pattern is None for route in routes)
    fixed = {name for route in routes for name in route.fixed}
    others = (param for param in params if param.name not in is_text and param.name not in fixed)
    is_unknown = not routes or any(route.pattern is None for route in routes)
    inputs = {param.name for param in others if takes_query or is_unknown or (is_open and not param.default)}
    converted = frozenset(name for name, holds in is_text.items() if not holds)
    return frozenset(inputs | is_text.keys()) - converted, converted


def _is_bound_from_request(ctx: FunctionContext, param: nodes.Param) -> bool:
    """FastAPI fills a parameter from the request unless it is injected. So it does a record's fields."""
    if dependency := dependency_of(ctx, param):
        cls = dependency[0].resolve_wide(dependency[1])
        return bool(cls and fields.record_kind(ctx.db, cls))
    return all(word_of(node) not in words("injected-types") for _, node in written_in(ctx, param.annotation))


def _of_interface(ctx: FunctionContext, route: Route) -> Handler:
    kinds = dict(zip((param.name for param in ctx.params), route.components, strict=False))
    closed = frozenset(name for name, kind in kinds.items() if kind in words("closed-components"))
    uploads = frozenset(name for name, kind in kinds.items() if kind in words("upload-components"))
    inputs = frozenset(param.name for param in ctx.params) - closed - {"request", "progress"}
    return Handler(inputs, converted=closed, is_typed=True, uploads=uploads, routes=(route,))


def _entry_for(ctx: FunctionContext) -> Entry | None:
    function, owner = ctx.function, ctx.definition.owner
    decorators = tuple(map(symbols.decorator_name, function.decorators))
    for entry in _candidates(function.name.id, decorators, " ".join([param.name for param in ctx.params])):
        if entry.modules and packages(ctx.db, ctx.key.path).isdisjoint(entry.modules):
            continue
        bases = symbols.mro_wide(ctx.db, Ref(owner, ctx.key.path))[1:] if owner and entry.base else ()
        names = (
            base.name if base.path else modelled_class(ctx.db, (ctx.key.path, base.name)) for base in bases
        )
        if not entry.base or any(re.fullmatch(entry.base, name) for name in names):
            return entry
    return None


def _candidates(name: str, decorators: tuple[str, ...], parameters: str) -> Iterator[Entry]:
    for entry, has_name, has_parameters in _matchers():
        if entry.decorators and not any(decorator in entry.decorators for decorator in decorators):
            continue
        if (not has_name or has_name(name)) and (not has_parameters or has_parameters(parameters)):
            yield entry


@cache
def _matchers() -> list[tuple[Entry, Callable[[str], object] | None, Callable[[str], object] | None]]:
    def matcher(pattern: str | None) -> Callable[[str], object] | None:
        return re.compile(pattern).fullmatch if pattern else None

    return [(entry, matcher(entry.function), matcher(entry.parameters)) for entry in tables().models.entry]


def _by_entry(ctx: FunctionContext, entry: Entry, routes: Sequence[Route]) -> Handler:
    def named(pattern: str | None) -> frozenset[str]:
        return frozenset(param.name for param in ctx.params if pattern and re.fullmatch(pattern, param.name))

    requests, environments = named(entry.requests), named(entry.environments)
    wanted = named(entry.inputs).difference(_NOT_INPUTS, requests)
    params = [param for param in ctx.params[: 1 if entry.only_first else None] if param.name in wanted]
    if entry.is_typed:
        params = [param for param in params if _is_bound_from_request(ctx, param)]
    inputs, converted = _by_pattern(params, routes, is_open=any("django" in route.family for route in routes))
    return Handler(
        inputs | environments,
        entry.returns,
        converted,
        entry.is_typed,
        requests,
        environments,
        facts=only_for(entry.only) if entry.only else frozenset(),
        says=entry.says,
        routes=tuple(routes),
        takes_any_path=not entry.is_routed and bool(requests),
    )


def _is_object(ctx: FunctionContext, param: nodes.Param) -> bool:
    """Whether the code takes an attribute of it that no part of a URL has."""
    uses = (ctx.scope.parents.get(use) for use in ctx.scope.uses.get(param.name, ()))
    return not param.stars and any(
        isinstance(use, nodes.Attribute) and not hasattr(str, use.name) for use in uses
    )


def _looks_like_view(ctx: FunctionContext) -> bool:
    """Whether a function that no pattern names takes a Django request, answers it, and is never called."""
    db, path, node = ctx.db, ctx.key.path, ctx.function
    name = node.name.id
    if not (ctx.params and ctx.params[0].name == "request" and "django" in frameworks(db, path)):
        return False
    if name[0] == "_" or (ctx.definition.owner and not node.decorators) or ctx.definition.enclosing:
        return False
    if not any(
        call.name in words("django-responses") or call.name.endswith("Response") for call in ctx.scope.calls
    ):
        return False
    callers = (key for key in definitions_with(db, (path, Word("reads", name))) if key != ctx.key)
    is_called = any(call.name == name for key in callers for call in definition(db, key).scope.calls)
    return not is_called and {*all_files_with(db, (path, f"{name}("))} <= {
        *all_files_with(db, (path, f"def {name}"))
    }
