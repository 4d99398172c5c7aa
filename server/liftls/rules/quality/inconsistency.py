"""The holes that come from comparing a function's conditions with each other."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from liftls.analyses.specs.contracts import consistencies, declared_types, may_interact, stated_conditions
from liftls.analyses.specs.restating import changes_for
from liftls.data.clauses import Difference
from liftls.data.consistency import Consistency, Contract, Stated, Weak
from liftls.data.hole import Evidence, Fill, Hole, Rule, digest
from liftls.db.queries import Database, Transient
from liftls.errors import Unfit
from liftls.rules.questions import listed
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import role
from liftls.syntax import nodes
from liftls.syntax.facts import Clause, Key

DROP = "drop "


def contradiction(texts: Sequence[str]) -> str:
    return f"{listed(texts)} {['can never', 'cannot both', 'cannot all'][min(len(texts), 3) - 1]} hold"


def redundancy(weak: Weak) -> str:
    others = [condition.text for condition in weak.implied_by]
    return f"`{weak.condition.text}` " + (f"follows from {listed(others)}" if others else "is always true")


def is_compared(hole: Hole) -> bool:
    """Whether this module made a hole. A session compares its draft's conditions instead."""
    is_solved = hole.rule.phase == "quality" and any(cited.analysis == "solver" for cited in hole.evidence)
    return is_solved and hole.fixed_digest == digest(hole.rule.code, hole.subject)


def conflicts(ctx: FunctionContext, rule: Rule) -> Iterator[Hole]:
    found, clauses = _compared(ctx.db, ctx.key)
    if found and found.conflict:
        message = f"{contradiction([condition.text for condition in found.conflict])}; drop or correct one."
        yield _hole(ctx, rule, found.name, message, clauses, found.conflict, reversed(found.conflict))


def weaknesses(ctx: FunctionContext, rule: Rule, known: Container[Clause]) -> Iterator[Hole]:
    """The holes for redundant conditions, except those `known` to be always true from their text."""
    found, clauses = _compared(ctx.db, ctx.key)
    for weak in found.weak if found else ():
        if clauses[weak.condition] not in known:
            message = f"{redundancy(weak)}, so it checks nothing; state a real condition, or drop it."
            cited = (*weak.implied_by, weak.condition)
            yield _hole(ctx, rule, weak.name, message, clauses, cited, cited[-1:], weak.comes_first)


@Transient
def _compared(db: Database, key: Key) -> tuple[Consistency | None, Mapping[Stated, Clause]]:
    ctx = FunctionContext(db, key)
    if not may_interact(ctx) or role(db, key).is_test or not (clauses := stated_conditions(ctx)):
        return None, {}
    return consistencies(db, Contract(tuple(clauses), declared_types(ctx))), clauses


def _hole(
    ctx: FunctionContext,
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
            ctx.place(nodes.Node(clauses[condition].start, clauses[condition].end)),
            f"the {condition.kind} is `{condition.text}`",
        )
        for condition in cited
    )
    return Hole(
        rule, subject, ctx.place(ctx.function.name), message, evidence, tuple(_drops(ctx, spare)),
        strict_only=strict_only, fixed_digest=digest(rule.code, subject),
    )  # fmt: skip


def _drops(ctx: FunctionContext, conditions: Iterable[Stated]) -> Iterator[Fill]:
    for condition in conditions:
        with suppress(Unfit):
            changes = tuple(changes_for(ctx, Difference(condition.kind, "", condition.text, None)))
            caveat = "The condition may have been meant to say something else."
            yield Fill(
                f"Drop the {condition.kind} `{condition.text}`", DROP + condition.text, changes, 0.5, caveat
            )
