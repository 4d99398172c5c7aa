"""Group holes into diagnostics."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from liftls.data.hole import Hole
from liftls.lsp.protocol.documents import Document, Entry, Group, Published
from liftls.source.lines import line_end, shared_ends
from liftls.syntax.facts import Key, Span
from liftls.workspace.workspace import Analysis

SOURCE = "liftls"
SKIPPED = "not-analysed"
_SEVERITIES = {"error": 1, "warning": 2, "hint": 4}
_INFORMATION = 3
_ENCODER = json.JSONEncoder(separators=(",", ":"))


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


def publication(document: Document, now: Analysis, with_related: bool, is_quiet: bool) -> Published:
    """All that the text has. With `is_quiet`, nothing says that half-typed code was skipped."""
    groups: dict[Key | None, Group] = {}
    if now.accepted:
        others = [_marked(document, now, mark, with_related, 0) for mark in marks(now, now.reported())]
    else:
        groups, others = _by_definition(document, now, with_related), []
    others += [
        note for note in _skipped(document, now) if not (is_quiet and document.is_half_typed(note.span[0]))
    ]
    groups[None] = Group(0, others)
    return Published(now.text, groups)


def with_stale(document: Document, found: Published, broken: Mapping[str, Analysis]) -> Published:
    """Half-typed code keeps the diagnostics that stood in it or had evidence there, which beats flicker.

    `broken` has the open files that hold such code.
    """
    new = found.entries

    def is_hidden(entry: Entry) -> bool:
        return document.is_half_typed(entry.span[0]) or any(
            key.path in broken and key not in broken[key.path].detected for key in entry.definitions
        )

    def is_renewed(entry: Entry) -> bool:
        (start, end), code = entry.span, entry.data["code"]
        return any(
            other.data["code"] == code and other.span[0] <= end and start <= other.span[1] for other in new
        )

    before = document.published
    if before.text != found.text:
        before = next((old for old in reversed(document.with_stale) if old.text == found.text), before)
    stale = []
    for entry in _moved(before, found.text):
        if is_hidden(entry) and not is_renewed(entry):
            data = {**entry.data, "range": document.plain_range(entry.span)}
            data.pop("relatedInformation", None)
            stale.append(_entry(entry.span, data, entry.definitions))
    groups = {**found.groups, None: Group(0, found.groups[None].entries + stale)}
    return Published(found.text, groups, bool(stale))


def _moved(published: Published, text: str) -> Iterator[Entry]:
    """Each diagnostic at its place in a later text, unless what it underlined is gone."""
    old = published.text
    same_start, same_end = shared_ends(old, text)
    shift, change_end = len(text) - len(old), len(old) - same_end
    for entry in published.entries:
        start, end = entry.span
        if end <= same_start:
            yield entry
        elif start >= change_end:
            yield entry._replace(span=(start + shift, end + shift))
        elif start <= same_start and change_end <= end and start < end + shift:
            yield entry._replace(span=(start, end + shift))
        elif (at := text.find(old[start:end], min(start, same_start), max(end, change_end) + shift)) >= 0:
            yield entry._replace(span=(at, at + end - start))


def _entry(span: Span, data: dict[str, Any], definitions: frozenset[Key] = frozenset()) -> Entry:
    return Entry(span, data, _ENCODER.encode(data), definitions)


def _marked(document: Document, analysis: Analysis, mark: Mark, with_related: bool, base: int) -> Entry:
    (start, end), hole = mark.span, mark.holes[0]
    definitions = frozenset([hole.place.key, *(evidence.place.key for evidence in hole.evidence)])
    return _entry(
        (start - base, end - base), _diagnostic(document, analysis, mark, with_related), definitions
    )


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
        entries = [_marked(document, analysis, mark, with_related, base) for mark in found]
        # Related information may point into other definitions, which move on their own.
        is_lasting = not any("relatedInformation" in entry.data for entry in entries)
        groups[key] = Group(base, entries, cause if is_lasting else None)
    return groups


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
                "location": document.far_location(evidence.far)
                if evidence.far
                else document.location(analysis, evidence.place),
                "message": evidence.message,
            }
            for evidence in first.evidence
        ]
    return result


def _skipped(document: Document, analysis: Analysis) -> list[Entry]:
    spans = [((offset, line_end(analysis.text, offset)), message) for offset, message in analysis.problems]
    common = {"severity": _INFORMATION, "code": SKIPPED, "source": SOURCE}
    return [
        _entry(span, {"range": document.plain_range(span), "message": message, **common})
        for span, message in spans
    ]
