"""Time of a save in a project with many stored sessions, beside the same save in one with none.

Some of the sessions belong to the saved file, and half of all are finalized. One belongs to the
function that is edited.
"""

import argparse
import ast
import statistics
from contextlib import ExitStack
from pathlib import Path

import corpus
from editing import Editing, planted, saves_in_turn, scratch

from liftls import Sessions

IN_THE_SAVED_FILE = 50
PER_FILE = 25


def store_sessions(file, count):
    folder = file.parent
    classes = [node for node in ast.parse(file.read_text()).body if isinstance(node, ast.ClassDef)]
    methods = [f"{cls.name}.{node.name}" for cls in classes for node in cls.body if hasattr(node, "args")]
    names = [f"{file.name}::{name}" for name in ["planted", *methods][:IN_THE_SAVED_FILE]]
    for number in range(count - len(names)):
        with open(folder / f"other_{number // PER_FILE}.py", "a") as other:
            other.write(f"def f{number}(a: int) -> int:\n    return a + {number}\n")
        names.append(f"{Path(other.name).name}::f{number}")
    sessions = Sessions(folder)
    for number, name in enumerate(names):
        session = sessions.open(name)
        if number % 2:
            for hole in sessions.reject_checklist(session.session_id, "Not needed.").ambiguities:
                sessions.reject(session.session_id, hole, "Not needed.")
            sessions.finalize(session.session_id)
    assert len(sessions.all()) == count


def measure(module, count, saves):
    with ExitStack() as stack:
        editings, (lines, row) = [], planted(corpus.standard(module))
        for stored in (0, count):
            folder = stack.enter_context(scratch())
            (folder / "pyproject.toml").touch()
            (file := folder / "subject.py").write_text("\n".join(lines))
            if stored:
                store_sessions(file, stored)
            editings.append(stack.enter_context(Editing("liftls", folder, file, lines, row)))
        times = dict(zip((0, count), saves_in_turn(editings, saves), strict=True))
    print("| Stored sessions | Median, ms | 95th percentile | Ratio |\n| --- | --- | --- | --- |")
    for stored, taken in times.items():
        median, slow = statistics.median(taken), statistics.quantiles(taken, n=20)[-1]
        ratio = median / statistics.median(times[0])
        print(f"| {stored:,} | {median * 1000:.1f} | {slow * 1000:.1f} | {ratio:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", nargs="?", default="argparse")
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--saves", type=int, default=200)
    options = parser.parse_args()
    measure(options.module, options.sessions, options.saves)
