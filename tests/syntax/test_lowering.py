import ast
import sysconfig
from pathlib import Path

import pytest

from liftls.syntax import nodes
from liftls.syntax.lowering import lift_unit
from liftls.syntax.units import split
from support import analyse

SAME_NODES = {"Call": nodes.Call, "BinOp": nodes.BinOp, "Attribute": nodes.Attribute, "Return": nodes.Return}


@pytest.mark.parametrize(
    "module", ["dataclasses.py", "traceback.py", "asyncio/tasks.py", "tomllib/_parser.py"]
)
def test_spans_agree_with_cpython(module):
    text = Path(sysconfig.get_paths()["stdlib"], module).read_text(encoding="utf-8")
    _, analysis = analyse(text, select="missing-example")
    ours = {
        (type(node), *(analysis.lines.position(unit.start + at, "utf-8") for at in (node.start, node.end)))
        for unit, lifted in analysis.units
        for root in ([lifted.scope.node] if lifted.scope.node else lifted.scope.body)
        for node in nodes.walk(root)
    }
    theirs, pending = set(), [ast.parse(text)]
    while pending:
        node = pending.pop()
        if not isinstance(node, ast.JoinedStr):  # Before 3.12, positions inside f-strings are rough.
            pending += ast.iter_child_nodes(node)
        if kind := SAME_NODES.get(type(node).__name__):
            theirs.add((kind, (node.lineno - 1, node.col_offset), (node.end_lineno - 1, node.end_col_offset)))
    assert len(theirs) > 100
    assert theirs <= ours


@pytest.mark.parametrize(
    "statement",
    [
        "type Pair[T: int, *Ts, **P] = tuple[T, *Ts]",
        "def inner[T = int](x: T, /, *, y=(1,), **z) -> T: ...",
        'x = f"{a["#"]!r:>{w}} {{b}} {f"{a = }"} \\N{BULLET}"',
        'x = f"{\n        a  # why\n    }"',
        "x = t'{a} b'; y = f'{a!r :>3}'",
        "try: pass\n    except* (A, B) as e : pass",
        "try: pass\n    except A, B: pass",
        "with (a as b, c,): pass",
        "match a:\n        case [1, *r] | {'k': (A(b, c=-1) as d), **e} | (None, _) if d: pass",
        "x = a[1:2, ::3], lambda *b, c=1: (yield), {**a}, [y async for y in a if (z := y)],",
        "from .. import (a as b, c,)",
        "x = 1 if a is not \\\n        None else not a  # , ; # (",
        "pass\n\f    π = 0x_1F + 1e3j",
    ],
)
def test_positions_stay_right_after_unusual_syntax(statement):
    _, analysis = analyse(
        f"async def f(a):\n    {statement}\n    open('x').read()\n", select="unclosed-resource"
    )
    assert analysis.problems == []
    (hole,) = analysis.reported()
    assert analysis.text[slice(*analysis.span(hole.place))] == "open('x')"


def test_names_are_lifted_as_python_compares_them_and_keep_their_spans():
    text = "def \ufb01t(\ufb02ag):\n    return \ufb02ag.\ufb01eld(\ufb01rst=1)\n"
    (unit,) = split(text)
    scope = lift_unit(unit).scope
    (call,), (use,) = scope.calls, scope.uses["flag"]
    assert (unit.name, scope.node.name.id, call.name, call.args[0].keyword) == (
        "fit",
        "fit",
        "field",
        "first",
    )
    assert text[use.start : use.end] == "\ufb02ag"
