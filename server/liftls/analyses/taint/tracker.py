"""Follow untrusted values through one definition: its sources, its calls and its sinks."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import reduce
from typing import Protocol

from liftls.analyses.taint import containers, entries, library_calls, markup, sinks
from liftls.analyses.taint.arguments import Arguments
from liftls.analyses.taint.guards import Assurance, Guards
from liftls.analyses.taint.shell import quoting
from liftls.analyses.taint.shell.platforms import is_on_windows
from liftls.analyses.taint.sinks import STRUCTURED, Arrival, Site
from liftls.analyses.taint.splicing import Part
from liftls.analyses.taint.summaries import Application, Finals, Summary, Tracked, bound
from liftls.analyses.taint.values import (
    CLEAN,
    DICT,
    EVERYWHERE,
    PATH,
    TEMPLATE,
    TUPLE,
    XSS,
    Origin,
    Step,
    Taint,
    Value,
    Visit,
    either,
    literal,
    mixed,
    untrusted,  # fmt: skip
)
from liftls.analyses.taint.walker import Variables, Walker, vouched
from liftls.models.library import tables, words
from liftls.models.schema import Misuse, Relay, Sink
from liftls.plain import replace
from liftls.semantic import modules, symbols
from liftls.semantic.calls.signatures import signature_of
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext, function_behind, property_behind
from liftls.semantic.inputs import Symbol, context
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

# What a handler returns reaches these, with no call.
_RETURNED_PAGE = Sink(calls=(), code="xss", form="body")
_RETURNED_LOCATION = Sink(calls=(), code="open-redirect")
_LONGEST_KIND = 160
_ESCAPER = re.compile(r"escap|saniti|encod|clean|quote", re.IGNORECASE)


class Surroundings(Protocol):
    """What lies outside the definition."""

    def summary(self, callee: Key) -> tuple[Visit, Summary] | None:
        """None if the analysis may go no farther."""

    def slot(self, slot: Symbol, node: nodes.Node) -> Value:
        """All that a module's, class's or instance's name is ever given."""

    def shared(self, node: nodes.Attribute) -> Value:
        """The same for an attribute of a global object, as far as this file assigns it."""

    def captured(self, binder: Key, node: nodes.Name) -> Value:
        """The same for a variable of an enclosing function."""


