"""An investigation's three Markdown files: the question, an append-only log, and the findings."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from liftls.data.hole import digest
from liftls.errors import LiftlsError
from liftls.formats.decoding import MAX_DOCUMENT
from liftls.source.boundary import Boundary
from liftls.source.reading import read_file
from liftls.source.roots import STATE_FOLDER, create_state_folder

FORMAT = 1
QUESTION, LOG, FINDINGS = "QUESTION.md", "INVESTIGATION.md", "FINDINGS.md"

_FOLDER = "investigations"
_HEAD = f"<!-- liftls investigation, format {FORMAT} -->\n"
_VERSION = re.compile(r"\s*<!-- liftls investigation, format (\d+) -->")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_FIELD = re.compile(r"(?im)^[-* ]*(subject|hole|try)\**:\**[ \t]*(.*)$")
_MARK = re.compile(r"(?m)^<!-- liftls (\{.*\}) -->[ \t]*$")
_OURS = re.compile(r"(?ms)^<!-- liftls: rewritten from here, (\w+) -->\n(.*?)^<!-- liftls: to here -->\n?")
_TEMPLATE = """\
<!--
Write your question here, and run `liftls investigate` again. For example:

    Why can `total` be negative after a refund?

A question in words needs an outside command, given with --agent. To investigate
a function's holes instead, which needs none, write:

    Subject: path/to/file.py::function
-->
"""
_HINT = """\
<!-- To have a value of your own checked first, add a line such as `Try: HOLE = VALUE`. -->
"""


class Asked(NamedTuple):
    """What QUESTION.md holds: words, or a `subject`. `tries` are the user's values, each with its hole."""

    text: str
    subject: str | None = None
    hole: str | None = None
    tries: tuple[tuple[str, str], ...] = ()


class LogEntry(NamedTuple):
    """An entry of the log: the data in its marker comment, and its current text."""

    data: dict[str, Any]
    text: str


