"""A child process that is sent work, answers, can be stopped at any time, and dies with its parent.

Messages are pickled. They pass only between the two processes, over private pipes.
"""

from __future__ import annotations

import _thread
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
from typing import IO, Any, NamedTuple, cast


class Parent(NamedTuple):
    """The child's end of the pipes."""

    send: Callable[[Any], None]
    receive: Callable[[], Any]


class Died(NamedTuple):
    """Takes the place of an answer if the worker has died."""

    exit_code: int | None

    @property
    def reason(self) -> str:
        if self.exit_code and self.exit_code < 0:
            return f"its worker process was killed by signal {-self.exit_code}, perhaps for lack of memory"
        return f"its worker process ended with exit code {self.exit_code}"


class Worker:
    """Runs `main` in a child process. `main` must be picklable, since not every system forks."""

    def __init__(self, main: Callable[[Parent], None], fork: bool = False, grace_seconds: float = 0) -> None:
        """With `fork`, the child shares what is in memory, where the system can. Otherwise it starts afresh.

        A fresh child with `grace_seconds` is interrupted that long before it is killed, so that it can
        stop its own children.
        """
        self._grace_seconds = grace_seconds
        self.connection: Any
        self._process: Any
        if fork:
            import multiprocessing  # The server never forks, and starts faster without it.

            self.connection, theirs = multiprocessing.Pipe()
            self._process = multiprocessing.Process(target=_run_forked, args=(main, theirs), daemon=True)
            self._process.start()
            theirs.close()
        else:
            self._process = self.connection = _Interpreter()
            self.send((main, grace_seconds))

    @property
    def is_alive(self) -> bool:
        return self._process.exitcode is None

    def send(self, message: object) -> None:
        self._send(pickle.dumps(message))

    def receive(self) -> Any:
        """Wait for the next message, or `Died`."""
        try:
            return self.connection.recv()
        except (EOFError, OSError, pickle.UnpicklingError):
            self._process.join(1)
            return Died(self.stop())

    def ask(self, pickled: bytes) -> Any:
        """Send and receive, for a thread: the caller pickles the message while nothing can change it."""
        self._send(pickled)
        return self.receive()

    def stop(self) -> int | None:
        """End the process, and return its exit code. It may be called again, and from any thread."""
        if self._grace_seconds:
            self.connection.close()
            self._process.join(self._grace_seconds * 2)
        self._process.kill()
        self._process.join()
        self.connection.close()
        return cast(int | None, self._process.exitcode)

    def _send(self, pickled: bytes) -> None:
        with suppress(OSError, ValueError):  # A death shows in `receive`.
            self.connection.send_bytes(pickled)


def _run_forked(main: Callable[[Parent], None], connection: Any) -> None:
    import multiprocessing

    def exit_with_parent() -> None:
        """A forked child holds both ends of its pipe, so that would not show the parent's death."""
        if process := multiprocessing.parent_process():
            process.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The child has its parent's handlers, which would clean up the parent's work.
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        main(Parent(connection.send, connection.recv))


class _Interpreter(subprocess.Popen[bytes]):
    """A fresh Python, with the methods of a `multiprocessing` process and connection.

    `multiprocessing` could spawn one, but would import from the working folder: the user's project.
    """

    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import _run_fresh; _run_fresh()"]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    @property
    def exitcode(self) -> int | None:
        return self.poll()

    def join(self, timeout: float | None = None) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.wait(timeout)

    def send_bytes(self, pickled: bytes) -> None:
        pickle.dump(pickled, self.stdin)
        self.stdin.flush()

    def recv(self) -> Any:
        return pickle.load(self.stdout)

    def close(self) -> None:
        with suppress(OSError):
            self.stdin.close()


def _run_fresh() -> None:
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A stray print goes to stderr.
    inbox = queue.SimpleQueue[bytes]()

    def send(message: Any) -> None:
        with suppress(BrokenPipeError):
            outgoing.write(pickle.dumps(message))
            outgoing.flush()

    def receive() -> Any:
        while True:  # A wait without a timeout would not notice the interrupt.
            with suppress(queue.Empty):
                return pickle.loads(inbox.get(timeout=0.1 if grace_seconds else None))

    def listen() -> None:
        """The pipe closes when the parent stops us or dies. A thread sees that even while `main` is busy."""
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(incoming))
        if grace_seconds:
            _thread.interrupt_main()
            time.sleep(grace_seconds)
        os._exit(1)

    with suppress(KeyboardInterrupt, EOFError):
        main, grace_seconds = pickle.loads(pickle.load(incoming))
        # The handler is set either way, since an editor may have started us with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler if grace_seconds else signal.SIG_IGN)
        threading.Thread(target=listen, daemon=True).start()
        main(Parent(send, receive))
    os._exit(0)
