"""The crashes of one definition."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from liftls.analyses.crashes import arguments, preconditions, results
from liftls.analyses.crashes.origins.beliefs import belief_origins, shared_beliefs
from liftls.analyses.crashes.origins.clients import client_origins
from liftls.analyses.crashes.origins.fields import field_origins
from liftls.analyses.crashes.origins.library import argument_origins, library_origins
from liftls.analyses.crashes.origins.local import absent_origins, literal_origins, unbound_origins
from liftls.analyses.crashes.origins.parameters import parameter_origins
from liftls.analyses.crashes.ranking.verdicts import is_likely
from liftls.analyses.crashes.scenarios.carriers import Carriers
from liftls.analyses.crashes.scenarios.crash import Crash
from liftls.analyses.crashes.scenarios.operations import fault_of
from liftls.analyses.crashes.scenarios.reach import Reach
from liftls.analyses.crashes.scenarios.values import Bad, Origin
from liftls.analyses.crashes.scenarios.walk import Walk
from liftls.analyses.exceptions import is_caught, mro_of
from liftls.analyses.exceptions.handlers import Match, catches
from liftls.analyses.specs.documentation import said
from liftls.db.queries import Database, Transient
from liftls.flow.no_return import call_steps, function_never_returns, is_exit
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.calls.sites import CallSite, Via
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context, text_of
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind

_CONTRACT = re.compile(r"\bpre(?:\[[^\]]*\])?[:(]|\brequire\(")
# Weighing one takes a pass over its function.
_MOST_CRASHES = 64


class Finding(NamedTuple):
    crash: Crash
    # Whether the default profile reports it.
    is_likely: bool


def is_analysed(ctx: FunctionContext) -> bool:
    """A test that crashes has only failed, and its data is known to its author."""
    if ctx.scope.kind is not ScopeKind.FUNCTION:
        return ctx.scope.kind is ScopeKind.STATEMENTS and not context(ctx.db, ctx.key.path).is_test
    return not (ctx.scope.is_placeholder or role(ctx.db, ctx.key).is_test)


@Transient
def findings(db: Database, key: Key) -> tuple[Finding, ...]:
    """One for each origin and for each operation, in the order of the code."""
    ctx = FunctionContext(db, key)
    if not is_analysed(ctx):
        return ()
    carriers = Carriers(ctx.scope)
    reach = Reach(ctx, carriers, partial(_may_fail, ctx))
    is_strict = ctx.settings.profile == "strict"
    origins = {
        origin: end
        for origin in _origins(ctx, carriers, reach)
        if (is_strict or not origin.is_weak) and (end := _end_of(origin, reach))
    }
    crashes = _walked(ctx, carriers, origins, frozenset()) if origins else []
    if crashes and (more := frozenset(_dispatched_dead_ends(ctx))):
        crashes = _walked(ctx, carriers, origins, more)
    ranked = [Finding(crash, rank) for crash in crashes if (rank := is_likely(ctx, crash)) is not None]
    return tuple(_distinct([found for found in ranked if found.is_likely or is_strict]))


def _may_fail(ctx: FunctionContext, node: nodes.Expr, bad: Bad) -> bool:
    if fault_of(ctx, node, bad):
        return True
    arg = ctx.scope.parents.get(node)
    if type(arg) is not nodes.Arg or type(call := ctx.scope.parents.get(arg)) is not nodes.Call:
        return False
    if not (callee := arguments.callee_of(ctx, call)):
        return False
    # Nearly any parameter may be empty or zero, so only a contract makes that worth following.
    is_parameter = bad != "none" and any(param.name == getattr(node, "id", "") for param in ctx.params)
    return bad in ("none", "malformed") or not is_parameter or bool(_CONTRACT.search(text_of(ctx.db, callee)))


def _end_of(origin: Origin, reach: Reach) -> int:
    if origin.path:
        return reach.of_path(origin.path, origin.bad)
    return reach.of_node(origin.node, origin.bad) if isinstance(origin.node, nodes.Expr) else 0


def _origins(ctx: FunctionContext, carriers: Carriers, reach: Reach) -> Iterator[Origin]:
    scope = ctx.scope
    tried: tuple[Bad, ...] = (
        "none",
        "zero",
        "empty",
        "short",
        "unlisted",
        *(("large", "surrogate") if "chr" in scope.uses else ()),
    )
    for call in scope.calls:
        if type(scope.parents.get(call)) is not nodes.ExprStmt:
            yield from library_origins(ctx, call, reach, tried)
            yield from filter(
                None, (results.result_origin(ctx, call, reach, bad) for bad in ("none", "empty"))
            )
    yield from argument_origins(ctx, reach)
    if scope.kind is not ScopeKind.FUNCTION:
        return
    yield from parameter_origins(
        ctx, reach, tuple(bad for bad in tried if bad not in ("short", "unlisted", "surrogate"))
    )
    yield from literal_origins(ctx, reach, tried)
    yield from unbound_origins(ctx, carriers)
    yield from absent_origins(ctx, carriers)
    yield from belief_origins(ctx, carriers, reach)
    yield from shared_beliefs(ctx, carriers)
    yield from client_origins(ctx, reach)
    yield from field_origins(ctx, carriers, reach)


def _walked(
    ctx: FunctionContext, carriers: Carriers, origins: dict[Origin, int], dead_ends: frozenset[nodes.Node]
) -> list[Crash]:
    walk = Walk(ctx, carriers, origins, partial(arguments.outcome_of, ctx))
    walk.dead_ends |= dead_ends
    walk.block(ctx.scope.body, preconditions.admitted(walk.start(), preconditions.stated_tests(ctx)))
    return list(
        islice((crash for crash in walk.crashes.values() if not _is_expected(ctx, crash)), _MOST_CRASHES)
    )


def _is_expected(ctx: FunctionContext, crash: Crash) -> bool:
    """Whether the function catches the exception, or its docstring names it."""
    ref = arguments.exception_ref(crash.exception)
    if is_caught(ctx, crash.operand, ref) and (
        crash.origin.source == "parameter" or not _is_only_reported(ctx, crash)
    ):
        return True
    if ctx.scope.kind is not ScopeKind.FUNCTION:
        return False
    stated = said(ctx.db, ctx.key).exceptions
    return any(base.name.rpartition(".")[2] in stated for base in mro_of(ctx.db, ref, ctx.key.path))


def _is_only_reported(ctx: FunctionContext, crash: Crash) -> bool:
    """Whether the handlers around a crash are for any failure of a long block, and fail in turn."""
    attempts = [
        outer
        for outer in ctx.scope.ancestors(crash.operand)
        if type(outer) is nodes.Try and crash.operand.start < outer.body[-1].end
    ]
    ref = arguments.exception_ref(crash.exception)
    for attempt in attempts:
        for handler in attempt.handlers:
            if catches(ctx, handler.type, ref) is Match.YES:
                is_broad = handler.type is None or nodes.dotted(handler.type) in (
                    "Exception",
                    "BaseException",
                )
                is_fault = crash.bad == "unbound" or (
                    crash.bad == "none" and type(handler.body[-1]) is nodes.Raise and len(attempt.body) > 2
                )
                return is_broad and is_fault
    return False


def _distinct(found: list[Finding]) -> list[Finding]:
    kept: list[Finding] = []
    seen: set[object] = set()
    for finding in sorted(found, key=_order):
        crash = finding.crash
        marks = (crash.origin, (crash.operation.start, crash.operation.end), *_causes(crash))
        if seen.isdisjoint(marks):
            seen.update(marks)
            kept.append(finding)
    return sorted(kept, key=lambda finding: finding.crash.operation.start)


def _causes(crash: Crash) -> tuple[object, ...]:
    """Variables that one path leaves unbound together are one fault."""
    if crash.bad != "unbound":
        return ()
    chosen = crash.path.gates - crash.guards
    return (crash.origin.path, (chosen, crash.path.raised)) if chosen else (crash.origin.path,)


def _order(finding: Finding) -> tuple[bool, bool, int, int, int]:
    crash = finding.crash
    is_given = crash.origin.source == "parameter"
    return (
        not finding.is_likely,
        not is_given,
        crash.operation.start,
        len(crash.path.gates),
        crash.origin.node.start,
    )


def _dispatched_dead_ends(ctx: FunctionContext) -> Iterator[nodes.Node]:
    """The calls that never return, by the call graph. `Flow` cannot ask it, since it rests on types."""

    def all_stop(call: nodes.Call, is_awaited: bool, overrides: bool) -> bool:
        sites = call_sites_in(ctx.db, ctx.key, overrides=overrides).get(call, ())
        own = [site for site in sites if not site.via & Via.CALLBACK]
        return bool(own) and all(_stops(ctx, site, is_awaited) for site in own)

    for step, call, is_awaited in call_steps(ctx):
        if all_stop(call, is_awaited, False) and all_stop(call, is_awaited, True):
            yield step


def _stops(ctx: FunctionContext, site: CallSite, is_awaited: bool) -> bool:
    if site.callee:
        return function_never_returns(ctx.db, site.callee, is_awaited)
    return is_exit(ctx.db, ctx.key.path, site.library_name)
