"""Subclasses, overrides and fields."""

import inspect

import pytest

from liftls.semantic import classes
from liftls.semantic.symbols import Ref
from liftls.syntax.facts import Key
from support import analyse, analyse_project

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


def test_subclasses_are_found_under_the_names_that_other_modules_give_their_base(tmp_path):
    files = {
        "base.py": "class Base: ...\nLegacy = Base\n",
        "api.py": "from base import Base as Model\n",
        "users.py": "from api import Model\nclass User(Model): ...\n",
        "old.py": "import base\nclass Old(base.Legacy): ...\n",
    }
    db = analyse_project(tmp_path, files, select="xss")[0].db
    assert {cls.name for cls in classes.subclasses(db, Ref("Base", str(tmp_path / "base.py")))} == {
        "User",
        "Old",
    }


def test_overrides_include_the_method_of_a_mixin(jobs):
    found = [(key.name, cls.name) for key, cls in classes.overrides(*jobs, "run")]
    assert found == [("Base.run", "Base"), ("Retrying.run", "Nightly"), ("Backup.run", "Backup")]
    assert [key.name for key, _ in classes.overrides(*jobs, "stop")] == ["Base.stop"]


def test_a_method_overrides_those_later_in_its_mro(jobs, tmp_path):
    found = classes.overridden(jobs[0], Key(str(tmp_path / "nightly.py"), "Backup.run"))
    assert [key.name for key in found] == ["Retrying.run", "Base.run"]


RECORDS = """\
import dataclasses as dc
from typing import ClassVar, NamedTuple
import attr, attrs, pydantic

@dc.dataclass
class Point:
    x: int
    y: int = 0
    count: ClassVar[int] = 0
    plain = 1

    def move(self): ...

    cached: list = dc.field(init=False, default_factory=list)

class Between(Point):
    ignored: int = 0

@dc.dataclass
class Solid(Between):
    z: int = dc.field(default=0)
    x: int = 1
    _: dc.KW_ONLY
    name: str

class Pair(NamedTuple):
    left: int
    right: int = 0

@attrs.define
class Token:
    _secret: str
    scope: str = attrs.field(factory=str, kw_only=True)

@attr.s
class Old:
    ignored: int = 0
    first = attr.ib()
    second = attr.ib(2)

class User(pydantic.BaseModel):
    name: str = pydantic.Field(..., alias="login")
    _hidden: int = 0

class Admin(User):
    level: int = pydantic.Field(1)
"""


@pytest.mark.parametrize("name", ["Point", "Between", "Solid", "Pair", "Token", "Old", "User", "Admin"])
def test_fields_give_the_parameters_that_the_real_constructor_has(name):
    real = {"__name__": __name__}
    exec(compile(RECORDS, "records", "exec", dont_inherit=True), real)
    params = inspect.signature(real[name]).parameters.values()
    expected = [
        (param.name, param.default is not param.empty, param.kind is param.KEYWORD_ONLY) for param in params
    ]
    found = classes.fields(analyse(RECORDS, select=["xss"])[0].db, Ref(name, "sample.py"))
    assert [
        (field.parameter, field.has_default, field.is_keyword_only) for field in found if field.parameter
    ] == expected


def test_a_plain_class_has_no_fields_but_may_inherit_properties():
    source = (
        "class Base:\n    size: int\n    @property\n    def area(self): ...\n"
        "    @area.setter\n    def area(self, value): ...\n    def draw(self): ...\nclass Square(Base): ...\n"
    )
    db, square = analyse(source, select=["xss"])[0].db, Ref("Square", "sample.py")
    getter = Key("sample.py", "Base.area")
    assert classes.fields(db, square) is None
    assert classes.property_of(db, square, "area") == (getter, getter._replace(variant="setter"), None)
    assert classes.property_of(db, square, "draw") is None
