"""The handlers: a few lines for each request."""

from __future__ import annotations

import gc
import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from liftls import rules
from liftls.lsp import commands, transport
from liftls.lsp.actions import FIX_ALL, RECORD, Actions
from liftls.lsp.client import abilities_of
from liftls.lsp.documents import Document, document_key
from liftls.lsp.hover import hover
from liftls.lsp.state import Server
from liftls.model.errors import LiftlsError
from liftls.rewrite import apply_edits
from liftls.session.editor import buffer
from liftls.syntax.lines import Lines

SHOW_HOLES = "liftls.showHoles"

server = Server()
commands.register(server)


def serve() -> int:
    logging.basicConfig(level=logging.ERROR, format="liftls: %(message)s")
    rules.detectors()
    # Facts are many small objects that live long. Scanning them, or the modules, would stall saves.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    return transport.run(server.protocol, lambda: server.process_id)


def _section(settings: object) -> Mapping[str, object]:
    """Our settings, whether or not the client wraps them in `settings` or `liftls`."""
    for wrapper in ("settings", "liftls"):
        if isinstance(settings, dict) and wrapper in settings:
            settings = settings[wrapper]
    return settings if isinstance(settings, dict) else {}


@server.feature(types.INITIALIZE)
def initialize(ls: Server, params: types.InitializeParams) -> None:
    ls.abilities = abilities_of(params.capabilities)
    ls.actions = Actions(ls.engine, ls.abilities)
    uris = [folder.uri for folder in params.workspace_folders or ()] or [params.root_uri or ""]
    ls.folders += [Path(document_key(uri)) for uri in uris if uri.startswith("file:")]
    ls.initial_settings = _section(params.initialization_options)
    ls.configure({})


@server.feature(types.INITIALIZED)
def initialized(ls: Server, params: types.InitializedParams) -> None:
    if ls.abilities.has_configuration:
        wanted = types.ConfigurationParams([types.ConfigurationItem(section="liftls")])
        ls.workspace_configuration(wanted).add_done_callback(partial(_take_configuration, ls))


def _take_configuration(ls: Server, answer: Future[Sequence[object]]) -> None:
    if not answer.cancelled() and not answer.exception():
        ls.configure(_section(next(iter(answer.result() or ()), None)))


@server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
def did_change_configuration(ls: Server, params: types.DidChangeConfigurationParams) -> None:
    if isinstance(params.settings, dict) and "liftls" in params.settings:
        ls.configure(_section(params.settings["liftls"]))
    else:
        initialized(ls, types.InitializedParams())


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    if (old := ls.document(item.uri)) and old.task:
        old.task.cancel()
    document = Document(item.uri, item.version, Lines(item.text), ls.encoding)
    ls.documents[document.key] = document
    ls.refresh(document)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(ls: Server, params: types.DidChangeTextDocumentParams) -> None:
    if document := ls.document(params.text_document.uri):
        for change in params.content_changes:
            document.change(change)
        document.version = params.text_document.version
        ls.follow(document)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def did_save(ls: Server, params: types.DidSaveTextDocumentParams) -> None:
    if document := ls.document(params.text_document.uri):
        document.is_unsynced = True
        ls.refresh(document)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    if document := ls.document(params.text_document.uri):
        ls.close(document)


@server.feature(types.TEXT_DOCUMENT_HOVER)
def on_hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    document = ls.document(params.text_document.uri)
    if document and (analysis := ls.analysis(document)):
        return hover(
            ls.engine, document, analysis, document.offset(params.position), ls.abilities.reads_markdown
        )
    return None


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION,
    types.CodeActionOptions(
        code_action_kinds=[types.CodeActionKind.QuickFix, FIX_ALL], resolve_provider=True
    ),
)
def code_actions(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    document = ls.document(params.text_document.uri)
    analysis = ls.analysis(document)
    return ls.actions.at(document, analysis, params) if document and analysis else []


@server.feature(types.CODE_ACTION_RESOLVE)
def resolve_action(ls: Server, action: types.CodeAction) -> types.CodeAction:
    return ls.actions.resolve(action)


@server.feature(types.TEXT_DOCUMENT_CODE_LENS)
def code_lenses(ls: Server, params: types.CodeLensParams) -> list[types.CodeLens]:
    document = ls.document(params.text_document.uri)
    if not document or not (analysis := ls.analysis(document)):
        return []
    lenses = []
    for key in analysis.functions:
        count = len(analysis.holes(key))
        title = f"{count} hole{'' if count == 1 else 's'}"
        command = types.Command(
            title=title, command=SHOW_HOLES, arguments=[{"uri": document.uri, "function": key.label}]
        )
        lenses.append(types.CodeLens(document.range(analysis.name_span(key)), command))
    return lenses


def _argument(arguments: tuple[Any, ...], *names: str) -> list[str]:
    """The text fields of a command's one JSON object."""
    given = arguments[0] if len(arguments) == 1 and isinstance(arguments[0], dict) else {}
    if not all(isinstance(given.get(name), str) for name in names):
        raise JsonRpcInvalidParams(f"The command takes one object with {' and '.join(names)}.")
    return [given[name] for name in names]


def _failed(ls: Server, message: str) -> JsonRpcException:
    ls.tell(message, types.MessageType.Error)
    return JsonRpcException(message, types.LSPErrorCodes.RequestFailed.value)


@server.command(SHOW_HOLES)
def show_holes(ls: Server, *arguments: Any) -> None:
    uri, label = _argument(arguments, "uri", "function")
    analysis = ls.analysis(ls.document(uri))
    key = next((key for key in analysis.functions if key.label == label), None) if analysis else None
    if not analysis or not key:
        raise JsonRpcInvalidParams(f"No open document has the function {label}.")
    rows = [f"{hole.identifier}: {hole.message}" for hole in analysis.holes(key)]
    ls.tell(
        "\n".join([f"the holes of `{key.name}`:", *rows]) if rows else f"`{key.name}` has no holes.",
        types.MessageType.Info,
    )


@server.command(RECORD)
def record(ls: Server, *arguments: Any) -> dict[str, Any] | None:
    """Record the fill of a quick-fix that the client has just applied."""
    _argument(arguments, "ticket")
    document, _, before, _, offer = ls.actions.redeem(arguments[0])
    if offer is None:
        raise JsonRpcInvalidParams("That action is not a fill.")
    now = ls.analysis(ls.document(document.uri))
    # The client's `didChange` may come before or after this. Any other text needs a closer look.
    has_moved_on = now and now.text not in (before.text, apply_edits(before.text, offer.edits))
    if now and has_moved_on and any(hole.identity == offer.hole.identity for hole in now.reported()):
        raise _failed(ls, "the fill is not in the document, so it was not recorded.")
    try:
        return ls.sessions().record(ls.project(document).root, buffer(ls.engine, before), offer).model_dump()
    except LiftlsError as error:
        raise _failed(ls, f"the fill was not recorded. {error}") from None
