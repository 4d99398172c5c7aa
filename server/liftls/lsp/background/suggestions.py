"""What diagnostics do not wait for: suggestions, and reading the files that those need."""

from __future__ import annotations

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Iterator
from typing import Protocol

from liftls.lsp.protocol.documents import Document
from liftls.lsp.protocol.progress import Progress, in_slices
from liftls.workspace.workspace import Analysis, Workspace

# How long diagnostics and requests wait for the files that they depend on.
_PATIENCE_SECONDS = 1.0
# Work waits so long after an edit or a save, since more tend to follow.
_QUIET_SECONDS = 0.25
# Suggestions are made ahead for so many documents, those last used. The others get theirs on request.
_DOCUMENTS_COMPLETED = 4

log = logging.getLogger(__name__)


class Host(Protocol):
    """What background tasks need of the server, which owns them."""

    engine: Workspace
    documents: dict[str, Document]
    background: Background

    def analysis(self, document: Document) -> Analysis | None: ...
    def preparing(self, document: Document) -> Iterator[None]: ...
    def is_settled(self, document: Document) -> bool: ...
    def working(self, title: str) -> Progress: ...
    def start(self, work: Awaitable[object]) -> None: ...
    def warn_once(self, message: str) -> None: ...
    def refresh_hints(self) -> None: ...
    async def publish_changed(self) -> None: ...
    async def solved(self) -> None: ...


class BackgroundTask(ABC):
    """An asyncio task that runs beside the handlers. However often it is woken, only one runs at a time."""

    _task: asyncio.Task[None] | None = None
    _is_due = False

    def wake(self) -> None:
        """Start the task, or have it do another round if it is running."""
        self._is_due = True
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._keep_up())

    @abstractmethod
    async def _keep_up(self) -> None:
        """Clears `_is_due` before each round, and goes on while it is set."""


class Background(BackgroundTask):
    """When it is done, it wakes the task `then`."""

    def __init__(self, server: Host, then: BackgroundTask) -> None:
        self._ls, self._then = server, then
        self._edited_at = 0.0
        self._reading_since: float | None = None
        # The engine's count of fetches when open files were last published for them.
        self._fetches = 0
        self._recent = deque[str](maxlen=_DOCUMENTS_COMPLETED)

    @property
    def patience(self) -> float:
        """How long it is still worth waiting for other files. In a large project that runs out."""
        since = self._reading_since
        return max(_PATIENCE_SECONDS - (time.monotonic() - since), 0) if since else _PATIENCE_SECONDS

    def note_wait(self, since: float) -> None:
        """Other files have been waited for, and some are still missing."""
        self._reading_since = self._reading_since or since

    def note_use(self, document: Document) -> None:
        if document.key in self._recent:
            self._recent.remove(document.key)
        self._recent.appendleft(document.key)

    def note_edit(self) -> None:
        self._edited_at = time.monotonic()

    async def quiet(self) -> None:
        """Wait until no document has been edited or saved for a moment."""
        while (left := self._edited_at + _QUIET_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)

    def see_to_news(self) -> None:
        """A request may have read files, or found that it needs some."""
        if self._has_news:
            self.wake()

    @property
    def _has_news(self) -> bool:
        return bool(self._ls.engine.wanted) or self._fetches != self._ls.engine.fetches

    async def _keep_up(self) -> None:
        ls = self._ls
        try:
            await self.quiet()
            with ls.working("Indexing the project") as progress:
                while self._is_due or self._has_news:
                    self._is_due = False
                    if ls.engine.wanted:
                        self.note_wait(time.monotonic())
                        await in_slices(ls.engine.fetch(), progress, self.quiet)
                    if self._fetches != ls.engine.fetches:
                        self._fetches = ls.engine.fetches
                        await ls.publish_changed()
                    for document in [ls.documents[key] for key in self._recent if key in ls.documents]:
                        await self.quiet()
                        await in_slices(self._completing(document), progress, self.quiet)
            if self._reading_since and not self.patience:
                ls.refresh_hints()
        except Exception:
            log.exception("the project could not be indexed")
        finally:
            self._reading_since = None
        self._then.wake()

    def _completing(self, document: Document) -> Iterator[None]:
        ls, lines = self._ls, document.lines
        for _ in ls.preparing(document):
            yield
            if document.lines is not lines:
                return
        if ls.documents.get(document.key) is document:
            ls.analysis(document)  # Only what an analysis holds is kept.
