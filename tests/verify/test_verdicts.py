import pickle
from collections import Counter
from pathlib import Path

import pytest

from generated import Oracle, compare
from harness.cases import each_case
from liftls.verify.proofs import proving
from liftls.workspace import solving
from support import analyse


def verdict_on(source, function="f"):
    workspace, analysis = analyse(source, select="conflicting-spec")
    job = pickle.loads(pickle.dumps(solving.job_for(workspace.db, analysis.function(function))))
    return solving.run(job).verdicts[0]


@each_case(Path(__file__).with_name("verdicts.md"), uses={"verdict", "function"})
def test_a_function_of_known_truth_gets_its_verdict(case, expect, monkeypatch):
    truth = case.options["verdict"]
    if truth == "unknown":  # Long unrolling would only use up the allowance.
        monkeypatch.setattr(proving, "_BOUNDS", (3,))
    verdict = verdict_on(case.source, case.options.get("function", "f"))
    expect.option("verdict", verdict.status, verdict.reason)
    assert "bug" not in verdict.reason
    if truth == "refuted":
        assert Oracle(case.source).replays(verdict)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_cpython_agrees_with_the_verdicts_on_generated_functions():
    counts = Counter()
    assert [fault for seed in range(10) for fault in compare(seed, counts)] == []
    assert min(counts["proved"], counts["refuted"]) >= 10


def test_an_unknown_verdict_names_the_construct():
    source = 'def f(path: str):\n    """post: __return__"""\n    global last\n    return 1\n'
    assert verdict_on(source).reason == "the solver does not model `global`"


def test_a_declared_exception_is_no_refutation():
    source = 'def f(n: int):\n    """Invert.\n\n    post: __return__ <= 1\n{}    """\n    return 1 // n\n'
    assert verdict_on(source.format("")).counterexample.call == "f(0)"
    assert verdict_on(source.format("\n    Raises:\n        ZeroDivisionError: For 0.\n")).status == "proved"


def test_running_out_of_effort_is_no_proof(monkeypatch):
    monkeypatch.setattr(proving, "_EFFORT", 100)
    verdict = verdict_on('def f(spent: int):\n    """post: __return__ >= 0"""\n    return abs(spent)\n')
    assert (verdict.status, verdict.reason) == ("unknown", "the solver reached the limit on its effort")
