"""Each fuzzer runs a few fixed seeds. `LIFTLS_FUZZ=100` runs a hundred times as many, and
`LIFTLS_FUZZ_FROM=N` starts at seed N, which is how to repeat a failure.
"""

import os
import random

import pytest


@pytest.fixture
def fuzz():
    """`fuzz(count, check)` calls `check` with `count` seeded generators, and names the seeds that fail."""

    def run(count, check):
        first, failures = int(os.environ.get("LIFTLS_FUZZ_FROM", 0)), {}
        for seed in range(first, first + count * int(os.environ.get("LIFTLS_FUZZ", 1))):
            try:
                check(random.Random(seed))
            except Exception as error:
                error.add_note(f"Repeat this with LIFTLS_FUZZ_FROM={seed}")
                # One example of each kind is enough.
                failures.setdefault((type(error), str(error)[:40]), error)
        if failures:
            raise ExceptionGroup("the fuzzer found faults", list(failures.values())[:10])

    return run


def pytest_itemcollected(item):
    if "LIFTLS_FUZZ" in os.environ:
        item.add_marker(pytest.mark.timeout(0))
