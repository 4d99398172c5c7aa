"""What the security rules share."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from liftls.analyses.settings import unsafe_settings
from liftls.analyses.taint.domain.facts import HANDLED, PATH, SQL
from liftls.analyses.taint.domain.splicing import open_quote
from liftls.analyses.taint.domain.taints import Origin
from liftls.analyses.taint.findings import Flow, findings
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.analyses.taint.sources.frameworks import frameworks
from liftls.analyses.taint.stores.second_order import field_read
from liftls.analyses.taint.trails import trail
from liftls.data.hole import Evidence, Fill, Hole, Priority, Rule
from liftls.models.library import words
from liftls.models.schema import Misuse, Setting, Shape
from liftls.rules.questions import listed
from liftls.rules.security.fills import repairs
from liftls.semantic import modules
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context
from liftls.syntax import nodes

_BEFORE_VALUE = re.compile(r"(?i)(?:[=<>,]|like|match|in ?\()\s*$")
_OPTS_OUT = re.compile(r"verif|insecure|valid|secure|ssl|tls|cert|debug|dev", re.IGNORECASE)


def critical(code: str, cwe: int) -> Rule:
    return Rule(
        code, "security", "security_critical", "SecurityFix", "assertion", Priority.CRITICAL,
        severity="error", cwe=cwe, names_subject=True,
    )  # fmt: skip


def high(code: str, cwe: int) -> Rule:
    return Rule(
        code, "security", "security_high", "SecurityAssertion", "assertion", Priority.HIGH,
        severity="error", cwe=cwe, names_subject=True,
    )  # fmt: skip


def medium(code: str, cwe: int, *other_cwes: int) -> Rule:
    return Rule(
        code, "security", "security_medium_batch", "SecurityReview", "intent", Priority.MEDIUM,
        severity="warning", cwe=cwe, other_cwes=other_cwes, is_batched=True,
    )  # fmt: skip


class Subjects:
    """Short ids that depend on what a finding is about, never on where it stands."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._seen: Counter[str] = Counter()

    def of(self, text: str) -> str:
        text = "".join(text.split())
        self._seen[text] += 1
        return hashlib.sha256(
            f"{self._rule.code} {self._seen[text]} {text}".encode(errors="replace")
        ).hexdigest()[:8]


class Advice(NamedTuple):
    """For a flow, `harm` and `assertion` follow the sources, and `{}` stands for the sink."""

    harm: str
    action: str
    remediation: str
    assertion: str


Fills = Callable[[FunctionContext, nodes.Node, list[SinkHit]], Iterable[Fill]]


def flow_holes(
    ctx: FunctionContext,
    rule: Rule,
    advice: Advice,
    fills: Fills | None = None,
    without_fill: str = "",
    other_action: Callable[[list[SinkHit]], str | None] = lambda hits: None,
) -> Iterator[Hole]:
    """One hole for all untrusted values that reach one call.

    `without_fill` adds to the advice, and `other_action` replaces it where it would not help.
    """
    if not (all_flows := findings(ctx.db, ctx.key).flows):
        return
    by_node: dict[nodes.Node, list[Flow]] = {}
    for flow in all_flows:
        if flow.hit.sink.code == rule.code:
            by_node.setdefault(flow.node, []).append(flow)
    subjects = Subjects(rule)
    for node, flows in sorted(by_node.items(), key=lambda item: item[0].start):
        flows = [flow for flow in flows if not _is_doubtful(flow)] or flows
        hits = [flow.hit for flow in flows]
        sources = list(dict.fromkeys(_source(ctx, hit) for hit in hits))
        is_remote = any(flow.is_remote for flow in flows)
        shape = hits[0].sink if isinstance(hits[0].sink, Shape) else None
        is_call = hits[0].sink.calls or (
            shape
            and not isinstance(ctx.scope.parents.get(node), nodes.Yield)
            and (shape.name != "page" or node not in ctx.scope.returned)
        )
        sink = node.func if isinstance(node, nodes.Call) and is_call else None
        where = ctx.quote(sink) if sink else "this function"
        # Only a value outside quotes can be a name. The caller that builds a query is the one to mend.
        is_quoted = all(open_quote(s.before) for hit in hits for s in hit.taint.steps if s.part)
        callers = [key.name for flow in flows for key, _, above in flow.callers if above.is_spliced_here]
        action = (other_action(hits) or (shape and shape.action) or advice.action) + (
            f" in `{callers[0]}`" if callers else ""
        )
        found = (
            tuple(fills(ctx, node, hits))
            if fills and not any(hit.is_indirect or hit.conditions for hit in hits)
            else ()
        )
        action += "" if found or is_quoted else without_fill
        harm = (shape and shape.harm) or advice.harm
        if all(hit.form == "option" for hit in hits):
            harm, action = "can be taken for an option by the program that {} runs", "put `--` ahead of it"
        elif rule.code == PATH and all(hit.sink.any_input for hit in hits):
            harm, action = "names an archive whose members {} can write anywhere", 'pass `filter="data"`'
        if all(hit.form == "program" for hit in hits):
            harm, action = "can choose the program that {} runs", "check it against a fixed list"
        yield Hole(
            rule,
            subjects.of((ctx.text(sink) if sink else "") + ",".join(sorted(sources))),
            ctx.place(node),
            f"{listed(sources)} {harm.format(where)}; {action}.",
            _evidence(ctx, flows),
            found,
            0.95 if is_remote and not all(hit.taint.opaque for hit in hits) else 0.85,
            strict_only=all(map(_is_doubtful, flows)) or context(ctx.db, ctx.key.path).is_test,
            remediation=advice.remediation,
            suggested_assertion=f"{' and '.join(sources)} must {advice.assertion}",
        )


