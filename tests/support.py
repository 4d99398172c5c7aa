"""Ways to run liftls that many tests share."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import forked
from harness.cases import read_project
from liftls.data.clauses import clauses_of
from liftls.data.decisions import Decisions
from liftls.data.plan import Directives, Layering
from liftls.fixes import apply_edits
from liftls.workspace import fills
from liftls.workspace.project.projects import Projects
from liftls.workspace.reporting.specs import spec_of
from liftls.workspace.workspace import Workspace

LIFTLS = [sys.executable, "-m", "liftls"]
_PYTHONPATH = os.environ.get("PYTHONPATH")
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
ACCOUNT = """\
class Account:
    def __init__(self):
        self.balance = 0

    def deposit(self, amount):
        if amount <= 0:
            raise ValueError("a deposit must be positive")
        self.balance += amount

    def withdraw(self, amount):
        self.balance -= amount


def demo() -> None:
    account = Account()
    account.deposit(100)
    account.withdraw(30)
"""


FOREIGN_EVIDENCE = [
    {
        "id": "s1",
        "analysis": "codeql",
        "severity": "critical",
        "message": "SQL from input",
        "location": "load:2",
    },
    {"id": "s2", "analysis": "codeql", "message": "Path from input", "metadata": {"severity": "high"}},
    {"id": "s3", "analysis": "codeql", "severity": "medium", "message": "Open redirect", "rank": 0.5},
    {"id": "s4", "analysis": "codeql", "severity": "medium", "message": "Weak digest"},
    {"id": "t1", "analysis": "daikon", "message": "name == name", "metadata": {"tags": ["trivial"]}},
]
FOREIGN_IR = {
    "intent": {"summary": "Loads users", "mood": "calm"},
    "signature": {
        "name": "load",
        "parameters": [{"name": "name", "type_hint": "unknown"}],
        "returns": "list",
    },
    "effects": ["opens a database connection"],
    "assertions": [{"predicate": "name must be sanitized"}],
    "metadata": {"source_path": "users.py", "origin": "reverse", "evidence": FOREIGN_EVIDENCE},
    "vendor": {"run": 7},
}


def context(name="sample.py", **settings):
    project = Projects([NOWHERE], settings).of(NOWHERE)
    assert not project.mistakes, project.mistakes
    return project.context(NOWHERE / name)


def analyse(source, name="sample.py", finalized=None, doomed="", layers="", **settings):
    workspace, given = Workspace(), context(name, **settings)
    if doomed or layers:
        layering = Layering(tuple((layer, (layer,)) for layer in layers.split(">")))
        dead = tuple(("model/sample.py", symbol.strip(".")) for symbol in doomed.split(",") if symbol)
        name, given = (
            str(NOWHERE / "model/sample.py"),
            given._replace(directives=Directives((layering,), dead)),
        )
    if finalized:
        labels = [key.label for key in analyse(finalized)[1].functions]
        specs = {label: Decisions(finalized=clauses_of(lift(finalized, label))) for label in labels}
        given = given._replace(decisions=specs)
    return workspace, workspace.analyse(name, source, given)


def analyse_project(root, files, **settings):
    """Write a project, and analyse its Python files in one workspace."""
    projects = Projects([write(root, files)], settings)
    workspace, analyses = Workspace(lambda: projects), {}
    for name, text in files.items():
        if name.endswith(".py"):
            path = root / name
            project = projects.of(path.parent)
            assert not project.mistakes, project.mistakes
            analyses[name] = workspace.analyse(str(path), text, project.context(path))
    return workspace, analyses


def lift(source, label=None, dedent=True):
    workspace, analysis = analyse(textwrap.dedent(source) if dedent else source)
    assert not analysis.problems
    key = next(key for key in analysis.functions if label in (None, key.label))
    return spec_of(workspace, analysis, key, "sample.py")


def best_fill(workspace, analysis, hole):
    """The value of the first fill that an editor would offer, or False."""
    offers = fills.offers(workspace, analysis, hole)
    return offers[0].fill.value if offers else False


def take_fills(source, name="sample.py", **settings):
    return text_after_fills(*analyse(source, name, **settings))


def text_after_fills(workspace, analysis):
    """The text after taking every hole's best fill, one at a time, as in an editor."""
    for _ in range(30):
        offers = (offer for hole in analysis.reported() for offer in fills.offers(workspace, analysis, hole))
        if (offer := next(offers, None)) is None:
            return analysis.text
        analysis = workspace.analyse(analysis.path, apply_edits(analysis.text, offer.edits), analysis.context)
    raise AssertionError("the fills never end")


def write(root, files):
    for name, content in {"pyproject.toml": "", **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def project(name):
    """The files of a sample project with errors and resources across modules."""
    return read_project(Path(__file__).parent / f"analyses/projects/{name}.md")


def run(root, *arguments):
    if os.environ.get("PYTHONPATH") != _PYTHONPATH:  # Only a new interpreter heeds it.
        return subprocess.run([*LIFTLS, *arguments], cwd=root, capture_output=True, text=True, timeout=120)
    return forked.liftls(root, arguments, timeout=120)


def ask(root, *arguments):
    return json.loads(run(root, *arguments, "--format", "json").stdout)
