import pytest

from liftls.syntax.units import split
from support import analyse

SAMPLE = '''\
import os
TABLE = [
1,
]

# About f.
@decorator
async def f(
    a,
):
    text = """
def not_a_function():
"""

class A(Base):
    x = 1
    class B:
        def m(self): ...
    def n(self): ...
y = 2
'''


def test_units_tile_the_text_and_know_their_classes():
    units = split(SAMPLE)
    assert "".join(unit.text for unit in units) == SAMPLE
    assert [(u.kind.value, ".".join([*(o.name for o in u.owners), u.name])) for u in units] == [
        ("statements", ""),
        ("function", "f"),
        ("class", "A"),
        ("statements", "A."),
        ("class", "A.B"),
        ("function", "A.B.m"),
        ("function", "A.n"),
        ("statements", ""),
    ]
    assert units[1].text.startswith("# About f.\n@decorator")


@pytest.mark.parametrize(
    "broken",
    [
        "def broken(:\n    pass\n",
        "def broken():\n    x = [1, (2\n",
        "def broken():\n    x = 1)]\n",
        "def broken():\n    x = 'open\n",
        'def broken():\n    """Never closed.\n    return 1\n',
        'def broken():\n    x = f"{a\n',
        "def broken():\n    if x:\n  y = 1\n",
        "def broken():\n",
        "def\n",
        "@decorator\nx = = 1\n",
        "class Broken(:\n    x = 1\n",
        "x = foo(\n",
        "print 'old'\n",
    ],
)
@pytest.mark.parametrize("indent", ["", "    "])
def test_a_syntax_error_costs_only_its_own_definition(broken, indent):
    good = 'def {}(self, a):\n    """It\'s fine."""\n    run("rm " + a)\n\n'
    body = good.format("before") + broken + "\n@cache\n" + good.format("after") + good.format("last")
    body = "".join(indent + line if line.strip() else line for line in body.splitlines(keepends=True))
    _, analysis = analyse("from os import system as run\n" + ("class C:\n" if indent else "") + body)

    injected = [hole.place.key.name for hole in analysis.reported() if hole.rule.code == "command-injection"]
    assert [name.removeprefix("C.") for name in injected] == ["before", "after", "last"]
    assert len(analysis.problems) == 1


@pytest.mark.parametrize(
    ("source", "reported"),
    [
        ("try:\n    import a\nexcept E:\n    def b(v): return = 1\n    def f(v): {}\n", "f"),
        ("class C:\n    def a(s):\n        1\n   def b(s):\n        1\n    def f(s, v): {}\n", "C.f"),
        ("def _f(v): {}\ndef one(): _f('a')\ndef two(u): _f(u) +\n", "_f"),
    ],
    ids=["in a block", "wrong indentation", "a broken caller"],
)
def test_a_neighbours_syntax_error_hides_no_flaw(source, reported):
    _, analysis = analyse(source.format("os.system('rm ' + v)"), select="security")
    assert [hole.place.key.name for hole in analysis.reported()] == [reported]


def test_a_broken_statement_leaves_the_imports_beside_it():
    _, analysis = analyse(
        "x = = 1\nfrom os import system as run\ndef f(a: str) -> None:\n    run('rm ' + a)\n"
    )
    assert [hole.rule.code for hole in analysis.reported()] == ["command-injection"]
    assert [analysis.lines.position(at)[0] for at, _ in analysis.problems] == [0]


def test_a_very_long_run_of_statements_is_cut_between_them():
    statement = f"if a:\n    b = '{'x' * 9000}'\nelse:\n    pass\n"
    units = split(statement * 70)
    assert len(units) == 3
    assert all(unit.text.startswith("if a:") for unit in units)
    assert split("c = 1\n" + statement * 71, statement * 70, units) == split("c = 1\n" + statement * 71)
