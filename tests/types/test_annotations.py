"""Annotations are written as the file would write them, and the code still runs afterwards."""

import subprocess
import sys

import pytest

from support import run, take_fills, write

TYPES = ["missing-parameter-type", "missing-return-type"]
FIX = ("fix", "--unsafe", "--select", ",".join(TYPES))
MODEL = "class Order:\n    pass\n\n\ndef load() -> Order:\n    return Order()\n"
RELAY = "\n\ndef newest():\n    return load()\n"


def fixed(root, files, name="shop/use.py"):
    write(root, {"shop/__init__.py": "", "shop/model.py": MODEL, **files})
    assert run(root, *FIX).returncode == 0
    for path in (root / "shop").glob("*.py"):
        subprocess.run([sys.executable, "-c", f"import shop.{path.stem}"], cwd=root, check=True)
    return (root / name).read_text()


@pytest.mark.parametrize(
    ("head", "spelled"),
    [
        ("", "list[str] | None"),
        (
            "from typing import List, Optional\ndef g(a: Optional[List[int]]) -> None: ...\n",
            "Optional[List[str]]",
        ),
        ("import typing as t\ndef g(a: t.Optional[t.List[int]]) -> None: ...\n", "t.Optional[t.List[str]]"),
    ],
)
def test_the_files_own_spelling_is_followed(head, spelled):
    body = "\n    if text:\n        return text.split()\n"
    filled = take_fills(f"{head}def f(text: str):{body}", select=TYPES)
    assert filled == f"{head}def f(text: str) -> {spelled}:{body}"


def test_a_name_joins_an_import_that_runs_anyway(tmp_path):
    text = fixed(tmp_path, {"shop/use.py": "from .model import load\n" + RELAY})
    assert text == "from .model import Order, load\n" + RELAY.replace("():", "() -> Order:")


def test_an_import_that_could_close_a_cycle_is_for_type_checkers_only(tmp_path):
    model = "from shop import use\n\n\nclass Order:\n    pass\n\n\ndef go() -> None:\n    use.show(Order())\n"
    use = '"""Show things."""\n\n\ndef show(order):\n    print(order)\n'
    assert fixed(tmp_path, {"shop/model.py": model, "shop/use.py": use}) == (
        '"""Show things."""\n\nfrom typing import TYPE_CHECKING\n\nif TYPE_CHECKING:\n'
        '    from shop.model import Order\n\n\ndef show(order: "Order") -> None:\n    print(order)\n'
    )


def test_a_block_for_type_checkers_is_extended(tmp_path):
    head = "from __future__ import annotations\n\nimport typing as t\n\nfrom .relay import load\n\n"
    block = "if t.TYPE_CHECKING:\n    from os import PathLike\n"
    relay = "from . import model\n\n\ndef load() -> model.Order: ...\n"
    rest = "\n\ndef save(path: PathLike) -> None: ...\n" + RELAY
    text = fixed(tmp_path, {"shop/relay.py": relay, "shop/use.py": head + block + rest})
    assert text == f"{head}{block}    from .model import Order\n" + rest.replace("():", "() -> Order:")


GET = "\n\ndef get():\n    return {}\n"
HAZARDS = {
    "a module that is half loaded": (
        {"shop/model.py": "from . import use\n" + MODEL},
        "from . import model\n" + GET.format("model.Order()"),
        '"model.Order"',
    ),
    "a class that is not always defined": (
        {"shop/model.py": "import os\nif not os.sep:\n    class Order: ...\ndef load() -> 'Order': ...\n"},
        "from .model import load\n" + GET.format("load()"),
        '"Order"',
    ),
    "a name that a star import may bind": (
        {},
        "from .model import load\ntry:\n    from missing import *\nexcept ImportError:\n    pass\n"
        + GET.format("load()"),
        '"Order"',
    ),
    "a deleted name": ({}, "from .model import Order, load\ndel Order\n" + GET.format("load()"), '"Order"'),
    "a builtin that is generic only in its stub": ({}, GET.format("map(int, ['1'])"), '"map[int]"'),
    "an old Python, by Poetry": (
        {"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.8"\n'},
        GET.format("'a b'.split()"),
        '"list[str]"',
    ),
    "an old Python, by pyenv": (
        {".python-version": "3.9.18\n"},
        GET.format("'a' if id(0) else None"),
        "Optional[str]",
    ),
    "an old Python, by setuptools": (
        {"setup.cfg": "[options]\npython_requires = >=3.9\n"},
        GET.format("'a' if id(0) else None"),
        "Optional[str]",
    ),
}


@pytest.mark.parametrize(("files", "source", "written"), HAZARDS.values(), ids=HAZARDS)
def test_the_module_still_loads_despite(tmp_path, files, source, written):
    assert f"def get() -> {written}:" in fixed(tmp_path, {**files, "shop/use.py": source})


def test_a_name_from_a_star_import_is_not_replaced(tmp_path):
    use = "from .mine import *\nfrom .model import load\n" + RELAY
    assert fixed(tmp_path, {"shop/mine.py": "class Order: ...\n", "shop/use.py": use}) == use


def test_names_that_exist_only_in_stubs_are_never_written(tmp_path):
    use = (
        "import csv, hashlib, os, subprocess, threading\n\n"
        "def a(zed):\n    os.remove(zed)\n\n"
        "def b():\n    return hashlib.sha256(), csv.reader([]), os.environ, {}.keys()\n\n"
        "def c(flag: bool):\n    return threading.RLock() if flag else None\n\n"
        "def d():\n    return subprocess.Popen(['true'], text=True)\n"
    )
    write(tmp_path, {"use.py": take_fills(use, select=TYPES)})
    hints = "import typing, use; [typing.get_type_hints(getattr(use, name)) for name in 'abd']"
    subprocess.run([sys.executable, "-c", hints], cwd=tmp_path, check=True)
    assert "def d() -> " in (tmp_path / "use.py").read_text()


def test_fixing_goes_on_across_files_until_nothing_more_follows(tmp_path):
    files = {
        f"shop/step{n}.py": f"from .step{n + 1} import f{n + 1}\n\n\ndef f{n}():\n    return f{n + 1}()\n"
        for n in range(3)
    }
    files["shop/step3.py"] = "def f3():\n    return b''\n"
    write(tmp_path, {"shop/__init__.py": "", **files})
    assert run(tmp_path, *FIX, "--diff").stdout.count("-> bytes") == 4
    assert (tmp_path / "shop/step0.py").read_text() == files["shop/step0.py"]
    assert "def f0() -> bytes:" in fixed(tmp_path, files, "shop/step0.py")
    assert "Filled 0 holes" in run(tmp_path, *FIX).stdout
