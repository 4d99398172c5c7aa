import pytest

from support import DISCOUNT, GET_USER, ask, run, write

SOURCES = {"app/users.py": GET_USER, "app/old/prices.py": DISCOUNT}


def found(root, *flags):
    return {(hole["path"], hole["code"]) for hole in ask(root, "check", *flags)["holes"]}


def test_the_project_selects_excludes_and_ignores_by_file(tmp_path):
    settings = """
        [tool.liftls]
        select = ["security", "completeness"]
        ignore = "missing-return-type"
        exclude = ["app/generated"]
        per_file_ignores = { "users.py" = ["completeness"] }
    """
    write(tmp_path, {**SOURCES, "app/generated/x.py": GET_USER, "pyproject.toml": "\ufeff" + settings})
    assert found(tmp_path) == {
        ("app/users.py", "sql-injection"),
        ("app/old/prices.py", "missing-parameter-type"),
    }
    assert found(tmp_path / "app/old") == {("prices.py", "missing-parameter-type")}


def test_flags_override_the_project(tmp_path):
    write(
        tmp_path,
        {**SOURCES, "pyproject.toml": '[tool.liftls]\nprofile = "strict"\nselect = ["missing-example"]'},
    )
    assert {code for _, code in found(tmp_path)} == {"missing-example"}
    assert found(tmp_path, "--profile", "default") == set()
    assert {code for _, code in found(tmp_path, "--select", "security,vague-intent")} == {
        "sql-injection",
        "vague-intent",
    }


def test_requires_python_sets_the_target_version(tmp_path):
    source = "def f(x: int):\n    if x:\n        return 1\n"
    write(
        tmp_path,
        {
            "sub/a.py": source,
            "sub/pyproject.toml": "",
            "pyproject.toml": '[project]\nrequires-python = ">=3.8"',
        },
    )
    assert ask(tmp_path, "check")["holes"][0]["fills"][0]["value"] == "Optional[int]"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('profil = "strict"', "unknown setting `profil`; did you mean `profile`?"),
        ('profile = "loud"', "setting `profile` cannot be 'loud': expected 'default' or 'strict'"),
        ('select = ["sql-injektion"]', "did you mean `sql-injection`?"),
        ("ignore = 3", "expected a list of strings"),
        ("target-version = 3.10", "expected a quoted version"),
        ('exclude = ["!"]', "not a valid path pattern"),
        ("select = [", "its settings are not used"),
    ],
)
def test_a_bad_setting_gives_one_message_and_the_rest_goes_on(tmp_path, line, message):
    write(tmp_path, {**SOURCES, "pyproject.toml": f"[tool.liftls]\n{line}\n"})
    done = run(tmp_path, "check")
    (error,) = done.stderr.splitlines()
    assert error.startswith("liftls: pyproject.toml: ")
    assert message in error
    assert "sql-injection" in done.stdout
    assert done.returncode == 2


def test_a_selection_beats_a_wider_ignore_but_not_one_for_the_file(tmp_path):
    settings = '[tool.liftls]\nignore = ["sql-injection"]\nper-file-ignores = { "b.py" = ["security"] }'
    write(tmp_path, {"a.py": GET_USER, "b.py": GET_USER, "pyproject.toml": settings})
    assert found(tmp_path, "--select", "sql-injection") == {("a.py", "sql-injection")}


def test_fix_writes_nothing_under_settings_that_it_did_not_understand(tmp_path):
    source = "def f():\n    print()\n"
    write(tmp_path, {"vendor/a.py": source, "pyproject.toml": '[tool.liftls]\nexlude = ["vendor"]'})
    assert run(tmp_path, "fix").returncode == 2
    assert (tmp_path / "vendor/a.py").read_text() == source
