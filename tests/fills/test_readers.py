"""Programs that read their own docstrings and annotations behave the same after `fix --unsafe`."""

import subprocess
import sys

import pytest

from liftls.semantic.index.identifiers import identifiers_in
from support import ask, run, take_fills, write

POUR = '''\
def pour(litres):
    """Take water from the tank."""
    if litres < 0:
        raise ValueError(litres)
'''
POUR_METHOD = "".join(f"    {line}\n" for line in POUR.replace("(litres):", "(self, litres):").splitlines())
ITEM = "class Item:\n    pass\n\n\ndef item():\n    return Item()\n"
HINTS = "import typing\n\n\ndef show(function):\n    print(typing.get_type_hints(function))\n"
API = "import fastapi\nfrom fastapi.testclient import TestClient\n\napp = fastapi.FastAPI()\n"

DOCSTRINGS = {
    "printed": {"main.py": POUR + "print(pour.__doc__)\n"},
    "named like an attribute of a library": {
        "tank.py": POUR.replace("pour", "modules"),
        "main.py": "import tank\nprint(tank.modules.__doc__)\n",
    },
    "printed in an f-string": {"main.py": POUR + "print(f'usage: {pour.__doc__}')\n"},
    "printed by another file": {"tank.py": POUR, "main.py": "import tank\nprint(tank.pour.__doc__)\n"},
    "imported under another name": {
        "tank.py": POUR,
        "main.py": "from inspect import getdoc\nfrom tank import pour as run\nprint(getdoc(run))\n",
    },
    "in a table": {
        "tank.py": POUR + "COMMANDS = [pour]\n",
        "main.py": "from tank import COMMANDS\nfor command in COMMANDS:\n    print(command.__doc__)\n",
    },
    "among the globals": {"main.py": POUR + "print(globals()['po' + 'ur'].__doc__)\n"},
    "in a module that is looked through": {
        "tank.py": POUR,
        "usage.py": "def show(module):\n    print(getattr(module, dir(module)[-1]).__doc__)\n",
        "main.py": "import tank, usage\nusage.show(tank)\n",
    },
    "by a computed name": {
        "main.py": f"class Tank:\n{POUR_METHOD}    def help(self, name):\n"
        "        print(getattr(self, name).__doc__)\nTank().help('pour')\n"
    },
    "by the base class of a shell": {
        "base.py": "import cmd\nclass Base(cmd.Cmd):\n    pass\n",
        "main.py": f"from base import Base\nclass Tank(Base):\n{POUR_METHOD.replace('pour', 'do_pour')}"
        "Tank().onecmd('help pour')\n",
    },
    "by a literal name in another file": {
        "tank.py": f"class Tank:\n{POUR_METHOD}def make():\n    return Tank()\n",
        "main.py": "from tank import make\nprint(getattr({'a': make()}['a'], 'pour').__doc__)\n",
    },
    "by click": {
        "main.py": "import click\n@click.command()\n@click.argument('litres')\n" + POUR + "pour(['--help'])\n"
    },
    "by a decorator that is named like an inert one": {
        "main.py": "def cache(function):\n    print(function.__doc__)\n@cache\n" + POUR
    },
    "as part of its source": {"main.py": POUR + "import inspect\nprint(inspect.getsource(pour))\n"},
    "stripped": {"main.py": POUR + "print(pour.__doc__.strip())\n"},
    "in a format string": {"main.py": POUR + "print('{0.__doc__}'.format(pour))\n"},
    "mapped over a list": {"main.py": POUR + "import inspect\nprint(*map(inspect.getdoc, [pour]))\n"},
    "of a property": {
        "main.py": 'class Tank:\n    @property\n    def level(self):\n        """Litres."""\n'
        "        if self is None:\n            raise ValueError(self)\n"
        "print(Tank.level.__doc__, Tank.level.fget.__annotations__)\n"
    },
    "by help": {"tank.py": POUR, "main.py": "import tank\nhelp(tank)\n"},
    "among the globals of an importer": {
        "tank.py": POUR,
        "main.py": "from tank import *\nprint(globals()['po' + 'ur'].__doc__)\n",
    },
    "by a loader of plugins": {
        "tank.py": POUR,
        "main.py": "import importlib\n"
        "print(vars(importlib.import_module('ta' + 'nk'))['po' + 'ur'].__doc__)\n",
    },
    "of a mixin of a shell": {
        "tank.py": f"class Tank:\n{POUR_METHOD.replace('pour', 'do_pour')}",
        "main.py": "import cmd, tank\nclass Shell(tank.Tank, cmd.Cmd): ...\nShell().onecmd('help pour')\n",
    },
    "by a metaclass": {
        "main.py": "class Meta(type):\n    def __init__(cls, name, bases, body):\n"
        f"        print(body['po' + 'ur'].__doc__)\nclass Tank(metaclass=Meta):\n{POUR_METHOD}"
    },
    "of an object that hands itself over": {
        "usage.py": "def show(thing):\n    print(getattr(thing, dir(thing)[-1]).__doc__)\n",
        "main.py": f"import usage\nclass Tank:\n{POUR_METHOD}    def help(self):\n        usage.show(self)\n"
        "Tank().help()\n",
    },
    "by Flask's command line": {
        "main.py": "import flask\napp = flask.Flask('tank')\n@app.cli.command('pour')\n"
        + POUR
        + "print(app.test_cli_runner().invoke(args=['pour', '--help']).output)\n"
    },
    "by PLY": {
        "main.py": "import ply.lex\ntokens = ('NUMBER',)\n"
        'def t_NUMBER(t):\n    r"\\d+"\n'
        "    if len(t.value) > 9:\n        raise OverflowError(t)\n    return t\n"
        "def t_error(t):\n    pass\n"
        "lexer = ply.lex.lex()\nlexer.input('12')\nprint(lexer.token().value)\n"
    },
}
ANNOTATIONS = {
    "a route in another file": {
        "impl.py": ITEM,
        "main.py": API
        + "import impl\napp.add_api_route('/', impl.item)\nprint(TestClient(app).get('/').text)\n",
    },
    "routes by computed names, a table and a dependency": {
        "impl.py": ITEM + "def echo(n=1):\n    return [n]\nROUTES = {'/echo': echo}\n",
        "paging.py": "class Pager:\n    def __init__(self, limit=10):\n        self.limit = limit\n",
        "main.py": API + "import impl\nfrom paging import Pager\n"
        "app.add_api_route('/', getattr(impl, 'it' + 'em'))\n"
        "for path, handler in impl.ROUTES.items():\n    app.add_api_route(path, handler)\n"
        "@app.get('/page')\ndef page(pager: Pager = fastapi.Depends()):\n    return pager.limit\n"
        "print([TestClient(app).get(url).text for url in ('/', '/echo?n=x', '/page?limit=x')])\n",
    },
    "a route that a package renames": {
        "shop/impl.py": ITEM,
        "shop/__init__.py": "from .impl import item as get_item\n",
        "main.py": API + "import shop\napp.get('/')(shop.get_item)\nprint(len(app.routes))\n",
    },
    "a route of a global instance": {
        "impl.py": "class Item: ...\n"
        "class Views:\n    def item(self):\n        return Item()\nviews = Views()\n",
        "main.py": API + "from impl import views\napp.get('/')(getattr(views, 'it' + 'em'))\nprint(1)\n",
    },
    "the annotations of a signature": {
        "impl.py": "def scale(n=1):\n    return n * 2\n",
        "main.py": "import inspect, impl\ndef show(function):\n"
        "    print([p.annotation for p in inspect.signature(function).parameters.values()])\n"
        "show(impl.scale)\n",
    },
    "the annotations of an argument specification": {
        "main.py": ITEM + "import inspect\nprint(inspect.getfullargspec(item).annotations)\n"
    },
    "a bound method": {
        "hints.py": HINTS,
        "main.py": "from hints import show\nclass Tank:\n    def level(self):\n        return 1\n"
        "show(Tank().level)\n",
    },
    "a closure": {
        "hints.py": HINTS,
        "main.py": "from hints import show\ndef make():\n    def level():\n        return 1\n"
        "    return level\nshow(make())\n",
    },
    "a decorator of the class": {
        "hints.py": HINTS + "def checked(cls):\n    show(getattr(cls, dir(cls)[-1]))\n",
        "main.py": "from hints import checked\n@checked\n"
        "class Tank:\n    def level(self):\n        return 1\n",
    },
}
PROGRAMS = DOCSTRINGS | ANNOTATIONS


