"""Long work in a process of its own, which reports its progress, may ask the user, and can be stopped.

Messages are pickled, and pass only between the two processes, over private pipes. Unlike the solver's
worker, the process is interrupted and not killed, so that it can stop what it has started in turn.
"""

from __future__ import annotations

import _thread
import asyncio
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any, TypeVar

from liftls.model.errors import LiftlsError

if TYPE_CHECKING:
    from liftls.lsp.state import Server

R = TypeVar("R")

_GRACE_SECONDS = 5
_YES, _NO = "Go on", "Stop"


class Line:
    """The work's way to the user."""

    def __init__(self, outgoing: IO[bytes], answers: queue.SimpleQueue[Any]) -> None:
        self._outgoing, self._answers = outgoing, answers

    def tell(self, message: str, done: int = 0, total: int = 1) -> None:
        self.send("progress", (done, total, message))

    def ask(self, question: str) -> bool | None:
        """None if nobody can answer."""
        self.send("question", question)
        while True:  # A wait without end would not notice the interrupt.
            with suppress(queue.Empty):
                answer: bool | None = self._answers.get(timeout=0.1)
                return answer

    def send(self, kind: str, value: object) -> None:
        with suppress(BrokenPipeError):
            _send(self._outgoing, (kind, value))


async def run_apart(ls: Server, title: str, work: Callable[[Line], R]) -> R:
    """`work` has to be picklable. Raises `LiftlsError` if it does, or if its process dies."""
    # Without -P, a module in the working folder, which may be the user's project, could be run.
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout
    try:
        with ls.working(title, is_cancellable=True) as progress:
            await progress.during(asyncio.to_thread(_send, process.stdin, pickle.dumps(work)))
            while True:
                kind, value = await progress.during(asyncio.to_thread(pickle.load, process.stdout))
                if kind == "progress":
                    progress.reach(*value)
                elif kind == "question":
                    _send(process.stdin, await _asked(ls, value))
                elif kind == "refusal":
                    raise LiftlsError(value)
                else:
                    result: R = value
                    return result
    except (OSError, EOFError, pickle.UnpicklingError):
        raise LiftlsError(f"{title} ended unexpectedly; the server's log may say why.") from None
    finally:
        threading.Thread(target=_end, args=(process,), daemon=True).start()


async def _asked(ls: Server, question: str) -> bool | None:
    from lsprotocol import types
    from pygls.exceptions import JsonRpcException

    if not ls.abilities.asks:
        return None
    actions = [types.MessageActionItem(one) for one in (_YES, _NO)]
    params = types.ShowMessageRequestParams(types.MessageType.Info, f"liftls: {question}", actions)
    with suppress(JsonRpcException):
        chosen = await ls.window_show_message_request_async(params)
        return chosen is not None and chosen.title == _YES
    return None


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _end(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    with suppress(OSError):
        process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS * 2)
    process.kill()
    process.wait()


def serve() -> None:
    answers = queue.SimpleQueue[Any]()
    line = Line(os.fdopen(os.dup(1), "wb"), answers)
    os.dup2(2, 1)

    def listen() -> None:
        """The pipe closes when the work is cancelled, and however the server ends."""
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                answers.put(pickle.load(incoming))
        _thread.interrupt_main()
        time.sleep(_GRACE_SECONDS)
        os._exit(1)

    incoming = os.fdopen(os.dup(0), "rb")
    with suppress(KeyboardInterrupt, EOFError):
        work = pickle.loads(pickle.load(incoming))
        signal.signal(signal.SIGINT, signal.default_int_handler)  # An editor may have had it ignored.
        threading.Thread(target=listen, daemon=True).start()
        try:
            line.send("result", work(line))
        except LiftlsError as error:
            line.send("refusal", str(error))
    os._exit(0)
