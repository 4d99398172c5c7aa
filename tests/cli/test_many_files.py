"""The cache, workers, shards and the choice of files. None of them may change a result."""

import json
import os
import pty
import random
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from click.testing import CliRunner

from liftls.cli import analyst, checking, main
from liftls.process import pool
from support import LIFTLS, project, write

CHECKS = "def other():\n    return 1\n\n\ndef check(n):\n    if n < 0:\n        raise ValueError(n)\n"
POUR = 'from checks import check\n\ndef pour(litres: int) -> None:\n    """Pour."""\n    check(litres)\n'
WEB = {
    "web.py": "from flask import Flask, request\nimport tools\napp = Flask('a')\n\n"
    "@app.route('/')\ndef home():\n    tools.load(request.args['name'])\n    return tools.size('a')\n",
    "tools.py": "def load(name):\n    with open(name) as file:\n        return file.read()\n\n"
    "def size(text):\n    return len(text)\n",
}
UNTYPED = "def f(x): ...\n"


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("LIFTLS_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "project"


@pytest.fixture
def analysed(monkeypatch):
    """The names of the files that are analysed from now on."""
    names, read = [], analyst.read_source
    monkeypatch.setattr(analyst, "read_source", lambda path: names.append(path.name) or read(path))
    return names


def invoke(*arguments):
    return CliRunner().invoke(main, ["check", "--format", "json", *arguments], catch_exceptions=False)


def check(*arguments):
    return json.loads(invoke("--jobs", "1", *arguments).stdout)


def paths(*arguments):
    return sorted({hole["path"] for hole in check(*arguments)["holes"]})


@pytest.mark.parametrize("seed", range(2))
def test_after_any_edits_cached_results_equal_fresh_ones(root, seed):
    rng, files = random.Random(seed), WEB | project(["exceptions", "resources"][seed])
    write(root, files)
    for _ in range(10):
        assert check() == check("--no-cache")
        name = rng.choice([file for file in (*files, *WEB) if files[file]])
        lines = files[name].splitlines(keepends=True)
        at = rng.randrange(len(lines))
        lines[at] = rng.choice(["", "\n# moved\n" + lines[at], lines[at].replace("Error", "Warning")])
        (root / name).write_text("".join(lines))


def test_an_edit_voids_only_the_results_that_read_what_it_changed(root, analysed):
    write(root, {"checks.py": CHECKS, "pour.py": POUR})
    first = check()
    analysed.clear()
    assert (check(), analysed) == (first, [])
    (root / "checks.py").write_text("def more(): ...\n\n" + CHECKS.replace("1", "2"))
    (hole,) = (found for found in check()["holes"] if found["path"] == "pour.py")
    assert analysed == ["checks.py"]
    assert "checks.py:9:9" in [fact["location"] for fact in hole["evidence"]]
    (root / "checks.py").write_text(CHECKS.replace("ValueError", "KeyError"))
    assert any("KeyError" in found["message"] for found in check()["holes"] if found["path"] == "pour.py")


def test_an_edit_to_a_handler_voids_the_results_of_its_sinks_only_if_it_changes_a_flow(root, analysed):
    typed = WEB["tools.py"].replace("name)", "name: str) -> str", 1).partition("def size")[0]
    write(root, WEB | {"tools.py": typed})
    assert "tools.py" in paths("--select", "security")
    analysed.clear()
    (root / "web.py").write_text(WEB["web.py"] + "def more(): ...\n")
    assert ("tools.py" in paths("--select", "security"), analysed) == (True, ["web.py"])
    (root / "web.py").write_text(WEB["web.py"].replace("request.args['name']", "'a'"))
    assert paths("--select", "security") == []


def test_fix_carries_types_from_worker_to_worker_until_a_second_run_finds_nothing(root, monkeypatch):
    chain = {
        f"m{n}.py": f"import m{n + 1}\ndef get{n}():\n    return m{n + 1}.get{n + 1}()\n" for n in range(14)
    }
    write(root, chain | {"m14.py": "def get14():\n    return 'a'\n"})
    monkeypatch.setattr(analyst, "_BYTES_PER_WORKER", 1)
    monkeypatch.setattr(pool, "cores", lambda: 3)
    first, second = (CliRunner().invoke(main, ["fix"]).stdout for _ in range(2))
    assert ("15 holes in 15 files" in first, "0 holes" in second) == (True, True)
    assert "def get0() -> str:" in (root / "m0.py").read_text()


def test_new_and_removed_files_and_settings_void_results(root):
    write(root, {"tools.py": WEB["tools.py"], "pour.py": POUR})
    for change in (
        lambda: write(root, {"web.py": WEB["web.py"]}),
        lambda: write(root, {"checks.py": CHECKS}),
        lambda: (root / "web.py").unlink(),
        lambda: (root / "pyproject.toml").write_text("[tool.liftls]\nprofile = 'strict'\n"),
    ):
        before = check("tools.py", "pour.py")
        change()
        assert before != check("tools.py", "pour.py") == check("tools.py", "pour.py", "--no-cache")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:5000],
        lambda data: b"0" * 99 + data[99:],
        lambda data: data.replace(b"Error", b"Wrong"),
    ],
)
def test_a_damaged_cache_is_reported_once_and_replaced(root, damage):
    write(root, {"checks.py": CHECKS, "pour.py": POUR})
    first = invoke()
    for file in root.parent.glob("cache/*/*.sqlite"):
        file.write_bytes(damage(file.read_bytes()))
    second, third = invoke(), invoke()
    assert first.stdout == second.stdout == third.stdout
    assert (second.stderr.count("was damaged"), third.stderr) == (1, "")


