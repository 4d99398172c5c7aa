"""The worker that runs the solver for the server: one job at a time, each with a time limit."""

from __future__ import annotations

import asyncio
import atexit
import pickle
from collections.abc import Callable
from typing import TypeVar, cast

from liftls.process.worker import Died, Parent, Worker

J = TypeVar("J")
R = TypeVar("R")


class Failure(Exception):
    """A job gave no result. The message is a reason, to end a sentence with."""


class SolverWorker:
    """Its process starts when a job needs it, and ends after `idle_seconds` without one."""

    def __init__(self, idle_seconds: float = 20) -> None:
        self._idle_seconds = idle_seconds
        self._idle_timer: asyncio.TimerHandle | None = None
        self._worker: Worker | None = None
        self._lock = asyncio.Lock()
        atexit.register(self.stop)

    async def run(self, work: Callable[[J], R], job: J, seconds: float) -> R:
        """Cancelling this kills the process.

        Raises:
            Failure: If the job raises, takes longer than `seconds`, or ends the process.
        """
        async with self._lock:
            if self._idle_timer:
                self._idle_timer.cancel()
            try:
                message = pickle.dumps((work, job))
                if not (self._worker and self._worker.is_alive):
                    self._worker = Worker(_serve)
                answer = await asyncio.wait_for(asyncio.to_thread(self._worker.ask, message), seconds)
            except TimeoutError:
                self.stop()
                raise Failure(f"the solver was stopped after {seconds:g} seconds") from None
            except (OSError, pickle.PickleError, RecursionError):
                answer = Died(self.stop())
            except asyncio.CancelledError:
                self.stop()
                raise
            self._idle_timer = asyncio.get_running_loop().call_later(self._idle_seconds, self.stop)
        match answer:
            case Died(code):
                raise Failure("the solver crashed" + (f" with exit code {code}" if code else ""))
            case (str(error), _):
                raise Failure(f"the solver failed with {error}, which is a bug in liftls")
        return cast(R, answer[1])

    def stop(self) -> int | None:
        worker, self._worker = self._worker, None
        return worker.stop() if worker else None


def _serve(parent: Parent) -> None:
    while True:
        try:
            work, job = parent.receive()
            parent.send((None, work(job)))
        except Exception as error:
            parent.send((type(error).__name__, None))
