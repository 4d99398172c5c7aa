"""Where a client's data enters: the handlers of web frameworks, and the request objects that they get."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from liftls.analyses.taint.domain.values import CLEAN, Origin, Value, untrusted
from liftls.analyses.taint.sources.routes import url_parameters
from liftls.db.queries import Database, FileFact, Query
from liftls.models.library import tables, words
from liftls.models.schema import Models
from liftls.plain import replace
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import (
    CLASS_BODY,
    Word,
    all_named,
    context,
    definition,
    definitions_with,
    imported_names,
    keys,
    text_of,
)
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_ROUTE_PART = re.compile(r"<(?:(\w+)(?:\([^)]*\))?:)?(\w+)(?::(\w+))?[^>]*>|\{(\w+)(?::(\w+))?\}")
_PLAIN_HTTP = "BaseHTTPRequestHandler"
_NUMBERS = ("int", "float", "uuid", "any")


class Handler(NamedTuple):
    """`inputs` are the parameters that the client fills."""

    inputs: frozenset[str] = frozenset()
    # Whether a string that it returns is sent as HTML.
    returns_html: bool = False
    # Whether its URL has no variable part.
    has_fixed_path: bool = False
    # The parameters that the framework has made numbers of, or the like.
    converted: frozenset[str] = frozenset()
    # Whether the browser is sent to the URL that it returns.
    returns_location: bool = False


@lru_cache(maxsize=16)
def _framework_words(own: Models | None) -> frozenset[str]:
    """The imports that show that a file takes a client's data."""
    sources = (name for source in (own.source if own else ()) for name in source.calls)
    return words("web-frameworks").union(*(re.findall(r"\w+", name) for name in sources))


@Query
def frameworks(db: Database, path: str) -> frozenset[str]:
    found = {
        word
        for name in imported_names(db, path)
        for word in name.replace("http.server", _PLAIN_HTTP).split(".")
    }
    return _framework_words(context(db, path).models) & found


def handler_of(ctx: FunctionContext) -> Handler | None:
    node = ctx.scope.node
    if not isinstance(node, nodes.FunctionDef):
        return None
    routes = [
        decorator
        for decorator in node.decorators
        if isinstance(decorator, nodes.Call) and _is_route(ctx, decorator)
    ]
    used = frameworks(ctx.db, ctx.key.path)
    if routes:
        return _routed(ctx, routes, used)
    if not used:
        return None
    given = frozenset(
        param.name for param in ctx.params if param.name not in ("request", "info", "root", "parent")
    )
    owner, name = ctx.definition.owner, node.name.id
    bases = (
        [base.name for base in symbols.mro_wide(ctx.db, symbols.Ref(owner, ctx.key.path))] if owner else []
    )
    is_in_view = any(base.startswith(tuple(words("view-classes"))) for base in bases)
    takes_request = [param.name for param in ctx.params[:1]] == ["request"]
    may_be_routed = "django" in used and takes_request and (not owner or name in words("http-methods"))
    routed = url_parameters(ctx.db, (ctx.key.path, owner or name)) if may_be_routed else None
    if routed is not None:
        converted = frozenset(part for part, is_text in routed.items() if not is_text)
        return Handler((_not_ids(given) | given.intersection(routed)) - converted, converted=converted)
    if is_in_view and name in words("http-methods"):
        return Handler(
            _not_ids(given), any(base.startswith(("flask.views", "quart.views")) for base in bases)
        )
    if is_in_view and name in words("location-methods"):
        return Handler(returns_location=True)
    if re.match(r"resolve_|mutate$", name) and any(param.name == "info" for param in ctx.scope.params):
        return Handler(given)
    answers = any(getattr(result, "name", "") in words("django-responses") for result in ctx.scope.returned)
    if takes_request and "django" in used and answers and name[0] != "_" and (not owner or node.decorators):
        return Handler(_not_ids(given))
    if "flask" in used and (rules := _added_views(ctx.db, ctx.key.path).get(name)) is not None:
        parts = _route_parts(rules)
        return Handler(frozenset(part for part in given if parts.get(part)), True)
    is_for_errors = any(
        symbols.decorator_name(decorator).endswith("errorhandler") for decorator in node.decorators
    )
    return Handler(returns_html=True) if "flask" in used and is_for_errors else None


@Query
def returns_html(db: Database, key: Key) -> bool:
    handler = handler_of(FunctionContext(db, key))
    return handler is not None and handler.returns_html


def _not_ids(parameters: frozenset[str]) -> frozenset[str]:
    """The URL's pattern is elsewhere, and nearly always lets only digits through for these."""
    return frozenset(
        name for name in parameters if not re.fullmatch(r"(?:\w+_)?(?:id|pk)|year|month|day|page", name)
    )


