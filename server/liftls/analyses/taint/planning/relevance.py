"""Cheap facts about variables across the call graph, which keep taint tracking between sources and sinks.

Each is a closure over the graphs of `dependences.py`. They know nothing of guards, options or the order of
statements, so a "yes" only means that tracking is worthwhile, while a "no" is final.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from operator import or_
from typing import TypeVar

from liftls.analyses.taint import lookup
from liftls.analyses.taint.planning.builder import dependences
from liftls.analyses.taint.planning.dependences import (
    INPUT,
    LISTING,
    MOST_TARGETS,
    RAISED,
    REQUEST,
    RESULT,
    SOURCE,
    STORE,
    WRITTEN,
    Argument,
    Dependences,
    Variable,
    Vertex,
    Vertices,
)
from liftls.analyses.taint.planning.storage import writers
from liftls.db.queries import Database, Query, Stored
from liftls.flow.fixpoint import Fixpoint
from liftls.semantic import symbols
from liftls.semantic.calls.graph import calls_to
from liftls.semantic.calls.sites import CallSite
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context
from liftls.syntax import nodes
from liftls.syntax.facts import Key

T = TypeVar("T", int, frozenset[Key])

# What `reaches_sink` gives: any sink, and one that runs SQL or a command.
ANY_SINK, TEXT_SINK = 1, 2
# What `holds_source` gives: a client's data, the input of the program's user, stored data, and files' names.
REMOTE, LOCAL, STORED, NAMES = 1, 2, 4, 8
_SOURCES: dict[Vertex, int] = {SOURCE: REMOTE, REQUEST: REMOTE, INPUT: LOCAL, STORE: STORED, LISTING: NAMES}
_MOST_FORKS = 8
_TOO_MANY = frozenset([Key("", "")])


def _closure(
    name: str,
    step: Callable[[Database, Variable], tuple[T, Iterable[Variable]]],
    bottom: T,
    join: Callable[[T, T], T] = or_,
) -> Query[Variable, T]:
    """The union of what `step` finds at a variable and at all that it leads to."""

    def take_step(db: Database, variable: Variable) -> tuple[T, tuple[Variable, ...]]:
        found, onward = step(db, variable)
        return found, tuple(sorted(set(onward) - {variable}))

    steps = Stored(take_step, f"{name}.edges")

    def transfer(db: Database, variable: Variable, summary_of: Callable[[Variable], T]) -> T:
        found, onward = steps(db, variable)
        return reduce(join, map(summary_of, onward), found)

    return Fixpoint[Variable, T, T](
        name,
        successors=lambda db, variable: steps(db, variable)[1],
        transfer=transfer,
        summarise=lambda found: found,
        bottom=bottom,
        join=join,
    ).summary


def _reachable(starts: Iterable[Vertex], onward: Callable[[Vertex], Iterable[Vertex]]) -> set[Vertex]:
    seen = set(starts)
    pending = list(seen)
    while pending:
        for vertex in onward(pending.pop()):
            if vertex not in seen:
                seen.add(vertex)
                pending.append(vertex)
    return seen


def inputs_of(graph: Dependences, starts: Iterable[Vertex]) -> set[Vertex]:
    """All that flows into some vertices, but for what callees write into their arguments."""
    return _reachable(starts, lambda vertex: graph.inputs.get(vertex, ()))


def outputs_of(graph: Dependences, starts: Iterable[Vertex]) -> set[Vertex]:
    outputs = graph.outputs
    return _reachable(starts, lambda vertex: outputs.get(vertex, ()))


def _plainly(
    graph: Dependences, starts: Iterable[Vertex], edges: Mapping[Vertex, Iterable[Vertex]]
) -> set[Vertex]:
    """What some vertices lead to, up to the first call of the project's code on each way."""
    return _reachable(starts, lambda vertex: () if vertex in graph.calls else edges.get(vertex, ()))


def _written_by(db: Database, graph: Dependences, call: nodes.Node) -> Iterator[Argument]:
    for site in graph.summarised(call):
        for argument in graph.arguments(db, site):
            if argument.variable and is_changed(db, argument.parameter):
                yield argument


