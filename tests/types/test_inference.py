"""Each kind of evidence, in small projects: the best suggestion, and what backs it."""

import random
import re
import textwrap
from pathlib import Path

import pytest

from liftls.workspace.project.projects import Projects
from liftls.workspace.reporting.records import hole_record
from liftls.workspace.workspace import Workspace
from support import write

SELECTED = {"select": ["missing-parameter-type", "missing-return-type"]}


def opened(root):
    projects = Projects([root], SELECTED)
    workspace = Workspace(lambda: projects)

    def analyse(name, text=None):
        path = root / name
        analysis = workspace.analyse(
            str(path), text or path.read_text(), projects.of(path.parent).context(path)
        )
        assert not analysis.problems
        return analysis

    return analyse


def holes(root, source, **others):
    """By `function:parameter`, or by `function` for its result."""
    files = {f"{name}.py": textwrap.dedent(text) for name, text in {"main": source, **others}.items()}
    found = opened(write(root, files))("main.py").reported()
    return {":".join(filter(None, (hole.place.key.name, hole.subject))): hole for hole in found}


def best(root, source, **others):
    return {name: hole.fills[0].value for name, hole in holes(root, source, **others).items() if hole.fills}


ORDERS = """
    class Order:
        quantity: int

        def ship(self, carrier: str, *, insured: bool = False) -> float: ...

        def invoice_lines(self) -> list[str]: ...

    def load(reference: int) -> Order | None: ...
"""
CASES = {
    "a default": ("def f(zed=b''): ...", {"f:zed": "bytes"}),
    "a constant as the default": ("LIMIT = 2.5\ndef f(zed=LIMIT): ...", {"f:zed": "float"}),
    "every path": ("def f(x):\n    if x:\n        return 'a'", {"f": "str | None"}),
    "the order of assignments": ("def f():\n    x = 1\n    x = str(x)\n    return x", {"f": "str"}),
    "a test for None": (
        "from orders import load\ndef f():\n    x = load(1)\n    if x is None:\n"
        "        raise KeyError\n    return x",
        {"f": "Order"},
    ),
    "yields": ("def f(n: int):\n    yield from range(n)", {"f": "Generator[int, None, None]"}),
    "a container that grows": (
        "def f(words: list[str]):\n    sizes = {}\n    for w in words:\n        sizes[w] = len(w)\n"
        "    return sizes",
        {"f": "dict[str, int]"},
    ),
    "what it is passed to": (
        "from orders import Order\ndef f(a, b):\n    return Order().ship(a, insured=b)",
        {"f:a": "str", "f:b": "bool", "f": "float"},
    ),
    "what it is assigned to": (
        "class A:\n    def __init__(self, zed):\n        self.zed: list[int] = zed",
        {"A.__init__:zed": "list[int]", "A.__init__": "None"},
    ),
    "the fields of a dataclass": (
        "from dataclasses import dataclass\n@dataclass\nclass P:\n    a: bytes\ndef f(zed):\n"
        "    return P(zed)",
        {"f:zed": "bytes", "f": "P"},
    ),
    "how a kept value is used": (
        "class A:\n    def __init__(self, zed):\n        self.z = zed\n    def up(self):\n"
        "        return self.z.upper()",
        {"A.__init__:zed": "str", "A.up": "str"},
    ),
    "its attributes": (
        "import orders\ndef f(zed):\n    return zed.invoice_lines()[: zed.quantity]",
        {"f:zed": "orders.Order", "f": "list[str]"},
    ),
    "a required class": (
        "def f(zed):\n    if not isinstance(zed, bytes):\n        raise TypeError",
        {"f:zed": "bytes"},
    ),
    "an overridden method": (
        "from orders import Order\nclass Rush(Order):\n    def ship(self, by, *, insured=None): ...",
        {"Rush.ship:by": "str", "Rush.ship": "float"},
    ),
    "an overridden method of a library": (
        "import logging\nclass Sink(logging.Handler):\n    def emit(self, zed):\n        print(zed)",
        {"Sink.emit:zed": "logging.LogRecord", "Sink.emit": "None"},
    ),
    "special methods": (
        "class A:\n    def __eq__(self, zed): ...\n    def __len__(self): ...\n"
        "    def __exit__(self, a, b, c): ...",
        {"A.__eq__:zed": "object", "A.__len__": "int", "A.__exit__:b": "BaseException | None"},
    ),
    "the docstring": (
        'def f(zed):\n    """Go.\n\n    :param zed: Which.\n    :type zed: list of str\n'
        '    :rtype: Order\n    """',
        {"f:zed": "list[str]", "f": "Order"},
    ),
    "typeshed's overloads and generics": (
        "import os, re\ndef f(t: str):\n    return re.compile('a').search(t)\n"
        "def g():\n    with open('x', 'rb') as file:\n        return file.read()\n"
        "def h():\n    return sorted(os.listdir('.'))",
        {"f": "re.Match[str] | None", "g": "bytes", "h": "list[str]"},
    ),
    "a quantity that is seldom whole": (
        "def f(unit_price, rate):\n    return unit_price * (100 + rate) if rate > 0 else 0.0",
        {"f:unit_price": "float", "f:rate": "float", "f": "float"},
    ),
    "arithmetic, whatever a namesake is": (
        "def g(zed: bytes): ...\ndef f(zed):\n    return zed - 2",
        {"f:zed": "int"},
    ),
    "what an annotated parameter is assigned": (
        "def f(s: str):\n    s = int(s)\n    return s\ndef g(n: int = None):\n    return n",
        {"f": "int", "g": "int | None"},
    ),
    "an assignment that may not be reached": (
        "def f(c: bool):\n    y = 0\n    c and (y := 's')\n    return y",
        {"f": "int | str"},
    ),
    "the other operand's method": ("def f(x: int):\n    return x * 1j", {"f": "complex"}),
    "a call that never returns": (
        "def bail():\n    raise SystemExit\ndef f(x):\n    if x:\n        return 80\n    bail()",
        {"f": "int"},
    ),
    "await": ("async def a() -> int: ...\nasync def f():\n    return await a()", {"f": "int"}),
    "a similar function": (
        "def add(zed: bytes) -> None:\n    send(zed)\ndef add_more(zed):\n    send(zed)",
        {"add_more:zed": "bytes"},
    ),
}


