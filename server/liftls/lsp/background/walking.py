"""Go through the files of some folders, open or not, without holding up other messages."""

from __future__ import annotations

import asyncio
import math
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from liftls.errors import LiftlsError
from liftls.lsp.protocol.documents import Document, file_of
from liftls.lsp.protocol.progress import Progress, in_slices
from liftls.lsp.state import Server
from liftls.source.lines import Lines
from liftls.workspace.files import files_under, read_source
from liftls.workspace.workspace import Analysis, Workspace


class Visit(NamedTuple):
    workspace: Workspace
    document: Document
    analysis: Analysis


class Walk:
    """Over what `uri` names, or else every workspace folder. `errors` gathers what cannot be read."""

    def __init__(self, ls: Server, uri: str | None) -> None:
        self._ls, self._document = ls, ls.document(uri) if uri else None
        self._tops = [top for top in ([file_of(uri)] if uri else ls.folders.paths.values()) if top]
        if not self._tops and not self._document:
            raise LiftlsError("There is no folder to look in; open one first.")
        self.files: dict[Path, None] = {}
        self.errors: list[str] = []

    async def visits(self, progress: Progress) -> AsyncIterator[Visit]:
        ls, workspace = self._ls, None
        # The editor may not yet have told of a change to the settings, and these results are not redone.
        ls.recheck()
        if self._document:
            self.files[Path(self._document.key)] = None
        for top in () if self._document else self._tops:
            found = files_under(top, ls.folders.projects, self._unreadable) if os.path.isdir(top) else [top]
            await in_slices(map(self.files.setdefault, found), progress)
        for done, path in enumerate(self.files):
            progress.reach(done, len(self.files), path.name)
            if not workspace or workspace.is_full:
                workspace = Workspace(lambda: ls.folders.projects, defers=True)
            try:
                visit = await self._visit(workspace, path)
            except LiftlsError as error:
                self.errors.append(f"{path}: {error}")
                continue
            if visit:
                yield visit
            workspace.close(str(path), keeps=True)
            await asyncio.sleep(0)

    async def _visit(self, workspace: Workspace, path: Path) -> Visit | None:
        ls = self._ls
        if document := self._document or ls.documents.get(str(path)):
            await in_slices(ls.preparing(document))
            analysis = ls.analysis(ls.document(document.uri))
            return Visit(ls.engine, document, analysis) if analysis else None
        document = Document(path.as_uri(), None, Lines(read_source(path).text), ls.encoding)
        if not (context := ls.context(document)):
            return None
        await in_slices(workspace.prepare(document.key, document.text, context, math.inf))
        return Visit(workspace, document, workspace.analyse(document.key, document.text, context))

    def _unreadable(self, error: OSError) -> None:
        self.errors.append(f"{error.filename}: it cannot be read: {error.strerror}")
