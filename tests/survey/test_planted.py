"""On a project with planted faults, the survey finds exactly those."""

import pytest

from liftls.survey.measuring import measure
from liftls.survey.reading import reader
from liftls.survey.records import record
from liftls.survey.report import markdown
from liftls.workspace.project.projects import Projects


@pytest.fixture(scope="module")
def survey(planted):
    return measure(planted, Projects([planted], {}))


@pytest.fixture(scope="module")
def found(survey, planted):
    return record(survey, planted / "src/depot")


def test_dead_code_is_what_is_marked_so(survey):
    marked = {
        (path, n)
        for path, module in survey.inventory.modules.items()
        for n, line in enumerate(module.text.splitlines(), 1)
        if line.endswith("# dead")
    }
    symbols = survey.inventory.symbols
    assert {(key.path, symbols[key].line) for key, *_ in survey.dead} == marked
    assert len(marked) == 8


def test_a_dead_class_stands_for_its_parts(found):
    assert [subject for subject in found["dead_code"] if subject.startswith(("legacy", "shelves"))] == [
        "shelves.py::Shelf._dust",
        "shelves.py::_Pallet",
    ]


def test_cycles_are_told_apart_by_when_their_imports_run(found):
    assert found["cycles"] == [["billing.py", "orders.py"]]
    assert found["function_level_cycles"] == [["drivers.py", "routes.py"]]
    assert found["type_checking_cycles"] == [["crates.py", "shelves.py"]]


def test_clones_differ_in_names_and_constants_but_not_in_operators(found):
    assert found["clones"] == [["air.py::fare", "freight.py::road_cost"]]


def test_only_comments_are_todos(found):
    assert found["todos"] == [
        {"path": "billing.py", "line": 3, "text": "FIXME(later) round to cents"},
        {"path": "crates.py", "line": 23, "text": "TODO: count them"},
    ]


def test_scattered_and_mixed_jobs(found):
    assert [(row["concern"], row["subjects"]) for row in found["scattered"]] == [
        ("database", ["people.py::hire", "stock.py::count_stock", "sync.py::sync"])
    ]
    assert [(row["subject"], list(map(len, row["parts"]))) for row in found["several_jobs"]] == [
        ("sync.py::sync", []),
        ("misc.py", [3, 3]),
    ]


def test_modules_api_and_entry_points(found):
    modules = {module["path"]: module for module in found["modules"]}
    assert (modules["billing.py"]["lines"], modules["billing.py"]["imports"]) == (11, ["orders.py"])
    assert modules["../../tests/test_orders.py"]["imports"] == ["orders.py"]
    assert (modules["misc.py"]["cohesion"], modules["misc.py"]["coupling"]) == (0.5, 0)
    assert (modules["routes.py"]["cohesion"], modules["routes.py"]["coupling"]) == (1, 1)
    assert found["public_api"] == {"__init__.py": ["Crate", "exported_only"]}
    assert found["entry_points"] == [
        "cli.py::launch",
        "exporters.py::as_csv",
        "exporters.py::as_tsv",
        "exporters.py::on_export",
        "nightly.py",
    ]
    assert found["critical_path"] == [["cli.py"], ["routes.py"], ["drivers.py"]]


def test_scores_follow_the_formula_and_the_roadmap_its_dependencies(found):
    rows = found["scorecard"]
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    for row in rows:
        raw = row["impact"] * row["value"] - row["effort"]
        assert row["score"] == pytest.approx(1 + 9 * (raw + 9) / 108, abs=0.051)
        assert all(1 <= row[name] <= 10 for name in ("impact", "effort", "value", "score"))
        assert all(step < row["step"] for step in row["after"])
    (cycle,) = (row for row in rows if row["kind"] == "cycle")
    waited = {row["title"] for row in rows if row["step"] in cycle["after"]}
    assert "Remove 2 dead definitions from `src/depot/orders.py`" in waited
    assert cycle["tests_affected"] == 1
    assert [cited["location"] for cited in cycle["evidence"]] == ["billing.py:1:8", "orders.py:1:19"]


def test_workers_give_the_same_survey(survey, planted, monkeypatch):
    monkeypatch.setattr(reader, "_CHARACTERS_PER_WORKER", 100)
    assert markdown(measure(planted, Projects([planted], {}), jobs=2), planted) == markdown(survey, planted)
