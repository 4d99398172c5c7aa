"""What a project's other files say of its code: manifests, deployment files, templates and manuals."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from liftls.disk.reading import read_file
from liftls.model.errors import LiftlsError

_LARGEST = 500_000
_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_SETTINGS = re.compile(
    r".*\.(?:toml|cfg|ini|ya?ml|sh|service)|(?:Dockerfile|Makefile|Procfile|justfile).*|setup\.py"
)
_TEMPLATE = re.compile(r".*\.(?:html?|jinja2?|j2)")
_MANUAL = re.compile(r".*\.(?:rst|md)")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_TARGET = re.compile(r"(?<![\w./-])[\w/-]*\w(?:[./][\w-]+)*(?: ?: ?(?=\w+[\"'])|[:./])\w[\w.]*")
_TAG = re.compile(r"\{[{%]([^{}]*)[%}]\}")
_DOCUMENTED = re.compile(r"^[ \t]*(?:\.\. (?:auto\w+|(?:current)?module)::|:::)[ \t]+([\w.]+)", re.MULTILINE)
_SCRIPTS = re.compile(r"\b(?:console_scripts|gui_scripts|(?:project|poetry)\.(?:gui-)?scripts)\b")
_LIBRARIES = "Software Development :: Libraries"
_FOR_DEVELOPERS = "Intended Audience :: Developers"


@dataclass(slots=True)
class Mentions:
    # Such as `shop.cli:main`, `shop.wsgi` and `tools/seed.py`.
    targets: set[str] = field(default_factory=set)
    # The words in the tags of templates.
    attributes: set[str] = field(default_factory=set)
    # What Sphinx or mkdocstrings is told to document.
    documented: set[str] = field(default_factory=set)
    has_scripts: bool = False
    is_library: bool = False
    is_for_developers: bool = False


def mentions_of(folder: Path, root: Path) -> Mentions:
    found = Mentions()
    for path in dict.fromkeys(_files(folder, root)):
        if _SETTINGS.fullmatch(path.name):
            text = _COMMENT.sub("", _text(path))
            found.targets.update(one.replace(" ", "") for one in _TARGET.findall(text))
            if path.name in _MANIFESTS and (path.parent == root or folder.is_relative_to(path.parent)):
                found.has_scripts |= bool(_SCRIPTS.search(text))
                found.is_library |= _LIBRARIES in text
                found.is_for_developers |= _FOR_DEVELOPERS in text
        elif _TEMPLATE.fullmatch(path.name):
            found.attributes.update(re.findall(r"\.(\w+)", " ".join(_TAG.findall(_text(path)))))
        elif _MANUAL.fullmatch(path.name):
            found.documented.update(_DOCUMENTED.findall(_text(path)))
    return found


def _files(folder: Path, root: Path) -> Iterator[Path]:
    """Those under the folder, those on the way up to the root, and the root's usual places for such files."""
    for above in folder.parents:
        if above.is_relative_to(root):
            with suppress(OSError):
                yield from sorted(above.iterdir())
    for top in (folder, *(root / name for name in ("docs", "doc", "templates", ".github"))):
        for current, folders, names in os.walk(top):
            folders[:] = [
                name
                for name in folders
                if not name.startswith((".", "node_modules", "site-packages", "__pycache__", "htmlcov"))
                and not os.path.exists(os.path.join(current, name, "pyvenv.cfg"))
            ]
            yield from (
                Path(current, name) for name in names if not name.endswith(".py") or name == "setup.py"
            )


def _text(path: Path) -> str:
    with suppress(OSError, LiftlsError):
        return re.sub(r"\r\n?", "\n", read_file(path, _LARGEST).decode("utf-8-sig", "replace"))
    return ""
