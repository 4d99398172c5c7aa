"""Mine invariants from recorded calls, in the manner of Daikon.

A candidate must hold in every call that did not raise, over at least seven different samples, and
with less than a 1% chance of doing so by luck. Those that others imply are then dropped.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.trace import properties, relations
from liftls.trace.calls import RESULT, Call, Support, Value, support
from liftls.trace.columns import CHANCE, FEWEST, UNSEEN, Column, Finding

# The strongest come first.
_KINDS = (
    "equal", "linear", "member", "one-of", "sorted", "unique", "comparison", "range", "length", "not-none",
)  # fmt: skip


class Invariant(NamedTuple):
    text: str
    kind: str
    support: Support

    @property
    def role(self) -> str:
        return "postcondition" if RESULT in self.text else "precondition"


def mine(parameters: Sequence[str], calls: Sequence[Call], code: str) -> Iterator[Invariant]:
    """`code` is the function's, as `Located.code` gives it."""
    for outcomes in (("returned", "started"), ("returned",)):
        seen = [one for one in calls if one.outcome in outcomes]
        is_post = len(outcomes) == 1
        # Repeating a call shows nothing new, but objects that we cannot look into may differ by test.
        distinct = list(
            {(*one[2:], all(v.text for v in one.arguments) or one.test): one for one in seen}.values()
        )
        if len(distinct) < FEWEST:
            continue
        table = columns(parameters, distinct, is_post)
        found = [*properties.of(table, is_post, code), *relations.among(table, is_post)]
        justified = [one for one in found if one.chance < CHANCE]
        for one in sorted(_unimplied(justified), key=lambda one: _KINDS.index(one.kind)):
            if (RESULT in one.text) == is_post:
                yield Invariant(one.text, one.kind, support(seen))


def columns(parameters: Sequence[str], calls: Sequence[Call], is_post: bool = True) -> list[Column]:
    """A postcondition sees the arguments as the call left them, so it cannot use one that changed."""
    changed = {at for one in calls for at in one.changed} if is_post else set()
    series = {
        name: [one.arguments[at] for one in calls]
        for at, name in enumerate(parameters)
        if at not in changed and (at or name not in ("self", "cls", "mcs"))
    }
    if is_post:
        series[RESULT] = [one.result or Value("?") for one in calls]
    found = []
    for name, values in series.items():
        found.append(Column(name, name, [one.plain if one.text else UNSEEN for one in values], values))
        if all(one.size is not None for one in values):
            found.append(Column(f"len({name})", name, [one.size for one in values], values))
    return found


def _unimplied(found: list[Finding]) -> list[Finding]:
    settled = {name for one in found for name in one.settles}
    # Any other finding about a variable already says that it is not None.
    spoken = {name for one in found if one.kind != "not-none" for name in one.about}
    spoken |= {name.removeprefix("len(").removesuffix(")") for name in spoken}
    # The range of an item is that of the tests' data.
    items = {one.about[0] for one in found if one.kind == "member"}
    return [
        one
        for one in found
        if not (one.kind == "range" and one.about[0] in items)
        and not (settled - {*one.settles}) & {*one.about}
        and not (one.kind == "not-none" and one.about[0] in spoken)
    ]
