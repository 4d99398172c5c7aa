import os
import subprocess
import sys

import pytest

from liftls.survey.measuring import measure
from liftls.survey.reading import reader
from liftls.syntax.facts import Key
from liftls.workspace.project.projects import Projects
from support import write

BRANCHES = "def sign(x):\n    if x < 0:\n        return -1\n    return 1\n\ndef half(x):\n    return x / 2\n"


def imports(found):
    return {module["path"]: module["imports"] for module in found["modules"] if module["imports"]}


def test_imports_find_a_package_whatever_its_name_and_place(surveyed):
    files = {
        "lib/requests/__init__.py": "",
        "lib/requests/redis.py": "import redis, json\n",
        "lib/requests/json.py": "import redis\nfrom .inner.deep import x\nfrom .missing import y\n",
        "lib/requests/inner/deep.py": "from requests import redis\n",
        "tests/test_a.py": "import requests.json\n",
    }
    assert imports(surveyed(files)) == {
        "lib/requests/json.py": ["lib/requests/inner/deep.py"],
        "lib/requests/inner/deep.py": ["lib/requests/redis.py"],
        "tests/test_a.py": ["lib/requests/json.py"],
    }


@pytest.mark.parametrize(
    ("back", "key"),
    [
        ("try:\n    import a\nexcept ImportError:\n    pass\n", "cycles"),
        ("class K:\n    import a\n", "cycles"),
        ("if t.TYPE_CHECKING:\n    pass\nelse:\n    import a\n", "cycles"),
        ("if not TYPE_CHECKING:\n    pass\nelse:\n    import a\n", "type_checking_cycles"),
        ("class K:\n    def f(self):\n        import a\n", "function_level_cycles"),
        ("def f():\n    importlib.import_module('a')\n", "function_level_cycles"),
        ("if __name__ == '__main__':\n    import a\n", None),
    ],
)
def test_the_kind_of_a_cycle(surveyed, back, key):
    found = surveyed({"a.py": "import b\n", "b.py": back})
    assert {name: cycles for name, cycles in found.items() if name.endswith("cycles") and cycles} == (
        {key: [["a.py", "b.py"]]} if key else {}
    )


def test_classes_derive_across_packages_that_have_the_names_of_libraries(tmp_path):
    files = {
        "werkzeug/__init__.py": "from .base import Left, Right\n",
        "werkzeug/base.py": (
            "class Root(dict): ...\nclass Left(Root): ...\nclass Right(Root):\n    def run(self): ...\n"
        ),
        "flask/__init__.py": "import werkzeug\nclass App(werkzeug.Left, werkzeug.Right): ...\n",
        "flask/use.py": "from werkzeug import Right\ndef start():\n    Right().run()\n",
    }
    inventory = measure(write(tmp_path, files), Projects([tmp_path], {})).inventory
    base = str(tmp_path / "werkzeug/base.py")
    assert inventory.ancestors[Key(str(tmp_path / "flask/__init__.py"), "App")] == (
        *(Key(base, name) for name in ("Left", "Right", "Root")),
        "builtins.dict",
    )
    assert [found.source.name for found in inventory.referrers[Key(base, "Right.run")]] == ["start"]


def test_packages_that_import_a_name_from_each_other_are_still_surveyed(surveyed):
    found = surveyed(
        {"flask/__init__.py": "from click import a\n", "click/__init__.py": "from flask import a\na.b\n"}
    )
    assert (found["cycles"], found["errors"]) == ([["click/__init__.py", "flask/__init__.py"]], [])


def test_a_package_named_like_a_standard_one_imports_itself(surveyed):
    files = {"code/__init__.py": "", "code/a.py": "import code.b\n", "code/b.py": "", "c.py": "import code\n"}
    assert imports(surveyed(files)) == {"code/a.py": ["code/b.py"]}


def test_a_module_called_tests_is_no_test_if_the_package_imports_it(surveyed):
    found = surveyed({"p/__init__.py": "from . import tests\n", "p/tests.py": "", "q/tests.py": ""})
    assert [module["path"] for module in found["modules"] if module["is_test"]] == ["q/tests.py"]


