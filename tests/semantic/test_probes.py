"""What the analyses answer about types, classes and calls, by the cases in cases/."""

from pathlib import Path

from harness.cases import each_case
from harness.probes import answers
from harness.running import Program


@each_case(Path(__file__).parent / "cases", uses={"settings", "revealed"})
def test_each_probe_reveals_the_marked_answer(case, expect, tmp_path_factory):
    assert case.marks, "the case has no `# revealed:` mark"
    expect.marks(answers(Program(case, tmp_path_factory)))
