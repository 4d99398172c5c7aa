"""Findings of other tools. Bandit and Ruff are run; the CodeQL and Semgrep logs only have their shape."""

import hashlib
import json
import os
import random
import subprocess
import sys
import time

import pytest

from liftls import Sessions
from liftls.workspace.project.projects import Projects
from liftls.workspace.reporting.records import hole_record
from liftls.workspace.workspace import Workspace
from support import GET_USER, ask, run, write

APP = """\
import subprocess
import telnetlib


def lookup(db, name):
    mark = "é😀"; query = "SELECT * FROM users WHERE name = '%s'" % name
    return db.execute(query), mark


class Tools:
    def compute(self, code):
        mark = "é😀"; value = eval(code)
        assert value
        return mark

    def connect(self, host):
        def inner():
            return telnetlib.Telnet(host)

        return inner


def listing(folder):
    subprocess.call(
        "ls " + folder,
        shell=True,
    )
"""
PLAIN = "def first(a):\n    return a\n\n\ndef second(b):\n    c = load(b)\n    return render(c)\n"
SETTING = {"pyproject.toml": '[tool.liftls]\nsarif = "tool.sarif"\nselect = ["security"]\n'}
COMMANDS = {
    "Bandit": ["bandit", "-q", "-r", ".", "-f", "sarif"],
    "ruff": ["ruff", "check", "--isolated", "--no-cache", "--select", "S,E702", "--output-format", "sarif"],
}


def scanned(root, tool, text=APP):
    write(root, {**SETTING, "my pkg/app.py": text})
    command = [sys.executable, "-m", *COMMANDS[tool], "-o", "tool.sarif"]
    assert subprocess.run(command, cwd=root, capture_output=True, timeout=60).returncode == 1
    return root


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))
    os.utime(file, (time.time() + 5,) * 2)


def holes(root, *arguments):
    report = ask(root, "check", *arguments)
    assert report["errors"] == []
    return report["holes"]


def by_function(root, *arguments):
    return {hole["function"]: hole for hole in holes(root, *arguments)}


def is_stale(hole):
    return hole["evidence"][-1]["metadata"]["stale"]


