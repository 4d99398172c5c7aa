"""Spread tasks over processes, so that neighbouring tasks tend to share one and a death costs one task."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import threading
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, TypeVar

from liftls.engine.stack import with_room

T = TypeVar("T")
R = TypeVar("R")


class Lost(NamedTuple):
    """What stands for the result of a task whose process died."""

    exit_code: int | None

    @property
    def reason(self) -> str:
        if self.exit_code and self.exit_code < 0:
            return f"its worker process was killed by signal {-self.exit_code}, perhaps for lack of memory"
        return f"its worker process ended with exit code {self.exit_code}"


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(
    work: Callable[[T], R], tasks: Sequence[T], weights: Sequence[int], jobs: int
) -> Iterator[tuple[int, R | Lost]]:
    """Each task's number and result, as they come. All three must be picklable, and `work` must not raise."""
    if min(jobs, len(tasks)) < 2:
        yield from enumerate(map(work, tasks))
        return
    shares, hands = _shares(weights, jobs), dict[Any, _Hand]()
    gc.freeze()  # Or a collection in a forked child would copy all of its parent's memory.

    def hand_out(hand: _Hand | None, share: deque[int]) -> None:
        fullest = max(shares, key=len)
        if fullest:
            hand = hand or _Hand(work, share)
            hands[hand.pipe] = hand
            # Taking from the far end of another's share leaves it the neighbours of what it has done.
            hand.take(share.popleft() if share else fullest.pop(), tasks)
        elif hand:
            hand.stop()

    try:
        for share in shares:
            hand_out(None, share)
        while hands:
            for pipe in wait(hands):
                hand = hands[pipe]
                number, result = hand.number, hand.result()
                del hands[pipe]
                hand_out(None if isinstance(result, Lost) else hand, hand.share)
                yield number, result
    finally:
        for hand in hands.values():
            hand.stop()


def _shares(weights: Sequence[int], jobs: int) -> list[deque[int]]:
    """Stretches of about equal weight."""
    ends = list(accumulate(weights))
    cuts = [bisect_left(ends, ends[-1] * n / jobs) for n in range(1, jobs)]
    return [deque(range(start, end)) for start, end in pairwise([0, *cuts, len(weights)])]


class _Hand:
    def __init__(self, work: Callable[[Any], object], share: deque[int]) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self.share, self.number = share, -1
        self._process = multiprocessing.Process(target=_serve, args=(work, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def take(self, number: int, tasks: Sequence[object]) -> None:
        self.number = number
        with suppress(OSError):  # A death shows in `result`.
            self.pipe.send(tasks[number])

    def result(self) -> Any:
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self._process.join(1)
            return Lost(self.stop())

    def stop(self) -> int | None:
        self._process.kill()
        self._process.join()
        self.pipe.close()
        return self._process.exitcode


def _serve(work: Callable[[Any], object], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(with_room(partial(work, pipe.recv())))


def _end_with_parent() -> None:
    """A forked child holds both ends of its pipe, so that would not show the parent's death."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
