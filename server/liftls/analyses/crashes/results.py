"""The summary of when a function gives None or an empty list, and the origins that its calls are."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from zlib import crc32

from liftls.analyses.crashes import choices
from liftls.analyses.crashes.arguments import callee_of
from liftls.analyses.crashes.origins.library import awaited, library_origins
from liftls.analyses.crashes.origins.local import literal_origins
from liftls.analyses.crashes.origins.parameters import is_optional
from liftls.analyses.crashes.scenarios import facts
from liftls.analyses.crashes.scenarios.carriers import Carriers, looked_up
from liftls.analyses.crashes.scenarios.facts import NO_FACTS, Fact, Facts, Named
from liftls.analyses.crashes.scenarios.paths import Path
from liftls.analyses.crashes.scenarios.reach import Reach
from liftls.analyses.crashes.scenarios.values import Bad, Origin
from liftls.analyses.crashes.scenarios.walk import Walk
from liftls.db.queries import Database, Stored
from liftls.flow.fixpoint import Fixpoint
from liftls.semantic.calls.signatures import passed_arguments, signature_of
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import headings, text_of
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_MOST_WAYS = 8
_NOT_OPTIONAL = re.compile(r"\) *-> *(?!.*(?:None|Optional|Any|object))[\w.\[\], |]+:")


class Asked(NamedTuple):
    key: Key
    bad: Bad


class Way(NamedTuple):
    """One case in which the result is bad. The facts are about parameters, and hold no text of the code."""

    facts: Facts = NO_FACTS
    is_weak: bool = False
    # Whether the annotation says so too, and whether no other result is possible.
    is_declared: bool = False
    is_always: bool = False


Ways = frozenset[Way]
# Each way, with the `return` statement, or the last statement, by which it leaves.
_Detail = dict[Way, nodes.Node]


def result_origin(
    ctx: FunctionContext,
    call: nodes.Call,
    reach: Reach,
    bad: Bad,
    summary_of: Callable[[Asked], Ways] | None = None,
) -> Origin | None:
    asked = _asked(ctx, call, reach, bad)
    if asked is None:
        return None
    found = summary_of(asked) if summary_of else ways_of(ctx.db, asked)
    ways = [way for way in (_at_call(ctx, call, asked.key, way) for way in found) if way]
    if not ways:
        return None
    receiver = [call.func.value] if type(call.func) is nodes.Attribute else []
    note = "always gives None" if ways[0].is_always else "may give None" if bad == "none" else "may be empty"
    is_weak, inputs = all(way.is_weak for way in ways), (*receiver, *(arg.value for arg in call.args))
    return Origin(bad, "result", awaited(ctx, call), note, is_weak=is_weak, inputs=inputs, home=asked.key)


def _asked(ctx: FunctionContext, call: nodes.Call, reach: Reach, bad: Bad) -> Asked | None:
    whole = awaited(ctx, call)
    if (
        not reach.of_node(whole, bad)
        or not (callee := callee_of(ctx, call))
        or callee.name.endswith(".__init__")
    ):
        return None
    heading = headings(ctx.db, callee)
    is_run = (
        heading
        and heading.is_async == (whole is not call)
        and "contextmanager" not in "".join(heading.decorators)
    )
    return Asked(callee, bad) if is_run and _may_give(ctx.db, Asked(callee, bad)) else None


def _may_give(db: Database, asked: Asked) -> bool:
    """It reads only the text, so that nothing is lifted."""
    text = text_of(db, asked.key)
    return asked.bad != "none" or text.count("def ") != 1 or not _NOT_OPTIONAL.search(text)


def ways_of(db: Database, asked: Asked) -> Ways:
    return _SOLVER.summary(db, asked) if _may_give(db, asked) else frozenset()


def exits_of(db: Database, asked: Asked) -> list[nodes.Node]:
    """The statements by which the bad result leaves, the surest first."""
    detail = _SOLVER.detail(db, asked)
    return [detail[way] for way in sorted(detail, key=lambda way: (way.is_weak, detail[way].start))]


def _at_call(ctx: FunctionContext, call: nodes.Call, callee: Key, way: Way) -> Way | None:
    """None if the arguments rule it out."""
    if not way.facts:
        return way
    given = passed_arguments(ctx.db, ctx.definition, call, callee)
    defaults = {parameter.name: parameter.default for parameter in signature_of(ctx.db, callee).parameters}
    is_spread = any(arg.star for arg in call.args)
    for fact in way.facts:
        name = fact.subject
        value = (
            facts.constant_of(given[name].value)
            if name in given
            else UNKNOWN
            if is_spread
            else defaults[name]
        )
        if value is not UNKNOWN:
            if facts.is_met(fact, _disguised(value) if fact.op == "in" else value) is False:
                return None
        elif fact == Fact(name, "in", (None,)):  # It only hands back the None that it is given.
            return None
        elif not way.is_declared and (fact.op == "instance" or fact == Fact(name, "truthy", None, False)):
            way = way._replace(is_weak=True)
    return way


def _disguised(value: object) -> object:
    """A string may be a secret, and a summary is stored."""
    return Named(f"#{crc32(ascii(value).encode())}") if isinstance(value, str | bytes) and value else value


def _reach(ctx: FunctionContext, carriers: Carriers, wanted: Bad) -> Reach:
    parents = ctx.scope.parents
    return Reach(ctx, carriers, lambda node, bad: bad == wanted and type(parents.get(node)) is nodes.Return)


@Stored
def _successors(db: Database, asked: Asked) -> tuple[Asked, ...]:
    ctx = FunctionContext(db, asked.key)
    reach = _reach(ctx, Carriers(ctx.scope), asked.bad)
    return tuple(sorted(set(filter(None, (_asked(ctx, call, reach, asked.bad) for call in ctx.scope.calls)))))


def _transfer(db: Database, asked: Asked, summary_of: Callable[[Asked], Ways]) -> _Detail:
    ctx, bad = FunctionContext(db, asked.key), asked.bad
    scope, written = ctx.scope, ctx.function.returns
    if scope.is_generator or role(db, asked.key).overloads:
        return {}
    is_declared = bad == "none" and not nodes.is_none(written) and is_optional(ctx, written)
    if bad == "none" and written and not (is_declared or nodes.is_none(written)):
        return {}
    found: _Detail = {}
    is_always = all(map(nodes.is_none, scope.returned))
    for path, origin, node in () if scope.is_placeholder else _bad_exits(ctx, bad, summary_of):
        is_weak = (
            path.is_doubted
            or (origin is not None and origin.is_weak)
            or not _is_open(ctx, path, origin, is_declared)
        )
        found.setdefault(
            Way(_about_parameters(ctx, path, origin, node), is_weak, is_declared, is_always), node
        )
    if is_declared and written and not found:
        found[Way(is_declared=True)] = written
    return dict(sorted(found.items(), key=lambda item: (item[0].is_weak, item[1].start))[:_MOST_WAYS])


def _bad_exits(
    ctx: FunctionContext, bad: Bad, summary_of: Callable[[Asked], Ways]
) -> Iterator[tuple[Path, Origin | None, nodes.Node]]:
    scope, carriers = ctx.scope, Carriers(ctx.scope)
    reach = _reach(ctx, carriers, bad)
    origins = list(literal_origins(ctx, reach, (bad,)))
    for call in scope.calls:
        origins += library_origins(ctx, call, reach, (bad,))
        origins += filter(None, [result_origin(ctx, call, reach, bad, summary_of)])
    for param in ctx.params if bad == "none" else ():
        if nodes.is_none(param.default) and reach.of_path(param.name, bad):
            origins.append(Origin(bad, "parameter", param, "", param.name))
    is_bare = any(type(node) is nodes.Return and node.value is None for node in scope.nodes)
    may_end = bad == "none" and (is_bare or not isinstance(scope.body[-1], nodes.Return | nodes.Raise))
    if not (origins or may_end):
        return
    walk = Walk(ctx, carriers, dict.fromkeys(origins, ctx.function.end), lambda arg, given: None)
    walk.is_summary = True
    end = walk.block(scope.body, walk.start())
    for (statement, origin), paths in walk.returned.items():
        yield from ((path, origin, statement) for path, kind in paths if kind == bad)
    if end and bad == "none":
        yield end.base, None, scope.body[-1]


def _is_open(ctx: FunctionContext, path: Path, origin: Origin | None, is_declared: bool) -> bool:
    """Whether a caller can expect the case. One that the object's state decides, the caller may well know."""
    if origin and (entry := looked_up(origin.node)):  # A cache is filled before it is read.
        return is_declared or len(Carriers(ctx.scope).occurrences(entry) or [entry]) == 1
    if is_declared or (origin and origin.source != "local"):
        return True
    last = max(path.gates, key=lambda gate: gate.node.start, default=None)
    is_state = (
        last
        and ctx.receiver
        and nodes.names_in(last.node).intersection(ctx.scope.bindings) == {ctx.receiver.name}
    )
    # A search may find nothing. A list that gains an item in each round is empty only if there is no round.
    is_built = origin is not None and origin.bad == "empty"
    searched = [gate for gate in path.gates if is_built or type(gate.node) is not nodes.For]
    return not (is_state and last and isinstance(last.node, nodes.Expr)) and choices.are_open(ctx, searched)


def _about_parameters(ctx: FunctionContext, path: Path, origin: Origin | None, leaving: nodes.Node) -> Facts:
    rebound = {
        name
        for name, found in ctx.scope.bindings.items()
        if any(binder.start < leaving.end for binder, _ in found[1:])
    }
    names = {param.name for param in ctx.params if not param.stars} - rebound
    found = [
        fact._replace(operand=tuple(map(_disguised, fact.operand)))
        if fact.op == "in" and isinstance(fact.operand, tuple)
        else fact
        for fact in path.facts
        if fact.subject in names
    ]
    if origin and origin.source == "parameter" and origin.path:
        found.append(Fact(origin.path, "in", (None,)))
    return frozenset(found)


_SOLVER = Fixpoint[Asked, _Detail, Ways](
    "bad_result",
    successors=_successors,
    transfer=_transfer,
    summarise=frozenset,
    bottom=frozenset(),
    join=frozenset.union,
)
