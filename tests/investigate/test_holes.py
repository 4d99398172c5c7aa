"""The loop of hypotheses, which needs no model."""

import sys

import pytest

from liftls.workspace.tracing import trace

MEAN = "def mean(values):\n    return sum(values) / len(values)\n"
USES = "from app import mean\n\nmean([1, 2])\nmean((1.5, 2.5))\n"
MEAN_TYPE = ("app.py::mean", "--hole", "type_values")


def test_a_refutation_shapes_the_next_hypothesis_and_the_answer_comes_first_in_the_session(project):
    project.write(app=MEAN, uses=USES)
    assert project.tried(*MEAN_TYPE) == [
        ("list[int]", "refuted", "call sites", "uses.py:4"),
        ("Sequence[float]", "confirmed"),
    ]
    suggestions, evidence = project.hole("app.py::mean", "type_values")
    assert suggestions[0] == "Sequence[float]"
    assert {"uses.py:3:6", "uses.py:4:6"} <= {cited["location"] for cited in evidence}
    assert (project.root / "app.py").read_text() == MEAN
    log = project.file("INVESTIGATION").read_text()
    assert "- [x] Call sites: refuted" in log and "- [ ] Similar code" in log and "## Key findings" in log
    assert "`uses.py:4`" in project.file("FINDINGS").read_text()
    project.liftls("session", "fill", "app.py::mean", "type_values")
    assert "def mean(values: Sequence[float])" in project.liftls("session", "generate", "app.py::mean").stdout


@pytest.mark.parametrize(
    ("code", "hole", "value", "refuter", "answer"),
    [
        ("def f(x):\n    return x.upper()\n", "type_x", "int", ("body", "app.py:2"), "str"),
        ("def f(x):\n    return x.upper()\n", "type_x", "str | None", ("body", "app.py:2"), "str"),
        ("def f(x=None):\n    x and x.upper()\n", "type_x", "str", ("body", "app.py:1"), "str | None"),
        ("def g(n: int): ...\ndef f(x):\n    g(x)\n", "type_x", "str", ("body", "app.py:3"), "int"),
        ("def f(x):\n  if x:\n    return 1\n", "return_type", "int", ("body", "app.py:2"), "int | None"),
        (
            "class A:\n    def f(self, x: float): ...\nclass B(A):\n    def f(self, x):\n        print(x)\n",
            "type_x", "int", ("similar code", "app.py:2"), "float",
        ),
        ("def f(x):\n    return x.upper()\n", "type_x", "Strnig", ("body", "app.py:1"), "str"),
        (
            "def f(a, b):\n    return a / b\nf(1, -2)\n",
            "add_preconditions", "b > 0", ("call sites", "app.py:3"), "b != 0",
        ),
        ("def f(a, b):\n    return a / b\n", "add_preconditions", "a != 0", ("body", "app.py:2"), "b != 0"),
        (
            "def f(x: int) -> int:\n    return abs(x)\n",
            "add_postconditions", "result > 0", ("solver", "app.py:1"), "__return__ >= 0",
        ),
        (
            "def f(x: int) -> int:\n    if x < 1:\n        return 0\n    return x\n",
            "add_postconditions", "result > 0", ("body", "app.py:3"), "__return__ >= 0",
        ),
    ],
)  # fmt: skip
def test_each_check_can_refute(project, code, hole, value, refuter, answer):
    project.write(app=code)
    tried = project.trying(f"app.py::{'B.f' if 'class' in code else 'f'}", hole, value)
    assert (tried[0], tried[-1]) == ((value, "refuted", *refuter), (answer, "confirmed"))


def test_a_call_that_fails_anyway_or_is_meant_to_refutes_nothing(project):
    tests = "import pytest\nfrom app import mean\nwith pytest.raises(TypeError):\n    mean(3)\n"
    tests += "mean([])\nmean([1])\n"
    project.write(app=MEAN, uses=tests)
    assert project.tried("app.py::mean", "--hole", "add_preconditions") == [("len(values) > 0", "confirmed")]
    assert "raises `ZeroDivisionError` today" in project.file("INVESTIGATION").read_text()
    assert project.trying("app.py::mean", "type_values", "list[int]") == [("list[int]", "confirmed")]


