"""Run an outside command within bounds, and leave none of its processes behind."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal, NamedTuple

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1
_TAIL_BYTES = 4000
_MOST_BYTES = 64_000_000


class Ended(NamedTuple):
    """`stopped` says why we ended it, and then `code` is None. `errors` is the end of its stderr."""

    code: int | None
    stopped: Literal["timeout", "flood", "cancelled"] | None
    output: str
    errors: str


class _Drain(threading.Thread):
    """Reads a pipe as fast as it fills. It keeps the first `most` bytes, or with None only the last few."""

    def __init__(self, pipe: IO[bytes] | None, most: int | None) -> None:
        super().__init__(daemon=True)
        self._pipe, self._most = pipe, most
        self.data, self.count = bytearray(), 0
        self.start()

    def run(self) -> None:
        assert self._pipe
        # A flood leaves the pipe open, so that the command waits, with its children, to be stopped.
        while not self.is_flooded and (chunk := os.read(self._pipe.fileno(), 65536)):
            self.count += len(chunk)
            self.data += chunk
            del self.data[slice(-_TAIL_BYTES) if self._most is None else slice(self._most, None)]

    @property
    def is_flooded(self) -> bool:
        return self.count > (self._most or _MOST_BYTES)

    def text(self) -> str:
        # A process that has got away may hold the pipe open for ever.
        self.join(_GRACE_SECONDS)
        if self._pipe and not self.is_alive():
            self._pipe.close()
        return bytes(self.data).decode("utf-8-sig", errors="replace")


def run_bounded(
    command: str | Sequence[str],
    folder: Path,
    seconds: float,
    *,
    given: str = "",
    env: Mapping[str, str] | None = None,
    most_output: int | None = None,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> Ended:
    """Run a command with `given` on its stdin. Without `most_output`, only the end of its stdout is kept.

    A list runs without a shell. A string is for the shell, and so must be the user's own words.

    Raises:
        OSError: If it cannot be started.
    """
    # From a file, a command can take as much of its input as it likes, and never blocks us.
    with tempfile.TemporaryFile() as stdin:
        stdin.write(given.encode(errors="replace"))
        stdin.seek(0)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=folder,
            env=env,
            stdin=stdin,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
    # Once it has ended, nothing tells whose children they were.
    children: list[int] = []
    try:
        drains = _Drain(process.stdout, most_output), _Drain(process.stderr, None)
        deadline = time.monotonic() + seconds
        while process.poll() is None and not (is_cancelled() or time.monotonic() > deadline):
            if any(one.is_flooded for one in drains):
                break
            found = _descendants(process.pid)
            # A look during its end may have missed some.
            children = found if process.poll() is None else [*children, *found]
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
        code = process.returncode
    finally:
        # One that has ended well may have meant to leave a server running.
        _stop(process, children if process.returncode != 0 else ())
    output, errors = (one.text() for one in drains)
    if any(one.is_flooded for one in drains):
        return Ended(None, "flood", output, errors)
    return Ended(
        code, None if code is not None else "cancelled" if is_cancelled() else "timeout", output, errors
    )


def _stop(process: subprocess.Popen[bytes], children: Sequence[int]) -> None:
    """End a command's process group, and those of its descendants that have left the group."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False)
        return
    is_running = process.poll() is None
    # Once it has been waited for, its id names only its group.
    targets = [-process.pid, *(_descendants(process.pid) if is_running else children)]
    try:
        if is_running:
            _signal(targets, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
    finally:
        _signal(targets, signal.SIGKILL)
        process.wait()


def _signal(targets: Sequence[int], number: int) -> None:
    for target in targets:
        with suppress(OSError):
            os.kill(target, number)


def _descendants(pid: int) -> list[int]:
    """Only Linux tells them."""
    found = []
    with suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split()):
                found += [child, *_descendants(child)]
    return found
