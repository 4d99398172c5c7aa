"""Exceptions and resources across files.

Each file in projects/ is a model-labelled project. A line that must be reported ends in a comment
with the fill of each hole, or `no fill`; any other finding fails the test.
"""

import random
import re
from pathlib import Path

import pytest

from liftls.engine import fills
from liftls.engine.projects import Projects
from liftls.engine.records import hole_record
from liftls.engine.workspace import Workspace
from support import ask, write

RULES = {"exceptions": "undocumented-exception", "resources": "unclosed-resource"}
CHECK = "def check(n):\n    if n < 0:\n        raise ValueError(n)\n"
CALLER = 'from checks import check\n\ndef pour(litres):\n    """Pour."""\n    check(litres)\n'


def project(name):
    text = (Path(__file__).parent / f"projects/{name}.txt").read_text()
    _, *parts = re.split(r"^=== (.*)\n", text, flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


class Editor:
    def __init__(self, root, files, select="errors", defers=False):
        self.root, self.projects = root, Projects([write(root, files)], {"select": select})
        self.workspace = Workspace(lambda: self.projects, defers)

    def analyse(self, name, text):
        path = self.root / name
        analysis = self.workspace.analyse(str(path), text, self.projects.of(path.parent).context(path))
        assert not any("bug" in message for _, message in analysis.problems)
        return analysis

    def records(self, name, text):
        analysis = self.analyse(name, text)
        return [hole_record(analysis, hole, name) for hole in analysis.reported()]


@pytest.mark.parametrize("name", RULES)
def test_the_marked_lines_are_reported_with_their_fills(tmp_path, name):
    marked = project(name)
    files = {path: re.sub("  # .*", "", text) for path, text in marked.items()}
    editor, found = Editor(tmp_path, files, RULES[name]), set()
    for path, text in files.items():
        analysis = editor.analyse(path, text)
        for hole in analysis.reported():
            offers = fills.offers(editor.workspace, analysis, hole)
            line = analysis.lines.position(analysis.span(hole.place)[0])[0]
            found.add((path, line, offers[0].fill.value if offers else "no fill"))
    expected = {
        (path, n, fill)
        for path, text in marked.items()
        for n, line in enumerate(text.split("\n"))
        for fill in filter(None, line.partition("  # ")[2].split(" | "))
    }
    assert (found - expected, expected - found) == (set(), set())


def test_evidence_leads_through_the_other_files(tmp_path):
    middle = "import deep\n\ndef check(n):\n    deep.check(n)\n    return deep.log()\n"
    write(
        tmp_path,
        {"a.py": CALLER, "checks.py": middle, "deep.py": CHECK + "def log():\n    return open('x')\n"},
    )
    holes = ask(tmp_path, "check", "--select", "errors", "a.py")["holes"]
    assert [[one["location"].rpartition(":")[0] for one in hole["evidence"]] for hole in holes] == [
        ["a.py:5", "checks.py:5", "deep.py:5", "a.py:5"],
        ["a.py:5", "checks.py:4", "deep.py:3"],
    ]


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("from gone import *", "if n < 0: raise ValueError(n)"),
        ("", "if n < 0: raise Undefined(n)"),
        ("import gone", "with gone.shield():\n        if n < 0: raise ValueError(n)"),
        ("import gone", "try:\n        if n < 0: raise ValueError(n)\n    except gone.Fault: pass"),
        ("", "try:\n        if n < 0: raise ValueError(n)\n    except globals()[n]: pass"),
        ("from broken import make", "if n < 0: raise make(n)"),
        ("import gone", "if n < 0: raise getattr(gone, n)()"),
        ("from gone import *", "return open(n).read()"),
    ],
)
def test_what_cannot_be_read_lowers_confidence_and_gives_no_safe_fill(tmp_path, head, body):
    source = f'{head}\ndef f(n):\n    """Do."""\n    {body}\n'
    for hole in Editor(tmp_path, {"broken.py": "def make(:\n"}).analyse("a.py", source).reported():
        assert hole.confidence < 0.8
        assert not any(fill.safe for fill in hole.fills)


def test_a_save_reaches_callers_in_other_files_only_if_it_matters_to_them(tmp_path):
    editor = Editor(tmp_path, {"checks.py": CHECK})

    def after(helper):
        editor.analyse("checks.py", helper)
        before = editor.workspace.db.runs["detect"]
        return len(editor.analyse("a.py", CALLER).reported()), editor.workspace.db.runs["detect"] - before

    assert after(CHECK)[0] == 1
    assert after("def other():\n    raise OSError\n" + CHECK) == (1, 0)
    assert after("def check(n):\n    print(n)\n") == (0, 1)
    assert after("def check(n):\n    print(n, n)\n") == (0, 0)


@pytest.mark.parametrize("name", RULES)
def test_after_edits_in_any_file_incremental_results_equal_cold_ones(tmp_path, name):
    files, chance = project(name), random.Random(0)
    warm, names = Editor(tmp_path, files, defers=True), [one for one in files if len(files[one]) > 200]
    for _ in range(5):
        edited = chance.choice(names[:-1])
        lines = files[edited].splitlines(keepends=True)
        for at in chance.sample(range(len(lines)), 3):
            lines[at] = chance.choice([one for one in lines if one.startswith(lines[at][:5])])
        files[edited] = "".join(lines)
        cold, opened = Editor(tmp_path, files), (names[-1], files[names[-1]])
        list(warm.workspace.look_again(is_thorough=True))
        while warm.analyse(*opened) and warm.workspace.wanted:
            list(warm.workspace.fetch())
        assert warm.records(*opened) == cold.records(*opened)
