"""A project's session through each verb and front end."""

import json
import shutil
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient

from liftls import LiftlsError
from liftls.http.routes import application
from liftls.workspace.tracing import trace

HOLES = [
    "H0_codebase_inventory", "H0_dependency_graph", "H0_test_landscape", "R1_target_architecture",
    "R2_module_boundaries", "R3_abstraction_layers", "R4_consolidation_targets", "R5_extraction_targets",
    "R6_elimination_targets", "R7_test_strategy", "R8_migration_path", "R9_rollback_mechanism",
    "M1_feature_flags", "M2_backward_compatibility", "M3_monitoring",
]  # fmt: skip
WRAPPERS = '''\
"""Works out taxes."""


def levy(amount, rate):
    if amount < 0:
        raise ValueError("a negative amount")
    owed = amount * rate
    return round(min(owed, 1000 + (owed - 1000) / 2), 2)


def vat(amount):
    return levy(amount, 0.2)


def duty(amount):
    return levy(amount, 0.05)
'''


def test_a_refactoring_goes_from_the_survey_to_a_finalized_session(traced_shop, tmp_path, liftls):
    root = shutil.copytree(traced_shop, tmp_path / "copy")

    def session(*arguments, code=0):
        result = liftls(root, "session", arguments[0], "shop", *arguments[1:])
        assert result.exit_code == code, result.output
        return result.output

    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Before"]):
        subprocess.run(["git", *who, *arguments], cwd=root, check=True)
    survey = json.loads(liftls(root, "survey", "shop", "--format", "json").stdout)
    assert [hole["identifier"] for hole in survey["holes"]] == HOLES
    assert survey["dead_code"] == ["shop/tax.py::_old_rate"]

    assert "15 open holes" in session("open")
    for hole in HOLES[:4]:
        assert session("next").startswith(f"`{hole}`")
        session("fill", hole)
    session("fill", "R2", json.dumps({"tax": {"responsibility": "Taxes.", "public": ["vat", "duty"]}}))
    (tmp_path / "merge.json").write_text(json.dumps({"clones": survey["clones"][0], "into": "tax::levy"}))
    said = session("fill", "R4", "--file", str(tmp_path / "merge.json"), code=1)
    assert "[!] R4_consolidation_targets" in said and "fails: shop/tax.py:4: `vat` is still there" in said
    for hole in ("R6", "R7", "R9", "M2"):
        session("fill", hole)
    session("fill", "R8", json.dumps({"name": "All", "check": [sys.executable, "-m", "pytest", "-q"]}))
    session("reject", "--checklist", "--why", "Too small for that.")
    assert "R4_consolidation_targets, R7_test_strategy" in session("finalize", code=1)

    liftls(root, "fix", "--select", "dead-code", "--unsafe")
    assert (root / "shop/tax.py").read_text().endswith("return round(owed, 2)\n")
    (root / "shop/tax.py").write_text(WRAPPERS)
    assert "[!] H0_test_landscape" in session("sync")
    trace(root, python=sys.executable)
    assert "3 of 3 recorded calls compared" in session("verify", "--execute", "--python", sys.executable)
    assert "(finalized, " in session("finalize")

    (root / "shop/tax.py").write_text(f"{WRAPPERS}\n\ndef show():\n    from shop import cli\n")
    (hole,) = json.loads(liftls(root, "check", "--select", "layer-violation", "--format", "json").stdout)[
        "holes"
    ]
    assert (hole["path"], hole["line"], hole["severity"]) == ("shop/tax.py", 20, "warning")
    session("abandon")
    assert liftls(root, "check", "--select", "layer-violation").exit_code == 0


def test_a_value_is_passed_to_the_holes_that_depend_on_it(plan):
    assert plan.hole("R2").constraints["depends_on"] == ["R1_target_architecture"]
    plan.fill("R1", "cli > tax")

    layers = plan.hole("R4").constraints["inherited"]["R1_target_architecture"]["layers"]
    assert layers == [
        {"name": "cli", "modules": ["shop/cli.py"]},
        {"name": "tax", "modules": ["shop/tax.py"]},
    ]
    assert plan.hole("R2").texts("waits_on") == [] and plan.hole("H0_test").constraints["inherited"] == {}


def test_undo_diff_and_sync_keep_a_history(plan):
    sessions, name = plan.sessions, plan.id
    plan.fill("R1", "cli > tax")
    plan.fill("R1", "tax > orders")
    diff = sessions.diff(name)
    assert ([change.change for change in diff.changes], diff.opened) == (
        ["changed"],
        ["R1_target_architecture"],
    )

    sessions.undo(name)
    assert plan.state("R1") == "resolved"
    assert sessions.sync(name).current_draft.version == 4 == sessions.open("shop").current_draft.version
    plan.edit("shop/tax.py", "def _old", "import shop.cli\ndef _old")
    assert sessions.sync(name).revisions[-1].events[0].sentence() == "now failing R1_target_architecture"
    sessions.undo(name)
    assert plan.state("R1") == "open"
    with pytest.raises(LiftlsError, match="nothing to undo"):
        sessions.undo(name)


def test_a_rejection_lapses_when_the_survey_finds_more(plan):
    plan.sessions.reject(plan.id, "R6", "It is kept for reference.")
    plan.edit("shop/tax.py", "def _old", "\n\ndef _old")
    assert plan.sync("R6") == "rejected"

    plan.edit("shop/tax.py", "def _old", "def _older(): ...\ndef _old")
    assert plan.sync("R6") == "open"


