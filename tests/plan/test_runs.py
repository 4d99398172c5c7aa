"""The validators that run the project's tests and commands."""

import json
import sys

import pytest

from liftls import LiftlsError, Sessions
from liftls.workspace.tracing import trace
from support import write

MERGED = """\
def levy(amount, rate):
    if amount < 0:
        raise ValueError("a negative amount")
    owed = amount * rate
    return round(min(owed, 1000 + (owed - 1000) / 2), 2)


def vat(amount):
    return levy(amount, 0.2)
"""
MERGE = {
    "clones": ["tax::vat", "tax::duty"],
    "into": "tax::levy",
    "arguments": {"tax::duty": "amount, rate=0.05"},
}


def python(code):
    return [sys.executable, "-c", code]


def test_clones_must_be_gone_and_behave_as_their_recorded_calls_show(traced):
    assert traced.fill("R4", MERGE) == [
        "shop/tax.py:1 `shop/tax.py::levy` does not exist yet",
        "shop/tax.py:4 `vat` is still there, and does not call `shop/tax.py::levy`",
        "shop/tax.py:13 `duty` is still there, and does not call `shop/tax.py::levy`",
    ]
    (traced.root / "shop/tax.py").write_text(MERGED)
    assert traced.sync("R4") == ["shop/orders.py:1 it still refers to `duty`, which is gone"]
    traced.edit("shop/orders.py", "duty(net)", "levy(net, 0.05)")
    traced.edit("shop/orders.py", "duty", "levy")
    assert traced.sync("R4") == "unrun"
    assert traced.run("R4") == "resolved"

    # The shop's own tests are too loose to notice this.
    traced.edit("shop/tax.py", "amount * rate", "amount * rate + 0.5")
    assert traced.sync("R4") == "unrun"
    assert traced.run("R4") == [
        "shop/tax.py:8 in `tests/test_shop.py::test_total`, `vat(100)` gave `20.0`, and now it gave `20.5`",
        "shop/tax.py:1 `levy(100, rate=0.05)` gave `5.0` when it was recorded, but now: assert 5.5 == 5.0",
    ]


def test_behaviour_cannot_be_compared_without_recorded_calls_unless_that_is_accepted(plan):
    assert "no call of `shop/tax.py::vat` is recorded" in plan.fill("R4")[0]
    assert "shop/tax.py:13 `duty` is still a clone of `shop/tax.py::vat`" in plan.state("R4")
    (plan.root / "shop/tax.py").write_text(f"{MERGED}\n\ndef duty(amount):\n    return levy(amount, 0.05)\n")

    assert plan.fill("R4", {"merges": MERGE, "untested": MERGE["clones"]}) == "unrun"
    assert plan.run("R4") == "resolved"


def test_a_merge_must_keep_to_the_layers(plan):
    plan.fill("R1", "cli > orders > tax")
    found = plan.fill("R4", {"clones": "tax::vat", "into": "cli::main"})

    assert "shop/tax.py:4 `vat` could not call `shop/cli.py::main`, since the layer `tax` may not" in found[0]


def test_the_parts_of_a_method_must_exist_and_it_must_behave_as_before(traced):
    assert traced.fill("R5", {"from": "orders::Cart.total", "parts": "tax::gross"}) == [
        "shop/orders.py:8 `shop/tax.py::gross` does not exist yet"
    ]
    traced.edit("shop/tax.py", "def _old", "def gross(net):\n    return net + vat(net) + 6\n\n\ndef _old")
    assert traced.sync("R5") == ["shop/orders.py:8 `Cart.total` does not use `shop/tax.py::gross`"]
    traced.edit("shop/orders.py", "net + vat(net) + duty(net)", "gross(net)")
    traced.edit("shop/orders.py", "duty, vat", "gross")

    (fault,) = traced.run("R5")
    assert fault.startswith("shop/orders.py:8 ") and fault.endswith("gave `125.0`, and now it gave `126.0`")
    traced.edit("shop/tax.py", "+ 6", "+ duty(net)")
    assert traced.run("R5") == "resolved"


