"""One small project, traced once by a real pytest run."""

import shutil
import sys

import pytest

from liftls.workspace.tracing import trace
from support import write

SHOP = '''\
import json


def clamp(value, low, high):
    return max(low, min(value, high))


def change(paid, price):
    """Give what is left of a payment."""
    return paid - price


def share(total, people):
    return total / people


def load(text):
    """Read a setting."""
    return json.loads(text)["name"]


def ranked(scores):
    return sorted(set(scores))


def drain(items):
    items.clear()
    return 0


def relay(thing):
    return [thing]


def refund(order):
    return order


class Basket:
    def __init__(self):
        self.prices = []

    @property
    def total(self):
        return sum(self.prices)

    @total.setter
    def total(self, value):
        self.prices = [value]
'''
TESTS = """\
import random

import pytest

import shop


@pytest.mark.parametrize("seed", range(3))
def test_clamp(seed):
    numbers = random.Random(seed)
    for _ in range(20):
        low = numbers.randint(-50, 20)
        shop.clamp(numbers.randint(-99, 99), low, low + numbers.randint(1, 60))


def test_change():
    for paid, price in [(10, 3), (20, 20), (7, 1), (50, 8), (9, 4), (100, 33), (12, 2), (40, 15)]:
        assert shop.change(paid, price) + price == paid


def test_share():
    for people in range(1, 10):
        shop.share(12.0, people)
    with pytest.raises(ZeroDivisionError):
        shop.share(1.0, 0)


def test_load():
    assert shop.load('{"name": "a"}') == "a"
    with pytest.raises(KeyError):
        shop.load("{}")


def test_others():
    for seed in range(12):
        shop.ranked(random.Random(seed).choices(range(8), k=6))
    shop.drain([1, 2])
    shop.relay(getattr(shop, "Basket")())
    assert shop.Basket().total == 0
"""


@pytest.fixture(scope="session")
def traced_shop(tmp_path_factory):
    root = write(tmp_path_factory.mktemp("shop"), {"shop.py": SHOP, "tests/test_shop.py": TESTS})
    assert trace(root, ["pytest", "-q"], python=sys.executable).status == "passed"
    return root


@pytest.fixture
def shop(traced_shop, tmp_path):
    return shutil.copytree(traced_shop, tmp_path / "shop", ignore=shutil.ignore_patterns("__pycache__"))


@pytest.fixture(autouse=True, scope="session")
def no_plugins():
    """Those of our own environment would triple the time of each run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        yield
