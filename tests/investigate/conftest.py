import json
import shlex
import sys

import pytest
from click.testing import CliRunner

from liftls.cli import main
from support import write

# Plays back one reply for each call, and keeps the prompts and the arguments that it got.
STAND_IN = """\
import json, pathlib, sys
home = pathlib.Path(__file__).parent
number = len(list(home.glob("prompt-*")))
(home / f"prompt-{number}").write_text(sys.stdin.read())
(home / "arguments").write_text(json.dumps(sys.argv[1:]))
replies = json.loads((home / "replies").read_text())
print(replies[min(number, len(replies) - 1)])
"""


class Project:
    """A project as the working folder, and a home for the user's settings and stand-ins beside it."""

    def __init__(self, root, home):
        self.root, self.home = root, home

    def write(self, **files):
        write(self.root, {f"{name}.py": text for name, text in files.items()})

    def liftls(self, *arguments, stdin=""):
        return CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)

    def investigate(self, *arguments, code=0, stdin=""):
        done = self.liftls("investigate", *arguments, "--format", "json", stdin=stdin)
        assert done.exit_code == code, done.output
        return json.loads(done.stdout) if done.stdout else done.stderr

    def tried(self, *arguments, code=0):
        """Each hypothesis with its verdict, and the check and place that refuted it."""
        found = []
        for hypothesis in self.investigate(*arguments, code=code)["holes"][0]["hypotheses"]:
            last, why = hypothesis["checks"][-1], ()
            if last["result"] == "refutes":
                why = last["check"], last["evidence"][0]["location"].rpartition(":")[0]
            found.append((hypothesis["value"], hypothesis["verdict"], *why))
        return found

    def trying(self, subject, hole, value, *more, code=0):
        """With a value of the user's to start from."""
        text = f"Subject: {subject}\nHole: {hole}\nTry: {value}\n"
        write(self.root, {".liftls/investigations/own/QUESTION.md": text})
        return self.tried(*more, code=code)

    def file(self, name):
        (found,) = self.root.glob(f".liftls/investigations/*/{name}.md")
        return found

    def command(self, script):
        write(self.home, {"stand in.py": script})
        return shlex.join([sys.executable, "-S", str(self.home / "stand in.py")])

    def agent(self, *replies):
        (self.home / "replies").write_text(json.dumps(replies))
        return self.command(STAND_IN)

    def prompts(self):
        return [prompt.read_text() for prompt in sorted(self.home.glob("prompt-*"))]

    def hole(self, subject, identifier):
        session = json.loads(self.liftls("session", "export", subject).stdout)["current_draft"]["ir"]
        holes = [
            hole
            for part in (session["intent"], session["signature"], *session["effects"], *session["assertions"])
            for hole in part["holes"]
        ]
        constraints = next(hole for hole in holes if hole["identifier"] == identifier)["constraints"]
        cited = [
            cited for cited in session["metadata"]["evidence"] if cited["id"] in constraints["evidence_ids"]
        ]
        return constraints["suggestions"], cited


@pytest.fixture
def project(tmp_path, monkeypatch):
    root, home = write(tmp_path / "my projéct", {"pyproject.toml": ""}), write(tmp_path / "home", {})
    monkeypatch.chdir(root)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    return Project(root, home)
