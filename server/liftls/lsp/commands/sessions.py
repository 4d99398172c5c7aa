"""The commands `liftls.session.<verb>`. Each takes one JSON object."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from lsprotocol import types
from pydantic import AliasChoices, BaseModel, Field
from pygls.exceptions import JsonRpcInvalidParams

from liftls.data.jobs import Job
from liftls.data.session import Session
from liftls.db.queries import Database
from liftls.errors import LiftlsError
from liftls.fixes import edits_between
from liftls.lsp.background.jobs import User, run_job
from liftls.lsp.commands.arguments import Argument, Position, add_command
from liftls.lsp.protocol.documents import Document, file_of
from liftls.lsp.state import Server
from liftls.session.editor import EditorSessions
from liftls.source.lines import Lines
from liftls.workspace.files import SourceFile
from liftls.workspace.generated import is_generated
from liftls.workspace.project.projects import Projects

PREFIX = "liftls.session."
_READING = ("list", "show", "next", "diff", "export")
# These go by the holes that the code has, so they wait for the solver.
_REPORTING = ("list", "show", "next", "export", "sync", "finalize")


class _Project(Argument):
    """`uri` is a file or a folder in the project that is meant."""

    uri: str | None = None


class _Import(_Project):
    ir: dict[str, Any]
    detect: bool = Field(default=True, validation_alias=AliasChoices("detect", "detect_improvements"))


class _Function(_Project):
    subject: str | None = None
    function: str | None = None
    position: Position | None = None


class InSession(_Function):
    session_id: str | None = Field(
        default=None, validation_alias=AliasChoices("session_id", "sessionId", "id")
    )


class _Fill(InSession):
    hole: str
    value: str | None = None


class _Reject(InSession):
    hole: str | None = None
    checklist: bool = False
    why: str


class _Diff(InSession):
    old: int | None = None
    new: int | None = None


class _Export(InSession):
    format: Literal["json", "markdown"] = "json"


class Verify(InSession):
    execute: bool = False
    python: str | None = None


class Generate(InSession):
    write: bool = False
    tests: bool = False


def _reject(sessions: EditorSessions, wanted: str, given: _Reject) -> BaseModel:
    if given.checklist == (given.hole is not None):
        raise JsonRpcInvalidParams("Give either `hole` or `checklist`.")
    if given.hole is None:
        return sessions.reject_checklist(wanted, given.why)
    return sessions.reject(wanted, given.hole, given.why)


# Each verb's arguments, and what it does with the sessions, the session that is meant, and the arguments.
_VERBS: dict[str, tuple[type[_Project], Callable[[EditorSessions, str, Any], object]]] = {
    "open": (_Function, lambda sessions, wanted, _: sessions.open(wanted)),
    "import": (_Import, lambda sessions, _, given: sessions.import_ir(given.ir, detect=given.detect)),
    "list": (_Project, lambda sessions, *_: [session.model_dump() for session in sessions.all()]),
    "show": (InSession, lambda sessions, wanted, _: sessions.show(wanted)),
    "next": (InSession, lambda sessions, wanted, _: sessions.next(wanted)),
    "fill": (_Fill, lambda sessions, wanted, given: sessions.fill(wanted, given.hole, given.value)),
    "reject": (_Reject, _reject),
    "undo": (InSession, lambda sessions, wanted, _: sessions.undo(wanted)),
    "diff": (_Diff, lambda sessions, wanted, given: sessions.diff(wanted, given.old, given.new)),
    "sync": (InSession, lambda sessions, wanted, _: sessions.sync(wanted)),
    "finalize": (InSession, lambda sessions, wanted, _: sessions.finalize(wanted)),
    "abandon": (InSession, lambda sessions, wanted, _: sessions.abandon(wanted)),
    "export": (
        _Export,
        lambda sessions, wanted, given: (
            sessions.export if given.format == "json" else sessions.export_markdown
        )(wanted),
    ),
}


def register(server: Server) -> None:
    def run(verb: str, ls: Server, given: _Project) -> object:
        sessions, wanted = _sessions(ls, given), _wanted(ls, given)
        if verb not in _READING and _is_project(sessions, wanted):
            return _in_project(ls, verb, wanted, given)
        work = partial(_VERBS[verb][1], sessions, wanted, given)
        jobs = sessions.unsolved(None if verb == "list" else wanted) if verb in _REPORTING else []
        return _once_solved(ls, jobs, work)

    for verb, (model, _) in _VERBS.items():
        add_command(server, PREFIX + verb, model, partial(run, verb), verb not in _READING)
    add_command(server, PREFIX + "generate", Generate, generate)
    add_command(server, PREFIX + "verify", Verify, verify)


async def _once_solved(
    ls: Server, jobs: Sequence[tuple[Database, Job]], work: Callable[[], object]
) -> object:
    await ls.solver.answer(jobs)
    return await ls.solver.patiently(work)


def _is_project(sessions: EditorSessions, wanted: str) -> bool:
    return bool(wanted) and "::" not in wanted and sessions.is_project(wanted)


async def _in_project(ls: Server, verb: str, wanted: str, given: _Project) -> Any:
    """A change to a project's session surveys its saved files, which takes too long for the loop."""
    path = file_of(given.uri or "")
    folders = [path if os.path.isdir(path) else path.parent] if path else [*ls.folders.paths.values()]
    folders = folders or [ls.folders.first]
    work = partial(_project_verb, verb, wanted, given, folders, ls.folders.new_projects)
    return await run_job(ls, "Checking the project's plan", work)


