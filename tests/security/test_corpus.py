"""Each file in corpus/ is a model-labelled project.

`=== path` starts a file, and `# hole: CODE` marks a line that the strict profile must report. Any
other finding fails the test. `# missed: CODE` and `# false alarm: CODE` mark known limits.
"""

import re
from pathlib import Path

import pytest

from support import ask, write

MARK = re.compile(r"  # (hole|missed|false alarm): ([a-z, -]+)$", re.MULTILINE)


@pytest.mark.parametrize(
    "file", sorted((Path(__file__).parent / "corpus").glob("*.txt")), ids=lambda one: one.stem
)
def test_the_marked_lines_and_no_others_are_reported(file, tmp_path):
    _, *parts = re.split(r"^=== (.*)\n", file.read_text(), flags=re.MULTILINE)
    files = dict(zip(parts[::2], parts[1::2], strict=True))
    expected = {
        (name, text.count("\n", 0, mark.start()) + 1, code)
        for name, text in files.items()
        for mark in MARK.finditer(text)
        for code in mark[2].split(", ")
        if mark[1] != "missed"
    }
    write(tmp_path, {name: MARK.sub("", text) for name, text in files.items()})
    report = ask(tmp_path, "check", "--profile", "strict", "--select", "security")
    assert report["errors"] == []
    assert {(one["path"], one["line"], one["code"]) for one in report["holes"]} == expected
