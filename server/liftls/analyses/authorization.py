"""How each route of a file checks who is asking, and which routes differ from their siblings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.analyses.taint.sources.declarations import word_of, written_in
from liftls.analyses.taint.sources.frameworks import frameworks
from liftls.analyses.taint.sources.handlers import handler_of, route_decorators
from liftls.analyses.taint.stores.reads import queried_model
from liftls.db.queries import Database, Firewall, Query
from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import headings, keys, name_parts
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind

_CHECK = re.compile(
    r"(?i)(?:login|auth\w*|admin|staff|member|superuser|permissions?|perms?|roles?|jwt|token|user|key|access|scopes?)_(?:required|only|accepted)"
    r"|requires?_(?:\w+_)?(?:login|auth|admin|role|perm|scope|user|token|key)|(?:current|active)_(?:\w+_)?(?:super)?user|CurrentUser"
    r"|(?:verify|check|has|ensure)_(?:\w+_)?(?:token|key|auth|access|perm|admin|login|role)|user_passes_test|authenticated|authori[sz]ed?\b|protected"
)
_IN_BODY = re.compile(
    r"(?i)current_user|request\.user|\bg\.user|session\b(?:\[|\.get\(.user)| in session"
    r"|\b40[13]\b|Forbidden|PermissionDenied|unauthori|auth|token|password|permission|as_view"
)
_USER = r"(?:current_user|request\.user|g\.user|user)\b"
_OWNER = r"\b(?:user|owner|author|creator|created_by|customer|account)(?:_id|\.id)?"
_CHECKS_OWNER = re.compile(
    rf"[(,] ?{_OWNER}={_USER}|\.{_OWNER} [!=]= {_USER}|{_USER}(?:\.id)? [!=]= \w+\.{_OWNER}"
)
_CHANGING_METHOD = re.compile(r"(?i)\b(?:post|put|delete|patch)\b")
_FEWEST_SIBLINGS = 3


class Protection(NamedTuple):
    key: Key
    router: str
    # The first part of its path.
    section: str
    # The decorator or the dependency that checks who is asking.
    check: str
    # Whether it has that, or anything else that may be a check.
    has_check: bool
    is_public: bool
    changes: bool
    # The model that it fetches by a part of its URL; whether it checks the row's owner; and whether it may.
    fetches: str
    checks_owner: bool
    may_check_owner: bool


@Query
def protection(db: Database, key: Key) -> Protection | None:
    ctx = FunctionContext(db, key)
    handler = handler_of(ctx)
    decorators = route_decorators(ctx) if handler else []
    is_django = (
        handler
        and "request" in handler.requests
        and not ctx.definition.owner
        and "django" in frameworks(db, key.path)
    )
    if not (handler and (decorators or (is_django and handler.routes))):
        return None
    function, pattern = ctx.function, handler.routes[0].pattern or ""
    body = " ".join(map(ctx.text, ctx.scope.statements))
    others = [node for node in function.decorators if node not in decorators]
    check = _check(ctx, others, decorators)
    is_wrapped = any(route.is_wrapped for route in handler.routes) or any(
        word_of(node) not in words("plain-view-decorators") for node in others
    )
    has_dependency = any(
        word_of(node) in words("dependency-calls") and not re.search("db|session", ctx.text(node))
        for node in _in_header(ctx, decorators)
        if node in ctx.scope.parents
    )
    by_id = {param.name for param in ctx.params} & (handler.inputs | handler.converted)
    fetched = (
        queried_model(ctx, call) for call in ctx.scope.calls if not by_id.isdisjoint(nodes.names_in(call))
    )
    return Protection(
        key,
        (nodes.dotted(decorators[0].func) or "").rpartition(".")[0] if decorators else "",
        next(iter(re.findall(r"(?<![<{:\w])[a-z][\w-]+", re.sub(r"^\W*api/(?:v\d+/)?", "", pattern))), ""),
        check,
        bool(check or is_wrapped or has_dependency or _IN_BODY.search(body) or _CHECK.search(body)),
        not words("public-words").isdisjoint(name_parts(f"{function.name.id} {pattern}"))
        or (
            bool(ctx.scope.calls)
            and all(call.name in words("answering-calls") for call in ctx.scope.calls)
            and not check
        ),
        any(
            _CHANGING_METHOD.search(f"{call.name} {ctx.text(call.argument(None, 'methods') or call.func)}")
            for call in decorators
        )
        or any(call.name in words("changing-calls") for call in ctx.scope.calls),
        next((model.name for model in fetched if model), ""),
        bool(_CHECKS_OWNER.search(body)),
        bool(
            _IN_BODY.search(body)
            or re.search(rf"\b{_USER}|\(request\b(?!, [\"'])", body)
            or _CHECK.search(body)
            or re.search(r"(?i)admin|staff|super|role|perm", check)
            or (is_wrapped and len(others) > bool(check))
        ),
    )


def _in_header(ctx: FunctionContext, routes: Sequence[nodes.Call]) -> Iterator[nodes.Node]:
    roots = [*(route.argument(None, "dependencies") for route in routes)]
    roots += (root for param in ctx.params for root in (param.annotation, param.default))
    return (node for _, node in written_in(ctx, *roots))


def _check(ctx: FunctionContext, decorators: Sequence[nodes.Expr], routes: Sequence[nodes.Call]) -> str:
    if found := next((node for node in decorators if _CHECK.search(ctx.text(node))), None):
        return f"@{ctx.text(found)}".replace("`", "'")
    calls = (
        node
        for node in _in_header(ctx, routes)
        if isinstance(node, nodes.Call) and node.name in words("dependency-calls")
    )
    return next(
        (f"Depends({name})" for call in calls if _CHECK.search(name := word_of(call.argument(0)))), ""
    )


def misplaced_check(ctx: FunctionContext) -> tuple[nodes.Expr, nodes.Call] | None:
    """A check above a route's decorator, and that decorator."""
    routes, decorators = route_decorators(ctx), ctx.function.decorators
    above = decorators[: decorators.index(routes[0])] if routes else ()
    is_flask = routes and (handler := handler_of(ctx)) and handler.returns == "html"
    return next(((node, routes[0]) for node in above if is_flask and _CHECK.search(word_of(node))), None)


