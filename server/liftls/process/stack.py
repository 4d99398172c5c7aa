"""Room on the interpreter's stack, for analyses that recurse up and down all the time."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def with_room(work: Callable[[], T]) -> T:
    """CPython keeps frames in chunks of 16 KB, and maps or unmaps one whenever a call crosses an edge.

    That costs an eighth of a run. This frame is just over 1 MB, so its chunk has 2 MB: room for the rest.
    """
    return work()


with_room.__code__ = with_room.__code__.replace(co_stacksize=2**17)
