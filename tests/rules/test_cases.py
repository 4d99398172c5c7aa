"""Each file in cases/ holds the model-labelled cases of the rule that it is named after.

A case starts with `=== name`, then perhaps `| setting=value ...`. A line that must be reported
ends in `# hole`, once for each hole; any other finding fails the case. The text after `--- filled`
is the result of taking every fill, and a case without it must offer none. The text before
`--- finalized`, if a case has that line, is the code whose specs were finalized.
"""

import re
from pathlib import Path

import pytest

from liftls import rules
from support import analyse, take_fills

CASES = Path(__file__).parent / "cases"
MARK = re.compile(r"  # hole\b")


def cases():
    for file in sorted(CASES.glob("*.txt")):
        for block in re.split(r"^=== ", file.read_text(), flags=re.MULTILINE)[1:]:
            header, _, body = block.partition("\n")
            name, _, options = header.partition(" | ")
            settings = {"select": file.stem, **dict(option.split("=") for option in options.split())}
            finalized, _, body = body.rpartition("--- finalized\n")
            settings |= {"finalized": finalized} if finalized else {}
            source, _, filled = body.partition("--- filled\n")
            yield pytest.param(source.rstrip() + "\n", filled, settings, id=f"{file.stem}: {name}")


@pytest.mark.parametrize(("marked", "filled", "settings"), list(cases()))
def test_rule_reports_the_marked_lines_and_fills_them(marked, filled, settings):
    source = MARK.sub("", marked)
    _, analysis = analyse(source, **settings)
    expected = [n for n, line in enumerate(marked.split("\n")) for _ in MARK.findall(line)]
    found = sorted(analysis.lines.position(analysis.span(hole.place)[0])[0] for hole in analysis.reported())

    assert analysis.problems == []
    assert found == expected
    assert take_fills(source, **settings) == (filled.rstrip() + "\n" if filled else source)


def test_every_rule_has_cases_and_a_manual_page():
    assert {file.stem for file in CASES.glob("*.txt")} == set(rules.detectors())
    assert all("Example:" in detector.manual for detector in rules.detectors().values())
