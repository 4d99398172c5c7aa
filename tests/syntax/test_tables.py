import dataclasses
import random

import pytest

from liftls.syntax import lowering, nodes
from liftls.syntax.lowering import recovery, tables
from liftls.syntax.units import split

ITEMS = ["0", "17", "0xFf", "'a'", '"é, (#"', r'"\u200d\""', "''", "(1, 'b')", "(0,0x1, 2)"]
PAIRS = [f"{key}: {value}" for key in ITEMS for value in ITEMS]
OTHERS = [
    "x",
    "-1",
    "007",
    "1_0",
    "(1)",
    "(1,)",
    "b'a'",
    r"'\x'",
    "'\ud800'",
    "'\0'",
    "1 # c",
    "*a",
    "'''",
    ")",
]
FRAMES = [
    "t = [\n{}]\n",
    "t = (\n{})\nu = 1\n",
    "t = {{\n{}}}\n",
    "def f():\n    # Why.\n    return g([\n{}  # End.\n    x], 1)\n",
    "class A(b(\n{})):\n    pass\n",
    "t = a[\n{}]\n",
    't = """\n{}"""\n',
    "t = [1 +\n{}]\n",
    "if a:\n{}",
    "match a:\n    case [\n{}]: pass\n",
    "t = [\n{}",
]


def plain(value):
    if isinstance(value, nodes.Node):
        return type(value), [plain(getattr(value, field.name)) for field in dataclasses.fields(value)]
    return [*map(plain, value)] if isinstance(value, tuple) else (type(value), value)


def facts(text):
    lifted = [lowering.lift_unit(unit) for unit in split(text)]
    return [
        (unit.problems, unit.scope and (plain((unit.scope.node, unit.scope.body)), unit.scope.comments))
        for unit in lifted
    ]


def rows(choices, chance):
    return [f"    {chance.choice(choices)},\n" for _ in range(3 * tables.FEWEST_ROWS)]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_table_gives_the_facts_that_libcst_alone_would(frame, ending, monkeypatch):
    chance, texts = random.Random(frame), []
    for choices in (ITEMS, PAIRS):
        for other in (choices[0], *chance.sample(OTHERS, 5)):
            lines = rows(choices, chance)
            lines[chance.randrange(len(lines))] = f"    {other},\n"
            texts.append(frame.format("".join(lines)).replace("\n", ending))
    quick = [*map(facts, texts)]
    monkeypatch.setattr(recovery, "set_aside", lambda text: None)
    assert quick == [*map(facts, texts)]


@pytest.mark.parametrize("choices", [ITEMS, PAIRS])
def test_libcst_sees_only_the_first_row(choices, monkeypatch):
    lines, parsed, parse = rows(choices, random.Random(1)), [], recovery.parse_unit
    monkeypatch.setattr(recovery, "parse_unit", lambda text, *rest: parsed.append(text) or parse(text, *rest))
    (unit,) = split(f"t = {{\n{''.join(lines)}}}\n")
    (statement,) = lowering.lift_unit(unit).scope.body
    assert len(nodes.children(statement.value)) == len(lines)
    assert [text.split() for text in parsed] == [f"t = {{ {lines[0]} }}".split()]
