"""Verdicts in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

_WORST_FIRST = ("contradictory", "refuted", "unknown", "proved")


def tally(statuses: Sequence[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in _WORST_FIRST if counts[verdict])


def verdict_sentence(result: Mapping[str, Any]) -> str:
    """A sentence for one of a draft's `smt_results`, with code between backticks."""
    verdict = result.get("verdict")
    if result.get("check") == "proof":
        reason = str(result.get("reason") or "").removesuffix(".")
        head = f"{str(verdict).capitalize()}: `{result.get('clause')}`"
        return f"{head}." if verdict == "proved" else f"{head}, since {reason}."
    if verdict == "contradictory":
        return f"These cannot all hold: {', '.join(f'`{text}`' for text in result.get('conflict', ()))}."
    if verdict == "consistent":
        return "The solver found no contradiction among the conditions."
    return "The solver could not tell whether the conditions can all hold."
