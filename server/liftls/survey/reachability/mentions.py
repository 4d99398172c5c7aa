"""Mentions of a project's code in its other files: manifests, deployment files, manuals, or any text."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from liftls.errors import LiftlsError
from liftls.source.reading import read_file
from liftls.syntax.identifiers import canonical

_LARGEST = 500_000
_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_SETTINGS = re.compile(
    r".*\.(?:toml|cfg|ini|ya?ml|sh|service)|(?:Dockerfile|Makefile|Procfile|justfile).*|setup\.py"
)
_MANUAL = re.compile(r".*\.(?:rst|md)")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_TARGET = re.compile(r"(?<![\w./-])[\w/-]*\w(?:[./][\w-]+)*(?: ?: ?(?=\w+[\"'])|[:./])\w[\w.]*")
_PROSE = re.compile(r".*\.(?:rst|md|txt)")
# In prose only these run, or are checked when the manual is built.
_LIVE_LINE = re.compile(rb"^[ \t]*(?:>>>|\.\.[. ]|:::|:[\w-]*members:).*|\{[{%][^{}]*", re.MULTILINE)
# `FILE::NAME` in a saved survey or session, which is not a use.
_SUBJECT = re.compile(rb"\.py::[\w.]+")
_PRIVATE_WORD = re.compile(rb"_[\w\x80-\xff]+")
_DOCUMENTED = re.compile(r"^[ \t]*(?:\.\. (?:auto\w+|(?:current)?module)::|:::)[ \t]+([\w.]+)", re.MULTILINE)
_SCRIPTS = re.compile(r"\b(?:console_scripts|gui_scripts|(?:project|poetry)\.(?:gui-)?scripts)\b")
_LIBRARIES = "Software Development :: Libraries"
_FOR_DEVELOPERS = "Intended Audience :: Developers"


@dataclass(slots=True)
class Mentions:
    # Such as `shop.cli:main`, `shop.wsgi` and `tools/seed.py`.
    targets: set[str] = field(default_factory=set)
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
            found.targets.update(target.replace(" ", "") for target in _TARGET.findall(text))
            if path.name in _MANIFESTS and (path.parent == root or folder.is_relative_to(path.parent)):
                found.has_scripts |= bool(_SCRIPTS.search(text))
                found.is_library |= _LIBRARIES in text
                found.is_for_developers |= _FOR_DEVELOPERS in text
        elif _MANUAL.fullmatch(path.name):
            found.documented.update(_DOCUMENTED.findall(_text(path)))
    return found


def _files(folder: Path, root: Path) -> Iterator[Path]:
    """The files that may mention the code: in the folder, above it, and in the root's usual places."""
    for above in folder.parents:
        if above.is_relative_to(root):
            with suppress(OSError):
                yield from sorted(above.iterdir())
    for top in (folder, *(root / name for name in ("docs", "doc", "templates", ".github"))):
        yield from (path for path in _walk(top) if path.suffix != ".py" or path.name == "setup.py")


def _walk(top: Path) -> Iterator[Path]:
    for current, folders, names in os.walk(top):
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "node_modules", "site-packages", "__pycache__", "htmlcov"))
            and not os.path.exists(os.path.join(current, name, "pyvenv.cfg"))
        ]
        yield from (Path(current, name) for name in names)


def private_words_elsewhere(root: Path, known: Container[str]) -> set[str]:
    """The words from their first underscore on, in each text file of the project that is not `known`."""
    found = set[bytes]()
    for path in (*_walk(root), *_walk(root / ".github")):
        with suppress(OSError):
            if str(path) not in known and path.is_file():
                found.update(_private_words(path))
    words = (re.split(r"\W", word.decode(errors="replace"))[0] for word in found)
    return {canonical(word) for word in words}


def _private_words(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while (block := file.read(_LARGEST) + file.readline(_LARGEST)) and b"\0" not in block:
            if _PROSE.fullmatch(path.name):
                block = b"\n".join(_LIVE_LINE.findall(block))
            yield from _PRIVATE_WORD.findall(_SUBJECT.sub(b"", block))


def _text(path: Path) -> str:
    with suppress(OSError, LiftlsError):
        return re.sub(r"\r\n?", "\n", read_file(path, _LARGEST).decode("utf-8-sig", "replace"))
    return ""
