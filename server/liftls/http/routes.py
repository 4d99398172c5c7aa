"""The routes. None writes a source file or runs code, and no path in an imported IR is read."""

from __future__ import annotations

import json
import secrets
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, StrictBool, ValidationError

from liftls.data.session import Session
from liftls.errors import LiftlsError
from liftls.formats.decoding import load_json, mistakes_in
from liftls.session.operations import NoSuchSession, Sessions
from liftls.session.store import Busy, StoreError

M = TypeVar("M", bound=BaseModel)

_LARGEST_BODY = 16 * 2**20


class TooLarge(LiftlsError):
    pass


# The HTTP status of each error. The first class that matches is used.
_STATUSES = ((NoSuchSession, 404), (TooLarge, 413), (Busy, 503), (StoreError, 500), (LiftlsError, 422))


class _Import(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ir: dict[str, Any]
    detect_improvements: StrictBool = True


class _Fill(BaseModel):
    model_config = ConfigDict(extra="forbid")

    value: str | None = None


class _Generate(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tests: StrictBool = False


class _Remote(Sessions):
    """Sessions for callers who may not name a file: by id only, and imported without their source."""

    def import_detached(self, ir: dict[str, Any], detect: bool) -> Session:
        sources = self._sources()
        return self._import(sources, self._roots(sources)[0], ir, detect, reads_source=False)

    def generate_detached(self, session_id: str, tests: bool) -> Session:
        """Generate without looking for an imported IR's source, since its path came from a request."""
        return self._generated(session_id, tests, attaches=False).result

    def checked(self, session_id: str) -> str:
        if not session_id.isalnum() or self._stored(self._sources(), session_id)[1].session_id != session_id:
            raise NoSuchSession("There is no session with that id.")
        return session_id


# The routes hand a client's text to the whole engine, through more files than the taint analysis follows.
# Code in that text is compiled to see that it is valid, and never run.
def application(folder: Path, token: str) -> FastAPI:  # liftls: ignore[security]
    app = FastAPI(openapi_url=None)
    sessions, lock = _Remote(folder), threading.Lock()

    async def answer(work: Callable[[], Session]) -> Response:
        def alone() -> Session:
            with lock:  # Parsing changes settings of the whole interpreter.
                return work()

        return _json(200, (await run_in_threadpool(alone)).model_dump())

    @app.middleware("http")
    async def authorised(request: Request, onward: Callable[[Request], Awaitable[Response]]) -> Response:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(
            given.strip().encode("latin-1"), token.encode()
        ):
            refusal = _json(401, {"detail": "Send the server's token as `Authorization: Bearer TOKEN`."})
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        return await onward(request)

    @app.exception_handler(LiftlsError)
    async def refused(request: Request, error: LiftlsError) -> Response:
        return _json(
            next(status for kind, status in _STATUSES if isinstance(error, kind)), {"detail": str(error)}
        )

    @app.post("/api/sessions/import-from-reverse")
    async def import_from_reverse(request: Request) -> Response:
        body = await _body(request, _Import)
        return await answer(lambda: sessions.import_detached(body.ir, body.detect_improvements))

    @app.get("/api/sessions/{session_id}")
    async def show(session_id: str) -> Response:
        return await answer(lambda: sessions.show(sessions.checked(session_id)))

    @app.post("/api/sessions/{session_id}/holes/{hole:path}/fill")
    async def fill(session_id: str, hole: str, request: Request) -> Response:
        body = await _body(request, _Fill)
        return await answer(lambda: sessions.fill(sessions.checked(session_id), hole, body.value))

    @app.post("/api/sessions/{session_id}/generate")
    async def generate(session_id: str, request: Request) -> Response:
        body = await _body(request, _Generate)
        return await answer(lambda: sessions.generate_detached(sessions.checked(session_id), body.tests))

    @app.post("/api/sessions/{session_id}/verify")
    async def verify(session_id: str) -> Response:
        return await answer(lambda: sessions.verify(sessions.checked(session_id)))

    return app


async def _body(request: Request, model: type[M]) -> M:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > _LARGEST_BODY:
            raise TooLarge(f"The body is larger than {_LARGEST_BODY // 2**20} MB.")
    try:
        return model.model_validate(load_json(bytes(data) or b"{}", "The body"))
    except ValidationError as error:
        raise LiftlsError(f"The body is not valid: {mistakes_in(error)}.") from None


def _json(status: int, value: object) -> Response:
    """A JSON response in ASCII, which can carry even text that is not valid Unicode."""
    return Response(json.dumps(value), status, media_type="application/json")
