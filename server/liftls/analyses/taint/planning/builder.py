"""Build the graph of `dependences.py` for a definition."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from liftls.analyses.taint import lookup
from liftls.analyses.taint.domain.facts import SHELL, SQL, XSS
from liftls.analyses.taint.planning.dependences import (
    CAUGHT,
    INPUT,
    LISTING,
    RAISED,
    RELAYED,
    REQUEST,
    RESULT,
    SOURCE,
    STORE,
    WRITTEN,
    Dependences,
    SinkInputs,
    Vertices,
)
from liftls.analyses.taint.sinks import forms
from liftls.analyses.taint.sinks.shapes import shaped_sinks
from liftls.analyses.taint.sources.frameworks import serves
from liftls.analyses.taint.sources.handlers import handler_of, is_input
from liftls.analyses.taint.sources.parameters import dependency_site
from liftls.analyses.taint.sources.requests import outer_request_certainty, request_certainty
from liftls.analyses.taint.stores.reads import stored_reads
from liftls.db.queries import Database, Transient
from liftls.flow.dataflow import bound_names
from liftls.models.library import words
from liftls.models.schema import Sink
from liftls.semantic.calls.graph import call_sites_in
from liftls.semantic.calls.sites import CallSite, LambdaTarget, Via
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, definition, members
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Scope

_NOTHING: Vertices = frozenset()


@Transient
def dependences(db: Database, key: Key) -> Dependences:
    return _Builder(FunctionContext(db, key)).build()


class _Builder:
    def __init__(self, ctx: FunctionContext) -> None:
        self._ctx, self._graph, self._tables = ctx, Dependences(), lookup.tables_for(ctx)
        self._sites = call_sites_in(ctx.db, ctx.key, overrides=True)
        self._self = ctx.receiver.name if ctx.receiver else ""
        self._handler = handler_of(ctx)
        self._seen = self._graph.expressions
        self._shaped, self._stored = shaped_sinks(ctx.db, ctx.key), stored_reads(ctx.db, ctx.key)
        # The variables that hold a request, each with whether that is certain.
        self._requests: dict[str, bool] = {}
        # For each variable, those whose objects may be its own, or may contain it.
        self._aliases: dict[str, set[str]] = defaultdict(set)

    def build(self) -> Dependences:
        ctx, graph = self._ctx, self._graph
        for param in ctx.scope.params:
            if is_input(param, self._handler):
                graph.inputs[param.name].add(SOURCE)
                graph.has_source = True
            elif site := dependency_site(ctx, param):
                graph.inputs[param.name] |= self._project_call(param, [site])
            elif (is_sure := request_certainty(ctx, param)) is not None:
                self._requests[param.name] = is_sure
                if ctx.scope.nested:  # A closure may capture it.
                    graph.inputs[param.name].add(REQUEST)
        definitions = [node for node in ctx.scope.nodes if type(node) is nodes.FunctionDef]
        nested = [(node, key) for node in definitions if ctx.scope.node for key in self._closures(node)]
        for node in ctx.scope.nodes:
            if isinstance(node, nodes.Stmt | nodes.WithItem):
                self._statement(node)
        called = {site.callee for sites in graph.calls.values() for site in sites}
        for node, key in nested:
            graph.inputs[node.name.id].update(graph.captured[key])
            if key not in called:  # It is run by code that we cannot see.
                self._project_call(node, [CallSite(node, key, Via.DEFERRED)])
        for node in ctx.scope.nodes if CAUGHT in graph.inputs else ():
            if type(node) is nodes.Try:
                tried = (call for call in graph.calls if node.body[0].start <= call.start < node.body[-1].end)
                graph.inputs[CAUGHT].update(*(graph.inputs[call] for call in tried))
        self._link_writes()
        graph.bind_all(ctx.db)
        return graph

    def _closures(self, node: nodes.FunctionDef) -> Iterator[Key]:
        ctx = self._ctx
        for _, key in members(ctx.db, Symbol(ctx.key.path, ctx.key.name, node.name.id)):
            inner = definition(ctx.db, key).scope
            if inner.node is node:
                free = (name for name in ctx.scope.bindings if name not in inner.bindings)
                names = [name for name in free if name in inner.uses or inner.captures(name)]
                self._graph.captured[key] = [*names, *sorted(inner.outer_names)]
                yield key

    def _link_writes(self) -> None:
        """What is written into an object shows in its variable, and in all that hold it."""
        graph = self._graph
        pending = [*graph.written, *graph.passed]
        seen = set(pending)
        while pending:
            variable = pending.pop()
            graph.inputs[variable].add(variable + WRITTEN)
            is_field = self._self and variable.startswith(f"{self._self}.") and variable[-1] != "."
            for other in {*self._aliases.get(variable, ()), *([f"{self._self}."] if is_field else ())}:
                graph.inputs[other + WRITTEN].add(variable + WRITTEN)
                if other not in seen:
                    seen.add(other)
                    pending.append(other)

    def _statement(self, node: nodes.Node) -> None:
        graph = self._graph
        match node:
            case nodes.ExprStmt():
                self._inputs(node.value)
                if isinstance(call := node.value, nodes.Call) and call not in graph.calls:
                    self._changes_receiver(call)
            case nodes.Assign(value=nodes.Expr() as value):
                for target in node.targets:
                    self._assign(target, self._inputs(value), [value, *node.targets])
            case nodes.Return(value=nodes.Expr() as value):
                graph.inputs[RESULT] |= (inputs := self._inputs(value))
                if self._handler and self._handler.returns in ("html", "location"):
                    graph.sinks.append(SinkInputs(node, False, inputs, inputs, is_page=True))
            case nodes.If() | nodes.While() | nodes.Assert():
                graph.checks.append(self._inputs(node.test))
            case nodes.AugAssign():
                inputs = self._inputs(node.value) | self._inputs(node.target)
                inputs = self._with_implicit(node, self._splice(node, inputs))
                self._assign(node.target, inputs, [])
                if isinstance(node.target, nodes.Name) and node.target.id in self._aliases:
                    self._write(node.target, inputs)
            case nodes.For():
                self._assign(node.target, self._with_implicit(node, self._inputs(node.iter)), [node.iter])
            case nodes.WithItem():
                inputs = self._with_implicit(node, self._inputs(node.value))
                if node.target:
                    self._assign(node.target, inputs, [node.value])
                    if node in graph.calls:  # `__exit__` sees what the block did to the object.
                        graph.inputs[node] |= (inputs := self._inputs(node.value) | self._inputs(node.target))
                        graph.operands[node.value] = inputs, self._variable(node.value)
            case nodes.Match():
                for name in (name for case in node.cases for name in bound_names(case.pattern)):
                    graph.inputs[name] |= self._inputs(node.subject)
            case nodes.MatchCase(guard=nodes.Expr() as test):
                graph.checks.append(self._inputs(test))
            case nodes.Raise(exception=nodes.Call() as call):
                self._all(nodes.children(node))
                self._raises(node, self._all(arg.value for arg in call.args))
            case nodes.ExceptHandler(name=str(name)):
                graph.inputs[name].add(CAUGHT)
                graph.inputs[CAUGHT].add(RAISED)
            case nodes.Raise() | nodes.Delete():
                self._all(nodes.children(node))

    def _raises(self, node: nodes.Node, message: Vertices) -> None:
        self._graph.inputs[RAISED] |= message
        self._graph.raising.append(node)

    def _assign(self, target: nodes.Expr, inputs: Vertices, same: list[nodes.Expr]) -> None:
        """`same` are the expressions whose objects the target may now share."""
        graph = self._graph
        match target:
            case nodes.Name():
                graph.inputs[target.id] |= inputs
                if shared := {name for other in same for name in self._shared(other)} - {target.id}:
                    self._aliases[target.id] |= shared
                    graph.sharing[target.id] += [call for call in inputs if not isinstance(call, str)]
                if target.id in self._ctx.scope.outer_names:
                    self._write(target, inputs)
            case nodes.Display() | nodes.Starred():
                for part in target.items if isinstance(target, nodes.Display) else (target.value,):
                    self._assign(part, inputs, same)
            case nodes.Attribute() | nodes.Subscript():
                inputs = inputs | self._all(nodes.children(target)[1:])
                self._with_implicit(target, inputs | self._inputs(target.value))
                self._write(target, inputs)
                if name := nodes.dotted(target):
                    graph.inputs[name] |= inputs
                if lookup.may_store_in_sink(self._ctx, target):
                    graph.sinks.append(SinkInputs(target, False, inputs, inputs | self._inputs(target.value)))

    def _shared(self, node: nodes.Expr) -> Iterator[str]:
        if isinstance(node, nodes.IfExp | nodes.BoolOp | nodes.Display | nodes.Await):
            parts = (part for part in nodes.children(node) if isinstance(part, nodes.Expr))
            yield from (name for part in parts for name in self._shared(part))
        elif isinstance(node, nodes.Call):
            if node in self._graph.calls or node.name in words("element-getters"):
                given = (getattr(node.func, "value", None), *(arg.value for arg in node.args))
                yield from (name for part in given if part for name in self._shared(part))
        elif variable := self._variable(node):
            yield variable

    def _variable(self, node: nodes.Expr | None) -> str | None:
        """The variable, or the receiver's field, within whose object an expression's object lies."""
        field, calls = "", list[nodes.Node]()
        while not isinstance(node, nodes.Name):
            if isinstance(node, nodes.Attribute | nodes.Subscript):
                field, node = getattr(node, "name", ""), node.value
            elif isinstance(node, nodes.Call) and isinstance(node.func, nodes.Attribute):
                calls.append(node)
                field, node = "", node.func.value
            else:
                return None
        variable = f"{node.id}.{field}" if node.id == self._self and field else node.id
        if calls:
            self._graph.sharing[variable] += calls
        return variable

    def _write(self, node: nodes.Expr, inputs: Vertices) -> None:
        if variable := self._variable(node):
            self._graph.written.add(variable)
            self._graph.inputs[variable + WRITTEN] |= inputs
        if name := nodes.dotted(node):
            self._graph.inputs[name] |= inputs

    def _changes_receiver(self, call: nodes.Call) -> None:
        if isinstance(call.func, nodes.Attribute):
            self._write(call.func.value, self._splice(call, self._all(arg.value for arg in call.args)))

    def _all(self, parts: Iterable[nodes.Node | None]) -> Vertices:
        found = _NOTHING
        for part in parts:
            if part and (inputs := self._inputs(part)):
                found = found | inputs if found else inputs
        return found

    def _inputs(self, node: nodes.Node) -> Vertices:
        """The vertices that an expression's value is made from."""
        if (found := self._seen.get(node)) is None:
            self._seen[node] = _NOTHING  # In recursive code, a call may be an operand of its own target.
            found = self._seen[node] = self._evaluate(node)
            if node in self._stored:
                found = self._seen[node] = found | {STORE}
            elif shaped := self._shaped.get(node):
                given = self._all(shaped.operands)
                if shaped.rendering and shaped.rendering.implicit:
                    self._graph.has_source, given = True, given | {SOURCE}
                self._graph.sinks.append(
                    SinkInputs(node, shaped.sink.code == SQL, given, given, is_page=shaped.sink.code == XSS)
                )
        return found

    def _evaluate(self, node: nodes.Node) -> Vertices:
        graph = self._graph
        match node:
            case nodes.Name():
                return self._name(node)
            case nodes.Attribute():
                return self._with_implicit(node, self._attribute(node))
            case nodes.Call():
                return self._call(node)
            case nodes.Constant() | nodes.Str(value=str()):
                return _NOTHING
            case nodes.Lambda():
                graph.inputs[node] |= self._inputs(node.body)
                graph.inputs[f"<lambda {node.start}>"].add(node)
                return {node}
            case nodes.Comprehension():
                for loop in node.loops:
                    self._assign(loop.target, self._with_implicit(loop, self._inputs(loop.iter)), [loop.iter])
                    graph.checks += map(self._inputs, loop.tests)
                return self._all((node.key, node.value))
            case nodes.NamedExpr():
                self._assign(node.target, self._inputs(node.value), [node.value])
                return self._inputs(node.target)
            case nodes.IfExp():
                graph.checks.append(self._inputs(node.test))
                return self._all((node.body, node.orelse))
        inputs = self._with_implicit(node, self._all(nodes.children(node)))
        match node:
            case nodes.Compare() | nodes.UnaryOp():
                graph.checks.append(inputs)
                return _NOTHING
            case nodes.Yield():
                graph.inputs[RESULT] |= inputs
            case nodes.Str() | nodes.BinOp() | nodes.Display(items=(nodes.Str(), *_)):
                return self._splice(node, inputs)
        return inputs

    def _splice(self, node: nodes.Node, inputs: Vertices) -> Vertices:
        if not inputs:
            return inputs
        self._graph.splices.add(node)
        self._graph.inputs[node] |= inputs
        return {node}

    def _request(self, node: nodes.Expr) -> bool | None:
        """If an expression is a request: whether that is certain."""
        if isinstance(node, nodes.Name) and node.id in self._requests:
            return self._requests[node.id]
        return outer_request_certainty(self._ctx, node)

    def _whole_request(self, is_sure: bool, otherwise: Vertices) -> Vertices:
        """In a project that serves nothing, what is merely called `request` is some other thing."""
        self._graph.has_source = True
        if is_sure:
            return {REQUEST}
        return {REQUEST, *otherwise} if serves(self._ctx.db, self._ctx.key.path) else otherwise

    def _name(self, node: nodes.Name) -> Vertices:
        name, scope = node.id, self._ctx.scope
        if name == self._self:
            return {name, f"{name}.{WRITTEN}"}
        if (is_sure := self._request(node)) is not None:
            return self._whole_request(is_sure, {name})
        if (
            name not in scope.bindings
            or name in scope.outer_names
            or not scope.node
            or _is_imported(scope, name)
        ):
            self._graph.reads[name] = node
        return self._source(node, {name})

    def _attribute(self, node: nodes.Attribute) -> Vertices:
        is_own = isinstance(node.value, nodes.Name) and node.value.id == self._self
        inputs = {self._self} if is_own else self._inputs(node.value)
        if (is_sure := self._request(node.value)) is not None:
            inputs = inputs - {REQUEST}
            return (
                inputs | {SOURCE}
                if node.name in words("request-data" if is_sure else "request-marks")
                else inputs
            )
        if (is_sure := self._request(node)) is not None:
            return self._whole_request(is_sure, inputs)
        if name := nodes.dotted(node):
            self._graph.reads[name] = node
            inputs = inputs | {name}
        return self._source(node, inputs)

    def _source(self, node: nodes.Name | nodes.Attribute, inputs: Vertices) -> Vertices:
        if not (source := lookup.possible_source(self._ctx, self._tables, node)):
            return inputs
        self._graph.has_source = True
        vertex = LISTING if source.only == (XSS,) else STORE if source.is_nearby else SOURCE
        return inputs | {vertex if source.remote else INPUT}

    def _call(self, node: nodes.Call) -> Vertices:
        graph, sites = self._graph, self._sites.get(node, ())
        inputs = self._all((node.func, *(arg.value for arg in node.args)))
        if isinstance(node.func, nodes.Name):
            if node.name in ("locals", "vars") and not node.args:
                return set(self._ctx.scope.bindings)
            if node.name == "super" and self._self:
                return self._name(nodes.Name(node.start, node.end, self._self))
        if node.name.startswith("partial") or (isinstance(node.func, nodes.Name) and not sites):
            graph.relayed += [arg.value for arg in node.args]
            graph.inputs[RELAYED] |= inputs
        for home in {actual.home for site in sites for actual in site.actuals if actual.home}:
            graph.reads[name := lookup.relayed_name(home)] = home
            inputs = inputs | {name}
        names = [(lookup.with_receiver(site), lookup.library_name(self._tables, site)) for site in sites]
        own = [site for site, name in names if not name]
        if all(map(lookup.is_handed, sites)) or lookup.are_stubs(self._ctx.db, self._tables, own):
            names.append((lookup.as_written(node), lookup.UNRESOLVED))
        is_harmless = not own
        for site, name in names:
            if name:
                is_harmless &= self._library_call(site, name, inputs)
        if own:
            return self._project_call(node, own, inputs)
        if is_harmless:
            graph.checks.append(inputs)
            return _NOTHING
        if node.name in (
            "match",
            "fullmatch",
            "search",
            "ip_address",
            "is_relative_to",
        ) or node.name in words("harmless-tests"):
            graph.checks.append(inputs)
        if node.name in words("mutators"):
            self._changes_receiver(node)
        return self._splice(node, inputs) if node.name in words("splicing-calls") else inputs

    def _library_call(self, site: CallSite, name: str, inputs: Vertices) -> bool:
        """Note its sinks and options, and tell whether its result is always harmless."""
        tables, method = self._tables, lookup.method_name(site) if site.receiver else ""
        for sink in lookup.possible_sinks(self._ctx, tables, site, name):
            interpreted = self._interpreted(site, sink, inputs)
            is_evident = not sink.ambiguous or forms.may_show_itself(self._ctx, site, sink)
            self._graph.sinks.append(
                SinkInputs(
                    site.node,
                    sink.code in (SQL, SHELL),
                    interpreted,
                    inputs,
                    is_evident,
                    sink.any_input,
                    sink.code == XSS,
                )
            )
        if misuses := lookup.possible_misuses(self._ctx, tables, site, name):
            self._graph.options |= {*inputs, site.node}
        sanitiser = (
            None if misuses or name in tables.propagators.by_name else tables.sanitisers.get(name, method)
        )
        if name in words("echoing-calls"):
            self._raises(site.node, inputs)
        is_sent = (
            sanitiser and sanitiser.renders and type(self._ctx.scope.parents.get(site.node)) is nodes.Return
        )
        return sanitiser is not None and (sanitiser.is_total or bool(is_sent))

    def _interpreted(self, site: CallSite, sink: Sink, everything: Vertices) -> Vertices:
        if sink.form in ("receiver", "all", "varargs") or any(arg.star or arg.home for arg in site.actuals):
            return everything
        positional = [actual for actual in site.actuals if not actual.keyword]
        chosen = [actual for at, actual in enumerate(positional) if at in sink.at]
        chosen += [actual for actual in site.actuals if actual.keyword in sink.keywords]
        return self._all(actual.value for actual in chosen)

    def _with_implicit(self, node: nodes.Node, inputs: Vertices) -> Vertices:
        sites = [site for site in self._sites.get(node, ()) if not site.library_name]
        return self._project_call(node, sites, inputs) if sites else inputs

    def _project_call(self, node: nodes.Node, sites: list[CallSite], inputs: Vertices = _NOTHING) -> Vertices:
        graph, calls, objects = self._graph, [], set()
        graph.inputs[node] |= inputs
        for site in sites:
            given = (site.receiver, *(actual.value for actual in site.actuals if not actual.home))
            for operand in filter(None, given):
                graph.operands[operand] = found = self._inputs(operand), self._variable(operand)
                graph.inputs[node] |= found[0]
                objects.add(found[1])
            if isinstance(site.target, LambdaTarget) and site.target.key == self._ctx.key:
                for param in site.target.node.params:
                    graph.inputs[param.name] |= graph.inputs[node]
                graph.inputs[node].add(site.target.node)
            else:
                calls.append(site)
                captured = graph.captured.get(lookup.definition_of(site), ())
                graph.inputs[node].update(captured)
                objects.update(captured)
        if calls:
            graph.calls[node] = calls
            for variable in filter(None, objects):
                graph.passed[variable].append(node)
        return {node}


def _is_imported(scope: Scope, name: str) -> bool:
    return type(scope.bindings[name][0].node) is nodes.Alias
