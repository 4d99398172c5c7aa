"""Suggestions that come from the project's other functions and files."""

import random

import pytest

from liftls import Sessions
from liftls.workspace.project.projects import Projects
from liftls.workspace.reporting.records import hole_record
from liftls.workspace.workspace import Workspace
from support import analyse, ask, take_fills, write

BASE = '''\
class Store:
    def put(self, key: str, ttl: int) -> None:
        """Keep a value.

        Parameters
        ----------
        key : str
            What it is found by.
        ttl : int
            Seconds until it expires.
        """
        if ttl <= 0:
            raise ValueError("ttl must be positive")
        self.timers.start(key, ttl)
'''
CHILD = '''\
from .base import Store

class Cache(Store):
    def put(self, key: str, ttl: int) -> None:
        """Keep a value in memory."""
        self.timers.start(key, ttl)

def spread(total: int, ttl: int) -> float:
    return total / ttl
'''


@pytest.fixture
def root(tmp_path):
    return write(tmp_path, {"app/__init__.py": "", "app/base.py": BASE, "app/cache.py": CHILD})


class Editor:
    def __init__(self, root):
        self.root, self.projects = root, Projects([root], {"profile": "strict"})
        self.workspace = Workspace(lambda: self.projects)

    def save(self, name, text):
        path = self.root / "app" / name
        path.write_text(text)
        analysis = self.workspace.analyse(str(path), text, self.projects.of(path.parent).context(path))
        self.workspace.note_saved(str(path))
        return [hole_record(analysis, hole, name) for hole in analysis.reported()]


def hole(holes, function, code):
    return next(hole for hole in holes if (hole["function"], hole["code"]) == (function, code))


def test_another_file_lends_its_words_and_its_style(root):
    sessions = Sessions(root)
    session = sessions.open(f"{root}/app/cache.py::spread").session_id
    sessions.fill(session, "document_parameters")
    sessions.generate(session, write=True)
    section = "Parameters\n    ----------\n    ttl : int\n        Seconds until it expires.\n"
    assert section in (root / "app/cache.py").read_text()


def test_a_borrowed_condition_follows_the_rules_own_and_cites_its_place(root):
    found = hole(ask(root, "check", "app/cache.py")["holes"], "spread", "missing-precondition")
    assert [(fill["value"], fill["safe"]) for fill in found["fills"]] == [
        ("ttl != 0", False),
        ("ttl > 0", False),
    ]
    assert found["fills"][1]["confidence"] < 0.8
    assert found["evidence"][-1]["location"] == "app/base.py:12:12"
    assert "`Store.put` requires `ttl > 0`" in found["evidence"][-1]["message"]


def test_a_rejection_and_a_pending_fill_outlast_an_edit_to_the_lender(root):
    sessions = Sessions(root)
    for subject in ("app/cache.py::spread", "app/cache.py::Cache.put"):
        sessions.open(subject)
    sessions.reject("app/cache.py::spread", "add_preconditions", "Never zero.")
    sessions.fill("app/cache.py::Cache.put", "add_preconditions")
    (root / "app/base.py").write_text("class Store: ...\n")

    assert "add_preconditions" not in sessions.sync("app/cache.py::spread").ambiguities
    assert "if not (ttl > 0):" in sessions.generate("app/cache.py::Cache.put").code


def test_a_guard_on_one_path_is_offered_though_it_uncovers_a_borrowed_question():
    source = "def a(n):\n    assert n > 5\n\ndef b(x, n):\n    if x:\n        return 1 / n\n"
    assert "if n == 0:" in take_fills(source, select="missing-precondition")


def test_an_edit_that_leaves_a_lenders_words_and_usage_spares_the_borrower():
    source = BASE + CHILD.partition("\n")[2].replace("(Store)", "")
    workspace, before = analyse(source, profile="strict")
    runs = workspace.db.runs["detect"]
    workspace.analyse("sample.py", source.replace("ttl)\n", "ttl)\n        self.n = 1\n", 1), before.context)
    assert workspace.db.runs["detect"] == runs + 1


def test_after_edits_to_a_lender_suggestions_equal_cold_ones(root):
    rng, editor = random.Random(0), Editor(root)
    swaps = [("ttl", "age"), ("<= 0", "< 9"), ("Seconds", "Hours"), ("put", "add"), ("Parameters", "Notes")]
    for _ in range(12):
        text = BASE
        for old, new in rng.sample(swaps, rng.randrange(3)):
            text = text.replace(old, new)
        editor.save("base.py", text)
        assert editor.save("cache.py", CHILD) == Editor(root).save("cache.py", CHILD)


def test_loose_scripts_in_one_folder_share_a_style(tmp_path):
    script = 'def f(n):\n    """Count."""\n    if n < 0:\n        raise ValueError(n)\n'
    write(tmp_path, {"base.py": BASE, "script.py": script})
    ask(tmp_path, "fix", "script.py", "--select", "undocumented-exception")
    assert "    Raises\n    ------\n" in (tmp_path / "script.py").read_text()