def upstream(
    db: Database, graph: Dependences, starts: Iterable[Vertex], among: Vertices | None = None
) -> tuple[set[Vertex], set[nodes.Node]]:
    """All that flows into some vertices; and the calls, `among` some, that write into one of those."""
    writing: set[nodes.Node] = set()

    def onward(vertex: Vertex) -> Iterator[Vertex]:
        yield from graph.inputs.get(vertex, ())
        variable = vertex[:-1] if isinstance(vertex, str) and vertex[-1] == WRITTEN else ""
        for call in graph.passed.get(variable, ()):
            is_open = call not in writing and (among is None or call in among)
            if is_open and any(argument.variable == variable for argument in _written_by(db, graph, call)):
                writing.add(call)
                yield from graph.inputs[call]

    return _reachable(starts, onward), writing


def downstream(db: Database, graph: Dependences, starts: Iterable[Vertex]) -> set[Vertex]:
    """All that some vertices flow into, also by a callee that stores one argument in another."""
    outputs = graph.outputs

    def onward(vertex: Vertex) -> Iterator[Vertex]:
        yield from outputs.get(vertex, ())
        if not isinstance(vertex, str) and vertex in graph.calls:
            yield from (f"{argument.variable}{WRITTEN}" for argument in _written_by(db, graph, vertex))

    return _reachable(starts, onward)


def given(db: Database, graph: Dependences, carried: Vertices) -> Iterator[Variable]:
    """The parameters of callees that get one of some vertices."""
    for call, sites in graph.calls.items():
        for site in sites if not graph.inputs[call].isdisjoint(carried) else ():
            yield from (
                arg.parameter for arg in graph.arguments(db, site) if not arg.inputs.isdisjoint(carried)
            )


def _changes(db: Database, parameter: Variable) -> tuple[int, Iterable[Variable]]:
    graph, name = dependences(db, parameter.key), parameter.name
    writes = _reachable(
        (name + WRITTEN, f"{name}.{WRITTEN}"),
        lambda vertex: (other for other in graph.inputs.get(vertex, ()) if _is_write(other)),
    )
    variables = {str(vertex)[:-1] for vertex in writes}
    if not variables.isdisjoint(graph.written):
        return True, ()
    sites = (
        site for name in variables for call in graph.passed.get(name, ()) for site in graph.summarised(call)
    )
    return False, [
        argument.parameter
        for site in sites
        for argument in graph.arguments(db, site)
        if argument.variable in variables
    ]


def _is_write(vertex: Vertex) -> bool:
    return isinstance(vertex, str) and vertex[-1] == WRITTEN


def _checks(db: Database, parameter: Variable) -> tuple[int, Iterable[Variable]]:
    graph = dependences(db, parameter.key)
    # What a callee gives is another value, and a check of that says nothing of the parameter.
    same = _plainly(graph, [parameter.name], graph.outputs) - graph.calls.keys()
    if any(not same.isdisjoint(inputs) for inputs in graph.checks):
        return True, ()
    return False, given(db, graph, same)


def _reaches(db: Database, parameter: Variable) -> tuple[int, Iterable[Variable]]:
    graph = dependences(db, parameter.key)
    carried = downstream(db, graph, [parameter.name])
    hit = [sink for sink in graph.sinks if not sink.interpreted.isdisjoint(carried)]
    if any(sink.runs_text for sink in hit):
        return ANY_SINK | TEXT_SINK, ()
    return ANY_SINK if hit else 0, given(db, graph, carried)


def _raises(db: Database, parameter: Variable) -> tuple[int, Iterable[Variable]]:
    graph = dependences(db, parameter.key)
    carried = outputs_of(graph, [parameter.name])
    return (True, ()) if RAISED in carried else (False, given(db, graph, carried))


def product_of(db: Database, site: CallSite) -> Variable:
    """A callee's result, or the fields that a constructor sets."""
    made = lookup.parameter_names(db, site)[:1] if lookup.constructs(site) else ()
    return Variable(lookup.definition_of(site), f"{made[0]}.{WRITTEN}") if made else result_of(site)


def suppliers(
    ctx: FunctionContext, graph: Dependences, starts: Iterable[Vertex]
) -> tuple[set[Vertex], list[tuple[Vertex, Variable]]]:
    """All that flows into some vertices, and the variables of other definitions that supply those."""
    db, (found, writing) = ctx.db, upstream(ctx.db, graph, starts)
    others: list[tuple[Vertex, Variable]] = []
    for name, read in graph.reads.items():
        if name in found:
            others += [(name, Variable(writer.key, writer.variable)) for writer in writers(ctx, read)]
    for call in graph.calls:
        for site in graph.summarised(call) if call in found else ():
            others.append((call, product_of(db, site)))
        # What a method stores in its receiver is found where that field is read.
        for argument in _written_by(db, graph, call) if call in writing else ():
            if not argument.is_receiver:
                others.append((call, Variable(argument.parameter.key, argument.parameter.name + WRITTEN)))
    return found, others


