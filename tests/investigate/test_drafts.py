"""Drafts by the outside command, which scripted stand-ins write here."""

import pytest

from liftls.investigate.hypothesis_loop import draft_in

CLAMP = '''\
def clamp(x: int, limit: int) -> int:
    """Limit a number.

    post: __return__ <= limit
    """
    ...
'''
BODY = ("app.py::clamp", "--hole", "implement_body")


@pytest.fixture(autouse=True)
def app(project):
    project.write(app=CLAMP)


def test_a_body_is_verified_with_counterexamples_fed_back_and_is_never_applied(project):
    whole = f"Here:\n```python\n{CLAMP.replace('...', 'return min(x, limit)')}```\n[[LIFTLS:FOUND:done]]"
    agent = project.agent("return x", whole)
    assert project.tried(*BODY, "--agent", agent) == [
        ("return x", "refuted", "solver", "app.py:4"),
        ("return min(x, limit)", "confirmed"),
    ]
    assert "`clamp(" in project.prompts()[1] and "`clamp(" not in project.prompts()[0]
    suggestions, evidence = project.hole("app.py::clamp", "implement_body")
    assert suggestions == ["return min(x, limit)"]
    assert [cited["metadata"].get("model_written") for cited in evidence].count(True) == 1
    assert "model-written" in project.liftls("session", "show", "app.py::clamp").stdout
    project.liftls("fix", "--unsafe")
    project.liftls("session", "generate", "app.py::clamp", "--write")
    assert (project.root / "app.py").read_text() == CLAMP
    assert project.investigate()["holes"][0]["model_written"] and len(project.prompts()) == 2
    project.liftls("session", "fill", "app.py::clamp", "implement_body")
    project.liftls("session", "generate", "app.py::clamp", "--write")
    assert "    return min(x, limit)\n" in (project.root / "app.py").read_text()


@pytest.mark.parametrize(
    ("draft", "reason"),
    [
        ("return (", "not a function's body"),
        ("pass", "only a placeholder"),
        ("return math.floor(limit)", "`math` is not defined"),
        ("if x > limit:\n    raise ValueError('no')\nreturn x", "it demands"),
        ("return min(limit, 1 // x)", "ZeroDivisionError"),
    ],
)
def test_a_bad_body_is_refuted(project, draft, reason):
    project.investigate(*BODY, "--agent", project.agent(draft), "--max-iterations", "2", code=2)
    assert reason in project.prompts()[1]
    assert project.hole("app.py::clamp", "implement_body")[0] == []


def test_a_body_that_cannot_be_proved_is_inconclusive_and_is_not_run(project):
    draft = "import pathlib\npathlib.Path('ran').touch()\nreturn limit"
    assert "is not proved" in project.investigate(*BODY, "--agent", project.agent(draft), code=4)["summary"]
    assert not (project.root / "ran").exists()


def test_prose_is_validated_like_any_fill(project):
    drafts = ["Limits it.", "Keep `amount` at or below the limit.", "Keep `x` at or below the given limit."]
    tried = project.tried("app.py::clamp", "--hole", "clarify_intent", "--agent", project.agent(*drafts))
    assert [row[1] for row in tried] == ["refuted", "refuted", "valid"]
    assert "model-written" in project.file("FINDINGS").read_text()


def test_with_no_command_or_no_draft_it_is_blocked(project):
    project.investigate(*BODY, code=3)
    agent = project.agent("[[LIFTLS:BLOCKED:what is the lower bound?]]")
    assert "lower bound" in project.investigate(*BODY, "--agent", agent, code=3)["summary"]
    assert "exit code 1" in project.investigate("app.py::clamp", "--agent", "false", code=1)["summary"]


def test_a_remark_is_no_draft(project):
    why, more = ("app.py::clamp", "--hole", "add_rationale"), "[[LIFTLS:CONTINUE]]"
    project.investigate(*why, "--agent", project.agent("[[LIFTLS:FOUND:all done]]"), code=4)
    agent = project.agent("", f"Let me look at the callers first.\n{more}", more, "Callers need a bound.")
    assert project.tried(*why, "--agent", agent) == [("Callers need a bound.", "valid")]


def test_a_whole_function_keeps_only_the_imports_that_its_body_uses(project):
    head = "import math\nfrom typing import Any\n\ndef clamp(x: Any, limit):\n"
    agent = project.agent(f"{head}    return min(x, limit)")
    assert project.tried(*BODY, "--agent", agent) == [("return min(x, limit)", "confirmed")]
    assert draft_in(f"{head}    return math.floor(x)") == "import math\nreturn math.floor(x)"


@pytest.mark.parametrize(
    ("subject", "hole", "wrong", "reason", "right"),
    [
        ("app.py::clamp", "add_usage_examples", ">>> clamp(5, 3)\n5", "breaks", ">>> clamp(5, 3)\n3"),
        ("more.py::half", "add_usage_examples", ">>> half(8)\n3", "gives `4`", ">>> half(8, by=4)\n2"),
        ("more.py::half", "add_usage_examples", ">>> half(8, 0)\n0", "ZeroDivisionError", ">>> half(n)\n2"),
        ("more.py::half", "specify_error_handling", "Never raises.", "ZeroDiv", "ZeroDivisionError: If 0."),
    ],
)  # fmt: skip
def test_prose_that_the_code_contradicts_is_refuted(project, subject, hole, wrong, reason, right):
    project.write(more="def half(n: int, by: int = 2) -> int:\n    return n // by\n")
    tried = project.tried(subject, "--hole", hole, "--agent", project.agent(wrong, right))
    assert [row[1] for row in tried] == ["refuted", "valid"]
    assert reason in project.prompts()[1].rpartition("Refused:")[2]
