"""Group holes into diagnostics."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from liftls.engine.workspace import Analysis
from liftls.lsp.documents import Document, Entry, Published
from liftls.model.facts import Key
from liftls.model.hole import Hole
from liftls.syntax.lines import line_end, shared_ends

SOURCE = "liftls"
SKIPPED = "not-analysed"
_SEVERITIES = {"error": 1, "warning": 2, "hint": 4}
_INFORMATION = 3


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
    holes = now.reported() if now is saved else _still_open(now, saved)
    found = [(mark.span, _diagnostic(document, now, mark, with_related)) for mark in marks(now, holes)]
    if now is not saved:
        found += _in_broken_units(document, now)
    return Published(now.text, found + (_skipped(document, now) if now is saved else []))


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


def _in_broken_units(document: Document, now: Analysis) -> Iterator[Entry]:
    """Half-typed code keeps the diagnostics that it had, which beats flicker."""
    old, entries = document.published
    broken = [unit for unit, lifted in now.units if lifted.scope is None]
    same_start, same_end = shared_ends(old, now.text) if broken else (0, 0)
    for (start, end), diagnostic in entries if broken else ():
        shift = 0 if end <= same_start else len(now.text) - len(old) if start >= len(old) - same_end else None
        if shift is not None and any(unit.start <= start + shift < unit.end for unit in broken):
            span = start + shift, end + shift
            yield span, {**diagnostic, "range": document.plain_range(span), "relatedInformation": []}


def _diagnostic(document: Document, analysis: Analysis, mark: Mark, with_related: bool) -> dict[str, Any]:
    """As plain JSON data, since a save sends hundreds."""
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


def _skipped(document: Document, analysis: Analysis) -> list[Entry]:
    spans = [((offset, line_end(analysis.text, offset)), message) for offset, message in analysis.problems]
    common = {"severity": _INFORMATION, "code": SKIPPED, "source": SOURCE}
    return [
        (span, {"range": document.plain_range(span), "message": message, **common}) for span, message in spans
    ]