def _holds(db: Database, variable: Variable) -> tuple[int, Iterable[Variable]]:
    graph = dependences(db, variable.key)
    if graph.has_source and not inputs_of(graph, [variable.name]).isdisjoint((SOURCE, REQUEST)):
        return REMOTE | LOCAL | STORED | NAMES, ()
    found, others = suppliers(FunctionContext(db, variable.key), graph, [variable.name])
    return reduce(or_, (_SOURCES[source] for source in found & _SOURCES.keys()), 0), [
        pair[1] for pair in others
    ]


def sources_of(
    ctx: FunctionContext,
    graph: Dependences,
    starts: Iterable[Vertex],
    kinds: int = REMOTE | LOCAL | STORED | NAMES,
) -> set[Vertex]:
    """The vertices at which a source of some kinds may enter on its way to some others."""
    found, others = suppliers(ctx, graph, starts)
    own = {source for source in found & _SOURCES.keys() if _SOURCES[source] & kinds}
    return own | {vertex for vertex, other in others if holds_source(ctx.db, other) & kinds}


def outside_names(ctx: FunctionContext, graph: Dependences) -> list[str]:
    """The parameters but for the receiver, and the variables of the functions around."""
    reads = (name for name, read in graph.reads.items() if type(read) is nodes.Name)
    names = [name for name in reads if name not in ctx.scope.bindings] if ctx.definition.enclosing else []
    captured = [name for name in names if symbols.binder_of(ctx.db, ctx.definition, name)]
    return [*(param.name for param in ctx.params), *captured]


def is_leaf(db: Database, site: CallSite) -> bool:
    """Whether a callee's result comes from no other function of the project."""
    key, name = result_of(site)
    graph = dependences(db, key)
    return not lookup.constructs(site) and inputs_of(graph, [name]).isdisjoint(graph.calls)


def is_wide(db: Database, site: CallSite) -> bool:
    """Whether what a callee gives and changes comes from a large web of functions. A chain is never wide."""
    return _forks(db, Variable(lookup.definition_of(site), RESULT)) == _TOO_MANY


def _fork_at(db: Database, result: Variable) -> tuple[frozenset[Key], Iterable[Variable]]:
    ctx, graph = FunctionContext(db, result.key), dependences(db, result.key)
    changed = [param.name + WRITTEN for param in ctx.scope.params]
    changed += [f"{ctx.receiver.name}.{WRITTEN}"] if ctx.receiver else []
    found, writing = upstream(db, graph, [RESULT, *changed])
    calls = [call for call in graph.calls if call in found or call in writing]
    callees = {lookup.definition_of(site) for call in calls for site in graph.summarised(call)} - {result.key}
    return frozenset([result.key] if len(callees) > 1 else []), [Variable(key, RESULT) for key in callees]


def _join_forks(a: frozenset[Key], b: frozenset[Key]) -> frozenset[Key]:
    return _TOO_MANY if _TOO_MANY in (a, b) or len(a | b) > _MOST_FORKS else a | b


def _splices(db: Database, result: Variable) -> tuple[int, Iterable[Variable]]:
    graph = dependences(db, result.key)
    outside = outside_names(FunctionContext(db, result.key), graph)
    between = _plainly(graph, [result.name], graph.inputs) & outputs_of(graph, outside)
    if not between.isdisjoint(graph.splices):
        return True, ()
    return False, [
        result_of(site) for call in graph.calls if call in between for site in graph.summarised(call)
    ]


def result_of(site: CallSite) -> Variable:
    return Variable(lookup.definition_of(site), lookup.result_name(site) or RESULT)