def place(line, uri="app.py", **region):
    artifact = {"uri": uri, "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line, **region}}}


def result(line=7, region=None, **more):
    locations = [place(line, **region or {})]
    return {"ruleId": "r", "message": {"text": "It is unsafe"}, "locations": locations, **more}


def reported(root, *results, name="Checker", rule=None, text=PLAIN, **more):
    tool = {"driver": {"name": name, "rules": [{"id": "r", **(rule or {})}]}}
    log = {"version": "2.1.0", "runs": [{"tool": tool, "results": results, **more}]}
    return write(root, {**SETTING, "app.py": text, "tool.sarif": json.dumps(log)})


@pytest.mark.parametrize("tool", COMMANDS)
def test_real_findings_become_holes_on_their_functions_or_join_ours(tmp_path, tool):
    found = holes(scanned(tmp_path, tool))
    rows = [(hole["function"], hole["code"], {e["analysis"] for e in hole["evidence"]}) for hole in found]
    assert [row for row in rows if row[0]] == [
        ("lookup", "sql-injection", {tool, "taint"}),
        ("Tools.compute", "code-injection", {tool}),
        ("Tools.connect.inner", "imported-finding", {tool}),
        ("listing", "command-injection", {tool, "taint"}),
    ]
    (evaluated,) = [hole for hole in found if hole["code"] == "code-injection"]
    assert [evaluated[key] for key in ("line", "column", "end_column")] == [12, 30, 40]
    assert not is_stale(evaluated)
    assert any("101" in hole["message"] for hole in holes(tmp_path, "--profile", "strict"))


def test_two_tools_at_one_place_make_one_hole(tmp_path):
    (scanned(tmp_path, "Bandit") / "tool.sarif").rename(tmp_path / "b.sarif")
    found = by_function(
        scanned(tmp_path, "ruff") / "my pkg", "--sarif", "../b.sarif", "--sarif", "../tool.sarif"
    )
    hole = found["Tools.compute"]
    assert [cited["analysis"] for cited in hole["evidence"]] == ["Bandit", "ruff"]
    assert hole["identifier"] == f"security_high_{hole['evidence'][-1]['id']}"


def test_a_finding_with_a_snippet_follows_its_code_and_is_stale_once_that_changes(tmp_path):
    file = scanned(tmp_path, "Bandit") / "my pkg/app.py"
    before = by_function(tmp_path)["Tools.compute"]
    edit(file, "def lookup", "def new():\n    pass\n\n\ndef lookup")
    found = by_function(tmp_path)
    after = found["Tools.compute"]
    assert (after["line"], after["evidence"][-1]["id"]) == (16, before["evidence"][-1]["id"])
    assert not is_stale(after)
    assert not found["listing"]["evidence"][0]["metadata"]["stale"]
    file.write_text(APP.replace("eval(", "literal_eval("))
    changed = by_function(tmp_path)["Tools.compute"]
    assert is_stale(changed)
    assert "stale" in changed["message"]


def test_without_a_snippet_the_times_of_the_files_decide(tmp_path):
    edit(scanned(tmp_path, "ruff") / "my pkg/app.py", "return inner", "return None")
    assert is_stale(by_function(tmp_path)["Tools.compute"])


@pytest.mark.parametrize(("seen", "stale"), [(PLAIN, False), (PLAIN + "\n", True)])
def test_a_hash_outranks_the_times(tmp_path, seen, stale):
    hashes = {"sha-256": hashlib.sha256(seen.encode()).hexdigest()}
    reported(tmp_path, result(), artifacts=[{"location": {"uri": "app.py"}, "hashes": hashes}])
    os.utime(tmp_path / "app.py", (time.time() + (-50 if stale else 50),) * 2)
    assert is_stale(by_function(tmp_path)["second"]) == stale


@pytest.mark.parametrize(("new", "stale"), [("x or render(c)", False), ("safe_render(c)", True)])
def test_a_snippet_may_be_part_of_a_line(tmp_path, new, stale):
    region = {"startColumn": 12, "endColumn": 21, "snippet": {"text": "render(c)"}}
    edit(reported(tmp_path, result(region=region)) / "app.py", "render(c)", new)
    assert is_stale(by_function(tmp_path)["second"]) == stale


def test_a_report_from_another_machine_finds_its_files(tmp_path):
    old = scanned(tmp_path / "ci", "ruff")
    assert "Tools.compute" in by_function(old.rename(tmp_path / "home"))


def test_findings_in_files_that_are_not_here_are_mentioned(tmp_path):
    done = run(reported(tmp_path, result(locations=[place(1, "lib/gone.py")])), "check")
    assert (done.returncode, "lib/gone.py" in done.stderr) == (0, True)


def test_a_log_shaped_like_codeqls_keeps_its_flow(tmp_path):
    rule = {
        "id": "py/injection",
        "defaultConfiguration": {"level": "error"},
        "properties": {"tags": ["security", "external/cwe/cwe-078"], "security-severity": "9.8"},
    }
    places = [place(2, "web.py", startColumn=3), place(6, startColumn=9, endColumn=16)]
    flow = [{"location": place | {"message": {"text": f"step {n}"}}} for n, place in enumerate(places)]
    finding = {
        "rule": {"index": 0, "toolComponent": {"index": 0}},
        "message": {"text": "This depends on a [user-provided value](1)."},
        "locations": [{"physicalLocation": {"artifactLocation": {"index": 0}, "region": {"startLine": 7}}}],
        "codeFlows": [{"threadFlows": [{"locations": flow}]}],
    }
    tool = {"driver": {"name": "CodeQL"}, "extensions": [{"name": "queries", "rules": [rule]}]}
    write(tmp_path, {"web.py": "a = 1\nb = 2\n"})
    (hole,) = holes(reported(tmp_path, finding, tool=tool, artifacts=[{"location": {"uri": "app.py"}}]))
    assert (hole["code"], hole["function"], hole["type_hint"]) == (
        "command-injection",
        "second",
        "SecurityFix",
    )
    assert hole["identifier"] == f"security_critical_{hole['evidence'][-1]['id']}"
    assert hole["message"] == "CodeQL py/injection: This depends on a user-provided value."
    assert [cited["location"] for cited in hole["evidence"]] == ["web.py:2:3", "app.py:6:9", "app.py:7:5"]


def test_a_log_shaped_like_semgreps_counts_bytes_and_names_a_narrower_cwe(tmp_path):
    text = 'def f(a):\n    return "é😀", run(a)\n'
    region = {"startColumn": 22, "endColumn": 28, "snippet": {"text": text.splitlines()[1]}}
    rule = {"properties": {"tags": ["CWE-95: Eval Injection", "security"]}}
    (hole,) = holes(reported(tmp_path, result(2, region), name="Semgrep OSS", rule=rule, text=text))
    assert (hole["code"], hole["identifier"]) == ("code-injection", "security_medium_batch")
    assert (hole["column"], hole["end_column"], is_stale(hole)) == (18, 24, False)


@pytest.mark.parametrize("closed", [{"suppressions": [{"kind": "inSource"}]}, {"kind": "pass"}])
def test_what_the_tool_itself_has_closed_is_left_out(tmp_path, closed):
    assert [hole["line"] for hole in holes(reported(tmp_path, result(**closed), result(2)))] == [2]


@pytest.mark.parametrize("text", [PLAIN, "x = 1", "# nothing\n", "", "class A:\n    b = 1\n\n\n"])
def test_a_place_that_the_text_does_not_have_harms_nothing(tmp_path, text):
    odd = [result(line, {"startColumn": 900, "endLine": 0}) for line in (0, 3, 4000)]
    found = holes(reported(tmp_path, *odd, result(locations=[]), text=text))
    assert bool(found) == bool(text)


def test_comments_and_selectors_apply(tmp_path):
    file = scanned(tmp_path, "Bandit") / "my pkg/app.py"
    assert {hole["code"] for hole in holes(tmp_path, "--select", "imported-finding")} == {"imported-finding"}
    assert "Tools.compute" not in by_function(tmp_path, "--ignore", "code-injection")
    edit(file, "eval(code)", "eval(code)  # liftls: ignore[code-injection]")
    edit(file, "(query), mark", "(query), mark  # liftls: ignore[sql-injection]")
    assert not {"lookup", "Tools.compute"} & by_function(tmp_path).keys()


def test_a_secret_that_only_the_other_tool_sees_is_still_masked(tmp_path):
    scanned(tmp_path, "Bandit", 'token = "changeme"\n')
    output = run(tmp_path, "check", "--profile", "strict").stdout
    assert ("B105" in output, "changeme" in output) == (True, False)


def test_a_session_batches_medium_findings_and_a_rejection_holds(tmp_path):
    sessions = Sessions(reported(tmp_path, result(6), result(7), result(5, level="error")))
    session = sessions.open("app.py::second")
    high, batch = session.ambiguities
    assert (high[:14], batch) == ("security_high_", "security_medium_batch")
    assert sessions.reject(session.session_id, high, "It is escaped").ambiguities == [batch]
    assert [hole["line"] for hole in holes(tmp_path)] == [6, 7]
    assert sessions.reject(session.session_id, batch, "Reviewed").ambiguities == []
    assert holes(tmp_path) == []


def test_a_hole_that_another_tool_confirms_keeps_its_name_and_its_fill(tmp_path):
    (alone,) = holes(write(tmp_path, {"my pkg/app.py": GET_USER}), "--select", "security")
    sessions = Sessions(scanned(tmp_path, "Bandit", "import sqlite3\n" + GET_USER))
    session = sessions.open("my pkg/app.py::get_user")
    assert session.ambiguities == [alone["identifier"]]
    assert alone["identifier"] not in sessions.fill(session.session_id, alone["identifier"]).ambiguities
    assert run(tmp_path, "fix", "--unsafe").returncode == 0
    assert "name = ?" in (tmp_path / "my pkg/app.py").read_text()


@pytest.mark.parametrize(("content", "reason"), [
    ('{"version": "2.1.0", "runs": [', "not valid JSON"),
    ("[]", "expected an object"),
    ('{"version": "1.0.0", "runs": []}', "`version`"),
    ('{"version": "2.1.0", "runs": [{"tool": {"driver": {}}, "results": [3]}]}', "`runs[0].results[0]`"),
    ("[" * 100_000, "nested"),
    (None, "no such file"),
], ids=range(6))  # fmt: skip
def test_a_malformed_file_is_named_and_the_rest_is_reported(tmp_path, content, reason):
    write(reported(tmp_path, result()), {**SETTING, **({"bad.sarif": content} if content else {})})
    report = ask(tmp_path, "check", "--sarif", "bad.sarif", "--sarif", "tool.sarif")
    (error,) = report["errors"]
    assert (error["path"], reason in error["message"], len(report["holes"])) == ("bad.sarif", True, 1)


@pytest.mark.parametrize("tool", COMMANDS)
def test_after_any_edits_the_results_are_those_of_a_cold_run(tmp_path, tool):
    def results(workspace, projects):
        projects.forget()
        analysis = workspace.analyse(str(file), "\n".join(lines), projects.of(file.parent).context(file))
        with workspace.trying(analysis, "x = 1\n" + analysis.text):
            pass
        analysis = workspace.analyse(str(file), analysis.text, analysis.context)
        return [hole_record(analysis, hole, "app.py") for hole in analysis.reported()]

    file, lines, chance = scanned(tmp_path, tool) / "my pkg/app.py", APP.split("\n"), random.Random(5)
    warm = Workspace(), Projects([tmp_path], {})
    for turn in range(40):
        at = chance.randrange(len(lines))
        lines[at : at + chance.randrange(2)] = chance.choice([[], [""], ["# note"], [lines[at]] * 2])
        if turn == 20:
            file.write_text("\n".join(lines))
        assert results(*warm) == results(Workspace(), Projects([tmp_path], {}))
