"""The generated tests are run by pytest, on right code and on wrong code."""

import re
import subprocess
import sys

import pytest

from liftls import LiftlsError, Sessions
from liftls.session.codegen.property_file import class_property_file
from liftls.syntax.facts import Key
from liftls.workspace.project.projects import Projects
from liftls.workspace.tracing import trace
from liftls.workspace.workspace import Workspace
from support import run, write

CODE = '''\
import enum
from dataclasses import dataclass

LIMIT = 50


class Short(Exception): ...


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2


def clamp(st: int, /, *, high: int) -> int:
    """post: 0 <= __return__ <= min(high, LIMIT)"""
    if high < 0:
        raise ValueError("negative")
    assert high < 10**9
    return max(0, min(st, high, LIMIT))


def pick(names: list[str], at: int, size: "Size | None" = None, sep="\\"\\n") -> str:
    """
    pre: len(names) >= 2 and at in (0, 1)
    post: any(result == __return__ for result in names)

    Raises:
        Short: If the name is empty.
    """
    name = names[at]
    if not name:
        raise Short
    return name


async def total(*counts: int, start: float) -> float:
    """
    pre: 0 < start <= 1
    post: __return__ >= start
    """
    return start + len(counts)


def triangle(n: int) -> int:
    """post: 2 * __return__ == n * (n + 1)"""
    if n < 0:
        raise ValueError
    return sum(range(n + 1))


@dataclass
class Basket:
    count: int

    def add(self, more: int) -> int:
        """
        pre: more > 0
        post: __return__ > self.count
        """
        return self.count + more
'''
FUNCTIONS = ["clamp", "pick", "total", "triangle", "Basket.add"]
FAULTS = {
    "min(st, high, LIMIT)": "min(st, high)",
    "    if n < 0:\n        raise ValueError\n": "",
    "raise Short\n": "raise KeyError\n",
    "start + len(counts)": "start - len(counts)",
    "self.count + more": "self.count + more - 1",
}


def report(root):
    """What pytest prints."""
    command = [sys.executable, "-I", "-B", "-m", "pytest", "-rA", "--tb=line", "--disable-plugin-autoload"]
    (root / "conftest.py").write_text(
        "from hypothesis import Phase, settings\n"
        "settings.register_profile('same', derandomize=True, max_examples=40, phases=[Phase.generate])\n"
        "settings.load_profile('same')\n"
    )
    return subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=150).stdout


def outcomes(root):
    """The names of the tests, by how they end."""
    printed, found = report(root), {}
    for outcome, name in re.findall(r"(?m)^(PASSED|FAILED|ERROR|SKIPPED) (?:\S+::test_)?(\S+)", printed):
        found.setdefault(outcome, set()).add(name)
    return found


def test_the_tests_pass_on_the_code_and_catch_each_fault(tmp_path):
    files = {"src/shop/__init__.py": "", "src/shop/a.py": CODE, "tests/README": ""}
    sessions = Sessions(write(tmp_path, files))
    for name in FUNCTIONS:
        tests = sessions.generate(
            sessions.open(f"src/shop/a.py::{name}").session_id, write=True, tests=True
        ).tests
        assert (tests.written, tests.omitted) == (True, [])
        assert (tmp_path / tests.path).read_text() == tests.code
    assert {key: len(names) for key, names in outcomes(tmp_path).items()} == {"PASSED": 7}

    wrong = CODE
    for old, new in FAULTS.items():
        wrong = wrong.replace(old, new)
    (tmp_path / "src/shop/a.py").write_text(wrong)
    assert outcomes(tmp_path)["FAILED"] == {
        *(f"{name}_keeps_its_promises" for name in ("clamp", "pick", "total", "basket_add")),
        "triangle_refuses_bad_arguments",
    }


