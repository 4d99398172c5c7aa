"""Time `liftls survey` against a cold `liftls check` of the same folders.

python tests/benchmarks/survey_cost.py [FOLDER...]

By default: copies of the installed requests and click, and liftls's own source.
"""

import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 5
BAR = 1.5


def seconds(verb, folder):
    with tempfile.TemporaryDirectory() as cache:
        start = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-P", "-m", "liftls", verb, "."],
            cwd=folder,
            env=os.environ | {"LIFTLS_CACHE_DIR": cache},
            capture_output=True,
            text=True,
        )
        taken = time.monotonic() - start
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(f"`liftls {verb}` failed in {folder}:\n{done.stderr}")
    return taken


def copied(package, into):
    source = Path(importlib.util.find_spec(package).origin).parent
    return Path(shutil.copytree(source, Path(into, package), ignore=shutil.ignore_patterns("__pycache__")))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(argument).resolve() for argument in sys.argv[1:]]
        folders = folders or [copied(name, scratch) for name in ("requests", "click", "liftls")]
        ratios = []
        for folder in folders:
            # In turns, so that a change in the machine's load touches both alike.
            pairs = [(seconds("survey", folder), seconds("check", folder)) for _ in range(RUNS)]
            survey, check = map(statistics.median, zip(*pairs, strict=True))
            ratios.append(survey / check)
            print(f"{folder.name}: survey {survey:.2f} s, cold check {check:.2f} s, ratio {ratios[-1]:.2f}")
    sys.exit(max(ratios) > BAR)


if __name__ == "__main__":
    main()
