"""Which calls and reads a visit follows. These are the solver's edges, so they depend on no summary."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from liftls.analyses.taint import lookup
from liftls.analyses.taint.domain.taints import Visit
from liftls.analyses.taint.planning import relevance
from liftls.analyses.taint.planning.builder import dependences
from liftls.analyses.taint.planning.dependences import (
    CONSTANTS,
    EFFECTS,
    FLOWS,
    INPUT,
    MOST_TARGETS,
    RAISED,
    RELAYED,
    REQUEST,
    RESULT,
    SINKS,
    STORE,
    TEXT_SINKS,
    VARIABLES,
    WRITTEN,
    Argument,
    Variable,
    Vertex,
)
from liftls.analyses.taint.planning.relevance import LOCAL, NAMES, REMOTE, STORED, TEXT_SINK
from liftls.analyses.taint.planning.storage import Writer, writers
from liftls.analyses.taint.sources.declarations import field_validators, model_of
from liftls.analyses.taint.sources.handlers import handler_of
from liftls.db.queries import Database, Query, Stored, Transient
from liftls.semantic import classes, symbols
from liftls.semantic.calls.sites import CallSite, LambdaTarget, Via
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind, Span


class Followed(NamedTuple):
    """A site, with the visits that tell what it gives, changes and raises, and which sinks it reaches."""

    site: CallSite
    values: Visit | None = None
    sinks: Visit | None = None
    raises: Visit | None = None


class Plan(NamedTuple):
    calls: Mapping[nodes.Node, tuple[Followed, ...]]
    reads: Mapping[str, tuple[tuple[Visit, Writer], ...]]
    successors: frozenset[Visit]
    # The statements that cannot bear on what is asked.
    skipped: frozenset[nodes.Node] = frozenset()
    # Whether nothing that it is asked about can happen, so that it need not be tracked.
    is_idle: bool = False
    follows_exceptions: bool = False
    # For a parameter that is a pydantic model: the visits that tell what is known of some fields.
    validators: Mapping[str, tuple[tuple[str, Visit], ...]] = {}


# A method may check its own object if it has such a name.
_CHECKER = re.compile(r"valid|check|verif|ensure|assert|clean|safe|allowed")
_IDLE = Plan({}, {}, frozenset(), is_idle=True)


@Transient
def plan_of(db: Database, visit: Visit) -> Plan:
    return _Planner(db, visit).plan()


@Stored
def successors(db: Database, visit: Visit) -> frozenset[Visit]:
    return plan_of(db, visit).successors


class _Planner:
    def __init__(self, db: Database, visit: Visit) -> None:
        self._db, self._visit = db, visit
        self._ctx, self._graph = FunctionContext(db, visit.key), dependences(db, visit.key)
        self._goals = self._goal_vertices()
        # The vertices that may carry what harms any sink, and what harms only SQL and commands.
        harmful, for_text = self._starts()
        self._harmful = relevance.downstream(db, self._graph, harmful)
        self._near = relevance.downstream(db, self._graph, self._stored())
        self._for_text = relevance.downstream(db, self._graph, for_text)
        self._live = self._harmful | self._near | self._for_text

    def _starts(self) -> tuple[Collection[Vertex], Collection[Vertex]]:
        ctx, graph, goal, given = self._ctx, self._graph, self._visit.goal, self._given()
        if goal in (SINKS, TEXT_SINKS):
            return (given, ()) if goal == SINKS else ((), given)
        if goal == CONSTANTS:
            return (), ()
        if goal != FLOWS:
            return [*given, *relevance.sources_of(ctx, graph, self._goals)], ()
        texts = (
            vertex for sink in graph.sinks if sink.runs_text or sink.takes_any for vertex in sink.interpreted
        )
        local = relevance.sources_of(ctx, graph, texts, LOCAL) | (
            {INPUT} if self._visit.by_arguments else set()
        )
        remote = relevance.sources_of(ctx, graph, self._goals, REMOTE)
        return [*remote, *([STORE] if self._visit.by_sources else [])], [*given, *local]

    def _stored(self) -> set[Vertex]:
        """Where stored data and file names enter on their way to the sinks here, and to no callee's."""
        sinks = self._graph.sinks if self._visit.goal == FLOWS else ()
        found = (
            relevance.sources_of(
                self._ctx, self._graph, sink.interpreted, STORED | (NAMES if sink.is_page else 0)
            )
            for sink in sinks
        )
        return set[Vertex]().union(*found)

    def _given(self) -> list[str]:
        ctx, visit = self._ctx, self._visit
        names = relevance.outside_names(ctx, self._graph) if visit.by_arguments else []
        if visit.lambda_at is not None:
            return [param.name for param in lambda_at(ctx, visit.lambda_at).params]
        return [*names, ctx.receiver.name] if visit.by_receiver and ctx.receiver else names

    def _goal_vertices(self) -> set[Vertex]:
        ctx, graph, visit = self._ctx, self._graph, self._visit
        if visit.goal in (FLOWS, SINKS, TEXT_SINKS):
            arguments = (graph.inputs[call] for call in graph.calls if visit.by_sources)
            return set[Vertex]().union(*arguments, *(sink.interpreted for sink in graph.sinks))
        if visit.operand:
            return set(graph.expressions.get(operand_at(ctx, visit.operand), ()))
        if visit.goal in (VARIABLES, CONSTANTS):
            is_own = ctx.scope.kind is ScopeKind.FUNCTION and not visit.by_arguments
            names = (name for name in ctx.scope.bindings if not is_own or "." in name)
            return {*names, *graph.written, *ctx.scope.outer_names}
        if visit.goal not in (RESULT, EFFECTS):
            return {visit.goal}
        if visit.lambda_at is not None:
            return {lambda_at(ctx, visit.lambda_at)}
        given = self._given()
        goals: set[Vertex] = {*given, *([RESULT] if visit.goal == RESULT else ())}
        if given or visit.goal == EFFECTS:
            outside = (*relevance.outside_names(ctx, graph), *ctx.scope.outer_names)
            goals.update(name + WRITTEN for name in outside)
            goals.update([f"{ctx.receiver.name}.{WRITTEN}"] if ctx.receiver else ())
        return goals

    def plan(self) -> Plan:
        db, graph, live = self._db, self._graph, self._live
        sites = {call: self._narrowed(found) for call, found in graph.calls.items()}
        seeds, reaching = self._goals, dict[CallSite, str]()
        if self._visit.goal in (FLOWS, SINKS, TEXT_SINKS):
            reaching, seeds = self._toward_sinks(sites)
            if not seeds:
                return _IDLE
        if self._visit.goal == RAISED:
            seeds = seeds.union(*(graph.inputs[site.node] for site in self._raising(sites)))
        needed, writing = relevance.upstream(db, graph, seeds, live)
        raising = self._raising(sites) if RAISED in needed and self._visit.goal in (FLOWS, RAISED) else set()
        for variable, shared in graph.sharing.items():
            if variable + WRITTEN in needed and variable + WRITTEN in live:
                needed.update(shared)
        calls = {}
        for call, found in sites.items():
            goal = RESULT if call in needed else EFFECTS if call in writing else None
            calls[call] = tuple(
                Followed(
                    site,
                    self._values_visit(site, goal, needed) if len(found) <= MOST_TARGETS else None,
                    self._callee_visit(site, reaching[site]) if site in reaching else None,
                    self._callee_visit(site, RAISED) if site in raising else None,
                )
                for site in found
            )
        # What a value is compared with, or passed along with, may be a constant of another definition.
        beside = [*graph.checks, *(graph.inputs[site.node] for site in reaching)]
        needed |= relevance.inputs_of(
            graph, (v for inputs in beside if not live.isdisjoint(inputs) for v in inputs)
        )
        reads = {name: visits for name in graph.reads if name in needed and (visits := self._read(name))}
        callees = (visit for found in calls.values() for own in found for visit in own[1:])
        writing_visits = (visit for found in reads.values() for visit, _ in found)
        validators = self._validators(needed)
        checks = (visit for found in validators.values() for _, visit in found)
        successors = frozenset(filter(None, (*callees, *writing_visits, *checks)))
        return Plan(
            calls, reads, successors, self._skipped(needed, calls), False, RAISED in needed, validators
        )

    def _raising(self, sites: Mapping[nodes.Node, list[CallSite]]) -> set[CallSite]:
        """The sites that may put untrusted data into an exception."""
        return {
            site
            for found in sites.values()
            for site in (found if len(found) <= MOST_TARGETS else ())
            if not lookup.constructs(site)
            and any(
                not argument.is_receiver and relevance.is_raised(self._db, argument.parameter)
                for argument in self._live_arguments(site)
            )
        }

    def _validators(self, needed: set[Vertex]) -> dict[str, tuple[tuple[str, Visit], ...]]:
        ctx, handler = self._ctx, handler_of(self._ctx)
        params = (
            param
            for param in ctx.params
            if handler and handler.is_typed and param.name in needed and param.name in handler.inputs
        )
        return {
            param.name: tuple(
                (field, Visit(key, RESULT, True)) for field, key in field_validators(ctx.db, model)
            )
            for param in params
            if (model := model_of(ctx, param.annotation))
        }

    def _skipped(
        self, needed: set[Vertex], calls: Mapping[nodes.Node, tuple[Followed, ...]]
    ) -> frozenset[nodes.Node]:
        graph, is_for_sinks = self._graph, self._visit.goal in (FLOWS, SINKS, TEXT_SINKS)
        wanted = {vertex.removesuffix(WRITTEN) if isinstance(vertex, str) else vertex for vertex in needed}
        wanted.update(call for call, found in calls.items() if any(any(own[1:]) for own in found))
        wanted.update(graph.raising if RAISED in needed else ())
        wanted.update([operand_at(self._ctx, self._visit.operand)] if self._visit.operand else ())
        wanted.update([sink.node for sink in graph.sinks] if is_for_sinks else graph.relayed)
        statements = _costly_statements(self._db, self._visit.key)
        return frozenset([statement for statement, parts in statements if parts.isdisjoint(wanted)])

    def _toward_sinks(
        self, sites: Mapping[nodes.Node, list[CallSite]]
    ) -> tuple[dict[CallSite, str], set[Vertex]]:
        """The sites that may pass untrusted data to a sink, with their goals; and the operands of both."""
        graph, reaching, for_text = self._graph, dict[CallSite, str](), self._live
        seeds = set[Vertex]()
        for sink in graph.sinks:
            if not sink.interpreted.isdisjoint(
                self._live if sink.runs_text or sink.takes_any else self._harmful | self._near
            ):
                seeds |= sink.operands
        if self._visit.goal == FLOWS:  # What a callee splices is reported there.
            seeds |= graph.options
            for_text = (
                relevance.spliced_from(self._ctx, graph, self._harmful | self._for_text)
                if self._visit.by_arguments
                else set()
            )
        for site in (site for found in sites.values() for site in found):
            for argument in self._live_arguments(site):
                is_harmful = not argument.inputs.isdisjoint(self._harmful)
                if not is_harmful and argument.inputs.isdisjoint(for_text):
                    continue
                kinds = relevance.reaches_sink(self._db, argument.parameter)
                if kinds if is_harmful else kinds & TEXT_SINK:
                    reaching[site] = SINKS if is_harmful else reaching.get(site, TEXT_SINKS)
                    seeds |= argument.inputs
        return reaching, seeds

    def _live_arguments(self, site: CallSite) -> list[Argument]:
        if site.node not in self._live:
            return []
        return [arg for arg in self._graph.arguments(self._db, site) if not self._live.isdisjoint(arg.inputs)]

    def _values_visit(self, site: CallSite, goal: str | None, needed: set[Vertex]) -> Visit | None:
        if goal and self._is_worth_following(site, goal):
            return self._callee_visit(site, EFFECTS if lookup.constructs(site) else goal)
        # A helper may check a value that is needed later.
        for argument in self._live_arguments(site):
            is_own = argument.is_receiver and not _CHECKER.search(lookup.method_name(site))
            is_needed = not is_own and (argument.inputs & needed & self._live) - {REQUEST}
            if (
                is_needed
                and relevance.is_checked(self._db, argument.parameter)
                and not relevance.is_wide(self._db, site)
            ):
                return self._callee_visit(site, EFFECTS)
        return None

    def _is_worth_following(self, site: CallSite, goal: str) -> bool:
        db = self._db
        if site.node not in self._live:  # Its result only matters as a constant or a text.
            return goal == RESULT and relevance.is_leaf(db, site)
        return not relevance.is_wide(db, site) or bool(
            relevance.holds_source(db, relevance.product_of(db, site)) & REMOTE
        )

    def _callee_visit(self, site: CallSite, goal: str) -> Visit:
        if isinstance(site.target, LambdaTarget):
            return Visit(site.target.key, goal, True, lambda_at=site.target.node.start)
        live = {argument.is_receiver for argument in self._live_arguments(site)}
        return Visit(
            lookup.definition_of(site), goal, False in live, True in live, self._receiver_class(site)
        )

    def _receiver_class(self, site: CallSite) -> Ref | None:
        """The class that narrows what a callee's calls on `self` run, if it makes any."""
        db, ctx, callee = self._db, self._ctx, lookup.definition_of(site)
        if not (site.is_bound and site.cls and _dispatches(db, callee)):
            return None
        cls = site.cls
        if self._is_on_self(site):
            cls = self._visit.cls or cls
        elif lookup.constructs(site) or _is_constructed(ctx, site.receiver, cls):
            return Ref(cls.name + CALL, cls.path)
        owner = Ref(callee.name.rpartition(".")[0], callee.path)
        is_narrower = cls != owner and owner in symbols.mro_wide(
            db, Ref(cls.name.removesuffix(CALL), cls.path)
        )
        return cls if is_narrower and len(classes.subclasses(db, owner)) <= MOST_TARGETS else None

    def _is_on_self(self, site: CallSite) -> bool:
        return self._ctx.receiver is not None and nodes.dotted(site.receiver) == self._ctx.receiver.name

    def _narrowed(self, sites: list[CallSite]) -> list[CallSite]:
        """Without the methods that the receiver's class cannot have."""
        db, first = self._db, sites[0]
        if len(sites) == 1 or not first.cls:
            return sites
        known = self._visit.cls if self._is_on_self(first) else None
        if _is_constructed(self._ctx, first.receiver, first.cls):
            known = Ref(first.cls.name + CALL, first.cls.path)
        if not known:
            return sites
        cls = Ref(known.name.removesuffix(CALL), known.path)

        def may_run(site: CallSite) -> bool:
            if not (callee := site.callee) or site.via & ~(Via.OVERRIDE | Via.IMPLICIT):
                return True
            owner, _, name = callee.name.rpartition(".")
            is_inherited = symbols.attribute_of(db, (cls, name)) == Ref(callee.name, callee.path)
            return is_inherited or (cls == known and cls in symbols.mro_wide(db, Ref(owner, callee.path)))

        return list(filter(may_run, sites)) or sites

    def _read(self, name: str) -> tuple[tuple[Visit, Writer], ...]:
        db, found = self._db, []
        for writer in writers(self._ctx, self._graph.reads[name]):
            # A definition may assign thousands of variables, so it is tracked once for all of them.
            is_given = writer.is_captured or writer.variable == RELAYED
            may_hold = self._visit.goal != CONSTANTS
            if is_given or (
                may_hold
                and relevance.holds_source(db, Variable(writer.key, writer.variable)) & (REMOTE | LOCAL)
            ):
                found.append(
                    (
                        Visit(writer.key, RELAYED if writer.variable == RELAYED else VARIABLES, is_given),
                        writer,
                    )
                )
            elif not writer.only_changes:
                found.append((Visit(writer.key, CONSTANTS), writer))
        return tuple(found)


