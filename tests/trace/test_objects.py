"""What traces show about the state of `self`."""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from liftls.syntax.facts import Key
from liftls.trace.classes import observed_invariants
from liftls.trace.store import SCHEMA_VERSION, open_store
from liftls.workspace.tracing import trace
from support import write

from .editing import Editor, traced

SHOP = '''\
from collections import deque


class Account:
    """An account."""

    def __init__(self, balance):
        self.balance, self.moves, self.count = balance, [], 0

    def deposit(self, amount):
        """Pay in."""
        self.count += 1
        self.note(amount)
        self.balance += amount

    def withdraw(self, amount):
        """Pay out."""
        self.balance -= amount
        self.moves.append(-amount)
        self.count += 1

    def note(self, amount):
        self.moves.append(amount)


class Recent:
    __slots__ = ("items", "limit", "mode")

    def __init__(self, limit):
        self.items, self.limit, self.mode = deque(), limit, "filling"

    def push(self, item):
        if len(self.items) == self.limit:
            self.items.popleft()
            self.mode = "full"
        self.items.append(item)


class Gauge:
    def __init__(self):
        self.level = 0

    def lower(self):
        self.level -= 1


class Rising(Gauge):
    def lift(self, by):
        self.level += by


class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y
'''
TESTS = """\
from shop import *


def test_account():
    for start in range(0, 40, 10):
        account = Account(start)
        for amount in (5, 17, 30):
            account.deposit(amount + start)
            account.withdraw(amount)


def test_recent():
    for limit in (2, 3):
        recent = Recent(limit)
        for item in range(5):
            recent.push(item)


def test_gauge():
    Rising().lower()
    rising = Rising()
    for by in range(10):
        rising.lift(by)


def test_point():
    for n in range(12):
        Point(n, n * n + 1)
"""


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    root = write(tmp_path_factory.mktemp("objects"), {"shop.py": SHOP, "tests/test_shop.py": TESTS})
    return root, trace(root, ["pytest", "-q"], python=sys.executable)


@pytest.fixture
def editor(result, tmp_path):
    return Editor(shutil.copytree(result[0], tmp_path / "shop"))


def invariants(editor, name):
    return observed_invariants(editor.analysis and editor.workspace.db, Key(str(editor.file), name))


def conflicts(editor):
    found = [hole for hole in editor.analysis.reported() if hole.rule.code == "conflicting-spec"]
    return {hole.place.key.name: hole.message for hole in found if traced(hole)}


def test_classes_get_the_invariants_that_held_between_calls(result):
    found = {
        cls["class"]: [invariant["predicate"] for invariant in cls["invariants"]]
        for cls in result[1].record()["classes"]
    }

    # An inherited method takes `Rising` below zero, and `Point` only has the tests' data.
    assert found == {
        "Account": ["self.count == len(self.moves)", "self.balance >= 0"],
        "Recent": ["len(self.items) <= self.limit", "self.mode in ('filling', 'full')"],
    }
    assert "`self.count == len(self.moves)` for `Account`" in result[1].message


def test_class_invariants_last_until_a_method_that_writes_is_edited(editor):
    editor.edit('"""Pay out."""', '"""Pay out."""\n        assert amount <= self.balance')
    assert invariants(editor, "Account") == ["self.count == len(self.moves)", "self.balance >= 0"]

    editor.edit("self.balance -= amount", "self.balance -= 2 * amount")
    assert (invariants(editor, "Account"), len(invariants(editor, "Recent"))) == ([], 2)


def test_what_a_method_does_to_self_becomes_a_postcondition(editor):
    (hole,) = editor.holes("Account.withdraw", "missing-postcondition")

    assert {fill.value for fill in hole.fills} >= {
        "self.balance == __old__.self.balance - amount",
        "self.count == __old__.self.count + 1",
        "len(self.moves) == len(__old__.self.moves) + 1",
    }
    editor.take(hole)
    assert "post: self.balance == __old__.self.balance - amount" in editor.text
    assert conflicts(editor) == {}


def test_only_the_outermost_call_that_breaks_an_invariant_conflicts(editor):
    editor.edit("An account.", "An account.\n\n    inv: self.count == len(self.moves)\n    ")
    assert conflicts(editor) == {}

    editor.edit("inv: self.count == len(self.moves)", "inv: self.balance < 100")
    assert [*conflicts(editor)] == ["Account.deposit"]
    assert "`deposit(50)` returned with `self.balance` changed from `60` to `110`" in str(conflicts(editor))


def test_an_invariant_of_a_base_class_binds_its_subclass(editor):
    editor.edit("class Gauge:", 'class Gauge:\n    """inv: self.level <= 20"""')

    assert [*conflicts(editor)] == ["Rising.lift"]


@pytest.mark.parametrize(
    ("condition", "is_false"),
    [
        ("post: self.balance == __old__.self.balance + amount", True),
        ("post: len(self.moves) == len(__old__.self.moves)", True),
        ("pre: self.balance < amount", True),
        ("post: self.moves[-1] == -__old__.amount", False),
        ("post: self.unknown == 1", False),
    ],
)
def test_clauses_over_self_are_tried_on_the_calls(editor, condition, is_false):
    editor.edit("Pay out.", condition)

    assert [*conflicts(editor)] == ["Account.withdraw"] * is_false


@pytest.mark.parametrize("step", [1, 2])
def test_a_snapshot_is_taken_before_the_call(editor, step):
    decorators = (
        '@icontract.snapshot(lambda self: len(self.moves), name="size")\n    '
        f"@icontract.ensure(lambda self, OLD: len(self.moves) == OLD.size + {step})\n    "
    )
    editor.edit("def withdraw", f"{decorators}def withdraw").edit("from col", "import icontract\nfrom col")

    assert [*conflicts(editor)] == ["Account.withdraw"] * (step == 2)


def test_a_store_of_schema_1_is_migrated_whole_by_the_next_run(tmp_path):
    file = tmp_path / ".liftls" / "traces.db"
    files = {"shop.py": "def change(paid, price):\n    return paid - price\n" + SHOP, "test_new.py": TESTS}
    write(tmp_path, files | {".liftls/.gitignore": "*"})
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript((Path(__file__).parent / "schema-1.sql").read_text())
    with open_store(file) as store:
        (old,), before = store.summaries("shop.py"), file.read_bytes()
        calls = store.calls("shop.py", *old[:2])
    test, _, name = calls[0][0].test_name.partition("::")
    write(tmp_path, {test: f"def {name}(): ...\n"})
    assert (invariants(Editor(tmp_path), "Account"), file.read_bytes()) == ([], before)

    trace(tmp_path, ["pytest", "test_new.py"], python=sys.executable)
    with open_store(file) as store:
        assert old in store.summaries("shop.py") and store.calls("shop.py", *old[:2]) == calls
    with closing(sqlite3.connect(file)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (SCHEMA_VERSION,)
    assert len(invariants(Editor(tmp_path), "Account")) == 2