def _route_parts(rules: Iterable[str]) -> dict[str, bool]:
    """Whether each variable part of some URL rules is free text."""
    return {
        found[2] or found[4]: {found[1], found[3], found[5]}.isdisjoint(_NUMBERS)
        for text in rules
        for found in _ROUTE_PART.finditer(text)
    }


@FileFact
def _added_views(db: Database, path: str) -> dict[str, tuple[str, ...]]:
    """The functions that `add_url_rule` names, with their rules."""
    scopes = (
        definition(db, key).scope for key in definitions_with(db, (path, Word("reads", "add_url_rule")))
    )
    calls = (call for scope in scopes for call in scope.calls if call.name == "add_url_rule")
    found: dict[str, tuple[str, ...]] = {}
    for call in calls:
        if name := nodes.dotted(call.argument(2, "view_func")):
            rule = call.argument(0, "rule")
            found[name] = (*found.get(name, ()), rule.literal_text if isinstance(rule, nodes.Str) else "")
    return found


def _is_route(ctx: FunctionContext, call: nodes.Call) -> bool:
    if call.name not in words("route-decorators"):
        return False
    path = call.argument(0, "rule", "path")
    if isinstance(path, nodes.Str):
        return call.name.endswith("route") or path.literal_text[:1] in ("/", "", "\0")
    return call.name.endswith("route") or (path is not None and bool(frameworks(ctx.db, ctx.key.path)))


def _routed(ctx: FunctionContext, routes: list[nodes.Call], used: frozenset[str]) -> Handler:
    paths = [route.argument(0, "rule", "path") for route in routes]
    texts = [path.value for path in paths if isinstance(path, nodes.Str) and path.value is not None]
    parts = _route_parts(texts)
    maker = ctx.resolve_wide(routes[0].func)
    family = {maker.name.partition(".")[0]} & words("web-frameworks") if maker and not maker.path else set()
    family = family or {*used} or {"fastapi" if any("{" in text for text in texts) else "flask"}
    if "fastapi" in family:
        classes = (nodes.dotted(route.argument(None, "response_class")) or "" for route in routes)
        inputs = (
            param.name
            for param in ctx.params
            if parts.get(param.name, True) and _is_bound_from_request(param)
        )
        given, is_html = frozenset(inputs), any(cls.endswith("HTMLResponse") for cls in classes)
        return Handler(
            given,
            is_html,
            converted=frozenset(param.name for param in ctx.params if is_converted(param.annotation)),
        )
    is_known = len(texts) == len(routes)
    inputs = (
        param.name
        for param in ctx.params
        if parts.get(param.name, bool(param.stars and parts) or not is_known)
    )
    is_html = not family.isdisjoint(("flask", "quart", "bottle"))
    return Handler(
        frozenset(inputs) - {"request"},
        is_html,
        is_known and not parts,
        frozenset(name for name in parts if not parts[name]),
    )


def _is_bound_from_request(param: nodes.Param) -> bool:
    """FastAPI fills a parameter from the request unless it is injected, and converts numbers and the like."""
    parts = [part for root in (param.annotation, param.default) if root for part in nodes.walk(root)]
    written = {getattr(part, "id", None) or getattr(part, "name", "") for part in parts}
    if not written.isdisjoint(words("injected-types")) or (param.name == "request" and not param.annotation):
        return False
    return not is_converted(param.annotation)


def is_converted(annotation: nodes.Expr | None) -> bool:
    if isinstance(annotation, nodes.Subscript) and (nodes.dotted(annotation.value) or "").endswith(
        "Annotated"
    ):
        annotation = nodes.items_of(annotation.index)[0]
    parts = nodes.walk(annotation) if annotation else ()
    written = {getattr(part, "id", None) or getattr(part, "name", "") for part in parts}
    return written.isdisjoint(("str", "Any", "dict")) and not written.isdisjoint(words("converted-types"))


@Query
def converted_fields(db: Database, cls: symbols.Ref) -> frozenset[str]:
    """The fields of a form or a validating model that cannot hold free text."""
    found = set()
    classes = symbols.mro_wide(db, cls)
    validates = any(ancestor.name.startswith(("pydantic.", "sqlmodel.")) for ancestor in classes)
    for path, name in ((ancestor.path, ancestor.name) for ancestor in classes if ancestor.path):
        bodies = (body.scope for body in all_named(db, path, f"{name}.{CLASS_BODY}"))
        for field, ((node, value), *_) in (item for scope in bodies for item in scope.bindings.items()):
            is_declared = validates and is_converted(getattr(node, "annotation", None))
            if is_declared or getattr(value, "name", "") in words("converted-fields"):
                found.add(field)
    return frozenset(found)


