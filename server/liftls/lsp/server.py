"""The handlers of documents: a few lines for each request."""

from __future__ import annotations

import logging
from collections.abc import Awaitable
from functools import partial
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from liftls import rules
from liftls.data.hole import digest
from liftls.data.session import Session
from liftls.errors import LiftlsError, counted
from liftls.fixes import apply_edits
from liftls.lsp.commands import inquiries, review, sessions, tracing, verifying
from liftls.lsp.commands.arguments import Argument, add_command
from liftls.lsp.commands.waiting import completely_analysed, when_analysed
from liftls.lsp.folders import Folders, section
from liftls.lsp.handlers import inlays, plain, verdicts, watching
from liftls.lsp.handlers.actions import ACT, APPLY, KINDS, PICK, RECORD, SHOW_HOLES, Actions
from liftls.lsp.handlers.diagnostics import SOURCE
from liftls.lsp.handlers.hover import hover
from liftls.lsp.protocol import transport
from liftls.lsp.protocol.client import abilities_of
from liftls.lsp.protocol.documents import Document, Published
from liftls.lsp.protocol.messages import failed
from liftls.lsp.state import Server
from liftls.process import garbage
from liftls.session.editor import buffer
from liftls.source.lines import Lines
from liftls.syntax.facts import Span
from liftls.workspace.analysed import SKETCH
from liftls.workspace.workspace import Analysis

server = Server()
for _part in (sessions, inquiries, plain, review, tracing, verifying, watching):
    _part.register(server)


def serve() -> int:
    logging.basicConfig(level=logging.ERROR, format="liftls: %(message)s")
    rules.detectors()
    garbage.collect_rarely()
    return transport.run(server.protocol, lambda: server.process_id)


@server.feature(types.INITIALIZE)
def initialize(ls: Server, params: types.InitializeParams) -> None:
    ls.abilities = abilities_of(params)
    ls.actions = Actions(ls.engine, ls.abilities)
    uris = [folder.uri for folder in params.workspace_folders or ()] or [params.root_uri or ""]
    ls.folders = Folders(uris, section(params.initialization_options))
    ls.protocol.capability_changes = {"experimental": {"liftls": {"protocol": review.PROTOCOL}}}
    if not ls.abilities.pulls_diagnostics:
        ls.protocol.capability_changes["diagnostic_provider"] = None
    if not ls.abilities.takes_literals:  # LSP allows the options only for a client that takes literals.
        ls.protocol.capability_changes["code_action_provider"] = True


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    if (old := ls.document(item.uri)) and old.task:
        old.task.cancel()
    document = Document(item.uri, item.version, Lines(item.text), ls.encoding)
    document.note_disk()
    ls.documents[document.key] = document
    ls.folders.projects.forget()
    ls.background.note_use(document)
    ls.refresh(document)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(ls: Server, params: types.DidChangeTextDocumentParams) -> None:
    if document := ls.document(params.text_document.uri):
        for change in params.content_changes:
            document.change(change)
        document.version = params.text_document.version
        ls.edited(document)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def did_save(ls: Server, params: types.DidSaveTextDocumentParams) -> None:
    if document := ls.document(params.text_document.uri):
        ls.saved(document)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    if document := ls.document(params.text_document.uri):
        ls.close(document)


@server.feature(
    types.TEXT_DOCUMENT_DIAGNOSTIC,
    types.DiagnosticOptions(identifier=SOURCE, inter_file_dependencies=True, workspace_diagnostics=False),
)
def pull_diagnostics(ls: Server, params: types.DocumentDiagnosticParams) -> object:
    def report(found: Published) -> dict[str, Any]:
        result_id = digest(found.json)
        if result_id == params.previous_result_id:
            return {"kind": "unchanged", "resultId": result_id}
        return {"kind": "full", "resultId": result_id, "items": [entry.data for entry in found.entries]}

    def answer(document: Document, analysis: Analysis) -> object:
        return complete(document) if ls.abilities.only_pulls else report(ls.diagnose(document, analysis))

    async def complete(document: Document) -> dict[str, Any]:
        return report(ls.diagnose(document, await completely_analysed(ls, document)))

    return when_analysed(ls, params.text_document.uri, answer, lambda _: ()) or report(Published("", {}))


