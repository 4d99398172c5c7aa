"""Holes for the calls and settings that are unsafe whatever data they get."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from liftls.analyses.settings import unsafe_settings
from liftls.analyses.taint.findings import findings
from liftls.analyses.taint.sources.frameworks import frameworks
from liftls.data.hole import Fill, Hole, Rule
from liftls.models.library import words
from liftls.models.schema import Misuse, Setting
from liftls.rules.security.fills import repairs
from liftls.rules.security.findings import Advice, Subjects, is_sample
from liftls.semantic import modules
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

_OPTS_OUT = re.compile(r"verif|insecure|valid|secure|ssl|tls|cert|debug|dev", re.IGNORECASE)


def misuse_holes(
    ctx: FunctionContext,
    rule: Rule,
    advice: Advice,
    fills: Callable[[FunctionContext, nodes.Call], Iterable[Fill]] | None = None,
    needs_security_use: bool = False,
) -> Iterator[Hole]:
    """A hole for each call or setting that is unsafe whatever data it gets."""
    misuses, settings = findings(ctx.db, ctx.key).misuses, unsafe_settings(ctx.db, ctx.key)
    if not (misuses or settings):
        return
    found: list[tuple[nodes.Node, nodes.Expr | None, Misuse | Setting]] = [
        *((node, None, misuse) for node, misuse in misuses),
        *settings,
    ]
    subjects, hints = Subjects(rule), set()
    for node, value, model in sorted(found, key=lambda entry: entry[0].start):
        if model.code != rule.code or _is_asked_for(ctx, node, rule):
            continue
        # Turning off both checks of one context is one flaw.
        holder = nodes.dotted(getattr(getattr(node, "targets", [None])[0], "value", None))
        if rule.code == "unverified-tls" and holder and holder in hints:
            continue
        hints.add(holder)
        shown = node.func if isinstance(node, nodes.Call) else node
        use = _security_use(ctx, node) if needs_security_use else None
        evidence = [ctx.evidence(node, f"{ctx.quote(node)} {model.says}")]
        evidence += [ctx.evidence(use[0], f"`{use[1]}` shows that it serves security")] if use else []
        own = (
            fills(ctx, node)
            if fills and isinstance(node, nodes.Call)
            else repairs.by_model(ctx, node, value, model)
        )
        yield Hole(
            rule,
            subjects.of(ctx.text(shown)),
            ctx.place(node),
            f"{ctx.quote(shown)} {model.says}; {advice.action}.",
            tuple(evidence[::-1]),
            tuple(own),
            0.6 if needs_security_use and not use else 0.9,
            strict_only=(needs_security_use and not use)
            or is_sample(ctx)
            or (isinstance(model, Misuse) and model.needs_web and not frameworks(ctx.db, ctx.key.path)),
            remediation=advice.remediation,
            suggested_assertion=advice.assertion,
        )


def _is_asked_for(ctx: FunctionContext, node: nodes.Node, rule: Rule) -> bool:
    """Whether a check is turned off only under an option that says so, which is its caller's choice."""
    tests = (outer.test for outer in ctx.scope.ancestors(node) if isinstance(outer, nodes.If | nodes.IfExp))
    return rule.code in ("unverified-tls", "debug-enabled") and any(
        _OPTS_OUT.search(ctx.text(test)) for test in tests
    )


def _security_use(ctx: FunctionContext, call: nodes.Node) -> tuple[nodes.Node, str] | None:
    """A name near a call, or near the uses of its result, that speaks of a password, a token or the like."""
    scope = ctx.scope
    statements = [scope.statement_of(call)]
    # One pick among things that exist makes no secret.
    among = call.argument(0) if isinstance(call, nodes.Call) and call.name in ("choice", "sample") else None
    if (
        isinstance(among, nodes.Name)
        and among.id in scope.bindings
        and isinstance(scope.parents[call], nodes.Assign | nodes.Return)
    ):
        return None
    for statement in statements:
        targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
        for name in filter(None, map(nodes.dotted, targets if len(statements) < 6 else ())):
            later = (scope.statement_of(use) for use in scope.uses.get(name, ()) if use.start > call.end)
            statements += [
                part for part in later if part not in statements and not isinstance(part, nodes.Compound)
            ]
    named: list[tuple[nodes.Node, str]] = []
    for statement in statements:
        parts = [statement.test] if isinstance(statement, nodes.If | nodes.While) else [statement]
        for node in (
            node for part in parts if not isinstance(part, nodes.Compound) for node in nodes.walk(part)
        ):
            is_key = isinstance(node, nodes.Str) and isinstance(
                scope.parents.get(node), nodes.Subscript | nodes.Pair
            )
            word = getattr(node, "id", None) or getattr(node, "keyword", None) or getattr(node, "name", None)
            named.append((node, str(getattr(node, "value", "") if is_key else word or "")))
    if scope.node and any(isinstance(statement, nodes.Return) for statement in statements):
        named.append((scope.node.name, scope.node.name.id))
    spoken = [
        (node, name, set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())))
        for node, name in named
    ]
    around = set(re.findall(r"[a-z]+", f"{ctx.key.name} {modules.last_name(ctx.key.path)}".lower()))
    if around.union(*(found for _, _, found in spoken)) & words("other-words"):
        return None
    for node, name, found in spoken:
        # A `key` is mostly a dictionary's, and a `session` a database's.
        is_weak = found & words("security-words") <= {"key", "session"} and found.isdisjoint(
            words("key-qualifiers")
        )
        is_stored = isinstance(scope.parents.get(node), nodes.Subscript) and name == "session"
        if found & words("security-words") and (is_stored or not is_weak):
            return node, ctx.scrub(name).replace("`", "'")
    return None