@Query
def declared_fields(db: Database, cls: symbols.Ref) -> tuple[str, ...]:
    """A dataclass's fields in order. Nothing for a class that may inherit some, or that is also a tuple."""
    if not cls.path or any(ancestor != cls for ancestor in symbols.mro_wide(db, cls)):
        return ()
    bodies = [body.scope for body in all_named(db, cls.path, f"{cls.name}.{CLASS_BODY}")]
    bindings = bodies[0].bindings.items() if len(bodies) == 1 else ()
    return tuple(field for field, ((node, _), *_) in bindings if getattr(node, "annotation", None))


def form_of(ctx: FunctionContext) -> symbols.Ref | None:
    """The form that a Django view hands to its methods."""
    owner = ctx.definition.owner
    cls = symbols.attribute_of(ctx.db, (symbols.Ref(owner, ctx.key.path), "form_class")) if owner else None
    return symbols.Ref(cls.name + symbols.CALL, cls.path) if cls and cls.path else None


def parameter_value(ctx: FunctionContext, param: nodes.Param, handler: Handler | None) -> Value:
    annotation = param.annotation
    declared = _declared(ctx, annotation)
    classes = symbols.mro(ctx.db, declared) if declared else ()
    if any(ancestor.name.startswith("enum.") or ancestor.name.endswith(".Literal") for ancestor in classes):
        return CLEAN
    if handler and param.name in handler.converted:
        return CLEAN
    if is_input(param, handler):
        is_text = annotation is None or not nodes.names_in(annotation) & {"dict", "Dict", "Any"}
        found = untrusted(Origin.REMOTE, param.name, param, "{} comes from the client", is_text)
        model = ctx.resolve_wide(annotation) if annotation else None
        fields = converted_fields(ctx.db, model) if model and model.path else ()
        return replace(found, entries={f".{field_name}": CLEAN for field_name in sorted(fields)})
    own = untrusted(Origin.PARAMETER, param.name, param, "{} is a parameter")
    is_sure = request_certainty(ctx, param)
    return own if is_sure is None else request_value(param, param.name, is_sure, own)


def is_input(param: nodes.Param, handler: Handler | None) -> bool:
    return handler is not None and param.name in handler.inputs


def _declared(ctx: FunctionContext, annotation: nodes.Expr | None) -> symbols.Ref | None:
    generic = annotation.value if isinstance(annotation, nodes.Subscript) else annotation
    return ctx.resolve(generic) if generic else None


def _uses_framework(ctx: FunctionContext) -> bool:
    return not frameworks(ctx.db, ctx.key.path).isdisjoint(words("web-frameworks"))


def request_certainty(ctx: FunctionContext, param: nodes.Param) -> bool | None:
    """None if a parameter is no request. Otherwise whether more than its name shows that it is one."""
    is_named = param.name in ("request", "req")
    if not (is_named or (param.annotation and _uses_framework(ctx))):
        return None
    declared = _declared(ctx, param.annotation)
    name = declared.name if declared and not declared.path else ""
    if name.partition(".")[0] in words("web-frameworks") and name.endswith(("Request", "WebSocket")):
        return True
    if not is_named or name in tables().names:
        return None
    return (param.name == "request" or ctx.params == (param,)) and _uses_framework(ctx)


def outer_request_certainty(ctx: FunctionContext, node: nodes.Expr) -> bool | None:
    """The same for a name that is no local variable, or for an attribute."""
    if isinstance(node, nodes.Attribute):
        is_request = node.name == "request" and nodes.dotted(node.value) in words("request-holders")
        return _uses_framework(ctx) if is_request else None
    if not isinstance(node, nodes.Name) or node.id not in _request_names(ctx.db, ctx.key.path):
        return None
    ref = ctx.resolve_wide(node)
    if not ref or ref.path or ref.name not in words("request-objects"):
        return None
    return ref.name != "request" or _uses_framework(ctx)


@FileFact
def _request_names(db: Database, path: str) -> frozenset[str]:
    """The names that a file may have for a framework's global request."""
    if words("request-objects").isdisjoint(imported_names(db, path)):
        return frozenset(["request"])
    texts = "".join(text_of(db, key) for key in keys(db, path))
    return frozenset(["request", *re.findall(r"request as (\w+)", texts)])


def request_value(node: nodes.Node, name: str, is_sure: bool, otherwise: Value = CLEAN) -> Value:
    """`otherwise` is what it is besides, while nothing but its name speaks for a request."""
    found = untrusted(
        Origin.REQUEST if is_sure else Origin.MAYBE_REQUEST, name, node, "{} is the client's request"
    )
    return found if is_sure else Value((*otherwise.taints, *found.taints))
