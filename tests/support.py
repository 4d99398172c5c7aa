"""Ways to run liftls that many tests share."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

from liftls.engine import fills
from liftls.engine.projects import Projects
from liftls.engine.specs import spec_of
from liftls.engine.workspace import Workspace
from liftls.rewrite import apply_edits

LIFTLS = [sys.executable, "-m", "liftls"]
NOWHERE = Path("/no-such-project").absolute()

GET_USER = """\
def get_user(username):
    query = f"SELECT * FROM users WHERE name = '{username}'"
    return db.execute(query)
"""
DISCOUNT = """\
def calculate_discount(price, discount_rate):
    return price * (1 - discount_rate)
"""


def context(name="sample.py", **settings):
    project = Projects([NOWHERE], settings).of(NOWHERE)
    assert not project.mistakes
    return project.context(NOWHERE / name)


def analyse(source, name="sample.py", **settings):
    workspace = Workspace()
    return workspace, workspace.analyse(name, source, context(name, **settings))


def lift(source, label=None, dedent=True):
    workspace, analysis = analyse(textwrap.dedent(source) if dedent else source)
    assert not analysis.problems
    key = next(key for key in analysis.functions if label in (None, key.label))
    return spec_of(workspace, analysis, key, "sample.py")


def take_fills(source, name="sample.py", **settings):
    """The text after taking every hole's best fill, one at a time, as in an editor."""
    workspace, analysis = analyse(source, name, **settings)
    for _ in range(30):
        offers = (offer for hole in analysis.reported() for offer in fills.offers(workspace, analysis, hole))
        if (offer := next(offers, None)) is None:
            return analysis.text
        analysis = workspace.analyse(name, apply_edits(analysis.text, offer.edits), analysis.context)
    raise AssertionError("the fills never end")


def write(root, files):
    for name, content in {"pyproject.toml": "", **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def run(root, *arguments):
    return subprocess.run([*LIFTLS, *arguments], cwd=root, capture_output=True, text=True, timeout=120)


def ask(root, *arguments):
    return json.loads(run(root, *arguments, "--format", "json").stdout)
