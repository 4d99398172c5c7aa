"""Count the suggestions that a project's sessions accepted and rejected, incrementally."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from liftls.data.choices import Choices, Matter, Tally, lines_of, matter_of, spelling
from liftls.data.session import Decision
from liftls.session.store import HistoryMark, SessionStore

Outcome = Literal["taken", "passed_over", "rejected"]


class _Vote(NamedTuple):
    subject: str
    value: str
    outcome: Outcome


class _Ledger(NamedTuple):
    """The votes in a store up to `mark`. It is immutable; a later one shares what did not change."""

    mark: HistoryMark | None
    # For each kind of hole, the votes of each session; and for each session, its kinds of hole.
    votes: Mapping[Matter, Mapping[str, Sequence[_Vote]]]
    matters: Mapping[str, Sequence[Matter]]
    choices: Choices


_BLANK = _Ledger(None, {}, {}, {})
# A cache for the whole process, since each operation on sessions starts afresh.
_ledgers: dict[Path, _Ledger] = {}


def choices_in(store: SessionStore, root: Path) -> Choices | None:
    """A project's counts, or None if there are none. The object is reused until a count changes."""
    ledger = _ledgers.get(root, _BLANK)
    if (mark := store.mark()) != ledger.mark:
        is_continued = ledger.mark and store.mark(ledger.mark.number) == ledger.mark
        ledger = _ledgers[root] = _advanced(ledger if is_continued else _BLANK, store, mark)
    return ledger.choices or None


def _advanced(old: _Ledger, store: SessionStore, mark: HistoryMark | None) -> _Ledger:
    matters, changed = dict(old.matters), dict[Matter, dict[str, Sequence[_Vote]]]()
    for session_id, subject, decisions in store.decided_after(old.mark.number if old.mark else 0):
        cast: dict[Matter, list[_Vote]] = {}
        for matter, vote in _votes(subject, decisions):
            cast.setdefault(matter, []).append(vote)
        for matter in {*cast, *matters.get(session_id, ())}:
            before = old.votes.get(matter, {})
            if before.get(session_id) == cast.get(matter):
                continue
            if matter not in changed:
                changed[matter] = dict(before)
            changed[matter][session_id] = cast.get(matter, ())
        matters[session_id] = list(cast)
    counted = {matter: _tallies(votes) for matter, votes in changed.items()}
    choices = old.choices
    if any(tallies != choices.get(matter, {}) for matter, tallies in counted.items()):
        choices = {matter: tallies for matter, tallies in {**choices, **counted}.items() if tallies}
    return _Ledger(mark, {**old.votes, **changed}, matters, choices)


def _votes(subject: str, decisions: Sequence[Decision]) -> Iterator[tuple[Matter, _Vote]]:
    """The votes in a session's decisions. Rejecting a whole checklist is no vote on any suggestion."""
    function = subject.rpartition("::")[2]
    for decision in decisions:
        if not decision.code or decision.is_bulk or decision.code in ("spec-drift", "conflicting-spec"):
            continue
        lost: Outcome = "rejected" if decision.action == "reject" else "passed_over"
        outcomes: list[tuple[str, Outcome]] = [(value, lost) for value in decision.offered]
        if decision.action == "fill":
            # A fix made by hand records no value, and may be the suggested one, so it is no vote against it.
            outcomes = [*outcomes, (decision.value, "taken")] if decision.value else []
        for value, outcome in outcomes:
            for line in lines_of(decision.code, value):
                yield (
                    matter_of(decision.code, decision.subject, function, line),
                    _Vote(subject, line, outcome),
                )


def _tallies(by_session: Mapping[str, Sequence[_Vote]]) -> dict[str, Tally]:
    """Count the votes: one for each function and value, and for taking it if any of its sessions did."""
    votes = sorted((vote for own in by_session.values() for vote in own), key=_strength)
    final = {(vote.subject, spelling(vote.value)): vote for vote in votes}
    counts = Counter((name, vote.outcome) for (_, name), vote in final.items())
    values = {spelling(vote.value): vote.value for vote in votes}
    return {
        name: Tally(value, counts[name, "taken"], counts[name, "passed_over"], counts[name, "rejected"])
        for name, value in values.items()
    }


def _strength(vote: _Vote) -> tuple[int, str]:
    return ("rejected", "passed_over", "taken").index(vote.outcome), vote.value
