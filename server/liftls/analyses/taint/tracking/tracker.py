"""Track one visit: give its parameters, sources and outer names their values, and summarise the outcome."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce

from liftls.analyses.taint import lookup
from liftls.analyses.taint.domain import aliases, containers
from liftls.analyses.taint.domain.facts import (
    EVERYWHERE,
    HANDLED,
    MASS_ASSIGNMENT,
    NEARBY,
    OUTPUT,
    PATH,
    REDIRECT,
    SHELL,
    SQL,
    TEXT,
    UNSURE,
    only_for,
)
from liftls.analyses.taint.domain.guarded import common_facts, sanitised
from liftls.analyses.taint.domain.taints import Origin, Step, Taint, Visit, distinct
from liftls.analyses.taint.domain.values import (
    CLEAN,
    TUPLE,
    Identity,
    Value,
    Variables,
    join,
    literal,
    mixed,
    untrusted,
)
from liftls.analyses.taint.planning import storage
from liftls.analyses.taint.planning.builder import dependences
from liftls.analyses.taint.planning.dependences import (
    CONSTANTS,
    EFFECTS,
    FLOWS,
    RAISED,
    RELAYED,
    RESULT,
    SINKS,
    TEXT_SINKS,
    VARIABLES,
)
from liftls.analyses.taint.planning.plans import Followed, Plan, lambda_at, operand_at, plan_of, successors
from liftls.analyses.taint.sinks.hits import SinkHit, SinkUse
from liftls.analyses.taint.sinks.shapes import shaped_sinks
from liftls.analyses.taint.sources.declarations import field_facts, form_of
from liftls.analyses.taint.sources.handlers import handler_of, handlers
from liftls.analyses.taint.sources.parameters import parameter_value, with_fields
from liftls.analyses.taint.sources.requests import outer_request_certainty, request_value
from liftls.analyses.taint.stores.reads import stored_reads, stored_value
from liftls.analyses.taint.tracking.calls import Caller
from liftls.analyses.taint.tracking.summaries import (
    BOTTOM,
    Checks,
    Summary,
    Tracked,
    join_summaries,
    summarise,
    widen_summaries,
)
from liftls.db.queries import Database
from liftls.flow.fixpoint import Fixpoint
from liftls.models.library import words
from liftls.models.schema import Sink
from liftls.plain import replace
from liftls.semantic import symbols
from liftls.semantic.constants import UNKNOWN, slot_constant
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, definition
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind

# What a handler returns reaches these, with no call.
_RETURNED_PAGE = Sink(calls=(), code="xss", form="body")
_RETURNED_LOCATION = Sink(calls=(), code="open-redirect")
_LONGEST_KIND = 160
_NOTHING = Tracked(Summary())


def _track(db: Database, visit: Visit, summary_of: Callable[[Visit], Summary]) -> Tracked:
    plan = plan_of(db, visit)
    return (
        _NOTHING if plan.is_idle else Tracker(FunctionContext(db, visit.key), visit, plan, summary_of).run()
    )


tracked = Fixpoint[Visit, Tracked, Summary](
    "taint",
    successors=successors,
    transfer=_track,
    summarise=summarise,
    bottom=BOTTOM,
    join=join_summaries,
    widen=widen_summaries,
    order=repr,
).detail


class Tracker(Caller):
    def __init__(
        self, ctx: FunctionContext, visit: Visit, plan: Plan, summary_of: Callable[[Visit], Summary]
    ) -> None:
        super().__init__(ctx, plan, summary_of)
        self._visit, self._handler = visit, handler_of(ctx)
        self.keeps_stores = visit.goal in (VARIABLES, CONSTANTS) or ctx.definition.enclosing is not None
        self._returns: dict[nodes.Return, tuple[Value, Variables]] = {}
        self._shaped, self._stored = shaped_sinks(ctx.db, ctx.key), stored_reads(ctx.db, ctx.key)
        self.watched = {*self._shaped, *self._stored}

    def run(self) -> Tracked:
        ctx, visit, scope = self.ctx, self._visit, self.ctx.scope
        if visit.lambda_at is not None:
            node = lambda_at(ctx, visit.lambda_at)
            start = self._start(node.params)
            ends = [(self.value(node.body, state := dict(start)), state)]
            end = None
        else:
            start = self._start(scope.params)
            end = self.block(scope.body, start)
            ends = [*self._returns.values(), *([(literal(None), end)] if end is not None else [])]
        if visit.goal == FLOWS:
            return Tracked(Summary(), self.hits.all(), tuple(self.misuses.items()))
        if visit.goal in (SINKS, TEXT_SINKS):
            passed = tuple(pair for pair in self.hits.all() if self._is_asked_for(pair[1]))
            return Tracked(Summary(hits=tuple(hit for _, hit in passed)), passed)
        if visit.operand:
            return Tracked(Summary(self.seen.get(operand_at(ctx, visit.operand), CLEAN)))
        if visit.goal == RAISED:
            return Tracked(Summary(stores={RAISED: self.escaped}))
        if visit.goal not in (RESULT, EFFECTS):
            return Tracked(Summary(stores=self._wanted_stores()))
        states = [state for _, state in ends]
        finals = _finals(start, states)
        result = self._result([value for value, _ in ends]) if visit.goal == RESULT else None
        shared = (name for name in self.stores if name.isidentifier() and ctx.definition.enclosing)
        summary = Summary(
            result,
            _aliases(result, finals) if result else frozenset(),
            {name: final for name, final in finals.items() if final.entries or not final.is_parameter},
            (self._checks_if(False, start, end), self._checks_if(True, start, None), _checks(start, states)),
            stores={
                name: self.stores[name]
                for name in shared
                if name not in scope.bindings or name in scope.outer_names
            },
        )
        return Tracked(summary)

    def _start(self, params: Iterable[nodes.Param]) -> Variables:
        ctx, start = self.ctx, Variables()
        for param in params:
            value = parameter_value(ctx, param, self._handler)
            if own := self.plan.calls.get(param):
                value = self._injected(own[0], start)
            for field, check in self.plan.validators.get(param.name, ()):
                checked = self.summary_of(check).result or CLEAN
                facts = reduce(
                    common_facts, (taint.harmless_in for taint in checked.made()), frozenset([EVERYWHERE])
                )
                value = with_fields(value, {field: facts}, ".")
            is_typed = param.annotation or param is ctx.receiver
            kind = ctx.resolve_wide(nodes.Name(0, 0, param.name)) if is_typed else None
            kind = kind or (form_of(ctx) if param.name == "form" else None)
            value = replace(value, kind=kind, objects=frozenset([(param.name,)]))
            start[param.name] = start[f"?{param.name}"] = self.stores[param.name] = value
        return start

    def _injected(self, own: Followed, state: Variables) -> Value:
        value = (
            self._construct([own], state) if lookup.constructs(own.site) else self._project(own, CLEAN, state)
        )
        return replace(value, constant=UNKNOWN)

    def watch(self, node: nodes.Node, value: Value, state: Variables) -> Value:
        if read := self._stored.get(node):
            return replace(
                value,
                taints=distinct((*value.taints, *stored_value(node, read).taints)),
                is_parameter=False,
                constant=UNKNOWN,
            )
        sink, operands, rendering = self._shaped[node]

        def value_of(operand: nodes.Expr) -> Value:
            return value if operand is node else self.seen.get(operand, CLEAN)

        for number, shown in enumerate(rendering.shown(value_of) if rendering else map(value_of, operands)):
            self.hits.add(
                SinkUse(node, sink, f"{OUTPUT} {number}" if rendering else sink.form, is_indirect=True), shown
            )
        # It is reported here, and so not again where the text is run.
        return CLEAN if sink.code == SQL else value

    def _is_asked_for(self, hit: SinkHit) -> bool:
        """Whether a hit may matter to this visit's callers."""
        visit, taint = self._visit, hit.taint
        is_receiver = self.ctx.receiver is not None and taint.name == self.ctx.receiver.name
        if not (visit.by_receiver if is_receiver else visit.by_arguments) or hit.is_object:
            return False
        is_wanted = visit.goal == SINKS or hit.sink.code in (SQL, SHELL)
        return is_wanted and taint.origin in (Origin.PARAMETER, Origin.OUTER)

    def _result(self, values: list[Value]) -> Value | None:
        scope = self.ctx.scope
        if self._visit.lambda_at is not None:
            return values[0]
        if scope.is_generator:
            return containers.elements(mixed(self.yields))
        if not values or scope.is_placeholder:
            return None
        return reduce(join, values)

    def _wanted_stores(self) -> dict[str, Value]:
        ctx, visit = self.ctx, self._visit
        is_own = ctx.scope.kind is ScopeKind.FUNCTION and not visit.by_arguments
        shown = (name for name in self.stores if not is_own or "." in name or name not in ctx.scope.bindings)
        found = {
            name: _loosened(self.stores[name])
            for name in (*shown, *ctx.scope.outer_names)
            if name in self.stores
        }
        for node in dependences(ctx.db, ctx.key).relayed if visit.goal == RELAYED else ():
            found[lookup.argument_name(node)] = self.seen.get(node, CLEAN)
        return found

    def _checks_if(self, outcome: bool, start: Variables, end: Variables | None) -> Checks:
        """What a validating helper has shown about its arguments when it gives this result."""
        if not (self._visit.by_arguments or self._visit.by_receiver):
            return {}
        states = [end]
        for node, (value, state) in self._returns.items():
            if value.constant is not UNKNOWN:
                states.append(state if bool(value.constant) == outcome else None)
            elif node.value:
                states.append(self.learn(node.value, outcome, state))
        return _checks(start, [state for state in states if state is not None])

    def learn(self, test: nodes.Expr, holds: bool, state: Variables) -> Variables:
        return reduce(sanitised, list(self.guards.guards(test, holds)), state)

    def returned(self, node: nodes.Return, value: Value, state: Variables) -> None:
        earlier, handler = self._returns.get(node), self._handler
        self._returns[node] = (
            (join(earlier[0], value), self.join(earlier[1], state)) if earlier else (value, state)
        )
        if handler and handler.returns == "location" and node.value:
            self.hits.add(SinkUse(node.value, _RETURNED_LOCATION), value)
        if handler and handler.returns == "html" and node.value and not self._delegates(node.value):
            self.hits.add(SinkUse(node.value, _RETURNED_PAGE, "body"), value)
            if value.kind == TUPLE and len(value.items) > 1:
                self.hits.add(
                    SinkUse(node.value, _RETURNED_LOCATION), value.items[-1].entries.get("Location", CLEAN)
                )

    def _delegates(self, node: nodes.Expr) -> bool:
        """Whether it is a call of another handler, which answers for its own page."""
        followed = self.plan.calls.get(node, ()) if isinstance(node, nodes.Call) and not node.args else ()
        others = (handlers(self.ctx.db, own.site.callee) for own in followed if own.site.callee)
        return any(other and other.returns == "html" for other in others)

    def stored(
        self, target: nodes.Attribute | nodes.Subscript, receiver: Value, key: Value, value: Value
    ) -> None:
        names = lookup.spellings(self.tables, receiver.kind)
        if (nodes.dotted(target.value) or "").endswith("request.session"):
            names.append("*.session")
        for sink in (sink for name in names for sink in self.tables.sinks.by_name.get(name, ())):
            if sink.form == "store":
                self.hits.add(SinkUse(target, sink), Value(items=(key, value)))
        if isinstance(target, nodes.Subscript) and lookup.sets_location(target):
            for sink in self.tables.sinks.all("", "headers"):
                self.hits.add(SinkUse(target, sink), value)

    def outer(self, node: nodes.Name) -> Value:
        ctx, kind = self.ctx, self.ctx.resolve_wide(node)
        if (is_sure := outer_request_certainty(ctx, node)) is not None:
            return replace(request_value(node, node.id, is_sure), kind=kind)
        slot = None if kind and kind.path is None and CALL not in kind.name else storage.slot_of(ctx, node)
        return self._source(node, kind) or self._read(node, slot).of_kind(kind)

    def _read(self, node: nodes.Name | nodes.Attribute, slot: Symbol | None) -> Value:
        """All that other definitions ever give a variable or a field."""
        constant = slot_constant(self.ctx.db, slot) if slot else UNKNOWN
        if slot and constant is not UNKNOWN and not isinstance(constant, tuple):
            # Anyone may set an attribute, so no branch is taken for dead because of one.
            return Value(text=literal(constant).text) if slot.namespace else literal(constant)
        found = []
        for visit, writer in self.plan.reads.get(nodes.dotted(node) or "", ()):
            if not (summary := self.summary_of(visit)).is_pending:
                stored = summary.stores.get(writer.variable, CLEAN)
                found.append(stored.changing(partial(self._as_read, node, visit, writer.is_captured)))
        return reduce(join, found or [CLEAN])

    def _as_read(self, node: nodes.Expr, writer: Visit, is_captured: bool, taint: Taint) -> Taint | None:
        """A writer's parameters mean nothing here, unless it is the function around this one."""
        is_given = taint.origin in (Origin.PARAMETER, Origin.OUTER)
        receiver = symbols.receiver_of(definition(self.ctx.db, writer.key)) if is_captured else None
        if is_given and (not is_captured or (receiver and taint.name == receiver.name)):
            return None
        origin = Origin.OUTER if is_given else taint.origin
        if not is_given and HANDLED in taint.harmless_in:  # Shared state gathers all that unknown code gives.
            return replace(taint.knowing([UNSURE]), steps=(Step(node, "{} holds it", (writer, taint)),))
        return replace(taint, origin=origin, steps=(Step(node, "{} holds it", (writer, taint)),))

    def attribute(self, node: nodes.Attribute, receiver: Value, state: Variables) -> Value:
        ctx, key, owner = self.ctx, f".{node.name}", receiver.kind
        if key in receiver.entries:
            return receiver.entries[key]
        is_short = owner and len(owner.name) < _LONGEST_KIND
        kind = symbols.attribute_of(ctx.db, (owner, node.name)) if owner and is_short else None
        if (is_sure := outer_request_certainty(ctx, node)) is not None:
            return request_value(node, ctx.text(node), is_sure, receiver.at(key))
        if source := self._source(node, kind):
            form = Ref(owner.name.removesuffix(CALL), owner.path) if owner and owner.path else None
            if (
                node.name in words("form-data") and not form
            ):  # The form's class may check or convert any field.
                return source.cleaned([HANDLED])
            return with_fields(source, field_facts(ctx.db, form)) if form else source
        if owner and owner.name in words("request-globals"):
            return self._read(node, None)
        if got := self.run_implicit(node, state):
            return got
        found = CLEAN if node.name.startswith("__") else self._data(node, receiver)
        if owner and owner.path and (slot := symbols.home_of(ctx.db, (owner, node.name))):
            known = self._read(node, slot)
            is_parameter = found.is_parameter and known.weight == 1
            found = replace(known, taints=(*known.taints, *found.taints), is_parameter=is_parameter)
        if owner and owner.name.startswith("pathlib."):
            found = found.cleaned([PATH]) if node.name in ("name", "stem", "suffix") else found
            kind = owner if node.name == "parent" else kind
        return found.of_kind(kind)

    def _data(self, node: nodes.Attribute, receiver: Value) -> Value:
        found = receiver.at(f".{node.name}")
        if not any(taint.origin in (Origin.REQUEST, Origin.MAYBE_REQUEST) for taint in receiver.taints):
            return found
        if node.name == "path" and self._handler and self._handler.has_fixed_path:
            return CLEAN
        is_open = self._handler and self._handler.takes_any_path and node.name in words("request-paths")
        lost = [REDIRECT] if is_open else []
        if node.name == "view_args" and not (self._handler and self._handler.routes):  # Any may be a number.
            found = found.cleaned([UNSURE])
        steps = (Step(node, "{} holds data from the client"),)
        return found.changing(
            lambda taint: (
                replace(taint.forgetting(lost), steps=steps) if taint.origin is Origin.REMOTE else taint
            )
        )

    def _source(self, node: nodes.Expr, kind: Ref | None) -> Value | None:
        if not (source := lookup.source_for(self.ctx, self.tables, node, kind)):
            return None
        origin, who = (
            (Origin.REMOTE, "data from the client")
            if source.remote
            else (Origin.LOCAL, "input from the user")
        )
        # Each call of a source is a value of its own, so a guard on one says nothing of the next.
        call = self.ctx.scope.parents.get(node)
        whole = call if isinstance(call, nodes.Call) and call.func is node else node
        facts = {
            MASS_ASSIGNMENT,
            *([TEXT] if source.text else ()),
            *(only_for(source.only) if source.only else ()),
        }
        if source.is_nearby and self._visit.goal != FLOWS:
            return None
        facts.update([NEARBY] if source.is_nearby else ())
        return untrusted(origin, self.ctx.text(whole), whole, f"{{}} holds {source.holds or who}", facts)


