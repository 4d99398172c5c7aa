"""A function's conditions contradict each other.

z3 compares the pre- and postconditions, in whatever form they are stated, and names a set that no
call can meet and from which none can be spared.

Example:

    def scale(size: int) -> int:
        assert size > 10
        assert size < 5

Each fill drops one of those conditions. It is unsafe, and never applied in bulk.
"""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis.view import View
from liftls.model.hole import Hole, Priority, Rule
from liftls.rules.quality import inconsistency

RULE = Rule(
    "conflicting-spec", "quality", "resolve_conflict", "AssertionConflict", "assertion", Priority.CONFLICTS,
    severity="warning", names_subject=True,
)  # fmt: skip


def detect(view: View) -> Iterator[Hole]:
    yield from inconsistency.conflicts(view, RULE)