def test_a_cache_that_cannot_be_written_costs_only_a_message(root):
    write(root, {"a.py": UNTYPED})
    (root.parent / "cache").write_text("not a folder")
    done = invoke()
    assert "cannot be written" in done.stderr
    assert (done.exit_code, json.loads(done.stdout)) == (1, check("--no-cache"))


def test_results_depend_on_neither_jobs_nor_shards(root):
    write(root, WEB | project("exceptions"))
    whole = check("--no-cache")
    assert json.loads(invoke("--jobs", "3").stdout) == whole
    parts = [check("--no-cache", "--shard", f"{n}/3")["holes"] for n in (1, 2, 3)]
    assert [hole for part in parts for hole in part] == whole["holes"]
    assert sum(map(bool, parts)) > 1


@pytest.mark.parametrize("shard", ["0/2", "3/2", "2", "a/b"])
def test_a_shard_out_of_range_is_refused(root, shard):
    done = invoke("--shard", shard)
    assert done.exit_code == 2
    assert "such as 2/4" in done.stderr


def killed_at_b(opened, job=checking._check):
    if opened.source.path.name == "b.py":
        os.kill(os.getpid(), signal.SIGKILL)
    return job(opened)


def test_a_killed_worker_costs_one_file_and_says_so(root, monkeypatch):
    write(root, dict.fromkeys(["a.py", "b.py", "c.py", "d.py", "e.py", "f.py"], UNTYPED))
    monkeypatch.setattr(checking, "_check", killed_at_b)
    done = invoke("--jobs", "2")
    found = json.loads(done.stdout)
    assert done.exit_code == 2
    assert {hole["path"] for hole in found["holes"]} == {"a.py", "c.py", "d.py", "e.py", "f.py"}
    assert [(error["path"], "killed by signal 9" in error["message"]) for error in found["errors"]] == [
        ("b.py", True)
    ]


def test_ignored_files_and_environments_are_skipped_unless_they_are_named(root):
    names = "a.py a_pb2.py build/b.py src/c_pb2.py src/keep_pb2.py src/local.py env/lib/d.py conda/e.py"
    ignores = {".gitignore": "\ufeff/build/\r\n*_pb2.py\r\n", "src/.gitignore": "!keep_pb2.py\n"}
    marks = {".git/info/exclude": "local.py\n", "env/pyvenv.cfg": "", "conda/conda-meta/history": ""}
    write(root, dict.fromkeys(names.split(), UNTYPED) | ignores | marks)
    assert paths() == ["a.py", "src/keep_pb2.py"]
    assert paths("src") == ["src/keep_pb2.py"]
    assert paths("build", "a_pb2.py") == ["a_pb2.py", "build/b.py"]


def test_progress_shows_on_a_terminal_only(root):
    write(root, {"a.py": UNTYPED, "b.py": UNTYPED})
    ours, theirs = pty.openpty()
    done = subprocess.run([*LIFTLS, "check", "--format", "json"], stdout=subprocess.PIPE, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while data := os.read(ours, 4096):
            shown += data
    os.close(ours)
    assert b"0 of 2 files" in shown
    assert shown.endswith(b" \r")
    assert (invoke().stdout, invoke().stderr) == (done.stdout.decode(), "")


@pytest.mark.parametrize("pattern", ["gen/", "gen/*"])
def test_an_ignored_folder_gives_the_same_holes_however_it_is_named(root, pattern):
    write(
        root, {f"gen/{name}": text for name, text in WEB.items()} | {".gitignore": pattern, ".git/HEAD": ""}
    )
    runs = (["gen"], ["gen/web.py", "gen/tools.py"], ["gen/tools.py", "gen/web.py"])
    first, *others = (sorted(map(json.dumps, check("--no-cache", *arguments)["holes"])) for arguments in runs)
    assert any("path-traversal" in hole for hole in first)
    assert others == [first, first]


def test_workers_end_with_their_parent():
    script = "from liftls.process.pool import *\nlist(Pool(exec).map(dict.fromkeys([0, 1], %r), [1, 1], 2))"
    task = "print(flush=True); import time; time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", script % task], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(2) == b"\n\n"
        parent.kill()
        assert parent.communicate(timeout=60)[0] == b""  # The pipe closes only when no worker holds it.


def test_a_file_that_only_a_recalled_result_names_is_loaded(root):
    files = WEB | project("exceptions")
    write(root, files)
    check()
    write(root, {"ping.py": files["ping.py"].replace("    pong.pong(n)\n", "")})
    assert check() == check("--no-cache")
