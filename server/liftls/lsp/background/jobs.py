"""Run a long job in a worker of its own. The job reports progress, may ask the user, and can be cancelled."""

from __future__ import annotations

import asyncio
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

from liftls.errors import LiftlsError
from liftls.process.worker import Died, Parent, Worker

if TYPE_CHECKING:
    from liftls.lsp.state import Server

R = TypeVar("R")

# How long a cancelled job has to stop the commands that it has started.
_GRACE_SECONDS = 5
_YES, _NO = "Go on", "Stop"


class User(NamedTuple):
    """How a job talks to the user, through the server."""

    server: Parent

    def tell(self, message: str, done: int = 0, total: int = 1) -> None:
        self.server.send(("progress", (done, total, message)))

    def ask(self, question: str) -> bool | None:
        """None if nobody can answer."""
        self.server.send(("question", question))
        return cast(bool | None, self.server.receive())


async def run_job(ls: Server, title: str, job: Callable[[User], R]) -> R:
    """`job` must be picklable. Raises `LiftlsError` if the job does, or if its process dies."""
    worker = Worker(_serve, grace_seconds=_GRACE_SECONDS)
    try:
        with ls.working(title, is_cancellable=True) as progress:
            message = await progress.during(asyncio.to_thread(worker.ask, pickle.dumps(job)))
            while not isinstance(message, Died):
                kind, value = message
                if kind == "progress":
                    progress.reach(*value)
                elif kind == "question":
                    worker.send(await _asked(ls, value))
                elif kind == "error":
                    raise LiftlsError(value)
                else:
                    return cast(R, value)
                message = await progress.during(asyncio.to_thread(worker.receive))
        raise LiftlsError(f"{title} ended unexpectedly; the server's log may say why.")
    finally:
        threading.Thread(target=worker.stop, daemon=True).start()


async def _asked(ls: Server, question: str) -> bool | None:
    from lsprotocol import types
    from pygls.exceptions import JsonRpcException

    if not ls.abilities.asks:
        return None
    actions = [types.MessageActionItem(title) for title in (_YES, _NO)]
    params = types.ShowMessageRequestParams(types.MessageType.Info, f"liftls: {question}", actions)
    with suppress(JsonRpcException):
        chosen = await ls.window_show_message_request_async(params)
        return chosen is not None and chosen.title == _YES
    return None


def _serve(server: Parent) -> None:
    try:
        server.send(("result", server.receive()(User(server))))
    except LiftlsError as error:
        server.send(("error", str(error)))
