"""What a loop that has run to its end shows: that it has checked each item, or replaced each character."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce

from liftls.analyses.taint.domain import patterns
from liftls.analyses.taint.domain.containers import entities_for
from liftls.analyses.taint.domain.facts import ITERATED, SSRF
from liftls.analyses.taint.domain.guarded import Guard, common_facts, sanitised
from liftls.analyses.taint.domain.values import CLEAN, Value, Variables
from liftls.analyses.taint.sources.declarations import word_of
from liftls.analyses.taint.tracking.guards import Guards
from liftls.syntax import nodes


def after_loop(
    loop: nodes.For, guards: Guards, seen: Mapping[nodes.Node, Value], state: Variables
) -> Variables:
    """At the loop's head, its variable has the value with which each pass has ended."""
    if loop.iter not in seen:
        return state
    if replaced := _replacements(loop, seen):
        name, facts = replaced
        return state | {name: state.get(name, CLEAN).cleaned(facts)}
    is_pair = isinstance(loop.target, nodes.Display) and word_of(loop.iter) == "items"
    name = nodes.dotted(nodes.items_of(loop.target)[0] if is_pair else loop.target) or ""
    item = state.get(name, CLEAN)
    is_rebound = any(
        nodes.contains(inner, binding.node)
        for binding in guards.ctx.scope.bindings.get(name, ())
        for inner in loop.body
    )
    if not item.taints or is_rebound:
        return state
    gained = reduce(common_facts, (taint.harmless_in for taint in item.taints))
    gained -= {ITERATED, *(fact for taint in seen[loop.iter].taints for fact in taint.harmless_in)}
    # Each address of a host is checked for the sake of the URL that named it.
    wide = [Guard(item, frozenset([SSRF]), True)] if SSRF in gained else []
    return reduce(sanitised, [*guards.of_items(loop.iter, gained), *wide], state)


def _replacements(loop: nodes.For, seen: Mapping[nodes.Node, Value]) -> tuple[str, list[str]] | None:
    """For `for old, new in TABLE: text = text.replace(old, new)`: the variable, and what is known of it."""
    match loop.body:
        case (nodes.Assign(targets=(nodes.Name(id=name),), value=nodes.Call(name="replace") as call),):
            old = nodes.dotted(nodes.items_of(loop.target)[0])
            if nodes.dotted(call.func) == f"{name}.replace" and nodes.dotted(call.argument(0)) == old:
                table = seen.get(getattr(getattr(loop.iter, "func", None), "value", loop.iter), CLEAN)
                new = seen.get(call.args[-1].value, CLEAN).constant
                pairs = [
                    (item.at(0).constant, item.at(1).constant) if item.items else (item.constant, new)
                    for item in table.items
                ]
                pairs += [(char, new) for char in table.constant] if isinstance(table.constant, str) else []
                facts = [fact for pair in pairs for fact in patterns.after_replacing(*pair)]
                return name, [*facts, *entities_for(table)]
    return None
