"""What a session is offered: proved postconditions, and invariants that a class keeps or nearly keeps."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from liftls.data.jobs import Class, Condition, Field, Job
from liftls.data.verdicts import Invariant, Verdict
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.verify import candidates
from liftls.verify.interpreter.instances import Instance
from liftls.verify.linking.writes import targets_of
from liftls.verify.proofs.mending import with_clauses
from liftls.verify.proofs.proving import Prover
from liftls.verify.trials.running import Trial, Trials

_SAMPLES, _SCREENING = (100, 3000), (60, 3000)
_EFFORT = 1_000_000
_MOST_FIELDS, _MOST_GOALS, _MOST_INVARIANTS = 6, 12, 8
_MOST_COMPARED = 30
_SIZED = ("list", "dict", "set", "deque", "str", "tuple")


def postconditions(job: Job) -> tuple[str, ...]:
    """The strongest of each family of candidates that is proved."""
    trials = Trials(job)
    returned = [trial for trial in trials.sample(*_SCREENING) if trial.stop is None]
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
    _enter(trials)
    proved = Prover(trials, _EFFORT, False).prove() if held else []
    best = [text for family in families for text in [goal.text for goal in family if goal in proved][:1]]
    return tuple(text for text in best if text not in stated and not _follows(text, best))


def _enter(trials: Trials) -> None:
    """Run trials up to the first valid call, without which nothing counts as proved."""
    next((trial for trial in trials.sample(*_SAMPLES) if trial.is_valid), None)


def _follows(text: str, others: Sequence[str]) -> bool:
    """Whether a bound is half of a chained one, or bounds a value that another clause gives exactly."""
    if not (bound := re.fullmatch(r"([^<>]+) ([<>]=?) ([^<>]+)", text)):
        return False
    left, op, right = bound.groups()
    half = f"{right} {op.replace('>', '<')} {left} " if ">" in op else f" {text}"
    return any(other.startswith((f"{left} == ", half)) or other.endswith(half) for other in others)


def _of_result(job: Job, returned: Sequence[Trial]) -> list[list[Condition]]:
    results, node = [trial.result for trial in returned], job.function.node
    values = [part.value for part in nodes.walk(node) if isinstance(part, nodes.Return)]
    texts = sorted({job.function.source[v.start : v.end] if v else "None" for v in values})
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
    for narrow, wide in (("bool", "int"), ("bool", "float"), ("int", "float")):
        kinds -= {narrow} if wide in kinds else set()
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
    """What a method may have done to each field that it assigns, or changes in some trial."""
    numbers = [param.name for param in job.parameters if param.shape.kind in ("int", "float")]
    returned = returned[:_MOST_COMPARED] if _own_fields(job, returned) else []
    entering = Trials(job)
    states = [(before, trial.after) for trial in returned for before in entering.entries([trial])]
    for name, value in _own_fields(job, returned).items():
        new, old = f"self.{name}", f"__old__.self.{name}"
        pairs = ((a["self"].fields.get(name), b["self"].fields.get(name)) for a, b in states)
        if not _sets(job, new) and all(repr(a) == repr(b) for a, b in pairs):
            continue
        texts = [f"{new} == {param.name}" for param in job.parameters]
        if type(value).__name__ in _SIZED:
            new, old = f"len({new})", f"len({old})"
        texts += [f"{new} == {value!r}" if type(value) is bool else f"{new} == 0"]
        if not job.function.is_constructor:
            texts += [f"{new} == {old} {sign} {step}" for step in ("1", *numbers) for sign in "+-"]
            texts += [f"{new} == {old}", f"{new} >= {old}", f"{new} <= {old}"]
        yield candidates.conditions(texts)


def _sets(job: Job, field: str) -> bool:
    targets = (target for node in nodes.walk(job.function.node) for target in targets_of(node))
    return field in map(nodes.dotted, targets)


def invariants(cls: Class, jobs: Sequence[Job]) -> tuple[Invariant, ...]:
    """`jobs` are those of the constructor and of the public methods that a class defines.

    Those that are proved as the class stands come first.
    """
    if not any(job.function.is_constructor for job in jobs):
        return ()
    methods = [_Method(job) for job in jobs]
    found: list[Invariant] = []
    stated = {clause.text for clause in cls.invariants}
    for family in _families(cls, jobs):
        known = [*stated, *(invariant.text for invariant in found)]
        is_known = any(text in stated for text in family.texts) or _follows(family.texts[-1], known)
        if not is_known and len(found) < _MOST_INVARIANTS:
            promising = _promising(methods, family)
            if family.signed:
                promising = [pair for pair in promising if _is_meant(family.signed, pair[1], methods, known)]
            tried = (_tried(cls, methods, *pair) for pair in promising)
            found += itertools.islice(filter(None, tried), 1)
    return tuple(sorted(found, key=lambda found: sum(v.status != "proved" for _, v in found.verdicts)))


class _Family(NamedTuple):
    """Candidates from the strongest to the weakest. Those that are `mendable` may take new preconditions."""

    texts: list[str]
    mendable: list[str]
    # The field, as in `self.count`, if the candidates only give its sign.
    signed: str = ""


class _Method:
    """A method's calls that returned, on which all candidates are tested before any goes to the solver."""

    def __init__(self, job: Job) -> None:
        self.job, self._trials = job, Trials(job)
        returned = [trial for trial in self._trials.sample(*_SCREENING) if trial.stop is None]
        self._calls = [
            (before, trial.after) for trial in returned for before in self._trials.entries([trial])
        ]

    def breaks(self, candidate: Condition) -> int:
        """How many calls make a candidate false."""
        meets, is_constructor = self._trials.meets, self.job.function.is_constructor
        return sum(
            meets(candidate, after) is False and (is_constructor or meets(candidate, before) is True)
            for before, after in self._calls
        )


