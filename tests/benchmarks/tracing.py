"""Trace the test suites of published packages: the results, the cost, and how well invariants hold up.

It downloads each source distribution with pip, and runs its tests in a fresh environment.
"""

import argparse
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

from liftls.source.encodings import decode
from liftls.trace.calls import RESULT
from liftls.trace.invariants import mine
from liftls.trace.store import open_store
from liftls.trace.summary import decoded
from liftls.trace.versions import functions_in

PACKAGES = ["boltons==26.2.0", "sqlparse==0.6.1", "more-itertools==11.2.1"]
SPLITS = 5


def prepared(work, python, package):
    """The package's folder and an interpreter with pytest."""
    name = subprocess.check_output([python, "-V"], text=True).split()[1]
    interpreter, folder = work / name / "bin" / "python", work / package
    if not interpreter.exists():
        subprocess.run([python, "-m", "venv", work / name], check=True)
        pip(interpreter, "install", "pytest")
    if not folder.exists():
        pip(
            interpreter,
            "download",
            "--no-deps",
            "--no-binary",
            package.partition("=")[0],
            "-d",
            folder,
            package,
        )
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
    return next(child for child in folder.iterdir() if child.is_dir()), interpreter


def pip(interpreter, *arguments):
    subprocess.run([interpreter, "-m", "pip", *arguments], check=True, capture_output=True)


def timed(command, root):
    """The seconds of CPU and on the clock, and each test's outcome."""
    report, before = root.parent / "report.xml", resource.getrusage(resource.RUSAGE_CHILDREN)
    report.unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run([*command, "-q", f"--junitxml={report}"], cwd=root, capture_output=True, check=False)
    clock, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    outcomes = {
        (case.get("classname"), case.get("name")): [part.tag for part in case]
        for case in ElementTree.parse(report).iter("testcase")
    }
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, clock, outcomes


def cost(root, interpreter, rounds):
    """The traced time is that of the whole command, with mining and storing. The runs take turns."""
    plain_command = [interpreter, "-m", "pytest"]
    traced_command = [sys.executable, "-m", "liftls", "trace", "--python", interpreter, "--", "pytest"]
    subprocess.run([*plain_command, "--collect-only"], cwd=root, capture_output=True, check=False)
    plain, traced = [], []
    for _ in range(rounds):
        shutil.rmtree(root / ".liftls", ignore_errors=True)
        plain.append(timed(plain_command, root))
        traced.append(timed(traced_command, root))
    medians = [[statistics.median(run[n] for run in side) for side in (plain, traced)] for n in (0, 1)]
    return {
        "tests": len(plain[0][2]),
        "same results": all(run[2] == plain[0][2] for run in traced),
        "plain CPU s": round(medians[0][0], 2),
        "traced CPU s": round(medians[0][1], 2),
        "CPU ratio": round(medians[0][1] / medians[0][0], 2),
        "clock ratio": round(medians[1][1] / medians[1][0], 2),
    }


class Unseen:
    """Stands for a value that the tracer did not keep. Only its length can be asked for."""

    def __init__(self, size):
        self.size = size

    def __len__(self):
        return self.refuse() if self.size is None else self.size

    def refuse(self, *_):
        raise NotImplementedError

    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __iter__ = __contains__ = refuse


def visible(values):
    return {
        name: value.plain if value.text else Unseen(value.size) for name, value in values.items() if value
    }


def verdict(invariant, parameters, call):
    """By CPython itself, and not by the miner. An error counts against the invariant."""
    names = visible(dict(zip(parameters, call.arguments, strict=True)) | {RESULT: call.result})
    if call.state:
        before, after = (SimpleNamespace(**visible(dict(fields or ()))) for fields in call.state[:2])
        names |= {"self": after, "__old__": SimpleNamespace(self=before)}
    try:
        return bool(eval(invariant.text, names))
    except NotImplementedError:
        return None
    except Exception:
        return False


def held_out(root, shows):
    """Mine from a random half of the test functions, and try that on the calls of the other half.

    An invariant counts only if the other half has a call that can decide it.
    """
    with open_store(root / ".liftls" / "traces.db") as store:
        functions = []
        for path in dict.fromkeys(row[0] for row in store.functions()):
            text = decode((root / path).read_bytes()).text
            code = {(function.name, function.version.text): function.code for function in functions_in(text)}
            for name, version, summary in store.summaries(path):
                calls = store.calls(path, name, version)[0]
                functions.append((name, decoded(summary).parameters, code[name, version], calls))
    tests, counts = sorted({call.test_name for *_, calls in functions for call in calls}), Counter()
    for seed in range(SPLITS):
        half = set(random.Random(seed).sample(tests, len(tests) // 2))
        for side in (True, False):
            for name, parameters, code, calls in functions:
                seen = [call for call in calls if (call.test_name in half) == side]
                others = [call for call in calls if (call.test_name in half) != side]
                for invariant in mine(parameters, seen, code):
                    ends = ("returned",) if invariant.role == "postcondition" else ("returned", "started")
                    answers = {
                        verdict(invariant, parameters, call) for call in others if call.outcome in ends
                    }
                    state = "broken" if False in answers else "held" if True in answers else "undecided"
                    counts[state, invariant.kind == "not-none"] += 1
                    counts[state, "state"] += invariant.kind == "state"
                    if shows and state == "broken":
                        print(f"broken in {name}: {invariant.text} ({invariant.support})", file=sys.stderr)

    def share(*kinds):
        held, broken = (sum(counts[state, kind] for kind in kinds) for state in ("held", "broken"))
        return f"{held} of {held + broken} ({held / max(held + broken, 1):.1%})"

    undecided = counts["undecided", True] + counts["undecided", False]
    return {
        "held": share(True, False),
        "held, without not-None": share(False),
        "held, about self": share("state"),
        "undecided": undecided,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    parser.add_argument("--package", action="append", help=f"by default {' and '.join(PACKAGES)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder to keep the downloads in for the next time")
    parser.add_argument("--show", action="store_true", help="list the invariants that did not hold")
    given = parser.parse_args()
    # Both sides should find their bytecode, as they would for a user.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        work = (given.keep or Path(scratch)).absolute()
        for package in given.package or PACKAGES:
            for python in given.pythons:
                root, interpreter = prepared(work, python, package)
                row = {"package": package, "python": interpreter.parents[1].name}
                row |= cost(root, interpreter, given.rounds) | held_out(root, given.show)
                print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
