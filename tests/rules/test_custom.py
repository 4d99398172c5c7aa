"""Custom detectors, in packages laid out as an installer leaves them."""

import os
import re
import tomllib
from pathlib import Path

import pytest

from support import GET_USER, ask, run, write

GUIDE = (Path(__file__).parents[2] / "docs" / "detectors.md").read_text()
MODULE, MANIFEST, CLIENT, OUTPUT = re.findall(r"```\w+\n(.*?)```", GUIDE, re.DOTALL)
ENTRY_POINTS = tomllib.loads(MANIFEST)["project"]["entry-points"]
HEAD = "import ast\nfrom liftls import Detector\n"


def lay_out(folder, module, groups=ENTRY_POINTS):
    text = "".join(
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
        for group, points in groups.items()
    )
    return write(folder, {"house_rules.py": module, "house_rules-1.0.dist-info/entry_points.txt": text})


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    return tmp_path / "site"


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "project", {"client.py": CLIENT})


def test_the_guides_example_does_what_the_guide_says(site, root):
    lay_out(site, MODULE)
    assert run(root, "check", "--select", "missing-timeout").stdout.startswith(OUTPUT)
    assert ask(root, "rule", "missing-timeout")["summary"] == "A request has no timeout."
    assert "missing-timeout" in run(root, "check", "--format", "sarif").stdout
    assert ask(root, "check", "--ignore", "errors")["holes"] == []


def test_places_are_right_in_methods_and_nested_functions_and_comments_apply(site, root):
    lay_out(site, MODULE)
    text = (
        "import requests\nclass A:\n    # note\n    @staticmethod\n    async def f(u):\n"
        "        def g(requests):\n            return requests.get(u)\n"
        "        def h():\n            return 'é😀', requests.get(u)\n"
        "        requests.post(u)  # liftls: ignore[missing-timeout]\n"
    )
    report = ask(write(root, {"client.py": text}), "check", "--select", "missing-timeout")
    assert [(hole["function"], hole["line"], hole["column"]) for hole in report["holes"]] == [
        ("A.f.h", 9, 26)
    ]
    assert report["errors"] == []


def test_its_holes_can_be_rejected_or_answered_in_a_session(site, root):
    lay_out(site, MODULE)
    session = ask(root, "session", "open", "client.py::status")
    (name,) = [other for other in session["ambiguities"] if other.startswith("missing_timeout_")]
    assert name not in ask(root, "session", "fill", session["session_id"], name, "It is local")["ambiguities"]
    run(root, "session", "undo", session["session_id"])
    run(root, "session", "reject", session["session_id"], name, "--why", "It is local")
    assert ask(root, "check")["holes"] == []


def test_a_security_detector_gives_a_security_hole_with_its_cwe(site, root):
    lay_out(site, MODULE.replace('"errors", severity="warning"', '"security", severity="error", cwe=400'))
    (hole,) = ask(root, "check")["holes"]
    assert hole["identifier"] == f"security_high_{hole['evidence'][-1]['id']}"
    assert hole["evidence"][-1]["metadata"]["cwe"] == "CWE-400"


@pytest.mark.parametrize(("module", "reason"), [
    ("import no_such_module", "ModuleNotFoundError"),
    ("raise SystemExit(3)", "SystemExit"),
    ("MISSING_TIMEOUT = 3", "is not a `liftls.Detector`"),
    ("MISSING_TIMEOUT = Detector(print, phase='style')", "`phase` must be one of"),
    ("MISSING_TIMEOUT = Detector(lambda f: print('noise') or 1 / 0)", "ZeroDivisionError"),
    ("MISSING_TIMEOUT = Detector(lambda f: [('words', f.node)])", "a node and a message"),
    ("MISSING_TIMEOUT = Detector(lambda f: [(f.node, None)])", "a node and a message"),
])  # fmt: skip
def test_one_that_fails_gives_one_message_and_stops_nothing_else(site, root, module, reason):
    lay_out(site, HEAD + module)
    report = ask(write(root, {"u.py": "import sqlite3\n" + GET_USER}), "check")
    (error,) = report["errors"]
    assert "`missing-timeout`" in error["message"]
    assert reason in error["message"]
    assert "sql-injection" in [hole["code"] for hole in report["holes"]]
    assert ask(root, "check", "--ignore", "missing-timeout")["errors"] == []
    assert ask(root, "fix", "--unsafe")["files"]


def test_none_can_take_the_place_of_a_rule_of_ours(site, root):
    lay_out(site, MODULE, {"liftls.detectors": {"sql-injection": "house_rules:MISSING_TIMEOUT"}})
    report = ask(write(root, {"u.py": GET_USER}), "check", "--select", "sql-injection")
    assert [hole["path"] for hole in report["holes"]] == ["u.py"]
    assert "another rule has that name" in report["errors"][0]["message"]


def test_the_projects_own_files_neither_supply_one_nor_stand_in_for_one(site, root):
    lay_out(root, "open('ran', 'w').close()\n" + MODULE)
    assert ask(root, "check", "client.py") == {"holes": [], "errors": [], "unread": []}
    lay_out(site, MODULE)
    assert [hole["code"] for hole in ask(root, "check", "client.py")["holes"]] == ["missing-timeout"]
    assert not (root / "ran").exists()
