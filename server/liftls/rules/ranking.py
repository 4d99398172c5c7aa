"""Reorder a hole's fills by what was taken and turned down for like holes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from liftls.analyses.specs.documentation import said
from liftls.analyses.specs.restating import changes_for
from liftls.data.choices import BY_PARAMETER, Matter, Tally, lines_of, matter_of, spelling
from liftls.data.clauses import ClauseKind, Difference
from liftls.data.hole import Evidence, Fill, Hole
from liftls.db.queries import Database, Query
from liftls.errors import Unfit, counted
from liftls.semantic import inputs
from liftls.semantic.context import FunctionContext

# A rule's own confidence counts as so many choices. The code settles a safe fill, so that counts as more.
_WEIGHT, _SAFE_WEIGHT = 1.5, 8.0
# A hole is often rejected because it needs no answer, whatever was suggested.
_REJECTION = 0.5
_HIGHEST = 0.95
# For a value that nothing in the code suggests. It stays short of what is applied in bulk.
_RECALLED, _HIGHEST_RECALLED = 0.2, 0.7
_CLAUSES: dict[str, ClauseKind] = {
    "missing-parameter-type": "type",
    "missing-return-type": "returns",
    "undocumented-parameter": "description",
    "missing-precondition": "precondition",
    "missing-postcondition": "postcondition",
}


@Query
def _has_choices(db: Database, path: str) -> bool:
    return bool(inputs.choices(db, path))


@Query
def _tallies(db: Database, wanted: tuple[str, Matter]) -> Mapping[str, Tally]:
    """The counts of past choices for one kind of hole. A new choice invalidates only holes of its kind."""
    return (inputs.choices(db, wanted[0]) or {}).get(wanted[1], {})


def ranked(ctx: FunctionContext, holes: Sequence[Hole]) -> Sequence[Hole]:
    """A hole with its fills reordered by past choices. An unsafe fill stays unsafe."""
    return [_ranked(ctx, hole) for hole in holes] if _has_choices(ctx.db, ctx.key.path) else holes


def _ranked(ctx: FunctionContext, hole: Hole) -> Hole:
    fills, notes = [], []
    for fill in (*hole.fills, *_recalled(ctx, hole)):
        tallies = [_tally(ctx, hole, line) for line in lines_of(hole.rule.code, fill.value)]
        notes += [_note(tally) for tally in tallies if any(tally[1:])]
        highest = _HIGHEST if fill in hole.fills else _HIGHEST_RECALLED
        confidence = min((_adjusted(fill, tally, highest) for tally in tallies), default=fill.confidence)
        fills.append(replace(fill, confidence=confidence))
    if not notes:
        return hole
    fills.sort(key=lambda fill: -fill.confidence)
    evidence = [Evidence("static", hole.place, note) for note in notes]
    return replace(hole.citing(evidence), fills=tuple(fills))


def _tally(ctx: FunctionContext, hole: Hole, line: str) -> Tally:
    matter = matter_of(hole.rule.code, hole.subject, ctx.key.name, line)
    return _tallies(ctx.db, (ctx.key.path, matter)).get(spelling(line), Tally(line))


def _adjusted(fill: Fill, tally: Tally, highest: float) -> float:
    if not any(tally[1:]):
        return fill.confidence
    weight = _SAFE_WEIGHT if fill.safe else _WEIGHT
    total = weight + tally.taken + tally.passed_over + _REJECTION * tally.rejected
    return min(round((fill.confidence * weight + tally.taken) / total, 2), max(fill.confidence, highest))


def _note(tally: Tally) -> str:
    counts = {"accepted": tally.taken, "passed over": tally.passed_over, "rejected": tally.rejected}
    told = [f"{verb} for {counted(count, 'like hole')}" for verb, count in counts.items() if count]
    shown = " ".join(tally.value.replace("`", "").split())
    return f"`{shown}` was {' and '.join(told)} in this project"


def _recalled(ctx: FunctionContext, hole: Hole) -> Iterator[Fill]:
    """The favourite of like holes, where the rule has not thought of it and it suits the function."""
    code, kind = hole.rule.code, _CLAUSES.get(hole.rule.code)
    # Only some conditions would rule out a failure that the code shows.
    if not kind or (kind == "precondition" and hole.is_backed):
        return
    matters = [matter_of(code, hole.subject, ctx.key.name)]
    if code in BY_PARAMETER:
        described = dict(said(ctx.db, ctx.key).parameters) if kind == "description" else {}
        matters = [Matter(code, param.name) for param in ctx.params if not described.get(param.name)]
    offered = {spelling(line) for fill in hole.fills for line in lines_of(code, fill.value)}
    for matter in matters:
        tallies = _tallies(ctx.db, (ctx.key.path, matter)).values()
        best = max(tallies, key=lambda tally: (tally.taken - tally.passed_over, tally.value), default=None)
        if best and best.taken > best.passed_over and spelling(best.value) not in offered:
            name = matter.about if kind in ("type", "description") else ""
            text = best.value.removeprefix(f"{name}:").strip() if kind == "description" else best.value
            if text == best.value and kind == "description":
                continue
            with suppress(Unfit):
                changes = tuple(changes_for(ctx, Difference(kind, name, None, text)))
                title = f"Use `{text.replace('`', '')}`{f' for `{name}`' if name else ''}, as elsewhere"
                caveat = "It was chosen for another function, and may not suit this one."
                yield Fill(title, best.value, changes, _RECALLED, caveat, is_borrowed=True)
