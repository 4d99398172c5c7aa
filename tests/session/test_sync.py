import pytest

from liftls import LiftlsError
from support import DISCOUNT, ask, write

TYPED = '''\
def share(total: int, people: int) -> float:
    """Split a bill between people."""
    assert people > 0
    return total / people
'''


def drift(project):
    return [hole["identifier"] for hole in ask(project.root, "check", "--select", "spec-drift")["holes"]]


def changes(session):
    holes = [hole for hole in session.current_draft.open_holes() if hole.type_hint == "SpecChange"]
    return sorted((hole.constraints["change"], hole.constraints["after"] or "") for hole in holes)


def test_an_edit_that_changes_no_clause_makes_no_draft(project):
    project.open(TYPED, "share")
    assert project.type("def share", "import os\n\n\ndef share").current_draft.version == 1


def test_a_fill_typed_by_hand_is_recorded_and_undoing_it_reopens_the_hole(project):
    project.open()
    session = project.type("(price,", "(price: Money,")
    assert "type_price" not in session.ambiguities
    assert (session.revisions[-1].hole, session.revisions[-1].value) == ("type_price", "Money")
    session = project.type("price: Money", "price")
    assert "type_price" in session.ambiguities and changes(session) == []
    assert "Money" in project.hole("type_price").constraints["suggestions"]


def test_other_differences_are_suggestions_to_accept_or_reject(project):
    project.open(TYPED, "share")
    project.type("total: int", "total: float")
    project.type("    assert people > 0\n", "")
    session = project.type("    return", "    open('log').close()\n    return")
    assert {("changed", "float"), ("removed", "")} < set(changes(session))
    assert "added" in dict(changes(session))
    for hole in session.current_draft.open_holes():
        if hole.constraints.get("change") == "removed":
            project.sessions.reject(project.id, hole.identifier, "The check stays.")
        elif hole.type_hint == "SpecChange":
            project.fill(hole.identifier)
    text = project.written()
    assert "total: float" in text and "people > 0" in text and "open('log')" in text
    assert changes(project.now) == []


def test_generation_keeps_an_unrelated_edit_and_refuses_a_conflicting_one(project):
    project.open()
    project.fill("type_price", "int")
    edited = "RATE = 1\n" + DISCOUNT.replace("(price,", "(price: str,")
    project.file.write_text(edited)
    with pytest.raises(LiftlsError, match=r"Nothing was generated.*sync_type_price"):
        project.written()
    assert project.file.read_text() == edited
    project.sessions.reject(project.id, "sync_type_price", "It is a number.")
    assert project.written() == edited.replace("str", "int")


def test_a_departure_from_a_finalized_spec_is_drift_until_it_is_accepted(project):
    project.open(TYPED, "share")
    project.finalize()
    assert drift(project) == []
    project.file.write_text(TYPED.replace("-> float", "-> int"))
    (hole,) = drift(project)
    assert project.fill(hole).status == "finalized"
    assert drift(project) == []


def test_a_session_follows_a_rename_and_a_move_with_its_pending_fills(project):
    project.open()
    project.fill("type_price", "int")
    assert project.type("calculate_discount", "discounted").title == "a.py::discounted"
    write(project.root, {"a.py": "", "shop/b.py": "import os\n" + project.file.read_text()})
    assert project.sessions.open("shop/b.py::discounted").session_id == project.id
    project.written()
    assert "def discounted(price: int," in (project.root / "shop/b.py").read_text()


def test_an_ambiguous_match_is_orphaned_and_not_guessed(project):
    project.open()
    twins = DISCOUNT.replace("calculate", "one") + DISCOUNT.replace("calculate", "other")
    with pytest.raises(LiftlsError, match="have the same body"):
        project.type(DISCOUNT, twins)
    assert project.now.metadata["orphaned"]
    session = project.type(DISCOUNT.replace("calculate", "one"), "")
    assert (session.title, "orphaned" in session.metadata) == ("a.py::other_discount", False)


def test_a_function_that_does_not_parse_is_neither_orphaned_nor_written(project):
    project.open()
    project.fill("type_price", "int")
    project.file.write_text(DISCOUNT.replace("(1 -", "((1 -"))
    with pytest.raises(LiftlsError, match="Mend it first"):
        project.written()
    assert "orphaned" not in project.now.metadata


@pytest.mark.parametrize(
    ("files", "title"),
    [
        ({"a.py": DISCOUNT.replace("calculate_", "").replace("1 -", "1.0 -")}, "a.py::discount"),
        ({"a.py": DISCOUNT.replace("calculate_", "").replace(":\n", ":\n    'Doc.'\n")}, "a.py::discount"),
        ({"a.py": "", "b.py": DISCOUNT.replace("return", "return 0 +")}, "b.py::calculate_discount"),
        ({"a.py": DISCOUNT.replace("calculate_", "") + "def calculate_discount(x): ...\n"}, "a.py::discount"),
    ],
)
def test_a_session_follows_a_function_that_was_also_edited_or_whose_name_was_reused(project, files, title):
    project.open()
    write(project.root, files)
    assert project.sessions.sync(project.id).title == title


@pytest.mark.parametrize("twin_file", ["a.py", "b.py"])
def test_a_twin_that_was_there_all_along_does_not_inherit_the_session(project, twin_file):
    twin = DISCOUNT.replace("calculate", "other")
    write(project.root, {"b.py": twin * (twin_file == "b.py")})
    project.open(DISCOUNT + twin * (twin_file == "a.py"))
    with pytest.raises(LiftlsError, match="is gone"):
        project.type(DISCOUNT, "def unrelated(price, discount_rate):\n    print(price)\n")
