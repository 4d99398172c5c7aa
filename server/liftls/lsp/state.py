"""The server's state: open documents, their settings, and when diagnostics go out."""

from __future__ import annotations

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from liftls.errors import LiftlsError
from liftls.lsp.background.solver import Solver
from liftls.lsp.background.suggestions import Background
from liftls.lsp.folders import Folders
from liftls.lsp.handlers import diagnostics
from liftls.lsp.handlers.actions import Actions
from liftls.lsp.protocol.client import Abilities
from liftls.lsp.protocol.conversion import tolerant_converter
from liftls.lsp.protocol.documents import Document, Published, document_key
from liftls.lsp.protocol.messages import StrictProtocol, failed
from liftls.lsp.protocol.progress import Progress, in_slices
from liftls.semantic.inputs import FileContext
from liftls.session.decisions import DecisionReader, FileDecisions
from liftls.session.editor import EditorSessions, buffer
from liftls.session.store import Busy, StoreError
from liftls.source.boundary import Boundary, Outside
from liftls.source.lines import Encoding
from liftls.workspace.analysed import SKETCH, Focus
from liftls.workspace.comparing import Unsolved, without_solver
from liftls.workspace.project.projects import Mistake, Project
from liftls.workspace.solver_cache import Unanswered
from liftls.workspace.workspace import Analysis, Opened, Workspace

# Tells a client with prompts that a file's holes or sessions may have changed.
DID_CHANGE_HOLES = "liftls/didChangeHoles"
# How long typing must pause before the text is analysed.
_PAUSE_SECONDS = 0.15

log = logging.getLogger(__name__)


