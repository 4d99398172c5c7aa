"""All that a release stored still opens, and still means the same. `record.py` made each archive."""

import json
import zipfile
from pathlib import Path

import pytest

from liftls import Sessions
from support import ask, run, write

DISCOUNT = "shop/pricing.py::discount"
REJECTED = {
    ("find", "sql-injection"),
    ("find", "missing-return-type"),
    ("archive", "command-injection"),
    ("catalogue", "unclosed-resource"),
    ("average", "missing-precondition"),
}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda archive: archive.stem)
def root(request, tmp_path):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(tmp_path / "project")
    return tmp_path / "project"


def stored(root, name):
    return json.loads((root / name).read_text())


def holes(root, *arguments):
    report = ask(root, "check", *arguments)
    assert report["errors"] == []
    return {(hole["function"], hole["code"]): hole for hole in report["holes"]}


def assert_holds(new, old, where="it"):
    """A later version may add keys, and must keep all else."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, f"{where}.{key}")
    elif isinstance(old, list):
        for number, (item, value) in enumerate(zip(new, old, strict=True)):
            assert_holds(item, value, f"{where}[{number}]")
    else:
        assert new == old, where


def test_every_session_opens_with_all_that_it_had(root):
    assert_holds(ask(root, "session", "list"), stored(root, "sessions.json"))
    assert_holds(Sessions(root).export(DISCOUNT), stored(root, "export.json"))
    assert_holds(Sessions(root).export("shop"), stored(root, "plan.json"))


def test_rejections_still_close_their_holes(root):
    assert REJECTED.isdisjoint(holes(root))
    sessions = Sessions(root)
    synced = sessions.sync("shop/orders.py::find")
    assert not [name for name in synced.ambiguities if name.startswith(("security_critical", "return_type"))]
    (root / ".liftls/sessions.db").unlink()
    assert holes(root).keys() >= REJECTED


def test_a_finalized_spec_and_a_plan_are_still_in_force(root):
    assert Sessions(root).sync(DISCOUNT).status == "finalized"
    assert not [code for function, code in holes(root) if function == "discount"]
    file = root / "shop/pricing.py"
    file.write_text("from shop import orders\n" + file.read_text().replace("<= price\n", "<= 100\n"))
    assert {code for _, code in holes(root, "shop/pricing.py")} >= {"spec-drift", "layer-violation"}


def test_a_plan_keeps_its_rejection_and_goes_on(root):
    progress = Sessions(root).fill("shop", "H0_codebase_inventory").current_draft.progress
    statuses = {row["hole"]: row["status"] for row in progress}
    assert (statuses["R1_target_architecture"], statuses["R3_abstraction_layers"]) == ("resolved", "rejected")


def test_traces_still_give_evidence(root):
    evidence = holes(root)["shipping", "missing-postcondition"]["evidence"]
    assert "trace" in {fact["analysis"] for fact in evidence}


def test_an_investigation_resumes_and_keeps_its_log(root):
    (log,) = root.glob(".liftls/investigations/*/INVESTIGATION.md")
    before = log.read_text()
    result = ask(root, "investigate")
    assert (result["status"], [hole["answer"] for hole in result["holes"]]) == ("found", ["float"])
    assert log.read_text().startswith(before)


def test_the_baseline_covers_just_what_it_did(root):
    accepted = {(row["function"], row["code"]) for row in stored(root, "liftls-baseline.json")["holes"]}
    assert accepted <= holes(root, "shop/legacy.py", "--baseline", "").keys()
    assert accepted.isdisjoint(holes(root, "shop/legacy.py"))


@pytest.mark.parametrize("name", ["export.json", "plan.json"])
def test_an_export_is_restored_whole(root, tmp_path, name):
    sessions, export = Sessions(write(tmp_path / "other", {})), stored(root, name)
    assert_holds(sessions.export(sessions.import_ir(export).session_id), export)


def test_a_spec_is_imported_with_its_holes(root):
    done = run(root, "session", "import", "spec.json", "--no-detect", "--format", "json")
    session, spec = json.loads(done.stdout), stored(root, "spec.json")
    assert session["metadata"]["subject"] == "shop/orders.py::postage"
    assert "type_weight" in (listed := {hole["identifier"] for hole in spec["signature"]["holes"]})
    assert listed <= {*session["ambiguities"]}
