"""All tuning of the garbage collector. Most of what liftls allocates lives long, so scanning it is waste."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Exempts all that exists from collections. Without it, one in a forked child copies its parent's memory.
freeze = gc.freeze


@contextmanager
def paused() -> Iterator[None]:
    """Collect nothing meanwhile, which saves up to a tenth of the time, and freeze what is left."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def collected() -> Iterator[None]:
    """Within `paused`, collect the garbage of this block alone."""
    if is_paused := not gc.isenabled():
        gc.freeze()
    try:
        yield
    finally:
        if is_paused:
            gc.collect()


def collect_all() -> None:
    gc.unfreeze()
    gc.collect()


def collect_rarely() -> None:
    """For the server and a survey. Scanning the modules, or the many small facts, would stall them."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
