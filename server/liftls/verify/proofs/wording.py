"""The words of a verdict: what a call does, what a proof assumed, and what would settle an `unknown`."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from liftls.data.jobs import Condition, Job
from liftls.data.verdicts import Example
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.verify.interpreter.instances import Instance
from liftls.verify.interpreter.machine import Raised, Stop, Unsupported, Violation
from liftls.verify.trials.recipes import State
from liftls.verify.trials.running import Trial, Trials
from liftls.verify.trials.spelling import Speller

if TYPE_CHECKING:  # It loads z3.
    from liftls.verify.symbolic.exploring import Exploration, Witness


class Doubt(NamedTuple):
    reason: str
    advice: str


REWRITE = "Write it as one Python expression."
MOVE = "Move the logic into a plain function with this contract, or try `verify --execute`."
ABSTRACT = "It is verified for each override, and for this function once it has a body."
NO_VALID_CALL = Doubt(
    "no arguments were found that meet the preconditions", "Check that some call can meet them."
)
_SPLIT = "Split the function, and give each part a postcondition."
_LONGEST_VALUE = 60
_ASSUMPTIONS = {
    "inferred": "{}, as inferred",
    "contracts": "{} keeps to its contract and annotations",
    "induction": "the recursion of {} ends, within Python's limit on depth",
    "invariants": "each {} meets its invariants when it is passed in or returned",
    "made": "each {} still meets the preconditions of its constructor",
    "returns": "{} raises nothing that escapes",
    "declared": "{} returns its declared type",
    "operations": "operators on {} are pure, raise nothing that escapes, and compare as usual",
    "finite": "{} is finite, and iterating over it changes nothing",
    "plain": "no base class or subclass intercepts {}",
    "fixed": "code that is not followed leaves {} alone",
    "apart": "{}",
    "other": "{}",
    "digits": "no number in a text has more than 4,300 digits",
}


def _listed(names: list[str], word: str) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {word} {names[-1]}"


def assumptions(found: Exploration) -> tuple[str, ...]:
    def phrases(kind: str) -> Iterator[str]:
        subjects = list(found.granted[kind])
        if kind == "operations":  # What comes of a value is covered with it.
            subjects = [
                text for text in subjects if not any(text.endswith(f" {other}") for other in subjects)
            ]
        if kind in ("operations", "plain", "inferred", "fixed"):
            subjects = [_listed(subjects, "or" if kind == "plain" else "and")]
        return map(_ASSUMPTIONS[kind].format, subjects)

    return tuple(phrase for kind in _ASSUMPTIONS if kind in found.granted for phrase in phrases(kind))


def proof(job: Job, found: Exploration) -> str:
    reason = "it holds on every path" + (", by induction" if "induction" in found.granted else "")
    if found.has_invariants:
        parts = (node for function in job.functions.values() for node in nodes.walk(function.node))
        has_while = any(isinstance(node, nodes.While) for node in parts)
        reason += ", by an invariant of each loop" + (", provided that the loops end" if has_while else "")
    if any(part.kind == "float" for param in job.parameters for part in param.shape.walk()):
        reason += "; a `float` may be any float, or an integer up to 2**53"
    return reason


def no_entry(found: Exploration) -> str:
    return "no arguments of the annotated types meet the preconditions"


def refutation(example: Example, what: str) -> str:
    return f"`{example.text}` {what}" + (
        "; no call of ordinary size was found to fail" if example.is_extreme else ""
    )


def failure(stop: Stop) -> str:
    return f"raises `{stop.names[0]}`" if isinstance(stop, Raised) else f"breaks {stop}"


def outcome(trials: Trials, trial: Trial, clause: Condition) -> str:
    """What a failing call does."""
    return _outcome(trials, trial, clause) + (f", unless {trial.skipped[0]} raises" if trial.skipped else "")


def _outcome(trials: Trials, trial: Trial, clause: Condition) -> str:
    if isinstance(stop := trials.failure(trial, clause), Stop):
        return failure(stop) + ("" if trial.stop else " in the clause itself")
    assert clause.node
    speller, names = Speller(trials.job), nodes.names_in(clause.node)
    if RESULT not in names and (left := list(_state(speller, trial, clause.node))):
        return f"leaves {_listed(left[:3], 'and')}"
    value = speller.value(trial.result)
    if len(value) > _LONGEST_VALUE and (left := list(_state(speller, trial, clause.node))):
        return f"leaves {_listed(left[:3], 'and')}"
    return (
        f"returns `{value}`"
        if len(value) <= _LONGEST_VALUE and value != "..."
        else "returns a value that breaks it"
    )


def _state(speller: Speller, trial: Trial, clause: nodes.Expr) -> Iterator[str]:
    """The fields and the containers that a clause reads, as the call left them."""
    for name in dict.fromkeys(filter(None, map(nodes.dotted, nodes.walk(clause)))):
        holder, _, field = name.partition(".")
        value = trial.result if holder == RESULT and field else trial.after.get(holder)
        if isinstance(value, Instance) and field in value.fields:
            value = value.fields[field]
        elif field or not isinstance(value, list | dict | set):
            continue
        if len(text := speller.value(value)) <= _LONGEST_VALUE:
            yield f"`{name}` at `{text}`"


def doubt(trials: Trials, found: Exploration, number: int) -> Doubt | None:
    """Why an exploration does not prove the goal with that number, if it does not."""
    stops = [stop for stop, _ in found.stops if isinstance(stop, Unsupported) or trials.is_undeclared(stop)]
    own = found.doubts.get(number)
    if unsupported := next((stop for stop in (*stops, own) if isinstance(stop, Unsupported)), None):
        if str(unsupported).startswith("a possible"):
            return Doubt(
                f"the solver could not rule out {unsupported}", "State a precondition that rules it out."
            )
        part = _quoted(trials.job, unsupported)
        advice = f"Move {part or 'that'} into a function with a postcondition"
        advice = "Say it without that" if unsupported is own else advice
        reason = f"the solver does not model {unsupported}{_inside(unsupported)}"
        return Doubt(reason, f"{advice}, or try `verify --execute`.")
    if own:
        return Doubt(
            f"the clause itself may {_risk(own, 'raise ', 'break ')}", "Guard the part that may raise."
        )
    if stops:
        advice = _advice(trials, found.witnesses[stops[0]]) or "State a precondition that rules it out" + (
            ", or document the exception." if isinstance(stops[0], Raised) else "."
        )
        part = _quoted(trials.job, stops[0])
        where = f" from {part}" if part and isinstance(stops[0], Raised) and not stops[0].note else ""
        return Doubt(f"the solver could not rule out {_risk(stops[0], '', 'a breach of ')}{where}", advice)
    if number in found.doubts:
        advice = _advice(trials, found.witnesses[number])
        if found.has_invariants:
            loop = "Move the loop into a function whose postcondition says what it has done."
            return Doubt(
                "the solver found neither an invariant of the loop that proves it nor a counterexample",
                advice or loop,
            )
        return Doubt(
            "the solver found neither a proof nor a counterexample",
            advice or "Try a weaker clause, or `verify --execute`.",
        )
    if "induction" in found.granted and found.has_other_result:
        return Doubt("the result may not be of the type that the induction assumes", "Annotate the result.")
    if found.is_circular:
        reason = "the recursive call may be given one container under two names"
        return Doubt(reason, "Move the change to the container out of the recursion.")
    if not found.is_complete:
        return Doubt("the solver reached the limit on its effort", _SPLIT)
    return None


def _quoted(job: Job, stop: Stop) -> str:
    """The start of the code at which a run stopped."""
    text = " ".join(job.function.source[stop.at.start : stop.at.end].split()) if stop.at else ""
    text = text.replace("( ", "(")
    return f"`{textwrap.shorten(text, _LONGEST_VALUE, placeholder=' ...')}`" if text else ""


def _inside(stop: Stop) -> str:
    return f", in `{stop.within.key.name}`" if stop.within else ""


def _risk(stop: Stop, before_exception: str, before_contract: str) -> str:
    if isinstance(stop, Violation):
        return f"{before_contract}{stop}"
    assert isinstance(stop, Raised)
    return f"{before_exception}`{stop.names[0]}`" + (f": {stop.note}" if stop.note else "")


def _advice(trials: Trials, witness: Witness) -> str:
    """What the path of a possible failure lacks, if it rests on something that is not known."""
    granted, job = witness.granted, trials.job
    unknown = list(granted.get("operations", ()))
    named = " ".join((*unknown, *granted.get("returns", ())))
    if untyped := [param.name for param in job.parameters if param.is_guessed and f"`{param.name}`" in named]:
        return f"Annotate `{untyped[0]}`."
    # The methods of an unknown value are better mended by its type.
    if callees := [text for text in granted.get("returns", ()) if " on " not in text or not unknown]:
        callee = callees[0].removesuffix(",")
        return f"It depends on {callee}: call that through a function with a postcondition."
    if unknown:
        return f"It depends on {unknown[0]}: give that a type that the solver knows."
    if callees := list(granted.get("contracts", ())):
        return f"Strengthen the postcondition of {callees[0]}."
    if "induction" in granted:
        return "Strengthen the postcondition, so that it follows from itself for the recursive call."
    speller = Speller(job)
    for name, state in (witness.given or {}).items():
        fields = state.fields.items() if isinstance(state, State) else ()
        shown = [
            f"{name}.{field} == {speller.value(value)}"
            for field, value in fields
            if field.isidentifier()
            and not any(f"{name}.{field}" in pre.text for pre in job.function.preconditions)
        ]
        if shown := [text for text in shown if "..." not in text and len(text) < _LONGEST_VALUE][:3]:
            where = " and ".join(shown)
            remedy = f"state an invariant of `{state.cls.name}` that rules it out"
            return f"It may fail where `{where}`. If no call brings that about, {remedy}."
    return ""
