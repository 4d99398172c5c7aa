"""Reach a verdict on each postcondition and invariant of a function.

`refuted` takes a call that goes wrong in the interpreter. `proved` takes an exploration that
finds nothing wrong on any path, and a call that meets the preconditions.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from liftls.data.jobs import OPAQUE, Condition, Function, Job, Shape
from liftls.data.verdicts import Status, Verdict
from liftls.syntax import nodes
from liftls.verify.interpreter.machine import Unsupported
from liftls.verify.proofs import wording
from liftls.verify.proofs.mending import mend
from liftls.verify.shapes.declared import union
from liftls.verify.smt.solver import Solver
from liftls.verify.symbolic.domain import Contracts
from liftls.verify.symbolic.exploring import Exploration, Explorer
from liftls.verify.symbolic.iteration import Unrolled
from liftls.verify.trials.recipes import is_extreme
from liftls.verify.trials.running import Trial, Trials

# For all explorations of one function, of which one may use half.
_EFFORT = 1_800_000
# Each stage of sampling: the most trials, and the most steps.
_FIRST, _MORE, _EXTREME, _OF_CALLEE = (300, 10_000), (2000, 20_000), (200, 4000), (150, 3000)
_BOUNDS = (3, 40)
_MOST_MENDS = 2
_MANY_BRANCHES = 6
_OF_EXAMPLES = 4000
_EXHAUSTIVE, _ALL_TRIALS = 26_000, 26_000
# The assumptions that a trial can show to be false.
_ON_TRUST = {"returns", "operations", "contracts", "apart", "other"}


class _Attempt(NamedTuple):
    """How to explore: see `Explorer` and `Contracts`."""

    bound: int | None = None
    infers: bool = False
    prefers_contracts: bool = False
    skipped: frozenset[Function] = frozenset()
    merges: bool = False


def verdicts(trials: Trials) -> tuple[Verdict, ...]:
    return Prover(trials).verdicts() if trials.job.function.postconditions else ()


def rooted_at(job: Job, function: Function) -> Job:
    """A job for another of a job's functions."""
    return replace(
        job, key=function.key, parameters=function.parameters, calls=(), suspects=(), unexplained=()
    )