@Firewall
def _routes(db: Database, path: str) -> dict[str, list[Protection]]:
    """By their router."""
    found: dict[str, list[Protection]] = {}
    for key in keys(db, path):
        heading = headings(db, key)
        if heading and heading.kind is ScopeKind.FUNCTION and (own := protection(db, key)):
            found.setdefault(own.router, []).append(own)
    return found


def _siblings(db: Database, own: Protection) -> list[Protection]:
    return [
        other
        for other in _routes(db, own.key.path).get(own.router, ())
        if other.key != own.key and not other.is_public
    ]


def protected_siblings(db: Database, key: Key) -> list[Protection]:
    """The siblings that show an unprotected route to be an oversight, if they do."""
    own = protection(db, key)
    if not own or own.is_public:
        return []
    siblings = _siblings(db, own)
    protected = [other for other in siblings if other.check]
    if len(protected) < _FEWEST_SIBLINGS or 3 * len(protected) < 2 * len(siblings):
        return []
    peers = [
        other
        for other in siblings
        if other.changes == own.changes and (own.changes or other.section == own.section)
    ]
    return (
        protected
        if peers and all(other.has_check for other in peers) and (own.changes or own.section)
        else []
    )


def owner_checking_siblings(db: Database, key: Key) -> list[Protection]:
    own = protection(db, key)
    if not (own and own.fetches and own.check) or own.may_check_owner:
        return []
    peers = [
        other
        for other in _siblings(db, own)
        if other.fetches == own.fetches and (other.changes or not own.changes)
    ]
    checking = [other for other in _siblings(db, own) if other.fetches == own.fetches and other.checks_owner]
    # That only its owner may change a row does not show that others may not read it.
    is_private = own.changes or any(not other.changes for other in checking)
    return (
        checking
        if len(checking) >= 2 and is_private and all(other.may_check_owner for other in peers)
        else []
    )
