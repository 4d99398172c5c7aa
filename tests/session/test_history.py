import json

import pytest

import liftls
from liftls import LiftlsError, Sessions
from liftls.data.detector import Detector, Function
from support import DISCOUNT, FOREIGN_IR, write


def test_opening_again_gives_the_same_session(project):
    assert project.open() == project.sessions.open("a.py::calculate_discount")


def test_undo_steps_back_through_fills_and_rejections(project):
    first = project.open()
    project.fill("type_price", "int")
    project.sessions.reject(project.id, "add_rationale", "It is obvious.")
    assert "add_rationale" in project.sessions.undo(project.id).ambiguities
    last = project.sessions.undo(project.id)
    assert (last.ambiguities, last.current_draft.version, last.revision_count) == (first.ambiguities, 5, 4)
    assert project.written() == DISCOUNT
    with pytest.raises(LiftlsError, match="nothing to undo"):
        project.sessions.undo(project.id)


def test_undoing_a_fill_that_was_written_takes_it_out_at_the_next_generation(project):
    project.open()
    project.fill("type_price", "int")
    assert "price: int" in project.written()
    assert "type_price" in project.sessions.undo(project.id).ambiguities
    assert project.written() == DISCOUNT


def test_a_diff_names_the_clauses_and_the_holes(project):
    project.open()
    project.fill("type_price", "int")
    project.fill("add_preconditions", "price > 0")
    diff = project.sessions.diff(project.id, 1, 3)
    assert {(change.change, change.after) for change in diff.changes} >= {
        ("added", "int"),
        ("added", "price > 0"),
    }
    assert diff.closed == ["add_preconditions", "type_price"]
    assert project.sessions.diff(project.id).closed == ["add_preconditions"]
    with pytest.raises(LiftlsError, match="no draft 9"):
        project.sessions.diff(project.id, 9)


def test_finalize_names_the_open_holes_and_the_checklist_goes_in_one_step(project):
    project.open()
    session = project.sessions.reject_checklist(project.id, "A one-liner.")
    assert (session.ambiguities, session.revision_count) == (
        ["type_price", "type_discount_rate", "return_type"],
        1,
    )
    with pytest.raises(LiftlsError, match="open holes: type_price, type_discount_rate, return_type"):
        project.sessions.finalize(project.id)
    for hole in session.ambiguities:
        project.fill(hole)
    assert project.sessions.finalize(project.id).status == "finalized"
    with pytest.raises(LiftlsError, match="finalized"):
        project.fill("add_preconditions", "price > 0")
    assert project.sessions.undo(project.id).status == "active"


def test_an_abandoned_session_keeps_its_history_and_makes_way_for_a_new_one(project):
    project.open()
    project.fill("type_price", "int")
    assert project.sessions.abandon(project.id).revision_count == 2
    with pytest.raises(LiftlsError, match="abandoned"):
        project.fill("return_type", "int")
    fresh = project.sessions.open("a.py::calculate_discount")
    assert fresh.session_id != project.id and "type_price" in fresh.ambiguities


@pytest.mark.parametrize("is_imported", [False, True])
def test_an_export_is_restored_whole_in_another_project(project, tmp_path_factory, is_imported):
    holes = (project.adopt(FOREIGN_IR) if is_imported else project.open()).ambiguities
    project.fill(next(name for name in holes if name.startswith("type_")), "int")
    project.sessions.reject(project.id, "add_rationale", "No need.")
    exported = json.loads(json.dumps(project.sessions.export(project.id)))
    other = Sessions(write(tmp_path_factory.mktemp("other"), {"a.py": DISCOUNT}))
    assert other.export(other.import_ir(exported).session_id) == exported
    assert other.generate(project.id).code == project.sessions.generate(project.id).code
    assert "add_rationale" in other.undo(project.id).ambiguities
    assert other.import_ir(exported).session_id != project.id


def test_an_export_from_a_newer_version_is_refused(project):
    project.open()
    with pytest.raises(LiftlsError, match="newer liftls"):
        project.sessions.import_ir(project.sessions.export(project.id) | {"export_version": 2})


def test_markdown_shows_the_spec_and_keeps_users_text_as_text(project):
    project.open()
    project.fill("add_preconditions", "price > 0")
    project.sessions.reject(project.id, "add_rationale", "<b>See</b> [this](x)\n# Title")
    page = project.sessions.export_markdown(project.id)
    assert "- **Requires:** `price > 0`" in page
    assert [line for line in page.split("\n") if line.startswith("# ")] == ["# `a.py::calculate_discount`"]
    assert "<b>" not in page and "[this](x)" not in page


def test_the_public_names_are_what_the_operations_give(project):
    session = project.open()
    given = [
        project.sessions.diff(project.id),
        project.sessions.generate(project.id),
        project.sessions.next(project.id),
        LiftlsError(),
        session,
        project.sessions,
    ]
    assert [getattr(liftls, name) for name in liftls.__all__] == [
        Detector,
        type(given[0]),
        Function,
        *map(type, given[1:]),
    ]


@pytest.mark.parametrize("is_synced", [False, True])
def test_undo_never_takes_out_words_that_the_user_wrote(project, is_synced):
    project.open()
    project.fill("add_preconditions", "price > 0")
    project.file.write_text(project.written().replace("> 0`.", "> 0`. Ask billing."))
    if is_synced:
        project.sessions.sync(project.id)
    project.sessions.undo(project.id)
    assert "Ask billing." in project.written() and "raise ValueError" not in project.written()


def test_a_rewritten_body_is_not_undone_in_the_session(project):
    project.open("def f(x, y):\n    if x is None:\n        return 0\n    return y / x\n", "f")
    project.fill("add_preconditions")
    project.written()
    with pytest.raises(LiftlsError, match="undo it there"):
        project.sessions.undo(project.id)
