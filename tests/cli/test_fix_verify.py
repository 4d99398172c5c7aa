"""`liftls fix --verify`, with real commands and real signals."""

import json
import operator
import os
import shlex
import signal
import sys
from pathlib import Path

import pytest

from support import LIFTLS, ask, run, write

PYTHON = shlex.quote(sys.executable)


@pytest.fixture(autouse=True)
def state(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


def functions(*names):
    return "\n\n".join(f"def {name}():\n    print()\n" for name in names)


def filled(text, *but):
    return "".join(
        line if line[4:].partition("(")[0] in but else line.replace("():", "() -> None:")
        for line in text.splitlines(keepends=True)
    )


def has(name, file="a.py"):
    return f"grep -q 'def {name}() ->' {file}"


def left_out(report):
    return [(fill["path"], fill["line"], fill["function"]) for fill in report["left_out"]]


def test_a_command_that_passes_runs_once_before_and_once_after(tmp_path, state):
    write(tmp_path, {"a.py": functions("f", "g")})
    report = ask(tmp_path, "fix", "--verify", "grep -c None a.py >> seen; true")
    assert (report["status"], report["verify"]["runs"], report["left_out"]) == ("done", 2, [])
    assert (tmp_path / "seen").read_text().split() == ["0", "2"]
    assert not [file for file in state.rglob("*") if file.is_file()]


def test_single_fills_are_left_out_and_named_in_few_runs(tmp_path):
    a, b = (functions(*(f"{letter}{n}" for n in range(32))) for letter in "fg")
    write(tmp_path, {"a.py": a, "b.py": b})
    report = ask(tmp_path, "fix", "--verify", f"! {has('f5')} && ! {has('g20', 'b.py')}")
    assert left_out(report) == [("a.py", 21, "f5"), ("b.py", 81, "g20")]
    assert (report["left_out"][0]["code"], report["left_out"][0]["value"]) == ("missing-return-type", "None")
    assert (tmp_path / "a.py").read_text() + (tmp_path / "b.py").read_text() == filled(a + b, "f5", "g20")
    assert [len(file["fills"]) for file in report["files"]] == [31, 31]
    # For each culprit: all that is left, six halvings and a retry.
    assert report["verify"]["runs"] <= 3 + 2 * 8


def test_text_names_the_fill_and_shows_why_it_failed(tmp_path):
    write(tmp_path, {"a.py": functions("f", "g")})
    done = run(tmp_path, "fix", "--verify", f"if {has('g')}; then printf 'no \\033]0;g\\n'; exit 3; fi")
    _, where, reason, output, summary = done.stdout.splitlines()
    assert where.startswith("a.py:5: g: left out [missing-return-type] ")
    assert (reason, output) == ("    With it, the command fails with exit code 3.", "    | no \ufffd]0;g")
    assert summary.startswith("Filled 1 hole in 1 file, and left out 1 fill; the command passes")
    assert done.returncode == 0


def test_of_two_fills_that_fail_only_together_one_stays(tmp_path):
    write(tmp_path, {"a.py": (text := functions("f", "g", "h", "i"))})
    assert left_out(ask(tmp_path, "fix", "--verify", f"! ({has('f')} && {has('h')})")) == [("a.py", 9, "h")]
    assert (tmp_path / "a.py").read_text() == filled(text, "h")


def test_fills_that_pass_only_together_are_kept(tmp_path):
    write(tmp_path, {"a.py": (text := functions("f", "g", "h", "i"))})
    command = f"! {has('i')} && (! {has('g')} || {has('h')})"
    assert left_out(ask(tmp_path, "fix", "--verify", command)) == [("a.py", 13, "i")]
    assert (tmp_path / "a.py").read_text() == filled(text, "i")


def test_a_shared_import_stays_only_for_the_fills_that_need_it(tmp_path):
    text = "def f():\n    return lambda: 1\n\n\ndef g():\n    return lambda: 2\n"
    file = write(tmp_path, {"a.py": text}) / "a.py"
    report = ask(tmp_path, "fix", "--unsafe", "--verify", f"! {has('f')} && {PYTHON} a.py")
    assert file.read_text().count("import") == file.read_text().count("->") == 1
    assert file.read_text().splitlines()[report["left_out"][0]["line"] - 1] == "def f():"
    file.write_text(text)
    assert len(ask(tmp_path, "fix", "--unsafe", "--verify", "! grep -q import a.py")["left_out"]) == 2
    assert file.read_text() == text


def test_what_rests_on_a_fill_that_is_left_out_goes_with_it(tmp_path):
    files = {
        "mean.py": "def mean(xs: list[int]) -> float:\n    return sum(xs) / len(xs)\n",
        "use.py": "from mean import mean\n\n\ndef use(xs: list[int]) -> float:\n"
        '    """Use."""\n    return mean(xs)\n',
    }
    arguments = ["fix", "--unsafe", "--select", "missing-precondition,errors,documentation"]
    assert "ValueError" in run(write(tmp_path, files), *arguments, "--diff").stdout.partition("use.py")[2]
    report = ask(tmp_path, *arguments, "--verify", "! grep -q raise mean.py")
    assert left_out(report) == [("mean.py", 2, "mean")]
    assert "ValueError" not in (tmp_path / "use.py").read_text()


def test_versions_of_one_size_never_share_a_second(tmp_path):
    write(tmp_path, {"a.py": functions("f", "g")})
    # Python takes its bytecode for current if the file's size and whole second are the same.
    code = "import a, sys; sys.exit(bool(a.f.__annotations__))"
    report = ask(
        tmp_path, "fix", "--verify", f"env -u PYTHONDONTWRITEBYTECODE {PYTHON} -S -c {shlex.quote(code)}"
    )
    assert left_out(report) == [("a.py", 1, "f")]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo old error; exit 1", "before any fill"),
        ("no-such-program", "exit code 127 before any fill"),
        ("test ! -e ran && touch ran", "it is flaky"),
    ],
)
def test_a_command_that_fails_by_itself_changes_nothing(tmp_path, command, words):
    write(tmp_path, {"a.py": functions("f", "g")})
    done = run(tmp_path, "fix", "--verify", command)
    assert (done.returncode, done.stdout, (tmp_path / "a.py").read_text()) == (2, "", functions("f", "g"))
    assert words in done.stderr