def _project_verb(
    verb: str, wanted: str, given: Any, folders: Sequence[Path], projects: Callable[[], Projects], user: User
) -> object:
    sessions = EditorSessions(folders, projects(), {})
    if verb == "verify":
        return sessions.verify(wanted, execute=given.execute, python=given.python, on_start=user.tell)
    if verb == "generate":
        return sessions.generate(wanted, write=given.write, tests=given.tests).model_dump() | {"edit": None}
    return _VERBS[verb][1](sessions, wanted, given)


async def verify(ls: Server, given: Verify) -> Session:
    sessions, wanted = _sessions(ls, given), _wanted(ls, given)
    if given.execute:
        ls.check_trusted("Running a plan's checks")
    if _is_project(sessions, wanted):
        found: Session = await _in_project(ls, "verify", wanted, given)
        return found
    if given.execute:
        raise LiftlsError("Only a project's session runs anything; leave `execute` out.")
    with ls.working("Verifying the draft", is_cancellable=True) as progress:
        return await progress.during(sessions.verified(wanted, ls.solver.findings))


async def generate(ls: Server, given: Generate) -> dict[str, Any]:
    """Gives the edit, and with `write` has the client apply it. The next save tells the session."""
    sessions, wanted = _sessions(ls, given), _wanted(ls, given)
    if _is_project(sessions, wanted):
        return dict(await _in_project(ls, "generate", wanted, given))
    result, source, text, tests = await ls.solver.patiently(lambda: sessions.generated(wanted, given.tests))
    if given.write and tests:
        tests.check_replaceable()
        if (shown := ls.documents.get(str(tests.path))) and not is_generated(shown.text):
            raise LiftlsError(f"{tests.shown} is open with changes of yours, so it was left alone.")
    edit = None
    if result.metadata.get("subject"):
        edit = _edit(ls, source, text)
    elif given.write:  # There is no document to edit yet.
        result = sessions.generate(wanted, write=True)
    if given.write and edit:
        if str(source.path) not in ls.documents and "::" not in wanted:
            ls.check_inside(source.path)
        await ls.apply(edit, "liftls: Generate")
        result.written = True
    if given.write and tests and result.tests:
        tests.write()
        result.tests.written = True
    return result.model_dump() | {"edit": edit, "tests_uri": tests and tests.path.as_uri()}


def _edit(ls: Server, source: SourceFile, text: str) -> types.WorkspaceEdit | None:
    """For a file that is not open, the version is null: the disk has the truth."""
    document = ls.documents.get(str(source.path))
    document = document or Document(source.path.as_uri(), None, Lines(source.text), ls.encoding)
    edits = edits_between(source.text, text)
    return document.workspace_edit(edits, ls.abilities.versions_edits) if edits else None


def _sessions(ls: Server, given: _Project) -> EditorSessions:
    path = file_of(given.uri or "")
    return ls.sessions(path if not path or os.path.isdir(path) else path.parent)


def _wanted(ls: Server, given: _Project) -> str:
    """The id or the subject that the arguments name."""
    if not isinstance(given, _Function):
        return ""
    if named := str(getattr(given, "session_id", None) or given.subject or ""):
        uri, _, name = named.rpartition("::")
        return f"{path}::{name}" if (path := file_of(uri)) else str(file_of(named) or named)
    if not (given.function or given.position) and (path := file_of(given.uri or "")) and os.path.isdir(path):
        return str(path)
    if not given.uri or not (given.function or given.position):
        first = "`session_id`, or " if isinstance(given, InSession) else ""
        raise JsonRpcInvalidParams(
            f"Give {first}`subject`, a folder's `uri`, or a file's with `function` or `position`."
        )
    if not (file := file_of(given.uri)):
        raise LiftlsError("A session belongs to a file; save the buffer first.")
    label, document = given.function, ls.document(given.uri)
    if given.position and not label and document:
        offset = document.offset(given.position.protocol())
        key = ls.opened(document).analysis.subject_at(offset)
        label = key.label if key else None
    if not label:
        raise LiftlsError("There is no function or class at that position.")
    return f"{file}::{label}"
