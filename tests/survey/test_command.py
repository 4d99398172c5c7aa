import json
import re

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from liftls.cli import main
from support import write


@pytest.fixture
def survey(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        write(tmp_path, files)
        return CliRunner().invoke(main, ["survey", *arguments], catch_exceptions=False)

    return run


def mermaid(done):
    return re.search(r"```mermaid\n(.*?)```", done.stdout, re.DOTALL)[1].splitlines()


def test_the_report_has_every_section_and_writes_nothing(survey, planted):
    before = sorted(planted.rglob("*"))
    done = survey({}, str(planted))
    assert re.findall(r"(?m)^##+ (.*)", done.stdout)[:19] == [
        "Summary", "Key findings", "Module tree", "Large files and flat folders", "Public API",
        "Import graph", "Most depended on", "Critical path", "Cycles", "Cohesion and coupling", "Clones",
        "Scattered concerns", "Several jobs", "Dead code", "TODOs", "Test coverage", "Scorecard",
        "Proposed regrouping", "Roadmap",
    ]  # fmt: skip
    assert sum("==>|cycle|" in line for line in mermaid(done)) == 2
    assert (done.exit_code, sorted(planted.rglob("*"))) == (1, before)


def test_nothing_to_do_exits_0(survey):
    files = {"m.py": "def one():\n    return 1\n", "test_m.py": "from m import one\n"}
    assert survey(files).exit_code == 0


def test_unparsable_files_are_listed_and_the_survey_goes_on(survey):
    files = {
        "broken.py": "import good\ndef f(:\n",
        "binary.py": b"\xff\x00",
        "good.py": "# TODO: more\n",
        ".coverage": "no database",
        "pyproject.toml": "[tool.liftls]\nexclude = 3\n",
    }
    done = survey(files, "--format", "json")
    found = json.loads(done.stdout)
    assert {(error["path"], error["line"]) for error in found["errors"]} == {
        ("binary.py", None), ("broken.py", 2), (".coverage", None), ("pyproject.toml", None)
    }  # fmt: skip
    assert [(module["path"], module["imports"]) for module in found["modules"]] == [
        ("broken.py", ["good.py"]),
        ("good.py", []),
    ]
    assert (len(found["todos"]), done.exit_code) == (1, 2)
    done = survey(files)
    assert "| `broken.py:2` | Skipped `f`" in done.stdout
    assert "liftls: broken.py:2: Skipped `f`" in done.stderr


@pytest.mark.parametrize(
    ("path", "why"), [("nowhere", "there is no file or folder"), (".", "no Python files")]
)
def test_nothing_to_survey_is_an_error(survey, path, why):
    done = survey({}, path)
    assert (done.exit_code, done.stdout, why in done.stderr) == (2, "", True)


def test_text_from_the_code_stays_text(survey):
    comment = r"TODO: a | b \| `c` <img src=x> [d](e) **f** " + "\x1b[2J"
    files = {
        'x"]<b>|`*y*.py': f"import plain\nprint()  # {comment}\n",
        "plain.py": "",
        "```\n# z.py": "print(\n",
    }
    done = survey(files)
    page = MarkdownIt("commonmark").enable("table").render(done.stdout)
    assert not re.search(r"<(img|b|a|em)\b|\x1b", page)
    assert page.count("<h1>") == 1
    assert "<td><code>TODO: a | b \\| `c` &lt;img src=x&gt; [d](e) **f** \ufffd[2J</code></td>" in page
    assert '    m1["x#34;#93;#60;b#62;#124;#96;#42;y#42;.py"]' in mermaid(done)


def test_the_diagram_of_a_big_project_shows_folders_and_keeps_its_cycle(survey):
    files = {
        f"big/p{folder}/m{n}.py": "".join(f"import big.p{below}.m{n}\n" for below in range(folder))
        for folder in range(30)
        for n in range(2)
    }
    done = survey(files | {"big/__init__.py": "", "big/p0/m0.py": "import big.p1.m0\n"})
    lines = mermaid(done)
    assert sum("(2 modules)" in line for line in lines) == 25
    assert 24 <= sum(">" in line for line in lines) <= 45
    assert sum("|cycle|" in line for line in lines) == 2
    assert "The 5 least connected boxes are left out." in done.stdout
