import json
import os
import sqlite3
import sys
from contextlib import closing

import pytest

from liftls import LiftlsError
from liftls.trace.store import open_store
from liftls.trace.summary import decoded
from liftls.workspace.project.projects import Projects
from liftls.workspace.tracing import trace
from support import ask, run, write


def traced(root, *arguments, **options):
    return trace(root, ["pytest", "-q", *arguments], python=sys.executable, **options)


def reach(root):
    with open_store(root / ".liftls" / "traces.db") as store:
        return {name: decoded(summary).reach for name, _, summary in store.summaries("shop.py")}


def test_the_command_prints_json_alone_and_check_uses_the_trace(tmp_path):
    files = {
        "grow.py": "def grow(x):\n    return 2 * x + 1\n",
        "test_grow.py": "from grow import grow\ndef test_it():\n    print(*map(grow, range(9)))\n",
    }
    done = run(
        write(tmp_path, files), "trace", "--python", sys.executable, "--format", "json", "--", "pytest", "-s"
    )
    found = json.loads(done.stdout)
    invariant = {"predicate": "__return__ == 2 * x + 1", "kind": "postcondition", "calls": 9, "tests": 1}

    assert (done.returncode, found["status"], found["tests"]) == (0, "passed", {"passed": 1, "failed": 0})
    assert [(row["path"], row["function"]) for row in found["functions"]] == [("grow.py", "grow")]
    assert invariant in found["functions"][0]["invariants"]
    assert (tmp_path / ".liftls" / ".gitignore").read_text() == "*\n"
    holes = ask(tmp_path, "check", "--select", "missing-postcondition")["holes"]
    assert "trace" in [cited["analysis"] for cited in holes[0]["evidence"]]


def test_a_failing_test_gives_no_evidence_and_takes_none_away(shop):
    before, tests = reach(shop), shop / "tests" / "test_shop.py"
    tests.write_text(tests.read_text().replace("+ price == paid", "== shop.refund(None)"))
    done = run(shop, "trace", "--python", sys.executable, "--", "pytest")

    assert done.returncode == 1
    assert "liftls: 1 test failed" in done.stderr
    assert reach(shop) == before


def test_a_run_of_some_tests_replaces_only_their_calls(shop):
    before = reach(shop)
    (shop / "tests" / "test_more.py").write_text("import shop\ndef test_more():\n    shop.change(1, 1)\n")
    tests = shop / "tests" / "test_shop.py"
    tests.write_text(tests.read_text().replace("    shop.drain([1, 2])\n", ""))
    progress = []
    traced(shop, "-k", "test_more or test_others", on_progress=lambda *step: progress.append(step))

    del before["drain"]
    assert reach(shop) == before | {"change": (9, 2)}
    assert progress[-1] == (2, 2)


@pytest.mark.parametrize(
    ("test", "status", "words"),
    [
        ("import os\ndef test_it():\n    os._exit(0)\n", "crashed", "crashed with exit code 0"),
        ("import os\ndef test_it():\n    os.kill(os.getpid(), 9)\n", "crashed", "crashed on signal 9"),
        ("import nothing_of_that_name\n", "error", "could not run the tests"),
        ("", "no-tests", "No test ran"),
    ],
)
def test_a_run_that_does_not_finish_says_so_and_leaves_the_store(shop, test, status, words):
    before = (shop / ".liftls" / "traces.db").read_bytes()
    (shop / "test_bad.py").write_text(test)
    result = traced(shop, "test_bad.py")

    assert (result.status, words in result.message) == (status, True)
    assert (shop / ".liftls" / "traces.db").read_bytes() == before


def test_cancelling_or_a_timeout_ends_the_tests_and_leaves_the_store(shop):
    before, mark = (shop / ".liftls" / "traces.db").read_bytes(), shop / "pid"
    (shop / "test_slow.py").write_text(
        "import os, time\ndef test_it():\n    open('pid', 'w').write(str(os.getpid()))\n    time.sleep(600)\n"
    )
    cancelled = traced(shop, "test_slow.py", is_cancelled=lambda: mark.exists() and bool(mark.read_text()))

    assert cancelled.status == "cancelled"
    with pytest.raises(ProcessLookupError):
        os.kill(int(mark.read_text()), 0)
    assert traced(shop, "test_slow.py", timeout=0.1).status == "timeout"
    assert (shop / ".liftls" / "traces.db").read_bytes() == before


def test_a_bad_interpreter_or_command_is_refused_before_anything_runs(tmp_path):
    missing = run(write(tmp_path, {}), "trace", "--python", "no/such/python", "--", "pytest")

    assert (missing.returncode, "no/such/python` cannot be run" in missing.stderr) == (2, True)
    with pytest.raises(LiftlsError, match="only pytest can be traced"):
        trace(tmp_path, ["tox"])
    assert not (tmp_path / ".liftls").exists()


@pytest.mark.parametrize("fault", ["newer liftls", "cannot be used"])
def test_a_store_that_cannot_be_used_is_reported_and_left_alone(shop, fault):
    file = shop / ".liftls" / "traces.db"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA user_version = 99")
    file.write_bytes(before := file.read_bytes() if fault == "newer liftls" else b"not a database" * 20)

    with pytest.raises(LiftlsError, match=fault):
        traced(shop)
    assert [fault in mistake.message for mistake in Projects([shop], {}).of(shop).mistakes] == [True]
    assert file.read_bytes() == before
