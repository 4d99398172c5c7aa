import json
import os
import subprocess

import pytest

from liftls.errors import LiftlsError
from liftls.workspace.files import read_source, write_source
from support import DISCOUNT, GET_USER, ask, run, write

SAFE_AND_UNSAFE = "def greet(name='you'):\n    print(name)\n"


def test_text_shows_the_source_line_and_the_evidence(tmp_path):
    done = run(write(tmp_path, {"users.py": GET_USER}), "check", "--select", "security")
    assert done.stdout.splitlines()[:6] == [
        "error[sql-injection]: `username` can change the SQL that `db.execute` runs; "
        "bind values as parameters.",
        " --> users.py:3:12",
        "  |",
        "3 |     return db.execute(query)",
        "  |            ^^^^^^^^^^^^^^^^^",
        "  = line 1: `username` is a parameter",
    ]
    assert done.returncode == 1


def test_json_has_the_documented_shape_and_counts_code_points(tmp_path):
    report = ask(write(tmp_path, {"a/u.py": GET_USER.replace("return", "return '😀' and")}), "check")
    hole = report["holes"][0]
    evidence, fills = hole.pop("evidence"), hole.pop("fills")
    assert hole | {"message": "", "identifier": ""} == {
        "code": "sql-injection", "identifier": "", "type_hint": "SecurityFix", "kind": "assertion",
        "severity": "error", "confidence": 0.85, "message": "", "path": "a/u.py", "function": "get_user",
        "line": 3, "column": 20, "end_line": 3, "end_column": 37, "bulk": False,
    }  # fmt: skip
    assert [item["location"] for item in evidence] == ["a/u.py:1:14", "a/u.py:2:13", "a/u.py:3:20"]
    assert {
        (item["analysis"], item["metadata"]["severity"], item["metadata"]["cwe"]) for item in evidence
    } == {("taint", "critical", "CWE-89")}
    assert (fills[0]["value"], fills[0]["safe"]) == ("SELECT * FROM users WHERE name = ?", False)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["check"], 1),
        (["check", "--fail-on", "warning"], 0),
        (["check", "--select", "security"], 0),
        (["check", "--select", "nonsense"], 2),
        (["check", "missing.py"], 2),
        (["fix"], 0),
        (["lift", "prices.py::missing"], 2),
        (["rule", "nonsense"], 2),
        (["session", "show", "nonsense"], 2),
    ],
)
def test_exit_codes(tmp_path, arguments, code):
    done = run(write(tmp_path, {"prices.py": DISCOUNT}), *arguments)
    assert done.returncode == code
    assert len(done.stderr.splitlines()) == (code == 2)


def test_bad_files_are_named_and_the_rest_goes_on_in_every_worker(tmp_path):
    good = {f"good_{n:02}.py": GET_USER for n in range(20)}
    write(
        tmp_path,
        {**good, "bytes.py": b"x = '\xff'", "half.py": "def f(:\n" + GET_USER, ".venv/x.py": GET_USER},
    )
    (tmp_path / "gone.py").symlink_to(tmp_path / "nowhere")
    report = ask(tmp_path, "check", "--select", "security")
    assert [hole["path"] for hole in report["holes"]] == [*good, "half.py"]
    assert [(error["path"], error["line"]) for error in report["errors"]] == [
        ("bytes.py", None),
        ("gone.py", None),
        ("half.py", 1),
    ]


def test_output_shows_no_secret_and_no_control_character(tmp_path):
    done = run(write(tmp_path, {"a.py": 'password = "Xy7-hunter"  # \x1b[2J\n'}), "check")
    assert 'password = "**********"' in done.stdout
    assert "\x1b" not in done.stdout


def test_fix_applies_unsafe_fills_only_when_asked(tmp_path):
    file = write(tmp_path, {"a.py": SAFE_AND_UNSAFE, "users.py": GET_USER}) / "a.py"
    run(tmp_path, "fix")
    assert file.read_text().startswith("def greet(name='you') -> None:")
    run(tmp_path, "fix", "--unsafe")
    assert file.read_text().startswith("def greet(name: str = 'you') -> None:")
    # With the driver unknown, no placeholder style is confident enough for bulk use.
    assert (tmp_path / "users.py").read_text() == GET_USER.replace("(username)", "(username: str)")
    assert not (tmp_path / ".liftls").exists()


