"""The commands `liftls.session.<verb>`. Each takes one JSON object."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from lsprotocol import types
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from liftls.engine.files import SourceFile
from liftls.formats.reading import mistakes_in
from liftls.lsp.documents import Document, document_key, edits_between
from liftls.lsp.state import Server
from liftls.model.errors import LiftlsError
from liftls.session.editor import EditorSessions
from liftls.syntax.lines import Lines

PREFIX = "liftls.session."


class _Position(BaseModel):
    line: int = Field(ge=0)
    character: int = Field(ge=0)


class _Project(BaseModel):
    """`uri` is a file or a folder in the project that is meant."""

    model_config = ConfigDict(extra="forbid", strict=True)

    uri: str | None = None


class _Import(_Project):
    ir: dict[str, Any]
    detect: bool = True


class _Function(_Project):
    subject: str | None = None
    function: str | None = None
    position: _Position | None = None


class _Session(_Function):
    session_id: str | None = Field(None, validation_alias=AliasChoices("session_id", "id"))


class _Fill(_Session):
    hole: str
    value: str | None = None


class _Reject(_Session):
    hole: str | None = None
    checklist: bool = False
    why: str


class _Diff(_Session):
    old: int | None = None
    new: int | None = None


class _Export(_Session):
    format: Literal["json", "markdown"] = "json"


class _Generate(_Session):
    write: bool = False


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
    "list": (_Project, lambda sessions, *_: [one.model_dump() for one in sessions.all()]),
    "show": (_Session, lambda sessions, wanted, _: sessions.show(wanted)),
    "next": (_Session, lambda sessions, wanted, _: sessions.next(wanted)),
    "fill": (_Fill, lambda sessions, wanted, given: sessions.fill(wanted, given.hole, given.value)),
    "reject": (_Reject, _reject),
    "undo": (_Session, lambda sessions, wanted, _: sessions.undo(wanted)),
    "diff": (_Diff, lambda sessions, wanted, given: sessions.diff(wanted, given.old, given.new)),
    "sync": (_Session, lambda sessions, wanted, _: sessions.sync(wanted)),
    "finalize": (_Session, lambda sessions, wanted, _: sessions.finalize(wanted)),
    "abandon": (_Session, lambda sessions, wanted, _: sessions.abandon(wanted)),
    "export": (
        _Export,
        lambda sessions, wanted, given: (
            sessions.export if given.format == "json" else sessions.export_markdown
        )(wanted),
    ),
}


def register(server: Server) -> None:
    def handler(
        model: type[_Project], work: Callable[[EditorSessions, str, Any], object]
    ) -> Callable[..., object]:
        def run(ls: Server, *arguments: Any) -> object:
            given = _parsed(model, arguments)
            try:
                result = work(_sessions(ls, given), _wanted(ls, given), given)
            except LiftlsError as error:
                raise _failed(str(error)) from None
            finally:
                ls.show_decisions()
            return result.model_dump() if isinstance(result, BaseModel) else result

        return run

    for verb, (model, work) in _VERBS.items():
        server.command(PREFIX + verb)(handler(model, work))
    server.command(PREFIX + "generate")(_generate)


async def _generate(ls: Server, *arguments: Any) -> dict[str, Any]:
    """Gives the edit, and with `write` has the client apply it. The next save tells the session."""
    given = _parsed(_Generate, arguments)
    try:
        sessions, wanted = _sessions(ls, given), _wanted(ls, given)
        result, source, text = sessions.generated(wanted)
        if not result.metadata.get("subject"):  # There is no document to edit yet.
            return (sessions.generate(wanted, write=True) if given.write else result).model_dump() | {
                "edit": None
            }
        edit = _edit(ls, source, text)
    except LiftlsError as error:
        raise _failed(str(error)) from None
    finally:
        ls.show_decisions()
    if given.write and edit:
        if not ls.abilities.applies_edits:
            raise _failed("This editor cannot apply edits; run `liftls session generate --write`.")
        answer = await ls.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit, "liftls: Generate"))
        if not answer.applied:
            raise _failed(
                f"The editor did not apply the edit: {answer.failure_reason or 'it gave no reason'}."
            )
        result.written = True
    return result.model_dump() | {"edit": edit}


def _edit(ls: Server, source: SourceFile, text: str) -> types.WorkspaceEdit | None:
    """For a file that is not open, the version is null: the disk has the truth."""
    document = ls.documents.get(str(source.path))
    document = document or Document(source.path.as_uri(), None, Lines(source.text), ls.encoding)
    edits = edits_between(source.text, text)
    return document.workspace_edit(edits, ls.abilities.versions_edits) if edits else None


def _parsed(model: Any, arguments: tuple[Any, ...]) -> Any:
    if len(arguments) > 1:
        raise JsonRpcInvalidParams("The command takes one object.")
    try:
        return model.model_validate(arguments[0] if arguments else {})
    except ValidationError as error:
        raise JsonRpcInvalidParams(f"The command's argument is not valid: {mistakes_in(error)}.") from None


def _sessions(ls: Server, given: _Project) -> EditorSessions:
    if not given.uri or not given.uri.startswith("file:"):
        return ls.sessions()
    path = Path(document_key(given.uri))
    return ls.sessions(path if path.is_dir() else path.parent)


def _wanted(ls: Server, given: _Project) -> str:
    """The id or the subject that the arguments name."""
    if not isinstance(given, _Function):
        return ""
    if named := getattr(given, "session_id", None) or given.subject:
        return str(named)
    if not given.uri or not (given.function or given.position):
        first = "`session_id`, or " if isinstance(given, _Session) else ""
        raise JsonRpcInvalidParams(f"Give {first}`subject`, or `uri` with `function` or `position`.")
    if not given.uri.startswith("file:"):
        raise LiftlsError("A session belongs to a file; save the buffer first.")
    label, document = given.function, ls.document(given.uri)
    if given.position and not label and document:
        offset = document.offset(types.Position(given.position.line, given.position.character))
        key = ls.opened(document).analysis.function_at(offset)
        label = key.label if key else None
    if not label:
        raise LiftlsError("There is no function at that position.")
    return f"{document_key(given.uri)}::{label}"


def _failed(message: str) -> JsonRpcException:
    return JsonRpcException(message, types.LSPErrorCodes.RequestFailed.value)
