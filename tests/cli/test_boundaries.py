"""A cloned project's links and settings lead no write outside it, and no read without end."""

import os
import subprocess
import sys

import pytest

from liftls import Sessions
from liftls.errors import LiftlsError
from liftls.workspace.generated import GeneratedFile, with_checksum
from support import ask, run, write

APP = "def show(x: int):\n    print(x)\n"
FIXED = APP.replace("):", ") -> None:")
OPEN = ["session", "open", "app.py::show"]
BASELINE = ["check", "--write-baseline"]


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "outside", {"app.py": APP, "empty": ""})
    before = contents(tmp_path / "outside")
    root = write(tmp_path / "project", {"app.py": APP})
    return root, lambda: contents(tmp_path / "outside") == before


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def link(root, name, target):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).symlink_to(root / target)


@pytest.mark.parametrize(
    ("name", "target", "arguments"),
    [
        ("link.py", "../outside/app.py", ["fix"]),
        (".liftls", "../outside", OPEN),
        (".liftls", "../outside", ["trace", "--", "pytest"]),
        (".liftls", "../outside", ["investigate"]),
        (".liftls/sessions.db", "../outside/new.db", OPEN),
        (".liftls/sessions.db-journal", "../outside/empty", OPEN),
        (".liftls/sessions.db-wal", "../outside/new", OPEN),
        (".liftls/traces.db", "../outside/empty", ["trace", "--", "pytest"]),
        (".liftls/investigations", "../outside", ["investigate"]),
        ("liftls-baseline.json", "../outside/new.json", BASELINE),
        ("liftls-baseline.json", ".git/hooks/new", BASELINE),
    ],
)
def test_a_link_out_is_refused_with_the_reason(root, name, target, arguments):
    root, is_untouched = root
    link(root, name, target)
    done = run(root, *arguments)
    assert done.returncode == (1 if arguments == ["investigate"] else 2)
    assert any(words in done.stderr for words in ("outside the project", "a link", "symbolic link", "to git"))
    assert is_untouched() and not (root / ".git").exists()


@pytest.mark.parametrize(
    ("name", "target", "arguments"),
    [
        ("other.py", "app.py", ["fix"]),
        (".liftls/sessions.db", "empty", OPEN),
        (".liftls/.gitignore", "empty", OPEN),
    ],
)
def test_a_hard_link_out_is_refused(root, name, target, arguments):
    root, is_untouched = root
    (root / ".liftls").mkdir()
    os.link(root / "../outside" / target, root / name)
    done = run(root, *arguments)
    assert (done.returncode, "hard link outside" in done.stderr, is_untouched()) == (2, True, True)


def test_the_baseline_goes_outside_only_if_it_is_named(root):
    root, is_untouched = root
    (root / "pyproject.toml").write_text('[tool.liftls]\nbaseline = "../outside/new.json"\n')
    assert ("`--baseline`" in run(root, *BASELINE).stderr, is_untouched()) == (True, True)
    assert run(root, *BASELINE, "--baseline", "../outside/new.json").returncode == 0
    assert run(root, "check").returncode == 0


@pytest.mark.parametrize(("name", "target"), [("link.py", "../outside/app.py"), ("lib", "../outside")])
def test_a_link_that_the_user_names_is_followed(root, name, target):
    root, _ = root
    link(root, name, target)
    assert run(root, "fix", name).returncode == 0
    assert (root / "../outside/app.py").read_text() == FIXED


def test_links_within_the_project_work(root):
    root, _ = root
    (root / "kept").mkdir()
    link(root, ".liftls", "kept")
    link(root, "liftls-baseline.json", "kept/baseline.json")
    os.link(root / "app.py", root / "kept/twin")
    assert [run(root, *arguments).returncode for arguments in (OPEN, ["fix"], BASELINE)] == [0, 0, 0]
    assert {*os.listdir(root / "kept")} == {".gitignore", "baseline.json", "sessions.db", "twin"}
    assert (root / "kept/twin").read_text() == FIXED


def test_generated_code_and_tests_stay_inside(root):
    root, is_untouched = root
    link(root, "link.py", "../outside/app.py")
    link(root, "tests", "../outside")
    sessions = Sessions(root)
    session = sessions.open("link.py::show").session_id
    sessions.fill(session, "return_type", "None")
    with pytest.raises(LiftlsError, match="outside the project"):
        sessions.generate(session, write=True)
    for name in ("tests/test_a.py", "tests/more/test_a.py", "../outside/test_a.py"):
        with pytest.raises(LiftlsError, match="outside the project"):
            GeneratedFile(root / name, name, with_checksum(""), []).write()
    assert is_untouched()


