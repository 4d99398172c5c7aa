"""A script that writes the reference at the end of docs/rules.md, from the rules' own docstrings."""

import re
import textwrap
from pathlib import Path

from liftls import rules
from liftls.data.hole import Priority

PAGE = Path(__file__).parents[2] / "docs" / "rules.md"
MARK = "<!-- tests/rules/reference.py writes everything below. -->\n"


def page():
    ours = [
        detector for code, detector in rules.catalogue().items() if code not in rules.extensions().detectors
    ]
    ours.sort(key=lambda detector: rules.PHASES.index(detector.rule.phase))
    table = ["| Code | Phase | Severity | What it reports |", "| --- | --- | --- | --- |", *map(row, ours)]
    parts = ["<!-- fmt:off -->", "## The rules", "\n".join(table), *map(section, ours)]
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n" + "\n\n".join(parts) + "\n"


def row(detector):
    rule, summary = detector.rule, detector.manual.partition("\n")[0].replace("|", "\\|")
    return f"| [`{rule.code}`](#{rule.code}) | {rule.phase} | {rule.severity} | {summary} |"


def section(detector):
    rule = detector.rule
    traits = [f"Hole type `{rule.type_hint}`"]
    if rule.cwe and rule.priority in (Priority.CRITICAL, Priority.HIGH, Priority.MEDIUM):
        traits += [f"{rule.priority.name.lower()} severity"]
    traits += [f"CWE-{cwe}" for cwe in (rule.cwe, *rule.other_cwes) if cwe]
    manual = re.sub(
        r"(?<=\n\n)(?:    .*\n+)+",
        lambda block: f"```python\n{textwrap.dedent(block[0]).rstrip()}\n```\n\n",
        f"{detector.manual}\n",
    )
    return f"### {rule.code}\n\n{manual.rstrip()}\n\n{', '.join(traits)}."


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
