"""A process that fills holes in the project around it, for the tests of the store."""

import json
import os
import random
import signal
import sqlite3
import sys

from liftls import Sessions

JOURNAL = ".liftls/sessions.db-journal"


def fill_types(*names):
    sessions = Sessions()
    session = sessions.open("a.py::f")
    for name in names:
        sessions.fill(session.session_id, f"type_{name}", "int")
        print(name, flush=True)


def fill_until_killed(sessions, subject, turn, pipe):
    """The alarm ends the process with no clean-up, some time after its second write has begun."""
    connect, delay = sqlite3.connect, random.Random(turn).random() ** 3 / 500 + 1e-6

    def set_alarm(_):
        if os.path.exists(JOURNAL) and not signal.getitimer(signal.ITIMER_REAL)[0]:
            signal.setitimer(signal.ITIMER_REAL, delay)

    def watched(*args, **kwargs):
        db = connect(*args, **kwargs)
        db.set_trace_callback(set_alarm)
        return db

    for number in range(turn * 1000, turn * 1000 + 20):
        sessions.fill(subject, "add_preconditions", f"a != {number}")
        os.write(pipe, f"a != {number}\n".encode())
        sqlite3.connect = watched


def kill_writers(count):
    """Kill forked writers until `count` have died inside a transaction, which leaves SQLite's journal."""
    sessions, acknowledged, kills = Sessions(), [], 0
    subjects = [sessions.open(f"a{n}.py::f").title for n in range(20)]
    sessions.fill(subjects[0], "add_preconditions", "a != -1")  # Loads what the writers need.
    for turn in range(int(count) * 20):
        subject, (reading, writing) = subjects[turn % len(subjects)], os.pipe()
        if not (child := os.fork()):
            try:
                fill_until_killed(sessions, subject, turn, writing)
            finally:
                os._exit(1)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            acknowledged += [(subject, line.strip()) for line in pipe]
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGALRM
        kills += os.path.exists(JOURNAL)
        if kills == int(count):
            break
    print(json.dumps({"acknowledged": acknowledged, "kills_with_a_journal": kills}))


if __name__ == "__main__":
    {"types": fill_types, "kills": kill_writers}[sys.argv[1]](*sys.argv[2:])
