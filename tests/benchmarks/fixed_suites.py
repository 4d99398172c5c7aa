"""Apply `fix --unsafe` to published packages, and see that their own tests end as they did before.

It downloads each source distribution with pip, and runs its tests in a fresh environment.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tracing import PACKAGES, prepared, timed


def compared(original, interpreter, scratch):
    root = shutil.copytree(original, scratch / original.name)
    tests = [interpreter, "-m", "pytest"]
    before = timed(tests, root)[2]
    fix = [sys.executable, "-m", "liftls", "fix", "--unsafe", "--format", "json"]
    fixed = json.loads(subprocess.run(fix, cwd=root, stdout=subprocess.PIPE, check=True).stdout)["files"]
    after = timed(tests, root)[2]
    return {
        "files changed": len(fixed),
        "fills": Counter(fill["code"] for file in fixed for fill in file["fills"]),
        "tests": len(before),
        "passed before": sum(not outcome for outcome in before.values()),
        "passed after": sum(not outcome for outcome in after.values()),
        "differing": sorted(
            "::".join(name) for name in before | after if before.get(name) != after.get(name)
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", nargs="?", default=sys.executable, help="the interpreter for the tests")
    parser.add_argument("--package", action="append", help=f"by default {' and '.join(PACKAGES)}")
    parser.add_argument("--keep", type=Path, help="a folder to keep the downloads in for the next time")
    given = parser.parse_args()
    holds = True
    with tempfile.TemporaryDirectory() as scratch:
        work = (given.keep or Path(scratch)).absolute()
        for package in given.package or PACKAGES:
            row = compared(*prepared(work, given.python, package), Path(scratch))
            print(json.dumps({"package": package, **row}), flush=True)
            holds &= bool(row["fills"] and row["passed before"] and not row["differing"])
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
