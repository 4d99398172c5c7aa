"""Other sites can send forms in a visitor's name.

It reports a view that is exempt from the CSRF check though it acts for the visitor, a setting that turns the
check off, and Django's `MIDDLEWARE` with sessions but without `CsrfViewMiddleware`. A view that shows a token
or a signature, as a webhook does, or that reads no form, is reported only in the strict profile.

Example:

    @csrf_exempt
    def transfer(request):
        pay(request.user, request.POST["to"])

Use instead:

    def transfer(request):
        pay(request.user, request.POST["to"])

The fill removes the decorator, or turns the setting on. It is unsafe, since requests without a token are then
refused, so bulk fixes take it only if this rule is selected by name.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.analyses.settings import holds_settings
from liftls.analyses.taint.sources.declarations import word_of
from liftls.data.changes import Replace
from liftls.data.hole import Fill, Hole
from liftls.models.library import words
from liftls.rules.security.findings import Advice, Subjects, medium, plain_hole
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition, keys, name_parts
from liftls.syntax import nodes

RULE = medium("csrf-disabled", 352)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "turn the check on, and send its token with each form",
    "Keep the CSRF check on wherever a cookie says who the visitor is.",
    "a request that changes something must carry a CSRF token",
)
_VISITOR = re.compile(
    r"request\.(?:user|session)\b|current_user|\bsession\[|login_required|staff_member_required"
)
_FORM = re.compile(r"request\.(?:POST|FILES|form|files)\b")
_BODY = re.compile(r"request\.(?:body|data|json|get_json)\b|\.(?:save|delete|commit)\(")


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    yield from misuse_holes(ctx, RULE, _ADVICE)
    node, source = ctx.scope.node, ctx.scope.source
    for decorator in node.decorators if node and "exempt" in source else ():
        if re.search(r"csrf[._]exempt", ctx.text(decorator)):
            says = (
                f"{ctx.quote(decorator)} lets other sites send forms to `{ctx.key.name}` in a visitor's name"
            )
            yield plain_hole(
                ctx,
                RULE,
                _ADVICE,
                Subjects(RULE).of("exempt"),
                decorator,
                says,
                (),
                _removal(ctx, decorator),
                _acts_for_visitor(ctx),
            )
    for _, value in ctx.scope.bindings.get("MIDDLEWARE", ()):
        names = (
            [item.literal_text for item in nodes.items_of(value) if isinstance(item, nodes.Str)]
            if value
            else []
        )
        has_sessions = any(name.endswith(".AuthenticationMiddleware") for name in names)
        if (
            value
            and has_sessions
            and holds_settings(ctx)
            and not any("csrf" in name.lower() for name in names)
            and not _has_it_elsewhere(ctx)
        ):
            says = (
                "`MIDDLEWARE` lacks `CsrfViewMiddleware`, so other sites can send forms in a visitor's name"
            )
            yield plain_hole(ctx, RULE, _ADVICE, Subjects(RULE).of("middleware"), value, says)


def _has_it_elsewhere(ctx: FunctionContext) -> bool:
    strings = (text for key in keys(ctx.db, ctx.key.path) for text in definition(ctx.db, key).scope.strings)
    return any("CsrfViewMiddleware" in text.literal_text for text in strings)


def _acts_for_visitor(ctx: FunctionContext) -> bool:
    source = ctx.scope.source
    names = (
        ctx.key.name,
        *(call.name for call in ctx.scope.calls),
        *map(word_of, getattr(ctx.scope.node, "decorators", ())),
        *(text.literal_text for text in ctx.scope.strings if len(text.literal_text) < 40),
    )
    if not words("cookieless-words").isdisjoint(part for name in names for part in name_parts(name)):
        return False
    return bool(_FORM.search(source) or (_VISITOR.search(source) and _BODY.search(source)))


def _removal(ctx: FunctionContext, decorator: nodes.Expr) -> Iterator[Fill]:
    """It takes the decorator's line up to the start of the next, unless a comment stands there."""
    source = ctx.scope.source
    after = re.compile(r"\s*").match(source, decorator.end)
    if after and source[decorator.start - 1] == "@" and source[after.end()] != "#":
        change = Replace(decorator.start - 1, after.end(), "")
        yield Fill(
            f"Remove `@{ctx.text(decorator)}`",
            "",
            (change,),
            0.8,
            "Requests without a CSRF token are refused.",
            raises=True,
        )
