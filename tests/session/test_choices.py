"""Fills that were taken and turned down rank the suggestions for like holes."""

import shutil

import pytest

from liftls import Sessions
from liftls.session.decisions import DecisionReader
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Workspace
from support import ask, write

SOURCE = "".join(f"def {name}(size=1):\n    return size + 1\n\n" for name in ("a", "b", "c"))


class Project:
    def __init__(self, root):
        self.root, self.sessions = write(root, {"m.py": SOURCE}), Sessions(root)
        self.projects, self.decisions = Projects([root], {}), DecisionReader()
        self.workspace = Workspace(lambda: self.projects)

    def open(self, name):
        return self.sessions.open(f"m.py::{name}").session_id

    def hole(self, identifier="type_size"):
        """A hole of `c`, as an editor that stays open has it."""
        path = self.root / "m.py"
        context = self.decisions.of(self.root, path).added_to(self.projects.of(self.root).context(path))
        analysis = self.workspace.analyse(str(path), path.read_text(), context)
        return next(hole for hole in analysis.holes(analysis.function("c")) if hole.identifier == identifier)

    def confidences(self):
        return {fill.value: fill.confidence for fill in self.hole().fills}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_an_accepted_value_rises_and_stays_unsafe(project):
    before = project.hole()
    project.sessions.fill(project.open("a"), "type_size")
    after = project.hole()

    assert after.fills[0].value == before.fills[0].value
    assert after.fills[0].confidence > before.fills[0].confidence
    assert after.fills[0].caveat == before.fills[0].caveat
    assert "`int` was accepted for 1 like hole in this project" in [cited.message for cited in after.evidence]
    assert after.digest == before.digest


def test_a_typed_value_overtakes_the_one_passed_over_in_commands_and_sessions(project):
    before = project.confidences()
    for name in "ab":
        project.sessions.fill(project.open(name), "type_size", "complex")
    holes = ask(project.root, "check", "--select", "missing-parameter-type")["holes"]
    fills = {fill["value"]: fill["confidence"] for fill in holes[-1]["fills"]}

    assert next(iter(fills)) == "complex"
    assert fills["int"] < before["int"]
    assert fills["complex"] < 0.8
    assert "`int`" not in holes[-1]["message"]
    assert project.sessions.fill(project.open("c"), "type_size").revisions[-1].value == "complex"


def test_a_value_typed_in_the_source_counts(project):
    before, session = project.confidences(), project.open("a")
    (project.root / "m.py").write_text(SOURCE.replace("a(size=1)", "a(size: bytes = 1)"))
    project.sessions.sync(session)
    assert "`int` was passed over for 1 like hole in this project" in [
        e.message for e in project.hole().evidence
    ]
    assert project.confidences()["int"] < before["int"]


@pytest.mark.parametrize("retraction", ["undo", "abandon", "delete"])
def test_a_rejected_value_falls_until_that_is_taken_back(project, retraction):
    before, session = project.confidences(), project.open("a")
    project.sessions.reject(session, "type_size", "Anything goes.")
    assert project.confidences()["int"] < before["int"]

    if retraction == "delete":
        shutil.rmtree(project.root / ".liftls")
        project.sessions.reject_checklist(project.open("b"), "Not needed.")
    else:
        getattr(project.sessions, retraction)(session)
    assert project.confidences() == before


def test_descriptions_and_conditions_are_recalled_by_their_parameter(project):
    session = project.open("a")
    project.sessions.fill(session, "document_parameters", "size: How many bytes to read.")
    project.sessions.fill(session, "add_preconditions", "size > 0")

    assert [fill.value for fill in project.hole("document_parameters").fills] == [
        "size: How many bytes to read."
    ]
    assert [fill.value for fill in project.hole("add_preconditions").fills] == ["size > 0"]


def test_a_result_type_says_nothing_of_a_function_with_another_name(project):
    before = project.hole("return_type")
    project.sessions.fill(project.open("a"), "return_type", "object")
    assert project.hole("return_type").fills == before.fills


def test_a_choice_detects_again_only_the_functions_with_a_like_hole(project):
    (project.root / "m.py").write_text(SOURCE + "def d(other):\n    print(other)\n")
    project.sessions.fill(project.open("a"), "type_size")
    project.hole()
    runs = project.workspace.db.runs["detect"]
    project.sessions.fill(project.open("b"), "type_size")
    project.hole()
    assert project.workspace.db.runs["detect"] == runs + 3
