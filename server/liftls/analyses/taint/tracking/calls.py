"""Run each target of a call: a function of the project by its summary, and a library's by its models."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce

from liftls.analyses.taint import lookup
from liftls.analyses.taint.domain import aliases, containers, markup
from liftls.analyses.taint.domain.arguments import Arguments
from liftls.analyses.taint.domain.facts import HANDLED, SQL, TEMPLATE, UNSURE
from liftls.analyses.taint.domain.guarded import Guard, common, sanitised
from liftls.analyses.taint.domain.splicing import Part
from liftls.analyses.taint.domain.taints import Origin, Step, Visit
from liftls.analyses.taint.domain.values import CLEAN, DICT, Identity, Value, Variables, join, mixed
from liftls.analyses.taint.planning.dependences import MOST_TARGETS, RAISED
from liftls.analyses.taint.planning.plans import Followed, Plan
from liftls.analyses.taint.shell import quoting
from liftls.analyses.taint.shell.platforms import is_on_windows
from liftls.analyses.taint.sinks import forms
from liftls.analyses.taint.sinks.hits import SinkHits, SinkUse, plain_value
from liftls.analyses.taint.sources.declarations import declared_fields, word_of
from liftls.analyses.taint.sources.frameworks import modelled_name
from liftls.analyses.taint.sources.parameters import content_of
from liftls.analyses.taint.templates import inline
from liftls.analyses.taint.tracking import library_calls
from liftls.analyses.taint.tracking.exceptions import IN_FLIGHT, caught_by, escaping, in_flight, raised_by
from liftls.analyses.taint.tracking.guards import Guards
from liftls.analyses.taint.tracking.loops import after_loop
from liftls.analyses.taint.tracking.summaries import Application, Checks, Summary, bound
from liftls.analyses.taint.tracking.walker import Walker
from liftls.flow.dataflow import bound_names
from liftls.models.library import words
from liftls.models.schema import Misuse
from liftls.plain import replace
from liftls.semantic import symbols
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.calls.signatures import parameters_of, signature_of
from liftls.semantic.calls.sites import Actual, CallSite, LambdaTarget, Via
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import headings
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

Target = Callable[[Variables], Value]

_NEW = "?new"
_EXITS = ("__exit__", "__aexit__")


class Caller(Walker):
    def __init__(self, ctx: FunctionContext, plan: Plan, summary_of: Callable[[Visit], Summary]) -> None:
        super().__init__(ctx)
        self.plan, self.summary_of, self.tables = plan, summary_of, lookup.tables_for(ctx)
        seen = self.seen  # A reference to `self` would leave each tracker to the garbage collector.
        self.guards = Guards(ctx, lambda node: seen.get(node, CLEAN))
        self.hits = SinkHits(ctx)
        self.misuses: dict[nodes.Node, Misuse] = {}
        self._sites = call_sites_in(ctx.db, ctx.key, overrides=True)
        self._running: set[nodes.Lambda] = set()
        # The exceptions that leave the definition.
        self.escaped = Value(kind=DICT)

    def skip(self, node: nodes.For | nodes.MatchCase | nodes.ExceptHandler, state: Variables) -> Variables:
        return after_loop(node, self.guards, self.seen, state) if isinstance(node, nodes.For) else state

    def raised(self, node: nodes.Raise, state: Variables) -> None:
        if self.plan.follows_exceptions and (raised := raised_by(self.ctx, node, self.seen)):
            self._raise(node, raised, state)

    def _raise(self, node: nodes.Node, raised: Value, state: Variables) -> None:
        state[IN_FLIGHT] = join(state.get(IN_FLIGHT, raised), raised)
        self.escaped = join(self.escaped, escaping(self.ctx, node, raised))

    def caught(self, handler: nodes.ExceptHandler, state: Variables) -> Value:
        if IN_FLIGHT not in state:
            return CLEAN
        step = Step(handler.type or handler, "the handler of {} gets it in the exception")
        message = mixed(caught_by(self.ctx, handler, state[IN_FLIGHT]).values())
        return Value(message.changing(lambda taint: taint.after(step)).taints)

    def step(self, node: nodes.Node, state: Variables) -> Variables:
        if node not in self.plan.skipped:
            return super().step(node, state)
        names = [name for target in getattr(node, "targets", ()) for name in bound_names(target)]
        return state | dict.fromkeys(names, CLEAN) if names else state

    def call(self, node: nodes.Call, state: Variables) -> Value:
        func = self.value(node.func, state)
        for arg in node.args:
            self.value(arg.value, state)
        self.guards.outcomes.pop(node, None)
        sites, followed = self._sites.get(node, ()), self.plan.calls.get(node, ())
        handed = list(filter(lookup.is_handed, sites))
        result = self._called(node, func, [site for site in sites if site not in handed], followed, state)
        results = [target(state) for target in self._targets(handed, followed, CLEAN)]
        if not results or (followed and any(own.site not in handed for own in followed)):
            return result
        if node.name in words("mapping-calls"):
            is_ordered = any(site.library_name in self.tables.sanitisers.by_name for site in handed)
            return result if is_ordered and node.name == "map" else containers.elements(mixed(results))
        return reduce(join, results) if node.name in words("running-calls") else result

    def _called(
        self,
        node: nodes.Call,
        func: Value,
        sites: list[CallSite],
        followed: Sequence[Followed],
        state: Variables,
    ) -> Value:
        """The result of a call, without the callbacks that it is given."""
        db, kind = self.ctx.db, func.kind
        known = not self.tables.names.isdisjoint(lookup.spellings(self.tables, kind))
        own = [site for site in sites if not lookup.library_name(self.tables, site)]
        if kind and not known and symbols.is_class(db, kind) and not any(map(lookup.constructs, own)):
            return self._record(lookup.as_written(node), kind, state)
        # One method of several classes, or one function, is called just as it is written.
        is_one = len(sites) == 1 or all(lookup.method_name(site) == node.name for site in sites)
        is_plain = not own and is_one and all(map(lookup.is_as_written, sites))
        if is_plain or lookup.are_stubs(db, self.tables, own):
            names = [*lookup.spellings(self.tables, kind), *(site.library_name for site in sites)]
            names = [modelled_name(self.ctx, name) for name in names]
            name = next((name for name in names if name in self.tables.names), names[0] if names else "")
            if name not in self.tables.names and lookup.is_client_call(self.ctx, node):
                name = f"aiohttp.ClientSession().{node.name}"
            return self._library(lookup.as_written(node), name, func, False, state)
        # A decorator's wrapper is taken to give what the function does.
        wrappers = [site for site in sites if site.via & Via.WRAPPER]
        if len(wrappers) < len(sites):
            for target in self._targets(wrappers, followed, func):
                target(dict(state))
            sites = [site for site in sites if site not in wrappers]
        return self._one_of(node, self._targets(sites, followed, func), state)

    def _targets(self, sites: Sequence[CallSite], followed: Sequence[Followed], func: Value) -> list[Target]:
        found: list[Target] = []
        for site in sites:
            if name := lookup.library_name(self.tables, site):
                found.append(partial(self._library, lookup.with_receiver(site), name, CLEAN, True))
            elif isinstance(site.target, LambdaTarget) and site.target.key == self.ctx.key:
                found.append(partial(self._lambda, site, site.target.node))
        chosen = [own for own in followed if own.site in sites]
        steps = [own for own in chosen if lookup.constructs(own.site)]
        for cls in dict.fromkeys(own.site.cls for own in steps):
            found.append(partial(self._construct, [own for own in steps if own.site.cls == cls]))
        return found + [partial(self._project, own, func) for own in chosen if own not in steps]

    def _one_of(self, node: nodes.Node, targets: Sequence[Target], state: Variables) -> Value:
        """Join the results, the effects and the guards of the targets, of which one runs."""
        if len(targets) < 2:
            return targets[0](state) if targets else CLEAN
        results, states, outcomes = [], [], []
        for target in targets:
            states.append(after := dict(state))
            results.append(target(after))
            outcomes.append(self.guards.outcomes.pop(node, ([], [])))
        self.guards.outcomes[node] = common([no for no, _ in outcomes]), common([yes for _, yes in outcomes])
        state.update(reduce(self.join, states))
        return reduce(join, results)

    def run_implicit(self, node: nodes.Node, state: Variables, stored: Value | None = None) -> Value | None:
        found = [own for own in self.plan.calls.get(node, ()) if _stores(own.site) == (stored is not None)]
        found = [own for own in found if lookup.method_name(own.site) not in _EXITS]
        targets = [partial(self._project, own, CLEAN, stored=stored) for own in found]
        return self._one_of(node, targets, state) if targets else None

    def implicit(self, owner: nodes.Node, state: Variables) -> Variables:
        exits = [own for own in self.plan.calls.get(owner, ()) if lookup.method_name(own.site) in _EXITS]
        if exits and isinstance(owner, nodes.WithItem):
            self.seen[owner.value], state = state.get(f"?{owner.start}", CLEAN), dict(state)
            self._one_of(owner, [partial(self._project, own, CLEAN) for own in exits], state)
        return state

    def define(self, node: nodes.FunctionDef, state: Variables) -> None:
        for own in self.plan.calls.get(node, ()):
            self._project(own, CLEAN, state)
        if self.ctx.scope.node:  # The function carries what it captures.
            inner = next(scope for scope in self.ctx.scope.nested if scope.node is node)
            names = (name for name in inner.uses if name in state and name not in inner.bindings)
            state[node.name.id] = mixed(state[name] for name in names).opaque()

    def _part(self, node: nodes.Expr, state: Variables) -> Part:
        if node not in self.seen:
            self.seen[node] = CLEAN  # In recursive code, a call may be an operand of its own target.
            self.value(node, state)
        return Part(self.seen[node], node)

    def _arguments(self, site: CallSite, state: Variables) -> Arguments:
        given = Arguments(self._part(site.receiver, state).value if site.receiver else CLEAN)
        for actual in site.actuals:
            if actual.value and not actual.home:
                part = self._part(actual.value, state)
            else:
                part = Part(self._relayed(site, actual, state))
            given.add(
                Part(part.value.any_element(False)) if actual.is_item else part, actual.keyword, actual.star
            )
        return given

    def _relayed(self, site: CallSite, actual: Actual, state: Variables) -> Value:
        """An argument that another definition passes, in terms of what this call has passed to that."""
        if not actual.value or not actual.home:
            return CLEAN
        for visit, _ in self.plan.reads.get(lookup.relayed_name(actual.home), ()):
            if inner := self.summary_of(visit).stores.get(lookup.argument_name(actual.value)):
                outer = [other for other in self._sites[site.node] if other.callee == actual.home]
                if outer and not any(other.home for other in outer[0].actuals):
                    return Application(site.node, visit, self._bound(outer[0], state), lambda _: CLEAN).value(
                        inner
                    )
                passed = Part(self._unknown(site.node) if site.through else CLEAN)
                everything = {taint.name: passed for taint in inner.everything()}
                return Application(site.node, visit, everything, lambda _: CLEAN).value(inner)
        return plain_value(FunctionContext(self.ctx.db, actual.home), actual.value)

    def _unknown(self, node: nodes.Node) -> Value:
        """The result of a call that is not followed."""
        parts = [
            getattr(part, "value", None) if type(part) is nodes.Arg else part for part in nodes.children(node)
        ]
        if isinstance(node, nodes.Call) and isinstance(node.func, nodes.Attribute):
            parts[0] = node.func.value
        return mixed(self.seen[part] for part in parts if part in self.seen).guessed()

    def _bound(
        self, site: CallSite, state: Variables, instance: Value = CLEAN, stored: Value | None = None
    ) -> dict[str, Part]:
        if stored is not None:  # The call graph has no expression for a value that is unpacked or computed.
            site = site._replace(actuals=site.actuals[: isinstance(site.node, nodes.Subscript)])
        given, target = self._arguments(site, state), site.target
        given.positional += [] if stored is None else [Part(stored)]
        receiver = Part(given.receiver, site.receiver) if site.receiver else Part(instance)
        if isinstance(target, LambdaTarget):
            formals = parameters_of(target.node.params)
        else:
            formals = signature_of(self.ctx.db, lookup.definition_of(site)).parameters
        return bound(formals, receiver if site.is_bound else None, given)

    def _lambda(self, site: CallSite, node: nodes.Lambda, state: Variables) -> Value:
        if node in self._running:
            return self._unknown(site.node)
        arguments = self._bound(site, state)
        inside = state | {param.name: self._default(param, state) for param in node.params}
        inside |= {name: part.value for name, part in arguments.items()}
        self._running.add(node)
        result = self.value(node.body, inside)
        self._running.remove(node)
        self.guards.outcomes[site.node] = (
            list(self.guards.guards(node.body, False)),
            list(self.guards.guards(node.body, True)),
        )
        own = {param.name for param in node.params}
        state.update((name, value) for name, value in inside.items() if name not in own)
        return result

    def _default(self, param: nodes.Param, state: Variables) -> Value:
        return self.value(param.default, state) if param.default else CLEAN

    def _record(self, site: CallSite, cls: Ref, state: Variables) -> Value:
        """An instance of a class whose constructor we cannot see, such as a dataclass."""
        given, fields = self._arguments(site, state), declared_fields(self.ctx.db, cls)
        unplaced = [part.value for part in given.positional[len(fields) :]]
        rest = mixed((*unplaced, *filter(None, (given.more, given.more_named)))).opaque()
        placed = [*zip(fields, given.positional, strict=False), *given.named.items()]
        known: dict[object, Value] = {f".{key}": part.value for key, part in placed}
        return Value(rest.taints, kind=Ref(cls.name + CALL, cls.path), entries=known)

    def _construct(self, steps: list[Followed], state: Variables) -> Value:
        """Run a class's `__new__`, `__init__` and `__post_init__`, as far as it has them."""
        node, cls = steps[0].site.node, steps[0].site.cls
        assert cls
        written = lookup.as_written(node) if isinstance(node, nodes.Call) else steps[0].site
        instance, kind = CLEAN, Ref(cls.name + CALL, cls.path)
        if all(lookup.method_name(own.site) != "__init__" for own in steps):
            instance = self._record(written, cls, state)
        for own in steps:
            arguments = self._bound(own.site, state, replace(instance, kind=kind))
            self._pass_to_sinks(own, arguments, CLEAN, state)
            if own.values and arguments and lookup.method_name(own.site) != "__new__":
                receiver = lookup.parameter_names(self.ctx.db, own.site)[0]
                state[_NEW] = instance  # So that what a method checks of it is known afterwards.
                _, finals = self._apply(own.values, own.site, arguments, CLEAN, state)
                instance = finals.get(receiver, state.pop(_NEW))
        instance = self._record(written, cls, state) if instance is CLEAN else instance
        is_markup = instance.weight > 1 and markup.renders_itself(self.ctx.db, cls)
        return replace(instance.cleaned([HANDLED]) if is_markup else instance, kind=kind)

    def _project(self, own: Followed, func: Value, state: Variables, stored: Value | None = None) -> Value:
        if isinstance(call := own.site.node, nodes.Call):
            shown = [*self.guards.verdict(call), *(() if own.values else self.guards.not_raised(call))]
            state.update(reduce(sanitised, shown, state))
        if not (own.values or own.sinks or own.raises):
            return self._unknown(own.site.node)
        arguments = self._bound(own.site, state, stored=stored)
        if own.raises and (raised := self.summary_of(own.raises).stores.get(RAISED)):
            applied = self._application(own.raises, own.site, arguments, func, state)
            self._raise(own.site.node, applied.value(raised), state)
        self._pass_to_sinks(own, arguments, func, state)
        result = self._apply(own.values, own.site, arguments, func, state)[0] if own.values else None
        return result or self._unknown(own.site.node)

    def _application(
        self, visit: Visit, site: CallSite, arguments: dict[str, Part], func: Value, state: Variables
    ) -> Application:
        def captured(name: str) -> Value | None:
            ctx = self.ctx
            binder = symbols.binder_of(ctx.db, FunctionContext(ctx.db, visit.key).definition, name)
            if binder and binder.key == ctx.key:
                return state.get(f"?{name}", CLEAN)
            # A closure that was made elsewhere carries what it has captured.
            return (
                None if binder and binder == symbols.binder_of(ctx.db, ctx.definition, name) else func.flat()
            )

        return Application(site.node, visit, arguments, captured)

    def _pass_to_sinks(
        self, own: Followed, arguments: dict[str, Part], func: Value, state: Variables
    ) -> None:
        site, visit = own.site, own.sinks
        if not visit or not (
            any(part.value.weight > 1 for part in arguments.values()) or self._captures(own)
        ):
            return
        applied = self._application(visit, site, arguments, func, state)
        is_indirect = site.via != Via.DIRECT or len(self.plan.calls[site.node]) > 1
        at_sink = cache(applied.at_sink)
        is_vague = len(self.plan.calls[site.node]) > MOST_TARGETS or type(site.node) is nodes.FunctionDef
        doubt = [UNSURE] if is_vague else []
        for inner in self.summary_of(visit).hits:
            if (conditions := applied.conditions(inner.conditions)) is not None:
                via = visit, inner
                use = SinkUse(
                    site.node, inner.sink, inner.form, inner.is_certain, conditions, via, is_indirect
                )
                self.hits.add(use, at_sink(inner.taint).cleaned(doubt))

    def _captures(self, own: Followed) -> bool:
        heading = own.site.callee and headings(self.ctx.db, own.site.callee)
        return not heading or heading.enclosing is not None

    def _apply(
        self, visit: Visit, site: CallSite, arguments: dict[str, Part], func: Value, state: Variables
    ) -> tuple[Value | None, dict[str, Value]]:
        """Apply a callee's effects. It gives the result, and what has become of the arguments."""
        summary, applied = self.summary_of(visit), self._application(visit, site, arguments, func, state)
        result = summary.result and applied.value(summary.result)
        finals = {name: applied.value(final) for name, final in summary.finals.items() if name in arguments}
        if_false, if_true, always = (_guards(checks, arguments) for checks in summary.checks)
        self.guards.outcomes[site.node] = if_false, if_true
        for name, final in finals.items():
            if node := arguments[name].node:
                self.mutate(node, final, state)
                for key in summary.finals[name].entries:
                    if _holds_itself(summary.finals[name].entries[key], name, key):
                        objects = self._objects_at(arguments[name], final, (key,))
                        self.write_aliases(CLEAN, replace(final.at(key), objects=objects), state)
        for name, stored in summary.stores.items() if self._encloses(visit.key) else ():
            state[name] = join(state.get(name, CLEAN), applied.value(stored))
        if not site.via & Via.DEFERRED:
            state.update(reduce(sanitised, always, state))
        if result and result.constant is UNKNOWN:
            known = (
                (arguments.get(str(name)), finals.get(str(name)), path) for name, *path in summary.aliases
            )
            shared = (
                self._objects_at(part, final or part.value, path) for part, final, path in known if part
            )
            if (objects := frozenset[Identity]().union(*shared)) != result.objects:
                result = replace(result, objects=objects)
        return result, finals

    def _encloses(self, callee: Key) -> bool:
        return callee.path == self.ctx.key.path and callee.name.rpartition(".")[0] == self.ctx.key.name

    def _objects_at(self, part: Part, value: Value, path: Sequence[object]) -> frozenset[Identity]:
        objects = self.objects_of(part.node) if part.node else part.value.objects
        for key in path:
            value = value.at(key)
            objects = value.objects or aliases.parts_of(objects, key)
        return objects

    def _library(self, site: CallSite, name: str, func: Value, is_indirect: bool, state: Variables) -> Value:
        node, known, given = site.node, self.tables, self._arguments(site, state)
        if not isinstance(node, nodes.Call):
            return CLEAN
        method = lookup.method_name(site) if site.receiver else ""
        if _is_read(node, func):
            self._sink(node, name, method, given, is_indirect)
            is_number = nodes.dotted(node.argument(None, "type")) in ("int", "float")
            read = func.changing(lambda taint: replace(taint, name=self.ctx.text(node), path=()))
            return CLEAN if is_number else replace(read, kind=None)
        if self.plan.follows_exceptions and name in words("echoing-calls"):
            self._raise(node, in_flight(Ref("builtins.ValueError"), given.value(0)), state)
        if name == "builtins.super":
            receiver = self.ctx.receiver
            return replace(state.get(receiver.name, CLEAN) if receiver else CLEAN, kind=None)
        if name in ("builtins.locals", "builtins.vars") and not node.args:
            return Value(
                kind=DICT, entries={key: value for key, value in state.items() if key.isidentifier()}
            )
        if misuses := known.misuses.all(name, method):
            misuses = self._with_defaults(node, given, state).meeting(misuses)
        if misuses := [misuse for misuse in misuses if len(site.actuals) >= misuse.least_arguments]:
            self.misuses[node] = misuses[0]
        outcome = library_calls.outcome(known, node, name, method, func, given)
        if sunk := self._sink(node, name, method, given, is_indirect):
            outcome = library_calls.Outcome(sunk, outcome.receiver)
        result = outcome.result
        is_quoting = (sanitiser := known.sanitisers.get(name)) and sanitiser.quotes
        if is_quoting and result.taints and is_on_windows(self.ctx, node):
            result = result.cleaned([quoting.QUOTED_ON_WINDOWS])
        if any(misuse.passes for misuse in misuses):
            result = given.value(0).flat()
        marks = given.meeting(known.marks.all(name, method))
        if site.receiver and (outcome.receiver or any(mark.on_receiver for mark in marks)):
            changed = outcome.receiver or given.receiver
            self.mutate(
                site.receiver, replace(changed, marks=changed.marks | {mark.name for mark in marks}), state
            )
        for guard in (*library_calls.validated(known, node, name, given), *self.guards.not_raised(node)):
            state.update(sanitised(state, guard))
            result = (
                result.cleaned(guard.facts) if guard.is_wide and name.startswith("ipaddress.") else result
            )
        kind = result.kind or (Ref(name + CALL) if name and not outcome.is_element else None)
        if kind == result.kind and not marks:
            return result
        return replace(
            result, kind=kind, marks=result.marks | {mark.name for mark in marks if not mark.on_receiver}
        )

    def _with_defaults(self, node: nodes.Call, given: Arguments, state: Variables) -> Arguments:
        """A call's arguments, with the options that an unpacked parameter has by default."""
        unpacked = [nodes.dotted(arg.value) for arg in node.args if arg.star == "**"]
        defaults = (param.default for param in self.ctx.scope.params if param.name in unpacked)
        found = [self.value(default, state) for default in defaults if isinstance(default, nodes.Dict)]
        return replace(
            given,
            named={key: Part(entry) for value in found for key, entry in value.entries.items()} | given.named,
        )

    def _sink(
        self, node: nodes.Call, name: str, method: str, given: Arguments, is_indirect: bool
    ) -> Value | None:
        """Note what reaches a sink. It gives the call's result, unless that is as for any other call."""
        is_sink, passes, page = False, False, None
        if word_of(self.ctx.scope.parents.get(node)) in (
            "striptags",
            "unescape",
        ):  # It is no markup for long.
            return None
        for sink in self.tables.sinks.all(name, method):
            if given.conditions(sink) is None or (
                sink.receivers and not re.search(sink.receivers, self.ctx.text(node.func).rpartition(".")[0])
            ):
                continue
            is_certain = forms.is_plainly(self.ctx, node, sink, name, given)
            for form, value, conditions in forms.given_to(sink, given):
                self.hits.add(SinkUse(node, sink, form, is_certain, conditions, None, is_indirect), value)
            if sink.compiles:
                page = (
                    given.value(0, *sink.keywords)
                    .flat()
                    .changing(lambda taint: None if taint.origin is Origin.REMOTE else taint)
                )
            if sink.reads:
                page = content_of(
                    given.receiver if sink.form == "receiver" else given.value(0, *sink.keywords)
                )
            is_sink, passes = is_sink or is_certain or sink.code == SQL, passes or sink.passes
            if sink.code == TEMPLATE:
                page = Value(text=given.value(0, *sink.keywords).text)
                page = page if sink.escapes is None else inline.rendered(page.text, given, sink.escapes, node)
        return page or (CLEAN if is_sink and not passes else None)


def _stores(site: CallSite) -> bool:
    return site.callee is not None and (
        site.callee.variant.startswith("setter") or lookup.method_name(site) in ("__setitem__", "__setattr__")
    )


def _holds_itself(entry: Value, name: str, key: object) -> bool:
    """Whether a parameter's entry is still the object that it was, so that the callee wrote into that."""
    return any(taint.exact and (taint.name, taint.path) == (name, (key,)) for taint in entry.taints)


def _is_read(node: nodes.Call, func: Value) -> bool:
    """Whether a call only fetches a source, as `input()` and `request.get_json()` do."""
    taint = func.taints[0] if func.taints else None
    if not (taint and taint.steps) or taint.origin in (Origin.OUTER, Origin.STORED):
        return False
    return taint.steps[0].node is node or taint.steps[0].node is node.func


def _guards(checks: Checks, arguments: dict[str, Part]) -> list[Guard]:
    known = ((arguments.get(str(name)), path, facts) for (name, *path), facts in checks.items())
    return [Guard(reduce(Value.at, path, part.value), facts) for part, path, facts in known if part]