def _is_doubtful(flow: Flow) -> bool:
    hit = flow.hit
    if (
        hit.sink.strict
        or hit.is_guess
        or (flow.callers and all(above.is_guess for _, _, above in flow.callers))
    ):
        return True
    # A parameter that is named for SQL, and stands where no value does, is meant to be SQL.
    is_bare = all(
        not (_BEFORE_VALUE.search(step.before) or open_quote(step.before)) for step in hit.taint.steps
    )
    is_meant = (hit.taint.name in words("sql-names") and is_bare) or HANDLED in hit.taint.harmless_in
    return hit.sink.code == SQL and not flow.is_remote and is_meant


def _source(ctx: FunctionContext, hit: SinkHit) -> str:
    found = hit.taint
    is_field = ctx.receiver is not None and found.name == ctx.receiver.name and hit.sink.any_input
    if found.store:
        return ".".join(filter(None, (found.name, field_read(found))))
    return ctx.scrub(found.source if found.origin is Origin.REMOTE or is_field else found.name).replace(
        "`", "'"
    )


def _evidence(ctx: FunctionContext, flows: list[Flow]) -> tuple[Evidence, ...]:
    """Sources first, then the later steps, each shared step once."""
    starts = [(flow, start) for flow in flows for start in flow.callers or [(ctx.key, flow.node, flow.hit)]]
    trails = [_after(flow, trail(ctx.db, *start)) for flow, start in starts[:8]]
    steps = (
        # Two fields of one form would give the same line twice.
        list({(steps[0].place.key, steps[0].message): steps[0] for steps in trails}.values())
        + [step for steps in trails for step in steps[1:-1]]
        + [steps[-1] for steps in trails]
    )
    return tuple(dict.fromkeys(steps))


def _after(flow: Flow, own: list[Evidence]) -> list[Evidence]:
    """A lead says better than a flow's own first step where a parameter comes from."""
    is_told = flow.lead and flow.hit.taint.origin in (Origin.PARAMETER, Origin.OUTER)
    return [*flow.lead, *own[1 if is_told else 0 :]]


def plain_hole(
    ctx: FunctionContext,
    rule: Rule,
    advice: Advice,
    subject: str,
    node: nodes.Node,
    says: str,
    evidence: Iterable[Evidence] = (),
    fills: Iterable[Fill] = (),
    is_sure: bool = True,
) -> Hole:
    """A finding that needs no flow. `says` is a whole clause, and `evidence` leads up to it."""
    return Hole(
        rule,
        subject,
        ctx.place(node),
        f"{says}; {advice.action}.",
        (*evidence, ctx.evidence(node, says)),
        tuple(fills),
        0.85 if is_sure else 0.6,
        strict_only=not is_sure or context(ctx.db, ctx.key.path).is_test,
        remediation=advice.remediation,
        suggested_assertion=advice.assertion,
    )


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


def is_sample(ctx: FunctionContext) -> bool:
    """Whether it is a test or an example, whose passwords and settings are made up."""
    file = context(ctx.db, ctx.key.path)
    folders = os.path.dirname(ctx.key.path).removeprefix(file.root or "").split(os.sep) if file.root else []
    return file.is_test or not words("sample-folders").isdisjoint(folders)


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