def test_traces_refute_what_the_code_does_not_show(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    test = "import app, json\ndef test_it():\n    for n in json.loads('[0, 1, 2, 7]'):\n        app.f(n)\n"
    project.write(app="import operator\ndef f(x):\n    return operator.pos(x)\n", test_app=test)
    assert trace(project.root, python=sys.executable).status == "passed"
    for hole, value, answer in [
        ("type_x", "str", "int"),
        ("add_preconditions", "x > 0", "x >= 0"),
        ("add_postconditions", "result > 0", "__return__ >= 0"),
    ]:
        tried = project.trying("app.py::f", hole, value)
        assert (tried[0][1], tried[-1]) == ("refuted", (answer, "confirmed"))
    assert tried[0][2] == "traces"


def test_a_caller_is_found_however_many_others_come_before_it(project):
    callers = "".join(f"def use{n}():\n    app.f(1, 2)\n" for n in range(70))
    uses = f"import app\n{callers}def last():\n    app.f(b=-2, a=1)\n"
    project.write(app="def f(a, b):\n    return a / b\n", uses=uses)
    tried = project.trying("app.py::f", "add_preconditions", "b > 0")
    assert tried[0] == ("b > 0", "refuted", "call sites", "uses.py:143")


def test_a_function_takes_its_holes_in_turn_and_builds_on_earlier_answers(project):
    project.write(app="def size(x):\n    return abs(x)\n\n\nsize(3)\nsize(-1)\n")
    holes = {hole["identifier"]: hole for hole in project.investigate("app.py::size")["holes"]}
    answers = {name: hole["answer"] for name, hole in holes.items() if hole["answer"]}
    assert answers == {"type_x": "int", "return_type": "int", "add_postconditions": "__return__ >= 0"}
    assert "`type_x` as given" in holes["add_postconditions"]["summary"]
    assert holes["clarify_intent"]["status"] == "blocked"


def test_evidence_stands_where_the_file_has_it_though_the_draft_is_ahead(project):
    project.write(app=f"{MEAN}\n\nmean([1])\n")
    project.liftls("session", "open", "app.py::mean")
    project.liftls("session", "fill", "app.py::mean", "add_preconditions")
    assert project.trying("app.py::mean", "type_values", "tuple[int]")[0][2:] == ("call sites", "app.py:5")


def test_borrowed_words_are_only_valid_and_must_cover_the_whole_hole(project):
    words = '"""Get.\n\n    Args:\n        url: The address to fetch.\n    """'
    lender = f"def g(url):\n    {words}\n    url.strip()\n"
    project.write(app=f"{lender}def f(url):\n    url.strip()\ndef h(url, zork):\n    url.strip(zork)\n")
    assert [row[1] for row in project.tried("app.py::f", "--hole", "document_parameters")] == ["valid"]
    assert project.tried("app.py::h", "--hole", "document_parameters", code=3)[0][1] == "refuted"


def test_a_flaw_is_answered_only_by_what_removes_it(project):
    project.write(app="def find(db, name):\n    return db.execute(f\"SELECT * FROM t WHERE a = '{name}'\")\n")
    hole = project.investigate("app.py::find")["holes"][0]["identifier"]
    tried = project.trying("app.py::find", hole, "len(name) < 50")
    assert tried == [
        ("len(name) < 50", "refuted", "body", "app.py:2"),
        ("SELECT * FROM t WHERE a = ?", "confirmed"),
    ]


def test_a_hole_outside_any_function_has_its_fills_checked(project):
    project.write(app="import requests\nrequests.get('https://example.invalid', verify=False)\n")
    hole = project.liftls("check", "--format", "json").stdout.split('"identifier": "')[1].partition('"')[0]
    result = project.investigate("app.py", "--hole", hole)
    assert (result["session_id"], result["holes"][0]["hypotheses"][0]["verdict"]) == (None, "confirmed")
    assert project.investigate() == result


def test_out_of_iterations_and_resuming_keeps_edits_and_repeats_nothing(project):
    project.write(app=MEAN, uses=USES)
    assert len(project.tried(*MEAN_TYPE, "--max-iterations", "1", code=2)) == 1
    for name in ("QUESTION", "INVESTIGATION", "FINDINGS"):
        project.file(name).write_text(project.file(name).read_text() + "\nMy own note.\n")
    findings = project.file("FINDINGS")
    findings.write_text(findings.read_text().replace("Tried:", "Tried, as I expected:"))
    assert project.tried("--max-iterations", "1")[-1] == ("Sequence[float]", "confirmed")
    before = {name: project.file(name).read_text() for name in ("QUESTION", "INVESTIGATION", "FINDINGS")}
    assert all("My own note." in page and "format 1" in page for page in before.values())
    assert "as I expected" in before["FINDINGS"] and before["INVESTIGATION"].count("## Hypothesis") == 2
    project.investigate(*MEAN_TYPE)
    assert {name: project.file(name).read_text() for name in before} == before


def test_the_user_overrules_a_verdict_in_the_log(project):
    project.write(app="def f(x):\n    return x.upper()\n")
    project.investigate("app.py::f", "--hole", "type_x")
    log = project.file("INVESTIGATION")
    log.write_text(log.read_text().replace("**Result:** confirmed", "**Result:** refuted"))
    done = project.liftls("investigate")
    assert "`str` is confirmed" not in done.output
    assert "`str` is marked as refuted" in log.read_text()


def test_an_answer_lapses_with_the_body_and_is_checked_again(project):
    project.write(app=MEAN, uses=USES)
    project.investigate(*MEAN_TYPE)
    project.write(app="def mean(values):\n    return values.mean()\n")
    project.liftls("session", "sync", "app.py::mean")
    assert "Sequence[float]" not in project.hole("app.py::mean", "type_values")[0]
    assert {row[1] for row in project.tried(code=4)} == {"refuted"}


def test_a_pause_asks_between_hypotheses(project):
    project.write(app=MEAN, uses=USES)
    assert "stopped at a pause" in project.investigate(*MEAN_TYPE, "--pause", stdin="n\n", code=4)["summary"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["app.py::meen"], "did you mean `mean`"),
        (["gone.py::mean"], "cannot be read"),
        (["app.py::mean", "--hole", "type_value"], "did you mean `type_values`"),
        (["app.py"], "Name a function"),
        (["."], "is a folder"),
        (["Why?", "--hole", "type_values"], "needs a function"),
        (["--max-iterations", "0"], "--max-iterations"),
        (["--no-such-flag"], "No such option"),
    ],
)
def test_bad_usage_gives_1_and_leaves_no_investigation(project, arguments, message):
    project.write(app=MEAN)
    assert message in project.investigate(*arguments, code=1)
    assert not (project.root / ".liftls/investigations").exists()


