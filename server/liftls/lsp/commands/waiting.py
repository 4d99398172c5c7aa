"""Requests that need an analysis, and so may have to wait for one."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TypeVar, cast

from liftls.lsp.protocol.documents import Document
from liftls.lsp.protocol.messages import outdated
from liftls.lsp.protocol.progress import in_slices, take_slice
from liftls.lsp.state import Server
from liftls.syntax.facts import Span
from liftls.workspace.analysed import SKETCH, Focus
from liftls.workspace.workspace import Analysis

T = TypeVar("T")


def when_analysed(
    ls: Server,
    uri: str,
    answer: Callable[[Document, Analysis], T],
    about: Callable[[Document], Sequence[Span]] | None = None,
) -> T | Awaitable[T] | None:
    """Answer a request about a document: at once, or else without holding up other messages.

    Given what the request is `about`, only the definitions there are worked out in full.
    """
    document = ls.document(uri)
    if not document or not ls.context(document):
        return None
    lines, spans = document.lines, about(document) if about else None
    if spans != ():  # Clients ask for the diagnostics of documents that nobody looks at.
        ls.background.note_use(document)

    def is_same() -> bool:
        return ls.document(uri) is document and document.lines is lines

    def focus() -> Focus:
        sketch = spans is not None and is_same() and ls.analysis(document, SKETCH)
        return sketch.focus_on(spans or ()) if sketch else None

    def preparing() -> Iterator[None]:
        if spans is not None:
            yield from ls.preparing(document, ls.background.patience, SKETCH)
        if is_same():
            yield from ls.preparing(document, ls.background.patience, focus())

    def finish() -> T:
        if not is_same() or not (analysis := ls.analysis(document, focus())):
            raise outdated("The document changed while the answer was worked out.")
        try:
            return answer(document, analysis)
        finally:
            ls.background.see_to_news()

    async def later() -> T:
        if is_behind and document.task:
            await asyncio.wait([document.task])
        await in_slices(steps)
        result = finish()
        return cast(T, await result) if isinstance(result, Awaitable) else result

    # Diagnostics cost far less than a whole analysis, so those that are owed go first.
    is_behind = spans is None and document.is_due and not document.analysis
    steps = preparing()
    return finish() if not is_behind and take_slice(steps) else later()


async def completely_analysed(ls: Server, document: Document) -> Analysis:
    """With all that other files and the solver add, for a client that will not ask again."""
    lines = document.lines
    for other in list(ls.documents.values()):
        await in_slices(ls.preparing(other, focus=SKETCH))
        ls.engine.note_saved(other.key)
    await in_slices(ls.preparing(document, math.inf, SKETCH))
    if analysis := ls.analysis(ls.document(document.uri), SKETCH):
        async for _ in ls.solver.settling(ls.engine, analysis):
            if document.lines is not lines:
                break
    if document.lines is not lines or not (analysis := ls.analysis(ls.document(document.uri), SKETCH)):
        raise outdated("The document changed while the answer was worked out.")
    return analysis
