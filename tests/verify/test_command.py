import json
import sys

import pytest

from support import ask, run, write

SIZE = 'def size(n: int) -> int:\n    """post: __return__ > 0"""\n    return abs(n)\n'
TRAP = "open('ran', 'w').close()\n"
# The solver does not model objects.
BOXED = """\
class Box:
    def __init__(self, n):
        self.n = n

def f(n: int) -> int:
    '''post: __return__ {}'''
    return Box(n * 3).n
"""


def test_check_and_verify_run_no_top_level_code(tmp_path):
    root = write(tmp_path, {"a.py": TRAP + SIZE})
    done = run(root, "verify", "a.py::size", "--format", "json")
    (result,) = json.loads(done.stdout)["results"]
    assert (done.returncode, result["verdict"], result["counterexample"]) == (1, "refuted", {"n": "0"})
    assert [hole["code"] for hole in ask(root, "check")["holes"]] == ["conflicting-spec"]
    assert not (root / "ran").exists()


@pytest.mark.parametrize("clause", ["__return__ >", "n +", "n.bit_length(", "n and"])
def test_a_malformed_contract_is_reported_at_its_line(tmp_path, clause):
    root = write(tmp_path, {"a.py": SIZE.replace("__return__ > 0", clause)})
    done = run(root, "verify")
    assert (done.returncode, done.stderr) == (
        2,
        "liftls: a.py:2: the postcondition is not a Python expression\n",
    )
    assert [(hole["code"], hole["line"]) for hole in ask(root, "check")["holes"]] == [("conflicting-spec", 2)]


def executed(root, *options):
    done = run(root, "verify", "--execute", "--python", sys.executable, *options, "--format", "json")
    return done.returncode, json.loads(done.stdout)["results"][0]


def test_crosshair_refutes_what_the_solver_cannot(tmp_path):
    status, result = executed(write(tmp_path, {"a.py": BOXED.format("!= 3333")}))
    assert (status, result["verdict"], result["counterexample"]) == (1, "refuted", {"n": "1111"})


def test_finding_nothing_stays_unknown(tmp_path):
    status, result = executed(write(tmp_path, {"a.py": BOXED.format("% 3 == 0")}))
    assert (status, result["verdict"]) == (0, "unknown")
    assert "CrossHair found no counterexample" in result["reason"]


@pytest.mark.parametrize(
    ("prelude", "seconds", "words"),
    [
        ("import os\nos._exit(9)\n", "10", "exit code 9"),
        ("import time\ntime.sleep(99)\n", "0.1", "timed out"),
    ],
)
def test_a_search_that_breaks_off_is_reported_as_such(tmp_path, prelude, seconds, words):
    status, result = executed(write(tmp_path, {"a.py": prelude + BOXED.format("!= 3")}), "--timeout", seconds)
    assert (status, result["verdict"]) == (2, "unknown")
    assert words in result["reason"]


def test_a_missing_interpreter_is_reported(tmp_path):
    done = run(write(tmp_path, {"a.py": SIZE}), "verify", "--execute", "--python", "./no-python")
    assert done.returncode == 2
    assert "there is no interpreter `./no-python`" in done.stderr
