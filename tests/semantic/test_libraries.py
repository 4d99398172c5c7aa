"""Classes and names of installed packages, which are read and never run."""

import pytest

from liftls.semantic import classes, symbols
from liftls.semantic.symbols import Ref
from support import analyse_project, write

INSTALLED = {
    "web/__init__.py": "from .errors import *\nfrom .compat import Refused as Denied\nraise SystemExit\n",
    "web/compat.py": "from .errors import *\nfrom .compat import Loop\n",
    "web/errors.py": (
        "from .compat import *\nfrom missing import Remote\n"
        "class Failure(IOError): ...\nclass Refused(Failure): ...\nclass Slow(Failure): ...\n"
        "class Far(Remote): ...\nLegacy = Refused\n"
    ),
    "single.py": "class Alone(KeyError): ...\n",
    "typed/__init__.py": "Made = type('Made', (), {})\n",
    "typed-stubs/__init__.pyi": "class Made(ValueError): ...\n",
    "broken.py": "class Half(:\n",
    "records.py": "from dataclasses import *\n@dataclass\nclass Row:\n    key: int\n    note: str = ''\n",
}
APP = """\
import dataclasses, records, web
class Busy(web.Denied): ...
class Own(Exception): ...
@dataclasses.dataclass
class Wide(records.Row):
    more: int = 0
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    write(root / ".venv/lib/python3.12/site-packages", INSTALLED)
    return analyse_project(root, {"app.py": APP}, select="xss")[0].db, str(root / "app.py")


def test_the_mro_goes_on_through_an_installed_package(project):
    db, path = project
    names = [ancestor.name for ancestor in symbols.full_mro(db, path, Ref("Busy", path))]
    assert names[:4] == ["Busy", "web.errors.Refused", "web.errors.Failure", "builtins.OSError"]


@pytest.mark.parametrize(
    ("cls", "base", "answer"),
    [
        ("Busy", "web.Failure", True),
        ("Busy", "web.Legacy", True),
        ("Busy", "socket.error", True),
        ("single.Alone", "builtins.LookupError", True),
        ("typed.Made", "builtins.ValueError", True),
        ("Busy", "web.Slow", False),
        ("Busy", "Own", False),
        ("Own", "missing.Remote", False),
        ("missing.Remote", "Own", False),
        ("web.Far", "missing.Remote", True),
        ("web.Far", "builtins.OSError", None),
        ("missing.Remote", "missing.Base", None),
        ("broken.Half", "builtins.OSError", None),
        ("web.compat.Loop", "builtins.OSError", None),
    ],
)
def test_classes_are_unrelated_only_if_all_the_ancestors_can_be_read(project, cls, base, answer):
    db, path = project
    refs = [Ref(name, None if "." in name else path) for name in (cls, base)]
    assert classes.is_subclass(db, path, *refs) is answer


def test_fields_are_inherited_from_an_installed_dataclass(project):
    db, path = project
    found = [(field.name, field.has_default) for field in classes.fields(db, Ref("Wide", path))]
    assert found == [("key", False), ("note", True), ("more", True)]
