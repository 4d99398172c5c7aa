"""Group holes into diagnostics."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from liftls.engine.workspace import Analysis
from liftls.lsp.documents import Document, Entry, Group, Published
from liftls.model.facts import Key, Span
from liftls.model.hole import Hole
from liftls.syntax.lines import line_end, shared_ends

SOURCE = "liftls"
SKIPPED = "not-analysed"
_SEVERITIES = {"error": 1, "warning": 2, "hint": 4}
_INFORMATION = 3
_ENCODER = json.JSONEncoder(separators=(",", ":"))

_Placed = tuple[Span, dict[str, Any]]


class Mark(NamedTuple):
    """One underline, and the holes that it stands for, most urgent first."""

    span: tuple[int, int]
    holes: list[Hole]


def marks(analysis: Analysis, holes: Iterable[Hole]) -> list[Mark]:
    """In the default profile, a function's hints fold into one mark on its name."""
    folds = analysis.context.settings.profile == "default"
    found: list[Mark] = []
    folded: dict[Key, Mark] = {}
    for hole in holes:
        key = hole.place.key
        if not folds or hole.rule.severity != "hint":
            found.append(Mark(analysis.span(hole.place), [hole]))
        elif key in folded:
            folded[key].holes.append(hole)
        else:
            folded[key] = Mark(analysis.name_span(key), [hole])
            found.append(folded[key])
    return found


def publication(document: Document, now: Analysis, saved: Analysis, with_related: bool) -> Published:
    """After a save, everything. Between saves, what is left of that, at its new place."""
    groups: dict[Key | None, Group] = {}
    if now is not saved or now.accepted:
        holes = now.reported() if now is saved else _still_open(now, saved)
        others = [(mark.span, _diagnostic(document, now, mark, with_related)) for mark in marks(now, holes)]
    else:
        groups, others = _by_definition(document, now, with_related), []
    others += _skipped(document, now) if now is saved else _in_broken_units(document, now)
    groups[None] = Group(0, [_entry(span, data, 0) for span, data in others])
    return Published(now.text, groups)


def _entry(span: Span, data: dict[str, Any], base: int) -> Entry:
    return Entry((span[0] - base, span[1] - base), data, _ENCODER.encode(data))


def _by_definition(document: Document, analysis: Analysis, with_related: bool) -> dict[Key | None, Group]:
    """A save sends hundreds of diagnostics, nearly all as they were before."""
    groups: dict[Key | None, Group] = {}
    earlier, units, row_of = document.published.groups, analysis.outline.units, document.lines.row
    profile, skew = analysis.context.settings.profile, len(document.mark)
    for key, detected in analysis.detected.items():
        if not detected.holes:
            continue
        _, _, base, text, _, _ = units[key]
        cause = detected, text, row_of(base + skew), profile, skew
        if (old := earlier.get(key)) and old.cause == cause:
            groups[key] = old if old.base == base else Group(base, old.entries, cause)
            continue
        found = marks(analysis, analysis.reported(key))
        entries = [
            _entry(one.span, _diagnostic(document, analysis, one, with_related), base) for one in found
        ]
        # Related information may point into other definitions, which move on their own.
        is_lasting = not any("relatedInformation" in one.data for one in entries)
        groups[key] = Group(base, entries, cause if is_lasting else None)
    return groups


def _still_open(now: Analysis, saved: Analysis) -> list[Hole]:
    """An edit may change a hole's subject or rename its function without closing it."""
    known = {
        (hole.place.key if hole.place.key in now.detected else None, hole.rule.code)
        for hole in saved.reported()
    }
    return [
        hole
        for hole in now.reported()
        if (hole.place.key if hole.place.key in saved.detected else None, hole.rule.code) in known
    ]


def _in_broken_units(document: Document, now: Analysis) -> Iterator[_Placed]:
    """Half-typed code keeps the diagnostics that it had, which beats flicker."""
    old = document.published.text
    broken = [unit for unit, lifted in now.units if lifted.scope is None]
    same_start, same_end = shared_ends(old, now.text) if broken else (0, 0)
    for (start, end), diagnostic in document.published.diagnostics if broken else ():
        shift = 0 if end <= same_start else len(now.text) - len(old) if start >= len(old) - same_end else None
        if shift is not None and any(unit.start <= start + shift < unit.end for unit in broken):
            span = start + shift, end + shift
            yield span, {**diagnostic, "range": document.plain_range(span), "relatedInformation": []}


def _diagnostic(document: Document, analysis: Analysis, mark: Mark, with_related: bool) -> dict[str, Any]:
    first, *others = mark.holes
    message = first.message
    if others:
        message = "\n".join([f"{len(mark.holes)} holes: {first.message}", *(hole.message for hole in others)])
    result = {
        "range": document.plain_range(mark.span),
        "severity": _SEVERITIES[first.rule.severity],
        "code": first.rule.code,
        "source": SOURCE,
        "message": message,
    }
    if with_related and first.rule.severity != "hint":
        result["relatedInformation"] = [
            {
                "location": document.location(analysis, one.place),
                "message": one.message,
            }
            for one in first.evidence
        ]
    return result


def _skipped(document: Document, analysis: Analysis) -> list[_Placed]:
    spans = [((offset, line_end(analysis.text, offset)), message) for offset, message in analysis.problems]
    common = {"severity": _INFORMATION, "code": SKIPPED, "source": SOURCE}
    return [
        (span, {"range": document.plain_range(span), "message": message, **common}) for span, message in spans
    ]