OBJECTS = '''\
import abc
import os
import threading
from dataclasses import dataclass, field
from typing import NamedTuple

import icontract

from kinds import Kind


class Account:
    """inv: self.balance >= 0"""

    def __init__(self, owner, balance=0):
        """
        pre: balance >= 0

        Args:
            owner (str): Whose it is.
            balance (int): What is in it.
        """
        self.owner, self.balance, self.__moves, self.lock = owner.title(), balance, [], threading.Lock()

    def deposit(self, amount: int) -> None:
        """
        pre: amount > 0
        post: self.balance == __old__.self.balance + amount
        post: len(self.__moves) == __old__.self.count_moves + 1
        """
        self.balance += amount
        self.__moves.append(amount)

    @icontract.snapshot(lambda self: self.balance, name="had", enabled=False)
    @icontract.ensure(lambda self, OLD: self.balance <= OLD.had, enabled=False)
    def withdraw(self, amount: int) -> None:
        """pre: 0 <= amount <= self.balance"""
        self.balance -= amount

    @property
    def count_moves(self) -> int:
        """post: __return__ == len(self.__moves)"""
        return len(self.__moves)

    def close(self) -> None:
        self.balance = 0
        self._archive()

    def _archive(self):
        os.mkdir("archive")

    def history(self):
        yield from self.__moves


class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self) -> int: ...


@dataclass
class Square(Shape):
    side: int

    def area(self) -> int:
        return self.side**2


class Label(NamedTuple):
    kind: Kind
    text: str = ""


class Tags(dict[str, int]):
    def best(self) -> int:
        """post: all(__return__ >= count for count in self.values())"""
        return max(self.values(), default=0)


@dataclass
class Tree:
    shape: Shape
    label: Label
    children: "list[Tree]" = field(default_factory=list)

    def depth(self) -> int:
        """post: __return__ >= 1 and self.shape.side**2 >= 0 and self.label.kind in Kind"""
        return 1 + max((child.depth() for child in self.children), default=0)


class Shouting:
    def shout(self) -> str:
        """post: __return__.endswith("!")"""
        return self.word() + "!"


class Whispering:
    def whisper(self) -> str:
        """post: __return__.endswith(".")"""
        return self.word() + "."


class Word(Shouting):
    def __init__(self, text: str):
        self.text = text

    def word(self):
        return self.text


Voice = type("Voice", (Word, Whispering), {})


class Level:
    """
    >>> Level("level 7").n
    7
    """

    def __init__(self, text: str):
        self.n = int(text.split("level ")[1])


class Range:
    def __init__(self):
        raise TypeError("call Range.up_to")

    @classmethod
    def up_to(cls, level: Level) -> "Range":
        made = object.__new__(cls)
        made.top = level.n
        return made

    def size(self) -> int:
        """post: __return__ == self.top"""
        return self.top


class Price:
    def __init__(self, text):
        """
        Raises:
            ValueError: If it is no price.
        """
        self.cents = int(text[: text.index(" cents only")])

    def doubled(self):
        """post: __return__ % 2 == 0"""
        return self.cents * 2
'''
KINDS = "import enum\nclass Kind(enum.Enum):\n    LEAF = 1\n    STEM = 2\n"
PRICED = "import bank\ndef test_price():\n    [bank.Price(f'{n} cents only') for n in (3, 8)]\n"
OBJECT_FAULTS = {
    # Only an account that has had a deposit shows this one.
    "return len(self.__moves)": "return min(len(self.__moves), 1)",
    "self.balance -= amount": "self.balance -= amount + 1",
    "return 1 + max((child": "return 1 - max((child",
    'self.word() + "."': "self.word()",
}


