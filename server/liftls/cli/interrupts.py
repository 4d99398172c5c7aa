"""Ctrl+C, SIGTERM and SIGHUP, for commands that must clean up before they end."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def handled_by(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """An outside command has a process group of its own, so we must live to stop it."""
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under `nohup`, a hang-up is meant to be ignored.
    numbers = [n for n in numbers if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, old in earlier.items():
            signal.signal(number, old)


class Interrupts:
    """Notes a signal and defers it, so that no write is cut short. It raises only where that is allowed."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._is_allowed = False

    def handle(self, number: int, frame: FrameType | None) -> None:
        self.received = self.received or number
        if self._is_allowed:
            self._is_allowed = False
            raise KeyboardInterrupt

    def check(self) -> None:
        """Raises `KeyboardInterrupt` if a signal has come."""
        if self.received:
            raise KeyboardInterrupt

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self._is_allowed = True
        try:
            self.check()
            yield
        finally:
            self._is_allowed = False
        self.check()
