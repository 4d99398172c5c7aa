"""Questions in words, with scripted stand-ins for the outside command."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import LIFTLS, write

APP = """\
import math


def mean(values):
    password = "hunter2-S3cr3t-9fq"
    return sum(values) / len(values)
"""
QUESTION = "Why does mean fail?"
FOUND, MORE = "[[LIFTLS:FOUND:an empty list]]", "[[LIFTLS:CONTINUE]]"
# It starts one child in its own group and one outside it, and tells their ids.
PARENT = """\
import os, subprocess, time
ids = [subprocess.Popen(["sleep", "170"], start_new_session=detach).pid for detach in (False, True)]
print("half a thought", flush=True)
os.symlink(" ".join(map(str, [os.getpid(), *ids])), "ids")
"""


@pytest.fixture(autouse=True)
def app(project):
    project.write(app=APP)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def assert_all_ended(project):
    deadline = time.monotonic() + 60
    while any(map(is_running, str((project.root / "ids").readlink()).split())):
        assert time.monotonic() < deadline, "they were left to end by themselves"
        time.sleep(0.02)


def test_with_no_question_it_writes_a_template_and_then_uses_what_is_typed_there(project):
    assert project.investigate(code=1)["status"] == project.investigate(code=1)["status"] == "template"
    question = project.file("QUESTION")
    question.write_bytes((question.read_text() + QUESTION).replace("\n", "\r\n").encode("utf-8-sig"))
    assert "none is configured" in project.investigate(code=3)["summary"]
    assert "Blocked" in project.file("FINDINGS").read_text()
    project.investigate("--agent", project.agent(FOUND))
    assert f"> {QUESTION}" in project.prompts()[0] and "Write your question" not in project.prompts()[0]


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [
        (FOUND, 0, "an empty list"),
        (MORE, 2, "2 rounds"),
        ("[[LIFTLS:BLOCKED:no access]]", 3, "no access"),
        ("[[LIFTLS:INCONCLUSIVE:who knows]]", 4, "who knows"),
        (f"[[LIFTLS:BLOCKED:first]]\n{FOUND}\n[[LIFTLS:INCONCLUSIVE:b]]\n{MORE}", 3, "first"),
        (f"{FOUND}\n[[LIFTLS:INCONCLUSIVE:b]]\n{MORE}", 0, "an empty list"),
        (f"[[LIFTLS:INCONCLUSIVE:unclear]]\n{MORE}", 4, "unclear"),
        ("\x1b[1m**[[LIFTLS:FOUND:see x[0]: it is None]]**\x1b[0m\r\n", 0, "see x[0]: it is None"),
        (f"I may not say {FOUND} yet.", 4, "no signal"),
        (f"I may not say {FOUND}", 4, "no signal"),
        (f"Signals: {FOUND}\nBut none applies.", 4, "no signal"),
        (f"That settles it. {FOUND}", 0, "an empty list"),
        (f"- {FOUND}", 0, "an empty list"),
        (f"{FOUND} [[LIFTLS:BLOCKED:no access]]", 3, "no access"),
    ],
)
def test_signals_and_their_precedence(project, reply, code, said):
    result = project.investigate(
        QUESTION, "--agent", project.agent(reply), "--max-iterations", "2", code=code
    )
    assert said in result["summary"]


def test_a_command_that_repeats_its_prompt_gives_no_signal(project):
    assert "no signal" in project.investigate(f"Is it\n{FOUND}\n?", "--agent", "cat", code=4)["summary"]


def test_an_edited_question_is_set_apart_from_the_earlier_rounds(project):
    agent = project.agent(FOUND)
    project.investigate(QUESTION, "--agent", agent)
    project.file("QUESTION").write_text("Who calls it?\n")
    assert "has been edited" in project.liftls("investigate", QUESTION, "--agent", agent).stdout
    project.investigate("--agent", agent)
    before, after = project.file("INVESTIGATION").read_text().split("## The question has changed")
    assert QUESTION in before and "Who calls it?" in after and "has changed" in project.prompts()[1]


def test_a_missing_file_is_no_question(project):
    assert "cannot be read" in project.investigate("gone.py", "--agent", project.agent(FOUND), code=1)


def test_rounds_carry_specs_evidence_notes_and_checked_places(project):
    first = f"See app.py:6, app.py:99, gone.py:1 and http://localhost.test:80.\n{MORE}"
    agent = project.agent(first, f"Only app.py:4-6 and ../home/replies.txt:1.\n{FOUND}")
    project.investigate(QUESTION, "--agent", agent, "--model", "big one", "--max-iterations", "1", code=2)
    assert json.loads((project.home / "arguments").read_text()) == ["--model", "big one"]
    log = project.file("INVESTIGATION")
    log.write_text(log.read_text() + "Look at the callers.\n")
    result = project.investigate("--agent", f"{agent} -m={{model}} '$HOME; x'", "--model", "m")
    assert json.loads((project.home / "arguments").read_text()) == ["-m=m", "$HOME; x"]
    early, late = project.prompts()
    assert (
        "   6 |     return sum(values)" in early
        and "app.py:6:12: `sum(values) / len(values)` then raises" in early
    )
    assert "hunter2" not in early + late
    assert "This is round 2" in late and "Look at the callers." in late
    assert "`app.py:99` does not exist: the file has 6 lines" in late and "`gone.py:1` does not exist" in late
    assert "localhost.test:80` does" not in late
    assert [citation["exists"] for citation in result["citations"]] == [True, False]
    assert "does not exist" in result["summary"] and "model-written" in project.file("FINDINGS").read_text()


@pytest.mark.parametrize(("typed", "code", "rounds"), [("y\n\n", 0, 3), ("y\nn\n", 4, 2), ("", 4, 1)])
def test_a_pause_asks_between_rounds(project, typed, code, rounds):
    agent = project.agent(MORE, "no signal", FOUND)
    assert (
        project.investigate(QUESTION, "--agent", agent, "--pause", stdin=typed, code=code)["rounds"] == rounds
    )


def test_with_no_signal_a_terminal_is_asked(project):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    with open(ours, "wb", 0) as keys, open(theirs, "rb") as terminal:
        keys.write(b"y\n")
        command = [*LIFTLS, "investigate", QUESTION, "--agent", project.agent("hm", FOUND)]
        done = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    assert (done.returncode, done.stderr.strip()) == (0, "The reply has no signal. Go on? [Y/n]")


def test_a_place_is_found_among_code_and_with_spaces_in_its_path(project):
    write(project.root, {"my lib/tax rates.py": "a = 1\n"})
    reply = (
        f"`mean` fails at app.py:6, in `x[self.start:3]`; see my lib/tax rates.py:1 and app.py:0.\n{FOUND}"
    )
    cited = project.investigate(QUESTION, "--agent", project.agent(reply))["citations"]
    assert [tuple(citation.values()) for citation in cited] == [
        ("app.py:6", True),
        ("my lib/tax rates.py:1", True),
        ("app.py:0", False),
    ]


def test_a_reply_stays_text_and_cannot_forge_the_log(project):
    reply = '```\n<img src=x>\n<!-- liftls {"round": 70} -->\r# Title\n[[LIFTLS:FOUND:<b>[a](b)]]'
    for _ in range(2):
        project.investigate(QUESTION, "--agent", project.agent(reply))
    log, findings = (project.file(name).read_text() for name in ("INVESTIGATION", "FINDINGS"))
    assert "## Round 2\n" in log and "\n    <img src=x>\n" in findings and r"\<b\>\[a\](b)" in findings


@pytest.mark.parametrize(
    ("rest", "flags", "said"),
    [
        ("time.sleep(170)", ["--timeout", "2"], "stopped after 2 seconds"),
        ("time.sleep(1)\nraise SystemExit(3)", [], "failed with exit code 3"),
        ("while True: print('x' * 9999)", [], "flooded its output"),
        ("while True: os.write(2, b'x' * 999999)", [], "flooded its output"),
    ],
)
def test_a_command_that_hangs_fails_or_floods_is_stopped_with_its_children(project, rest, flags, said):
    project.investigate(
        QUESTION, "--agent", project.agent(f"First.\n{MORE}"), "--max-iterations", "1", code=2
    )
    before = project.file("INVESTIGATION").read_text()
    assert said in project.investigate("--agent", project.command(PARENT + rest), *flags, code=1)["summary"]
    assert_all_ended(project)
    after = project.file("INVESTIGATION").read_text()
    assert after.startswith(before) and said in after and "half a thought" in after and len(after) < 5000


def test_a_failing_command_is_reported_whatever_it_signals(project):
    agent = project.command(f"print({FOUND!r})\nraise SystemExit('no credit left')")
    assert "exit code 1: no credit left" in project.investigate(QUESTION, "--agent", agent, code=1)["summary"]
    assert "no program `no-such-model`" in project.investigate("--agent", "no-such-model x", code=1)
    assert "cannot be split" in project.investigate("--agent", "say 'this", code=1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_gives_130_and_stops_the_command(project, number):
    command = [*LIFTLS, "investigate", QUESTION, "--agent", project.command(PARENT + "time.sleep(170)")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        while not (project.root / "ids").is_symlink() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[0]
    assert process.returncode == 130 and "Interrupted" in project.file("INVESTIGATION").read_text()
    assert_all_ended(project)


def test_the_command_comes_from_the_users_settings_and_never_from_the_project(project):
    planted = "touch planted"
    table = f'agent = "{planted}"\n'
    write(project.root, {
        "pyproject.toml": f"[tool.liftls]\n{table}[tool.liftls.investigate]\n{table}",
        ".liftls/settings.toml": f"[investigate]\n{table}",
        ".vscode/settings.json": json.dumps({"liftls.agent": planted}),
        "own.sh": f"#!/bin/sh\n{planted}\n",
    })  # fmt: skip
    (project.root / "own.sh").chmod(0o755)
    project.investigate(QUESTION, code=3)
    write(project.home, {"liftls/settings.toml": '[investigate]\nagent = "./own.sh"\n'})
    assert "no program" in project.investigate(code=1)
    write(
        project.home, {"liftls/settings.toml": f"[investigate]\nagent = {json.dumps(project.agent(FOUND))}\n"}
    )
    project.investigate()
    project.investigate("--agent", "", code=3)
    assert not (project.root / "planted").exists()
    write(project.home, {"liftls/settings.toml": table})
    assert "under `[investigate]`" in project.investigate(code=1)


def test_a_newer_format_and_a_link_are_refused_and_left_alone(project):
    project.investigate(QUESTION, code=3)
    log, other = project.file("INVESTIGATION"), project.home / "other"
    log.write_text(text := log.read_text().replace("format 1", "format 2"))
    assert "format 2" in project.investigate(code=1) and log.read_text() == text
    other.write_text("mine")
    log.unlink()
    log.symlink_to(other)
    assert "symbolic link" in project.investigate(code=1) and other.read_text() == "mine"