class Server(LanguageServer):
    protocol: StrictProtocol

    def __init__(self) -> None:
        super().__init__(
            "liftls", version("liftls"), protocol_cls=StrictProtocol, converter_factory=tolerant_converter
        )
        self.engine = Workspace(lambda: self.folders.projects, defers=True)
        self.documents: dict[str, Document] = {}
        self.abilities = Abilities()
        self.actions = Actions(self.engine, self.abilities)
        self.folders = Folders()
        # The runs of fills that are in their documents, and still to be recorded.
        self.recordings: set[asyncio.Task[None]] = set()
        # The saves whose sync is waiting for the solver.
        self.syncs: set[asyncio.Task[None]] = set()
        self.solver: Solver = Solver(self)
        self.background: Background = Background(self, then=self.solver)
        self._told: set[Mistake | str] = set()
        self._decisions = DecisionReader()
        self._tasks: set[asyncio.Future[Any]] = set()

    @property
    def encoding(self) -> Encoding:
        agreed = self.server_capabilities.position_encoding or "utf-16"
        return cast(Encoding, getattr(agreed, "value", agreed))

    def document(self, uri: str) -> Document | None:
        return self.documents.get(document_key(uri))

    def project(self, document: Document) -> Project:
        project = self.folders.projects.of(document.file.parent if document.file else self.folders.first)
        for mistake in project.mistakes:
            if mistake not in self._told:
                self._told.add(mistake)
                self.tell(
                    f"{mistake.path or 'editor settings'}: {mistake.message}", types.MessageType.Warning
                )
        return project

    def context(self, document: Document) -> FileContext | None:
        """None if the settings exclude the document."""
        project, file = self.project(document), document.file
        if file and project.excludes(file):
            return None
        return self._decisions_of(document).added_to(project.context(Path(document.key)))

    def analysis(self, document: Document | None, focus: Focus = None) -> Analysis | None:
        """The analysis of the text as it is now. None for a closed or an excluded document."""
        if not document or not (context := self.context(document)):
            return None
        return self.engine.analyse(document.key, document.text, context, focus)

    def opened(self, document: Document) -> Opened:
        """The text as it is now, even if the settings exclude it."""
        context = self.context(document) or self.project(document).context(Path(document.key))
        return buffer(self.engine, self.engine.analyse(document.key, document.text, context))

    def preparing(self, document: Document, patience: float = 0, focus: Focus = None) -> Iterator[None]:
        """The steps after which `analysis` is quick."""
        if self.documents.get(document.key) is document and (context := self.context(document)):
            for _ in self.engine.prepare(document.key, document.text, context, patience, focus):
                yield
                if self.documents.get(document.key) is not document:
                    return

    def check_inside(self, file: Path) -> None:
        """For an edit to a file that the user has not chosen. Raises `LiftlsError` if a link leads out."""
        root = self.folders.projects.of(file.parent).root
        try:
            Boundary(root, *self.folders.paths.values()).check(file)
        except Outside as error:
            advice = "to change it all the same, open it and work on it alone"
            raise LiftlsError(f"{file.name} was left alone, since {error}; {advice}.") from None

    def sessions(self, first: Path | None = None) -> EditorSessions:
        """The sessions of the project around `first`, or else of every project that the editor has open."""
        files = {
            document.file: partial(self.opened, document)
            for document in self.documents.values()
            if document.file
        }
        folders = [first] if first else [*self.folders.paths.values(), *(file.parent for file in files)]
        return EditorSessions(folders or [self.folders.first], self.folders.projects, files)

    def _decisions_of(self, document: Document) -> FileDecisions:
        file = document.file
        known = self._decisions.of(self.project(document).root, file) if file else FileDecisions()
        if known.fault:
            self.warn_once(known.fault)
        return known

    def tell(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        # VS Code would turn `[a](b)` in the user's text into a link, even to a command.
        text = f"liftls: {message}".replace("](", "] (")
        self.window_show_message(types.ShowMessageParams(type=kind, message=text))

    def warn_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self.tell(message, types.MessageType.Warning)

    def check_trusted(self, what: str) -> None:
        if not self.abilities.is_trusted:
            raise LiftlsError(f"{what} runs the workspace's code; trust the workspace first.")

    def working(self, title: str, is_cancellable: bool = False) -> Progress:
        return Progress(self.protocol, title, self.abilities.shows_progress, is_cancellable)

    def start(self, work: Awaitable[object]) -> None:
        """Run work in the background. The loop itself would not keep it alive."""
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)

    async def recorded(self) -> None:
        while self.recordings:
            await asyncio.wait(self.recordings)

    async def apply(self, edit: types.WorkspaceEdit, label: str) -> None:
        if not self.abilities.applies_edits:
            raise failed("This editor cannot apply edits; use `liftls session` on the command line.")
        answer = await self.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit, label))
        if not answer.applied:
            raise failed(
                f"The editor did not apply the edit: {answer.failure_reason or 'it gave no reason'}."
            )

    def recheck(self) -> None:
        """Publish again wherever a setting or a session has changed what is reported."""
        self.folders.projects.forget()
        stale = [
            document for document in self.documents.values() if self.context(document) != document.context
        ]
        for document in stale:
            self.refresh(document)
        if stale:
            self.start(self.look_again(is_thorough=True))
            self.refresh_hints()

    def refresh_hints(self) -> None:
        if self.abilities.refreshes_lenses:
            self.workspace_code_lens_refresh(None)
        if self.abilities.refreshes_inlays:
            self.workspace_inlay_hint_refresh(None)

    async def catch_up(self, cause: Document | None = None) -> None:
        """Publish again where another file changed the holes; then do what diagnostics left for later."""
        await self.publish_changed(cause)
        self.background.wake()

    async def solved(self) -> None:
        """The solver has answered, which may change holes and verdicts."""
        await self.publish_changed()
        if self.abilities.refreshes_lenses:
            self.workspace_code_lens_refresh(None)
        self._announce(None)

    def is_settled(self, document: Document) -> bool:
        """Whether it is open, and its diagnostics are those of its text."""
        analysis, is_open = document.analysis, self.documents.get(document.key) is document
        return is_open and analysis is not None and analysis.text == document.text and not document.is_due

    async def publish_changed(self, cause: Document | None = None) -> None:
        """Publish again where holes have changed with no edit. An edited document has its own turn coming."""
        has_news = False
        for document in list(self.documents.values()):
            if document is not cause and self.is_settled(document):
                await in_slices(self.preparing(document, focus=SKETCH))
                if self.is_settled(document):
                    has_news |= self._republish(document)
        if has_news:
            self.refresh_hints()
            self.background.see_to_news()

    def _republish(self, document: Document) -> bool:
        is_same = self.analysis(document, SKETCH) is document.analysis
        if not is_same or document.published.has_stale:
            self._send(document)
            self._announce(document.uri)
        return not is_same

    async def look_again(self, is_thorough: bool) -> None:
        """Take in what has changed in the files that are not open."""
        revision = self.engine.db.revision
        await in_slices(self.engine.look_again(is_thorough))
        if revision != self.engine.db.revision or self.engine.wanted:
            await self.catch_up()

    def sessions_changed(self) -> None:
        self.recheck()
        self._announce(None)

    def refresh(self, document: Document) -> None:
        """Publish a document's holes at once."""
        document.is_due, document.context = True, self.context(document)
        self._schedule(document, 0)

    def saved(self, document: Document) -> None:
        document.note_disk()
        self.folders.projects.forget()
        if self.context(document) != document.context:
            self.recheck()
        document.is_unsynced = True
        self.background.note_edit()
        self.background.note_use(document)
        self.refresh(document)

    def edited(self, document: Document) -> None:
        self.background.note_edit()
        self.background.note_use(document)
        self.follow(document)

    def follow(self, document: Document) -> None:
        """Publish a document's holes once the typing pauses."""
        self._schedule(document, 0 if document.is_due else _PAUSE_SECONDS)

    def close(self, document: Document) -> None:
        if document.task:
            document.task.cancel()
        del self.documents[document.key]
        self.solver.forget(document.key)
        self.engine.close(document.key)
        self._decisions.forget(Path(document.key))
        self.start(self.catch_up(document))
        if not self.abilities.pulls_diagnostics:
            self._push(document, Published("", {}))
        self._announce(document.uri)

    def diagnose(self, document: Document, analysis: Analysis | None) -> Published:
        """The diagnostics for the text as it is now."""
        document.take(analysis)
        if analysis is None:
            document.published = Published("", {})
            return document.published
        # A note on broken code waits for the save, unless none will come or the client cannot be told of it.
        is_quiet = document.file is not None and not self.abilities.only_pulls
        found = diagnostics.publication(document, analysis, self.abilities.shows_related, is_quiet)
        broken = {
            key: other.analysis
            for key, other in self.documents.items()
            if other.analysis and other.half_typed
        }
        document.published = diagnostics.with_stale(document, found, broken) if broken else found
        if document.published.has_stale:
            document.with_stale.append(document.published)
        return document.published

    def _send(self, document: Document) -> None:
        before, found = document.published, self.diagnose(document, self.analysis(document, SKETCH))
        if not self.abilities.pulls_diagnostics:
            self._push(document, found)
        elif self.abilities.refreshes_diagnostics and (document.is_due or found.json != before.json):
            self.workspace_diagnostic_refresh(None)

    def _schedule(self, document: Document, delay: float) -> None:
        # Work on an outdated version stops at its next pause, so its results are never sent.
        if document.task:
            document.task.cancel()
        document.task = asyncio.create_task(self._publish(document, delay))

    async def _publish(self, document: Document, delay: float) -> None:
        try:
            if delay:
                await asyncio.sleep(delay)
                if document.file and document.is_as_on_disk():
                    self.saved(document)
                    return
            with self.working(f"Analysing {Path(document.key).name}") as progress:
                patience, began = self.background.patience if document.is_due else 0, time.monotonic()
                await in_slices(self.preparing(document, patience, SKETCH), progress)
            if patience and self.engine.wanted:
                self.background.note_wait(began)
            self._send(document)
            document.is_due = False
            self.engine.note_saved(document.key)
            self.start(self.catch_up(document))
            if document.is_unsynced and not document.recordings:
                await self._sync(document)
            self._announce(document.uri)
        except Exception as error:
            log.exception("analysing %s failed", document.uri)
            self.tell(
                f"analysing {document.key} failed with {error!r}; this is a bug.", types.MessageType.Error
            )

    async def _sync(self, document: Document) -> None:
        """Tell a save to the file's sessions. It comes after the diagnostics, and creates no store."""
        root, known = self.project(document).root, self._decisions_of(document)
        if not (known.has_store and self.context(document)):
            document.is_unsynced = False
            return
        try:
            with without_solver():
                await in_slices(
                    self.sessions().saved(root, self.opened(document), known.entries, document.synced)
                )
        except (Unsolved, Unanswered) as unsolved:
            self.syncs.add(task := asyncio.create_task(self._sync_after(unsolved, document)))
            task.add_done_callback(self.syncs.discard)
            return
        except Busy:
            return
        except StoreError as error:
            self.warn_once(str(error))
        document.is_unsynced = False
        self.recheck()

    async def _sync_after(self, unsolved: Unsolved | Unanswered, document: Document) -> None:
        await self.solver.settle(unsolved)
        if self.is_settled(document) and document.is_unsynced and not document.recordings:
            await self._sync(document)
            self._announce(document.uri)

    def _push(self, document: Document, found: Published) -> None:
        about = f'"uri":{json.dumps(document.uri)},"version":{json.dumps(document.version)}'
        params = f'{{{about},"diagnostics":{found.json}}}'
        self.protocol.notify_json(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)

    def _announce(self, uri: str | None) -> None:
        if self.abilities.prompts:
            self.protocol.notify_plain(DID_CHANGE_HOLES, {"uri": uri})
