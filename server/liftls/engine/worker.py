"""A process that does one job at a time, can be killed in the middle of it, and never outlives its parent.

Jobs and results are pickled. They pass only between the two processes, over private pipes.
"""

from __future__ import annotations

import asyncio
import atexit
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar, cast

J = TypeVar("J")
R = TypeVar("R")


class Failure(Exception):
    """A job gave no result. The message is a reason, to end a sentence with."""


class Worker:
    """It starts with the first job, and again with the next one after it was killed or had nothing to do."""

    def __init__(self, idle_seconds: float = 20) -> None:
        self._idle_seconds = idle_seconds
        self._retirement: asyncio.TimerHandle | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = asyncio.Lock()
        atexit.register(self.stop)

    async def run(self, work: Callable[[J], R], job: J, seconds: float) -> R:
        """Cancelling this kills the process.

        Raises:
            Failure: If the job raises, takes longer than `seconds`, or ends the process.
        """
        async with self._turn:
            if self._retirement:
                self._retirement.cancel()
            try:
                message, process = pickle.dumps((work, job)), self._started()
                fault, result = await asyncio.wait_for(asyncio.to_thread(_ask, process, message), seconds)
            except TimeoutError:
                self.stop()
                raise Failure(f"the solver was stopped after {seconds:g} seconds") from None
            except (OSError, EOFError, pickle.PickleError, RecursionError):
                code = self.stop()
                raise Failure("the solver crashed" + (f" with exit code {code}" if code else "")) from None
            except asyncio.CancelledError:
                self.stop()
                raise
            self._retirement = asyncio.get_running_loop().call_later(self._idle_seconds, self.stop)
        if fault:
            raise Failure(f"the solver failed with {fault}, which is a bug in liftls")
        return cast(R, result)

    def stop(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        return process.wait()

    def _started(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            # Without -P, a `z3.py` in the working folder, which may be the user's project, would be run.
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return self._process


def _ask(process: subprocess.Popen[bytes], message: bytes) -> Any:
    assert process.stdin and process.stdout
    pickle.dump(message, process.stdin)
    process.stdin.flush()
    return pickle.load(process.stdout)


def _serve(outgoing: BinaryIO) -> None:
    jobs = queue.SimpleQueue[bytes]()
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def listen() -> None:
        """The pipe closes however the parent ends, and this sees that even while a job runs."""
        try:
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while message := jobs.get():
        try:
            work, job = pickle.loads(message)
            answer = pickle.dumps((None, work(job)))
        except Exception as error:
            answer = pickle.dumps((type(error).__name__, None))
        outgoing.write(answer)
        outgoing.flush()


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as answers:
        _serve(answers)
