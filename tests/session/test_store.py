import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from liftls.session.history import list_sessions, record_fill

from liftls.engine import fills
from liftls.engine.workspace import Workspace
from liftls.model.errors import LiftlsError
from liftls.rewrite import apply_edits
from support import DISCOUNT, GET_USER, ask, context, run, write


def fill_first(root, text):
    workspace = Workspace()
    analysis = workspace.analyse(str(root / "a.py"), text, context())
    offer = fills.offers(workspace, analysis, analysis.reported()[0])[0]
    return record_fill(workspace, analysis, offer, root), apply_edits(text, offer.edits)


def test_each_fill_adds_a_draft_to_the_same_session(tmp_path):
    first, text = fill_first(tmp_path, DISCOUNT)
    second, _ = fill_first(tmp_path, text)
    assert second.session_id == first.session_id
    assert (second.current_draft.version, second.revision_count) == (3, 2)
    assert [(one.hole, one.value) for one in second.revisions] == [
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
    assert [one["location"] for one in original if one["analysis"] == "taint"] == [
        "a.py:1:14",
        "a.py:2:13",
        "a.py:3:12",
    ]
    assert {one["id"] for one in original} <= {one.id for one in draft.ir.metadata.evidence}
    assert draft.metadata["improvements_detected"]["by_priority"]["critical"] == 1
    assert draft.metadata["reverse_analysis"]["evidence_counts"]["taint"] == 3


def test_the_commands_find_a_session_from_any_folder_by_prefix_or_subject(tmp_path):
    write(tmp_path, {"sub/b.py": ""})
    session, _ = fill_first(tmp_path, DISCOUNT)
    (listed,) = ask(tmp_path / "sub", "session", "list")
    assert listed == session.model_dump() == ask(tmp_path, "session", "show", session.session_id[:5])
    assert "fill type_price = float" in run(tmp_path, "session", "show", "a.py::calculate_discount").stdout


def test_reading_creates_nothing_and_writing_hides_itself_from_git(tmp_path):
    assert list_sessions(tmp_path) == []
    assert list(tmp_path.iterdir()) == []
    fill_first(tmp_path, DISCOUNT)
    assert (tmp_path / ".liftls/.gitignore").read_text() == "*\n"


def test_a_store_of_schema_1_opens(tmp_path):
    (tmp_path / ".liftls").mkdir()
    with closing(sqlite3.connect(tmp_path / ".liftls/sessions.db")) as db:
        db.executescript((Path(__file__).parent / "schema_1.sql").read_text())
    (session,) = list_sessions(tmp_path)
    assert (session.metadata["subject"], session.current_draft.version) == ("a.py::calculate_discount", 2)
    assert fill_first(tmp_path, DISCOUNT.replace("(price,", "(price: float,"))[0].current_draft.version == 3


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
