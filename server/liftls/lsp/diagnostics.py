"""Group holes into diagnostics."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from liftls.engine.workspace import Analysis
from liftls.lsp.documents import Document
from liftls.model.facts import Key
from liftls.model.hole import Hole
from liftls.syntax.lines import line_end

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


def diagnostic(document: Document, analysis: Analysis, mark: Mark, with_related: bool) -> dict[str, Any]:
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
                "location": {"uri": document.uri, "range": document.plain_range(analysis.span(one.place))},
                "message": one.message,
            }
            for one in first.evidence
        ]
    return result


def skipped(document: Document, analysis: Analysis) -> list[dict[str, Any]]:
    return [
        {
            "range": document.plain_range((offset, line_end(analysis.text, offset))),
            "severity": _INFORMATION,
            "code": SKIPPED,
            "source": SOURCE,
            "message": message,
        }
        for offset, message in analysis.problems
    ]
