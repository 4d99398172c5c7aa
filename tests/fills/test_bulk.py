"""What `fix` takes in bulk, and what it leaves to be chosen."""

import pytest

from support import ask, run, take_fills, write

SHARE = "def share(parts: int) -> float:\n    return 1 / parts\n"
TOKEN = 'import random\n\n\ndef make_token():\n    return "".join(random.choice("ab") for _ in range(8))\n'
MANAGERS = """\
import contextlib, threading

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


def test_no_guard_compares_what_may_be_an_array_from_another_file(tmp_path):
    files = {"app.py": "def share(parts):\n    return 1 / parts\n", "main.py": "import numpy\nimport app\n"}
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
        ("loudly()", "int", True),
        ("Loud()", "int", True),
        ("threading.Lock()", "int", True),
        ("open(text)", "int", True),
        ("contextlib.ExitStack()", "int", False),
        ("unknown", "int", False),
    ],
)
def test_a_result_has_none_where_a_context_manager_swallows_exceptions(tmp_path, manager, result, is_safe):
    app = "import contextlib, threading\nfrom managers import quietly, loudly, nested, Quiet, Loud\n"
    app += f"def number(text: str, unknown):\n    with {manager}:\n        return int(text)\n"
    write(tmp_path, {"managers.py": MANAGERS, "app.py": app})
    (hole,) = ask(tmp_path, "check", "app.py", "--select", "missing-return-type")["holes"]
    assert (hole["fills"][0]["value"], hole["fills"][0]["safe"]) == (result, is_safe)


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
    assert hole["fills"][0]["safe"] == is_safe
