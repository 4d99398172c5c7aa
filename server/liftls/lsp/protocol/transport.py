"""Carry the protocol over stdin and stdout, for as long as the editor lives."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import BinaryIO

from liftls.lsp.protocol.messages import StrictProtocol
from liftls.process.commands import is_running

_WATCH_SECONDS = 1

log = logging.getLogger(__name__)


def run(protocol: StrictProtocol, editor_id: Callable[[], int | None]) -> int:
    """Serve until `exit`, the end of stdin or the editor's death, and return the exit code."""
    # The protocol gets descriptors of its own; whatever else is printed goes to stderr.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    with contextlib.suppress(SystemExit, KeyboardInterrupt):
        asyncio.run(_serve(protocol, incoming, outgoing, editor_id))
    return 0 if protocol.is_shut_down else 1


class _Writer:
    """It never fails, because pygls would report that through it, without end."""

    def __init__(self, descriptor: int, ended: asyncio.Event) -> None:
        self._stream, self._ended = os.fdopen(descriptor, "wb"), ended

    def write(self, data: bytes) -> None:
        try:
            self._stream.write(data)
            self._stream.flush()
        except (OSError, ValueError):
            self._ended.set()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.close()


async def _serve(
    protocol: StrictProtocol, incoming: BinaryIO, outgoing: int, editor_id: Callable[[], int | None]
) -> None:
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    protocol.set_writer(_Writer(outgoing, ended))
    # An editor in another container has an id that means nothing here, so it must be seen alive first.
    was_alive = False

    def deliver(body: bytes) -> None:
        nonlocal was_alive
        try:
            protocol.receive(body)
            was_alive = was_alive or is_running(editor_id())
        except Exception:
            log.exception("a message could not be handled")

    def read() -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            try:
                for body in _messages(incoming):
                    loop.call_soon_threadsafe(deliver, body)
            finally:
                loop.call_soon_threadsafe(ended.set)

    threading.Thread(target=read, daemon=True).start()
    while not ended.is_set() and (not was_alive or is_running(editor_id())):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), _WATCH_SECONDS)


def _messages(stream: BinaryIO) -> Iterator[bytes]:
    length = None
    while line := stream.readline():
        name, _, value = line.partition(b":")
        if name.strip().lower().endswith(b"content-length") and value.strip().isdigit():
            length = int(value)
        elif not line.strip() and length is not None:
            yield stream.read(length)
            length = None
