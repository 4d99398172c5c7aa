"""Damaged IRs, exports and SARIF logs are refused with a reason, or else work to the end."""

import ast
import json
import shutil

import pytest
from click.testing import CliRunner

from fuzz.mutations import SEEDS, damaged_json
from liftls.cli import main
from support import GET_USER, write

APP = GET_USER.replace("get_user(username)", "load(name, *, limit=10, **options)").replace("username", "name")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"app.py": APP}))
    return tmp_path


def liftls(*arguments):
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert "bug in liftls" not in done.output, done.output
    return done


def imported(project, document):
    """The id of the new session, or None if the document was refused."""
    shutil.rmtree(project / ".liftls", ignore_errors=True)
    (project / "in.json").write_text(json.dumps(document))
    done = liftls("session", "import", "in.json", "--format", "json")
    if done.exit_code:
        assert (done.exit_code, len(done.stderr.splitlines())) == (2, 1)
        assert json.loads(liftls("session", "list", "--format", "json").stdout) == []
        return None
    return json.loads(done.stdout)["session_id"]


def use(session):
    assert liftls("session", "show", session).exit_code == 0
    assert liftls("session", "export", session, "--format", "markdown").exit_code == 0
    generated = liftls("session", "generate", session, "--format", "json")
    if not generated.exit_code:
        ast.parse(json.loads(generated.stdout)["code"])
    return json.loads(liftls("session", "export", session).stdout)


def test_a_damaged_ir(project, fuzz):
    seed = json.loads((SEEDS / "ir.json").read_text())
    assert imported(project, seed)

    def check(rng):
        seed["metadata"]["source_path"] = rng.choice(["app.py", "absent.py"])
        if session := imported(project, damaged_json(rng, seed)):
            assert imported(project, use(session))

    fuzz(25, check)


def test_a_damaged_export(project, fuzz):
    seed = use(imported(project, json.loads((SEEDS / "ir.json").read_text())))

    def check(rng):
        export = damaged_json(rng, seed | {"drafts": []})
        if session := imported(project, export):
            use(session)

    fuzz(25, check)


def test_a_damaged_sarif_log_never_hides_our_own_finding(project, fuzz):
    seed = json.loads((SEEDS / "sarif.json").read_text())

    def holes(log):
        (project / "in.sarif").unlink(missing_ok=True)
        (project / "in.sarif").write_text(json.dumps(log))
        flags = ["check", "--select", "security", "--sarif", "in.sarif", "--format"]
        assert json.loads(liftls(*flags, "sarif").stdout)["runs"]
        assert liftls(*flags, "text").exit_code in (1, 2)
        return json.loads(liftls(*flags, "json").stdout)["holes"]

    def check(rng):
        found = holes(damaged_json(rng, seed))
        assert "sql-injection" in {hole["code"] for hole in found}
        for hole in found:
            assert (
                (1, 1) <= (hole["line"], hole["column"]) <= (hole["end_line"], hole["end_column"]) <= (4, 1)
            )

    assert {hole["code"] for hole in holes(seed)} == {"sql-injection", "imported-finding"}
    fuzz(40, check)
