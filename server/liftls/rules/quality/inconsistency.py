"""The holes that come from comparing a function's conditions with each other."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from liftls.analysis.contracts import consistencies, declared_types, may_interact, stated_conditions
from liftls.analysis.restating import changes_for
from liftls.analysis.roles import role
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.clauses import Difference
from liftls.model.consistency import Consistency, Contract, Stated, Weak
from liftls.model.errors import Unfit
from liftls.model.facts import Clause, Key
from liftls.model.hole import Evidence, Fill, Hole, Rule, digest
from liftls.rules.questions import listed

DROP = "drop "


def contradiction(texts: Sequence[str]) -> str:
    return f"{listed(texts)} {['can never', 'cannot both', 'cannot all'][min(len(texts), 3) - 1]} hold"


def redundancy(weak: Weak) -> str:
    others = [one.text for one in weak.implied_by]
    return f"`{weak.condition.text}` " + (f"follows from {listed(others)}" if others else "is always true")


def is_compared(hole: Hole) -> bool:
    """Whether it is one of this module's. A session finds those among its draft's conditions instead."""
    is_solved = hole.rule.phase == "quality" and any(one.analysis == "solver" for one in hole.evidence)
    return is_solved and hole.grounds == digest(hole.rule.code, hole.subject)


def conflicts(view: View, rule: Rule) -> Iterator[Hole]:
    found, clauses = _compared(view.db, view.key)
    if found and found.conflict:
        message = f"{contradiction([one.text for one in found.conflict])}; drop or correct one."
        yield _hole(view, rule, found.name, message, clauses, found.conflict, reversed(found.conflict))


def weaknesses(view: View, rule: Rule, known: Container[Clause]) -> Iterator[Hole]:
    """Those that are not `known` already from their text."""
    found, clauses = _compared(view.db, view.key)
    for weak in found.weak if found else ():
        if clauses[weak.condition] not in known:
            message = f"{redundancy(weak)}, so it checks nothing; state a real condition, or drop it."
            cited = (*weak.implied_by, weak.condition)
            yield _hole(view, rule, weak.name, message, clauses, cited, cited[-1:], weak.comes_first)


@Query
def _compared(db: Database, key: Key) -> tuple[Consistency | None, Mapping[Stated, Clause]]:
    view = View(db, key)
    if not may_interact(view) or role(db, key).is_test or not (clauses := stated_conditions(view)):
        return None, {}
    return consistencies(db, Contract(tuple(clauses), declared_types(view))), clauses


def _hole(
    view: View,
    rule: Rule,
    subject: str,
    message: str,
    clauses: Mapping[Stated, Clause],
    cited: Iterable[Stated],
    spare: Iterable[Stated],
    strict_only: bool = False,
) -> Hole:
    evidence = tuple(
        Evidence(
            "solver",
            view.place(code.Node(clauses[one].start, clauses[one].end)),
            f"the {one.kind} is `{one.text}`",
        )
        for one in cited
    )
    return Hole(
        rule, subject, view.place(view.function.name), message, evidence, tuple(_drops(view, spare)),
        strict_only=strict_only, grounds=digest(rule.code, subject),
    )  # fmt: skip


def _drops(view: View, conditions: Iterable[Stated]) -> Iterator[Fill]:
    for one in conditions:
        with suppress(Unfit):
            changes = tuple(changes_for(view, Difference(one.kind, "", one.text, None)))
            caveat = "The condition may have been meant to say something else."
            yield Fill(f"Drop the {one.kind} `{one.text}`", DROP + one.text, changes, 0.5, caveat)
