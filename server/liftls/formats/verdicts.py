"""Verdicts as JSON records and in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from liftls.data.verdicts import Verdict

_WORST_FIRST = ("contradictory", "refuted", "unknown", "proved")


def verdict_record(verdict: Verdict) -> dict[str, Any]:
    """What `verify` and a draft's `smt_results` both say of a verdict."""
    example = verdict.counterexample
    return {
        "clause": verdict.clause,
        "verdict": verdict.status,
        "reason": verdict.reason,
        "counterexample": dict(example.arguments) if example else None,
        "call": example.text if example else None,
        "setup": list(example.setup) if example else [],
        "is_extreme": bool(example and example.is_extreme),
        "role": verdict.role,
        "origin": verdict.origin or None,
        "assumptions": list(verdict.assumptions),
        "precondition": verdict.precondition,
        "advice": verdict.advice or None,
    }


def tally(statuses: Sequence[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in _WORST_FIRST if counts[verdict])


def verdict_sentence(result: Mapping[str, Any]) -> str:
    """A sentence for one of a draft's `smt_results`, with code between backticks."""
    verdict = result.get("verdict")
    if result.get("check") == "proof":
        reason = str(result.get("reason") or "").removesuffix(".")
        where = f" for `{result['method']}`" if result.get("method") else ""
        head = f"{str(verdict).capitalize()}{where}: {_clause(result)}"
        return " ".join([f"{head}." if verdict == "proved" else f"{head}, since {reason}.", *notes(result)])
    if verdict == "contradictory":
        return f"These cannot all hold: {', '.join(f'`{text}`' for text in result.get('conflict', ()))}."
    if verdict == "consistent":
        return "The solver found no contradiction among the conditions."
    return "The solver could not tell whether the conditions can all hold."


def _clause(result: Mapping[str, Any]) -> str:
    text, origin = f"`{result.get('clause')}`", result.get("origin")
    if result.get("role") == "invariant":
        return f"the invariant {text}" + (f" of `{origin}`" if origin else "")
    return text + (f", inherited from `{origin}`" if origin else "")


def notes(result: Mapping[str, Any]) -> Iterator[str]:
    """Sentences on what a proof assumed, what mends a refutation, and what would settle an `unknown`."""
    if assumptions := result.get("assumptions"):
        yield f"Assumed: {'; '.join(assumptions)}."
    if precondition := result.get("precondition"):
        yield f"The precondition `{precondition}` mends it."
    if advice := result.get("advice"):
        yield f"{advice[0].upper()}{advice[1:].removesuffix('.')}."
