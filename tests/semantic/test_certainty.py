"""Whether a name is certain to mean what it resolves to."""

import pytest

from liftls.semantic import certainty
from support import analyse_project


def resolved(root, source, name, **others):
    files = {"app.py": source, **{f"{module}.py": text for module, text in others.items()}}
    return certainty.resolve(analyse_project(root, files, select="xss")[0].db, (str(root / "app.py"), name))


@pytest.mark.parametrize(
    ("source", "name", "is_certain"),
    [
        ("LIMIT = 3\n", "LIMIT", True),
        ("def f(): ...\n", "f", True),
        ("", "len", True),
        ("import math\n", "math.pi", True),
        ("LIMIT = 3\nLIMIT = 4\n", "LIMIT", False),
        ("LIMIT: int\n", "LIMIT", False),
        ("if input():\n    LIMIT = 3\n", "LIMIT", False),
        ("if input():\n    def f(): ...\n", "f", False),
        ("LIMIT = 3\ndef f():\n    global LIMIT\n    LIMIT = 4\n", "LIMIT", False),
        ("LIMIT = 3\nglobals().clear()\n", "LIMIT", False),
        ("from os import *\n", "len", False),
        ("import math\ndef f():\n    math.pi = 3\n", "math.pi", False),
    ],
)
def test_a_global_is_certain_if_one_statement_always_binds_it(tmp_path, source, name, is_certain):
    assert resolved(tmp_path, source, name).is_certain is is_certain


def test_each_module_on_the_way_must_be_certain(tmp_path):
    found = resolved(
        tmp_path / "a", "import api\n", "api.LIMIT", api="from base import LIMIT\n", base="LIMIT = 3\n"
    )
    assert (found.target, found.is_certain) == (("LIMIT", str(tmp_path / "a/base.py")), True)
    assert [slot.name for slot in found.passed] == ["api", "LIMIT", "LIMIT"]
    doubtful = "try:\n    from base import LIMIT\nexcept ImportError:\n    pass\n"
    assert not resolved(
        tmp_path / "b", "import api\n", "api.LIMIT", api=doubtful, base="LIMIT = 3\n"
    ).is_certain


def test_a_library_is_not_certain_beside_a_module_of_its_name(tmp_path):
    assert not resolved(tmp_path, "import math\n", "math.pi", math="pi = 3\n").is_certain
