"""Find the weakest simple precondition that does away with a refutation."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from liftls.data.jobs import CONSTRAINTS, Condition, Job
from liftls.syntax import nodes
from liftls.verify import candidates
from liftls.verify.interpreter.instances import Instance
from liftls.verify.interpreter.machine import Stop, Value, Violation
from liftls.verify.trials.recipes import Given, is_extreme
from liftls.verify.trials.running import Trial, Trials

_SAMPLES, _CHECK = (120, 3000), (150, 2500)
_MOST_TERMS, _MOST_TRIALS, _ATTEMPTS = 7, 40, 3
_OPERATORS = ("<=", "<", ">=", ">", "!=")


def with_clauses(job: Job, clauses: Sequence[Condition]) -> Job:
    """A job whose function has other postconditions."""
    function = replace(job.function, postconditions=tuple(clauses))
    return replace(job, functions={**job.functions, job.key: function}, memo={})


def mend(
    trials: Trials, failing: Trial, clauses: Sequence[Condition], is_proved: Callable[[Trials], bool] | None
) -> str | None:
    """The candidate that refuses the fewest working calls, of those that are proved to mend the clauses.

    Against an exception, if none is proved, it is the first that no further trial shows to fall short.
    """
    if len(trials.done) < _SAMPLES[0]:
        list(trials.sample(*_SAMPLES))
    bad, good = [failing], list[Trial]()
    for trial in trials.done:
        if trial.is_valid and len(good) < _MOST_TRIALS:
            is_bad = trials.is_undeclared(trial.stop) or any(
                trials.failure(trial, clause) for clause in clauses
            )
            if is_bad or not trial.stop:
                (bad if is_bad else good).append(trial)
    refused, working = trials.entries(bad[:_MOST_TRIALS]), trials.entries(good)
    ranked = []
    for candidate in _candidates(trials, refused[0], failing.stop) if refused else ():
        if all(trials.meets(candidate, given) is False for given in refused):
            outcomes = [trials.meets(candidate, given) for given in working]
            # One that refuses nearly all working calls fits the trials by chance.
            if outcomes.count(True) * 5 > len(outcomes) and not any(
                isinstance(outcome, Stop) for outcome in outcomes
            ):
                # Of two that refuse as many, `k > 0` reads better than `k - 1 >= 0`.
                is_sum = bool(re.search(r" [-+] \d", candidate.text))
                ranked.append(((outcomes.count(False), is_sum), candidate))
    job, likely = with_clauses(trials.job, clauses), None
    for _, candidate in sorted(ranked, key=lambda pair: pair[0])[:_ATTEMPTS]:
        again = Trials(job, [*trials.assumed, candidate])
        huge = again.sample(*_CHECK, is_extreme=True) if is_extreme(failing.given) else ()
        if any(
            again.is_undeclared(trial.stop) or any(again.failure(trial, clause) for clause in clauses)
            for trial in itertools.chain(again.sample(*_CHECK), huge)
        ):
            continue
        if is_proved is None or is_proved(again):
            return candidate.text
        if failing.stop and not any(again.failure(trial, c) for trial in again.done for c in clauses):
            likely = likely or candidate.text
    return likely


def _candidates(trials: Trials, given: Given, stop: Stop | None) -> list[Condition]:
    """Conditions on the arguments and their fields, the most natural first."""
    job = trials.job
    names = [formal.name for formal in trials.formals if formal.name in given]
    values = dict(
        _terms({name: given[name] for name in sorted(names, key=lambda name: name == job.function.receiver)})
    )
    if job.function.name == "__post_init__":
        values = dict(_terms({"self": given["self"]}))
    numbers = [text for text, value in values.items() if type(value) in (int, float)][:_MOST_TERMS]
    sized = [text for text, value in values.items() if type(value) in (str, list, tuple, set, dict)][
        :_MOST_TERMS
    ]
    literals = (node.value for node in nodes.walk(job.function.node) if isinstance(node, nodes.Constant))
    limits = list(
        dict.fromkeys(value for value in literals if type(value) in (int, float) and value not in (0, 1))
    )[:3]
    texts = [f"{text} is not None" for text, value in values.items() if value is None]
    texts += [f"len({text}) > 0" for text in sized]
    texts += _demanded(job, stop) if isinstance(stop, Violation) else []
    texts += candidates.of_operands(job, stop.at) if stop and stop.at else []
    texts += [f"{text} {test}" for text in numbers for test in ("!= 0", ">= 0", "> 0", "<= 0", "> 1")]
    sizes = [*numbers, *(f"len({text})" for text in sized)][:_MOST_TERMS]
    # The length of a text that the code neither measures nor indexes bounds a number only by chance.
    written = " ".join((job.function.source, *(clause.text for clause in job.function.postconditions)))
    idle = {
        f"len({t})"
        for t in sized
        if type(values[t]) is str and not any(use in written for use in (f"len({t})", f"{t}["))
    }
    pairs = list(itertools.combinations([text for text in sizes if text not in idle], 2))
    texts += [f"{a} {op} {b}" for a, b in pairs for op in (*_OPERATORS, "==")]
    texts += [
        f"0 <= {a} {op} {b}" for a in numbers for b in sizes if b not in (a, *idle) for op in ("<=", "<")
    ]
    texts += [f"{a} {op} {limit}" for a in sizes if a in written for limit in limits for op in _OPERATORS]
    items = [text for text, value in values.items() if type(value) in (int, str)]
    texts += [f"{a} {op} {b}" for a in items for b in sized if a != b for op in ("in", "not in")]
    texts += [
        f"{b} is not {a}"
        for a, b in itertools.combinations(names, 2)
        if given[a] is given[b] and not isinstance(given[a], int | float | str | tuple | None)
    ]
    texts += [
        f"all(item {op} 0 for item in {text})"
        for text in sized
        if type(values[text]) is not str
        for op in (">=", ">")
    ]
    texts += [f"{'not ' if value else ''}{text}" for text, value in values.items() if type(value) is bool]
    texts += [
        f"{a} + {b} <= {c}"
        for a, b in itertools.combinations(sizes[:4], 2)
        for c in sizes[:4]
        if c not in (a, b)
    ]
    huge = [text for text in numbers if abs(values[text]) > 2**53]
    texts += [f"abs({text}) <= 2**53" for text in huge]
    found = candidates.conditions(texts)
    finite = candidates.conditions(
        f"math.isfinite({text})" for text in numbers if type(values[text]) is float
    )
    return [*found, *(condition._replace(path=CONSTRAINTS) for condition in finite)]


def _demanded(job: Job, stop: Violation) -> Iterator[str]:
    """The precondition that a call breaks, in the terms of its caller."""
    call, source = stop.at, job.function.source
    callee = next((other for other in job.functions.values() if other.key.name == stop.function), None)
    if not (isinstance(call, nodes.Call) and callee and stop.clause.node and stop.role == "precondition"):
        return
    names = [param.name for param in callee.node.params][bool(callee.receiver) :]
    passed = dict(zip(names, (arg.value for arg in call.args if not arg.keyword), strict=False))
    passed |= {arg.keyword: arg.value for arg in call.args if arg.keyword}
    if callee.receiver and isinstance(call.func, nodes.Attribute):
        passed[callee.receiver] = call.func.value
    spelled = {
        name: nodes.dotted(node) or f"({source[node.start : node.end]})" for name, node in passed.items()
    }
    # The node of a deal clause is wrapped, so the text is read again.
    for clause in candidates.conditions([stop.clause.text]):
        assert clause.node
        with suppress(SyntaxError):
            yield ast.unparse(ast.parse(nodes.renamed(clause.text, clause.node, spelled)))


def _terms(given: Mapping[str, Value]) -> Iterator[tuple[str, Value]]:
    for name, value in given.items():
        yield name, value
        fields = value.fields.items() if isinstance(value, Instance) and value.cls.kind != "enum" else ()
        yield from ((f"{name}.{field}", inner) for field, inner in fields if "__" not in field)