def test_recorded_calls_follow_a_function_to_its_new_module_and_a_test_that_breaks_is_named(traced):
    traced.fill("R5", {"from": "orders", "parts": "labels::label"})
    kept, _, moved = (traced.root / "shop/orders.py").read_text().partition("def label")
    (traced.root / "shop/labels.py").write_text(f"def label{moved}".replace("title", "upper"))
    assert traced.sync("R5") == ["shop/orders.py:13 `label` is still defined here"]
    (traced.root / "shop/orders.py").write_text(kept)

    changed, broken = traced.run("R5")
    assert changed.startswith("shop/labels.py:1 `label(' green tea', 2)` gave `'2 x Green Tea'` when it was")
    assert broken == "tests/test_shop.py:15 `test_label` passed when its calls were recorded, and fails now"


def test_characterization_tests_are_generated_run_and_measured(traced):
    file = traced.root / "tests/test_characterization.py"
    assert traced.fill("R7", "99%") == "unrun" and not file.exists()

    low, gap = traced.run("R7")
    assert low.startswith("coverage is 8") and low.endswith("below the target of 99%")
    assert gap.startswith("shop/tax.py:9 no test runs 4 statements")
    assert "assert orders_module.label(' green tea', 2) == '2 x Green Tea'" in file.read_text()
    assert "with pytest.raises(ValueError):\n    " in file.read_text()

    traced.fill("R7", {"coverage": 80, "suite": None})
    traced.edit("shop/orders.py", "title", "lower")
    (changed,) = traced.run("R7")
    assert changed.startswith("shop/orders.py:13 `label(' green tea', 2)` gave `'2 x Green Tea'` when it")
    traced.edit("shop/orders.py", "lower", "title")
    assert traced.run("R7") == "resolved"
    assert not list(traced.root.glob(".coverage*"))


def test_calls_with_effects_or_that_relied_on_their_test_are_not_made_into_tests(plan_for):
    code = "import os\nRATE = 1\ndef scaled(n): return n * RATE\ndef wipe(name): return _remove(name)\n"
    tests = (
        "from shop import more\ndef test_it(monkeypatch):\n    monkeypatch.setattr(more, 'RATE', 2)\n"
        "    monkeypatch.setattr('os.remove', len)\n    assert more.scaled(3) == more.wipe('keep.txt') - 2\n"
    )
    files = {
        "shop/more.py": f"{code}def _remove(name): return os.remove(name)\n",
        "tests/test_more.py": tests,
    }
    plan = plan_for(files | {"keep.txt": ""})
    assert "no call is recorded" in plan.fill("R7", {"coverage": 50, "suite": None})[0]
    assert trace(plan.root, python=sys.executable).status == "passed"
    plan.sync("R7")
    plan.edit("shop/more.py", "def _remove", "OTHER = 1\ndef _remove")

    assert plan.run("R7") == "resolved"
    assert "more_module" not in (plan.root / "tests/test_characterization.py").read_text()
    assert (plan.root / "keep.txt").exists()


def test_a_change_to_a_constant_before_the_first_run_is_still_a_change(plan_for):
    tests = "from shop import more\ndef test_it():\n    assert more.scaled(3) and more.drawn(3)\n"
    code = (
        "import random\nRATE = 1\ndef scaled(n): return n * RATE\ndef drawn(n): return random.random() + n\n"
    )
    plan = plan_for({"shop/more.py": code, "tests/test_more.py": tests})
    trace(plan.root, python=sys.executable)
    plan.fill("R7", {"coverage": 0, "suite": None})
    plan.edit("shop/more.py", "RATE = 1", "RATE = 1 + 1")

    assert plan.run("R7") == [
        "shop/more.py:3 `scaled(3)` gave `3` when it was recorded, but now: assert 6 == 3"
    ]


def test_recorded_calls_must_be_accounted_for_when_their_function_goes(traced):
    traced.fill("R7")
    traced.fill("R6", "orders::label")
    (traced.root / "shop/tax.py").write_text(MERGED)
    assert "`shop/tax.py::duty` had recorded calls and is gone" in traced.sync("R7")[0]

    traced.fill("R4", MERGE)
    code = traced.sessions.generate(traced.id).tests.code
    assert traced.state("R7") == "unrun" and "tax_module.levy(100, rate=0.05)" in code and "label" not in code


