"""A small shop with planted faults, and a session on it."""

import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from liftls import Sessions
from liftls.cli import main
from liftls.workspace.tracing import trace
from support import write

CLONE = """
def {name}(amount):
    if amount < 0:
        raise ValueError("a negative amount")
    owed = amount * {rate}
    if owed > 1000:
        owed = 1000 + (owed - 1000) / 2
    return round(owed, 2)
"""
SHOP = {
    "shop/__init__.py": "",
    "shop/tax.py": '"""Works out taxes."""\n\n'
    + CLONE.format(name="vat", rate=0.2)
    + "\n"
    + CLONE.format(name="duty", rate=0.05)
    + "\n\ndef _old_rate():\n    return 0.175\n",
    "shop/orders.py": """\
from shop.tax import duty, vat


class Cart:
    def __init__(self, prices):
        self.prices = prices

    def total(self):
        net = sum(self.prices)
        return net + vat(net) + duty(net)


def label(name, count):
    words = name.strip().title()
    return f"{count} x {words}"
""",
    "shop/cli.py": """\
from shop.orders import Cart


def main(prices):
    return f"{Cart(prices).total():.2f}"
""",
    "tests/test_shop.py": """\
import pytest

from shop import cli, orders


def test_total():
    assert cli.main([10, 90]).startswith("12")


def test_refund():
    with pytest.raises(ValueError):
        cli.main([-1])


def test_label():
    assert orders.label(" green tea", 2)
""",
    "conftest.py": "",
}


class Plan:
    """A project's session, driven through the Python API."""

    def __init__(self, root, folder="shop"):
        self.root, self.sessions = root, Sessions(root)
        self.id = self.sessions.open(folder).session_id

    def fill(self, hole, value=None):
        self.sessions.fill(
            self.id, hole, value if value is None or isinstance(value, str) else json.dumps(value)
        )
        return self.state(hole)

    def sync(self, hole):
        self.sessions.sync(self.id)
        return self.state(hole)

    def run(self, hole):
        self.sessions.verify(self.id, execute=True, holes=[hole], python=sys.executable)
        return self.state(hole)

    def hole(self, hole):
        holes = self.sessions.show(self.id).current_draft.open_holes()
        return next((record for record in holes if record.identifier.startswith(hole)), None)

    def state(self, hole):
        """The status of a hole, or if it fails, its evidence."""
        draft = self.sessions.show(self.id).current_draft
        status = next(row["status"] for row in draft.progress if row["hole"].startswith(hole))
        ids = self.hole(hole).texts("evidence_ids") if status == "failing" else None
        shown = {
            cited.id: f"{cited.location or ''} {cited.message}".strip()
            for cited in draft.ir.metadata.evidence
        }
        return status if ids is None else [shown[identifier] for identifier in ids]

    def edit(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        (self.root / path).write_text(text.replace(old, new))

    def git(self, *arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(
            ["git", *who, *arguments], cwd=self.root, check=True, capture_output=True, text=True
        )
        return done.stdout

    def commit(self):
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "A state"]):
            self.git(*arguments)


@pytest.fixture
def plan_for(tmp_path):
    """Opens a session on the shop with some more files."""
    return lambda files=(), folder="shop": Plan(write(tmp_path, SHOP | dict(files)), folder)


@pytest.fixture
def plan(plan_for):
    return plan_for()


@pytest.fixture(scope="session")
def traced_shop(tmp_path_factory):
    root = write(tmp_path_factory.mktemp("traced"), SHOP)
    assert trace(root, ["pytest"], python=sys.executable).status == "passed"
    return root


@pytest.fixture
def traced(traced_shop, tmp_path):
    return Plan(shutil.copytree(traced_shop, tmp_path / "copy"))


@pytest.fixture(autouse=True)
def plain_pytest(monkeypatch):
    """The plugins of our own suite would take longer to load than the shop's tests take to run."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def liftls(monkeypatch):
    def run(root, *arguments):
        monkeypatch.chdir(root)
        return CliRunner().invoke(main, list(arguments), catch_exceptions=False)

    return run