@Transient
def _costly_statements(db: Database, key: Key) -> list[tuple[nodes.Node, set[Vertex]]]:
    """The simple statements that call or take an attribute, each with its nodes and the names in it."""
    ctx, found = FunctionContext(db, key), []
    own = ctx.receiver.name if ctx.receiver else ""
    for statement in ctx.scope.nodes:
        if type(statement) in (nodes.Assign, nodes.ExprStmt, nodes.Raise):
            parts = list(nodes.walk(statement))
            attributes = [part for part in parts if type(part) is nodes.Attribute]
            fields = {part.value for part in attributes if nodes.dotted(part.value) == own}
            names = [nodes.dotted(part) for part in parts if part not in fields]
            kinds = set(map(type, parts))
            if (attributes or nodes.Call in kinds) and kinds.isdisjoint((nodes.Yield, nodes.NamedExpr)):
                found.append((statement, set[Vertex](parts).union(filter(None, names))))
    return found


def lambda_at(ctx: FunctionContext, offset: int) -> nodes.Lambda:
    """It may also be a default, or the argument of a decorator."""
    return next(node for node in ctx.scope.parents if type(node) is nodes.Lambda and node.start == offset)


def operand_at(ctx: FunctionContext, span: Span) -> nodes.Expr:
    return next(
        node for node in ctx.scope.parents if isinstance(node, nodes.Expr) and (node.start, node.end) == span
    )


def _is_constructed(ctx: FunctionContext, receiver: nodes.Expr | None, cls: Ref) -> bool:
    """Whether a receiver is made here by calling that very class."""
    bindings = ctx.scope.bindings.get(receiver.id) if isinstance(receiver, nodes.Name) else None
    values = [value for _, value in bindings] if bindings else [receiver]
    return all(
        isinstance(value, nodes.Call) and ctx.resolve_wide(value.func) == cls for value in values
    ) and (not any(nodes.dotted(getattr(value, "func", None)) == "cls" for value in values))


@Query
def _dispatches(db: Database, key: Key) -> bool:
    """Whether a method calls another on `self`."""
    receiver = FunctionContext(db, key).receiver
    sites = (site for found in dependences(db, key).calls.values() for site in found)
    return receiver is not None and any(nodes.dotted(site.receiver) == receiver.name for site in sites)
