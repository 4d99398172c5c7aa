import pytest

from liftls import LiftlsError, Sessions
from liftls.workspace.cache import lifts
from support import ask, run, write

HALF = "def half(n: int) -> int:\n    return n // 2\n"


def verdicts(session):
    return [result["verdict"] for result in session.current_draft.smt_results if result["check"] == "proof"]


def test_a_verdict_is_on_the_draft_and_stands_until_its_code_changes(project):
    project.open(HALF, "half")
    assert project.sessions.verify(project.id).revision_count == project.now.revision_count == 0
    project.fill("add_postconditions", "result < n")
    refused = run(project.root, "session", "verify", project.id)
    assert (refused.returncode, "Refuted: `__return__ < n`" in refused.stdout) == (1, True)
    assert verdicts(project.now) == ["refuted"]

    assert verdicts(project.fill("add_preconditions", "n > 0")) == []
    verified = ask(project.root, "session", "verify", project.id)
    assert (verified["revisions"][-1]["value"], project.file.read_text()) == ("1 proved", HALF)
    assert project.sessions.verify(project.id).revision_count == verified["revision_count"]

    project.written()
    assert verdicts(project.finalize()) == ["proved"]
    assert verdicts(project.type("n // 2", "n * 2")) == []


def test_a_contradictory_draft_is_not_proved(project):
    project.open(HALF, "half")
    project.fill("add_preconditions", "n > 5\nn < 2")
    project.fill("add_postconditions", "result < 0")
    assert verdicts(project.sessions.verify(project.id)) == ["contradictory"]


def test_a_refuted_postcondition_can_be_dropped_in_the_session(project):
    session = project.open(HALF.replace("\n", '\n    """post: __return__ < n"""\n', 1), "half")
    assert project.hole(session.ambiguities[0]).type_hint == "AssertionConflict"
    assert not any(
        "conflict" in name for name in project.fill(session.ambiguities[0], "drop __return__ < n").ambiguities
    )
    assert "post:" not in project.written()


def test_a_verified_session_shows_the_verdict_on_the_code_as_it_is_now(tmp_path):
    source = 'def one(x: int) -> int:\n    """post: __return__ > 0"""\n    return 1\n'
    sessions = Sessions(write(tmp_path, {"a.py": source}))
    sessions.verify(sessions.open("a.py::one").session_id)
    write(tmp_path, {"a.py": source.replace("return 1", "return x")})
    assert verdicts(sessions.show("a.py::one")) == ["refuted"]


def test_one_failing_call_is_one_hole_and_takes_a_precondition(project):
    stated = '\n    """\n    post: __return__ < n\n    post: __return__ - 1 < n - 1 or n > 9\n    """\n'
    session = project.open(HALF.replace("\n", stated, 1), "half")
    (hole,) = (name for name in session.ambiguities if "conflict" in name)
    with pytest.raises(LiftlsError, match="words cannot"):
        project.fill(hole, "It has to be positive.")
    assert not any("conflict" in name for name in project.fill(hole, "n > 0").ambiguities)
    assert verdicts(project.sessions.verify(project.id)) == ["proved", "proved"]


def test_an_edit_to_a_post_line_needs_no_answer(project):
    project.open(HALF, "half")
    project.fill("add_postconditions", "2 * result <= n")
    project.written()
    session = project.type("2 * __return__ <= n", "2 * __return__ >= n - 1")
    assert session.revisions[-1].events[0].action == "edit"
    project.sessions.reject_checklist(project.id, "Enough.")
    assert project.sessions.finalize(project.id).current_draft.ir.assertions[0].predicate.endswith("n - 1")


def test_the_state_on_entry_goes_into_a_post_line_in_any_style(project):
    project.open(
        "def grow(xs: list[int]) -> None:\n    xs.append(1)\n", "grow", 'contract-style = "icontract"'
    )
    with pytest.raises(LiftlsError, match="`ys` is none"):
        project.fill("add_postconditions", "len(xs) > len(__old__.ys)")
    project.fill("add_postconditions", "len(xs) > len(__old__.xs)")
    assert "post: len(xs) > len(__old__.xs)\n" in project.written()


def test_a_command_lifts_only_what_its_function_needs(project, monkeypatch):
    others = "".join(f"def other_{n}(x: int) -> int:\n    return x + {n}\n" for n in range(30))
    lifted, lift = [], lifts.lift_text
    monkeypatch.setattr(lifts, "lift_text", lambda kind, text: lifted.append(text) or lift(kind, text))
    project.open(others + HALF, "half")
    project.fill("add_preconditions", "n > 0")
    assert "if not (n > 0)" in project.written()
    assert lifted and not [text for text in lifted if "other_2" in text]
    # A verdict takes a look at the whole file, which the next command finds in the cache.
    project.fill("add_postconditions", "result < n")
    lifted.clear()
    assert verdicts(project.sessions.verify(project.id)) == ["proved"]
    assert not [text for text in lifted if "other_29" in text]
