"""What several rules share: who is exempt, and how a plain question is asked."""

from __future__ import annotations

import re
from collections.abc import Iterable

from liftls.data.hole import Evidence, Hole, Rule
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import exists, shows_checklist
from liftls.semantic.roles import role
from liftls.syntax import nodes

_TYPE_COMMENT = re.compile(r"#\s*type:\s*\(")


def question(ctx: FunctionContext, rule: Rule, message: str, evidence: Iterable[Evidence] = ()) -> Hole:
    """A checklist hole at the function's name, which the default profile does not report."""
    return Hole(rule, "", ctx.place(ctx.function.name), message, tuple(evidence), strict_only=True)


def is_shown(ctx: FunctionContext) -> bool:
    """Whether anyone will see a checklist hole. If not, a rule may save itself the work."""
    return ctx.settings.profile == "strict" or (not ctx.is_sketch and shows_checklist(ctx.db, None))


def needs_contract(ctx: FunctionContext) -> bool:
    kind = role(ctx.db, ctx.key)
    return not (ctx.scope.is_placeholder or kind.is_abstract or kind.is_test)


def needs_types(ctx: FunctionContext) -> bool:
    """Whether to ask for annotations: not in tests, nor if overloads, a comment or a stub has them."""
    kind = role(ctx.db, ctx.key)
    is_commented = any(
        _TYPE_COMMENT.match(comment.text) and comment.start < ctx.scope.body[0].start
        for comment in ctx.scope.comments
    )
    return not (kind.is_test or kind.overloads or is_commented or exists(ctx.db, f"{ctx.key.path}i"))


def is_any(ctx: FunctionContext, annotation: nodes.Expr) -> bool:
    return ctx.library_name(annotation) in ("typing.Any", "typing_extensions.Any", "Any")


def listed(names: Iterable[str]) -> str:
    *first, last = [f"`{name}`" for name in names]
    return f"{', '.join(first)} and {last}" if first else last
