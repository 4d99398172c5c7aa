"""What `fix` takes in bulk, and what it leaves to be chosen."""

import pytest

from support import ask, run, take_fills, write

SHARE = "def share(parts: int) -> float:\n    return 1 / parts\n"
TOKEN = 'import random\n\n\ndef make_token():\n    return "".join(random.choice("ab") for _ in range(8))\n'
SHOP = {"shop/__init__.py": "", "shop/secrets.py": ""}
MAIN = 'if __name__ == "__main__": ...\n'
MANAGERS = """\
import contextlib, functools, threading

@contextlib.contextmanager
def quietly():
    try:
        yield
    except ValueError:
        pass

@contextlib.contextmanager
def loudly():
    try:
        yield
    except ValueError as error:
        raise OSError from error

@contextlib.contextmanager
def nested():
    with contextlib.suppress(ValueError):
        yield

class Quiet:
    def __enter__(self): ...
    def __exit__(self, kind, *rest):
        return kind is ValueError

class Quieter(Quiet):
    def __exit__(self, *rest):
        return super().__exit__(*rest)

class Ignore(contextlib.suppress): ...

@contextlib.contextmanager
def wrapped():
    with quietly():
        yield

def made():
    manager = contextlib.suppress(ValueError)
    return manager

ignoring = functools.partial(contextlib.suppress, ValueError)
hushed = functools.partial(quietly)

class Loud:
    def __enter__(self): ...
    def __exit__(self, *rest):
        return False
"""


@pytest.mark.parametrize(
    ("flags", "is_guarded"),
    [([], False), (["--select", "completeness"], False), (["--select", "missing-precondition"], True)],
)
def test_a_guard_is_taken_only_if_its_rule_is_selected_by_its_code(tmp_path, flags, is_guarded):
    write(tmp_path, {"app.py": SHARE})
    assert ("fix --unsafe" in run(tmp_path, "check", *flags).stdout) == is_guarded
    run(tmp_path, "fix", "--unsafe", *flags)
    assert ("raise ValueError" in (tmp_path / "app.py").read_text()) == is_guarded


def test_a_guard_lets_an_array_stand_in_for_a_list():
    source = "import numpy\ndef top(xs: list[float]):\n    return max(xs)\nbest = top(numpy.ones(3))\n"
    filled, names = take_fills(source, select=["missing-precondition"]), {}
    exec(filled, names)
    assert "raise ValueError" in filled and names["best"] == 1


def test_no_guard_takes_formatting_for_division():
    source = "def show(t: str, x: int):\n    return t % x\n"
    assert take_fills(source, select=["missing-precondition"]) == source


@pytest.mark.parametrize("param", ["parts", "parts: float"])
def test_no_guard_compares_what_may_be_an_array_from_another_file(tmp_path, param):
    files = {
        "app.py": f"def share({param}):\n    return 1 / parts\n",
        "main.py": "import numpy\nimport app\n",
    }
    (hole,) = ask(write(tmp_path, files), "check", "--select", "missing-precondition")["holes"]
    assert [fill["raises"] for fill in hole["fills"]] == [False]


@pytest.mark.parametrize(
    ("files", "is_filled"),
    [
        ({"app.py": TOKEN}, True),
        ({"app.py": TOKEN, "secrets.py": ""}, False),
        ({"shop/app.py": TOKEN, "shop/__init__.py": "", "secrets/__init__.py": ""}, False),
        ({"shop/app.py": TOKEN, "shop/__init__.py": "", "shop/secrets.py": ""}, True),
        (
            {
                "shop/app.py": TOKEN + 'if __name__ == "__main__": ...\n',
                "shop/__init__.py": "",
                "shop/secrets.py": "",
            },
            False,
        ),
        ({"app.py": TOKEN, "secrets/key.txt": ""}, True),
        ({"src/app.py": TOKEN, "scripts/secrets.py": "", "scripts/run.py": "import app\n"}, False),
        ({"shop/app.py": TOKEN, **SHOP, "shop/main.py": "import app\n" + MAIN}, False),
        ({"shop/app.py": TOKEN, **SHOP, "shop/main.py": "from . import app\n" + MAIN}, True),
        ({"app.py": "from keys import *\n" + TOKEN, "keys.py": "secrets = {}\n"}, False),
        ({"app.py": "from keys import *\n" + TOKEN, "keys.py": "import secrets\n"}, True),
    ],
)
def test_no_fill_imports_a_library_that_the_project_shadows(tmp_path, files, is_filled):
    (hole,) = ask(write(tmp_path, files), "check", "--select", "insecure-random")["holes"]
    assert bool(hole["fills"]) == is_filled


@pytest.mark.parametrize(
    ("manager", "result", "is_safe"),
    [
        ("quietly()", "int | None", False),
        ("nested()", "int | None", False),
        ("Quiet()", "int | None", False),
        ("contextlib.suppress(ValueError)", "int | None", False),
        ("Quieter()", "int | None", False),
        ("Ignore(ValueError)", "int | None", False),
        ("wrapped()", "int | None", False),
        ("made()", "int | None", False),
        ("quietly() if text else loudly()", "int | None", False),
        ("contextlib.ExitStack() as stack, stack.enter_context(quietly())", "int | None", False),
        ("ignoring()", "int | None", False),
        ("hushed()", "int | None", False),
        ("functools.partial(unknown)()", "int", False),
        ("loudly()", "int", True),
        ("Loud()", "int", True),
        ("threading.Lock()", "int", True),
        ("open(text)", "int", True),
        ("contextlib.ExitStack()", "int", False),
        ("unknown", "int", False),
    ],
)
def test_a_result_has_none_where_a_context_manager_swallows_exceptions(tmp_path, manager, result, is_safe):
    app = "import contextlib, threading\nfrom managers import *\n"
    app += f"def number(text: str, unknown):\n    with {manager}:\n        return int(text)\n"
    write(tmp_path, {"managers.py": MANAGERS, "app.py": app})
    (hole,) = ask(tmp_path, "check", "app.py", "--select", "missing-return-type")["holes"]
    assert (hole["fills"][0]["value"], hole["fills"][0]["safe"]) == (result, is_safe)


@pytest.mark.parametrize(("manager", "result"), [("quietly", "int | None"), ("loudly", "int")])
def test_a_result_has_none_where_a_decorator_swallows_exceptions(manager, result):
    source = MANAGERS + f"@{manager}()\ndef number(text: str):\n    return int(text)\n"
    assert f"def number(text: str) -> {result}:" in take_fills(source, select=["missing-return-type"])


@pytest.mark.parametrize("name", ["DB_PASSWORD", "__db_password__"])
def test_a_later_import_does_not_serve_a_fill_above_it(name, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "from the environment")
    names = {}
    exec(take_fills(f'{name} = "vK3!x9-plum"\nimport os\n', select=["hardcoded-secret"]), names)
    assert names[name] == ("from the environment" if name.isupper() else "vK3!x9-plum")


@pytest.mark.parametrize(("oldest", "is_safe"), [("2.7", False), ("3.6", True)])
def test_no_annotation_is_safe_for_python_2(tmp_path, oldest, is_safe):
    files = {
        "setup.cfg": f"[options]\npython_requires = >={oldest}\n",
        "app.py": "def one():\n    return 1\n",
    }
    (hole,) = ask(write(tmp_path, files), "check")["holes"]
    assert hole["fills"][0]["safe"] == bool(hole["bulk"]) == is_safe
