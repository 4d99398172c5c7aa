import doctest
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from liftls import Sessions
from liftls.trace.store import open_store
from liftls.trace.summary import decoded
from support import write

from .editing import Editor, traced


def test_an_invariant_becomes_a_postcondition_with_its_counts(shop):
    editor = Editor(shop)
    (hole,) = editor.holes("clamp", "missing-postcondition")

    assert {"__return__ >= low", "__return__ <= high"} <= {fill.value for fill in hole.fills}
    assert "`__return__ >= low` held in 60 calls from 3 tests" in traced(hole)
    assert not any(fill.safe for fill in hole.fills)
    editor.take(hole)
    assert "post: __return__" in editor.text
    assert editor.holes("clamp", "missing-postcondition") == editor.holes("clamp", "conflicting-spec") == []


def test_the_default_profile_says_nothing_of_thin_invariants(shop):
    assert Editor(shop).holes("share", "missing-postcondition") == []
    (hole,) = Editor(shop, profile="strict").holes("share", "missing-postcondition")
    assert "`__return__ >= 0` held in 9 calls from 1 test" in traced(hole)


def test_calls_back_the_guard_against_a_failure(shop):
    (hole,) = Editor(shop).holes("share", "missing-precondition")

    assert traced(hole) == [
        "`people > 0` held in 9 calls from 1 test",
        "`share(1.0, 0)` raised `ZeroDivisionError` in `tests/test_shop.py::test_share`",
    ]


def test_traced_types_fill_what_the_code_cannot_show(shop):
    (hole,) = Editor(shop).holes("relay", "missing-parameter-type")

    assert hole.fills[0].value == "Basket"
    assert traced(hole) == ["it was `Basket` in 1 call from 1 test"]


def test_an_exception_that_only_a_test_shows_is_a_hole_until_documented(shop):
    editor = Editor(shop)
    (hole,) = [hole for hole in editor.holes("load", "undocumented-exception") if hole.subject == "KeyError"]

    assert traced(hole) == ["it raised `KeyError` in 1 call from 1 test, such as `load('{}')`"]
    editor.take(hole)
    assert "KeyError: For example in `load('{}')`." in editor.text


def test_an_example_from_a_test_passes_as_a_doctest(shop):
    editor = Editor(shop, profile="strict")
    editor.take(*editor.holes("change", "missing-example"))
    exec(editor.text, names := {})
    (test,) = doctest.DocTestFinder().find(names["change"], globs=names, module=False)

    assert doctest.DocTestRunner().run(test) == (0, 1)
    assert editor.holes("drain", "missing-example")[0].fills == ()


@pytest.mark.parametrize(
    ("stated", "call"),
    [
        ('"""post: result > 0"""', "`change(20, 20)` returned `0`"),
        ('"""pre: paid < 100"""', "`change(100, 33)` returned `67`"),
        ("if price == 1:\n        raise ValueError", "`change(7, 1)` returned `6`"),
        ('"""post: result >= 0"""', None),
        ('"""post: result == audit(paid)"""', None),
        ('"""post: 9 ** 9 ** 9 ** 9 < result"""', None),
    ],
)
def test_a_condition_conflicts_with_a_call_that_breaks_it(shop, stated, call):
    editor = Editor(shop).edit('"""Give what is left of a payment."""', stated)
    found = [said for hole in editor.holes("change", "conflicting-spec") for said in traced(hole)]

    assert found == ([f"{call} in `tests/test_shop.py::test_change`, which passed"] if call else [])


def test_a_postcondition_is_not_tried_on_an_argument_as_it_was_before(shop):
    editor = Editor(shop).edit("def drain(items):", 'def drain(items):\n    """post: len(items) == 0"""')

    assert editor.holes("drain", "conflicting-spec") == []


