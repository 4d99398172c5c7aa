"""Long work: done in slices, shown as progress once it is slow, and stopped when it is cancelled."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from lsprotocol import types

from liftls.lsp.protocol.messages import StrictProtocol, work_done_token

T = TypeVar("T")

# How long work may hold the loop, and how long it goes on before anyone is told.
_SLICE_SECONDS = 0.025
_SHORT_SLICE_SECONDS = 0.008
_QUIET_SECONDS = 0.5
_REPORT_SECONDS = 0.2


def take_slice(steps: Iterator[object], seconds: float = _SLICE_SECONDS) -> bool:
    """Do as many steps as fit into one slice, and say whether that was all."""
    end = time.monotonic() + seconds
    return not any(time.monotonic() > end for _ in steps)


async def in_slices(
    steps: Iterator[object],
    progress: Progress | None = None,
    pause: Callable[[], Awaitable[None]] | None = None,
) -> None:
    """With a `pause`, it is work that nobody waits for, and its slices are short."""
    while not take_slice(steps, _SHORT_SLICE_SECONDS if pause else _SLICE_SECONDS):
        if progress:
            progress.report()
        await asyncio.sleep(0.001)
        if pause:
            await pause()


class Progress:
    """Use it as a context manager within the task that does the work. Cancelling it cancels that task."""

    def __init__(self, protocol: StrictProtocol, title: str, may_create: bool, is_cancellable: bool) -> None:
        self._protocol, self._title, self._may_create = protocol, title, may_create
        self._is_cancellable = is_cancellable
        self._task = asyncio.current_task()
        self._token: types.ProgressToken | None = None
        self._due = time.monotonic() + _QUIET_SECONDS
        self._is_over = False
        self._state: dict[str, object] = {}

    def __enter__(self) -> Progress:
        if (token := work_done_token.get()) is not None:
            work_done_token.set(None)  # A token serves once, and tasks started from here inherit it.
            self._begin(token)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over = True
        if self._token is not None:
            self._protocol.progress.tokens.pop(self._token, None)
            self._send({"kind": "end"})

    async def during(self, work: Awaitable[T]) -> T:
        """Wait for work that has no steps at which to report."""
        task = asyncio.ensure_future(work)
        try:
            while not task.done():
                await asyncio.wait([task], timeout=_REPORT_SECONDS)
                self.report()
            return task.result()
        finally:
            task.cancel()

    def reach(self, done: int, total: int, message: str) -> None:
        self._state = {"message": message, "percentage": 100 * done // total}
        self.report()

    def report(self) -> None:
        if self._is_over or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _REPORT_SECONDS
        if self._token is not None and self._state:
            self._send({"kind": "report", **self._state})
        elif self._token is None and self._may_create:
            self._may_create, token = False, secrets.token_hex(8)
            params = types.WorkDoneProgressCreateParams(token)
            answer = self._protocol.send_request(types.WINDOW_WORK_DONE_PROGRESS_CREATE, params)
            answer.add_done_callback(partial(self._created, token))

    def _created(self, token: str, answer: Future[object]) -> None:
        if not answer.cancelled() and not answer.exception():
            self._begin(token)

    def _begin(self, token: types.ProgressToken) -> None:
        self._token = token
        self._send(
            {"kind": "begin", "title": self._title, "cancellable": self._is_cancellable, **self._state}
        )
        if self._is_over:  # The client keeps a token that it has made until it sees the end.
            self._send({"kind": "end"})
        elif self._is_cancellable and (task := self._task):
            cancelling: Future[None] = self._protocol.progress.tokens.setdefault(token, Future())
            cancelling.add_done_callback(lambda _: task.cancel())

    def _send(self, value: dict[str, object]) -> None:
        self._protocol.notify_plain(types.PROGRESS, {"token": self._token, "value": value})
