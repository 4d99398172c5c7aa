import pytest

PROGRAM = {"run.py": "import shop.used\nshop.used.go()\n", "shop/__init__.py": ""}
USED = "def go(): ...\ndef spare(): ...\ndef _private(): ...\n"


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
    assert surveyed(PROGRAM | {"shop/used.py": USED} | sign)["dead_code"] == ["shop/used.py::_private"]


def test_a_typed_program_with_a_stated_api_is_no_library(surveyed):
    files = {
        "shop/py.typed": "",
        "shop/__init__.py": "__all__ = []\n",
        "shop/used.py": USED,
        "pyproject.toml": "[project.scripts]\nshop = 'shop.used:go'\n",
    }
    assert surveyed(files)["dead_code"] == ["shop/used.py::spare", "shop/used.py::_private"]


@pytest.mark.parametrize(
    "user",
    [
        "from shop.used import *\nspare()\n",
        "from shop import used as u\ndef f(a=u.spare): ...\nf()\n",
        "def f():\n    import shop.used as u\n    return u.spare\nf()\n",
        "from shop import used\nprint(used)\n",
        "from shop import used\ngetattr(used, input())()\n",
        "print('shop.used:spare')\n",
        "exec('spare(1)')\n",
        "def broken(:\n    spare()\n",
    ],
)
def test_any_way_to_name_a_function_keeps_it(surveyed, user):
    dead = surveyed(PROGRAM | {"shop/used.py": USED, "user.py": user})["dead_code"]
    assert dead == ["shop/used.py::_private"]


@pytest.mark.parametrize(
    "code",
    [
        "class _A: ...\ndef go[T: _A](x: T): ...\n",
        "class _A: ...\ndef go(x: 'list[_A]'): ...\n",
        "def _f(): ...\ndef go(xs):\n    return [_f for _f in xs], _f()\n",
        "try:\n    class go:\n        def _get(self): ...\n        n = property(_get)\nfinally: pass\n",
        "class go:\n    def __init_subclass__(cls): ...\nclass _Kind(go): ...\n",
        "import orm\nclass Row(orm.Model):\n    class Meta: ...\n    def clean(self): ...\n",
        "import cmd\nclass Mixin:\n    def do_it(self): ...\nclass go(Mixin, cmd.Cmd): ...\n",
        "class go(dict):\n    def popitem(self): ...\n",
        "class P:\n    @property\n    def x(self): ...\ndef go(p):\n    match p:\n        case P(x=1): ...\n",
        "import forms\nclass Age:\n    def coerce(self): ...\ngo = forms.Form([Age()])\n",
        "class A:\n    def coerce(self): ...\nclass B:\n    def coerce(self): ...\ngo = A, B\n",
        "def go(): ...\n_handle = go()\n",
    ],
)
def test_uses_that_are_easy_to_miss(surveyed, code):
    assert surveyed(PROGRAM | {"shop/used.py": code})["dead_code"] == []


def test_a_function_named_like_its_module_is_found_behind_the_package(surveyed):
    files = {"shop/__init__.py": "from .go import go\n__all__ = []\n", "shop/go.py": "def go(): ...\n"}
    assert surveyed(files | {"run.py": "from shop import go\ngo()\n"})["dead_code"] == []


def test_a_local_name_or_a_docstring_is_no_use(surveyed):
    code = 'def go(spare):\n    """Like spare()."""\n    return spare.spare\ndef spare(): ...\n'
    assert surveyed(PROGRAM | {"shop/used.py": code})["dead_code"] == ["shop/used.py::spare"]


def test_a_module_that_a_string_names_keeps_its_settings(surveyed):
    files = {
        "run.py": "print('shop.live')\n",
        "shop/live.py": "from .base import *\n",
        "shop/base.py": "A = 1\n",
    }
    assert surveyed(PROGRAM | files)["dead_code"] == []


def test_uses_outside_the_surveyed_folder_count(surveyed):
    files = PROGRAM | {"shop/used.py": USED, "tests/test_a.py": "from shop.used import spare\n"}
    found = surveyed(files, "shop")
    assert [one["path"] for one in found["modules"]] == ["shop/__init__.py", "shop/used.py"]
    assert found["dead_code"] == ["shop/used.py::_private"]
    assert found["scorecard"][0]["tests_affected"] == 1


def test_with_no_sign_of_an_entry_the_top_modules_are_one(surveyed):
    files = {"top.py": "from used import go\ndef serve():\n    go()\n", "used.py": USED}
    assert surveyed(files)["dead_code"] == ["used.py::spare", "used.py::_private"]


def test_a_top_module_with_a_main_is_entered_there_alone(surveyed):
    code = "def main():\n    go()\ndef go(): ...\ndef spare(): ...\n"
    assert surveyed({"tool.py": code})["dead_code"] == ["tool.py::spare"]


def test_a_module_with_no_link_is_dead_only_where_most_are_linked(surveyed):
    files = {"top.py": "import used\ndef serve(): used.go()\n", "used.py": "def go(): ...\n"}
    assert surveyed(files | {"old.py": "def x(): ...\n"})["dead_code"] == ["old.py"]
    assert surveyed({"more.py": "def y(): ...\n"})["dead_code"] == []


def test_a_class_that_is_an_entry_point_keeps_its_public_methods(surveyed):
    files = {
        "pyproject.toml": '[project.entry-points."host.plugins"]\nours = "plug:Plug"\n',
        "plug.py": "class Base:\n    def stop(self): ...\n"
        "class Plug(Base):\n    def go(self): ...\n    def _old(self): ...\n",
    }
    assert surveyed(files)["dead_code"] == ["plug.py::Plug._old"]