def test_objects_are_built_from_constructors_and_traces(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    write(tmp_path, {"bank.py": OBJECTS, "kinds.py": KINDS, "test_price.py": PRICED})
    assert trace(tmp_path, ["pytest"], python=sys.executable).status == "passed"
    projects, file = Projects([tmp_path], {}), tmp_path / "bank.py"
    workspace, omitted = Workspace(lambda: projects), []
    workspace.analyse(str(file), OBJECTS, projects.of(tmp_path).context(file))
    for name in ("Account", "Tags", "Tree", "Shouting", "Whispering", "Price", "Range"):
        methods = [Key(str(file), "Range.size")] if name == "Range" else None
        made = class_property_file(tmp_path, workspace.db, Key(str(file), name), methods)
        made.write()
        omitted += made.omitted
    (tmp_path / "test_price.py").unlink()

    assert [re.match(r"[^`]*`(.*?)`", reason)[1] for reason in omitted] == [
        "Account.close",
        "Account.history",
    ]
    assert {key: len(names) for key, names in outcomes(tmp_path).items()} == {"PASSED": 11, "SKIPPED": 1}
    assert not (tmp_path / "archive").exists()

    wrong = OBJECTS
    for old, new in OBJECT_FAULTS.items():
        wrong = wrong.replace(old, new)
    file.write_text(wrong)
    broken = (
        "account_count_moves",
        "account_deposit",
        "account_withdraw",
        "tree_depth",
        "whispering_whisper",
    )
    assert outcomes(tmp_path)["FAILED"] == {f"{name}_keeps_its_promises" for name in broken}


UNTYPED = '''\
import bisect


class Bag:
    def __init__(self, items=(), key=None):
        """
        >>> Bag([3, 1]), Bag([2]), Bag("abc")
        """
        self.items = sorted(items) if key is None else sorted(items, key=lambda item: key(item))

    def add(self, value):
        """
        >>> Bag("abc").add("d")
        >>> Bag([1]).add(12)

        post: value in self.items
        """
        bisect.insort(self.items, value)

    def remove(self, value):
        """
        pre: value in self.items and len(self.items) > 0
        post: len(self.items) == len(__old__.self.items) - 1
        """
        if not self.items:
            raise KeyError(value)
        self.items.remove(value)

    def weigh(self, weights: list[int]):
        """pre: len(weights) == len(self.items)"""
        return dict(zip(self.items, weights, strict=True))


class Rule:
    """
    >>> Short("at least 3")
    """

    def __init__(self, text):
        self.n = self.read(text)

    def read(self, text):
        raise NotImplementedError


class Plain(Rule):
    def read(self, text):
        return int(text.split("at least ")[1])


Short = Plain


def half(n: int) -> int:
    if not isinstance(n, int):
        raise KeyError(n)
    return n // 2


def wrapped(n):
    """
    >>> wrapped(1), wrapped(2)

    post: __return__ == n
    """
    return n if n < 3 else n[0]
'''


def test_untyped_code_gets_tests_that_pass_and_can_fail(tmp_path):
    sessions, code = Sessions(write(tmp_path, {"a.py": UNTYPED})), {}
    for name in ("Bag.add", "Bag.remove", "Bag.weigh", "half", "wrapped"):
        opened = sessions.open(f"a.py::{name}")
        code[name] = sessions.generate(opened.session_id, write=True, tests=True).tests.code
    assert "key=st.just(None),\n" in code["Bag.add"] and "'abc'" not in code["Bag.add"]
    assert "value=st.just(12) | st.integers(" in code["Bag.add"]
    assert "value = data.draw(member_of(instance.items, " in code["Bag.remove"]
    assert "min_size=len(instance.items)" in code["Bag.weigh"]
    assert {key: len(names) for key, names in outcomes(tmp_path).items()} == {"PASSED": 7}

    write(tmp_path, {"a.py": UNTYPED.replace("raise KeyError", "raise OSError")})
    assert outcomes(tmp_path)["FAILED"] == {"bag_remove_refuses_bad_arguments", "half_refuses_bad_arguments"}


FAMILY = '''\
class Frame:
    def __init__(self, stream: int):
        self.stream = stream

    def __repr__(self):
        return self.body()

    def body(self) -> str:
        raise NotImplementedError

    def number(self) -> int:
        return self.stream


class Weighted:
    def __init__(self, stream: int):
        super().__init__(stream)

    def weight(self) -> int:
        return 1


class Ping(Weighted, Frame):
    def __init__(self, stream: int = 7919):
        super().__init__(stream)
        assert stream * 2 == 15838

    def body(self) -> str:
        return "ping"


class Names:
    """
    >>> Names('a', b=1)
    """

    def __init__(self, *args, **kwargs):
        self.size = min(len(args), len(kwargs))


class Never:
    def __init__(self, n: int):
        assert n != n


def send(frame: Frame) -> str:
    return frame.body()


def size(names: Names) -> int:
    """post: __return__ == 0"""
    return names.size


def late(n: int, frame: Frame) -> int:
    """
    pre: n % 2 == 0
    pre: frame.stream < 0
    """
    return n


def unbuilt(never: Never) -> int:
    return 0
'''


def test_bases_give_way_to_subclasses_and_a_test_without_examples_is_skipped(tmp_path):
    sessions, code = Sessions(write(tmp_path, {"a.py": FAMILY})), {}
    for name in ("Frame.number", "Frame.body", "Weighted.weight", "send", "size", "late", "unbuilt"):
        opened = sessions.open(f"a.py::{name}")
        code[name] = sessions.generate(opened.session_id, write=True, tests=True).tests.code
    assert "instance=any_ping" in code["Frame.number"]

    printed = report(tmp_path)
    assert "1 failed, 4 passed, 2 skipped" in printed and "FAILED test_a_size_spec" in printed
    assert "No example met `frame.stream < 0`. Supply a strategy for `frame` that does." in printed
    assert "No arguments could be built" in printed


def test_a_guessed_value_that_a_precondition_cannot_read_is_dropped(tmp_path):
    source = (
        'def first(row):\n    """\n    pre: len(row) > 0\n    post: __return__ == row[0]\n    """\n'
        "    return row[0]\n\n\ndef use():\n    return first([1]), first(None)\n"
    )
    sessions = Sessions(write(tmp_path, {"a.py": source, "tests/README": ""}))
    tests = sessions.generate(sessions.open("a.py::first").session_id, write=True, tests=True).tests
    assert "st.none()" in tests.code
    assert list(outcomes(tmp_path)) == ["PASSED"]


def test_a_constructor_takes_the_examples_of_a_subclass(project):
    project.open(UNTYPED + "def f(rule: Plain):\n    return rule.n\n", "f")
    code = project.sessions.generate(project.id, tests=True).tests.code

    assert "text=st.just('at least 3')" in code and "integers" not in code


def test_a_session_on_a_class_tests_its_invariant_after_each_method(project):
    source = "class A:\n    def __init__(self):\n        self.n = 0\n    def up(self):\n        self.n += 1\n"
    project.open(source.replace("A:", 'A:\n    """inv: self.n >= 0"""'), "A")
    code = project.sessions.generate(project.id, tests=True).tests.code

    assert re.findall(r"def test_(\w+)_keeps", code) == ["a_init", "a_up"]
    assert code.count("    assert instance.n >= 0") == 2


def test_harm_through_an_object_of_inferred_type_is_seen(project):
    source = "import os\nclass Store:\n    def clear(self):\n        os.remove('data')\n"
    source += "class A:\n    def reset(self, store):\n        self.n = 0\n        store.clear()\n"
    project.open(source.replace("store):", 'store):\n        """:type store: Store"""'), "A.reset")
    code = project.sessions.generate(project.id, tests=True).tests.code

    assert "skip(reason='The function calls `Store.clear`, which uses the file system" in code
    assert "store=any_store" in code and "call_reset" not in code


def test_a_model_is_built_within_the_constraints_of_its_fields(project):
    source = "from pydantic import BaseModel, Field\nclass Year(BaseModel):\n    n: int = Field(ge=1900)\n"
    project.open(source + "def f(year: Year):\n    return year.n\n", "f")

    assert "n=st.integers(min_value=1900, " in project.sessions.generate(project.id, tests=True).tests.code


def test_a_secret_in_a_call_is_not_copied_into_the_tests(project):
    source = "def f(password, mode):\n    return password.strip() + mode.strip()\n"
    project.open(source + "def g():\n    f('hunter2-plain', 'fast')\n", "f")
    code = project.sessions.generate(project.id, tests=True).tests.code

    assert ("'fast'" in code, "hunter2" in code) == (True, False)


def test_only_an_untouched_file_of_tests_is_replaced(project):
    project.open("def half(n: int) -> int:\n    return n // 2\n", "half")
    assert "def test_half_keeps" in run(project.root, "session", "generate", project.id, "--tests").stdout
    file = project.root / "test_a_half_spec.py"
    assert not file.exists()
    project.sessions.generate(project.id, write=True, tests=True)
    project.fill("add_preconditions", "n > 0")
    assert (
        f"Wrote {file.name}."
        in run(project.root, "session", "generate", project.id, "--tests", "--write").stderr
    )
    assert "st.integers(min_value=1)" in file.read_text()
    assert "raise ValueError" in project.file.read_text()

    file.write_text(edited := file.read_text() + "# Mine.\n")
    project.fill("add_postconditions", "result < n")
    with pytest.raises(LiftlsError, match=f"{file.name}: it has changes of yours"):
        project.sessions.generate(project.id, write=True, tests=True)
    assert (file.read_text(), "post:" in project.file.read_text()) == (edited, False)


def test_a_function_that_acts_on_the_outside_is_not_called_at_random(tmp_path):
    source = 'def mark(n: int) -> None:\n    """Requires (unchecked): n is ours."""\n'
    source += '    _touch()\ndef _touch():\n    open("marked", "w").close()\n'
    sessions = Sessions(write(tmp_path, {"my tool.py": source}))
    tests = sessions.generate(sessions.open("my tool.py::mark").session_id, write=True, tests=True).tests
    assert re.search("`n is ours.` is in words.*marked to be skipped", " ".join(tests.omitted))
    assert (list(outcomes(tmp_path)), (tmp_path / "marked").exists()) == (["SKIPPED"], False)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def f(n):\n    return n.wobble()\n", "fill `type_n` first"),
        ("def f(n: print('hello')):\n    return n\n", "is not a plain type"),
        ("import socket\ndef f(n: socket.socket): ...\n", "no strategy is known for `socket`"),
        ("class A:\n    def __init__(self, a: 'A'): ...\ndef f(n: A): ...\n", "nested too deeply"),
        (
            "class A:\n    def __init__(self, link):\n        link.wobble()\ndef f(n: A): ...\n",
            "`link` has no type to draw values from; annotate it in `A.__init__`",
        ),
        (
            "class A:\n    def __init__(self, name: str):\n        open(name, 'w')\ndef f(n: A): ...\n",
            "`A.__init__` uses the file system",
        ),
        (
            "from abc import *\nclass A(ABC):\n    @abstractmethod\n    def go(self): ...\ndef f(n: A): ...",
            "its method `go` is abstract; a subclass",
        ),
        (
            "class A:\n    def __init__(self, text: str):\n        self.n = int(text)\ndef f(n: A): ...\n",
            "it is parsed, and no valid text is known",
        ),
        ("def f(n: int):\n    yield n\n", "a generator"),
    ],
)
def test_a_function_that_no_test_could_call_is_refused(project, source, reason):
    project.open(source, "f")
    with pytest.raises(LiftlsError, match=reason):
        project.sessions.generate(project.id, tests=True)


@pytest.mark.parametrize(
    ("annotation", "strategy"),
    [
        ("Count", "st.integers(min_value=1)"),
        ("'t.Optional[Count]'", "st.integers(min_value=1) | st.none()"),
        ("Maybe[int]", "st.integers(min_value=1) | st.none()"),
        ("t.Union[Point, int]", "any_point | st.integers(min_value=1)"),
        ("t.Annotated[int, Field(le=9)]", "st.integers(min_value=1, max_value=9)"),
        ("Even", "st.from_type(a.Even)"),
    ],
)
def test_a_strategy_follows_aliases_and_imports(project, annotation, strategy):
    names = "import typing as t\nfrom typing import Optional as Maybe\nCount = int\n"
    names += "Even = t.Annotated[int, 'even']\nclass Point: ...\n"
    project.open(f'{names}def f(n: {annotation}):\n    """pre: n > 0"""\n    return n\n', "f")
    assert f"n={strategy},\n" in project.sessions.generate(project.id, tests=True).tests.code
