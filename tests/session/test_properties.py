"""The generated tests are run by pytest, on right code and on wrong code."""

import re
import subprocess
import sys

import pytest

from liftls import LiftlsError, Sessions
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


def outcomes(root):
    """The names of the tests, by how they end."""
    command = [sys.executable, "-I", "-B", "-m", "pytest", "-rA", "--tb=line", "--disable-plugin-autoload"]
    (root / "conftest.py").write_text(
        "from hypothesis import Phase, settings\n"
        "settings.register_profile('same', derandomize=True, phases=[Phase.generate])\n"
        "settings.load_profile('same')\n"
    )
    printed = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=150).stdout
    found = {}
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
    source += '    open("marked", "w").close()\n'
    sessions = Sessions(write(tmp_path, {"my tool.py": source}))
    tests = sessions.generate(sessions.open("my tool.py::mark").session_id, write=True, tests=True).tests
    assert re.search("`n is ours.` is in words.*marked to be skipped", " ".join(tests.omitted))
    assert (list(outcomes(tmp_path)), (tmp_path / "marked").exists()) == (["SKIPPED"], False)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def f(n):\n    return n\n", "fill `type_n` first"),
        ("def f(n: print('hello')):\n    return n\n", "is not a plain type"),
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
        ("t.Union[Point, int]", "st.from_type(a.Point) | st.integers(min_value=1)"),
        ("Even", "st.from_type(a.Even)"),
    ],
)
def test_a_strategy_follows_aliases_and_imports(project, annotation, strategy):
    names = "import typing as t\nfrom typing import Optional as Maybe\nCount = int\n"
    names += "Even = t.Annotated[int, 'even']\nclass Point: ...\n"
    project.open(f'{names}def f(n: {annotation}):\n    """pre: n > 0"""\n    return n\n', "f")
    assert f"n={strategy},\n" in project.sessions.generate(project.id, tests=True).tests.code
