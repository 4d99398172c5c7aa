"""Fit the network that `liftls.suggest.annotations.ranking` evaluates, by Adam on the log-likelihood."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy import sparse

UNITS = 32
EPOCHS = 8
BATCH = 256
LEAST_USES = 15
DECAY = 3e-3
DROPOUT = 0.15


class Example(NamedTuple):
    setting: tuple
    candidates: list
    # The index of the right candidate, if it is among them.
    right: int | None
    weight: float
    note: object


def fit(examples):
    """Each feature's row, and the output weights."""
    examples = [example for example in examples if example.candidates]
    uses = Counter(name for example in examples for name in {*example.setting}.union(*example.candidates))
    names = ["", *sorted(name for name, count in uses.items() if count >= LEAST_USES)]
    chance = np.random.default_rng(0)
    order = chance.permutation(len(examples))
    columns = {name: n for n, name in enumerate(names)}
    batches = [
        _batch([examples[n] for n in order[at : at + BATCH]], columns) for at in range(0, len(order), BATCH)
    ]
    weights = [chance.normal(0, 0.03, (len(names), UNITS)), np.resize([0.3, -0.3], UNITS)]
    means, squares = [0, 0], [0, 0]
    steps = EPOCHS * len(batches)
    for step in range(1, steps + 1):
        rate = 0.006 * (1 - step / steps) + 0.0001
        for n, slope in enumerate(_slopes(*weights, batches[step % len(batches)], chance)):
            means[n] = 0.9 * means[n] + 0.1 * slope
            squares[n] = 0.995 * squares[n] + 0.005 * slope**2
            weights[n] -= rate * means[n] / (1 - 0.9**step) / (np.sqrt(squares[n] / (1 - 0.995**step)) + 1e-8)
    rows, output = (np.round(layer, 2) + 0.0 for layer in weights)
    return dict(zip(names, rows.tolist(), strict=True)), output.tolist()


def _batch(examples, columns):
    lists = [
        [columns[name] for name in ("", *example.setting, *features) if name in columns]
        for example in examples
        for features in example.candidates
    ]
    ends = np.cumsum([0, *map(len, lists)])
    inputs = sparse.csr_array((np.ones(ends[-1]), np.concatenate(lists), ends), (len(lists), len(columns)))
    owners = np.repeat(np.arange(len(examples)), [len(example.candidates) for example in examples])
    wanted = np.array([n == example.right for example in examples for n in range(len(example.candidates))])
    return inputs, owners, wanted, np.array([example.weight for example in examples])[owners]


def _slopes(rows, output, batch, chance):
    inputs, owners, wanted, weight = batch
    # The candidates of one annotation drop the same units, so that their scores stay comparable.
    kept = (chance.random((owners[-1] + 1, UNITS)) > DROPOUT)[owners] / (1 - DROPOUT)
    hidden = np.maximum(inputs @ rows, 0) * kept
    odds = np.exp(np.minimum(hidden @ output, 30))
    error = (odds / (1 + np.bincount(owners, odds))[owners] - wanted) * weight / BATCH
    back = np.outer(error, output) * (hidden > 0) * kept
    return inputs.T @ back + DECAY * rows, hidden.T @ error + DECAY * output
