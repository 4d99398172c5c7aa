from liftls import Sessions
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
