"""What a session's commands cost in a long file, as a share of a cold `check` of that file.

usage: session_commands.py [ROUNDS]

The files are the standard library's. Each figure is the median of the rounds, in processor time.
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from pathlib import Path

SUBJECTS = [
    ("zipfile", "_strip_extra", "len(result) <= len(extra)"),
    ("argparse", "HelpFormatter._format_text", "len(result) >= 2"),
    ("datetime", "_days_before_year", "result >= 0"),
    ("tarfile", "stn", "len(result) == length"),
]


def seconds(root, *arguments):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    environment, before = os.environ | {"LIFTLS_CACHE_DIR": str(root.parent / "cache")}, used()
    done = subprocess.run(
        [sys.executable, "-m", "liftls", *arguments],
        cwd=root,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode < 2, done.stderr
    return used() - before


def one_round(module, function, postcondition):
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder, "project")).mkdir()
        (root / "pyproject.toml").touch()
        shutil.copy(Path(sysconfig.get_path("stdlib"), f"{module}.py"), root / "long.py")
        yield "check", (check := seconds(root, "check", "long.py"))
        shutil.rmtree(root.parent / "cache")
        fill = ["add_postconditions", postcondition]
        for verb, more in {
            "open": [],
            "fill": fill,
            "show": [],
            "verify": [],
            "generate": ["--write"],
        }.items():
            yield verb, seconds(root, "session", verb, f"long.py::{function}", *more) / check


def main(rounds):
    with tempfile.TemporaryDirectory() as bytecode:
        # Every command should find its bytecode, as it would for a user.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = bytecode
        list(one_round(*SUBJECTS[0]))
        for subject in SUBJECTS:
            found = defaultdict(list)
            for name, value in (pair for _ in range(rounds) for pair in one_round(*subject)):
                found[name].append(value)
            check, *shares = (f"{name} {statistics.median(values):.2f}" for name, values in found.items())
            print(f"{subject[0]}::{subject[1]}: {check} s; {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