def test_a_flat_folder_is_split_along_its_imports(surveyed):
    files = {f"p/{side}{n}.py": f"from . import {side}\n" for side in ("cart", "mail") for n in range(8)}
    found = surveyed(files | {"p/__init__.py": "", "p/cart.py": "", "p/mail.py": "x = 1\n" * 501})
    assert (found["flat_folders"], found["large_files"]) == (["p"], ["p/mail.py"])
    moves, before, after = found["regrouping"].values()
    assert moves == {path: path[:6] for path in [*files, "p/cart.py", "p/mail.py"]}
    assert (before["largest"], before["modularity"], after["largest"], after["modularity"]) == (18, 0, 9, 0.5)


def test_a_stray_moves_to_the_only_folder_that_uses_it(surveyed):
    files = {f"{package}/__init__.py": "" for package in ("web", "db")} | {
        "web/base.py": "",
        "db/rows.py": "",
    }
    files |= {
        "db/html.py": "import web.base\n",
        "web/a.py": "import db.html\n",
        "web/b.py": "import db.html\n",
    }
    assert surveyed(files)["regrouping"]["moves"] == {"db/html.py": "web"}


def test_one_subject_in_the_names_of_several_modules_is_scattered(surveyed):
    def module(name, body):
        return f"def {name}(it):\n    return {body}\n"

    files = {f"v{n}.py": module(f"validate_{field}", "it") for n, field in enumerate(("zip", "age", "iban"))}
    files |= {f"s{n}.py": module(f"shipping_{letter}", "it.zone, it.grams") for n, letter in enumerate("abc")}
    files |= {f"w{n}.py": module(f"window_{field}", f"it.{field}") for n, field in enumerate(("x", "y", "z"))}
    assert [row["concern"] for row in surveyed(files)["scattered"]] == ["shipping", "validate"]


def test_without_data_coverage_is_estimated_from_references(surveyed):
    found = surveyed({"m.py": BRANCHES + "__all__ = ['sign']\n", "test_m.py": "import m\nm.half(1)\n"})[
        "coverage"
    ]
    assert (found["source"], found["share"]) == ("references", 0.25)
    assert [gap["subject"] for gap in found["gaps"]] == ["m.py::sign"]


def test_coverage_data_is_read_until_the_file_changes(surveyed, tmp_path):
    files = {
        "m.py": BRANCHES,
        "never.py": "def f():\n    return 1\n",
        "test_m.py": "import m\nm.sign(1), m.half(1)\n",
    }
    subprocess.run(
        [sys.executable, "-m", "coverage", "run", "test_m.py"], cwd=write(tmp_path, files), check=True
    )
    found = surveyed({})["coverage"]
    assert (found["source"], found["share"], found["stale"]) == ("coverage", 0.6, [])
    assert [gap["subject"] for gap in found["gaps"]] == ["never.py::f", "m.py::sign"]
    assert surveyed({}, texts={str(tmp_path / "m.py"): BRANCHES + "\n"})["coverage"]["stale"] == ["m.py"]
    os.utime(tmp_path / ".coverage", (0, 0))
    assert surveyed({})["coverage"]["stale"] == ["m.py", "never.py"]


def test_a_trace_counts_the_functions_that_it_called(surveyed, tmp_path):
    test = "import m\ndef test_it():\n    assert m.half(2)\n"
    write(tmp_path, {"m.py": BRANCHES, "test_m.py": test})
    command = [sys.executable, "-m", "liftls", "trace", "--python", sys.executable, "--", "pytest", "-q"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    found = surveyed({})["coverage"]
    assert (found["source"], found["share"], found["stale"]) == ("traces", 0.25, [])
    assert surveyed({"m.py": BRANCHES.replace("/ 2", "/ 3")})["coverage"]["stale"] == ["m.py"]


def test_a_file_with_a_skipped_function_is_the_same_if_another_has_loaded_it_first(surveyed, monkeypatch):
    files = {"a.py": "import b\nb.g()\n", "b.py": "def f():\n    (a): int = 1\ndef g():\n    return f\n"}
    expected = surveyed(files)
    # A worker is not told in advance of the files that it takes over from another.
    work = reader.FileReader._work
    monkeypatch.setattr(
        reader.FileReader, "_work", lambda self, task: work(self, [] if type(task) is list else task)
    )
    assert surveyed({}) == expected
    assert [part["path"] for part in expected["errors"]] == ["b.py"]


def test_progress_is_told_and_may_cancel(surveyed):
    told = []

    def progress(done, total):
        told.append((done, total))
        if done == 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        surveyed({"a.py": "", "b.py": "", "c.py": ""}, progress=progress)
    assert told == [(1, 3), (2, 3)]
