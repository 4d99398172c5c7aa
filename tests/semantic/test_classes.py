"""Subclasses, overrides and fields."""

import pytest

from liftls.semantic import classes
from liftls.semantic.symbols import Ref
from liftls.syntax.facts import Key
from support import analyse_project

JOBS = {
    "jobs/__init__.py": "from .base import Base\n",
    "jobs/base.py": "class Base:\n    def run(self): ...\n    def stop(self): ...\n",
    "mixins.py": "class Retrying:\n    def run(self): ...\n",
    "daily.py": "from jobs import Base as Job\n\nclass Daily(Job): ...\n",
    "nightly.py": (
        "import daily, mixins\n\n"
        "class Nightly(mixins.Retrying, daily.Daily): ...\n"
        "class Backup(Nightly):\n    def run(self): ...\n"
    ),
    "other.py": "class Base: ...\nclass Stranger(Base):\n    def run(self): ...\n",
}


@pytest.fixture
def jobs(tmp_path):
    workspace, _ = analyse_project(tmp_path, JOBS, select="xss")
    return workspace.db, Ref("Base", str(tmp_path / "jobs/base.py"))


def test_subclasses_are_found_through_exports_and_aliases_but_not_by_name_alone(jobs):
    assert [cls.name for cls in classes.subclasses(*jobs)] == ["Daily", "Nightly", "Backup"]


def test_overrides_include_the_method_of_a_mixin(jobs):
    found = [(key.name, cls.name) for key, cls in classes.overrides(*jobs, "run")]
    assert found == [("Base.run", "Base"), ("Retrying.run", "Nightly"), ("Backup.run", "Backup")]
    assert [key.name for key, _ in classes.overrides(*jobs, "stop")] == ["Base.stop"]


def test_a_method_overrides_those_later_in_its_mro(jobs, tmp_path):
    found = classes.overridden(jobs[0], Key(str(tmp_path / "nightly.py"), "Backup.run"))
    assert [key.name for key in found] == ["Retrying.run", "Base.run"]
