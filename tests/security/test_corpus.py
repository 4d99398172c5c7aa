"""Each file in corpus/ is a model-labelled project, checked from the command line in the strict profile."""

from pathlib import Path

from harness.cases import Mark, each_case
from support import ask, write


def result_of(hole):
    fill = hole["fills"][0]["value"] if hole["fills"] else False
    return hole["path"], hole["line"], Mark("hole", hole["code"], hole["message"], fill)


@each_case(Path(__file__).parent / "corpus", uses={"hole", "missed", "false alarm"})
def test_the_marked_lines_and_no_others_are_reported(case, expect, tmp_path):
    report = ask(write(tmp_path, case.files), "check", "--profile", "strict", "--select", "security")
    assert report["errors"] == []
    expect.marks(map(result_of, report["holes"]))
