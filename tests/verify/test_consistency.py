import itertools
import math
import random

import pytest

from liftls.data.consistency import Contract, Stated
from liftls.verify.consistency import consistency


def compare(texts, types):
    kinds = ["postcondition" if "__return__" in text else "precondition" for text in texts]
    stated = tuple(Stated(kind, text, text) for kind, text in zip(kinds, texts, strict=True))
    return consistency(Contract(stated, tuple(types.items())))


@pytest.mark.parametrize(
    ("conditions", "types", "conflict"),
    [
        (["x > 0", "y > 0", "x < 0"], {}, ["x > 0", "x < 0"]),
        (["0 < x < 1"], {"x": "int"}, ["0 < x < 1"]),
        (["0 < x < 1"], {"x": "float"}, []),
        (["0 < x < 1"], {}, []),
        (["x > y", "y > z", "z > x"], dict.fromkeys("xyz", "int"), ["x > y", "y > z", "z > x"]),
        (["x is None", "x is not None"], {}, ["x is None", "x is not None"]),
        (["valid(x)", "not valid(x)"], {}, ["valid(x)", "not valid(x)"]),
        (["valid(x)", "not valid(y)"], {}, []),
        (["len(x) < 0"], {}, ["len(x) < 0"]),
        (["x == 'a'", "x == 'b'"], {}, ["x == 'a'", "x == 'b'"]),
        (["not x > 0", "not x <= 0"], {"x": "float"}, []),
        (["x > 0 or y > 0", "x < 0"], {}, []),
        (["x > 0", "__return__ > x", "__return__ < 0"], {}, ["x > 0", "__return__ > x", "__return__ < 0"]),
        (["len(x) == 0", "len(x) > __return__ > 0"], {}, []),
        (["not a <= b", "not b <= a", "a <= b | a"], dict.fromkeys("ab", "set[int]"), []),
    ],
)
def test_only_conditions_that_no_value_meets_conflict(conditions, types, conflict):
    found = compare(conditions, types)
    assert [condition.text for condition in found.conflict] == conflict
    assert found.verdict == ("contradictory" if conflict else "consistent")


@pytest.mark.parametrize(
    ("conditions", "types", "weak"),
    [
        (["x > 0 or x <= 0"], {"x": "int"}, {"x > 0 or x <= 0": []}),
        (["x > 0 or x <= 0"], {"x": "float"}, {}),
        (["x * x >= 0", "abs(x) >= -x"], {"x": "int"}, {"x * x >= 0": [], "abs(x) >= -x": []}),
        (["x >= 0", "y > 0", "x > 5"], {}, {"x >= 0": ["x > 5"]}),
        (["x > 0", "x >= 1"], {"x": "int"}, {"x >= 1": ["x > 0"]}),
        (["a < b", "b < c", "a < c"], {}, {"a < c": ["a < b", "b < c"]}),
        (["x is not None", "x > 0"], {"x": "int"}, {}),
        (["x is not None", "x > 0"], {}, {}),
        (["x > 0", "__return__ > x", "__return__ > 0"], {}, {"__return__ > 0": ["x > 0", "__return__ > x"]}),
        (["x > 0", "x > __return__ > 0"], {}, {}),
    ],
)
def test_a_condition_is_weak_if_it_is_always_true_or_follows_from_others(conditions, types, weak):
    found = compare(conditions, types).weak
    assert {weak.condition.text: [other.text for other in weak.implied_by] for weak in found} == weak


def test_no_values_disprove_what_is_said_of_random_conditions():
    chance, claims = random.Random(7), 0
    samples = {"int": range(-3, 4), "float": [-math.inf, -1.0, -0.0, 0.5, 1.0, 2.0, math.inf, math.nan]}

    def term():
        return chance.choice(["x", "y", "x", "y", "-x", "abs(y)", "x + y", "x * y", "0", "1"])

    def condition():
        comparison = f"{chance.choice('xy')} {chance.choice(['<', '<=', '==', '!=', '>'])} {term()}"
        return chance.choice([comparison, comparison, f"not {comparison}", f"{comparison} or {term()}"])

    for _ in range(60):
        types = {name: chance.choice(list(samples)) for name in "xy"}
        found = compare([condition() for _ in range(3)], types)
        claims += bool(found.conflict) + len(found.weak)
        for x, y in itertools.product(*(samples[kind] for kind in types.values())):
            values = {"x": x, "y": y}
            assert not (found.conflict and all(eval(condition.test, values) for condition in found.conflict))
            for weak in found.weak:
                is_given = all(eval(condition.test, values) for condition in weak.implied_by)
                assert not is_given or eval(weak.condition.test, values)
    assert claims > 20
