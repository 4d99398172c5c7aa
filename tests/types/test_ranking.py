"""The ranker's packed arithmetic, against the plain formula."""

import math
import random

import pytest

from liftls.suggest.annotations import ranking


def plain_odds(features):
    rows, output, _ = ranking.fitted()
    hidden = map(sum, zip(*(rows[name] for name in ("", *features) if name in rows), strict=True))
    return math.exp(min(30, sum(weight * max(unit, 0) for weight, unit in zip(output, hidden, strict=True))))


@pytest.mark.parametrize("size", [0, 5, 40, 300])
def test_probabilities_are_those_of_the_fitted_network(size):
    chance, names = random.Random(size), [*filter(None, ranking.fitted().rows), "never seen"]
    setting, *candidates = (chance.sample(names, size) for _ in range(7))
    odds = [plain_odds([*setting, *features]) for features in candidates]
    expected = [share / (1 + sum(odds)) for share in odds]
    shared, *grouped = ((frozenset(own[:3]), frozenset(own[3:])) for own in (setting, *candidates))
    assert ranking.probabilities(shared, grouped) == pytest.approx(expected)
