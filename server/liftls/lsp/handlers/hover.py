"""Hover text: a hole with its evidence and fills, or a function's spec."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from lsprotocol import types

from liftls.data.hole import Evidence, Hole
from liftls.data.verdicts import Verdict
from liftls.formats.markup import Markup
from liftls.formats.verdicts import verdict_sentence
from liftls.lsp.handlers import verdicts
from liftls.lsp.protocol.client import Abilities
from liftls.lsp.protocol.documents import Document
from liftls.session import proofs
from liftls.syntax.facts import Key, Place
from liftls.workspace import fills
from liftls.workspace.reporting.specs import spec_of
from liftls.workspace.workspace import Analysis, Workspace

_LONGEST_PROSE = 400


def hover(
    workspace: Workspace, document: Document, analysis: Analysis, offset: int, abilities: Abilities
) -> types.Hover | None:
    def covers(span: tuple[int, int]) -> bool:
        return span[0] <= offset <= span[1]

    markup = Markup(abilities.reads_markdown)
    function = next((key for key in analysis.functions if covers(analysis.name_span(key))), None)
    if function:
        span, holes = analysis.name_span(function), analysis.reported(function)
        parts = ["\n\n".join(_spec(markup, workspace, analysis, function))]
    else:
        holes, parts = [hole for hole in analysis.reported() if covers(analysis.span(hole.place))], []
        if not holes:
            return _on_clause(markup, workspace, document, analysis, offset)
        span = analysis.span(holes[0].place)
    told = [
        entry.data["message"]
        for entry in document.published.entries
        if covers(entry.span) and "relatedInformation" in entry.data
    ]
    for hole in holes:
        is_told = abilities.hovers_diagnostics and hole.message in told
        parts.append("\n\n".join(_hole(markup, workspace, analysis, hole, is_told)))
    if function and (questions := [hole for hole in analysis.holes(function) if hole not in holes]):
        parts.append(
            f"{markup.strong('Also open:')} {', '.join(markup.code(hole.identifier) for hole in questions)}"
        )
    return _hover(markup, "\n\n---\n\n".join(parts), document.range(span))


def _hover(markup: Markup, text: str, where: types.Range) -> types.Hover:
    kind = types.MarkupKind.Markdown if markup.is_markdown else types.MarkupKind.PlainText
    return types.Hover(types.MarkupContent(kind, text), where)


def _on_clause(
    markup: Markup, workspace: Workspace, document: Document, analysis: Analysis, offset: int
) -> types.Hover | None:
    key = analysis.function_at(offset)
    for verdict in verdicts.known(workspace, analysis, key) if key else ():
        assert key
        start, end = analysis.span(Place(key, *verdict.span))
        if start <= offset <= end and not verdict.origin:
            return _hover(markup, _verdicts(markup, [verdict])[0], document.range((start, end)))
    return None


def _verdicts(markup: Markup, found: Sequence[Verdict]) -> list[str]:
    return [markup.prose(verdict_sentence(result)) for result in proofs.results(found)]


def _spec(markup: Markup, workspace: Workspace, analysis: Analysis, key: Key) -> Iterator[str]:
    spec = spec_of(workspace, analysis, key, analysis.path)
    yield markup.block(spec.signature.as_code())
    rows = []
    for title, text in spec.clauses():
        short = text if len(text) <= _LONGEST_PROSE else text[:_LONGEST_PROSE].rpartition(" ")[0] + " ..."
        shown = markup.code(text) if title in ("Requires", "Ensures", "Asserts") else markup.prose(short)
        rows.append(f"- {markup.strong(title + ':')} {shown}")
    if rows:
        yield "\n".join(rows)
    yield from _verdicts(markup, verdicts.known(workspace, analysis, key))


def _hole(
    markup: Markup, workspace: Workspace, analysis: Analysis, hole: Hole, is_told: bool
) -> Iterator[str]:
    rule = hole.rule
    traits = [f"{rule.type_hint} hole {markup.code(hole.identifier)}"]
    traits += [f"{rule.priority.name.lower()}, CWE-{rule.cwe}"] if rule.cwe else []
    yield f"{markup.strong(rule.code)}: {', '.join(traits)}, confidence {hole.confidence:.0%}"
    if not is_told:
        yield markup.prose(hole.message)
    if hole.evidence and not is_told:
        steps = (
            f"{n}. {markup.prose(_where(analysis, evidence))}: {markup.prose(evidence.message)}"
            for n, evidence in enumerate(hole.evidence, 1)
        )
        yield "\n".join(["Evidence:", *steps])
    if offers := fills.offers(workspace, analysis, hole):
        rows = [
            f"- {markup.prose(fill.title)} ({'safe' if fill.safe else 'unsafe'}, {fill.confidence:.0%})"
            for _, fill, _ in offers
        ]
        yield "\n".join(["Fills:", *rows])
        yield from (
            markup.prose(f"Unsafe: {caveat}")
            for caveat in dict.fromkeys(offer.fill.caveat for offer in offers)
            if caveat
        )
    elif hole.remediation:
        yield markup.prose(hole.remediation)


def _where(analysis: Analysis, evidence: Evidence) -> str:
    if far := evidence.far:
        return f"{os.path.basename(far.path)}, line {far.line + 1}"
    place = evidence.place
    holder = analysis.holding(place)
    line = holder.lines.position(holder.span(place)[0])[0] + 1
    return f"Line {line}" if holder is analysis else f"{os.path.basename(holder.path)}, line {line}"