@pytest.mark.parametrize("name", ["add_preconditions", "missing-precondition"])
def test_a_rule_s_name_stands_for_all_its_holes(project, name):
    project.write(app="def f(xs: list[int], n: int) -> float:\n    return xs[0] / n\n")
    holes = project.investigate("app.py::f", "--hole", name)["holes"]
    assert [hole["answer"] for hole in holes] == ["len(xs) > 0", "n != 0"]


def test_a_flaw_that_no_fill_repairs_ends_with_the_rule_s_advice(project):
    project.write(app="def f(db, column: str):\n    db.execute('SELECT a FROM t ORDER BY ' + column)\n")
    summary = project.investigate("app.py::f", "--hole", "sql-injection", code=4)["summary"]
    assert "an edit of your own" in summary and "`column`" in summary


@pytest.mark.parametrize(
    ("name", "value"), [("Token", None), ("Token", "Token | None"), ("Counter", None)]
)  # fmt: skip
def test_a_type_from_another_file_is_imported_when_it_is_taken(project, name, value):
    uses = f"from app import f\nfrom kinds import {name}\n\nf({name}())\n"
    project.write(app="def f(x):\n    print(x)\n", kinds=f"class {name}: ...\n", uses=uses)
    assert project.tried("app.py::f", "--hole", "type_x") == [(name, "confirmed")]
    assert (
        project.liftls("session", "fill", "app.py::f", "type_x", *([value] if value else [])).exit_code == 0
    )
    (project.root / "uses.py").unlink()
    project.liftls("session", "generate", "app.py::f", "--write")
    text = (project.root / "app.py").read_text()
    assert f"    from kinds import {name}\n" in text and f'x: "{value or name}"' in text


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("class Marker: ...\nUNSET = Marker()\ndef f(x=UNSET):\n    print(x)\n", "Marker"),
        ("def f(x):\n    print(x)\nf(1)\n", "object"),
    ],
)
def test_what_any_type_would_pass_confirms_none(project, code, value):
    project.write(app=code)
    tried = project.trying("app.py::f", "type_x", value, code=0 if value == "object" else 4)
    assert tried[0] == (value, "undecided")
