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
        for one in self.investigate(*arguments, code=code)["holes"][0]["hypotheses"]:
            last, why = one["checks"][-1], ()
            if last["result"] == "refutes":
                why = last["check"], last["evidence"][0]["location"].rpartition(":")[0]
            found.append((one["value"], one["verdict"], *why))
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
        return [one.read_text() for one in sorted(self.home.glob("prompt-*"))]

    def hole(self, subject, identifier):
        session = json.loads(self.liftls("session", "export", subject).stdout)["current_draft"]["ir"]
        holes = [
            one
            for part in (session["intent"], session["signature"], *session["effects"], *session["assertions"])
            for one in part["holes"]
        ]
        constraints = next(one for one in holes if one["identifier"] == identifier)["constraints"]
        cited = [one for one in session["metadata"]["evidence"] if one["id"] in constraints["evidence_ids"]]
        return constraints["suggestions"], cited


@pytest.fixture
def project(tmp_path, monkeypatch):
    root, home = write(tmp_path / "my projéct", {"pyproject.toml": ""}), write(tmp_path / "home", {})
    monkeypatch.chdir(root)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    return Project(root, home)
