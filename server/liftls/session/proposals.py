"""What a session is offered: the postconditions that are proved, and a class's invariants."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

from liftls.analyses.specs.conditions import condition
from liftls.data import ir
from liftls.data.clauses import ClauseKind, topic_of
from liftls.data.hole import Priority, Rule
from liftls.data.verdicts import Invariant, Proposals
from liftls.errors import Unfit
from liftls.semantic.context import FunctionContext
from liftls.session.drafts.subjects import FunctionVersion, Subject
from liftls.trace.classes import observed_invariants
from liftls.workspace import proposing, solver_cache

# Only sessions ask this, so it is no rule of `check`.
INVARIANTS = Rule(
    "missing-invariant",
    "completeness",
    "add_invariants",
    "AssertionList",
    "assertion",
    Priority.POSTCONDITIONS,
)
_MOST = 6


def postconditions(subject: Subject, version: FunctionVersion) -> dict[str, str]:
    """Those that are proved, each with a note. A proof waits for the parameters' types."""
    with subject.context_of(version) as ctx:
        is_typed = all(param.annotation for param in ctx.params)
        found = _proposed(subject, ctx).postconditions if is_typed else ()
        notes = _usable(ctx, version, "postcondition", dict.fromkeys(found, "proved"))
    return notes | ({"; ".join(notes): "all that are proved"} if len(notes) > 1 else {})


def invariants(subject: Subject, version: FunctionVersion) -> dict[str, str]:
    """Those that the class does not state yet, each with a note on how well it holds."""
    with subject.context_of(version) as ctx:
        notes = {invariant.text: _note(invariant) for invariant in _proposed(subject, ctx).invariants}
        for text in observed_invariants(ctx.db, ctx.key):
            notes.setdefault(text, "held in the traced tests")
        return _usable(ctx, version, "invariant", notes)


def offer(record: ir.IRHole, notes: Mapping[str, str]) -> None:
    """Put proposals first among a hole's suggestions."""
    if notes:
        record.constraints["suggestions"] = list(dict.fromkeys([*notes, *record.texts("suggestions")]))
        record.constraints["notes"] = dict(notes)


def _proposed(subject: Subject, ctx: FunctionContext) -> Proposals:
    """What the solver proposes for the subject as it stands."""
    if not subject.consults_solver:
        return Proposals()
    request = proposing.of_class(ctx, subject.functions) if subject.is_class else proposing.of_function(ctx)
    if request is None:
        return Proposals()
    if subject.opened.workspace.solves:
        subject.opened.workspace.save_lifts()
        return solver_cache.solved(proposing.run, request)
    return solver_cache.recalled(proposing.run, [request])[0] or Proposals()


def _usable(
    ctx: FunctionContext, version: FunctionVersion, kind: ClauseKind, notes: Mapping[str, str]
) -> dict[str, str]:
    found: dict[str, str] = {}
    for text, note in notes.items():
        with suppress(Unfit):
            if topic_of(kind, "", text) not in version.clauses and len(found) < _MOST:
                found[condition(ctx, text, kind).text] = note
    return found


def _note(invariant: Invariant) -> str:
    lacks = list(_lacks(invariant))
    return f"holds {' and '.join(lacks)}" if lacks else "proved"


def _lacks(invariant: Invariant) -> Iterator[str]:
    for method, verdict in invariant.verdicts:
        if verdict.status == "refuted":
            yield f"once `{method}` requires `{verdict.precondition}`"
        elif verdict.status != "proved":
            yield f"if `{method}` keeps it, which is not proved"
