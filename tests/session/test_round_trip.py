"""Lifting generated code gives the draft back, and generating again changes nothing."""

import os
import random
import re
import textwrap

import pytest

from liftls import LiftlsError, Sessions
from liftls.data.clauses import UNDOCUMENTED, canonical, clauses_of
from support import lift, write

SEEDS = range(int(os.environ.get("LIFTLS_TEST_SEEDS", "12")))

DOCSTRINGS = [
    "",
    '"""Do it."""',
    "'Do it.'",
    'r"""Match \\d digits."""',
    '"""\nDo it.\n\nArgs:\n    a: One.\n\nReturns:\n    Something.\n"""',
    '"""Do it.\n\nParameters\n----------\na : int\n    One.\n\nExamples\n--------\n>>> 1\n1\n"""',
    '"""Do it.\n\n:param a: One.\n:returns: Something.\n:raises KeyError: At times.\n"""',
    '"""Do it.\n\npre: len(b) >= 0\n"""',
    "# Does it. Callers need that.",
]
BODIES = [
    "return a * 2  # twice",
    "total = a / len(b)\nreturn total",
    "if a is None:\n    raise TypeError('a')\n# then\nreturn [a, b]",
    "assert b\ndata = open(a).read()\nreturn data",
    "return db.execute(f\"SELECT * FROM t WHERE x = '{a}'\")",
    "for item in b:\n    yield item + a",
]
HEADS = [
    "def f({}a, b):",
    "async def f({}a, b=(), *rest, key=None, **more):",
    "def f({}a: Any, /, b = 'x') -> Any:",
]
PREAMBLES = [
    "",
    '"""A module."""\nfrom __future__ import annotations\n\nimport sqlite3\nfrom typing import Any\n\n\n',
    "#!/usr/bin/env python\nimport os\nfrom typing import Any\nLIMIT = 3  # at most\n\n\n",
]
TYPES = [
    "int",
    "float",
    "list[str]",
    "Sequence[Path]",
    "Optional[Later]",
    "decimal.Decimal | None",
    "Literal['a b']",
]
PRECONDITIONS = [
    "a > 0", "a != 0 and len(b) < 9", "b", "not a", "a is not None", "a in (1, 2, 3)", "0 <= a <= 1",
    "math.isfinite(a)", "all(x > a for x in b)", "re.fullmatch(r'\\d+\"', b)", "a must be sanitized",
    "a > 1\nb != 'x;y'", "isinstance(a, int) or a is None",
]  # fmt: skip
POSTCONDITIONS = [
    "result >= 0",
    "__return__ != a",
    "len(_) > 0",
    "result.startswith('\\n')",
    "The result is sorted.",
]
PROSE = [
    "Work out the total of an order.",
    "Short",
    'It ends in a "quote"',
    "Has `code`, a back\\slash, ünïcödé and 🙂.",
    "A long sentence that runs on " * 5 + "Note: and pre: and Args: do not start anything here.",
    "Two\nlines",
]
VALUES = {
    "missing-precondition": PRECONDITIONS,
    "missing-postcondition": POSTCONDITIONS,
    "missing-parameter-type": TYPES,
    "missing-return-type": TYPES,
    "undocumented-exception": [
        "KeyError: If it is missing.",
        "OSError",
        "never",
        "json.JSONDecodeError if it is bad",
    ],
    "undocumented-parameter": [f"a: {text}\nb: The other one." for text in PROSE],
    "missing-example": [">>> f(1, 'a\\n')\n2", "f(1, [])\n\nThen:\n    f(2, [])"],
    "weak-invariant": ["len(b) > 1"],
    "missing-implementation": ["text = '''a\n  b'''\nreturn text"],
}
STYLES = ["guard", "guard", "assert", "docstring", "icontract", "deal"]


def module(rng):
    is_method = rng.random() < 0.3
    body = "\n".join(filter(None, [rng.choice(DOCSTRINGS), rng.choice(BODIES)]))
    head = rng.choice(HEADS).format("self, " if is_method else "")
    function = f"{head} return a" if rng.random() < 0.1 else f"{head}\n{textwrap.indent(body, '    ')}"
    function = f"class C:\n{textwrap.indent(function, '    ')}" if is_method else function
    text = f"{rng.choice(PREAMBLES)}{function}\n\n\nclass Later:\n    pass  # stays\n"
    text = text.replace("    ", rng.choice(["    ", "    ", "\t", "  "]))
    return text.replace("\n", rng.choice(["\n", "\n", "\r\n"])), "C.f" if is_method else "f"


