"""Mine invariants from recorded calls, in the manner of Daikon.

A candidate must hold in every call that did not raise, over at least seven different samples, and
with less than a 1% chance of doing so by luck. Those that others imply are then dropped.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.trace import properties, relations, transitions
from liftls.trace.calls import RESULT, RecordedCall, RecordedValue, Support, support
from liftls.trace.columns import CHANCE, FEWEST, Candidate, Column
from liftls.trace.states import columns_of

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
        if self.kind == "class":
            return "invariant"
        return "postcondition" if RESULT in self.text or self.kind == "state" else "precondition"


def mine(parameters: Sequence[str], calls: Sequence[RecordedCall], code: str) -> Iterator[Invariant]:
    """The invariants of a function's calls. `code` is its text, as `Located.code` gives it."""
    changes = [call for call in calls if call.state and call.state.after is not None]
    for finding in transitions.of(parameters, list({call[2:]: call for call in changes}.values()), code):
        if finding.chance < CHANCE:
            yield Invariant(finding.text, finding.kind, support(changes))
    for outcomes in (("returned", "started"), ("returned",)):
        seen = [call for call in calls if call.outcome in outcomes]
        is_post = len(outcomes) == 1
        # Repeating a call shows nothing new, but objects that we cannot look into may differ by test.
        distinct = list(
            {
                (*call.outside, all(v.text for v in call.arguments) or call.test): call for call in seen
            }.values()
        )
        if len(distinct) < FEWEST:
            continue
        table = columns(parameters, distinct, is_post)
        found = [*properties.of(table, is_post, code), *relations.among(table, is_post)]
        justified = [finding for finding in found if finding.chance < CHANCE]
        for finding in sorted(_unimplied(justified), key=lambda finding: _KINDS.index(finding.kind)):
            if (RESULT in finding.text) == is_post:
                yield Invariant(finding.text, finding.kind, support(seen))


def columns(parameters: Sequence[str], calls: Sequence[RecordedCall], is_post: bool = True) -> list[Column]:
    """The table of some calls. For postconditions it has the result, and no argument that was mutated."""
    changed = {at for call in calls for at in call.changed} if is_post else set()
    series = {
        name: [call.arguments[at] for call in calls]
        for at, name in enumerate(parameters)
        if at not in changed and (at or name not in ("self", "cls", "mcs"))
    }
    if is_post:
        series[RESULT] = [call.result or RecordedValue("?") for call in calls]
    return [column for name, values in series.items() for column in columns_of(name, values)]


def _unimplied(found: list[Candidate]) -> list[Candidate]:
    settled = {name for finding in found for name in finding.settles}
    # Any other finding about a variable already says that it is not None.
    spoken = {name for finding in found if finding.kind != "not-none" for name in finding.about}
    spoken |= {name.removeprefix("len(").removesuffix(")") for name in spoken}
    # The range of an item is that of the tests' data.
    items = {finding.about[0] for finding in found if finding.kind == "member"}
    return [
        finding
        for finding in found
        if not (finding.kind == "range" and finding.about[0] in items)
        and not (settled - {*finding.settles}) & {*finding.about}
        and not (finding.kind == "not-none" and finding.about[0] in spoken)
    ]
