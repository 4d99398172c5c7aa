"""What was not read is never called clean."""

import json

import pytest

from liftls.workspace.files import read_source
from liftls.workspace.filetypes import NotPython
from support import GET_USER, ask, run, write

NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": [GET_USER]}], "nbformat": 4}, indent=1)
CLEAN = "X = 1\n"


@pytest.mark.parametrize(
    "arguments",
    [
        "check nb.ipynb",
        "fix nb.ipynb",
        "lift nb.ipynb",
        "verify nb.ipynb",
        "survey nb.ipynb",
        "session open nb.ipynb::get_user",
        "investigate nb.ipynb::get_user",
    ],
)
def test_every_command_refuses_a_notebook(tmp_path, arguments):
    done = run(write(tmp_path, {"nb.ipynb": NOTEBOOK}), *arguments.split())
    assert done.returncode == (1 if arguments.startswith("investigate") else 2)
    assert "Jupyter notebook" in done.stderr
    assert "No holes" not in done.stdout and "No postconditions" not in done.stdout
    assert not (tmp_path / ".liftls").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("README.md", "# Title\n", r"\.md file"),
        ("data.json", "{}", r"\.json file"),
        ("NB.IPYNB", "", "notebook"),
        ("renamed.py", NOTEBOOK, "notebook"),
        ("requirements.txt", "flask==3.0\n", "no `.py` suffix"),
        ("renamed.py", '{"metadata": {}, "nbformat": 4, "cells": []}', "notebook"),
        ("main.swift", "import Foundation\nprint(1)\n", "no `.py` suffix"),
        ("tool", "#!/usr/bin/env node\nrun(1)\n", "another interpreter"),
        ("data", '{"code": "print(1)"}', "does not read as Python"),
        ("Procfile", "web: gunicorn\n", "does not read as Python"),
        ("LICENSE", "", "does not read as Python"),
        ("deploy", "#!/bin/sh\nmain() {\n  ls\n}\n", "another interpreter"),
        ("App.java", "import java.util.List;\nclass App {}\n", "no `.py` suffix"),
        ("logo.png", b"\x89PNG\0", "binary"),
    ],
)
def test_other_files_are_refused_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(NotPython, match=cause):
        read_source(write(tmp_path, {name: content}) / name)


def test_python_under_another_name_is_read(tmp_path):
    names = {"a.pyi": "", "b.pyw": "", "tool": "#!/usr/bin/env python3\n", "SConstruct": "", "c.wsgi": ""}
    names |= {"app.spec": "", "settings.py.example": ""}
    write(tmp_path, {name: head + GET_USER for name, head in names.items()})
    report = ask(tmp_path, "check", *names)
    assert report["errors"] == []
    assert {hole["path"] for hole in report["holes"]} >= names.keys() - {"a.pyi"}


def test_a_folder_says_which_code_it_passed_over(tmp_path):
    files = {"a.py": CLEAN, "nb.ipynb": NOTEBOOK, "gui.pyw": CLEAN, "old/nb.ipynb": NOTEBOOK}
    root = write(tmp_path / "project", files | {".gitignore": "old\n"})
    (root / "lib").symlink_to(write(tmp_path / "lib", {"b.py": GET_USER}))
    done = run(root, "check")
    assert (done.returncode, done.stdout) == (0, "No holes in 1 file. Not read: gui.pyw and 2 more.\n")
    assert [entry["path"] for entry in ask(root, "check", ".", "gui.pyw")["unread"]] == ["nb.ipynb", "lib"]
    assert "::warning file=nb.ipynb" in run(root, "check", "--format", "github").stdout
    (invocation,) = json.loads(run(root, "check", "--format", "sarif").stdout)["runs"][0]["invocations"]
    assert [note["level"] for note in invocation["toolExecutionNotifications"]] == ["warning"] * 3
    for command in ("fix", "verify", "survey"):
        assert "nb.ipynb: not read: it is a Jupyter notebook" in run(root, command).stderr


def test_a_folder_without_python_fails_unless_there_is_other_work(tmp_path):
    write(tmp_path, {"docs/nb.ipynb": NOTEBOOK, "src/a.py": CLEAN})
    done = run(tmp_path, "check", "docs")
    assert (done.returncode, done.stdout) == (2, "No file was analysed.\n")
    assert "docs: it has no Python file" in done.stderr
    done = run(tmp_path, "check", "docs", "src", "--shard", "1/2")
    assert (done.returncode, "docs: not read: it has no Python file" in done.stderr) == (0, True)
