"""Programs that invite a false verdict, each run in CPython with the real icontract and deal.

In soundness.md, `verdict` is that of the last postcondition of `f` in app.py. `fails` is an expression that
must be false or raise once all files are imported, which shows that `proved` would be wrong. `holds` is one
that must be true.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.cases import each_case, read_cases
from support import ask, write

CASES = Path(__file__).with_name("soundness.md")
# Each case gets a process of its own, since some replace builtins.
ORACLE = """
import deal, icontract, json, os, sys

for folder, modules, expression in json.load(sys.stdin):
    if not os.fork():
        sys.path.insert(0, folder)
        status = 2
        try:
            app, *_ = [__import__(name) for name in modules]
            status = 1
            status = 0 if eval(expression, vars(app)) else 1
        finally:
            os._exit(status)
    print(["holds", "fails", "does not load"][os.waitstatus_to_exitcode(os.wait()[1])], flush=True)
"""


def claim_of(case):
    (claim,) = case.options.keys() & {"holds", "fails"}
    return claim


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """By each case's name: its row in the results of one `verify` of all cases, and what CPython does."""
    root, orders, cases = tmp_path_factory.mktemp("soundness"), [], read_cases(CASES)
    for number, case in enumerate(cases):
        modules = [name.removesuffix(".py") for name in case.files if "/" not in name]
        orders.append((str(write(root / str(number), case.files)), modules, case.options[claim_of(case)]))
    ran = subprocess.run(
        [sys.executable, "-B", "-c", ORACLE],
        input=json.dumps(orders),
        capture_output=True,
        text=True,
        check=True,
    )
    results = ask(write(root, {}), "verify")["results"]
    verdicts = {row["path"]: row for row in results if row["function"].rpartition(".")[2] == "f"}
    truths = zip(cases, ran.stdout.splitlines(), strict=True)
    return {case.name: (verdicts.get(f"{n}/app.py"), truth) for n, (case, truth) in enumerate(truths)}


@each_case(CASES, uses={"verdict", "holds", "fails"})
def test_a_verdict_agrees_with_what_the_program_does(case, expect, outcomes):
    row, truth = outcomes[case.name]
    assert truth == claim_of(case)
    assert row, "app.py has no `f` with a postcondition"
    expect.option("verdict", row["verdict"], row["reason"])
    assert "bug" not in row["reason"]


def test_a_search_that_was_cut_short_proves_nothing(tmp_path):
    app = 'LIMIT = 1\ndef f() -> int:\n    """post: __return__ == 1"""\n    return LIMIT\n'
    readers = {f"reader{n}.py": "import app\nprint(app.LIMIT)\n" for n in range(20)}
    root = write(tmp_path, {"app.py": app, "writer.py": "import app\napp.LIMIT = 2\n", **readers})
    assert ask(root, "verify")["results"][0]["verdict"] == "unknown"


def test_a_condition_with_a_deal_message_is_not_called_always_true(tmp_path):
    source = "import {}\n@{}(lambda x: 0 < x < 9 or 'one digit')\ndef f(x: int) -> int:\n    return x\n"
    files = {
        "a.py": source.format("deal", "deal.pre"),
        "b.py": source.format("icontract", "icontract.require"),
    }
    holes = ask(write(tmp_path, files), "check", "--select", "weak-invariant")["holes"]
    assert [hole["path"] for hole in holes] == ["b.py"]


def test_a_projects_own_module_is_not_taken_for_the_library(tmp_path):
    app = "import deal\n@deal.post(lambda r: r == 1)\ndef f():\n    return 1\n"
    root = write(tmp_path, {"app.py": app, "deal.py": "def post(test):\n    return lambda f: lambda: 0\n"})
    assert ask(root, "verify")["results"][0]["verdict"] == "unknown"


# These reach any module, so they cannot share a project with the cases above.
@pytest.mark.parametrize(
    "body",
    [
        "sys._getframe(1).f_globals.update(values)",
        "function.__globals__.update(values)",
        "vars(sys.modules[function.__module__]).update(values)",
        "module = sys.modules[function.__module__]; [setattr(module, *pair) for pair in values.items()]",
    ],
)
def test_a_helper_that_names_neither_the_module_nor_the_global_may_rebind_it(tmp_path, body):
    app = (
        'from helper import configure\nLIMIT = 1\ndef f() -> int:\n    """post: __return__ == 1"""\n'
        "    return LIMIT\nconfigure(f, LIMIT=2)\nprint(f())\n"
    )
    helper = f"import sys\ndef configure(function, **values):\n    {body}\n"
    root = write(tmp_path, {"app.py": app, "helper.py": helper})
    assert subprocess.check_output([sys.executable, "-B", "app.py"], cwd=root, text=True) == "2\n"
    assert ask(root, "verify")["results"][0]["verdict"] == "unknown"
