"""A pool of forked workers. Neighbouring tasks tend to go to the same one, and a crash loses one task."""

from __future__ import annotations

import os
import sys
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, Generic, TypeVar

from liftls.process import garbage
from liftls.process.worker import Died, Parent, Worker

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_memory_left() -> bool:
    """Whether this process has used less than half of the memory per core. False where that is unknown."""
    if sys.platform != "linux":
        return False
    import resource

    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int(Path(limit).read_text(encoding="ascii")))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 < total / 2 / cores()


class Pool(Generic[T, R]):
    """Its workers last until it is closed. `work` must not raise, and everything must be picklable."""

    def __init__(self, work: Callable[[T], R], setup: Callable[[list[T]], T] | None = None) -> None:
        """`setup` is given the tasks that a worker will get, and returns a task for it to do first."""
        self._work, self._setup = work, setup
        # One for each share of the tasks. None if it has not started, or has died.
        self._workers: list[Worker | None] = []
        self._share_of: dict[int, int] = {}

    def map(
        self, tasks: Mapping[int, T], weights: Sequence[int], jobs: int
    ) -> Iterator[tuple[int, R | Died]]:
        """Split the numbered tasks among `jobs` workers, and yield each number and result when ready."""
        if min(jobs, len(tasks)) < 2:
            if self._setup and tasks:
                self._work(self._setup(list(tasks.values())))
            return self.repeat(tasks)
        shares = _shares(list(tasks), weights, jobs)
        self._workers = [None] * len(shares)
        return self._run(tasks, shares, may_steal=True)

    def repeat(self, tasks: Mapping[int, T]) -> Iterator[tuple[int, R | Died]]:
        """Like `map`, but each task goes to the worker that had its number before."""
        if not self._workers:
            return ((number, self._work(task)) for number, task in tasks.items())
        shares = [deque[int]() for _ in self._workers]
        for number, share in self._share_of.items():
            if number in tasks:
                shares[share].append(number)
        return self._run(tasks, shares, may_steal=False)

    def broadcast(self, task: T) -> None:
        """Have this process and each worker do one task, for its effect on them."""
        workers = [worker for worker in self._workers if worker]
        for worker in workers:
            worker.send(task)
        self._work(task)
        dead = [worker for worker in workers if isinstance(worker.receive(), Died)]
        self._workers = [None if worker in dead else worker for worker in self._workers]

    def close(self) -> None:
        for worker in filter(None, self._workers):
            worker.stop()
        self._workers = []

    def _start(self, tasks: list[T]) -> Worker:
        return Worker(partial(_serve, self._work, [self._setup(tasks)] if self._setup else []), fork=True)

    def _run(
        self, tasks: Mapping[int, T], shares: list[deque[int]], may_steal: bool
    ) -> Iterator[tuple[int, R | Died]]:
        busy: dict[Any, tuple[Worker, int]] = {}
        garbage.freeze()

        def dispatch(share: int) -> None:
            own, fullest = shares[share], max(shares, key=len)
            if own or (may_steal and fullest):
                # Work is stolen from the far end, so that a share's owner keeps neighbouring tasks.
                number = own.popleft() if own else fullest.pop()
                worker = self._workers[share] = self._workers[share] or self._start([tasks[n] for n in own])
                busy[worker.connection], self._share_of[number] = (worker, number), share
                worker.send(tasks[number])

        for share in range(len(shares)):
            dispatch(share)
        while busy:
            for connection in wait(busy):
                worker, number = busy.pop(connection)
                if isinstance(result := worker.receive(), Died):
                    self._workers[self._share_of[number]] = None
                dispatch(self._share_of[number])
                yield number, result


def _shares(numbers: Sequence[int], weights: Sequence[int], jobs: int) -> list[deque[int]]:
    """Split the task numbers into `jobs` consecutive runs of about equal weight."""
    ends = list(accumulate(weights))
    cuts = [bisect_left(ends, ends[-1] * n / jobs) for n in range(1, jobs)]
    return [deque(numbers[start:end]) for start, end in pairwise([0, *cuts, len(weights)])]


def _serve(work: Callable[[Any], object], setup: Sequence[object], parent: Parent) -> None:
    for task in setup:
        work(task)
    while True:
        parent.send(work(parent.receive()))