@pytest.mark.parametrize(("source", "expected"), CASES.values(), ids=CASES)
def test_a_type_follows_from(tmp_path, source, expected):
    found = best(tmp_path, source, orders=ORDERS)
    assert {name: found.get(name) for name in expected} == expected


def test_callers_in_other_files_are_cited(tmp_path):
    caller = "import main\ndef go():\n    main.f(b'a')\n    main.f(zed=None)"
    hole = holes(tmp_path, "def f(zed):\n    print(zed)", caller=caller)["f:zed"]
    assert hole.fills[0].value == "bytes | None"
    assert (Path(hole.evidence[0].place.key.path).name, hole.evidence[0].message) == (
        "caller.py",
        "`go` passes `b'a'`, which is `bytes`",
    )


def test_rival_candidates_are_ranked_and_share_the_confidence(tmp_path):
    fills = holes(tmp_path, "def f(zed):\n    return zed / 2")["f:zed"].fills
    assert {fill.value for fill in fills} == {"int", "float"}
    assert 1 >= sum(fill.confidence for fill in fills) > fills[0].confidence >= fills[1].confidence


def test_an_installed_package_is_read_but_not_run(tmp_path):
    package = f"open({str(tmp_path / 'ran')!r}, 'w')\ndef weigh(zed: bytes) -> complex: ...\n"
    write(tmp_path, {".venv/lib/python3.12/site-packages/scales/__init__.py": package})
    found = best(tmp_path, "import scales\ndef f(zed):\n    return scales.weigh(zed)")
    assert found == {"f:zed": "bytes", "f": "complex"}
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "source",
    [
        "from missing import *\ndef f(x):\n    return len(x)",
        "from missing import Thing\ndef f():\n    return Thing()",
        "def f(x):\n    return eval(x)",
        "def f(x):\n    return getattr(x, 'a', 1)",
        "def f(a, b):\n    return a == b",
        "def f():\n    x = 1\n    def g():\n        nonlocal x\n        x = g\n    g()\n    return x",
        "def f(xs):\n    last = 0\n    for x in xs:\n        if x:\n            return last\n"
        "        last = x\n    return 0",
        "class A:\n    def f(self):\n        return 1\nclass B(A):\n    def f(self) -> str: ...",
        "import functools\n@functools.singledispatch\ndef f(x):\n    return 1",
        "import fastapi\ndef f():\n    return 1\nfastapi.FastAPI().add_api_route('/', f)",
        "from shows import show\ndef f(x: int):\n    return 1\nshow.register(f)",
        "class A:\n    def f(self):\n        return self",
        "from missing import die\ndef f(x):\n    if x:\n        return 80\n    die()",
        "import re\ndef f(m: re.Match[str]):\n    return m.group(1)",
        "def f():\n    xs = [1]\n    def g():\n        xs.append('s')\n    g()\n    return xs.pop()",
        "def f():\n    x = 1\n    def x(): ...\n    return x",
        "class B:\n    def __new__(cls):\n        return 3\ndef f():\n    return B()",
        "import os\nif os.sep:\n    def g() -> int: ...\nelse:\n    def g() -> str: ...\n"
        "def f():\n    return g()",
    ],
)
def test_what_is_in_doubt_or_read_at_run_time_is_never_safe(tmp_path, source):
    found = holes(tmp_path, source)
    assert not any(fill.safe for fill in (found.get("f") or found["A.f"]).fills)


