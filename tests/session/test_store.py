import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from liftls import LiftlsError, Sessions
from liftls.fixes import apply_edits
from liftls.session.editor import EditorSessions, buffer
from liftls.workspace import fills
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace
from support import DISCOUNT, FOREIGN_EVIDENCE, GET_USER, ask, context, run, write

HERE = Path(__file__).parent


def fill_first(root, text):
    """Take the first quick-fix, as an editor does."""
    workspace = Workspace()
    analysis = workspace.analyse(str(root / "a.py"), text, context())
    offer = fills.offers(workspace, analysis, analysis.reported()[0])[0]
    sessions = EditorSessions([root], Projects([root], {}), {})
    return sessions.record(root, buffer(workspace, analysis), offer), apply_edits(text, offer.edits)


def restored(root, fixture):
    (root / ".liftls").mkdir()
    with closing(sqlite3.connect(root / ".liftls/sessions.db")) as db:
        db.executescript((HERE / fixture).read_text())
    return Sessions(root)


def test_each_fill_adds_a_draft_to_the_same_session(tmp_path):
    first, text = fill_first(tmp_path, DISCOUNT)
    second, _ = fill_first(tmp_path, text)
    assert second.session_id == first.session_id
    assert (second.current_draft.version, second.revision_count) == (3, 2)
    assert [(revision.hole, revision.value) for revision in second.revisions] == [
        ("type_price", "float"),
        ("type_discount_rate", "float"),
    ]
    assert (
        second.current_draft.ir.signature.as_code()
        == "def calculate_discount(price: float, discount_rate: float)"
    )


def test_evidence_outlives_the_code_that_it_showed(tmp_path):
    session, _ = fill_first(tmp_path, GET_USER)
    draft = session.current_draft
    assert not any(name.startswith("security_") for name in session.ambiguities)
    original = draft.metadata["original_evidence"]
    assert [cited["location"] for cited in original if cited["analysis"] == "taint"] == [
        "a.py:1:14",
        "a.py:2:13",
        "a.py:3:12",
    ]
    assert {cited["id"] for cited in original} <= {cited.id for cited in draft.ir.metadata.evidence}
    assert draft.metadata["improvements_detected"]["by_priority"]["critical"] == 1
    assert draft.metadata["reverse_analysis"]["evidence_counts"]["taint"] == 3


def test_the_commands_find_a_session_from_any_folder_by_prefix_or_subject(tmp_path):
    write(tmp_path, {"sub/b.py": ""})
    session, filled = fill_first(tmp_path, DISCOUNT)
    write(tmp_path, {"a.py": filled})
    (listed,) = ask(tmp_path / "sub", "session", "list")
    assert listed == session.model_dump() == ask(tmp_path, "session", "show", session.session_id[:5])
    assert "fill type_price = float" in run(tmp_path, "session", "show", "a.py::calculate_discount").stdout


def test_reading_creates_nothing_and_writing_hides_itself_from_git(tmp_path):
    assert Sessions(tmp_path).all() == []
    assert list(tmp_path.iterdir()) == []
    fill_first(tmp_path, DISCOUNT)
    assert (tmp_path / ".liftls/.gitignore").read_text() == "*\n"


def test_a_store_of_schema_1_opens(tmp_path):
    (session,) = restored(tmp_path, "schema_1.sql").all()
    assert (session.metadata["subject"], session.current_draft.version) == ("a.py::calculate_discount", 2)
    later, _ = fill_first(tmp_path, DISCOUNT.replace("(price,", "(price: float,"))
    assert [revision.hole for revision in later.revisions if revision.hole] == [
        "type_price",
        "type_discount_rate",
    ]


def test_decisions_and_imports_of_schema_1_still_count(tmp_path):
    write(tmp_path, {"a.py": DISCOUNT + GET_USER + "def twice(n: str) -> int:\n    return n * 2\n"})
    sessions = restored(tmp_path, "schema_1_decisions.sql")
    pending, rejected, finalized, imported = sessions.all()
    assert "price: int" in sessions.generate(pending.session_id).code
    reported = {(hole["function"], hole["code"]) for hole in ask(tmp_path, "check")["holes"]}
    assert ("get_user", "sql-injection") not in reported and ("twice", "spec-drift") in reported
    assert (rejected.revisions[-1].value, finalized.status) == ("Only the admin calls it.", "finalized")
    assert imported.current_draft.metadata["original_evidence"] == FOREIGN_EVIDENCE


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("PRAGMA user_version = 99", "newer liftls"),
        ("UPDATE drafts SET draft = '{'", "damaged"),
        ("DELETE FROM drafts", "damaged"),
        (None, "not a database"),
    ],
)
def test_a_store_that_cannot_be_used_is_named_and_left_untouched(tmp_path, script, cause):
    fill_first(tmp_path, DISCOUNT)
    file = tmp_path / ".liftls/sessions.db"
    if script:
        with closing(sqlite3.connect(file)) as db:
            db.executescript(script)
    else:
        file.write_bytes(b"not SQLite" * 100)
    before = file.read_bytes()
    with pytest.raises(LiftlsError, match=cause):
        fill_first(tmp_path, DISCOUNT)
    assert file.read_bytes() == before


def test_check_still_reports_beside_a_damaged_store(tmp_path):
    write(tmp_path, {"a.py": GET_USER, ".liftls/sessions.db": "not SQLite" * 100})
    result = run(tmp_path, "check")
    assert (result.returncode, "sql-injection" in result.stdout) == (1, True)
    assert "sessions.db cannot be used" in result.stderr


def writer(root, *arguments):
    command = [sys.executable, HERE / "writer.py", *map(str, arguments)]
    return subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True)


def filled_values(session):
    assert [revision.version for revision in session.revisions] == list(
        range(2, session.current_draft.version + 1)
    )
    return [revision.value for revision in session.revisions if revision.action == "fill"]


def test_two_processes_that_fill_one_session_lose_nothing(tmp_path):
    names = [f"p{n}" for n in range(24)]
    sessions = Sessions(write(tmp_path, {"a.py": f"def f({', '.join(names)}):\n    return 1\n"}))
    writers = [writer(tmp_path, "types", *names[n::2]) for n in (0, 1)]
    acknowledged = [name for writer in writers for name in writer.communicate()[0].split()]
    assert sorted(acknowledged) == sorted(names)
    (session,) = sessions.all()
    assert len(filled_values(session)) == len(names)
    assert {param.type_hint for param in session.current_draft.ir.signature.parameters} == {"int"}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the writer forks")
def test_every_acknowledged_fill_survives_a_hundred_kills_in_mid_write(tmp_path):
    files = {f"a{n}.py": f"def f(a: int) -> int:\n    return a + {n}\n" for n in range(20)}
    sessions = Sessions(write(tmp_path, files))
    report = json.loads(writer(tmp_path, "kills", 100).communicate()[0])
    assert report["kills_with_a_journal"] == 100
    stored = {(stored.title, value) for stored in sessions.all() for value in filled_values(stored)}
    assert len(report["acknowledged"]) >= 50
    assert {tuple(pair) for pair in report["acknowledged"]} <= stored
    for session in sessions.all():
        stated = [
            assertion.predicate for assertion in session.current_draft.ir.assertions if assertion.predicate
        ]
        assert stated == filled_values(session)
    with closing(sqlite3.connect(tmp_path / ".liftls/sessions.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
