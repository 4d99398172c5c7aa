"""A session never looks done while its code has a hole, whether or not it has been synced."""

import pytest

from liftls import LiftlsError
from liftls.formats import page
from support import GET_USER, run

HALF = '''\
import os


def half(n: int) -> int:
    """post: __return__ < n"""
    assert n > 0
    return n // 2
'''


@pytest.fixture
def finalized(project):
    project.open(HALF, "half")
    assert project.finalize().ambiguities == project.now.ambiguities == []
    return project


def codes(session):
    return {hole.text("code") for hole in session.current_draft.open_holes()}


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("// 2", "// 2 + 1", "conflicting-spec"),
        ("    return", "    os.system('ls ' + input())\n    return", "command-injection"),
        ("    return", "    password = 'hunter2!'\n    return", "hardcoded-secret"),
        ("n: int", "n: float", "spec-drift"),
    ],
)
def test_a_finalized_function_has_the_holes_that_check_reports(finalized, old, new, code):
    sessions, stored = finalized.sessions, finalized.sessions.export(finalized.id)
    finalized.file.write_text(HALF.replace(old, new))
    (listed,) = sessions.all()
    assert code in codes(listed) and listed == finalized.now
    assert (listed.status, listed.current_draft.validation_status) == ("finalized", "incomplete")
    assert sessions.next(finalized.id).identifier == listed.ambiguities[0]
    assert listed.ambiguities[0] in sessions.export_markdown(finalized.id)
    assert sessions.export(finalized.id) == stored
    assert sessions.sync(finalized.id).ambiguities == listed.ambiguities
    finalized.file.write_text(HALF)
    assert finalized.now.ambiguities == []


def test_the_commands_show_a_flaw_that_an_edit_to_another_file_has_made(project):
    project.open("def read(path: str) -> None:\n    open(path).close()\n", "read")
    project.finalize()
    ctx = "from flask import request\nfrom a import read\ndef get():\n    read(request.args['name'])\n"
    (project.root / "view.py").write_text(ctx)
    assert "1 open hole" in run(project.root, "session", "list").stdout
    for verb in ("show", "next"):
        assert "security_high" in run(project.root, "session", verb, project.id).stdout


def test_a_new_hole_of_a_finalized_function_can_be_rejected_but_not_filled(finalized):
    (hole,) = finalized.type("// 2", "// 2 + 1").ambiguities
    with pytest.raises(LiftlsError, match="is finalized"):
        finalized.fill(hole, "n > 2")
    finalized.sessions.reject(finalized.id, hole, "Never called with 1 or 2.")
    assert (finalized.now.status, finalized.now.ambiguities) == ("finalized", [])


def test_a_new_session_shows_the_drift_from_the_finalized_one(finalized):
    finalized.file.write_text(HALF.replace("n: int", "n: float"))
    finalized.sessions.open("a.py::half")
    shown = finalized.sessions.show("a.py::half")
    assert shown.status == "active" and "sync_type_n" in shown.ambiguities


def test_a_fill_that_was_finalized_but_never_generated_leaves_its_hole_open(project):
    injection = project.open("import sqlite3\n" + GET_USER, "get_user").ambiguities[0]
    project.fill(injection)
    assert page.standing(project.finalize()).endswith("1 change not yet in the code")
    assert injection in project.now.ambiguities
    project.written()
    assert project.now.ambiguities == []


@pytest.mark.parametrize("text", [HALF + "    if\n", ""])
def test_a_function_that_cannot_be_read_does_not_look_done(finalized, text):
    finalized.file.write_text(text)
    assert page.standing(finalized.now).endswith("code not read")
    with pytest.raises(LiftlsError, match=r"Mend it|is gone"):
        finalized.sessions.next(finalized.id)


def test_a_fill_of_the_body_that_is_undone_is_no_longer_claimed(project):
    injection = project.open(flawed := "import sqlite3\n" + GET_USER, "get_user").ambiguities[0]
    project.fill(injection)
    project.written()
    project.file.write_text(flawed)
    assert injection in project.now.ambiguities
    assert f"reopen {injection}" in project.now.metadata["unsynced"]
    assert project.sessions.sync(project.id).current_draft.state.decisions == []


def test_a_list_without_suggestions_has_the_same_holes(finalized):
    finalized.file.write_text(HALF.replace("// 2", "// 2 + 1") + "import sqlite3\n" + GET_USER)
    finalized.sessions.open("a.py::get_user")
    whole, brief = finalized.sessions.all(), finalized.sessions.all(suggestions=False)
    assert all(session.ambiguities for session in whole)
    assert [session.ambiguities for session in brief] == [session.ambiguities for session in whole]
