"""Run an outside command with limits on its time and output, and stop it along with its children."""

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
from typing import IO, Any, Literal, NamedTuple

TAIL_BYTES = 4000
_MAX_BYTES = 64_000_000
_POLL_SECONDS = 0.05


class Completed(NamedTuple):
    """`stopped` says why we ended it, and then `code` is None. `errors` is the end of its stderr."""

    code: int | None
    stopped: Literal["timeout", "flood", "cancelled"] | None
    output: str
    errors: str


class _Drain(threading.Thread):
    """Reads a pipe as fast as it fills. It keeps the first `limit` bytes, or with None only the last few."""

    def __init__(self, pipe: IO[bytes] | None, limit: int | None) -> None:
        super().__init__(daemon=True)
        self._pipe, self._limit = pipe, limit
        self.data, self.count = bytearray(), 0
        self.start()

    def run(self) -> None:
        # A flood leaves the pipe open, so that the command waits, with its children, to be stopped.
        while self._pipe and not self.is_flooded and (chunk := os.read(self._pipe.fileno(), 65536)):
            self.count += len(chunk)
            self.data += chunk
            del self.data[slice(-TAIL_BYTES) if self._limit is None else slice(self._limit, None)]

    @property
    def is_flooded(self) -> bool:
        return self.count > (self._limit or _MAX_BYTES)

    def text(self) -> str:
        self.join(1)  # A process that has escaped may hold the pipe open for ever.
        if self._pipe and not self.is_alive():
            self._pipe.close()
        return bytes(self.data).decode("utf-8-sig", errors="replace")


def run_command(
    command: str | Sequence[str],
    folder: Path | None,
    timeout: float | None,
    *,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    stdout: IO[Any] | int = subprocess.PIPE,
    stderr: int = subprocess.PIPE,
    max_output: int | None = None,
    on_poll: Callable[[], None] = lambda: None,
    is_cancelled: Callable[[], bool] = lambda: False,
    gentle: bool = False,
) -> Completed:
    """Run a command in a process group of its own. Without `max_output`, only the end of stdout is kept.

    A list runs without a shell. A string is for the shell, and so must be the user's own words.
    `stdout` and `stderr` are as in `subprocess`. `on_poll` is called often, and after the command exits.
    A `gentle` run is like one in a terminal: it is stopped by SIGINT, so that it can clean up, and if it
    ends by itself, what it has started is left running.

    Raises:
        OSError: If it cannot be started.
    """
    # From a file, a command can take as much of its input as it likes, and never blocks us.
    with tempfile.TemporaryFile() as file:
        file.write(stdin)
        file.seek(0)
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=folder,
            env=env,
            stdin=file,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    # They are noted while it runs, because afterwards nothing tells whose children they were.
    children: list[int] = []
    try:
        drains = _Drain(process.stdout, max_output), _Drain(process.stderr, None)
        start = time.monotonic()
        while process.returncode is None and not is_cancelled():
            is_late = timeout is not None and time.monotonic() - start > timeout
            if is_late or any(drain.is_flooded for drain in drains):
                break
            found = _descendants(process.pid)
            # A look while it was exiting may have missed some.
            children = found if process.poll() is None else [*children, *found]
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            on_poll()
        code = process.poll()
    finally:
        if process.returncode is None or not gentle:
            # A command that succeeded may have meant to leave a server running outside its group.
            _stop(process, children if process.returncode != 0 else (), gentle)
    output, errors = (drain.text() for drain in drains)
    if any(drain.is_flooded for drain in drains):
        return Completed(None, "flood", output, errors)
    if code is None:
        return Completed(None, "cancelled" if is_cancelled() else "timeout", output, errors)
    return Completed(code, None, output, errors)


def is_running(pid: int | None) -> bool:
    """Whether a process has this id. Always False on Windows, where the signal that asks would end it."""
    if not pid or pid < 0 or sys.platform == "win32":
        return False
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, PermissionError)
    return True


def _stop(process: subprocess.Popen[bytes], children: Sequence[int], gentle: bool) -> None:
    """End a command's process group, and those of its descendants that have left the group."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False)
        return
    is_alive = process.poll() is None
    # Once it has been waited for, its id names only its group.
    targets = [-process.pid, *(_descendants(process.pid) if is_alive else children)]
    try:
        if is_alive:
            _signal(targets, signal.SIGINT if gentle else signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(2 if gentle else 1)
    finally:
        _signal(targets, signal.SIGKILL)
        process.wait()


def _signal(targets: Sequence[int], number: int) -> None:
    """A negative target is a process group. Nobody gets the signal twice, which could cut cleanup short."""
    for target in targets:
        with suppress(OSError):
            if target < 0 or -os.getpgid(target) not in targets:
                os.kill(target, number)


def _descendants(pid: int) -> list[int]:
    """Empty except on Linux, which lists each thread's children."""
    found = []
    with suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split()):
                found += [child, *_descendants(child)]
    return found
