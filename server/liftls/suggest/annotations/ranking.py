"""Give each candidate type its probability, by a small network that was fitted on typed packages.

`tests/benchmarks/fit_types.py` writes the weights, and the habits: which types go with which names.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib import resources
from operator import mul
from typing import NamedTuple


class Fitted(NamedTuple):
    """A feature's row adds to each hidden unit; `output` turns those into a score. Scores are log-odds."""

    rows: Mapping[str, Sequence[float]]
    output: Sequence[float]
    habits: Mapping[str, Sequence[tuple[str, float]]]


@cache
def fitted() -> Fitted:
    return Fitted(**json.loads(resources.files(__package__).joinpath("fitted.json").read_bytes()))


def habits(key: str) -> Sequence[tuple[str, float]]:
    """The commonest types under a name, each with its share."""
    return fitted().habits.get(key, ())


def probabilities(setting: Sequence[str], candidates: Sequence[Sequence[str]]) -> list[float]:
    """They add up to less than 1, since the right type may be none of these."""
    odds = [_odds(tuple(setting), tuple(features)) for features in candidates]
    total = 1 + sum(odds)
    return [one / total for one in odds]


@lru_cache(maxsize=16_384)
def _odds(setting: tuple[str, ...], features: tuple[str, ...]) -> float:
    rows, output, _ = fitted()
    hidden = map(sum, zip(_shared(setting), *[rows[one] for one in features if one in rows], strict=True))
    return math.exp(min(30, sum(map(mul, output, [one if one > 0 else 0 for one in hidden]))))


@lru_cache(maxsize=64)
def _shared(setting: tuple[str, ...]) -> list[float]:
    rows = fitted().rows
    return list(map(sum, zip(*[rows[one] for one in ("", *setting) if one in rows], strict=True)))