class Tracker(Walker):
    def __init__(self, ctx: FunctionContext, around: Surroundings) -> None:
        super().__init__(ctx)
        own = context(ctx.db, ctx.key.path).models
        self._around, self._tables, self._has_own_models = around, tables(own), own is not None
        self._guards = Guards(self._tables, lambda node: self.seen.get(node, CLEAN), self._defined)
        self._handler = entries.handler_of(ctx)
        self._arrivals: dict[tuple[object, ...], tuple[nodes.Node, Arrival]] = {}
        self._misuses: dict[nodes.Node, Misuse] = {}
        self._returns: dict[nodes.Return, tuple[Value, Variables]] = {}
        self._outcomes: dict[nodes.Node, tuple[list[Assurance], list[Assurance]]] = {}
        self._cut_at: nodes.Node | None = None
        self._is_cut = False

    def run(self) -> Tracked:
        ctx, start = self.ctx, {}
        for param in ctx.scope.params:
            value = entries.parameter_value(ctx, param, self._handler)
            is_typed = param.annotation or param is ctx.receiver
            kind = ctx.resolve_wide(nodes.Name(0, 0, param.name)) if is_typed else None
            kind = kind or (entries.form_of(ctx) if param.name == "form" else None)
            start[param.name] = start[f"?{param.name}"] = self.stores[param.name] = replace(value, kind=kind)
        end = self.block(ctx.scope.body, start)
        ends = [*self._returns.values(), *([(literal(None), end)] if end is not None else [])]
        result = containers.elements(mixed(self.yields)) if ctx.scope.is_generator else None
        if ends and not result and not ctx.scope.is_placeholder:
            result = self._escaped(reduce(either, (value for value, _ in ends)))
        arrivals = tuple(self._arrivals.values())
        summary = Summary(
            result,
            _finals(start, [state for _, state in ends]),
            (self._finals_if(False, start, end), self._finals_if(True, start, None)),
            tuple(one for _, one in arrivals if one.taint.origin is Origin.PARAMETER),
            self._is_cut,
        )
        return Tracked(
            summary, arrivals, tuple(self._misuses.items()), self.stores, self._cut_at or self.unsettled
        )

    def _finals_if(self, outcome: bool, start: Variables, end: Variables | None) -> Finals:
        """What a validating helper has shown about its arguments when it gives this result."""
        if not any(one.is_parameter for one in start.values()):
            return {}
        states = [end]
        for node, (value, state) in self._returns.items():
            if value.constant is not UNKNOWN:
                states.append(state if bool(value.constant) == outcome else None)
            elif node.value:
                states.append(self.learn(node.value, outcome, state))
        return _finals(start, [one for one in states if one is not None])

    def _escaped(self, result: Value) -> Value:
        """A helper that is named for escaping and writes HTML entities is taken at its word."""
        scope = self.ctx.scope
        has_entities = any(re.search(r"&(?:lt;|#)", one.literal_text) for one in scope.strings)
        return result.cleaned([XSS]) if has_entities and _ESCAPER.search(self.ctx.key.name) else result

    def _defined(self, node: nodes.Expr) -> nodes.Expr:
        """The expression behind a variable that is assigned once."""
        bindings = self.ctx.scope.bindings.get(node.id, []) if isinstance(node, nodes.Name) else []
        value = bindings[0].value if len(bindings) == 1 else None
        return value if value and value.end <= node.start and not isinstance(value, nodes.Name) else node

    def learn(self, test: nodes.Expr, holds: bool, state: Variables) -> Variables:
        found = list(self._guards.assurances(test, holds))
        for call, outcome in self._guards.outcomes(test, holds):
            found += self._outcomes.get(call, ([], []))[outcome]
        return reduce(vouched, found, state)

    def returned(self, node: nodes.Return, value: Value, state: Variables) -> None:
        earlier = self._returns.get(node)
        self._returns[node] = (
            (either(earlier[0], value), self.join(earlier[1], state)) if earlier else (value, state)
        )
        if self._handler and self._handler.returns_location and node.value:
            self._arrive(node.value, _RETURNED_LOCATION, "text", value, True)
        if self._handler and self._handler.returns_html and node.value and not self._delegates(node.value):
            self._arrive(node.value, _RETURNED_PAGE, "body", value, True)
            if value.kind == TUPLE and len(value.items) > 1:
                self._arrive(
                    node.value,
                    _RETURNED_LOCATION,
                    "text",
                    value.items[-1].entries.get("Location", CLEAN),
                    True,
                )

    def _delegates(self, node: nodes.Expr) -> bool:
        """Whether it is a call of another handler, which answers for its own page."""
        callee = self.ctx.callee(node) if isinstance(node, nodes.Call) and not node.args else None
        return callee is not None and entries.returns_html(self.ctx.db, callee)

    def outer(self, node: nodes.Name) -> Value:
        ctx = self.ctx
        kind = ctx.resolve_wide(node)
        if kind and not kind.path and kind.name in words("request-objects"):
            return replace(entries.request_value(ctx, node, node.id, kind.name != "request"), kind=kind)
        binder = symbols.binder_of(ctx.db, ctx.definition, node.id)
        if binder and binder is not ctx.definition:
            found = self._around.captured(binder.key, node)
        else:
            slot = (
                None
                if binder and ctx.scope.node
                else symbols.home_of(ctx.db, (Ref("", ctx.key.path), node.id))
            )
            found = self._around.slot(slot, node) if slot else CLEAN
        return self._source(node, kind) or found.of_kind(kind)

    def attribute(self, node: nodes.Attribute, holder: Value, state: Variables) -> Value:
        key, owner = f".{node.name}", holder.kind
        if key in holder.entries:
            return holder.entries[key]
        kind = (
            owner
            and len(owner.name) < _LONGEST_KIND
            and symbols.attribute_of(self.ctx.db, (owner, node.name))
        ) or None
        if node.name == "request" and nodes.dotted(node.value) in ("self", "flask", "info.context"):
            return entries.request_value(self.ctx, node, self.ctx.text(node), otherwise=holder.at(key))
        if source := self._source(node, kind):
            form = Ref(owner.name.removesuffix(CALL), owner.path) if owner and owner.path else None
            fields = entries.converted_fields(self.ctx.db, form) if form else ()
            return replace(source, entries=dict.fromkeys(sorted(fields), CLEAN))
        if owner and owner.name in ("flask.g", "quart.g"):
            return self._around.shared(node)
        if kind and kind.path and (getter := property_behind(self.ctx.db, kind)):
            return (
                self._own_call(node, getter, Part(holder, node.value), Arguments(), state) or holder.opaque()
            )
        found = CLEAN if node.name.startswith("__") else self._data(node, holder)
        if owner and owner.path and (slot := symbols.home_of(self.ctx.db, (owner, node.name))):
            known = self._around.slot(slot, node)
            is_parameter = found.is_parameter and not (known.taints or known.items or known.entries)
            found = replace(known, taints=(*known.taints, *found.taints), is_parameter=is_parameter)
        if owner and owner.name.startswith("pathlib."):
            found = found.cleaned([PATH]) if node.name in ("name", "stem", "suffix") else found
            kind = owner if node.name == "parent" else kind
        return found.of_kind(kind)

    def indexed(self, node: nodes.Subscript, holder: Value, state: Variables) -> Value | None:
        db, owner = self.ctx.db, holder.kind
        found = symbols.attribute_of(db, (owner, "__getitem__")) if owner and owner.path else None
        callee = function_behind(db, found) if found and found.path else None
        given = Arguments(holder, [Part(self.seen[node.index], node.index)])
        return callee and self._own_call(node, callee, Part(holder, node.value), given, state)

    def _data(self, node: nodes.Attribute, holder: Value) -> Value:
        found = holder.at(f".{node.name}")
        if not any(one.origin in (Origin.REQUEST, Origin.MAYBE_REQUEST) for one in holder.taints):
            return found
        if node.name == "path" and self._handler and self._handler.has_fixed_path:
            return CLEAN
        step = Step(node, "{} holds data from the client")
        return found.changing(lambda one: replace(one, steps=(step,)) if one.origin is Origin.REMOTE else one)

    def _spellings(self, kind: Ref | None) -> list[str]:
        """The names by which a model may know something."""
        if kind and kind.path:
            return modules.spellings(kind.path, kind.name) if self._has_own_models else []
        return [kind.name] if kind else []

    def _source(self, node: nodes.Expr, kind: Ref | None) -> Value | None:
        by_name = self._tables.sources.by_name
        found = next((one for name in self._spellings(kind) if (one := by_name.get(name))), None)
        if not found and isinstance(node, nodes.Attribute):
            found = by_name.get(f"*.{node.name}")
        if not found:
            return None
        origin, who = (
            (Origin.REMOTE, "data from the client")
            if found[0].remote
            else (Origin.LOCAL, "input from the user")
        )
        # Each call of a source is a value of its own, and one guard does not vouch for the next.
        call = self.ctx.scope.parents.get(node)
        whole = call if isinstance(call, nodes.Call) and call.func is node else node
        return untrusted(origin, self.ctx.text(whole), whole, f"{{}} holds {who}", found[0].text)

    def stored(self, target: nodes.Attribute | nodes.Subscript, holder: Value, value: Value) -> None:
        written = nodes.dotted(target.value) or ""
        for name in (*self._spellings(holder.kind), *(["*.session"] * written.endswith("request.session"))):
            for sink in (one for one in self._tables.sinks.by_name.get(name, ()) if one.form == "store"):
                self._arrive(target, sink, "text", value, True)
        if isinstance(target, nodes.Subscript) and value.items[0].text.lower() == "location":
            for sink in (one for one in self._tables.sinks.all("", "headers") if one.form == "header"):
                self._arrive(target, sink, "text", value.items[1], True)

    def call(self, node: nodes.Call, state: Variables) -> Value:
        func = self.value(node.func, state)
        if isinstance(getattr(node.func, "value", None), nodes.Call) and not func.kind:  # As in `super().f`.
            func = replace(func, kind=self.ctx.resolve_wide(node.func))
        holder = node.func.value if isinstance(node.func, nodes.Attribute) else None
        given = Arguments(self.seen[holder] if holder else CLEAN)
        for arg in node.args:
            given.add(arg, self.value(arg.value, state))
        known, spellings = self._tables, self._spellings(func.kind)
        name = next((one for one in spellings if one in known.names), spellings[0] if spellings else "")
        if name not in known.names and self._is_client_call(node, func):
            name = f"aiohttp.ClientSession().{node.name}"
        is_own = func.kind is not None and func.kind.path is not None and name not in known.names
        if is_own and func.kind and (result := self._project_call(node, func.kind, given, state)):
            return result
        if self._is_read(node, func):
            is_number = nodes.dotted(node.argument(None, "type")) in ("int", "float")
            read = func.changing(lambda one: replace(one, name=self.ctx.text(node), path=()))
            return CLEAN if is_number else replace(read, kind=None)
        method = node.name if holder else ""
        relay = known.relays.get(name, method)
        if relay and (result := self._relayed(node, relay, given, state)):
            return result
        if misuses := [
            one
            for one in given.meeting(known.misuses.all(name, method))
            if len(node.args) >= one.least_arguments
        ]:
            self._misuses[node] = misuses[0]
        is_sink, passes, page = False, False, None
        for sink in given.meeting(known.sinks.all(name, method)):
            is_certain = sinks.is_plainly(self.ctx, node, sink, name, given)
            for form, value in sinks.given_to(sink, given):
                self._arrive(node, sink, form, value, is_certain)
            is_sink, passes = is_sink or is_certain or sink.code == "sql-injection", passes or sink.passes
            if sink.code == TEMPLATE:
                page = Value(text=given.value(0, *sink.keywords).text)
                page = page if sink.escapes is None else markup.rendered(page.text, given, sink.escapes, node)
        if name == "builtins.super":
            receiver = self.ctx.receiver
            return replace(state.get(receiver.name, CLEAN) if receiver else CLEAN, kind=None)
        if name in ("builtins.locals", "builtins.vars") and not node.args:
            return Value(kind=DICT, entries={key: one for key, one in state.items() if key.isidentifier()})
        outcome = library_calls.outcome(known, node, name, func, given)
        result = page or (CLEAN if is_sink and not passes else outcome.result)
        is_quoting = (sanitiser := known.sanitisers.get(name)) and sanitiser.quotes
        if is_quoting and result.taints and is_on_windows(self.ctx, node):
            result = result.cleaned([quoting.QUOTED_ON_WINDOWS])
        if any(one.passes for one in misuses):
            result = given.value(0).flat()
        marks = given.meeting(known.marks.all(name, method))
        if holder and (outcome.receiver or any(one.on_receiver for one in marks)):
            changed = outcome.receiver or given.receiver
            self.mutate(holder, replace(changed, marks=changed.marks | {one.name for one in marks}), state)
        for assurance in library_calls.validated(known, node, name, given):
            state.update(vouched(state, assurance))
        kind = result.kind or (Ref(name + CALL) if name and not is_own and not outcome.is_element else None)
        if kind == result.kind and not marks:
            return result
        return replace(
            result, kind=kind, marks=result.marks | {one.name for one in marks if not one.on_receiver}
        )

    def _relayed(self, node: nodes.Call, relay: Relay, given: Arguments, state: Variables) -> Value | None:
        """Follow a function of the project that is handed to a thread or the like."""
        db, target = self.ctx.db, given.part(relay.at, relay.keyword)
        kind = target.value.kind if target else None
        callee = function_behind(db, kind) if kind and kind.path and not symbols.is_class(db, kind) else None
        if not target or not callee:
            return None
        passed = Arguments(positional=given.positional[(relay.at or 0) + 1 :], named=given.named)
        if relay.arguments:
            listed, named = given.value(None, relay.arguments), given.value(None, "kwargs").entries
            passed = Arguments(
                positional=[*map(Part, listed.items)], named={key: Part(one) for key, one in named.items()}
            )
        holder = target.node.value if isinstance(target.node, nodes.Attribute) else None
        receiver = Part(self.seen[holder], holder) if holder and signature_of(db, callee).receiver else None
        return self._own_call(node, callee, receiver, passed, state)

    def _is_client_call(self, node: nodes.Call, func: Value) -> bool:
        """Whether it is `async with client.get(url)`, on an object whose class we cannot see."""
        item = self.ctx.scope.parents.get(node)
        is_entered = isinstance(item, nodes.WithItem) and self.ctx.scope.source.startswith(
            "async", self.ctx.scope.statement_of(item).start
        )
        return is_entered and node.name in words("client-methods") and not (func.kind and func.kind.path)

    def _is_read(self, node: nodes.Call, func: Value) -> bool:
        """Whether a call only fetches a source, as `input()` and `request.get_json()` do."""
        step = func.taints[0].steps[0] if func.taints and func.taints[0].steps else None
        return step is not None and (step.node is node or step.node is node.func)

    def _project_call(self, node: nodes.Call, ref: Ref, given: Arguments, state: Variables) -> Value | None:
        db = self.ctx.db
        is_class = symbols.is_class(db, ref)
        target = symbols.attribute_of(db, (ref, "__init__")) if is_class else ref
        callee = function_behind(db, target) if target and target.path else None
        if is_class:
            instance = Value(kind=Ref(ref.name + CALL, ref.path))
            made = callee and self._own_call(node, callee, Part(instance), given, state, makes=True)
            return made or _record(instance, given, entries.declared_fields(db, ref))
        if not callee:
            return None
        kind, holder = signature_of(db, callee).receiver, getattr(node.func, "value", None)
        on_class = given.receiver.kind is not None and symbols.is_class(db, given.receiver.kind)
        if isinstance(holder, nodes.Call) and holder.name == "super" and self.ctx.receiver:
            holder = nodes.Name(holder.start, holder.end, self.ctx.receiver.name)
            given.receiver = self.value(holder, state)
        receiver = Part(given.receiver, holder) if kind == "class" or (kind and not on_class) else None
        return self._own_call(node, callee, receiver, given, state)

    def _own_call(
        self,
        node: nodes.Node,
        callee: Key,
        receiver: Part | None,
        given: Arguments,
        state: Variables,
        makes: bool = False,
    ) -> Value | None:
        """With `makes`, the result is what the callee has made of its receiver. None if we cannot tell."""
        found = self._around.summary(callee)
        if not found or found[1].is_cut:
            self._note_cut(node, given.values())
        if not found:
            return None
        (visit, summary), signature = found, signature_of(self.ctx.db, callee)
        arguments = bound(signature, receiver, given)
        applied = Application(node, visit, arguments)
        for inner in summary.passages:
            self._hand_on(node, applied, visit, inner)
        self._outcomes[node] = (
            _shown(summary.by_outcome[0], arguments),
            _shown(summary.by_outcome[1], arguments),
        )
        result = summary.result and applied.value(summary.result)
        for name, final in summary.finals.items():
            if (part := arguments.get(name)) and part.node and (final.entries or not final.is_parameter):
                self.mutate(part.node, applied.value(final), state)
        for assurance in _shown(summary.finals, arguments):
            state.update(vouched(state, assurance))
        if makes and receiver and signature.parameters:
            made = summary.finals.get(signature.parameters[0].name)
            return (
                replace(applied.value(made), kind=receiver.value.kind)
                if made
                else _record(receiver.value, given)
            )
        return result

    def _note_cut(self, node: nodes.Node, values: Iterable[Value]) -> None:
        origins = {taint.origin for value in values for taint in value.made()}
        self._is_cut |= Origin.PARAMETER in origins
        if Origin.REMOTE in origins:
            self._cut_at = self._cut_at or node

    def _hand_on(self, node: nodes.Node, applied: Application, visit: Visit, inner: Arrival) -> None:
        value = applied.given(inner.taint)
        if not inner.taint.exact:
            value = Value(tuple(applied.taints(inner.taint, with_detour=False)), value.text)
        self._arrive(node, inner.sink, inner.form, value, inner.is_certain, (visit, inner))

    def _arrive(
        self,
        node: nodes.Node,
        sink: Sink,
        form: str,
        value: Value,
        is_certain: bool,
        via: tuple[Visit, Arrival] | None = None,
    ) -> None:
        if not any(value.everything()):
            return
        if sink.form == "body" and not via and sinks.is_other_than_html(self.ctx, node):
            return
        is_certain = is_certain or sinks.shows_it(sink, value)
        if sink.local_shell:
            form = sinks.for_platform(self.ctx, node, form, value)
        found: list[tuple[str, Taint, str]] = []
        if form in STRUCTURED:
            whole = [taint for taint in value.taints if taint.origin is Origin.PARAMETER and taint.exact]
            found += [(form, taint, "") for taint in whole]
            value = replace(value, taints=tuple(taint for taint in value.taints if taint not in whole))
        for part_form, part in sinks.interpreted(form, value):
            is_direct = part.is_parameter and len(part.taints) == 1
            taints = part.taints if is_direct else part.made()
            found += [(part_form, quoting.at_sink(taint), part.text) for taint in taints]
        site = via[1].site if via else self._site(node)
        for part_form, taint, text in found:
            if taint.harmless_in.isdisjoint((sink.code, EVERYWHERE)):
                identity = node, sink.code, site, part_form, taint
                if is_certain or identity not in self._arrivals:
                    arrival = Arrival(taint, sink, site, part_form, is_certain, via, text)
                    self._arrivals[identity] = node, arrival

    def _site(self, node: nodes.Node) -> Site:
        ctx = self.ctx
        if not isinstance(node, nodes.Call):
            return Site(ctx.key, ctx.text(node), 0)
        return Site(ctx.key, node.name, [one for one in ctx.scope.calls if one.name == node.name].index(node))