def _finals(start: Variables, states: list[Variables]) -> dict[str, Value]:
    """What the parameters' objects are in some states, where that is not what they were."""
    found = {
        name[1:]: reduce(join, (state.get(name, value) for state in states))
        for name, value in start.items()
        if name[0] == "?" and value.is_parameter and states
    }
    return {name: value for name, value in found.items() if value != start[name]}


def _checks(start: Variables, states: list[Variables]) -> Checks:
    found: dict[Identity, frozenset[str]] = {
        (name,): reduce(common_facts, (taint.harmless_in for taint in final.taints), frozenset([EVERYWHERE]))
        for name, final in _finals(start, states).items()
        if final.is_parameter and final.taints
    }
    for name, known in states[0].items() if states else ():
        if name[0] == "!" and isinstance(part := known.constant, tuple) and part[0] in start and part[1:]:
            found[part] = reduce(common_facts, (state.get(name, CLEAN).marks for state in states))
    return {part: facts for part, facts in found.items() if facts}


def _aliases(result: Value, finals: dict[str, Value]) -> frozenset[Identity]:
    given = [identity for identity in result.objects if isinstance(identity[0], str)]
    stored = (aliases.paths_to(final, result.objects, (name,)) for name, final in finals.items())
    return frozenset(given).union(*stored)


def _loosened(value: Value) -> Value:
    """Other code may add to a container, or change a number in it."""
    return replace(
        value,
        constant=value.constant if isinstance(value.constant, str) and not value.items else UNKNOWN,
        is_whole=value.is_whole and value.kind == TUPLE,
        entries={key: replace(entry, is_parameter=False) for key, entry in value.entries.items()},
        is_parameter=False,
    )
