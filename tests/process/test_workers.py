import os
import pickle
from functools import partial
from operator import methodcaller

import pytest

from liftls.process.pool import Pool
from liftls.process.worker import Died, Worker


class Script:
    """A worker's `main` as source text, since a fresh interpreter cannot import this module."""

    def __init__(self, body):
        self.source = f"def main(parent):\n    import os, sys, time\n{body}"

    def __reduce__(self):
        return eval, (f"exec({self.source!r}, scope := {{}}) or scope['main']", {})

    def __call__(self, parent):
        pickle.loads(pickle.dumps(self))(parent)


ECHO = Script("    while message := parent.receive():\n        parent.send(message * 2)\n    os._exit(3)")
CLEANS_UP = Script(
    "    path = parent.receive()\n"
    "    try:\n        parent.send('busy')\n        parent.receive()\n"
    "    finally:\n        path.touch()"
)


@pytest.mark.parametrize("fork", [False, True])
def test_a_worker_answers_until_it_dies_and_then_gives_its_exit_code(fork):
    worker = Worker(ECHO, fork=fork)
    assert worker.ask(pickle.dumps("x" * 100_000)) == "x" * 200_000
    assert worker.is_alive
    worker.send(None)
    assert (worker.receive(), worker.is_alive) == (Died(3), False)
    assert worker.ask(pickle.dumps("again")) == Died(3)


@pytest.mark.parametrize(("grace_seconds", "cleans_up"), [(0, False), (60, True)])
def test_only_a_worker_with_a_grace_period_cleans_up_when_stopped(tmp_path, grace_seconds, cleans_up):
    worker = Worker(CLEANS_UP, grace_seconds=grace_seconds)
    assert worker.ask(pickle.dumps(tmp_path / "cleaned")) == "busy"
    worker.stop()
    assert ((tmp_path / "cleaned").exists(), worker.is_alive) == (cleans_up, False)


def test_a_fresh_worker_imports_nothing_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "queue.py").write_text("raise SystemExit(7)")
    monkeypatch.chdir(tmp_path)
    worker = Worker(ECHO)
    assert worker.ask(pickle.dumps(2)) == 4
    worker.stop()


def test_a_crash_in_the_pool_loses_only_its_own_task():
    tasks = {number: partial(abs, -number) for number in range(6)} | {1: partial(os._exit, 5)}
    pool = Pool(methodcaller("__call__"))
    assert dict(pool.map(tasks, [1] * 6, 2)) == {0: 0, 1: Died(5), 2: 2, 3: 3, 4: 4, 5: 5}
    pool.close()
