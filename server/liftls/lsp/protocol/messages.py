"""pygls's protocol, tightened so that every request gets an answer.

As shipped, pygls stays silent on malformed parameters, on a result that it cannot serialise and
after `shutdown`. It serves requests before `initialize`, and a cancelled command keeps running.
"""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Generator, Sequence
from contextvars import ContextVar, copy_context
from enum import Enum
from typing import Any, Literal

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams, JsonRpcMethodNotFound
from pygls.protocol import LanguageServerProtocol, lsp_method

from liftls.lsp.handlers.diagnostics import SOURCE

# The token for progress that came with the command that is being run.
work_done_token: ContextVar[types.ProgressToken | None] = ContextVar("work_done_token", default=None)

log = logging.getLogger(__name__)


def failed(message: str) -> JsonRpcException:
    return JsonRpcException(message, types.LSPErrorCodes.RequestFailed.value)


def outdated(message: str) -> JsonRpcException:
    return JsonRpcException(message, types.LSPErrorCodes.ContentModified.value)


def _drop_foreign_diagnostics(params: object) -> None:
    """A client passes on those of every server, and a malformed one would fail the whole request."""
    context = params.get("context") if isinstance(params, dict) else None
    if isinstance(context, dict) and isinstance(given := context.get("diagnostics"), list):
        context["diagnostics"] = [
            item for item in given if isinstance(item, dict) and item.get("source") == SOURCE
        ]


