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
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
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
            one for one in given if isinstance(one, dict) and one.get("source") == SOURCE
        ]


class StrictProtocol(LanguageServerProtocol):
    """A handler is called as its request arrives. If it needs longer, it returns something to await."""

    # Fields of the server's capabilities that depend on the client.
    capability_changes: dict[str, Any]

    @property
    def is_shut_down(self) -> bool:
        return self._shutdown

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
        self.handle_message(message)

    def notify_plain(self, method: str, params: object) -> None:
        """Send parameters that are already JSON data, which spares the converter."""
        self._send_data({"jsonrpc": self.VERSION, "method": method, "params": params})

    def notify_json(self, method: str, params: str) -> None:
        """Send parameters that are already written as JSON."""
        body = f'{{"jsonrpc":"{self.VERSION}","method":"{method}","params":{params}}}'.encode()
        if self.writer:
            self.writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(self, params: types.InitializeParams) -> Generator[Any, Any, types.InitializeResult]:
        result = yield from super().lsp_initialize(params)
        for name, value in self.capability_changes.items():
            setattr(result.capabilities, name, value)
        return result

    def _handle_request(self, msg_id: int | str, method_name: str, params: Any) -> None:
        if method_name in (types.INITIALIZE, types.SHUTDOWN):
            super()._handle_request(msg_id, method_name, params)
        else:
            copy_context().run(self._answer, msg_id, lambda: self._call(method_name, params))

    def _call(self, method_name: str, params: Any) -> object:
        if method_name != types.WORKSPACE_EXECUTE_COMMAND:
            return self._get_handler(method_name)(params)
        work_done_token.set(params.work_done_token)
        return self.run_command(params.command, params.arguments)

    def run_command(self, name: str, arguments: Sequence[object] | None) -> object:
        if name not in self.fm.commands:
            raise JsonRpcInvalidParams(f"liftls has no command {name}.")
        return self.fm.commands[name](*arguments or ())

    def _answer(self, msg_id: int | str, outcome: Callable[[], object]) -> None:
        self._request_futures.pop(msg_id, None)
        try:
            result = outcome()
        except asyncio.CancelledError:
            self._refuse(msg_id, types.LSPErrorCodes.RequestCancelled, "The request was cancelled.")
        except JsonRpcException as error:
            self._send_response(msg_id, None, error.to_response_error())
        except Exception as error:
            log.exception("a request failed")
            self._refuse(msg_id, types.ErrorCodes.InternalError, f"{error!r}; this is a bug in liftls.")
        else:
            if isinstance(result, Awaitable):
                task: Any = asyncio.ensure_future(result)
                self._request_futures[msg_id] = task
                task.add_done_callback(lambda _: self._answer(msg_id, task.result))
            else:
                self._send_response(msg_id, result)

    def _fault(self, data: dict[str, Any]) -> tuple[types.ErrorCodes, str] | None:
        method = data.get("method")
        if data.get("jsonrpc") != self.VERSION or not isinstance(method, str):
            return types.ErrorCodes.InvalidRequest, "The message is not a JSON-RPC 2.0 request."
        if method == types.EXIT:
            return None
        if self._shutdown:
            return types.ErrorCodes.InvalidRequest, "The server has shut down."
        if self._workspace is None and method != types.INITIALIZE:
            return types.ErrorCodes.ServerNotInitialized, "Send initialize first."
        if self._workspace is not None and method == types.INITIALIZE:
            return types.ErrorCodes.InvalidRequest, "The server is initialised already."
        return None

    def _refuse(
        self, request_id: int | str | None, code: types.ErrorCodes | types.LSPErrorCodes, message: str
    ) -> None:
        self._send_data(
            {"jsonrpc": self.VERSION, "id": request_id, "error": {"code": code.value, "message": message}}
        )

    def _send_response(
        self, msg_id: int | str, result: Any = None, error: types.ResponseError | None = None
    ) -> None:
        if error is None:
            try:
                result = json.loads(json.dumps(result, default=self._serialize_message))
            except (TypeError, ValueError, AttributeError):
                log.exception("a result cannot be serialised")
                self._refuse(
                    msg_id,
                    types.ErrorCodes.InternalError,
                    "The result cannot be sent; this is a bug in liftls.",
                )
            else:
                self._send_data({"jsonrpc": self.VERSION, "id": msg_id, "result": result})
        else:
            super()._send_response(msg_id, None, error)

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
