"""The server's state: open documents, their settings, and when diagnostics go out."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import cast

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from liftls.analysis.inputs import FileContext
from liftls.engine.projects import Mistake, Project, Projects
from liftls.engine.workspace import Analysis, Opened, Workspace
from liftls.lsp import diagnostics
from liftls.lsp.actions import Actions
from liftls.lsp.client import Abilities
from liftls.lsp.documents import Document, document_key
from liftls.lsp.protocol import StrictProtocol
from liftls.session.editor import EditorSessions, buffer
from liftls.session.standings import Known, Standings
from liftls.session.store import Busy, StoreError
from liftls.syntax.lines import Encoding

# How long typing must pause before the diagnostics are moved, and how long work may hold the loop.
_PAUSE_SECONDS = 0.15
_SLICE_SECONDS = 0.015

log = logging.getLogger(__name__)


class Server(LanguageServer):
    protocol: StrictProtocol

    def __init__(self) -> None:
        super().__init__("liftls", version("liftls"), protocol_cls=StrictProtocol)
        self.engine = Workspace()
        self.documents: dict[str, Document] = {}
        self.abilities = Abilities()
        self.actions = Actions(self.engine, self.abilities)
        self.folders: list[Path] = []
        self.initial_settings: Mapping[str, object] = {}
        self._overrides: Mapping[str, object] = {}
        self._projects = Projects(self.folders, {})
        self._told: set[Mistake | str] = set()
        self._standings = Standings()

    @property
    def encoding(self) -> Encoding:
        agreed = self.server_capabilities.position_encoding or "utf-16"
        return cast(Encoding, getattr(agreed, "value", agreed))

    def configure(self, settings: Mapping[str, object]) -> None:
        """Take the editor's settings, on top of those that it started the server with."""
        overrides = {**self.initial_settings, **settings}
        if overrides != self._overrides:
            self._overrides = overrides
            self._projects = Projects(self.folders, overrides)
            for document in self.documents.values():
                self.refresh(document)

    def document(self, uri: str) -> Document | None:
        return self.documents.get(document_key(uri))

    def project(self, document: Document) -> Project:
        project = self._projects.of(
            document.file.parent if document.file else next(iter(self.folders), Path.cwd())
        )
        for mistake in project.mistakes:
            if mistake not in self._told:
                self._told.add(mistake)
                self.tell(
                    f"{mistake.path or 'editor settings'}: {mistake.message}", types.MessageType.Warning
                )
        return project

    def analysis(self, document: Document | None) -> Analysis | None:
        """The analysis of the text as it is now. None for a closed or an excluded document."""
        context = self._context(document) if document else None
        return self.engine.analyse(document.key, document.text, context) if document and context else None

    def opened(self, document: Document) -> Opened:
        """The text as it is now, even if the settings exclude it."""
        context = self._context(document) or self.project(document).context(Path(document.key))
        return buffer(self.engine, self.engine.analyse(document.key, document.text, context))

    def sessions(self, first: Path | None = None) -> EditorSessions:
        """The sessions of the project around `first`, or else of every project that the editor has open."""
        files = {one.file: partial(self.opened, one) for one in self.documents.values() if one.file}
        folders = [first] if first else [*self.folders, *(file.parent for file in files)]
        return EditorSessions(folders or [Path.cwd()], self._projects, files)

    def _context(self, document: Document) -> FileContext | None:
        """None if the settings exclude the document."""
        project, file = self.project(document), document.file
        if file and project.excludes(file):
            return None
        return project.context(Path(document.key))._replace(standings=self._known(document).standings)

    def _known(self, document: Document) -> Known:
        file = document.file
        known = self._standings.of(self.project(document).root, file) if file else Known()
        if known.fault:
            self._warn_once(known.fault)
        return known

    def _warn_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self.tell(message, types.MessageType.Warning)

    def show_decisions(self) -> None:
        """Publish again wherever a session has changed what is reported."""
        for document in self.documents.values():
            if document.saved and document.saved.context.standings != self._known(document).standings:
                self.refresh(document)

    def tell(self, message: str, kind: types.MessageType) -> None:
        self.window_show_message(types.ShowMessageParams(type=kind, message=f"liftls: {message}"))

    def refresh(self, document: Document) -> None:
        """Publish all of a document's holes, under the settings that are on disk now."""
        self._projects.forget()
        document.is_due = True
        self._schedule(document, 0)

    def follow(self, document: Document) -> None:
        """After an edit, move the diagnostics with the text and drop those that it closed."""
        self._schedule(document, 0 if document.is_due else _PAUSE_SECONDS)

    def close(self, document: Document) -> None:
        if document.task:
            document.task.cancel()
        del self.documents[document.key]
        self.engine.close(document.key)
        self._standings.forget(Path(document.key))
        self._send(document, [])

    def _schedule(self, document: Document, delay: float) -> None:
        # Work on an outdated version stops at its next pause, so its results are never sent.
        if document.task:
            document.task.cancel()
        document.task = asyncio.create_task(self._publish(document, delay))

    async def _publish(self, document: Document, delay: float) -> None:
        try:
            if delay:
                await asyncio.sleep(delay)
            if context := self._context(document):
                await _in_slices(self.engine.prepare(document.key, document.text, context))
            self._show(document, self.analysis(document))
            if context and document.is_unsynced:
                await self._sync(document)
        except Exception as error:
            log.exception("analysing %s failed", document.uri)
            self.tell(
                f"analysing {document.key} failed with {error!r}; this is a bug.", types.MessageType.Error
            )

    async def _sync(self, document: Document) -> None:
        """Tell a save to the file's sessions. It comes after the diagnostics, and creates no store."""
        root, known = self.project(document).root, self._known(document)
        if document.file and known.has_store:
            try:
                await _in_slices(
                    self.sessions().saved(root, self.opened(document), known.entries, document.synced)
                )
            except Busy:
                return
            except StoreError as error:
                self._warn_once(str(error))
        document.is_unsynced = False
        self.show_decisions()

    def _show(self, document: Document, analysis: Analysis | None) -> None:
        is_due, document.is_due = document.is_due, False
        if analysis is None:
            self._send(document, [])
            return
        if is_due or document.saved is None:
            document.saved = analysis
        document.published = diagnostics.publication(
            document, analysis, document.saved, self.abilities.shows_related
        )
        self._send(document, [one for _, one in document.published.diagnostics])

    def _send(self, document: Document, found: list[dict[str, object]]) -> None:
        params = {"uri": document.uri, "version": document.version, "diagnostics": found}
        self.protocol.notify_plain(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)


async def _in_slices(steps: Iterator[None]) -> None:
    resumed = time.monotonic()
    for _ in steps:
        if time.monotonic() - resumed > _SLICE_SECONDS:
            await asyncio.sleep(0.001)
            resumed = time.monotonic()
