"""The HTTP front end, which needs the optional extra `http`."""

from __future__ import annotations

import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from liftls.errors import LiftlsError

TOKEN_VARIABLE = "LIFTLS_HTTP_TOKEN"
_HOST = "127.0.0.1"


def serve(folder: Path, port: int, announce: Callable[[str], None]) -> None:
    """Serve the sessions of the project around `folder` until the process is stopped."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise LiftlsError("`liftls http` needs its extra; install `liftls[http]`.")
    import uvicorn

    from liftls.http.routes import application

    given = os.environ.get(TOKEN_VARIABLE, "").strip()
    token = given or secrets.token_urlsafe(32)
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise LiftlsError(f"Port {port} cannot be used ({reason}); choose another with --port.") from None
    with listener:
        config = uvicorn.Config(application(folder, token), log_level="warning", proxy_headers=False)
        announce(f"Listening on http://{_HOST}:{listener.getsockname()[1]}")
        announce(f"Bearer token: {f'from {TOKEN_VARIABLE}' if given else token}")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
