"""Spread tasks over processes, so that neighbouring tasks tend to share one and a death costs one task."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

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


def has_memory_left() -> bool:
    """Whether this process is within its core's part of half the memory. False where that is unknown."""
    if sys.platform != "linux":
        return False
    import resource

    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int(Path(limit).read_text(encoding="ascii")))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 < total / 2 / cores()


class Crew(Generic[T, R]):
    """Its processes last until it is closed. `work` must not raise, and everything must be picklable."""

    def __init__(self, work: Callable[[T], R], briefing: Callable[[list[T]], T] | None = None) -> None:
        """From the tasks that a process is to get, `briefing` makes one for it to do first."""
        self._work, self._briefing = work, briefing
        # One for each share. None where none has started, or it has died.
        self._hands: list[_Hand | None] = []
        self._share_of: dict[int, int] = {}

    def spread(
        self, tasks: Mapping[int, T], weights: Sequence[int], jobs: int
    ) -> Iterator[tuple[int, R | Lost]]:
        """Each task's number and result, as they come."""
        if min(jobs, len(tasks)) < 2:
            if self._briefing and tasks:
                self._work(self._briefing(list(tasks.values())))
            return self.repeat(tasks)
        shares = _shares(list(tasks), weights, jobs)
        self._hands = [None] * len(shares)
        return self._run(tasks, shares, may_steal=True)

    def repeat(self, tasks: Mapping[int, T]) -> Iterator[tuple[int, R | Lost]]:
        """Give each task to the process that had its number before."""
        if not self._hands:
            return ((number, self._work(task)) for number, task in tasks.items())
        shares = [deque[int]() for _ in self._hands]
        for number, share in self._share_of.items():
            shares[share] += [number] * (number in tasks)
        return self._run(tasks, shares, may_steal=False)

    def tell(self, task: T) -> None:
        """Have this process and each worker do one task, for its effect on them."""
        hands = [one for one in self._hands if one]
        for hand in hands:
            hand.take(task)
        self._work(task)
        lost = [one for one in hands if isinstance(one.result(), Lost)]
        self._hands = [None if one in lost else one for one in self._hands]

    def close(self) -> None:
        for hand in filter(None, self._hands):
            hand.stop()
        self._hands = []

    def _hired(self, tasks: list[T]) -> _Hand:
        return _Hand(self._work, [self._briefing(tasks)] if self._briefing else [])

    def _run(
        self, tasks: Mapping[int, T], shares: list[deque[int]], may_steal: bool
    ) -> Iterator[tuple[int, R | Lost]]:
        busy: dict[Any, tuple[_Hand, int]] = {}
        gc.freeze()  # Or a collection in a forked child would copy all of its parent's memory.

        def hand_out(share: int) -> None:
            own, fullest = shares[share], max(shares, key=len)
            if own or (may_steal and fullest):
                # Taking from the far end of another's share leaves it the neighbours of what it has done.
                number = own.popleft() if own else fullest.pop()
                hand = self._hands[share] = self._hands[share] or self._hired([tasks[n] for n in own])
                busy[hand.pipe], self._share_of[number] = (hand, number), share
                hand.take(tasks[number])

        for share in range(len(shares)):
            hand_out(share)
        while busy:
            for pipe in wait(busy):
                hand, number = busy.pop(pipe)
                if isinstance(result := hand.result(), Lost):
                    self._hands[self._share_of[number]] = None
                hand_out(self._share_of[number])
                yield number, result


def _shares(numbers: Sequence[int], weights: Sequence[int], jobs: int) -> list[deque[int]]:
    """Stretches of about equal weight."""
    ends = list(accumulate(weights))
    cuts = [bisect_left(ends, ends[-1] * n / jobs) for n in range(1, jobs)]
    return [deque(numbers[start:end]) for start, end in pairwise([0, *cuts, len(weights)])]


class _Hand:
    def __init__(self, work: Callable[[Any], object], first: Sequence[object]) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.Process(target=_serve, args=(work, first, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def take(self, task: object) -> None:
        with suppress(OSError):  # A death shows in `result`.
            self.pipe.send(task)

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


def _serve(work: Callable[[Any], object], first: Sequence[object], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A forked child has its parent's handlers, which would clean up the parent's work.
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for task in first:
        work(task)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(with_room(partial(work, pipe.recv())))


def _end_with_parent() -> None:
    """A forked child holds both ends of its pipe, so that would not show the parent's death."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