def test_a_session_resolves_a_conflict_with_a_test(shop):
    sessions = Sessions(shop)
    session = sessions.open(f"{shop / 'shop.py'}::change").session_id
    filled = sessions.fill(session, "add_postconditions", "result > 0")
    conflict = filled.ambiguities[0]

    assert conflict.startswith("resolve_conflict_")
    assert conflict not in sessions.fill(session, conflict, "drop __return__ > 0").ambiguities


@pytest.mark.parametrize(
    ("old", "new", "is_fresh"),
    [
        (
            "change(paid, price):",
            "change(\n    paid: int,\n    price: dict[str, int],\n) -> int:  # why",
            True,
        ),
        ("Give what is left", "Work out the rest", True),
        ("    return paid -", "    assert paid > 0\n    return paid -", True),
        ("    return paid -", "    assert is_open(paid)\n    return paid -", False),
        ("paid - price", "price - paid", False),
        ("change(paid, price)", "change(price, paid)", False),
        ("change(paid, price)", "change(paid, price=1)", False),
    ],
)
def test_evidence_lasts_until_the_function_changes(shop, old, new, is_fresh):
    editor = Editor(shop, profile="strict")
    assert "change" not in editor.untested()
    editor.edit(old, new)

    assert any(map(traced, editor.holes("change", "missing-postcondition"))) == is_fresh
    assert [("has changed" in hole.message) for hole in editor.holes("change", "untested-function")] == (
        [] if is_fresh else [True]
    )
    assert traced(*editor.holes("clamp", "missing-postcondition"))


def test_only_functions_that_no_test_reaches_are_untested(shop):
    assert Editor(shop, profile="strict").untested() == ["refund", "Basket.total#setter"]
    assert Editor(shop).untested() == []


def test_a_workspace_notices_a_new_store_and_reads_nothing_without_one(shop):
    (shop / ".liftls").rename(shop / "aside")
    editor = Editor(shop, profile="strict")
    assert editor.untested() == []
    assert not {"_stored_in", "_covered", "_version"} & {*editor.workspace.db.runs}
    (shop / "aside").rename(shop / ".liftls")

    assert "refund" in editor.untested()
    assert "change" in editor.edit("paid - price", "0").untested()
    assert editor.workspace.db.runs["_stored_in"] == 1


@pytest.mark.parametrize("options", [[], ["--branch"]])
def test_coverage_data_shows_what_is_tested_until_the_file_is_newer(shop, options):
    shutil.rmtree(shop / ".liftls")
    (shop / "main.py").write_text("import shop\nshop.refund(shop.Basket().total)\n")
    subprocess.run([sys.executable, "-m", "coverage", "run", *options, "main.py"], cwd=shop, check=True)

    untested = Editor(shop, profile="strict").untested()
    assert untested == ["clamp", "change", "share", "load", "ranked", "drain", "relay", "Basket.total#setter"]
    os.utime(shop / ".coverage", (1, 1))
    assert Editor(shop, profile="strict").untested() == []


def test_a_store_of_schema_1_still_gives_its_evidence(tmp_path):
    write(
        tmp_path,
        {"shop.py": "def change(paid, price):\n    return paid - price\n", ".liftls/.gitignore": "*"},
    )
    with closing(sqlite3.connect(tmp_path / ".liftls" / "traces.db")) as connection:
        connection.executescript((Path(__file__).parent / "schema-1.sql").read_text())
    with open_store(tmp_path / ".liftls" / "traces.db") as store:
        ((name, version, summary),) = store.summaries("shop.py")
        calls, _ = store.calls("shop.py", name, version)
    replayable = [call for call in decoded(summary).kept if call.is_replayable]

    assert len(calls) == len(replayable) == 8
    assert all(call.arguments[0].plain - call.arguments[1].plain == call.result.plain for call in replayable)
    (hole,) = Editor(tmp_path).holes("change", "missing-postcondition")
    assert traced(hole) == ["`__return__ == paid - price` held in 8 calls from 1 test"]