def test_a_fill_that_makes_the_command_hang_is_left_out(tmp_path):
    write(tmp_path, {"a.py": functions("f")})
    report = ask(tmp_path, "fix", "--timeout", "1.5", "--verify", f"! {has('f')} || sleep 170")
    assert report["left_out"][0]["reason"] == "the command runs past 1.5 seconds"


@pytest.mark.parametrize("arguments", [["--verify", "true", "--diff"], ["--verify", " "], ["--timeout", "1"]])
def test_bad_usage(tmp_path, arguments):
    done = run(write(tmp_path, {"a.py": functions("f")}), "fix", *arguments)
    assert (done.returncode, (tmp_path / "a.py").read_text()) == (2, functions("f"))


def test_a_project_cannot_supply_the_command(tmp_path):
    write(tmp_path, {"a.py": functions("f"), "pyproject.toml": '[tool.liftls]\nverify = "touch ran"\n'})
    assert (run(tmp_path, "fix").returncode, (tmp_path / "ran").exists()) == (2, False)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interruption_stops_the_command_and_restores_the_files(tmp_path, number):
    write(tmp_path, {"a.py": functions("f"), "b.py": functions("g")})
    command = f"if {has('f')}; then echo $$ > pid; kill -{number:d} $PPID; exec sleep 170; fi"
    done = run(tmp_path, "fix", "--verify", command, "--format", "json")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (128 + number, "interrupted")
    assert "Every file is restored" in done.stderr
    assert [(tmp_path / name).read_text() for name in ("a.py", "b.py")] == [functions("f"), functions("g")]
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


@pytest.mark.parametrize(
    ("target", "text", "words"),
    [
        ("planning.Planner.plan", functions("f"), "No file was changed"),
        ("write_source", filled(functions("f")), "have all their fills"),
    ],
)
def test_plain_fix_is_interrupted_before_any_write_or_after_all(tmp_path, monkeypatch, target, text, words):
    from click.testing import CliRunner

    from liftls.cli import fixing, main

    real = operator.attrgetter(target)(fixing)

    def signalled(*arguments):
        signal.raise_signal(signal.SIGTERM)
        return real(*arguments)

    monkeypatch.setattr(f"liftls.cli.fixing.{target}", signalled)
    monkeypatch.chdir(write(tmp_path, {"a.py": functions("f"), "b.py": functions("f")}))
    done = CliRunner().invoke(main, ["fix"])
    assert (done.exit_code, words in done.stderr) == (128 + signal.SIGTERM, True)
    assert (tmp_path / "a.py").read_text() == (tmp_path / "b.py").read_text() == text


def test_the_next_run_undoes_a_killed_one_but_keeps_later_edits(tmp_path):
    write(tmp_path, {"a.py": functions("f"), "b.py": functions("g")})
    killed = run(tmp_path, "fix", "--verify", f"! {has('f')} || kill -9 $PPID")
    assert (killed.returncode, "the next `liftls fix` restores" in killed.stderr) == (-9, True)
    (tmp_path / "b.py").write_text("mine = 1\n")
    done = run(tmp_path, "fix", "--select", "security")
    assert [(tmp_path / name).read_text() for name in ("a.py", "b.py")] == [functions("f"), "mine = 1\n"]
    assert Path(done.stderr.rpartition("its old text is in ")[2].strip()).read_text() == functions("g")
    assert run(tmp_path, "fix", "--select", "security").stderr == ""


def test_a_second_fix_leaves_a_running_search_alone(tmp_path):
    write(tmp_path, {"a.py": functions("f")})
    run(tmp_path, "fix", "--verify", f"! {has('f')} || {shlex.join(LIFTLS)} fix 2> said; true")
    assert "is running in" in (tmp_path / "said").read_text()
    assert (tmp_path / "a.py").read_text() == filled(functions("f"))


def test_a_file_that_is_edited_during_the_search_is_not_overwritten(tmp_path):
    write(tmp_path, {"a.py": functions("f"), "b.py": functions("g")})
    done = run(tmp_path, "fix", "--verify", f"if {has('g', 'b.py')}; then echo '# mine' >> b.py; exit 1; fi")
    assert (tmp_path / "a.py").read_text() == functions("f")
    assert (tmp_path / "b.py").read_text().endswith("# mine\n")
    assert (done.returncode, "b.py: it was not restored: it was edited" in done.stderr) == (2, True)


def test_a_file_that_cannot_be_written_costs_only_its_own_fills(tmp_path):
    write(tmp_path, {"a.py": functions("f"), "b.py": functions("g"), "c.py": functions("h")})
    (tmp_path / "b.py").chmod(0o444)
    report = ask(tmp_path, "fix", "--verify", "true")
    assert [file["path"] for file in report["files"]] == ["a.py", "c.py"]
    assert [error["path"] for error in report["errors"]] == ["b.py"]
