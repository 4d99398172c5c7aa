"""A line on the terminal that says how far a run has come."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_REDRAW_SECONDS = 0.1
_WIDTH = 24


class Meter:
    """It writes to stderr, and only if that is a terminal."""

    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._is_on = total > 1 and sys.stderr.isatty()
        self._line, self._due = "", 0.0

    def __enter__(self) -> Meter:
        self._draw()
        return self

    def __exit__(self, *_: object) -> None:
        self._show("")

    def advance(self) -> None:
        self._done += 1
        if time.monotonic() >= self._due:
            self._draw()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """For while something else may be printed."""
        line = self._line
        self._show("")
        yield
        self._show(line)

    def _draw(self) -> None:
        if self._is_on:
            self._due, bar = time.monotonic() + _REDRAW_SECONDS, "#" * (_WIDTH * self._done // self._total)
            self._show(f"[{bar:-<{_WIDTH}}] {self._done:,} of {self._total:,} files")

    def _show(self, line: str) -> None:
        if line != self._line:
            sys.stderr.write(f"\r{'':{len(self._line)}}\r{line}")
            sys.stderr.flush()
            self._line = line