def test_a_linked_folder_that_is_a_project_itself_is_outside(root):
    root, is_untouched = root
    link(root, "lib", "../outside")
    ir = {
        "intent": {"summary": "Do it."},
        "signature": {"name": "f"},
        "metadata": {"source_path": "lib/new.py"},
    }
    sessions = Sessions(root)
    with pytest.raises(LiftlsError, match="outside the project"):
        sessions.generate(sessions.import_ir(ir).session_id, write=True)
    assert is_untouched()


def test_a_session_writes_to_a_script_and_to_a_link_that_is_named(root):
    root, _ = root
    link(root, "link.py", "../outside/app.py")
    sessions = Sessions(write(root, {"tool": APP}))
    for name in ("tool", "link.py"):
        sessions.open(f"{name}::show")
        sessions.fill(f"{name}::show", "return_type", "None")
        sessions.generate(f"{name}::show", write=True)
        assert (root / name).read_text() == FIXED


def test_a_stub_that_is_a_pipe_is_passed_over(tmp_path):
    write(tmp_path, {"a.py": "from lib import x\n\n\ndef f():\n    return x(1)\n", ".venv/pyvenv.cfg": ""})
    (package := tmp_path / ".venv/lib/python3.11/site-packages/lib").mkdir(parents=True)
    os.mkfifo(package / "__init__.pyi")
    assert [hole["code"] for hole in ask(tmp_path, "check")["holes"]] == ["missing-return-type"]


@pytest.mark.parametrize("kind", ["pipe", "device", "huge"])
def test_no_file_of_a_project_is_read_without_end(tmp_path, kind):
    settings = '[tool.liftls]\nmodels = ["model.toml"]\nsarif = ["report.sarif"]\n'
    write(tmp_path, {"app.py": "import other\n" + APP, "pyproject.toml": settings, "sub/b.py": APP})
    reported = [
        "model.toml",
        "report.sarif",
        "liftls-baseline.json",
        "sub/pyproject.toml",
        "other.py",
        "setup.py",
    ]
    reported += [".liftls/traces.db"]
    for name in (
        *reported,
        "setup.cfg",
        ".gitignore",
        ".git/info/exclude",
        ".coverage",
        ".liftls/sessions.db",
    ):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if kind == "pipe":
            os.mkfifo(path)
        elif kind == "device":
            path.symlink_to("/dev/zero")
        else:
            path.touch()
            os.truncate(path, 2**36)
    report = ask(tmp_path, "check")
    # Links to one device count as one source file.
    assert {error["path"] for error in report["errors"]} | {"setup.py"} == {*reported}
    assert {hole["path"] for hole in report["holes"]} == {"app.py", "sub/b.py"}
    surveyed = run(tmp_path, "survey")
    assert (surveyed.returncode, ".coverage: this test data was skipped" in surveyed.stderr) == (2, True)


def killed_in(root, function):
    """Run `fix` until it comes to a function of the writer."""
    code = (
        "import os; from liftls.cli import main; from liftls.source import writing\n"
        f"writing.{function} = lambda *_: os._exit(9)\nmain(['fix'])"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=root).returncode == 9
    (leftover,) = root.glob(".liftls-*")
    return leftover


def test_the_next_fix_removes_what_a_killed_one_left(tmp_path):
    leftover = killed_in(write(tmp_path, {"app.py": APP}), "_made_alike")
    assert (run(tmp_path, "fix").stderr, leftover.exists()) == ("", False)


def test_a_backup_stays_while_it_may_be_the_only_copy(tmp_path):
    file = write(tmp_path, {"app.py": APP}) / "app.py"
    os.link(file, tmp_path / "twin")
    backup = killed_in(tmp_path, "_fill")
    busy = tmp_path / f".liftls-{os.getpid()}-0123abcd.tmp"
    busy.touch()
    file.write_text("")
    assert ("only copy" in run(tmp_path, "fix").stderr, backup.read_text()) == (True, APP)
    file.write_text(FIXED)
    assert (run(tmp_path, "fix").stderr, backup.exists(), busy.exists()) == ("", False, True)