def test_what_is_called_or_indexed_is_no_number_whatever_its_namesakes_are(tmp_path):
    source = "def a(key: int, args: int): ...\ndef b(key, args):\n    return key(args[0])"
    found = holes(tmp_path, source)
    assert "int" not in [fill.value for name in ("b:key", "b:args") for fill in found[name].fills]


def test_types_in_a_comment_or_a_stub_file_leave_no_hole(tmp_path):
    source = "def f(a):  # type: (int) -> float\n    return 1\ndef g():\n    return 1"
    assert list(holes(tmp_path, source)) == ["g"]
    write(tmp_path, {"main.pyi": "def g() -> object: ..."})
    assert not holes(tmp_path, source)


def test_what_the_language_settles_is_safe(tmp_path):
    found = holes(
        tmp_path, "def f(x):\n    print(x)\ndef g(x):\n    return f'{x}'\ndef h(x):\n    return not x"
    )
    assert [(found[name].fills[0].value, found[name].fills[0].safe) for name in "fgh"] == [
        ("None", True),
        ("str", True),
        ("bool", True),
    ]


def test_circular_imports_aliases_and_bases_come_to_an_end(tmp_path):
    other = "from main import *\nfrom main import A, Ring\nclass B(A): ...\nLoop = list[Ring] | Loop"
    source = (
        "from other import *\nclass A(B): ...\nRing = Loop\ndef f(x: Ring):\n    return f(x[0]) or A().no"
    )
    assert "f" in holes(tmp_path, source, other=other)


@pytest.mark.parametrize("seed", range(4))
def test_after_edits_in_several_files_the_types_equal_those_of_a_cold_run(tmp_path, seed):
    sources = "\n".join(
        source.replace("def f(", f"def f{n % 5}(") for n, (source, _) in enumerate(CASES.values())
    )
    caller = "import main, orders\ndef go(zed):\n    main.f1(orders.load(zed))\n    return main.f2('a')\n"
    texts = {"main.py": sources + "\n", "orders.py": textwrap.dedent(ORDERS), "caller.py": caller}
    warm, chance = opened(write(tmp_path, texts)), random.Random(seed)

    def records(analyse):
        for name, text in texts.items():
            analyse(name, text)
        analyses = [analyse(name, text) for name, text in texts.items()]
        return [hole_record(analysis, hole, "file") for analysis in analyses for hole in analysis.reported()]

    before = records(warm)
    for _ in range(6):
        name = chance.choice(list(texts))
        old = chance.choice(list(re.finditer(r"\b(?:str|int|bytes|zed|Order|f\d|load)\b", texts[name])))
        new = chance.choice(["str", "bytes", "Order", "load", "f2"])
        texts[name] = texts[name][: old.start()] + new + texts[name][old.end() :]
        records(warm)
    assert before != records(warm) == records(opened(tmp_path))


def test_a_parameter_that_is_tested_for_several_classes_gets_them_all(tmp_path):
    source = """
        def size(thing):
            if isinstance(thing, bytes):
                return 1
            if isinstance(thing, str):
                return 2
    """
    assert "bytes | str" in [fill.value for fill in holes(tmp_path, source)["size:thing"].fills]
