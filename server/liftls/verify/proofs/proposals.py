"""What a session is offered: postconditions that are proved, and invariants that a class keeps or nearly keeps."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from liftls.data.jobs import Class, Condition, Job
from liftls.data.verdicts import Invariant, Verdict
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.verify import candidates
from liftls.verify.interpreter.instances import Instance
from liftls.verify.proofs.mending import with_clauses
from liftls.verify.proofs.proving import Prover
from liftls.verify.trials.running import Trial, Trials

_SAMPLES = (150, 6000)
_EFFORT = 1_000_000
_MOST_FIELDS, _MOST_GOALS, _MOST_INVARIANTS = 6, 12, 8
_SIZED = ("list", "dict", "set", "deque", "str", "tuple")


def postconditions(job: Job) -> tuple[str, ...]:
    """The strongest of each family of candidates that is proved."""
    trials = Trials(job)
    returned = [trial for trial in trials.sample(*_SAMPLES) if trial.stop is None]
    families = [*_of_result(job, returned), *_of_fields(job, returned)]
    stated = {clause.text for clause in job.function.postconditions}
    if not (goals := [goal for family in families for goal in family]):
        return ()
    trials = Trials(with_clauses(job, goals))
    returned = [trial for trial in trials.sample(*_SAMPLES) if trial.stop is None]
    held = [goal for goal in goals if all(trials.meets(goal, t.after, t.result) is True for t in returned)]
    held = [goal for family in families for goal in [goal for goal in family if goal in held][:2]][
        :_MOST_GOALS
    ]
    trials = Trials(with_clauses(job, held))
    list(trials.sample(20, _SAMPLES[1]))
    proved = Prover(trials, _EFFORT, False).prove() if held else []
    best = (next((goal.text for goal in family if goal in proved), None) for family in families)
    return tuple(text for text in best if text and text not in stated)


def _of_result(job: Job, returned: Sequence[Trial]) -> list[list[Condition]]:
    results, node = [trial.result for trial in returned], job.function.node
    values = [part.value for part in nodes.walk(node) if isinstance(part, nodes.Return)]
    texts = list(dict.fromkeys(job.function.source[v.start : v.end] if v else "None" for v in values))
    is_listed = all(isinstance(getattr(v, "operand", v), nodes.Constant | nodes.Str) for v in values)
    families = (
        [[f"{RESULT} in ({', '.join(texts)})"]]
        if is_listed and 1 < len(texts) <= 5 and {*texts} != {"True", "False"}
        else []
    )
    fields = [f"self.{name}" for name in _own_fields(job, returned)]
    families += (
        [[f"{RESULT} == {text}" for text in (*fields, *(f"len({field})" for field in fields))]]
        if any(results)
        else []
    )
    kinds = {type(result).__name__ for result in results}
    shape = job.function.result._replace(kind=kinds.pop()) if len(kinds) == 1 else job.function.result
    is_wanted = shape.kind in ("int", "float", "str", "list", "tuple")
    found = candidates.postconditions(job, shape, returned) if is_wanted else []
    return [*map(candidates.conditions, families), *found]


def _own_fields(job: Job, returned: Sequence[Trial]) -> dict[str, object]:
    """The fields of `self` that a method names, each with a value that it had."""
    named = {nodes.dotted(node) for node in nodes.walk(job.function.node)}
    holder = returned[0].after.get("self") if returned else None
    fields = holder.fields.items() if isinstance(holder, Instance) else ()
    return dict(
        itertools.islice(((name, value) for name, value in fields if f"self.{name}" in named), _MOST_FIELDS)
    )


def _of_fields(job: Job, returned: Sequence[Trial]) -> Iterator[list[Condition]]:
    """What a method may have done to each field that it changes in some trial."""
    numbers = [param.name for param in job.parameters if param.shape.kind in ("int", "float")]
    before = Trials(job).entries(returned)
    for name, value in _own_fields(job, returned).items():
        new, old = f"self.{name}", f"__old__.self.{name}"
        states = zip(before, returned, strict=False)
        if all(repr(a["self"].fields.get(name)) == repr(b.after["self"].fields.get(name)) for a, b in states):
            continue
        texts = [f"{new} == {param.name}" for param in job.parameters]
        if type(value).__name__ in _SIZED:
            new, old = f"len({new})", f"len({old})"
        texts += [f"{new} == {value!r}" if type(value) is bool else f"{new} == 0"]
        if not job.function.is_constructor:
            texts += [f"{new} == {old} {sign} {step}" for step in ("1", *numbers) for sign in "+-"]
            texts += [f"{new} >= {old}", f"{new} <= {old}"]
        yield candidates.conditions(texts)


def invariants(cls: Class, jobs: Sequence[Job]) -> tuple[Invariant, ...]:
    """`jobs` are those of the constructor and of the public methods that a class defines."""
    found: list[Invariant] = []
    stated = {clause.text for clause in cls.invariants}
    for family in _families(cls, jobs):
        if stated.isdisjoint(family) and len(found) < _MOST_INVARIANTS:
            tried = (_tried(cls, jobs, condition) for condition in candidates.conditions(family))
            found += itertools.islice(filter(None, tried), 1)
    return tuple(
        sorted(found, key=lambda invariant: sum(v.status != "proved" for _, v in invariant.verdicts))
    )


def _families(cls: Class, jobs: Sequence[Job]) -> Iterator[list[str]]:
    """Candidates over the fields that some method changes, each family from its strongest to its weakest."""
    fields = {name: field for name, field in cls.fields.items() if "__" not in name}
    numbers = [f"self.{name}" for name, field in fields.items() if field.shape.kind in ("int", "float")]
    sizes = [f"len(self.{name})" for name, field in fields.items() if field.shape.kind in _SIZED[:4]]
    terms = [*numbers, *sizes][:_MOST_FIELDS]
    fixed = {f"self.{name}" for name, field in fields.items() if field.is_fixed}
    for a, b in itertools.combinations(terms, 2):
        if not {a, b} <= fixed and any(
            a.strip("len()") in job.function.source
            and b.strip("len()") in job.function.source
            and not job.function.is_constructor
            for job in jobs
        ):
            yield [f"{a} == {b}", f"{b} <= {a}", f"{a} <= {b}"]
    yield from ([f"{text} > 0", f"{text} >= 0"] for text in numbers[:_MOST_FIELDS])


def _tried(cls: Class, jobs: Sequence[Job], candidate: Condition) -> Invariant | None:
    """A candidate with its verdicts, unless a method leaves it unknown or too many refute it."""
    candidate = candidate._replace(origin=cls.key, is_invariant=True, path=cls.key.path)
    each = [Trials(_with_invariant(job, cls, candidate)) for job in jobs]
    refuted = [
        trials
        for trials in each
        if any(trials.meets(candidate, t.after) is False for t in trials.sample(60, 2500) if not t.stop)
    ]
    # An invariant that takes many new preconditions is not one that the class was written to keep.
    if len(refuted) > max(2, len(jobs) // 2) or not all(
        any(t.is_valid for t in trials.done) for trials in each
    ):
        return None
    found: list[tuple[str, Verdict]] = []
    for trials in sorted(each, key=lambda trials: trials not in refuted):
        (verdict,) = Prover(trials, _EFFORT).verdicts()
        function = trials.job.function
        is_mended = verdict.status == "refuted" and verdict.precondition and not function.is_constructor
        if not (verdict.status == "proved" or is_mended):
            return None
        found.append((function.name, verdict))
    order = [job.function.name for job in jobs]
    return Invariant(candidate.text, tuple(sorted(found, key=lambda pair: order.index(pair[0]))))


def _with_invariant(job: Job, cls: Class, candidate: Condition) -> Job:
    name = job.function.node.name
    job = with_clauses(job, [candidate._replace(span=(name.start, name.end))])
    heirs: Iterable[Class] = (other for other in job.classes.values() if cls.key in other.ancestors)
    changed = {other.key: replace(other, invariants=(*other.invariants, candidate)) for other in heirs}
    # Another fault of the method is no reason to doubt the invariant.
    function = replace(job.function, declared=job.function.declared | {"Exception"})
    return replace(job, classes={**job.classes, **changed}, functions={**job.functions, job.key: function})