def test_generated_tests_that_the_user_has_changed_are_left_alone(traced):
    traced.fill("R7", {"coverage": 0, "suite": None})
    file = traced.root / traced.sessions.generate(traced.id, write=True).tests.path
    file.write_text(mine := "def test_mine():\n    assert 1 == 2\n")

    assert traced.run("R7") == ["tests/test_characterization.py:1 `test_mine` fails: assert 1 == 2"]
    with pytest.raises(LiftlsError, match="it has changes of yours"):
        traced.sessions.generate(traced.id, write=True)
    assert file.read_text() == mine


def test_text_in_an_imported_recording_never_becomes_code(traced):
    traced.fill("R7")
    export = json.dumps(traced.sessions.export(traced.id)).replace("' green tea'", "open('ran', 'w')")
    imported = traced.sessions.import_ir(json.loads(export))

    code = traced.sessions.generate(imported.session_id).tests.code
    assert "tax_module.vat(100)" in code and "open(" not in code


@pytest.mark.parametrize(
    ("check", "fault"),
    [
        (python("import sys; print('3 failed'); sys.exit(3)"), "exited with 3: 3 failed"),
        (python("import time; time.sleep(60)"), "was stopped after 1 seconds"),
        (["./no-such-check"], "cannot be started: No such file or directory"),
    ],
)
@pytest.mark.parametrize(("hole", "fields"), [("R8", {"name": "One"}), ("R9", {"how": "Revert."})])
def test_a_check_command_must_pass(plan, hole, fields, check, fault):
    assert plan.fill(hole, fields | {"check": check, "timeout": 1 if "stopped" in fault else 60}) == "unrun"
    assert plan.run(hole)[0].endswith(fault)

    plan.fill(hole, fields | {"check": [*python("import sys; assert sys.argv[1] == '$HOME'"), "$HOME"]})
    assert plan.run(hole) == "resolved"


def test_a_command_that_floods_is_stopped_and_little_is_kept(plan):
    plan.fill("R8", {"name": "One", "check": python("while True: print('x' * 100_000)")})

    assert plan.run("R8")[0].endswith("was stopped, since it printed too much")
    assert len(json.dumps(plan.sessions.export(plan.id))) < 100_000


def test_a_command_runs_only_on_request(plan, liftls, tmp_path_factory):
    plan.fill("R8", {"name": "One", "check": python("open('ran', 'w')")})
    other = write(tmp_path_factory.mktemp("other"), {"shop/a.py": ""})
    Sessions(other).import_ir(plan.sessions.export(plan.id))
    for root in (plan.root, other):
        for verb in ("open", "sync", "verify", "finalize", "generate", "export", "undo"):
            liftls(root, "session", verb, "shop")
        assert not (root / "ran").exists()

    plan.fill("R8", {"name": "One", "check": python("open('ran', 'w')")})
    assert "liftls: running " in liftls(plan.root, "session", "verify", "shop", "--execute").stderr
    assert (plan.root / "ran").exists()


def test_a_phase_may_name_a_hole_by_its_start(plan):
    plan.fill("R4")
    plan.fill("R6")

    assert plan.fill("R8", {"name": "All", "holes": ["R4", "r6"], "check": "true"}) == "unrun"
    assert plan.fill("R8", {"name": "All", "holes": ["R5", "R", "R4", "R6"], "check": "true"}) == [
        f"the phase `All` names `{hole}`, which is no earlier hole with a value" for hole in ("R5", "R")
    ]


def test_the_phases_must_do_the_stated_work_and_each_must_have_a_way_back(plan):
    plan.fill("R4")
    plan.fill("R6")
    phases = [{"name": "Prune", "holes": "R6_elimination_targets", "check": "true"}]

    assert plan.fill("R8", phases) == ["no phase does the work of `R4_consolidation_targets`"]
    assert plan.fill("R8", plan.hole("R8").text("suggestions")) == "unrun"
    assert plan.fill("R9", {"phase": "Merge clones", "how": "Revert.", "check": "true"}) == [
        "the phase `Remove dead code` has no way back"
    ]