def test_a_finalized_session_can_be_taken_back_abandoned_exported_and_listed(plan, liftls):
    sessions, name = plan.sessions, plan.id
    sessions.reject_checklist(name, "Not needed.")
    assert {"R4_consolidation_targets", "R6_elimination_targets"} < {*sessions.show(name).ambiguities}
    assert len(sessions.undo(name).ambiguities) == 15
    for hole in HOLES:
        sessions.reject(name, hole, "<b>No</b>")
    assert sessions.finalize(name).current_draft.validation_status == "valid" and sessions.next(name) is None
    assert sessions.undo(name).status == "active"
    sessions.abandon(name)
    with pytest.raises(LiftlsError, match="was abandoned"):
        plan.fill("R1")
    sessions.undo(name)

    assert r"- [x] `M3_monitoring` (rejected): \<b\>No\</b\>" in sessions.export_markdown(name)
    copy = sessions.import_ir(json.loads(json.dumps(sessions.export(name))))
    assert copy.current_draft == sessions.show(name).current_draft
    sessions.open("shop/tax.py::vat")
    listed = [line.split()[1] for line in liftls(plan.root, "session", "list").output.splitlines()]
    assert listed == ["./shop", "./shop", "shop/tax.py::vat"]


def test_what_makes_no_sense_says_so(plan):
    sessions = plan.sessions
    (plan.root / "empty").mkdir()
    for work, said in [
        (lambda: sessions.generate(plan.id), "generates only characterization tests"),
        (
            lambda: sessions.verify(sessions.open("shop/tax.py::vat").session_id, execute=True),
            "Only a project's",
        ),
        (lambda: sessions.open("empty"), "no Python files"),
        (lambda: sessions.show("tests"), "has no session yet"),
        (
            lambda: (plan.root / "shop").rename(plan.root / "store") and sessions.sync(plan.id),
            "`./shop` is gone",
        ),
    ]:
        with pytest.raises(LiftlsError, match=said):
            work()
    assert sessions.abandon(plan.id).status == "abandoned"


def test_an_imported_session_with_a_damaged_value_or_an_outside_folder_is_reported(plan):
    plan.fill("R1", "cli > tax")
    export = json.dumps(plan.sessions.export(plan.id))

    plan.id = plan.sessions.import_ir(json.loads(export.replace('"shop/tax.py"', '"/tax.py"'))).session_id
    assert plan.sync("R1") == ["its stored value is damaged; fill it again"]
    plan.id = plan.sessions.import_ir(json.loads(export.replace('"./shop"', '"./.."'))).session_id
    with pytest.raises(LiftlsError, match="is gone"):
        plan.sync("R1")


def test_dead_code_is_reported_only_while_nothing_refers_to_it(plan, liftls):
    def reported():
        return json.loads(liftls(plan.root, "check", "--select", "dead-code", "--format", "json").stdout)[
            "holes"
        ]

    assert not reported() and plan.fill("R6", ["tax::_old_rate", "tax::vat"]) != "resolved" and not reported()
    plan.fill("R6", "tax::_old_rate")
    assert [(hole["path"], hole["line"]) for hole in reported()] == [("shop/tax.py", 22)]
    assert "remove__old_rate" not in plan.sessions.open("shop/tax.py::_old_rate").ambiguities

    plan.edit("shop/orders.py", "duty, vat", "_old_rate, duty, vat")
    assert not reported()


def test_what_an_older_version_called_dead_stays_until_it_is_checked_again(plan, liftls):
    def removed():
        diff = liftls(plan.root, "fix", "--select", "dead-code", "--unsafe", "--diff").stdout
        return "-def _old_rate" in diff

    plan.fill("R6", "tax::_old_rate")
    assert removed()
    export = json.loads(json.dumps(plan.sessions.export(plan.id)).replace('"liveness_version"', '"unknown"'))
    shutil.rmtree(plan.root / ".liftls")
    plan.id = plan.sessions.import_ir(export).session_id

    assert not removed() and "checks it again" in plan.sessions.export_markdown(plan.id)
    plan.sessions.verify(plan.id)
    assert removed() and "checks it again" not in plan.sessions.export_markdown(plan.id)


def test_http_fills_and_verifies_but_runs_nothing(plan):
    client = TestClient(application(plan.root, "secret"), headers={"Authorization": "Bearer secret"})
    route = f"/api/sessions/{plan.id}"
    phase = {"name": "One", "check": [sys.executable, "-c", "open('ran', 'w')"]}

    assert (
        client.post(f"{route}/holes/R1_target_architecture/fill").json()["ambiguities"]
        == HOLES[:3] + HOLES[4:]
    )
    assert client.post(f"{route}/holes/R8/fill", json={"value": "[]"}).status_code == 422
    client.post(f"{route}/holes/R8/fill", json={"value": json.dumps(phase)})
    assert client.post(f"{route}/verify", json={"execute": True}).json() == client.get(route).json()
    assert plan.state("R8") == "unrun" and not (plan.root / "ran").exists()


def test_a_removal_takes_a_variables_docstring_and_leaves_a_formatters_switch(plan_for, liftls):
    code = 'OLD = 1\n"""Of no use."""\nKEPT = 2\n\n# fmt: off\n# Why it was.\ndef old(): ...\nMORE = [ 3 ]\n'
    plan = plan_for({"shop/rates.py": code})
    plan.fill("R6", ["rates::OLD", "rates::old"])

    liftls(plan.root, "fix", "--select", "dead-code", "--unsafe")
    assert (plan.root / "shop/rates.py").read_text() == "KEPT = 2\n\n# fmt: off\nMORE = [ 3 ]\n"