def _families(cls: Class, jobs: Sequence[Job]) -> Iterator[_Family]:
    """Candidates over the numbers and the sizes among the fields, the most telling first."""
    # An inherited method is not verified against a subclass's invariant.
    bases = [other for other in jobs[0].classes.values() if other.key in cls.ancestors[1:]]
    inherited = {name for base in bases for name, field in base.fields.items() if not _is_constant(field)}
    fields = {name: field for name, field in cls.fields.items() if "__" not in name and name not in inherited}
    numbers = {f"self.{name}": name for name, field in fields.items() if field.shape.kind in ("int", "float")}
    sizes = {f"len(self.{name})": name for name, field in fields.items() if field.shape.kind in _SIZED[:4]}
    terms = dict(itertools.islice((numbers | sizes).items(), _MOST_FIELDS))
    related = [group for job in jobs for group in _related(job, cls)]
    for a, b in itertools.combinations(terms, 2):
        weak = [f"{a} <= {b}", f"{b} <= {a}"]
        texts = [f"{a} == {b}", *([f"0 <= {a} < {b}"] if a in numbers and b in sizes else []), *weak]
        is_related = any({terms[a], terms[b]} <= group for group in related)
        # A number that never changes is a limit on a size, and not a minimum.
        is_limit = a in numbers and b in sizes and fields[terms[a]].is_fixed
        yield _Family(texts, [] if not is_related else weak[1:] if is_limit else weak)
    for text, name in sorted(numbers.items(), key=lambda pair: fields[pair[1]].is_fixed)[:_MOST_FIELDS]:
        texts = [f"{text} > 0", f"{text} >= 0"]
        yield _Family(texts, [] if fields[name].is_fixed else texts[1:], text)


def _is_constant(field: Field) -> bool:
    return field.is_fixed and field.shape.kind not in _SIZED[:4]


def _related(job: Job, cls: Class) -> Iterator[set[str]]:
    """The fields in each comparison or difference. A constructor's parameter stands for its field."""
    taken = {field.parameter: name for name, field in cls.fields.items() if job.function.is_constructor}
    for node in nodes.walk(job.function.node):
        if isinstance(node, nodes.Compare) or (isinstance(node, nodes.BinOp) and node.op == "-"):
            names = filter(None, map(nodes.dotted, nodes.walk(node)))
            yield {name[5:] if name.startswith("self.") else taken.get(name, "") for name in names}


def _promising(methods: Sequence[_Method], family: _Family) -> list[tuple[Condition, list[_Method]]]:
    """The candidates that are worth a proof, each with the methods that break it, the least broken first."""
    # An invariant that takes many new preconditions is not one that the class was written to keep.
    most, ranked = max(2, len(methods) // 2), []
    for candidate in candidates.conditions(family.texts):
        allowed = most if candidate.text in family.mendable else 0
        counts = ((method, method.breaks(candidate)) for method in methods)
        broken = dict(itertools.islice(((method, count) for method, count in counts if count), allowed + 1))
        if len(broken) <= allowed:
            ranked.append(((len(broken), sum(broken.values())), candidate, list(broken)))
    return [(candidate, broken) for _, candidate, broken in sorted(ranked, key=lambda row: row[0])]


def _is_meant(
    field: str, broken: Sequence[_Method], methods: Sequence[_Method], known: Sequence[str]
) -> bool:
    """A sign is worth new preconditions if a method that sets the field keeps it, and it has no bound yet."""
    is_bounded = any(re.search(rf"{re.escape(field)}\b", text) for text in known)
    return not broken or (
        not is_bounded and any(_sets(method.job, field) for method in methods if method not in broken)
    )


def _tried(
    cls: Class, methods: Sequence[_Method], candidate: Condition, broken: Sequence[_Method]
) -> Invariant | None:
    """A candidate with its verdicts, if each method is proved to keep it or a precondition mends that."""
    candidate = candidate._replace(origin=cls.key, is_invariant=True, path=cls.key.path)
    found: dict[_Method, Verdict] = {}
    for method in sorted(methods, key=lambda method: method not in broken):
        trials = Trials(_with_invariant(method.job, cls, candidate))
        (clause,) = trials.job.function.postconditions
        if method in broken:
            (verdict,) = Prover(trials, _EFFORT).verdicts()
            if verdict.status != "refuted" or not verdict.precondition:
                return None
        else:
            _enter(trials)
            if not Prover(trials, _EFFORT, False).prove():
                return None
            verdict = Verdict(clause.text, clause.span, "proved", "", role="invariant", origin=cls.name)
        found[method] = verdict
    return Invariant(candidate.text, tuple((method.job.function.name, found[method]) for method in methods))


def _with_invariant(job: Job, cls: Class, candidate: Condition) -> Job:
    name = job.function.node.name
    job = with_clauses(job, [candidate._replace(span=(name.start, name.end))])
    heirs: Iterable[Class] = (other for other in job.classes.values() if cls.key in other.ancestors)
    changed = {other.key: replace(other, invariants=(*other.invariants, candidate)) for other in heirs}
    # Another fault of the method is no reason to doubt the invariant.
    function = replace(job.function, declared=job.function.declared | {"Exception"})
    return replace(job, classes={**job.classes, **changed}, functions={**job.functions, job.key: function})