class StrictProtocol(LanguageServerProtocol):
    """A handler is called as its request arrives. If it needs longer, it returns something to await."""

    def __init__(self, server: Any, converter: Any) -> None:
        super().__init__(server, converter)
        # Fields of the server's capabilities that depend on the client.
        self.capability_changes: dict[str, Any] = {}
        self.is_shut_down = False
        self._is_initialised = False
        self._unstructure = converter.unstructure
        self._running: dict[int | str, asyncio.Future[object]] = {}

    def receive(self, body: bytes) -> None:
        """Handle one message from the client."""
        try:
            data = json.loads(body)
        except (ValueError, RecursionError):
            self._refuse(None, types.ErrorCodes.ParseError, "The message is not JSON.")
            return
        if not isinstance(data, dict) or not isinstance(data.get("id"), int | str | None):
            self._refuse(None, types.ErrorCodes.InvalidRequest, "The message is not a JSON-RPC object.")
            return
        method, request_id = data.get("method"), data.get("id")
        is_reply = "method" not in data and ("result" in data or "error" in data)
        if data.get("error") is None:  # pygls takes the mere key for a failure.
            data.pop("error", None)
        if fault := None if is_reply else self._fault(data):
            if request_id is not None:
                self._refuse(request_id, *fault)
            return
        known_as = self.get_message_type if request_id is None else self.get_result_type
        if not is_reply and known_as(str(method)) is None:
            if request_id is not None:
                self._refuse(request_id, types.ErrorCodes.MethodNotFound, f"liftls has no request {method}.")
            return
        if method == types.TEXT_DOCUMENT_CODE_ACTION:
            _drop_foreign_diagnostics(data.get("params"))
        try:
            message = self.structure_message(data)
        except Exception:
            if request_id is not None and not is_reply:
                self._refuse(
                    request_id, types.ErrorCodes.InvalidParams, f"The parameters of {method} are not valid."
                )
            return
        self._dispatch(None if is_reply else method, request_id, message)

    def _dispatch(self, method: str | None, request_id: int | str | None, message: Any) -> None:
        """pygls keeps the life cycle, the notifications and the client's replies."""
        if method == types.CANCEL_REQUEST:
            if task := self._running.get(message.params.id):
                task.cancel()
        elif method is None or request_id is None or method == types.INITIALIZE:
            self.handle_message(message)
        elif method == types.SHUTDOWN:
            self.is_shut_down = True
            for task in self._running.values():
                task.cancel()
            self.handle_message(message)
        else:
            copy_context().run(self._answer, request_id, lambda: self._call(method, message.params))

    def notify_plain(self, method: str, params: object) -> None:
        """Send parameters that are already JSON data, which spares the converter."""
        self.notify_json(method, self._json(params))

    def notify_json(self, method: str, params: str) -> None:
        """Send parameters that are already written as JSON."""
        self._write(f'"method":"{method}","params":{params}')

    def _write(self, members: str) -> None:
        body = f'{{"jsonrpc":"{self.VERSION}",{members}}}'.encode()
        if self.writer:
            self.writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def _json(self, value: object) -> str:
        return json.dumps(value, default=self._plain)

    def _plain(self, value: object) -> object:
        return (
            self._unstructure(value)
            if isinstance(value, Enum) or hasattr(value, "__attrs_attrs__")
            else vars(value)
        )

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(self, params: types.InitializeParams) -> Generator[Any, Any, types.InitializeResult]:
        self._is_initialised = True
        result = yield from super().lsp_initialize(params)
        for name, value in self.capability_changes.items():
            setattr(result.capabilities, name, value)
        return result

    def _call(self, method_name: str, params: Any) -> object:
        if method_name == types.WORKSPACE_EXECUTE_COMMAND:
            work_done_token.set(params.work_done_token)
            return self.run_command(params.command, params.arguments)
        if method_name not in self.fm.features:
            raise JsonRpcMethodNotFound(f"liftls has no request {method_name}.")
        return self.fm.features[method_name](params)

    def run_command(self, name: str, arguments: Sequence[object] | None) -> object:
        if name not in self.fm.commands:
            raise JsonRpcInvalidParams(f"liftls has no command {name}.")
        return self.fm.commands[name](*arguments or ())

    def _answer(self, request_id: int | str, outcome: Callable[[], object]) -> None:
        self._running.pop(request_id, None)
        try:
            result = outcome()
            if isinstance(result, Awaitable):
                task = self._running[request_id] = asyncio.ensure_future(result)
                task.add_done_callback(lambda _: self._answer(request_id, task.result))
            else:
                self._reply(request_id, "result", self._json(result))
        except asyncio.CancelledError:
            self._refuse(request_id, types.LSPErrorCodes.RequestCancelled, "The request was cancelled.")
        except JsonRpcException as error:
            self._reply(request_id, "error", self._json(error.to_response_error()))
        except Exception as error:
            log.exception("a request failed")
            self._refuse(request_id, types.ErrorCodes.InternalError, f"{error!r}; this is a bug in liftls.")

    def _fault(self, data: dict[str, Any]) -> tuple[types.ErrorCodes, str] | None:
        method = data.get("method")
        if data.get("jsonrpc") != self.VERSION or not isinstance(method, str):
            return types.ErrorCodes.InvalidRequest, "The message is not a JSON-RPC 2.0 request."
        if method == types.EXIT:
            return None
        if self.is_shut_down:
            return types.ErrorCodes.InvalidRequest, "The server has shut down."
        if not self._is_initialised and method != types.INITIALIZE:
            return types.ErrorCodes.ServerNotInitialized, "Send initialize first."
        if self._is_initialised and method == types.INITIALIZE:
            return types.ErrorCodes.InvalidRequest, "The server is initialised already."
        return None

    def _refuse(self, request_id: int | str | None, code: int, message: str) -> None:
        self._reply(request_id, "error", self._json({"code": code, "message": message}))

    def _reply(self, request_id: int | str | None, kind: Literal["result", "error"], value: str) -> None:
        self._write(f'"id":{json.dumps(request_id)},"{kind}":{value}')

    # pygls's own documents split lines at form feeds, so they are bypassed altogether, with its folders.

    @lsp_method(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
    def lsp_workspace__did_change_workspace_folders(
        self, params: types.DidChangeWorkspaceFoldersParams
    ) -> None:
        self.fm.features[types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS](params)

    @lsp_method(types.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        self.fm.features[types.TEXT_DOCUMENT_DID_OPEN](params)

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        self.fm.features[types.TEXT_DOCUMENT_DID_CHANGE](params)

    @lsp_method(types.TEXT_DOCUMENT_DID_CLOSE)
    def lsp_text_document__did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self.fm.features[types.TEXT_DOCUMENT_DID_CLOSE](params)
