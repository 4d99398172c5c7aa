"""Exceptions and resources across files. Each file in projects/ is a model-labelled project."""

import random
from itertools import islice
from pathlib import Path

import pytest

from harness.cases import each_case
from harness.running import Program
from liftls import Sessions
from liftls.workspace.project.projects import Projects
from liftls.workspace.reporting.records import hole_record
from liftls.workspace.workspace import Workspace
from support import LIFTLS, project, write
from wire import Wire

CHECK = "def check(n):\n    if n < 0:\n        raise ValueError(n)\n"
CALLER = 'from checks import check\n\ndef pour(litres):\n    """Pour."""\n    check(litres)\n'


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


@each_case(Path(__file__).parent / "projects", uses={"settings", "hole"})
def test_the_marked_lines_are_reported_with_their_fills(case, expect, tmp_path_factory):
    expect.marks(Program(case, tmp_path_factory).holes())


def test_evidence_leads_through_the_other_files(tmp_path):
    middle = "import deep\n\ndef check(n):\n    deep.check(n)\n    return deep.log()\n"
    editor = Editor(tmp_path, {"checks.py": middle, "deep.py": CHECK + "def log():\n    return open('x')\n"})
    analysis = editor.analyse("a.py", CALLER)
    assert {
        hole.rule.code: [item.place.key.name for item in hole.evidence] for hole in analysis.reported()
    } == {
        "undocumented-exception": ["pour", "check", "check"],
        "unclosed-resource": ["pour", "check", "log", "pour"],
    }


def test_hover_shows_the_chain_and_a_saved_helper_updates_its_open_caller(tmp_path):
    def send(method, uri, document, **fields):
        wire.send(
            method=f"textDocument/{method}", params={"textDocument": {"uri": uri, **document}, **fields}
        )

    def until(is_reported):
        wire.wait(
            lambda record: (
                record.get("params", {}).get("uri") == caller and ("ValueError" in str(record)) == is_reported
            )
        )

    write(
        tmp_path, {"a.py": CALLER, "checks.py": CHECK, "pyproject.toml": "[tool.liftls]\nselect = ['errors']"}
    )
    caller, helper = ((tmp_path / name).as_uri() for name in ("a.py", "checks.py"))
    with Wire([*LIFTLS, "server"]) as wire:
        wire.request("initialize", params={"rootUri": tmp_path.as_uri(), "capabilities": {}})
        wire.send(method="initialized", params={})
        for uri, text in ((caller, CALLER), (helper, CHECK)):
            send("didOpen", uri, {"languageId": "python", "version": 1, "text": text})
        until(is_reported=True)
        where = {"textDocument": {"uri": caller}, "position": {"line": 2, "character": 5}}
        assert "checks.py, line 3" in str(wire.request("textDocument/hover", params=where))

        send("didChange", helper, {"version": 2}, contentChanges=[{"text": "def check(n):\n    print(n)\n"}])
        send("didSave", helper, {})
        until(is_reported=False)


def test_a_session_takes_the_fill_for_a_class_that_the_file_does_not_import(tmp_path):
    helper = "class Fault(Exception): ...\n" + CHECK.replace("ValueError", "Fault")
    sessions = Sessions(write(tmp_path, {"a.py": CALLER, "checks.py": helper}))
    sessions.open("a.py::pour")
    assert "specify_error_handling" not in sessions.fill("a.py::pour", "specify_error_handling").ambiguities
    assert "checks.Fault: If `litres < 0`." in sessions.generate("a.py::pour").code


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


@pytest.mark.parametrize("name", ["exceptions", "resources"])
def test_after_edits_in_any_file_incremental_results_equal_cold_ones(tmp_path, name):
    files, chance = project(name), random.Random(0)
    warm, names = Editor(tmp_path, files, defers=True), [file for file in files if len(files[file]) > 200]
    for _ in range(5):
        edited = chance.choice(names[:-1])
        lines = files[edited].splitlines(keepends=True)
        for at in chance.sample(range(len(lines)), 3):
            lines[at] = chance.choice([line for line in lines if line.startswith(lines[at][:5])])
        files[edited] = "".join(lines)
        cold, opened = Editor(tmp_path, files), (names[-1], files[names[-1]])
        list(warm.workspace.look_again(is_thorough=True))
        while warm.analyse(*opened) and warm.workspace.wanted:
            list(warm.workspace.fetch())
        assert warm.records(*opened) == cold.records(*opened)


def settled(editor, name, text):
    while editor.analyse(name, text) and editor.workspace.wanted:
        list(editor.workspace.fetch())
    return [record["code"] for record in editor.records(name, text)]


def test_a_file_that_is_needed_again_during_a_look_at_the_disk_stays(tmp_path):
    editor = Editor(tmp_path, {"checks.py": CHECK, "app.py": CALLER}, defers=True)
    for pause in range(12):
        assert settled(editor, "app.py", CALLER) == ["undocumented-exception"]
        assert settled(editor, "app.py", CALLER.replace("    check(litres)\n", "")) == []
        steps = editor.workspace.look_again(is_thorough=False)
        list(islice(steps, pause))
        settled(editor, "app.py", CALLER)
        list(steps)


def test_a_discarded_buffer_leaves_no_trace_in_the_index(tmp_path):
    store = "def load(name):\n    return open(name)\n"
    views = "from flask import request\nimport store\n\ndef show():\n    store.load(request.args['a'])\n"
    editor = Editor(tmp_path, {"store.py": store, "views.py": views}, "security", defers=True)
    assert settled(editor, "store.py", store) == ["path-traversal"]
    editor.analyse("views.py", "x = 1\n")
    editor.workspace.note_saved(str(tmp_path / "views.py"))
    assert settled(editor, "store.py", store) == []
    editor.workspace.close(str(tmp_path / "views.py"))
    assert settled(editor, "store.py", store) == ["path-traversal"]
