"""What the solver offers a session."""

import pytest

from liftls.semantic.context import FunctionContext
from liftls.workspace import proposing
from support import analyse

SOURCE = """\
class Account:
    def __init__(self, balance: int) -> None:
        self.balance = balance

    def deposit(self, amount: int) -> None:
        assert amount > 0
        self.balance += amount

    def withdraw(self, amount: int) -> None:
        self.balance -= amount

class Stack:
    def __init__(self, capacity: int) -> None:
        assert capacity > 0
        self.capacity = capacity
        self.items: list[int] = []

    def push(self, item: int) -> None:
        if len(self.items) < self.capacity:
            self.items.append(item)

class Point:
    def __init__(self, x: int, y: int) -> None:
        self.x = x
        self.y = y

    def move(self, by: int) -> None:
        self.x += by

class Unbuilt:
    count: int = 0

    def add(self) -> None:
        self.count += 1

def clamp(x: int, low: int, high: int) -> int:
    assert low <= high
    return max(low, min(x, high))
"""


def proposed(name):
    workspace, analysis = analyse(SOURCE, select="conflicting-spec")
    ctx = FunctionContext(workspace.db, key := analysis.function(name, or_class=True))
    is_class = key in analysis.classes
    return proposing.run(
        proposing.of_class(ctx, analysis.methods(key)) if is_class else proposing.of_function(ctx)
    )


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("Account", {"self.balance >= 0": ["balance >= 0", "amount <= self.balance"]}),
        ("Stack", {"len(self.items) <= self.capacity": [], "self.capacity > 0": []}),
        ("Point", {}),
        ("Unbuilt", {}),
    ],
)
def test_an_invariant_is_proved_or_comes_with_the_preconditions_that_it_takes(name, wanted):
    assert wanted == {
        invariant.text: [
            verdict.precondition for _, verdict in invariant.verdicts if verdict.status != "proved"
        ]
        for invariant in proposed(name).invariants
    }


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("Account.deposit", "self.balance == __old__.self.balance + amount"),
        ("clamp", "low <= __return__ <= high"),
    ],
)
def test_only_the_strongest_postcondition_is_offered(name, wanted):
    assert proposed(name).postconditions == (wanted,)
