"""What a guard shows, and the state in which it has held."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from liftls.analyses.taint.domain.facts import EVERYWHERE
from liftls.analyses.taint.domain.taints import Taint
from liftls.analyses.taint.domain.values import CLEAN, Value, Variables
from liftls.plain import replace


class Guard(NamedTuple):
    """With `is_wide`, it holds for everything that comes from the same source as `value`."""

    value: Value
    facts: frozenset[str]
    is_wide: bool = False


def common(alternatives: list[list[Guard]]) -> list[Guard]:
    """What is known whichever of some lists of guards holds."""
    found = alternatives[0]
    for others in alternatives[1:]:
        pairs = ((a, b) for a in found for b in others if a.value == b.value and a.is_wide == b.is_wide)
        shared = (a._replace(facts=common_facts(a.facts, b.facts)) for a, b in pairs)
        found = [guard for guard in shared if guard.facts]
    return found


def common_facts(a: frozenset[str], b: frozenset[str]) -> frozenset[str]:
    return b if EVERYWHERE in a else a if EVERYWHERE in b else a & b


def sanitised(state: Variables, guard: Guard) -> Variables:
    """The state in which a guard has held."""
    value, facts, is_wide = guard
    taints = [taint for taint in value.everything() if is_wide or (taint.exact and len(value.taints) == 1)]
    if not is_wide and (value.items or value.entries):
        taints = []
    sources = {(taint.origin, taint.source) for taint in taints}
    if not sources and not any(value.everything()):
        return state

    def changed(taint: Taint) -> Taint:
        return (
            taint.knowing(facts)
            if (is_wide or taint.exact) and (taint.origin, taint.source) in sources
            else taint
        )

    # Names for one object stay names for one object.
    news: dict[int, Value] = {}
    after = {
        name: news.get(id(old))
        or news.setdefault(id(old), _guarded(old, guard, changed if sources else None))
        for name, old in state.items()
    }
    for taint in taints:
        known = state.get(f"!{taint.source}", CLEAN).marks | facts
        after[f"!{taint.source}"] = Value(constant=(taint.name, *taint.path), marks=known)
    return after


def _guarded(value: Value, guard: Guard, changed: Callable[[Taint], Taint] | None) -> Value:
    if value is guard.value:
        return value.cleaned(guard.facts)
    if any(part is guard.value for part in value.entries.values()):
        value = replace(
            value, entries={key: _guarded(part, guard, changed) for key, part in value.entries.items()}
        )
    return value.changing(changed) if changed else value
