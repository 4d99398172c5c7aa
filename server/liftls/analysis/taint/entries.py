"""Where a client's data enters: the handlers of web frameworks, and the request objects that they get."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from liftls.analysis import names
from liftls.analysis.calls import mentions
from liftls.analysis.inputs import context, definition, keys
from liftls.analysis.library import tables, words
from liftls.analysis.roles import imports
from liftls.analysis.taint.values import CLEAN, Origin, Value, untrusted
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.security import Models

_ROUTE_PART = re.compile(r"<(?:(\w+)(?:\([^)]*\))?:)?(\w+)(?::(\w+))?[^>]*>|\{(\w+)(?::(\w+))?\}")
_NUMBERS = ("int", "float", "uuid", "any")


class Handler(NamedTuple):
    """`inputs` are the parameters that the client fills."""

    inputs: frozenset[str] = frozenset()
    # Whether a string that it returns is sent as HTML.
    returns_html: bool = False
    # Whether its URL has no variable part.
    has_fixed_path: bool = False


@lru_cache(maxsize=16)
def web_words(own: Models | None) -> tuple[frozenset[str], frozenset[str]]:
    """The imports, and the attributes of `request`, that show that a file takes a client's data."""
    sources = (name for one in (own.source if own else ()) for name in one.calls)
    return words("web-frameworks").union(*(re.findall(r"\w+", one) for one in sources)), words(
        "request-marks"
    )


@Query
def frameworks(db: Database, path: str) -> frozenset[str]:
    found = frozenset(word for name in imports(db, path) for word in name.split("."))
    return found & web_words(context(db, path).models)[0]


def handler_of(view: View) -> Handler | None:
    node = view.scope.node
    if not isinstance(node, code.FunctionDef):
        return None
    routes = [one for one in node.decorators if isinstance(one, code.Call) and _is_route(view, one)]
    used = frameworks(view.db, view.key.path)
    if routes:
        return _routed(view, routes, used)
    if not used:
        return None
    given = frozenset(
        one.name for one in view.params if one.name not in ("request", "info", "root", "parent")
    )
    owner, name = view.definition.owner, node.name.id
    bases = (
        [one.name for one in names.lineage_wide(view.db, names.Ref(owner, view.key.path))] if owner else []
    )
    if name in words("http-methods") and any(one.startswith(tuple(words("view-classes"))) for one in bases):
        return Handler(_not_ids(given), any(one.startswith(("flask.views", "quart.views")) for one in bases))
    if re.match(r"resolve_|mutate$", name) and any(one.name == "info" for one in view.scope.params):
        return Handler(given)
    answers = any(getattr(one, "name", "") in words("django-responses") for one in view.scope.returned)
    if (
        [one.name for one in view.params[:1]] == ["request"]
        and "django" in used
        and answers
        and name[0] != "_"
    ):
        return Handler(_not_ids(given))
    return Handler(returns_html=True) if "flask" in used and _is_registered(view) else None


def _not_ids(parameters: frozenset[str]) -> frozenset[str]:
    """The URL's pattern is elsewhere, and nearly always lets only digits through for these."""
    return frozenset(
        one for one in parameters if not re.fullmatch(r"(?:\w+_)?(?:id|pk)|year|month|day|page", one)
    )


def _is_registered(view: View) -> bool:
    """Whether Flask calls it for errors, or `add_url_rule` names it."""
    if any(names.decorator_name(one).endswith("errorhandler") for one in view.function.decorators):
        return True
    return view.function.name.id in _added_views(view.db, view.key.path)


@Query
def _added_views(db: Database, path: str) -> frozenset[str]:
    scopes = (definition(db, key).scope for key in keys(db, path) if "add_url_rule" in mentions(db, key))
    calls = (call for scope in scopes for call in scope.calls if call.name == "add_url_rule")
    return frozenset(name for call in calls if (name := code.dotted(call.argument(2, "view_func"))))


def _is_route(view: View, call: code.Call) -> bool:
    if call.name not in words("route-decorators"):
        return False
    path = call.argument(0, "rule", "path")
    if isinstance(path, code.Str):
        return call.name.endswith("route") or path.literal_text[:1] in ("/", "", "\0")
    return call.name.endswith("route") or (path is not None and bool(frameworks(view.db, view.key.path)))


def _routed(view: View, routes: list[code.Call], used: frozenset[str]) -> Handler:
    paths = [one.argument(0, "rule", "path") for one in routes]
    texts = [one.value for one in paths if isinstance(one, code.Str) and one.value is not None]
    parts = {
        found[2] or found[4]: {found[1], found[3], found[5]}.isdisjoint(_NUMBERS)
        for text in texts
        for found in _ROUTE_PART.finditer(text)
    }
    maker = view.resolve_wide(routes[0].func)
    family = {maker.name.partition(".")[0]} & words("web-frameworks") if maker and not maker.path else set()
    family = family or {*used} or {"fastapi" if any("{" in one for one in texts) else "flask"}
    if "fastapi" in family:
        classes = (code.dotted(one.argument(None, "response_class")) or "" for one in routes)
        inputs = (
            one.name for one in view.params if parts.get(one.name, True) and _is_bound_from_request(one)
        )
        return Handler(frozenset(inputs), any(one.endswith("HTMLResponse") for one in classes))
    is_known = len(texts) == len(routes)
    inputs = (
        one.name for one in view.params if parts.get(one.name, bool(one.stars and parts) or not is_known)
    )
    is_html = not family.isdisjoint(("flask", "quart", "bottle"))
    return Handler(frozenset(inputs) - {"request"}, is_html, is_known and not parts)


def _is_bound_from_request(param: code.Param) -> bool:
    """FastAPI fills a parameter from the request unless it is injected, and converts numbers and the like."""
    parts = [part for root in (param.annotation, param.default) if root for part in code.walk(root)]
    written = {getattr(one, "id", None) or getattr(one, "name", "") for one in parts}
    if not written.isdisjoint(words("injected-types")) or (param.name == "request" and not param.annotation):
        return False
    return "str" in written or written.isdisjoint(words("converted-types"))


def parameter_value(view: View, param: code.Param, handler: Handler | None) -> Value:
    annotation = param.annotation
    declared = annotation and view.resolve(
        annotation.value if isinstance(annotation, code.Index) else annotation
    )
    classes = names.lineage(view.db, declared) if declared else ()
    if any(one.name.startswith("enum.") or one.name.endswith(".Literal") for one in classes):
        return CLEAN
    if handler and param.name in handler.inputs:
        is_text = annotation is None or not code.names_in(annotation) & {"dict", "Dict", "Any"}
        return untrusted(Origin.REMOTE, param.name, param, "{} comes from the client", is_text)
    own = untrusted(Origin.PARAMETER, param.name, param, "{} is a parameter")
    type_name = declared.name if declared and not declared.path else ""
    is_typed = type_name.partition(".")[0] in words("web-frameworks") and type_name.endswith(
        ("Request", "WebSocket")
    )
    if is_typed or (param.name in ("request", "req") and not (type_name and type_name in tables().names)):
        found = request_value(view, param, param.name, is_typed)
        return found if found.taints[0].origin is Origin.REQUEST else Value((*own.taints, *found.taints))
    return own


def request_value(view: View, node: code.Node, name: str, is_sure: bool = False) -> Value:
    is_sure = is_sure or (
        name != "req" and bool(frameworks(view.db, view.key.path) & words("web-frameworks"))
    )
    return untrusted(
        Origin.REQUEST if is_sure else Origin.MAYBE_REQUEST, name, node, "{} is the client's request"
    )