def test_diff_writes_nothing_and_is_a_valid_patch(tmp_path):
    file = write(tmp_path, {"a.py": SAFE_AND_UNSAFE.rstrip()}) / "a.py"
    patch = run(tmp_path, "fix", "--diff").stdout
    assert file.read_text() == SAFE_AND_UNSAFE.rstrip()
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=tmp_path, check=True)
    assert file.read_text() == "def greet(name='you') -> None:\n    print(name)"


@pytest.mark.parametrize("head", [b"\xef\xbb\xbf# \xc3\xa9\r\n", b"# coding: latin-1\r\n# \xe9\r\n"])
def test_fix_keeps_the_encoding_the_mode_and_links(tmp_path, head):
    real = write(tmp_path, {"real.txt": head + b"def f():\r\n    print()\r\n"}) / "real.txt"
    real.chmod(0o751)
    (tmp_path / "link.py").symlink_to(real)
    run(tmp_path, "fix")
    assert real.read_bytes() == head + b"def f() -> None:\r\n    print()\r\n"
    assert (real.stat().st_mode & 0o777, (tmp_path / "link.py").is_symlink()) == (0o751, True)


def test_a_file_that_changed_meanwhile_is_not_overwritten(tmp_path):
    source = read_source(write(tmp_path, {"a.py": "x = 1\n"}) / "a.py")
    source.path.write_text("x = 2\n")
    with pytest.raises(LiftlsError, match="changed after it was read"):
        write_source(source, "x = 3\n")
    assert source.path.read_text() == "x = 2\n"
    assert sorted(os.listdir(tmp_path)) == ["a.py", "pyproject.toml"]


def test_lift_gives_one_spec_or_a_list(tmp_path):
    write(tmp_path, {"a.py": DISCOUNT + "class A:\n    def m(self): ...\n"})
    whole = json.loads(run(tmp_path, "lift", "a.py").stdout)
    assert [spec["signature"]["name"] for spec in whole] == ["calculate_discount", "m"]
    assert ask(tmp_path, "lift", "a.py::A.m") == whole[1]
    assert "did you mean `A.m`" in run(tmp_path, "lift", "a.py::m").stderr


def test_rule_prints_the_manual_or_lists_the_rules(tmp_path):
    assert "Use instead:" in run(tmp_path, "rule", "sql-injection").stdout
    assert {"sql-injection", "missing-example"} < {rule["code"] for rule in ask(tmp_path, "rule")}


def test_no_command_runs_the_code_under_analysis(tmp_path):
    write(tmp_path, {"a.py": "open('ran', 'w').close()\n" + DISCOUNT})
    for arguments in (["check"], ["fix", "--unsafe"], ["lift", "a.py"]):
        assert run(tmp_path, *arguments).stderr == ""
    assert not (tmp_path / "ran").exists()


def test_fix_goes_on_in_the_callers_of_what_it_has_changed(tmp_path):
    files = {
        f"m{n}.py": f"from m{n + 1} import f{n + 1}\n\n\ndef f{n}():\n    return f{n + 1}()\n"
        for n in range(2)
    }
    files["m2.py"] = "def f2():\n    return 1\n"
    files["mean.py"] = "def mean(xs: list[int]) -> float:\n    return sum(xs) / len(xs)\n"
    files["use.py"] = (
        'from mean import mean\n\n\ndef use(xs: list[int]) -> float:\n    """Use."""\n    return mean(xs)\n'
    )
    run(write(tmp_path, files), "fix", "--unsafe", "--select", "completeness,errors,missing-precondition")
    assert "def f0() -> int:" in (tmp_path / "m0.py").read_text()
    assert "ValueError" in (tmp_path / "use.py").read_text()
