import asyncio
import operator
import os
import signal
import subprocess
import sys
import time

import pytest

from liftls.lsp.background.solver_worker import Failure, SolverWorker


@pytest.fixture
def worker():
    yield (worker := SolverWorker())
    worker.stop()


async def process_id(worker):
    return await worker.run(operator.call, os.getpid, 60)


@pytest.mark.parametrize(
    ("work", "job", "seconds", "reason"),
    [(os._exit, 3, 60, "crashed with exit code 3"), (time.sleep, 600, 0.1, "stopped after 0.1 seconds")],
)
async def test_a_job_that_does_not_end_well_says_so_and_the_next_one_runs(worker, work, job, seconds, reason):
    first = await process_id(worker)
    with pytest.raises(Failure, match=reason):
        await worker.run(work, job, seconds)
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)
    assert await worker.run(abs, -2, 60) == 2


async def test_an_exception_or_a_print_in_a_job_does_not_cost_the_process(worker):
    first = await process_id(worker)
    with pytest.raises(Failure, match="failed with ValueError"):
        await worker.run(int, "x", 60)
    assert await worker.run(os.system, "echo noise", 60) == 0
    assert await process_id(worker) == first


async def test_cancelling_a_job_kills_the_process(worker):
    first = await process_id(worker)
    task = asyncio.create_task(worker.run(time.sleep, 600, 600))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)


def test_a_busy_worker_ends_when_its_parent_is_killed():
    job = "import sys, time; print('busy', file=sys.stderr, flush=True); time.sleep(170)"
    code = (
        f"import asyncio as a, liftls.lsp.background.solver_worker as w;"
        f"a.run(w.SolverWorker().run(exec, {job!r}, 170))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as parent:
        assert parent.stderr.readline() == b"busy\n"
        parent.send_signal(signal.SIGKILL)
        # The worker holds the other end of this pipe for as long as it lives.
        assert parent.communicate(timeout=60) == (None, b"")


async def test_an_idle_worker_gives_its_memory_back():
    worker = SolverWorker(idle_seconds=0)
    first = await process_id(worker)
    await asyncio.sleep(0.01)
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)
    assert await process_id(worker) != first
    worker.stop()