@dataclass(frozen=True, slots=True)
class Notebook:
    """The folder of one investigation. Its methods raise `LiftlsError` if a file cannot be used."""

    root: Path
    name: str

    @classmethod
    def about(cls, root: Path, asked: Asked) -> Notebook:
        """The notebook for a question, created if need be. An existing QUESTION.md is kept."""
        title = f"{asked.subject.rpartition('::')[2]} {asked.hole or ''}" if asked.subject else asked.text
        words = "-".join(re.findall(r"[a-z0-9_]+", title.lower()))[:48].strip("-")
        key = digest(asked.subject or " ".join(asked.text.split()), asked.hole or "", length=6)
        notebook = cls(root, f"{words}-{key}".lstrip("-"))
        if not (notebook.read(QUESTION) and notebook.asked().text):
            notebook.write(QUESTION, f"{_HEAD}# Question\n\n{_spelled(asked)}")
        return notebook

    @classmethod
    def latest(cls, root: Path) -> Notebook | None:
        """The notebook that was last run, or whose question was last edited."""
        home = root / STATE_FOLDER / _FOLDER
        with _using(home):
            folders = [file.parent for file in home.glob(f"*/{QUESTION}") if file.exists()]
            times = {
                folder: max(page.lstat().st_mtime_ns for page in folder.glob("*.md")) for folder in folders
            }
        return cls(root, max(times, key=lambda folder: times[folder]).name) if times else None

    @classmethod
    def template(cls, root: Path) -> Notebook:
        notebook = cls(root, "question")
        notebook.write(QUESTION, f"{_HEAD}# Question\n\n{_TEMPLATE}")
        return notebook

    @property
    def folder(self) -> Path:
        return self.root / STATE_FOLDER / _FOLDER / self.name

    def asked(self) -> Asked:
        lines = _COMMENT.sub("", self.read(QUESTION)).strip().split("\n")
        text = "\n".join(
            lines[1:] if re.fullmatch(r"#+ *question:? *", lines[0], re.IGNORECASE) else lines
        ).strip()
        fields = [(name.lower(), _bare(value)) for name, value in _FIELD.findall(text)]
        named = dict(fields)
        subject = named.get("subject") or ("" if " " in text else _bare(text))
        if not is_subject(subject) and not (named.get("hole") and subject.endswith((".py", ".pyi"))):
            return Asked(text)
        pairs = (
            re.fullmatch(r"(?:`?([\w.]+)`?\s*=(?!=))?(.*)", value) for name, value in fields if name == "try"
        )
        tries = tuple((match[1] or "", _bare(match[2])) for match in pairs if match and match[2].strip())
        return Asked(text, subject, named.get("hole") or None, tries)

    def entries(self) -> list[LogEntry]:
        parts, found = _MARK.split(self.read(LOG)), []
        for mark, text in zip(parts[1::2], parts[2::2], strict=True):
            try:
                found.append(LogEntry(json.loads(mark), text.strip("\n")))
            except (ValueError, RecursionError):  # The user has edited it, so it is now just a note.
                continue
        return found

    def log(self, text: str, **data: object) -> None:
        """Append an entry to the log, under a marker comment that holds `data` for later runs."""
        mark = json.dumps(data).replace("--", "-\\u002d").replace(">", "\\u003e")
        start = "" if self.read(LOG) else f"{_HEAD}# Investigation\n"
        path = self._path(LOG)
        with _using(path), open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"{start}\n<!-- liftls {mark} -->\n{text.strip()}\n")

    def conclude(self, text: str) -> None:
        """Replace our part of FINDINGS.md. If the user has changed it, it stays beneath the new one."""
        ours = f"<!-- liftls: rewritten from here, {_checksum(text)} -->\n{text}<!-- liftls: to here -->\n"
        old = _VERSION.sub("", self.read(FINDINGS), count=1).lstrip("\n")
        if found := _OURS.search(old):
            edited = (
                ""
                if found[1] == _checksum(found[2])
                else f"\n# Earlier findings, as you edited them\n\n{found[2]}"
            )
            self.write(FINDINGS, _HEAD + old[: found.start()] + ours + edited + old[found.end() :])
        else:
            self.write(FINDINGS, _HEAD + ours + (f"\n{old}" if old else ""))

    def read(self, name: str) -> str:
        """The text of one of the files, or `""` if it does not exist."""
        path = self._path(name)
        with _using(path):
            data = read_file(path, MAX_DOCUMENT) if path.exists() else b""
        try:
            text = data.decode(
                "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") and name != LOG else "utf-8-sig"
            )
        except UnicodeError:
            raise LiftlsError(f"{path} is not UTF-8 text; save it as that.") from None
        if (found := _VERSION.match(text)) and found[1] != str(FORMAT):
            raise LiftlsError(f"{path} has format {found[1]}, which this liftls cannot read; upgrade it.")
        return re.sub(r"\r\n?", "\n", text)

    def write(self, name: str, text: str) -> None:
        path = self._path(name)
        spare = path.with_name(f".{name}.{os.getpid()}")
        with _using(path):
            create_state_folder(self.root)
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with open(spare, "x", encoding="utf-8", errors="replace") as file:
                    file.write(text)
                spare.replace(path)
            finally:
                spare.unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        """The path of one of the files. Links are refused, since a cloned project could bring one along."""
        path = self.folder / name
        if link := next(
            (step for step in (path, self.folder, self.folder.parent) if os.path.islink(step)), None
        ):
            raise LiftlsError(
                f"{link} is a symbolic link, which an investigation does not follow; remove it."
            )
        if os.path.exists(path) and not os.path.isfile(path):
            raise LiftlsError(f"{path} is not a regular file; remove it.")
        with _using(path):
            Boundary(self.root).check(path)
        return path


def is_subject(text: str) -> bool:
    """Whether a text is meant as FILE::NAME, and is not a question that mentions one."""
    file, _, name = text.rpartition("::")
    return bool(
        re.fullmatch(r"[\w.#<>]*", name) and (re.fullmatch(r"\S+", file) or re.fullmatch(r".*\.pyi?", file))
    )


def _spelled(asked: Asked) -> str:
    if not asked.subject:
        # A question about HTML must not lose its comments when it is read back.
        return asked.text.strip().replace("<!--", "<\\!--") + "\n"
    return (
        f"- Subject: `{asked.subject}`\n" + (f"- Hole: `{asked.hole}`\n" if asked.hole else "") + f"\n{_HINT}"
    )


def _bare(text: str) -> str:
    found = re.fullmatch(r"`([^`]*)`", text.strip())
    return found[1] if found else text.strip()


def _checksum(text: str) -> str:
    """A digest that ignores white space, which editors strip by themselves."""
    return digest(*text.split(), length=8)


@contextmanager
def _using(path: Path) -> Iterator[None]:
    try:
        yield
    except LiftlsError as error:
        raise LiftlsError(f"{path} cannot be used: {error}.") from None
    except OSError as error:
        raise LiftlsError(f"{path} cannot be used: {error.strerror}.") from None