def refine(sessions, name, rng):
    """Take a few random steps, and say how many were fills."""
    fills = 0
    for _ in range(rng.randint(3, 12)):
        holes = sessions.show(name).current_draft.open_holes()
        if not holes:
            break
        hole, chance = rng.choice(holes), rng.random()
        offered = hole.constraints["suggestions"]
        own = VALUES.get(hole.constraints["code"], [] if offered else PROSE)
        if chance < 0.1:
            sessions.reject(name, hole.identifier, "Not needed.")
        elif chance < 0.2 and fills:
            try:
                sessions.undo(name)
            except LiftlsError as error:
                assert re.search("nothing to undo|in the code by now", str(error))
        else:
            try:
                sessions.fill(name, hole.identifier, rng.choice(own + offered * 3))
                fills += 1
            except LiftlsError as error:
                assert re.search("already states|can raise|`Later` is not", str(error))
    return fills


def assert_gives_back(draft, text, label):
    compile(text, "generated", "exec")
    lifted = clauses_of(lift(text, label, dedent=False))
    for topic, stated in clauses_of(draft.ir).items():
        assert topic in lifted
        assert stated == UNDOCUMENTED or canonical(topic.kind, stated) == canonical(topic.kind, lifted[topic])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_refined_function_lifts_back_to_its_draft(tmp_path, seed):
    rng = random.Random(seed)
    source, label = module(rng)
    write(
        tmp_path,
        {"m.py": source, "pyproject.toml": f"[tool.liftls]\ncontract-style = '{rng.choice(STYLES)}'"},
    )
    sessions, file = Sessions(tmp_path), tmp_path / "m.py"
    name = sessions.open(f"m.py::{label}").session_id
    for _ in range(2):
        refine(sessions, name, rng)
        draft = sessions.show(name).current_draft
        sessions.generate(name, write=True)
        text = file.read_bytes().decode()

        assert_gives_back(draft, text, label)
        again = sessions.generate(name, write=True)
        assert (again.diff, again.written, file.read_bytes().decode()) == ("", False, text)
        assert not [name for name in again.ambiguities if name.startswith("sync_")]
        assert set(re.findall("#.*", source)) <= set(re.findall("#.*", text))
        assert text.count("\r\n") == (text.count("\n") if "\r" in source else 0)


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_code_made_from_an_ir_alone_lifts_back_to_its_draft(tmp_path, seed):
    rng = random.Random(seed)
    write(tmp_path, {"pyproject.toml": f"[tool.liftls]\ncontract-style = '{rng.choice(STYLES)}'"})
    parameters = [{"name": name, "type_hint": rng.choice(["unknown", "Order", *TYPES[:4]])} for name in "ab"]
    predicates = rng.sample([*PRECONDITIONS[:-2], *POSTCONDITIONS, "limit > a"], 3)
    ir = {
        "intent": {"summary": rng.choice(["", *PROSE]), "rationale": rng.choice([None, *PROSE])},
        "signature": {"name": "f", "parameters": parameters, "returns": rng.choice([None, "list[Order]"])},
        "effects": rng.sample(
            ["opens a file", "raises KeyError if a is unknown", PROSE[4]], rng.randint(0, 3)
        ),
        "assertions": [
            {"predicate": predicate, "rationale": rng.choice([None, 'It is "so".'])}
            for predicate in predicates
        ],
        "metadata": {"source_path": "new/m.py", "origin": rng.choice(["prompt", "reverse"])},
    }
    sessions = Sessions(tmp_path)
    name = sessions.import_ir(ir).session_id
    refine(sessions, name, rng)
    draft = sessions.show(name).current_draft
    result = sessions.generate(name, write=True)

    assert result.omitted == []
    assert_gives_back(draft, (tmp_path / "new/m.py").read_text(), "f")
    again = sessions.generate(name, write=True)
    assert (again.diff, [name for name in again.ambiguities if name.startswith("sync_")]) == ("", [])