def spliced_from(ctx: FunctionContext, graph: Dependences, derived: set[Vertex]) -> set[Vertex]:
    """The vertices that may hold text which one of `derived` was spliced into, here or by a callee."""
    arguments = (vertex for call in graph.calls for vertex in graph.inputs[call])
    used = _plainly(graph, arguments, graph.inputs) & derived
    calls = (call for call in graph.calls if call in used)
    built = [
        call for call in calls if any(_is_spliced(ctx.db, result_of(site)) for site in graph.summarised(call))
    ]
    texts = [*built, *(used & graph.splices)]
    onward = _plainly(
        graph, (vertex for text in texts for vertex in graph.outputs.get(text, ())), graph.outputs
    )
    return {*texts, *(onward - graph.calls.keys())}


def may_splice_into_sink(ctx: FunctionContext, graph: Dependences) -> bool:
    """Whether a function may splice a parameter or input into SQL or a command, a flaw with no client."""
    db, derived = ctx.db, outputs_of(graph, (INPUT, *outside_names(ctx, graph)))
    if any(sink.runs_text and not sink.interpreted.isdisjoint(derived) for sink in graph.sinks):
        return True
    parameters = given(db, graph, spliced_from(ctx, graph, derived))
    return any(reaches_sink(db, parameter) & TEXT_SINK for parameter in parameters)


def feeders(db: Database, parameters: Iterable[Variable]) -> frozenset[Key]:
    """The definitions that may pass a client's data to some parameters, directly or through others.

    The search ends where it fans out widely. A flow from beyond is found from its source, and reported there.
    """
    level, found = set(parameters), set[Key]()
    seen = set(level)
    while level:
        steps = [_feeds(db, parameter) for parameter in sorted(level)]
        found.update(*(keys for keys, _ in steps))
        level = {parameter for _, onward in steps for parameter in onward} - seen
        if len({parameter.key for parameter in level}) > MOST_TARGETS:
            break
        seen |= level
    return frozenset(found)


@Stored
def _feeds(db: Database, parameter: Variable) -> tuple[frozenset[Key], list[Variable]]:
    key, name = parameter
    ctx = FunctionContext(db, key)
    if "." in name:
        return frozenset(), incoming(ctx, [name])
    binder = symbols.binder_of(db, ctx.definition, name)
    if binder and binder.key != key:
        return frozenset(), incoming(FunctionContext(db, binder.key), [name])
    found, onward = set(), []
    for caller, site in calls_to(db, key, is_near=True):
        if caller.path != key.path and context(db, caller.path).is_test:
            continue
        above, graph = FunctionContext(db, caller), dependences(db, caller)
        inputs = set[Vertex]().union(
            *(arg.inputs for arg in graph.arguments(db, site) if arg.parameter == parameter)
        )
        if sources_of(above, graph, inputs, REMOTE):
            found.add(caller)
        # The fields of other objects would lead to all their instances. Such a flow is found from its source.
        is_on_self = above.receiver is not None and nodes.dotted(site.receiver) == above.receiver.name
        onward += incoming(above, inputs, by_fields=is_on_self)
    return frozenset(found), onward


def incoming(ctx: FunctionContext, starts: Iterable[Vertex], by_fields: bool = False) -> list[Variable]:
    """The parameters and captured variables that flow into some vertices; perhaps also fields and `self`."""
    db, graph = ctx.db, dependences(ctx.db, ctx.key)
    found, _ = upstream(db, graph, starts)
    variables = [Variable(ctx.key, name) for name in outside_names(ctx, graph) if name in found]
    if not (by_fields and ctx.receiver and (own := ctx.receiver.name) in found):
        return variables
    fields = [read for name, read in graph.reads.items() if name in found and name.startswith(f"{own}.")]
    writing = [Variable(writer.key, writer.variable) for read in fields for writer in writers(ctx, read)]
    return [*variables, Variable(ctx.key, own), *(field for field in writing if "." in field.name)]


# Whether the object that a parameter is given may be written.
is_changed = _closure("is_changed", _changes, 0)
# Whether a parameter may be tested, so that its caller learns something about it.
is_checked = _closure("is_checked", _checks, 0)
# Whether a parameter may become part of an exception's message.
is_raised = _closure("is_raised", _raises, 0)
# The kinds of sink that a parameter may reach.
reaches_sink = _closure("reaches_sink", _reaches, 0)
# The kinds of source that a variable or a result may hold.
holds_source = _closure("holds_source", _holds, 0)
# Whether a result may be text that a parameter was spliced into.
_is_spliced = _closure("is_spliced", _splices, 0)
# The functions at which the origins of a result fork, by its calling more than one other.
_forks = _closure("forks", _fork_at, frozenset[Key](), _join_forks)