def _finals(start: Variables, states: list[Variables]) -> Finals:
    found = {
        name[1:]: reduce(either, (state.get(name, value) for state in states))
        for name, value in start.items()
        if name[0] == "?" and value.is_parameter and states
    }
    return {name: value for name, value in found.items() if value != start[name]}


def _shown(finals: Finals, arguments: dict[str, Part]) -> list[Assurance]:
    """What a callee's guards have shown about the caller's values, on each of its ways out."""
    found = []
    for name, final in finals.items():
        if name in arguments and final.is_parameter and final.taints:
            known = [one.harmless_in for one in final.taints if EVERYWHERE not in one.harmless_in]
            facts = frozenset.intersection(*known) if known else frozenset([EVERYWHERE])
            found += [Assurance(arguments[name].value, facts)] if facts else []
    return found


def _record(instance: Value, given: Arguments, fields: tuple[str, ...] = ()) -> Value:
    """An instance of a class whose constructor we cannot see, such as a dataclass."""
    unplaced = (one.value for one in given.positional[len(fields) :])
    rest = [*unplaced, *filter(None, (given.more, given.more_named))]
    placed = [*zip(fields, given.positional, strict=False), *given.named.items()]
    entries: dict[object, Value] = {f".{key}": one.value for key, one in placed}
    return replace(instance, taints=mixed(rest).opaque().taints, entries=entries)