def output(root):
    return subprocess.run([sys.executable, "-B", "main.py"], cwd=root, capture_output=True, check=True).stdout


def best_fills(root, name):
    holes = ask(root, "check", "--select", "missing-return-type,undocumented-exception")["holes"]
    return [hole["fills"][0] | {"bulk": hole["bulk"]} for hole in holes if hole["function"] == name]


@pytest.mark.parametrize("files", PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_prints_the_same_when_it_reads_a_function(tmp_path, files):
    before = output(write(tmp_path, files))
    assert run(tmp_path, "fix", "--unsafe").returncode == 0
    assert before.strip() and output(tmp_path) == before


def test_a_function_that_is_only_called_keeps_its_safe_fills_beside_a_framework(tmp_path):
    main = API + "from tank import pour\n# pour is no route\n@app.get('/')\ndef route():\n    pour(1)\n"
    write(tmp_path, {"tank.py": '__all__ = ["pour"]\n' + POUR, "main.py": main + "sorted([], key=pour)\n"})
    assert [fill["safe"] for fill in best_fills(tmp_path, "pour")] == [True, True]
    (route,) = best_fills(tmp_path, "route")
    assert not route["bulk"] and "`fastapi` may read its annotations" in route["caveat"]


def test_a_function_that_escapes_with_no_known_reader_has_unsafe_fills(tmp_path):
    write(tmp_path, {"tank.py": POUR, "main.py": "from tank import pour\nHOOKS = [pour]\n"})
    assert [(fill["safe"], fill["bulk"]) for fill in best_fills(tmp_path, "pour")] == [(False, True)] * 2


def test_what_an_unknown_library_is_given_is_left_out_of_bulk_fixes(tmp_path):
    write(tmp_path, {"tank.py": POUR, "main.py": "import tank, valves\nvalves.Panel().add(tank.pour)\n"})
    assert [fill["bulk"] for fill in best_fills(tmp_path, "pour")] == [False, False]


def test_a_cached_fill_stops_being_safe_when_a_far_file_takes_the_function(tmp_path):
    write(tmp_path, {"tank.py": POUR, "far/away.py": "import importlib\n"})
    assert [fill["safe"] for fill in best_fills(tmp_path, "pour")] == [True, True]
    write(tmp_path, {"far/away.py": "import importlib\nHOOK = importlib.import_module('ta' + 'nk').pour\n"})
    assert [fill["safe"] for fill in best_fills(tmp_path, "pour")] == [False, False]


def test_far_models_do_not_keep_a_callback_out_of_bulk_fixes(tmp_path):
    write(tmp_path, {"tank.py": POUR + "HOOKS = [pour]\n", "models.py": "from pydantic import BaseModel\n"})
    assert [fill["bulk"] for fill in best_fills(tmp_path, "pour")] == [True, True]


def test_a_string_without_an_end_is_passed_over_in_one_piece():
    assert identifiers_in('a = "b \\" c \\" d\ne = """f\n\\""" g') == {"a", "e"}


def test_no_fill_writes_into_a_grammar():
    source = DOCSTRINGS["by PLY"]["main.py"]
    assert take_fills(source, select=["undocumented-exception"]) == source


def test_a_guard_leaves_a_printed_docstring_alone():
    source = 'def share(n: int):\n    """Share."""\n    return 1 / n\nprint(share.__doc__)\n'
    filled = take_fills(source, select=["missing-precondition"])
    assert "raise ValueError" in filled and '"""Share."""' in filled


def test_an_annotation_that_is_evaluated_suits_the_oldest_python():
    body = "(flag: bool):\n    if flag:\n        return 1\n"
    source = "from __future__ import annotations\nimport fastapi\n"
    source += f"def b{body}@fastapi.FastAPI().get('/')\ndef a{body}"
    filled = take_fills(source, select=["missing-return-type"], target_version="3.9")
    assert "def a(flag: bool) -> Optional[int]:" in filled
    assert "def b(flag: bool) -> int | None:" in filled
