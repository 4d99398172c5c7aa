"""Candidate postconditions about what a method does to the fields of `self`.

Only exact effects are looked for. That a field stays as it was, or tends to grow, is true of too many.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator, Sequence

from liftls.trace import relations
from liftls.trace.calls import RESULT, RecordedCall, RecordedValue
from liftls.trace.columns import FEWEST, UNSEEN, Candidate, Column
from liftls.trace.states import OLD, columns_of, field_columns

# An exact step that fits so many different starting values is no accident.
_FEWEST_POINTS = 3


def of(parameters: Sequence[str], calls: Sequence[RecordedCall], code: str) -> Iterator[Candidate]:
    """`calls` are distinct, have returned, and have the state of `self`."""
    if len(calls) < FEWEST:
        return
    states = [call.state for call in calls if call.state]
    before = {
        column.name.replace(f"{OLD}.", ""): column
        for column in field_columns([dict(state.before) for state in states], code, f"{OLD}.self")
    }
    after = field_columns([dict(state.after or ()) for state in states], code)
    mutated = {at for call in calls for at in call.changed}
    given = [
        column
        for at, name in enumerate(parameters)
        if at and at not in mutated
        for column in columns_of(name, [call.arguments[at] for call in calls])
    ]
    pairs = [(column, before[column.name]) for column in after if column.name in before]
    changed = [(new, old) for new, old in pairs if new.values != old.values]
    settled: set[str] = set()
    # Code that asks whether an item is there already changes lengths only for some.
    is_conditional = re.search(r" if [^;]* in self \. \w+ : ; (?!raise )", code)
    for new, old in changed:
        if new.is_length and is_conditional:
            continue
        if new.variable not in settled and (effect := next(_effects(new, old, given), None)):
            settled.add(new.variable)
            yield _exact(new, effect)
    for new, old in changed:
        yield from _additions(new, old, given)
    results = columns_of(RESULT, [call.result or RecordedValue("?") for call in calls])
    yield from _results(results, [new for new, _ in pairs], changed, given)


def _exact(column: Column, value: str) -> Candidate:
    return Candidate(f"{column.name} == {value}", "state", 0, (column.name,))


def _effects(new: Column, old: Column, given: Sequence[Column]) -> Iterator[str]:
    """Expressions for a field's new value."""
    if UNSEEN in new.values or UNSEEN in old.values:
        return
    starts = len(set(old.values) if old.is_number else set(old.recorded))
    if new.is_number and old.is_number and starts >= _FEWEST_POINTS:
        steps = set(map(operator.sub, new.values, old.values))
        for other in given:
            for sign, combine in (("+", operator.add), ("-", operator.sub)):
                is_varied = other.is_number and len(set(other.values)) > 2
                if is_varied and new.values == list(map(combine, old.values, other.values)):
                    yield f"{old.name} {sign} {other.name}"
        # A step that equals a constant argument, or its length, may be that argument.
        echoes = {abs(other.values[0]) for other in given if other.is_number and other.is_constant}
        if len(steps) == 1 and type(step := steps.pop()) is int and abs(step) not in echoes:
            yield f"{old.name} {'+' if step > 0 else '-'} {abs(step)}"
    if new.is_constant and new.values[0] == 0 and new.kinds == {int} and starts >= _FEWEST_POINTS:
        yield "0"
    for other in given:
        if not new.is_length and new.variety >= _FEWEST_POINTS and _is_same(new, other):
            yield other.name


def _is_same(first: Column, other: Column) -> bool:
    return first.values == other.values and first.kinds == other.kinds and UNSEEN not in first.values


def _additions(new: Column, old: Column, given: Sequence[Column]) -> Iterator[Candidate]:
    """That an argument ends up in a container."""
    if new.kinds <= {list, set, dict}:
        for other in given:
            is_item = other.kinds <= {int, str, bytes} and not other.is_length and other.variety >= FEWEST
            if is_item and all(map(operator.contains, new.values, other.values)):
                yield Candidate(f"{other.name} in {new.name}", "state", 0, (new.name, other.name))


def _results(
    results: Sequence[Column],
    after: Sequence[Column],
    changed: Sequence[tuple[Column, Column]],
    given: Sequence[Column],
) -> Iterator[Candidate]:
    """Formulas for the result. That a getter returns its field is plain from its code."""
    result = results[0]
    for column in (column for pair in changed for column in pair):
        if result.variety >= _FEWEST_POINTS and _is_same(result, column):
            yield _exact(result, column.name)
            return
    olds = [old for _, old in changed]
    for found in relations.among([*given, *after, *olds, *results], True):
        if found.kind in ("equal", "linear", "member") and "self." in found.text:
            yield found._replace(kind="state")
