"""Real code to measure on, copied from this environment."""

import ast
import re
import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path

LIBRARIES = ("requests", "flask", "click", "httpx", "rich", "jinja2", "werkzeug")


def script(name):
    return Path(sysconfig.get_path("scripts"), name)


def standard(module):
    return Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text(encoding="utf-8")


def libraries(folder, names=LIBRARIES):
    """A project of some installed packages. The seven libraries have about 110,000 lines."""
    for name in names:
        home = Path(find_spec(name).origin).parent
        shutil.copytree(home, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "pyproject.toml").touch()
    return folder


def copies(folder, count):
    """One project with so many copies of the libraries, each under names of its own."""
    names = re.compile(rf"\b(?:{'|'.join(LIBRARIES)})\b")
    for number in range(count):
        for name in LIBRARIES:
            home = Path(find_spec(name).origin).parent
            for file in home.rglob("*.py"):
                copy = folder / f"{name}{number}" / file.relative_to(home)
                copy.parent.mkdir(parents=True, exist_ok=True)
                text = names.sub(rf"\g<0>{number}", file.read_text(encoding="utf-8"))
                copy.write_text(text, encoding="utf-8")
    (folder / "pyproject.toml").touch()
    return folder


def repeated(source, count):
    """One module with so many copies of another. Classes and functions are renamed, but not methods."""
    defined = [
        node.name for node in ast.parse(source).body if isinstance(node, ast.FunctionDef | ast.ClassDef)
    ]
    names = re.compile(rf"\b(?:{'|'.join(defined)})\b")
    return "".join(names.sub(rf"\g<0>{number}", source) for number in range(count))


def lines_in(folder):
    return sum(file.read_bytes().count(b"\n") for file in folder.rglob("*.py"))
