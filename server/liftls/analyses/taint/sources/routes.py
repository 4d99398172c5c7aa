"""The code that registers a function or a class with a framework, and what its URL pattern lets through."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from liftls.analyses.taint.domain import patterns
from liftls.analyses.taint.domain.facts import EVERYWHERE
from liftls.analyses.taint.sources.declarations import assigned, dependency_of, word_of
from liftls.analyses.taint.sources.frameworks import files_with_any, frameworks
from liftls.db.queries import Database, Query
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.calls.mentions import definitions_spelling, loaded, others_with
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_PART = re.compile(r"<(\w+)(?:\([^)]*\))?(?::(\w+))?[^>]*>|\{(\w+)(?::((?:[^{}]|\{[\d,]*\})+))?\}")
_CATCH_ALL = re.compile(r"\^?/?(?:<path:|\{\w+:path|\((?:\?P<\w+>)?\.[*+]|\.[*+])")


class Route(NamedTuple):
    """`registrar` is the name of the call, or empty for a tuple in a table."""

    registrar: str
    # None if it is not plain to see.
    pattern: str | None
    # The frameworks of the file that it is in.
    family: frozenset[str] = frozenset()
    returns_html: bool = False
    # The parameters that the registering code fills itself.
    fixed: frozenset[str] = frozenset()
    # For a user interface: the class of the component behind each argument, where that is plain to see.
    components: tuple[str, ...] = ()
    # Whether the registering code puts a decorator around the handler.
    is_wrapped: bool = False

    @property
    def is_regex(self) -> bool:
        return self.registrar in ("re_path", "url", "URLSpec", "")

    @property
    def takes_any_path(self) -> bool:
        return bool(_CATCH_ALL.match(self.pattern or ""))

    def parts(self) -> dict[str | int, bool]:
        """Whether each variable part is free text, by its name or else its position."""
        if self.is_regex:
            return {
                name: EVERYWHERE not in facts for name, facts in patterns.groups(self.pattern or "").items()
            }
        found = dict[str | int, bool]()
        for first, second, name, kind in _PART.findall(self.pattern or ""):
            if not name:  # Bottle and Sanic put the name first.
                is_first = not second or not self.family.isdisjoint(("bottle", "sanic"))
                name, kind = (first, second) if is_first else (second, first)
            is_narrow = not kind.isalpha() and EVERYWHERE in patterns.after_match(kind, "fullmatch")
            found[name] = kind not in words("url-converters") and not is_narrow
        return found


def route_of(ctx: FunctionContext, call: nodes.Call) -> Route:
    given = call.argument(0, "rule", "path", "route", "regex")
    pattern = evaluate(given, ctx.constant) if given else None
    maker = ctx.resolve_wide(call.func)
    family = words("web-frameworks") & {maker.name.partition(".")[0]} if maker and not maker.path else None
    family = family or frameworks(ctx.db, ctx.key.path)
    extra = call.argument(2 if call.name in words("django-registrars") else None, "kwargs", "defaults")
    fixed = (pair.key for pair in extra.pairs) if isinstance(extra, nodes.Dict) else ()
    return Route(
        call.name,
        pattern if isinstance(pattern, str) else None,
        family,
        "fastapi" in family and word_of(_response_class(ctx, call)) == "HTMLResponse",
        frozenset(key.literal_text for key in fixed if isinstance(key, nodes.Str)),
        _components(ctx, call) if "gradio" in family else (),
    )


def _response_class(ctx: FunctionContext, call: nodes.Call) -> nodes.Expr | None:
    if (own := call.argument(None, "response_class")) or not isinstance(call.func, nodes.Attribute):
        return own
    _, router = assigned(ctx, call.func.value) or (ctx, None)
    return router.argument(None, "default_response_class") if isinstance(router, nodes.Call) else None


def _components(ctx: FunctionContext, call: nodes.Call) -> tuple[str, ...]:
    def kind(node: nodes.Expr) -> str:
        bindings = ctx.scope.bindings.get(nodes.dotted(node) or "")
        made = bindings[0].value if bindings else node
        return (
            made.literal_text
            if isinstance(made, nodes.Str)
            else made.name
            if isinstance(made, nodes.Call)
            else ""
        )

    given = call.argument(1, "inputs")
    return tuple(kind(node).lower() for node in nodes.items_of(given)) if given else ()


def routes_to(db: Database, target: Ref) -> list[Route]:
    """The calls and tables that register a function or a class of the project."""
    assert target.path
    path, name = target.path, target.name.rpartition(".")[2]
    others = files_with_any(db, path, "registering-identifiers")
    files = others & others_with(db, path, (name, f"{name}.")) if others else others
    if not (files or path in others or frameworks(db, path)):
        return []
    found = []
    for file in loaded(db, path, files - {path}):
        users = () if file != path and context(db, file).is_test else definitions_spelling(db, file, name)
        for chain, route in (pair for user in users for pair in _registered(db, user).get(name, ())):
            meant = chain and symbols.follow_wide(db, chain)
            if meant == target or (file == path and not meant):
                found.append(route)
    return found


@Query
def _registered(db: Database, key: Key) -> dict[str, list[tuple[symbols.AccessPath | None, Route]]]:
    """What a definition registers, by its last name."""
    ctx, found = FunctionContext(db, key), dict[str, list[tuple[symbols.AccessPath | None, Route]]]()
    for view, route in _registrations(ctx):
        route = route._replace(is_wrapped=isinstance(view, nodes.Call) and view.name != "as_view")
        if name := word_of(view := _unwrapped(view)):
            found.setdefault(name, []).append((symbols.chain_of(db, ctx.definition, view), route))
    return found


def _registrations(ctx: FunctionContext) -> Iterator[tuple[nodes.Expr, Route]]:
    used, scope = frameworks(ctx.db, ctx.key.path), ctx.scope
    registrars = words("registrars").union(
        *(words(f"{name}-registrars") for name in used & {"django", "gradio", "tornado"})
    )
    header = [
        *(scope.node.decorators if scope.node else ()),
        *(p.default for p in scope.params),
        *(p.annotation for p in scope.params),
    ]
    calls = [node for root in header if root for node in nodes.walk(root) if isinstance(node, nodes.Call)]
    for call in (*scope.calls, *calls):
        if isinstance(call.func, nodes.Call) and call.func.name in (*words("route-decorators"), "tool"):
            yield from ((arg.value, route_of(ctx, call.func)) for arg in call.args[:1])
        elif call.name in registrars:
            views = [
                arg.value for arg in call.args if not arg.keyword or arg.keyword in words("view-keywords")
            ]
            yield from ((view, route_of(ctx, call)) for view in views[:3])
    for param in scope.params if "Depends()" in scope.source else ():
        if (found := dependency_of(ctx, param)) and found[0] is ctx:
            yield found[1], Route("Depends", None)
    for node in scope.nodes if "tornado" in used or "Handler" in scope.source else ():
        match node:
            case nodes.Display(kind="tuple", items=(nodes.Str() as pattern, view, *_)):
                yield view, Route("", pattern.value)


def _unwrapped(target: nodes.Expr) -> nodes.Expr:
    """The function or class behind `views.show`, `Show.as_view()` or `login_required(show)`."""
    while isinstance(target, nodes.Call):
        if isinstance(target.func, nodes.Attribute) and target.name == "as_view":
            target = target.func.value
        elif target.args and target.name != "include":
            target = target.args[0].value
        else:
            return target.func
    return target
