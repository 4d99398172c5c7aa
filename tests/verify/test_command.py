import json
import sys

import pytest

from support import ask, run, write

SIZE = 'def size(n: int) -> int:\n    """post: __return__ > 0"""\n    return abs(n)\n'
TRAP = "open('ran', 'w').close()\n"
# The solver does not model `operator.methodcaller`.
BOXED = """\
import operator

def f(n: int) -> int:
    '''post: __return__ {}'''
    return operator.methodcaller('__mul__', 3)(n)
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


ACCOUNT = """\
class Account:
    '''inv: self.balance >= 0'''

    def __init__(self) -> None:
        self.balance = 0

    def withdraw(self, amount: int) -> None:
        self.balance -= amount

    def half(self, n: int) -> float:
        '''post: __return__ >= 0'''
        return abs(n) / 2
"""


def test_a_verdict_has_notes_below_its_two_lines(tmp_path):
    lines = run(write(tmp_path, {"a.py": ACCOUNT}), "verify", "a.py::Account").stdout.splitlines()
    at = lines.index("a.py:7: Account.withdraw: refuted: self.balance >= 0")
    assert lines[at + 1].endswith("leaves `self.balance` at `-1`")
    assert lines[at + 2 : at + 4] == [
        "    It is an invariant of `Account`.",
        "    The precondition `amount <= self.balance` mends it.",
    ]
    assert lines[-1] == "4 clauses: 1 proved, 1 refuted, 2 refuted only at absurd sizes."
    _, broken, huge, _ = ask(tmp_path, "verify")["results"]
    assert (broken["role"], broken["origin"], broken["is_extreme"]) == ("invariant", "Account", False)
    assert (huge["is_extreme"], huge["precondition"]) == (True, "abs(n) <= 2**53")


@pytest.mark.parametrize(
    ("clause", "fault"),
    [("self.balance >=", "is not a Python expression"), ("balance >= 0", "names `balance`")],
)
def test_a_malformed_invariant_is_reported_at_its_line(tmp_path, clause, fault):
    root = write(tmp_path, {"a.py": ACCOUNT.replace("self.balance >= 0", clause)})
    done = run(root, "verify", "a.py::Account.__init__")
    assert done.returncode == 2
    assert done.stderr.startswith(f"liftls: a.py:2: the invariant {fault}")
    assert [hole["line"] for hole in ask(root, "check", "--select", "conflicting-spec")["holes"]] == [2]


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
