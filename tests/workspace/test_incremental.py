import random
import re
from pathlib import Path

import pytest

from liftls.workspace import fills
from liftls.workspace.reporting.records import hole_record
from liftls.workspace.reporting.specs import spec_of
from liftls.workspace.workspace import Workspace
from support import analyse, context

CALLS = '''\
import os
import sqlite3

TABLE = "people"
PHRASE = "pl4in-words"

class Failure(KeyError): ...

def _where(name):
    return f"SELECT 1 FROM {TABLE} WHERE name = '{name}'"

def _run(db, sql, strict=False):
    if strict:
        raise Failure(sql)
    return db.execute(sql)

def _drop(db, table):
    db.execute("DROP TABLE " + table)

def ping(n, text):
    """Go down."""
    return pong(n - 1, text + "a") if n else text

def pong(n, text):
    if n < 0:
        raise ValueError(n)
    return ping(n, text)

class Store:
    def __init__(self, path):
        self.db = sqlite3.connect(path, password=PHRASE)

    def find(self, name):
        """Find a person.

        Args:
            name: Who to look for.
        """
        _drop(self.db, "scratch")
        return _run(self.db, _where(name), True)

class Cached(Store):
    def find(self, name, fresh=False):
        """Find again.

        Args:
            fresh: Whether to ask.
        """
        os.system("touch " + ping(2, name))
        return super().find(name)
'''
SOURCES = [
    CALLS,
    *(path.read_text() for path in sorted((Path(__file__).parents[1] / "example/shop").glob("[op]*.py"))),
]
SCRAPS = [
    '"""',
    "(",
    ")",
    "'",
    "\\",
    "#",
    "\n",
    "\r\n",
    "\r",
    "\f",
    "    ",
    "@",
    "def ",
    "class ",
    "f'{",
    ":",
    "😀",
]
LINES = [
    "    raise OSError\n",
    "    return 1\n",
    "import psycopg2\n",
    "TABLE = input()\n",
    "def open(path): ...\n",
    "_drop(None, input())\n",
    "class Other:\n",
    "    f = open(name)\n",
    "# liftls: ignore[security]\n",
]


def edited(rng, text):
    lines = text.splitlines(keepends=True) or [""]
    at, row = rng.randrange(len(text) + 1), rng.randrange(len(lines))
    match rng.randrange(7):
        case 0:
            return text[:at] + rng.choice(SCRAPS) + text[at:]
        case 1:
            return text[:at] + text[at + rng.choice([1, 1, 5, 60]) :]
        case 2:
            lines.insert(row, rng.choice(LINES + lines))
        case 3:
            del lines[row]
        case 4:
            blocks = text.split("\n\n")
            blocks.insert(rng.randrange(len(blocks)), blocks.pop(rng.randrange(len(blocks))))
            return "\n\n".join(blocks)
        case _:
            words = list(re.finditer(r"\w+", text))
            if words:
                old = rng.choice(words)
                return text[: old.start()] + rng.choice(words)[0] + text[old.end() :]
    return "".join(lines)


def results(workspace, analysis):
    return (
        [unit for unit, _ in analysis.units],
        [hole_record(analysis, hole, "sample.py") for hole in analysis.reported()],
        [spec_of(workspace, analysis, key, "sample.py") for key in analysis.functions],
        analysis.problems,
    )


@pytest.mark.parametrize("seed", range(6))
def test_after_any_edits_incremental_results_equal_cold_ones(seed):
    rng = random.Random(seed)
    workspace, history = Workspace(), [CALLS if seed % 3 else "\n".join(SOURCES)]
    for _ in range(30):
        # Going back now and then mends broken code, and keeps most versions realistic.
        text = edited(rng, history[-1]) if rng.random() < 0.75 else rng.choice(history[:4])
        history.append(text)
        settings = {"profile": rng.choice(["strict", "strict", "default"])}
        steps = workspace.prepare("sample.py", text, context(**settings))
        for _ in zip(range(rng.randrange(30)), steps, strict=False):
            pass
        analysis = workspace.analyse("sample.py", text, context(**settings))
        if holes := analysis.reported():
            fills.offers(workspace, analysis, rng.choice(holes))

        assert results(workspace, analysis) == results(*analyse(text, **settings))
        assert not any("bug" in message for _, message in analysis.problems)


def cost_of(old, new):
    """How many units an edit lifts, and how many definitions it detects again."""
    workspace, before = analyse(CALLS)
    assert CALLS.count(old) == 1
    lifts, detections = workspace.lifts, workspace.db.runs["detect"]
    workspace.analyse("sample.py", CALLS.replace(old, new), before.context)
    return workspace.lifts - lifts, workspace.db.runs["detect"] - detections


def test_a_one_function_edit_lifts_and_detects_one_definition():
    assert cost_of('"touch "', '"mkdir "') == (1, 1)


def test_callees_that_cite_a_moved_call_as_evidence_are_detected_again():
    assert cost_of('"touch "', '"touch -c "') == (1, 3)


def test_an_edit_that_keeps_a_summary_spares_the_callers():
    assert cost_of('db.execute("DROP TABLE " + table)', 'db.execute("DROP VIEW " + table)\n\n') == (1, 1)


def test_an_edit_that_changes_a_summary_detects_the_callers_again():
    assert cost_of('db.execute("DROP TABLE " + table)', "if table: raise OSError") == (1, 3)


def test_moving_a_function_lifts_and_detects_nothing():
    workspace, before = analyse(CALLS)
    blocks = CALLS.split("\n\n")
    blocks[3], blocks[5] = blocks[5], blocks[3]
    counts = workspace.lifts, workspace.db.runs["detect"]
    after = workspace.analyse("sample.py", "\n\n".join(blocks), before.context)
    assert after.functions != before.functions
    assert (workspace.lifts, workspace.db.runs["detect"]) == counts


def test_memory_does_not_grow_with_saves_and_is_freed_on_close():
    workspace, sizes = Workspace(), []
    for n in range(20):
        workspace.analyse("sample.py", CALLS + f"\ndef f{n}():\n    return name_{n}.call()\n", context())
        sizes.append(len(workspace.db))
    assert len(set(sizes)) == 1
    workspace.close("sample.py")
    assert len(workspace.db) == 0
