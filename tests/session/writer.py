"""A process that fills holes in the project around it, for the tests of the store."""

import json
import os
import random
import signal
import sys
import time

from liftls import Sessions

JOURNAL = ".liftls/sessions.db-journal"


def fill_types(*names):
    sessions = Sessions()
    session = sessions.open("a.py::f")
    for name in names:
        sessions.fill(session.session_id, f"type_{name}", "int")
        print(name, flush=True)


def fill_for_ever(sessions, subject, turn, pipe):
    for number in range(turn * 1000, turn * 1000 + 1000):
        sessions.fill(subject, "add_preconditions", f"a != {number}")
        os.write(pipe, f"a != {number}\n".encode())


def kill_writers(count):
    """Kill forked writers until `count` have died inside a transaction, which leaves SQLite's journal."""
    sessions, chance, acknowledged, kills = Sessions(), random.Random(1), [], 0
    subjects = [sessions.open(f"a.py::f{n}").title for n in range(20)]
    sessions.fill(subjects[0], "add_preconditions", "a != -1")  # Loads what the writers need.
    for turn in range(int(count) * 20):
        subject, (reading, writing) = subjects[turn % len(subjects)], os.pipe()
        if not (child := os.fork()):
            try:
                fill_for_ever(sessions, subject, turn, writing)
            finally:
                os._exit(1)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            lines = [pipe.readline()]
            assert lines[0], "the writer could not use the store"
            while not os.path.exists(JOURNAL):
                assert os.waitpid(child, os.WNOHANG) == (0, 0)
            time.sleep(chance.random() ** 3 / 500)
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            acknowledged += [(subject, line.strip()) for line in lines + pipe.readlines()]
        kills += os.path.exists(JOURNAL)
        if kills == int(count):
            break
    print(json.dumps({"acknowledged": acknowledged, "kills_with_a_journal": kills}))


if __name__ == "__main__":
    {"types": fill_types, "kills": kill_writers}[sys.argv[1]](*sys.argv[2:])
