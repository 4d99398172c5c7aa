"""Verdicts on classes and on the wider language.

In objects.md, a function's name starts with the verdict that each of its own clauses must get: `proved_`,
`refuted_` or `unproved_`. The last is for a false clause whose counterexample is too rare for a trial.
"""

import copy
import functools
import inspect
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest

from harness.cases import each_case
from liftls.verify.proofs import proving
from liftls.workspace import solving
from support import analyse


def findings(source, name):
    workspace, analysis = analyse(source, select="conflicting-spec")
    return solving.run(solving.job_for(workspace.db, analysis.function(name)))


def replays(source, name, verdict, monkeypatch):
    """Whether a counterexample raises in CPython, or makes its clause false."""
    monkeypatch.setitem(sys.modules, "sample", module := ModuleType("sample"))
    exec(source, vars(module))
    *owners, name = name.split(".")
    holder, outcomes = functools.reduce(getattr, owners, module), []
    function = getattr(holder, name)

    def watched(*values, **named):
        setattr(holder, name, function)
        given = inspect.signature(function).bind(*values, **named).arguments
        old = SimpleNamespace(**copy.deepcopy(given)) if "__old__" in verdict.clause else None
        outcomes.append(False)
        result = function(*values, **named)
        outcomes.append(eval(verdict.clause, vars(module) | given | {"__return__": result, "__old__": old}))

    exec("\n".join(verdict.counterexample.setup), vars(module))
    setattr(holder, name, watched)
    try:
        exec(verdict.counterexample.call, vars(module))
    except (ArithmeticError, AttributeError, LookupError):
        return outcomes == [False]
    return not outcomes[-1]


@each_case(Path(__file__).with_name("objects.md"), uses=set())
def test_each_function_gets_the_verdict_in_its_name(case, monkeypatch):
    workspace, analysis = analyse(case.source, select="conflicting-spec")
    wanted = {key: key.name.rpartition(".")[2].partition("_")[0] for key in analysis.functions}
    wanted = {key: word for key, word in wanted.items() if word in ("proved", "refuted", "unproved")}
    assert wanted
    for key, word in wanted.items():
        job = solving.job_for(workspace.db, key)
        if word == "unproved":  # Without trials, which might hide a false proof.
            trials = proving.Trials(job)
            list(trials.sample(3, 1000))
            assert proving.Prover(trials, 300_000).prove() == [], key.name
            continue
        verdicts = proving.Prover(proving.Trials(job), mends=False).verdicts()
        assert {verdict.status for verdict in verdicts} == {word}, (key.name, verdicts)
        if word == "refuted":
            assert replays(case.source, key.name, verdicts[0], monkeypatch), verdicts[0].reason


ACCOUNT = '''
class Account:
    """inv: self.balance >= 0"""
    def __init__(self):
        self.balance = 0
    def deposit(self, amount: int):
        """pre: amount > 0"""
        self.balance += amount
    def withdraw(self, amount: int):
        """post: self.balance < 10"""
        self.balance -= amount
'''


def test_a_counterexample_builds_its_object_and_comes_with_a_precondition():
    kept = findings(ACCOUNT, "Account.withdraw").verdicts[1]
    assert (kept.role, kept.counterexample.text) == ("invariant", "Account().withdraw(1)")
    assert kept.precondition == "amount <= self.balance"


def test_a_proof_names_the_inferred_type_and_the_invariant_that_it_assumed():
    assert findings(ACCOUNT, "Account.deposit").verdicts[0].assumptions == (
        "`Account.balance` is `int`, as inferred",
        "each `Account` meets its invariants when it is passed in or returned",
    )


def test_an_unknown_verdict_says_which_state_an_invariant_should_rule_out():
    source = ACCOUNT.replace("inv: self.balance >= 0", "An account.").partition("    def withdraw")[0]
    source += '    def read(self):\n        """post: __return__ >= 0"""\n        return self.balance\n'
    (verdict,) = findings(source, "Account.read").verdicts
    assert verdict.status == "unknown"
    assert "`self.balance == -1`" in verdict.advice
    assert "invariant of `Account`" in verdict.advice


@pytest.mark.parametrize(("body", "is_extreme"), [("n / 1", True), ("1 / n", False)])
def test_a_failure_only_at_absurd_sizes_is_told_apart(body, is_extreme):
    source = f'def f(n: int):\n    """post: __return__ == __return__"""\n    return {body}\n'
    assert findings(source, "f").verdicts[0].counterexample.is_extreme == is_extreme
