"""Inlay hints for the types that holes suggest. Accepting one writes the annotation."""

from __future__ import annotations

from functools import partial
from itertools import starmap

from lsprotocol import types

from liftls.data.changes import Annotate
from liftls.data.hole import Hole
from liftls.lsp.protocol.documents import Document
from liftls.lsp.protocol.messages import outdated
from liftls.lsp.protocol.progress import in_slices
from liftls.lsp.state import Server
from liftls.workspace import fills
from liftls.workspace.workspace import Analysis


async def hints(
    ls: Server, document: Document, analysis: Analysis, where: types.Range
) -> list[types.InlayHint]:
    (start, end), found = document.span(where), []
    for hole in analysis.reported() if analysis.context.settings.inlay_hints else ():
        change = hole.fills[0].changes[0] if hole.fills and not hole.strict_only else None
        if hole.rule.type_hint == "TypeAnnotation" and isinstance(change, Annotate):
            edits = fills.edits_in(analysis, hole.place.key, [change])
            offset = analysis.span(hole.place)[1] if change.parameter or not edits else max(edits).start
            if edits and start <= offset <= end:
                found.append((hole, _hint(document, hole, change, offset)))
    if not ls.abilities.resolves_inlays:
        lines = document.lines
        await in_slices(starmap(partial(_add_edits, ls, document, analysis), found))
        if document.lines is not lines:
            raise outdated("The document changed while its hints were worked out.")
    return [hint for _, hint in found]


def resolve(ls: Server, hint: types.InlayHint) -> types.InlayHint:
    data = hint.data if isinstance(hint.data, dict) else {}
    document = ls.document(str(data.get("uri")))
    if not document or document.version != data.get("version") or not (analysis := ls.analysis(document)):
        raise outdated("The document has changed since this hint was given.")
    for hole in analysis.reported():
        if [hole.place.key.label, hole.identifier] == data.get("hole"):
            _add_edits(ls, document, analysis, hole, hint)
    return hint


def _hint(document: Document, hole: Hole, change: Annotate, offset: int) -> types.InlayHint:
    fill = hole.fills[0]
    return types.InlayHint(
        document.range((offset, offset)).start,
        f": {fill.value}" if change.parameter else f"-> {fill.value}",
        types.InlayHintKind.Type,
        tooltip=f"liftls suggests this type, with confidence {fill.confidence:.0%}.",
        padding_left=not change.parameter,
        data={
            "uri": document.uri,
            "version": document.version,
            "hole": [hole.place.key.label, hole.identifier],
        },
    )


def _add_edits(ls: Server, document: Document, analysis: Analysis, hole: Hole, hint: types.InlayHint) -> None:
    is_current = document.text == analysis.text and ls.document(document.uri) is document
    if is_current and hole.fills and (offer := fills.offer(ls.engine, analysis, hole, hole.fills[0])):
        hint.text_edits = document.text_edits(offer.edits)
