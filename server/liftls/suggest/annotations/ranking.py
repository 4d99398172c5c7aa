"""Give each candidate type its probability, by a small network that was fitted on typed packages.

`tests/benchmarks/fit_types.py` writes the weights, and the habits: which types go with which names.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from importlib import resources
from typing import NamedTuple

# Weights have two decimals, so the product of two is a whole number at this scale.
_SCALE = 10_000
_BITS = 24
_FULL = (1 << _BITS) - 1

# They come in groups that share no feature. The same groups recur, so their sums are remembered.
Features = tuple[frozenset[str], ...]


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


def probabilities(setting: Features, candidates: Iterable[Features]) -> list[float]:
    """They add up to less than 1, since the right type may be none of these."""
    rows, signs, gains, losses = _packed()
    shared = signs + rows[""] + sum(map(_sum_of_rows, setting))
    odds = []
    for features in candidates:
        hidden = sum(map(_sum_of_rows, features), shared)
        # A unit's top bit is still set if its sum is not negative. Keep only the sums of those.
        active = hidden & signs
        hidden &= active - (active >> (_BITS - 1))
        # Modulo one less than its base, a number equals the sum of its digits.
        score = (hidden & gains) % _FULL - (hidden & losses) % _FULL
        odds.append(math.exp(min(30, score / _SCALE)))
    total = 1 + sum(odds)
    return [chance / total for chance in odds]


@lru_cache(maxsize=8192)
def _sum_of_rows(group: frozenset[str]) -> int:
    return sum(map(_packed()[0].__getitem__, group))


class _Rows(dict[str, int]):
    """Each feature's row as one integer, with `_BITS` for each unit, so that one addition sums all units."""

    def __missing__(self, feature: str) -> int:
        rows, output, _ = fitted()
        if feature not in rows:
            return 0
        # A unit's output weight scales its inputs instead, which leaves only its sign for the end.
        weights = zip(rows[feature], output, strict=True)
        return self.setdefault(
            feature, _pack(round(weight * abs(scale) * _SCALE) for weight, scale in weights)
        )


@cache
def _packed() -> tuple[_Rows, int, int, int]:
    """The rows, each unit's top bit, and masks for the units that raise the score and that lower it."""
    output = fitted().output
    gains = _pack(_FULL if weight > 0 else 0 for weight in output)
    return _Rows(), _pack(1 << (_BITS - 1) for _ in output), gains, ~gains


def _pack(digits: Iterable[int]) -> int:
    return sum(digit << (_BITS * unit) for unit, digit in enumerate(digits))
