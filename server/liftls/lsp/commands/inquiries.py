"""The commands `liftls.survey` and `liftls.investigate`. Both work in a process of their own."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pydantic import Field
from pygls.exceptions import JsonRpcInvalidParams

from liftls.errors import LiftlsError, counted
from liftls.lsp.background.jobs import User, run_job
from liftls.lsp.commands.arguments import Argument, Position, add_command
from liftls.lsp.handlers import pages
from liftls.lsp.handlers.actions import INVESTIGATE
from liftls.lsp.protocol.documents import file_of
from liftls.lsp.state import Server
from liftls.session.editor import EditorSessions
from liftls.session.operations import NoSuchSession
from liftls.workspace.project.projects import Projects

if TYPE_CHECKING:
    from liftls.investigate.options import Request

Record = dict[str, Any]


class Survey(Argument):
    """`uri` is a folder, or a file in the project that is meant. With `show`, the server opens the page."""

    uri: str | None = None
    show: bool = False


class Investigate(Survey):
    """With neither a function, a hole nor a question, the latest investigation goes on."""

    subject: str | None = None
    function: str | None = None
    position: Position | None = None
    hole: str | None = None
    question: str | None = None
    max_iterations: int = Field(default=10, ge=1)
    pause: bool = False
    agent: str | None = None
    model: str | None = None
    timeout: float | None = Field(default=None, gt=0)


def register(server: Server) -> None:
    add_command(server, "liftls.survey", Survey, survey, writes=False)
    add_command(server, "liftls.editor.project", Survey, project_page)
    add_command(server, INVESTIGATE, Investigate, investigate)


async def survey(ls: Server, given: Survey) -> Record:
    async def work() -> Record:
        texts = {str(path): text for path, text in _texts(ls).items()}
        job = partial(_survey, folder_for(ls, given.uri), ls.folders.new_projects, texts)
        found = await run_job(ls, "Surveying the project", job)
        if given.show:
            pages.show(ls, "survey", found["markdown"])
        return found

    return await _aloud(ls, given, work())


def _survey(folder: Path, projects: Callable[[], Projects], texts: Mapping[str, str], user: User) -> Record:
    from liftls.survey.measuring import measure
    from liftls.survey.records import record
    from liftls.survey.report import markdown

    found = measure(
        folder, projects(), texts, lambda done, total: user.tell(f"{done} of {total}", done, total or 1)
    )
    message = f"Surveyed {counted(len(found.inventory.modules), 'module')}"
    message += (
        f"; the report names {len(found.inventory.unread)} that could not be read."
        if found.inventory.unread
        else "."
    )
    return record(found, folder) | {
        "uri": folder.as_uri(),
        "markdown": markdown(found, folder),
        "message": message,
    }


async def project_page(ls: Server, given: Survey) -> Record:
    """The session of a folder, opened if need be and checked against the saved files."""
    folder = folder_for(ls, given.uri)
    session = await run_job(
        ls, "Opening the project's session", partial(_opened, folder, ls.folders.new_projects)
    )
    return {"session_id": session, "markdown": ls.sessions(folder).export_markdown(session)}


def _opened(folder: Path, projects: Callable[[], Projects], _: User) -> str:
    sessions = EditorSessions([folder], projects(), {})
    with suppress(NoSuchSession):  # Opening would start a new session in the place of a finalized one.
        return sessions.sync(str(folder)).session_id
    return sessions.open(str(folder)).session_id


async def investigate(ls: Server, given: Investigate) -> Record:
    async def work() -> Record:
        from liftls.investigate.options import Request

        agent = given.agent
        if agent:
            ls.check_trusted("An outside command")
        elif not ls.abilities.is_trusted:  # Such a command would take its orders from the workspace.
            agent = ""
        request = Request(
            _asked(ls, given),
            given.hole,
            given.max_iterations,
            given.pause,
            agent,
            given.model,
            given.timeout,
        )
        root = ls.folders.projects.of(folder_for(ls, given.uri)).root
        job = partial(_investigate, request, root, ls.folders.new_projects, _texts(ls))
        found = await run_job(ls, "Investigating", job)
        if given.show:
            if ls.abilities.shows_documents:
                ls.window_show_document(types.ShowDocumentParams(found["uri"], take_focus=True))
            ls.tell(found["message"] + ("" if ls.abilities.shows_documents else f" See {found['folder']}."))
        return found

    return await _aloud(ls, given, work())


def _investigate(
    request: Request, root: Path, projects: Callable[[], Projects], texts: Mapping[Path, str], user: User
) -> Record:
    from liftls.investigate import notebook, running
    from liftls.investigate.pages import named

    result = running.investigate(request, root, user.tell, user.ask, projects(), texts)
    if result.status == "template":
        page, message = notebook.QUESTION, result.summary
    else:
        page, message = notebook.FINDINGS, f"{named(result.status)}: {result.summary}"
    return result.record() | {"uri": (result.folder / page).as_uri(), "message": message}


def _asked(ls: Server, given: Investigate) -> str | None:
    """As the command line would have it."""
    is_placed = given.function or given.position or (given.hole and given.uri)
    if given.question and (given.subject or given.function or given.position or given.hole):
        raise JsonRpcInvalidParams("Give either `question`, or a function or a hole.")
    if given.subject:
        file, _, name = given.subject.rpartition("::")
        if not file or not name:
            raise LiftlsError(f"`{given.subject}` is not a subject; write it as FILE::NAME.")
        return f"{file_of(file) or ls.folders.first / file}::{name}"
    if not is_placed:
        return given.question
    if not given.uri:
        raise JsonRpcInvalidParams("Give `uri` along with `function` or `position`.")
    if not (path := file_of(given.uri)):
        raise LiftlsError("An investigation belongs to a file; save the buffer first.")
    label, document = given.function, ls.document(given.uri)
    if given.position and not label and document:
        key = ls.opened(document).analysis.function_at(document.offset(given.position.protocol()))
        label = key.label if key else None
    if not (label or given.hole):
        raise LiftlsError("Put the cursor in a function first.")
    return f"{path}::{label}" if label else str(path)


def folder_for(ls: Server, uri: str | None) -> Path:
    """A folder itself, or the root of a file's project."""
    path = (uri and file_of(uri)) or next(iter(ls.folders.paths.values()), None)
    if not path:
        raise LiftlsError("There is no project; open a folder or a file in one first.")
    if not os.path.exists(path) and not ls.document(uri or ""):
        raise LiftlsError(f"{path} does not exist.")
    return path if os.path.isdir(path) else ls.folders.projects.of(path.parent).root


def _texts(ls: Server) -> dict[Path, str]:
    return {document.file: document.text for document in ls.documents.values() if document.file}


async def _aloud(ls: Server, given: Survey, work: Awaitable[Record]) -> Record:
    """A client that leaves the showing to us may only log a command's error."""
    try:
        return await work
    except LiftlsError as error:
        if given.show:
            ls.tell(str(error), types.MessageType.Warning)
        raise
