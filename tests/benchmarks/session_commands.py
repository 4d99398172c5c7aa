"""What a session's commands cost in a long file, as a share of a cold `check` of that file.

usage: session_commands.py [ROUNDS]

The files are the standard library's. Some subjects are given types, so that a session on them has
proposals to prove. Each figure is the median of the rounds, in processor time and then in wall time.
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from pathlib import Path

SUBJECTS = [
    ("zipfile", "_strip_extra", "len(result) <= len(extra)"),
    ("argparse", "HelpFormatter._format_text", "len(result) >= 2"),
    ("datetime", "_days_before_year", "result >= 0"),
    ("tarfile", "stn", "len(result) == length"),
    ("argparse", "HelpFormatter._indent", "self._level > __old__.self._level"),
]
TYPED = {"def _days_before_year(year):": "def _days_before_year(year: int) -> int:"}


def seconds(root, *arguments):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime, time.perf_counter()

    environment, before = os.environ | {"LIFTLS_CACHE_DIR": str(root.parent / "cache")}, used()
    done = subprocess.run(
        [sys.executable, "-m", "liftls", *arguments],
        cwd=root,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode < 2, done.stderr
    return [after - start for after, start in zip(used(), before, strict=True)]


def one_round(module, function, postcondition):
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder, "project")).mkdir()
        (root / "pyproject.toml").touch()
        text = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text()
        for untyped, typed in TYPED.items():
            text = text.replace(untyped, typed)
        (root / "long.py").write_text(text)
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
            taken = seconds(root, "session", verb, f"long.py::{function}", *more)
            yield verb, [part / whole for part, whole in zip(taken, check, strict=True)]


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
            check, *shares = (
                f"{name} "
                + "/".join(f"{statistics.median(column):.2f}" for column in zip(*values, strict=True))
                for name, values in found.items()
            )
            print(f"{subject[0]}::{subject[1]}: {check} s; {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
