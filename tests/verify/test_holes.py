import pytest

from liftls.workspace import fills, solving
from liftls.workspace.workspace import Workspace
from support import analyse, context

ROOT = "def root(n: int) -> int:\n    if n < 0:\n        raise ValueError\n    return n\n\n"


def holes(source, rule):
    workspace = Workspace(solves=True)
    analysis = workspace.analyse("sample.py", source, context(select=rule))
    assert not analysis.problems
    found = [hole for hole in analysis.reported() if hole.place.key.name == "f"]
    assert all(fills.offers(workspace, analysis, hole) for hole in found if hole.fills)
    return found


def solver_says(hole):
    return [cited.message for cited in hole.evidence if cited.analysis == "solver"]


def test_a_failing_call_backs_a_missing_precondition():
    (hole,) = holes("def f(values):\n    return sum(values) / len(values)\n", "missing-precondition")
    assert solver_says(hole) == ["`f([])` raises `ZeroDivisionError`"]


@pytest.mark.parametrize(
    ("source", "precondition"),
    [
        ("def f(a: int, b: int):\n    return 10 // (a - b)\n", "a != b"),
        ("def f(xs: list[int], i: int):\n    return xs[i]\n", "-len(xs) <= i < len(xs)"),
        ("def f(n: int):\n    rest = n - 4711\n    return 1 // rest\n", "n != 4711"),
        ("import math\ndef f(x: float):\n    return math.sqrt(x)\n", "x >= 0"),
    ],
)
def test_the_weakest_simple_precondition_is_proposed(source, precondition):
    (hole,) = holes(source, "missing-precondition")
    assert hole.fills[0].value == precondition


def test_a_failure_that_the_path_rules_out_is_dropped():
    source = "def f(n: int, m: int):\n    if m * m < 0:\n        return 1 // n\n    return 0\n"
    assert analyse(source, select="missing-precondition")[1].reported()
    assert not holes(source, "missing-precondition")


def test_a_proved_postcondition_is_proposed():
    (hole,) = holes("def f(n: int) -> int:\n    return abs(n)\n", "missing-postcondition")
    assert hole.fills[0].value == "__return__ >= 0"
    assert not holes("def f(a: int, b: int) -> int:\n    return a + b\n", "missing-postcondition")


@pytest.mark.parametrize(("argument", "count"), [("-1", 1), ("-abs(k) - 1", 1), ("k", 0), ("-abs(k)", 0)])
def test_a_call_is_flagged_only_if_it_must_break_a_precondition(argument, count):
    found = holes(f"{ROOT}def f(k: int):\n    return root({argument})\n", "conflicting-spec")
    assert ["`root` requires `n >= 0`" in hole.message for hole in found] == [True] * count


def test_findings_count_only_while_the_function_and_its_callees_stay_the_same():
    source = 'def g(n):\n    return n\n\ndef f(n: int):\n    """post: __return__ > 0"""\n    return g(n)\n'
    workspace, analysis = analyse(source, select="conflicting-spec")
    assert not analysis.reported()
    for job in solving.pending(workspace.db, analysis.functions):
        solving.accept(workspace.db, job, solving.run(job))
    (hole,) = workspace.analyse("sample.py", source, analysis.context).reported()
    assert solver_says(hole) == ["`f(0)` returns `0`"]
    assert not workspace.analyse(
        "sample.py", source.replace("return n", "return 1"), analysis.context
    ).reported()


def test_a_failing_call_backs_a_crash():
    source = "def f(n: int):\n    if n != 4711:\n        word = 'other'\n    return word\n"
    (hole,) = holes(source, "unbound-variable")
    assert solver_says(hole) == ["`f(4711)` raises `UnboundLocalError`"]


def test_a_crash_that_arithmetic_rules_out_is_dropped():
    source = "def f(n: int):\n    if n + 1 > n:\n        word = 'always'\n    return word\n"
    assert analyse(source, select="unbound-variable")[1].reported()
    assert not holes(source, "unbound-variable")


REQUIRING = "import icontract\n@icontract.require(lambda n: n >= 0)\ndef root(n: int):\n    return n\n"


@pytest.mark.parametrize(
    ("body", "said", "fill"),
    [
        ("return root(k)", ["breaks the precondition `n >= 0` of `root`"], ["k >= 0"]),
        ("return root(-1)", ["`root(-1)` always breaks a precondition"], []),
        ("for _ in xs:\n        pass", [], []),
    ],
)
def test_a_valid_call_that_fails_is_one_hole(body, said, fill):
    source = f'{REQUIRING}def f(k: int, xs: list[int] | None = None):\n    """pre: k < 9"""\n    {body}\n'
    found = holes(source, "conflicting-spec")
    assert all(text in hole.message for text, hole in zip(said, found, strict=True))
    assert [offered.value for hole in found for offered in hole.fills] == fill
