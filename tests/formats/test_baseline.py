import json
import shutil

import pytest

from support import DISCOUNT, GET_USER, ask, run, write

NAME = "liftls-baseline.json"


def left(root, *arguments):
    report = ask(root, "check", *arguments)
    assert report["errors"] == []
    return [(hole["path"], hole["code"], hole["line"]) for hole in report["holes"]]


@pytest.fixture
def root(tmp_path):
    root = write(tmp_path / "project", {"pkg/u.py": GET_USER, "d.py": DISCOUNT})
    assert run(root, "check", "--write-baseline").returncode == 0
    return root


def test_the_default_file_is_used_from_any_folder_until_it_is_turned_off(root):
    done = run(root / "pkg", "check")
    assert (done.returncode, "The baseline covers" in done.stdout) == (0, True)
    assert ("pkg/u.py", "sql-injection", 3) in left(root, "--baseline", "")


def test_it_outlasts_moved_lines_reformatting_and_a_moved_project(root):
    reformatted = GET_USER.replace("execute(query)", "execute(\n        query,  # why\n    )")
    write(root, {"pkg/u.py": ("import os\n\n\n" + reformatted).replace("\n", "\r\n")})
    assert left(root.rename(root.with_name("moved"))) == []


def test_a_second_identical_flaw_is_new(root):
    write(root, {"pkg/u.py": GET_USER.replace("    return", "    db.execute(query)\n    return")})
    assert left(root, "--select", "security") == [("pkg/u.py", "sql-injection", 4)]
    run(root, "check", "--write-baseline")
    rows = json.loads((root / NAME).read_text())["holes"]
    assert [row["count"] for row in rows if row["code"] == "sql-injection"] == [2]


def test_the_same_flaw_in_another_function_or_file_is_new(root):
    write(root, {"pkg/u.py": GET_USER + GET_USER.replace("get_user", "other"), "v.py": GET_USER})
    assert {(path, line) for path, _, line in left(root, "--select", "security")} == {
        ("pkg/u.py", 6),
        ("v.py", 3),
    }


def test_the_stored_form_is_fixed(root):
    row = '{"path": "pkg/u.py", "function": "get_user", "code": "sql-injection", '
    assert f'\n    {row}"fingerprint": "f1483137fb0cf1ed", "count": 1}}' in (root / NAME).read_text()


def test_writing_for_some_files_or_rules_keeps_the_rest_and_drops_what_is_gone(root):
    before = (root / NAME).read_text()
    run(root, "check", "pkg", "--select", "security", "--write-baseline")
    assert (root / NAME).read_text() == before
    (root / "d.py").unlink()
    write(root, {"pkg/u.py": ""})
    run(root, "check", "--write-baseline")
    assert json.loads((root / NAME).read_text()) == {"version": 1, "holes": []}
    assert not list(root.glob(".liftls-*"))


def test_a_named_file_may_lie_outside_the_project(root, tmp_path):
    (root / NAME).unlink()
    assert run(root, "check", "--baseline", "../kept/b.json", "--write-baseline").returncode == 0
    copy = shutil.copytree(root, tmp_path / "copy")
    assert left(copy)
    assert left(copy, "--baseline", "../kept/b.json") == []


@pytest.mark.parametrize(("content", "reason"), [
    ("x = 1\n", "not valid JSON"),
    ('{"version": 2, "holes": {}}', "upgrade"),
    ('{"version": 1, "holes": [{"path": "d.py"}]}', "`holes[0].code`"),
])  # fmt: skip
def test_a_file_that_is_no_baseline_is_named_and_never_replaced(root, content, reason):
    report = ask(write(root, {NAME: content}), "check")
    (error,) = report["errors"]
    assert (error["path"], reason in error["message"], bool(report["holes"])) == (NAME, True, True)
    assert run(root, "check", "--write-baseline").returncode == 2
    assert (root / NAME).read_text() == content


def test_a_named_baseline_that_is_missing_is_an_error(root):
    done = run(root, "check", "--baseline", "typo.json")
    assert (done.returncode, "typo.json: this baseline was skipped" in done.stderr) == (2, True)


def test_fix_leaves_accepted_holes_alone_unless_told(root):
    run(write(root, {"pkg/u.py": "import sqlite3\n" + GET_USER}), "check", "--write-baseline")
    assert ask(root, "fix", "--unsafe")["files"] == []
    assert "pkg/u.py" in [file["path"] for file in ask(root, "fix", "--unsafe", "--baseline", "")["files"]]
