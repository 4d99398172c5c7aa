from pathlib import Path

import pytest

PROGRAM = {"run.py": "import shop.used\nshop.used.go()\n", "shop/__init__.py": ""}
USED = "def go(): ...\ndef spare(): ...\ndef _old(): ...\n"
CLASS = "class Cart:\n    def _old(self): ...\n"


def dead_in(surveyed, code, others=None):
    found = surveyed(PROGRAM | {"shop/used.py": code} | (others or {}))["dead_code"]
    return [subject.removeprefix("shop/used.py::") for subject in found]


def test_only_a_private_name_is_dead_and_never_a_module(surveyed):
    assert dead_in(surveyed, USED, {"shop/legacy.py": "def convert(): ...\n"}) == ["_old"]


def test_a_test_does_not_make_the_untested_modules_dead(surveyed):
    example = Path(__file__).parents[1] / "example"
    files = {path.relative_to(example).as_posix(): path.read_text() for path in example.glob("shop/*.py")}
    test = "from shop.pricing import shipping\ndef test_it():\n    assert shipping(1)\n"
    found = surveyed(files | {"tests/test_pricing.py": test})
    assert found["dead_code"] == []
    assert "dead" not in [task["kind"] for task in found["scorecard"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("user.py", "from shop.used import _old\n"),
        ("user.py", "def f(module):\n    return module._\uff4fld\n"),
        ("user.py", "def broken(:\n    _old()\n"),
        ("user.py", "from shop import used\nprint(used)\n"),
        ("user.py", "from shop import used\ngetattr(used, input())()\n"),
        ("user.py", "import importlib\nprint(importlib.import_module('shop.used'))\n"),
        ("user.py", "def name(age):\n    return '_ol' + age\n"),
        ("user.py", "def find(holder, name):\n    return getattr(holder, f'_{name}')\n"),
        ("user.py", "from shop import used\ndef run(age):\n    return eval(f'used._ol{age}()')\n"),
        ("deploy/job.yaml", "call: _old\n"),
        ("bin/tool", "#!/usr/bin/env python\nused._old()\n"),
        ("native.c", 'PyObject_CallMethod(used, "_old", NULL);\n'),
        ("docs/use.rst", ">>> used._old()\n"),
    ],
)
def test_any_way_to_name_or_reach_a_function_keeps_it(surveyed, name, text):
    assert dead_in(surveyed, USED, {name: text}) == []


def test_a_kept_report_is_no_mention(surveyed):
    reports = {"survey.md": "Remove `_old`.\n", "survey.json": '["shop/used.py::_old"]'}
    assert dead_in(surveyed, USED, reports) == ["_old"]


@pytest.mark.parametrize(
    "code",
    [
        "class _A: ...\ndef go(x: 'list[_A]'): ...\n",
        "_A = 1; print(_A)\n",
        "def _f(): ...\ndef go(name):\n    return globals()[name]\n",
        "import sys\ndef _f(): ...\ngo = sys.modules[__name__]\n",
        "class go:\n    def __init_subclass__(cls): ...\nclass _Kind(go): ...\n",
        "import orm\nclass _Row(orm.Model): ...\n",
        "def go(): ...\nclass _Row(go()): ...\n",
        "import web\napp = web.App()\n@app.cache\ndef _f(): ...\n",
        "import web\nclass _Views:\n    @web.route\n    def home(self): ...\n",
        "import web\n_done = web.worker.join()\n",
        "def _jupyter_server_extension_points(): ...\n",
        "def _f():\n    'Deprecated.'\n",
    ],
)
def test_uses_that_are_easy_to_miss(surveyed, code):
    assert dead_in(surveyed, code) == []


def test_a_private_method_is_dead_while_its_instances_stay_in_sight(surveyed):
    code = CLASS + "def go():\n    cart = Cart()\n    return cart.size\n"
    assert dead_in(surveyed, code) == ["Cart._old"]
    assert dead_in(surveyed, code, {"shop/py.typed": ""}) == []


@pytest.mark.parametrize(
    "use",
    [
        "",
        "import xml.sax\ngo = type('Handler', (Cart, xml.sax.ContentHandler), {})\n",
        "import cmd\nclass Shell(Cart, cmd.Cmd): ...\nShell().cmdloop()\n",
        "import cmd\ndef go():\n    class Shell(Cart, cmd.Cmd): ...\n",
        "def go(server):\n    cart = Cart()\n    server.register_instance(cart)\n",
        "def go():\n    return Cart()\n",
        "def base(): ...\nclass Heir(Cart, base()): ...\nHeir()\n",
        "def go(server):\n    server.carts = [Cart()]\n",
        "class Heir(Cart):\n    def join(self, server):\n        server.add(self)\nHeir().join(None)\n",
        "    def run(self, verb):\n        getattr(self, verb)()\nCart().run(input())\n",
    ],
)
def test_a_private_method_is_kept_if_others_may_have_its_class(surveyed, use):
    assert dead_in(surveyed, CLASS + use) == []


def test_a_mangled_name_is_a_mention(surveyed):
    code = "class Cart:\n    def __a(self): ...\n    def __b(self): ...\nCart()._Cart__a()\n"
    assert dead_in(surveyed, code) == ["Cart.__b"]


def test_uses_outside_the_surveyed_folder_count(surveyed):
    files = {
        "shop/used.py": USED + "def _tested(): ...\n",
        "tests/test_a.py": "from shop.used import _tested\n",
    }
    found = surveyed(PROGRAM | files, "shop")
    assert [module["path"] for module in found["modules"]] == ["shop/__init__.py", "shop/used.py"]
    assert found["dead_code"] == ["shop/used.py::_old"]
    assert found["scorecard"][0]["tests_affected"] == 1


@pytest.mark.parametrize(
    "sign",
    [
        {"shop/py.typed": ""},
        {"shop/__init__.py": "__author__ = 'x'\n"},
        {"pyproject.toml": "[project]\nclassifiers = ['Intended Audience :: Developers']\n"},
        {"docs/api.rst": ".. automodule:: shop.used\n"},
        {"shop/__init__.py": "from . import used\n__all__ = []\n__all__ += ['used']\n"},
    ],
)
def test_a_librarys_public_names_are_api(surveyed, sign):
    assert surveyed(PROGRAM | {"shop/used.py": USED} | sign)["public_api"]["shop/used.py"] == ["go", "spare"]


def test_a_typed_program_with_a_stated_api_is_no_library(surveyed):
    files = {
        "shop/py.typed": "",
        "shop/__init__.py": "__all__ = []\n",
        "shop/used.py": USED,
        "pyproject.toml": "[project.scripts]\nshop = 'shop.used:go'\n",
    }
    assert surveyed(files)["public_api"] == {}