class Prover:
    """Unless it `mends`, it looks for no precondition against a refutation."""

    def __init__(self, trials: Trials, effort: int | None = None, mends: bool = True) -> None:
        self._trials, self._job, self._mends = trials, trials.job, mends
        self._effort = _EFFORT if effort is None else effort
        self._open = list(trials.job.function.postconditions)
        self._found: dict[Condition, Verdict] = {}
        # Why each open clause is not proved, and what would settle it.
        self._doubts: dict[Condition, wording.Doubt] = {}
        # The failing trials, and those that count only if no ordinary one turns up.
        self._failures: dict[Condition, Trial] = {}
        self._extreme: dict[Condition, Trial] = {}
        self._trusting: list[Condition] = []
        self._trusted: dict[Function, bool] = {}

    def verdicts(self) -> tuple[Verdict, ...]:
        function, trials = self._job.function, self._trials
        self._rule_out_unreadable()
        self._refute(trials.sample(*_FIRST))
        # An exception counts for guessed types only once some call has worked.
        self._refute([trial for trial in trials.done if trial.stop and trial.is_valid][:20])
        self.prove()
        self._try_every_call()
        self._test_assumptions()
        self._refute(trials.sample(_MORE[0], min(_MORE[1], _ALL_TRIALS - trials.spent)))
        if set(self._open) - self._extreme.keys():
            self._refute(trials.sample(*_EXTREME, is_extreme=True))
        for clause in list(self._open):
            if clause in self._extreme:
                self._settle_refuted(clause, self._extreme[clause])
            else:
                self._settle(
                    clause, "unknown", self._doubts[clause].reason, advice=self._doubts[clause].advice
                )
        self._add_preconditions()
        return tuple(self._allowing_for_others(post) for post in function.postconditions)

    def prove(self) -> list[Condition]:
        """Explore until each clause is settled or no way is left. Gives the proved ones."""
        for attempt, outcome in self._attempts():
            if not set(self._open) - self._extreme.keys() or self._effort <= 0:
                break
            outcome.append(self._explore(attempt))
        return [clause for clause, verdict in self._found.items() if verdict.status == "proved"]

    def _try_every_call(self) -> None:
        """Prove the open clauses by running all valid calls, if there are few."""
        trials, held, count = self._trials, list(self._open), 0
        for trial in trials.exhaust(_EXHAUSTIVE) if held else ():
            if trial is None or trial.has_read_order or isinstance(trial.stop, Unsupported):
                return
            if trial.skipped or trial.has_read_globals:
                return
            self._refute([trial])
            count += trial.is_valid
            if trials.is_undeclared(trial.stop) or not (held := [c for c in held if c in self._open]):
                return
            if not trial.stop:
                held = [clause for clause in held if trials.always_meets(trial, clause)]
        for clause in held if count else ():
            self._settle(
                clause, "proved", f"it holds for each of the {count:,} calls that meet the preconditions"
            )

    def _test_assumptions(self) -> None:
        """Reopen the proofs that took code on trust, and keep them only if more trials do not refute them."""
        trusting = {clause: self._found[clause] for clause in self._trusting}
        self._open += trusting
        if trusting:
            self._refute(self._trials.sample(*_FIRST))
            self._refute(self._trials.sample(*_EXTREME, is_extreme=True))
        for clause in (clause for clause in trusting if clause in self._open and clause not in self._extreme):
            self._open.remove(clause)

    def _attempts(self) -> Iterator[tuple[_Attempt, list[Exploration]]]:
        """The ways to try, with the fewest assumptions first. Each comes with a list for its outcome."""
        attempt, last = _Attempt(), list[Exploration]()
        if (
            sum(isinstance(statement, nodes.If) for statement in self._job.function.node.body)
            >= _MANY_BRANCHES
        ):
            yield attempt._replace(merges=True), last
        yield attempt, last
        if any(param.is_guessed and param.inferred != OPAQUE for param in self._job.parameters):
            yield (attempt := attempt._replace(infers=True)), last
        inlined = last[-1]
        if any(self._trusts(callee) for callee in sorted(inlined.inlined, key=lambda callee: callee.key)):
            yield attempt._replace(prefers_contracts=True), last
        stops = (stop for stop, _ in inlined.stops if isinstance(stop, Unsupported))
        if blamed := frozenset(stop.within for stop in stops if stop.within) - {self._job.function}:
            yield attempt._replace(skipped=blamed), last
        is_repeated = (
            inlined.has_invariants or "induction" in inlined.granted or "contracts" in inlined.granted
        )
        for bound in _BOUNDS if is_repeated or _is_cut_short(inlined) else ():
            yield attempt._replace(bound=bound), last
            if not _is_cut_short(last[-1]):
                return

    def _trusts(self, callee: Function) -> bool:
        """Whether a callee's contract may be assumed: a few trials of its own do not refute it."""
        if callee not in self._trusted:
            self._trusted[callee] = True
            if callee.postconditions and not callee.is_abstract and callee.key in self._job.functions:
                trials = Trials(rooted_at(self._job, callee))
                stated = [clause for clause in callee.postconditions if clause.node]
                tried = trials.sample(*_OF_CALLEE)
                self._trusted[callee] = not any(
                    trials.breaks(trial, post) for trial in tried for post in stated
                )
        return self._trusted[callee]

    def _allowing_for_others(self, clause: Condition) -> Verdict:
        """A clause's verdict, given that a decorator raises if another clause is false."""
        verdict = self._found[clause]
        others = {other.text: found.status for other, found in self._found.items() if other.is_enforced}
        if verdict.status != "proved":
            return verdict
        if false := next((text for text, status in others.items() if status == "refuted"), None):
            reason, advice = f"the check of `{false}` may raise", "Settle that clause first."
            return replace(verdict, status="unknown", reason=reason, assumptions=(), advice=advice)
        passing = (f"the check of `{text}` passes" for text, status in others.items() if status != "proved")
        return replace(verdict, assumptions=(*verdict.assumptions, *passing))

    def _settle(self, clause: Condition, status: Status, reason: str, **more: Any) -> None:
        self._open.remove(clause)
        origin, more["role"] = clause.origin, "invariant" if clause.is_invariant else "postcondition"
        self._found[clause] = Verdict(
            clause.text, clause.span, status, reason, origin=origin.name if origin else "", **more
        )

    def _settle_refuted(self, clause: Condition, trial: Trial) -> None:
        self._failures[clause], example = trial, self._trials.example(trial)
        outcome = wording.outcome(self._trials, trial, clause)
        self._settle(clause, "refuted", wording.refutation(example, outcome), counterexample=example)

    def _rule_out_unreadable(self) -> None:
        function = self._job.function
        unread = next((pre for pre in function.preconditions if pre.fault), None)
        invalid = next((post for post in function.postconditions if post.is_invariant and post.fault), None)
        for clause in list(self._open):
            if clause.fault:
                self._settle(clause, "unknown", f"the clause {clause.fault}", advice=wording.REWRITE)
            elif unread:
                reason = f"the precondition `{unread.text}` {unread.fault}"
                self._settle(clause, "unknown", reason, advice=wording.REWRITE)
            elif invalid:
                reason = f"the invariant `{invalid.text}` {invalid.fault}"
                self._settle(clause, "unknown", reason, advice=wording.REWRITE)
            elif function.obstacle or function.is_abstract:
                reason = f"the solver does not model {function.obstacle or 'a placeholder body'}"
                self._settle(
                    clause, "unknown", reason, advice=wording.MOVE if function.obstacle else wording.ABSTRACT
                )

    def _refute(self, tried: Iterable[Trial]) -> None:
        trials, tried = self._trials, iter(tried)
        while self._open and (trial := next(tried, None)):
            is_absurd = None
            for clause in list(self._open) if trial.is_valid else ():
                if clause not in self._open or not trials.breaks(trial, clause):
                    continue
                is_absurd = is_extreme(trial.given) if is_absurd is None else is_absurd
                if is_absurd and clause in self._extreme:
                    continue
                small = trials.shrunk(trial, lambda other, clause=clause: trials.breaks(other, clause))  # type: ignore[misc]
                # One call stands for all the clauses that it breaks.
                for broken in [
                    other for other in self._open if other is clause or trials.breaks(small, other)
                ]:
                    if is_extreme(small.given):
                        self._extreme.setdefault(broken, small)
                    else:
                        self._settle_refuted(broken, small)

    def _explore(self, attempt: _Attempt) -> Exploration:
        trials, goals = self._trials, list(self._open)
        needs_entry = not any(trial.is_valid for trial in trials.done)
        while True:
            # An induction may assume what has been proved, and the clauses that it goes on to prove.
            proved = [clause for clause, verdict in self._found.items() if verdict.status == "proved"]
            hypotheses = None if attempt.bound else (*proved, *goals)
            contracts = Contracts(
                hypotheses, self._result(), self._trusts, attempt.prefers_contracts, attempt.skipped
            )
            is_long_shot = attempt.merges or attempt.bound == _BOUNDS[-1] > _BOUNDS[0]
            share = _EFFORT // (4 if is_long_shot else 2)
            solver = Solver(allowance := min(self._effort, share))
            found = Explorer(
                self._job,
                solver,
                goals,
                trials.assumed,
                attempt.bound,
                needs_entry,
                contracts,
                attempt.infers,
                True,
                attempt.merges,
            ).explore()
            self._effort -= allowance - solver.allowance
            self._refute(trials.add_examples(found.examples, _OF_EXAMPLES))
            doubts = {goal: wording.doubt(trials, found, number) for number, goal in enumerate(goals)}
            for clause, doubt in doubts.items():
                # The reason comes from the most exact attempt.
                if doubt and (clause not in self._doubts or attempt._replace(infers=False) == _Attempt()):
                    self._doubts[clause] = doubt
            left = [goal for goal in goals if not doubts[goal] and goal in self._open]
            if "induction" not in found.granted or len(left) in (0, len(goals)):
                self._conclude(left, found)
                return found
            goals = left

    def _conclude(self, goals: Sequence[Condition], found: Exploration) -> None:
        function, done = self._job.function, self._trials.done
        is_entered = any(trial.is_valid for trial in done) or not (
            function.preconditions or function.guards or self._trials.assumed or "invariants" in found.granted
        )
        # Where no arguments can be built, the solver's word that some exist has to do.
        is_entered |= found.may_be_entered and all(isinstance(trial.stop, Unsupported) for trial in done[:20])
        # An object may get into a state by ways that no trial takes.
        is_assumed = (
            not is_entered and function.binding in ("method", "property") and not function.is_constructor
        )
        if is_assumed:
            found.granted.setdefault("other", {})["some object meets the preconditions"] = None
        for clause in goals:
            if not (found.may_be_entered or found.is_refused_on_trust):
                self._settle(clause, "contradictory", wording.no_entry(found))
            elif (is_entered or is_assumed) and found.may_be_entered and clause not in self._extreme:
                assumptions = wording.assumptions(found)
                self._trusting += [clause] if found.granted.keys() & _ON_TRUST else []
                self._settle(clause, "proved", wording.proof(self._job, found), assumptions=assumptions)
            else:
                self._doubts.setdefault(clause, wording.NO_VALID_CALL)

    def _result(self) -> Shape:
        """The shape that an induction assumes of the result, and checks."""
        if self._job.function.result.kind != "opaque":
            return self._job.function.result
        kinds = {type(trial.result).__name__ for trial in self._trials.done if not trial.stop}
        kinds = {name.replace("NoneType", "none") for name in kinds}
        is_scalar = kinds and kinds <= {"int", "bool", "float", "str", "none"}
        return union(Shape(kind) for kind in sorted(kinds)) if is_scalar else OPAQUE

    def _add_preconditions(self) -> None:
        groups: dict[int, list[Condition]] = {}
        for clause, trial in self._failures.items() if self._mends else ():
            groups.setdefault(id(trial), []).append(clause)
        for clauses in list(groups.values())[:_MOST_MENDS]:
            found = mend(self._trials, self._failures[clauses[0]], clauses, _is_proved)
            for clause in clauses:
                self._found[clause] = replace(self._found[clause], precondition=found)


def _is_cut_short(found: Exploration) -> bool:
    return any(isinstance(stop, Unrolled) for stop, _ in found.stops)


def _is_proved(trials: Trials) -> bool:
    return len(Prover(trials, _EFFORT // 10, False).prove()) == len(trials.job.function.postconditions)
