import random

import pytest

from liftls.trace.agent.values import Describer
from liftls.trace.calls import RESULT, RecordedCall, RecordedValue
from liftls.trace.invariants import mine
from liftls.trace.versions import functions_in

describe = Describer("test_.*").describe


def mined(signature, body, inputs):
    """Run a function of one expression on the inputs, and mine its calls."""
    source, names = f"def f({signature}):\n    return {body}\n", {}
    exec(source, names)
    calls = [
        RecordedCall(
            "t",
            1,
            tuple(RecordedValue(*describe(x)) for x in arguments),
            "returned",
            RecordedValue(*describe(names["f"](*arguments))),
            (),
        )
        for arguments in inputs
    ]
    return [
        invariant.text.replace(RESULT, "R")
        for invariant in mine(signature.split(", "), calls, next(functions_in(source)).code)
    ]


def drawn(*makers, count=40):
    numbers = random.Random(1)
    return [[make(numbers) for make in makers] for _ in range(count)]


def number(numbers):
    return numbers.randint(-99, 99)


def items(numbers):
    return [numbers.randint(-5, 5) for _ in range(numbers.randint(1, 7))]


def word(numbers):
    return "".join(numbers.choices("abc", k=numbers.randint(0, 9)))


@pytest.mark.parametrize(
    ("signature", "body", "makers", "expected"),
    [
        ("x", "abs(x)", [number], ["R >= x", "R >= 0"]),
        ("x", "max(-10, min(x, 10))", [number], ["-10 <= R <= 10"]),
        ("x", "3 * x - 2", [number], ["R == 3 * x - 2"]),
        ("x, y", "2 * x - y + 1", [number, number], ["R == 2 * x - y + 1"]),
        ("x, y", "x * y", [number, number], ["R == x * y"]),
        ("x, y", "min(x, y)", [number, number], ["R <= x", "R <= y"]),
        ("x", "'odd' if x % 2 else 'even'", [number], ["R in ('even', 'odd')"]),
        ("xs", "max(xs)", [items], ["R in xs"]),
        ("xs", "xs.index(max(xs))", [items], ["R < len(xs)", "R >= 0"]),
        ("s", "s.upper() + '!'", [word], ["len(R) == len(s) + 1"]),
        ("x", "(x, str(x))", [number], ["len(R) == 2"]),
        ("x", "x * x * x - 7 * x + x % 5 * 9999", [number], ["R is not None"]),
        ("x", "x if x > 0 else None", [number], []),
    ],
)
def test_it_finds_what_holds_and_nothing_that_this_implies(signature, body, makers, expected):
    assert [text for text in mined(signature, body, drawn(*makers)) if "R" in text] == expected


def test_order_and_uniqueness_count_only_if_the_arguments_lacked_them():
    wanted = {"R == sorted(R)", "len(set(R)) == len(R)"}

    assert wanted <= {*mined("xs", "sorted(set(xs))", drawn(items))}
    assert wanted.isdisjoint(mined("xs", "[x + 1 for x in xs]", [[list(range(n))] for n in range(20)]))


def test_zero_and_empty_are_ruled_out_only_where_the_code_minds_them():
    lists = drawn(items, count=80)

    assert "n > 0" in mined("n", "12 % n", [[n] for n in range(1, 20)])
    assert "n >= 0" in mined("n", "12 * n", [[n] for n in range(1, 20)])
    assert "len(xs) > 0" in mined("xs", "xs[0]", lists)
    assert "len(xs) > 0" not in mined("xs", "sum(xs)", lists)


def test_it_takes_seven_different_samples():
    assert mined("x", "x + 1", [[n % 6] for n in range(600)]) == []
    assert "R == x + 1" in mined("x", "x + 1", [[n] for n in range(7)])


def test_what_follows_from_the_choice_of_inputs_is_dropped():
    prices = drawn(lambda n: n.randint(10, 500), lambda n: n.randint(0, 9) / 10)
    found = mined("price, rate", "price * (1 - rate)", prices)

    assert {*found} == {"price >= 0", "0 <= rate <= 1", "R <= price", "R >= 0"}
    assert mined("x, k", "x + k", [[n, 5] for n in range(-9, 9)]).count("R == x + 5") == 0
    assert mined("x", "[x]", [[n] for n in range(20)])[:1] == ["x is not None"]


def test_every_invariant_is_true_of_its_calls_whatever_the_values():
    pool = [
        None,
        True,
        0,
        -1,
        2.5,
        float("nan"),
        float("inf"),
        "",
        "a",
        b"b",
        [],
        [[1], "a"],
        (1,),
        {1: 2},
        {3},
    ]
    makers, checked = [number, items, word, lambda n: n.random(), lambda n: tuple(items(n))], 0
    for seed in range(150):
        numbers = random.Random(seed)
        some = numbers.sample(pool, 3)
        chosen = numbers.choices([*makers, lambda n, some=some: n.choice(some)], [1, 1, 1, 1, 1, 4], k=3)
        inputs = [[make(numbers) for make in chosen] for _ in range(25)]
        for text in mined("x, y, z", "z if x == 'a' or y in ('', 'a') else [y][0]", inputs):
            checked += 1
            for x, y, z in inputs:
                assert eval(text, {"x": x, "y": y, "z": z, "R": z if x == "a" or y in ("", "a") else y}), text
    assert checked > 100