@server.feature(types.TEXT_DOCUMENT_HOVER)
def on_hover(ls: Server, params: types.HoverParams) -> object:
    def answer(document: Document, analysis: Analysis) -> types.Hover | None:
        offset = document.offset(params.position)
        return hover(ls.engine, document, analysis, offset, ls.abilities)

    def about(document: Document) -> list[Span]:
        return [document.span(types.Range(params.position, params.position))]

    return when_analysed(ls, params.text_document.uri, answer, about)


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(code_action_kinds=KINDS, resolve_provider=True)
)
def code_actions(ls: Server, params: types.CodeActionParams) -> object:
    def about(document: Document) -> list[Span]:
        return [
            document.span(params.range),
            *(document.span(diagnostic.range) for diagnostic in params.context.diagnostics),
        ]

    # Whether any fill is safe takes the whole file, which changes again and again during indexing.
    is_local = not ls.background.patience and not any(
        kind.startswith("source") for kind in params.context.only or ()
    )
    answer = partial(ls.actions.at, params=params)
    return when_analysed(ls, params.text_document.uri, answer, about if is_local else None) or []


@server.feature(types.CODE_ACTION_RESOLVE)
def resolve_action(ls: Server, action: types.CodeAction) -> types.CodeAction:
    return ls.actions.resolve(action)


@server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
def inlay_hints(ls: Server, params: types.InlayHintParams) -> object:
    return when_analysed(ls, params.text_document.uri, partial(inlays.hints, ls, where=params.range)) or []


server.feature(types.INLAY_HINT_RESOLVE)(inlays.resolve)


@server.feature(types.TEXT_DOCUMENT_CODE_LENS)
def code_lenses(ls: Server, params: types.CodeLensParams) -> object:
    def lenses(document: Document, analysis: Analysis) -> list[types.CodeLens]:
        found = []
        for key in analysis.functions if analysis.context.settings.code_lens else ():
            count = len(analysis.holes(key))
            optional = count - len(analysis.reported(key)) if ls.abilities.prompts else 0
            command = types.Command(
                title=counted(count, "hole")
                + (f" ({'all' if optional == count else optional} optional)" if optional else ""),
                command=PICK if ls.abilities.prompts else SHOW_HOLES,
                arguments=[{"uri": document.uri, "function": key.label}],
            )
            found.append(types.CodeLens(document.range(analysis.name_span(key)), command))
            if verdicts.has_postcondition(ls.engine, analysis, key):
                title = verdicts.title(verdicts.known(ls.engine, analysis, key))
                given = {"uri": document.uri, "function": key.label, "verb": "verify"}
                found.append(
                    types.CodeLens(
                        found[-1].range, types.Command(title=title, command=ACT, arguments=[given])
                    )
                )
        return found

    return when_analysed(ls, params.text_document.uri, lenses) or []


class _Ticket(Argument):
    ticket: str


async def apply_action(ls: Server, given: _Ticket) -> object:
    """Carry out an action for a client that takes only commands."""
    edit, then = ls.actions.steps(given.model_dump())
    await ls.apply(edit, "liftls")
    result = ls.protocol.run_command(then.command, then.arguments) if then else None
    return await result if isinstance(result, Awaitable) else result


def record(ls: Server, given: _Ticket) -> Session:
    """Record the fill of a quick-fix that the client has just applied."""
    document, _, before, _, offer, _ = ls.actions.redeem(given.ticket)
    if offer is None:
        raise JsonRpcInvalidParams("That action is not a fill.")
    now = ls.analysis(ls.document(document.uri), SKETCH)
    # The client's `didChange` may come before or after this. Any other text needs a closer look.
    has_moved_on = now and now.text not in (before.text, apply_edits(before.text, offer.edits))
    if now and has_moved_on and any(hole.identity == offer.hole.identity for hole in now.reported()):
        raise _shown(ls, "the fill is not in the document, so it was not recorded.")
    try:
        return ls.sessions().record(
            ls.project(document).root, buffer(ls.engine, ls.engine.completed(before)), offer
        )
    except LiftlsError as error:
        raise _shown(ls, f"the fill was not recorded. {error}") from None


def _shown(ls: Server, message: str) -> JsonRpcException:
    ls.tell(message, types.MessageType.Error)
    return failed(message)


add_command(server, APPLY, _Ticket, apply_action)
add_command(server, RECORD, _Ticket, record)
