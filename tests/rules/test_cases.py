"""Each file in cases/ holds the model-labelled cases of the rule that it is named after."""

from pathlib import Path

from harness.cases import each_case
from harness.running import Program
from liftls import rules

CASES = Path(__file__).parent / "cases"


@each_case(CASES, uses={"settings", "hole", "missed", "false alarm", "filled", "finalized"})
def test_rule_reports_the_marked_lines_and_fills_them(case, expect, tmp_path_factory):
    program = Program(case, tmp_path_factory, select=case.file.stem)
    expect.marks(program.holes())
    expect.filled(program.filled())


def test_every_rule_has_cases_and_a_manual_page():
    assert {file.stem for file in CASES.glob("*.md")} == set(rules.detectors())
    assert all("Example:" in detector.manual for detector in rules.detectors().values())
