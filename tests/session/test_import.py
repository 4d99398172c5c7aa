import copy
import json
import re

import pytest

from liftls import LiftlsError
from support import FOREIGN_EVIDENCE, FOREIGN_IR, GET_USER, ask, write


def changed(path, value):
    ir = part = copy.deepcopy(FOREIGN_IR)
    *way, last = path
    for step in way:
        part = part[step]
    part[last] = value
    return ir


def test_findings_become_holes_by_severity_each_in_its_section_with_its_evidence(project):
    session = project.adopt(FOREIGN_IR)
    assert session.ambiguities[:2] == ["security_critical_s1", "security_high_s2"]
    ir = session.current_draft.ir
    links = {
        hole.identifier: hole.constraints["evidence_ids"]
        for part in (ir.intent, *ir.assertions)
        for hole in part.holes
        if hole.constraints["evidence_ids"]
    }
    assert links == {
        "security_medium_batch": ["s3", "s4"],
        "security_critical_s1": ["s1"],
        "security_high_s2": ["s2"],
        "strengthen_invariants": ["t1"],
    }
    assert "specify_resource_cleanup" in [hole.identifier for part in ir.effects for hole in part.holes]
    assert [hole.identifier for hole in ir.signature.holes] == ["type_name", "document_parameters"]


def test_evidence_and_unknown_keys_survive_fills_and_export(project):
    project.adopt(FOREIGN_IR)
    project.fill("clarify_intent", "Load the users who have a name.")
    draft = project.sessions.export(project.id)["current_draft"]
    assert draft["metadata"]["original_evidence"] == FOREIGN_EVIDENCE
    assert draft["ir"]["metadata"]["evidence"][: len(FOREIGN_EVIDENCE)] == FOREIGN_EVIDENCE
    assert (draft["ir"]["vendor"], draft["ir"]["intent"]["mood"]) == ({"run": 7}, "calm")


def test_an_effect_that_releases_leaves_no_resource_hole(project):
    ir = changed(["effects"], ["opens a database connection", {"description": "closes the connection"}])
    assert "specify_resource_cleanup" not in project.adopt(ir).ambiguities


def test_without_detection_only_the_holes_of_the_ir_are_open(project):
    own = {"identifier": "pick_order", "type_hint": "Ordering", "description": "By what?", "kind": "intent"}
    assert project.adopt(changed(["intent", "holes"], [own]), detect=False).ambiguities == ["pick_order"]
    assert project.fill("pick_order", "By name.").ambiguities == []


def test_an_ir_with_no_source_gives_a_stub_and_then_a_file(project):
    project.adopt(FOREIGN_IR)
    project.fill("type_name", "str")
    project.fill("security_critical_s1", "name.isalnum()")
    result = project.sessions.generate(project.id)
    assert "implement_body" in result.ambiguities
    assert "def load(name: str) -> list:" in result.code
    assert "Requires (unchecked): name must be sanitized" in result.code
    assert not (project.root / "users.py").exists()

    project.fill("implement_body", "return [name]")
    session = project.sessions.generate(project.id, write=True)
    assert (session.title, "implement_body" in session.ambiguities) == ("users.py::load", False)
    namespace = {}
    exec((project.root / "users.py").read_text(), namespace)
    assert namespace["load"]("ann") == ["ann"]
    with pytest.raises(ValueError, match="isalnum"):
        namespace["load"]("' OR 1")


@pytest.mark.parametrize("path", ["users.py", "../outside.py", "notes.txt"])
def test_writing_a_stub_never_replaces_a_file_or_leaves_the_project(project, path):
    write(project.root, {"users.py": "KEEP = 1\n"})
    project.adopt(changed(["metadata", "source_path"], path))
    with pytest.raises(LiftlsError, match=r"left alone|nowhere to write"):
        project.sessions.generate(project.id, write=True)
    assert (project.root / "users.py").read_text() == "KEEP = 1\n"
    assert not (project.root / "../outside.py").exists()


def test_our_own_ir_is_tied_to_its_function_and_has_each_hole_once(project):
    opened = project.open(GET_USER, "get_user")
    project.sessions.abandon(project.id)
    imported = project.adopt(ask(project.root, "lift", "a.py::get_user"))
    assert (imported.title, imported.ambiguities) == (opened.title, opened.ambiguities)


@pytest.mark.parametrize(
    ("path", "value", "field"),
    [
        (["signature"], None, "`signature`"),
        (["signature", "name"], "f(); import os", "`signature.name`"),
        (["signature", "parameters"], [{"name": "a"}, {"name": "a"}], "`signature.parameters[1].name`"),
        (["signature", "parameters", 0, "default"], "1): pass #", "`signature.parameters[0].default`"),
        (["effects"], 3, "`effects`"),
        (["assertions", 0, "predicate"], [], "`assertions[0].predicate`"),
        (["version"], 2, "version 2"),
    ],
)
def test_an_invalid_ir_is_refused_with_its_field_and_nothing_is_stored(project, path, value, field):
    with pytest.raises(LiftlsError, match=re.escape(field)):
        project.adopt(json.loads(json.dumps(changed(path, value))))
    assert not (project.root / ".liftls").exists()


def test_each_foreign_hole_and_finding_is_closed_by_its_own_fill_alone(project):
    ir = changed(["intent", "holes"], [{"identifier": "first"}, {"identifier": "second"}])
    ir["metadata"]["evidence"] = [
        {"id": name, "analysis": "taint", "severity": "critical", "cwe": "CWE-89"} for name in "ab"
    ]
    before = project.adopt(ir).ambiguities
    for hole, value in {"first": "Words.", "security_critical_a": None, "security_critical_b": None}.items():
        before.remove(hole)
        assert project.fill(hole, value).ambiguities == before
    assert project.sessions.generate(project.id).code.count("bound parameters") == 1


@pytest.mark.parametrize(
    "effects", [["opens a file and never closes it"], ["opens a file", "releases the lock"]]
)
def test_a_release_that_is_denied_or_of_something_else_does_not_count(project, effects):
    assert "specify_resource_cleanup" in project.adopt(changed(["effects"], effects)).ambiguities
