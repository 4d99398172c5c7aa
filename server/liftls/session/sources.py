"""Find a session's function: where it was, or where it has gone."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from liftls.analysis.inputs import FileContext
from liftls.analysis.secrets import quotable
from liftls.engine.files import SourceFile, python_files, read_source
from liftls.engine.projects import Projects
from liftls.engine.workspace import Opened, Workspace
from liftls.model import code, ir
from liftls.model.errors import LiftlsError
from liftls.model.facts import Key
from liftls.model.hole import digest
from liftls.session.subjects import Subject
from liftls.syntax.lines import overwritten
from liftls.syntax.parse import compile_error

_STAND_IN = "<spec>"
_LANDMARKS = 3


class Orphaned(LiftlsError):
    """The function is gone, or could be any of several."""


class Sources:
    """The files of one operation, each read once. `buffers` gives those that an editor has open."""

    def __init__(
        self, projects: Projects, buffers: Mapping[Path, Callable[[], Opened]] | None = None
    ) -> None:
        self.projects = projects
        self._buffers = buffers or {}
        self._workspace = Workspace()
        self._opened: dict[Path, Opened] = {}

    def exists(self, path: Path) -> bool:
        return path in self._buffers or os.path.lexists(path)

    def read(self, path: Path) -> Opened:
        """The file as it is now. Raises `LiftlsError` if it cannot be read."""
        if path in self._buffers:
            return self._buffers[path]()
        try:
            source = read_source(path)
        except LiftlsError as error:
            raise LiftlsError(f"{path}: {error}.") from None
        if path not in self._opened or self._opened[path].source != source:
            context = self.projects.of(path.parent).context(path)
            self._opened[path] = Opened(
                source, self._workspace, self._workspace.analyse(str(path), source.text, context)
            )
        return self._opened[path]

    def named(self, root: Path, path: Path, name: str) -> Subject:
        opened, shown = self.read(path), shown_path(root, path)
        try:
            return Subject(opened, opened.analysis.function(name), shown)
        except LiftlsError as error:
            raise LiftlsError(f"{shown}: {error}") from None

    def behind(self, root: Path, folder: Path, spec: ir.Spec) -> Subject | None:
        """The function that an IR describes, if the project has it."""
        name = spec.metadata.qualified_name or spec.signature.name
        for path in filter(None, (inside(root, base, spec.metadata.source_path) for base in (folder, root))):
            with suppress(LiftlsError):
                opened = self.read(path)
                functions = opened.analysis.functions
                found = [key for key in functions if key.label == name]
                found = found or [key for key in functions if key.label.endswith(f".{name}")]
                if len(found) == 1:
                    return Subject(opened, found[0], shown_path(root, path))
        return None

    def stand_in(self, root: Path, spec: ir.Spec) -> Subject:
        """A function with an IR's parameters and nothing else."""
        signature = spec.signature
        name, shape = signature.name.rpartition(".")[2], signature.shape()
        text = f"{shape.replace('(', f'def {name}(', 1)}:\n    raise NotImplementedError\n"
        project = self.projects.of(root)
        context = FileContext(project.settings, False, project.context(root / "spec.py").enabled)
        analysis = self._workspace.analyse(_STAND_IN, text, context)
        if len(analysis.functions) != 1 or analysis.problems or compile_error(text):
            raise LiftlsError(
                f"The IR is not valid: `signature.parameters`: Python does not accept `{shape}`."
            )
        opened = Opened(SourceFile(root / _STAND_IN, b"", "", "utf-8"), self._workspace, analysis)
        subject = Subject(opened, analysis.functions[0], spec.metadata.source_path or "", has_source=False)
        hints = [signature.returns, *(one.type_hint for one in signature.parameters)]
        subject.trusted = {word for hint in hints for word in _words(ir.known_type(hint) or "")}
        return subject

    def follow(
        self, root: Path, metadata: Mapping[str, Any], is_taken: Callable[[str], bool], is_thorough: bool
    ) -> Subject:
        """A session's function. Only a thorough search reads files that are not open.

        Raises:
            Orphaned: If neither its name nor its body finds exactly one.
            LiftlsError: If it is there but does not parse.
        """
        title = str(metadata["subject"])
        shown, _, label = title.rpartition("::")
        home = inside(root, root, shown)
        if home and self.exists(home):
            opened = self.read(home)
            if key := next((key for key in opened.analysis.functions if key.label == label), None):
                return Subject(opened, key, shown)
            if why := opened.analysis.why_skipped(label, *_landmarks(metadata)):
                raise LiftlsError(f"{shown}: {why} Mend it first.")
        for files in (
            [home] if home and self.exists(home) else [],
            self._others(root, home, metadata, is_thorough),
        ):
            found = [one for one in self._alike(root, files, metadata) if not is_taken(title_of(one))]
            if len(found) == 1:
                return found[0]
            if found:
                twins = " and ".join(f"`{title_of(one)}`" for one in found)
                raise Orphaned(
                    f"`{title}` is gone, and {twins} have the same body; change all but the right one."
                )
        raise Orphaned(
            f"`{title}` is gone, and no other function has its body; restore it, or abandon the session."
        )

    def _others(
        self, root: Path, home: Path | None, metadata: Mapping[str, Any], is_thorough: bool
    ) -> Iterator[Path]:
        words = [word.encode() for word in _landmarks(metadata) if word.isascii()]
        for path in self._buffers:
            if path != home and self.projects.of(path.parent).root == root:
                yield path
        for path in python_files(root, self.projects, lambda _: None) if is_thorough else ():
            with suppress(OSError):
                is_new = path != home and path not in self._buffers and path.is_file()
                if is_new and all(map(path.read_bytes().__contains__, words)):
                    yield path

    def _alike(self, root: Path, files: Iterable[Path], metadata: Mapping[str, Any]) -> Iterator[Subject]:
        words = _landmarks(metadata)
        for path in files:
            with suppress(LiftlsError):
                opened = self.read(path)
                for key in opened.analysis.functions:
                    if all(word in opened.analysis.outline.units[key].text for word in words):
                        subject = Subject(opened, key, shown_path(root, path))
                        # A body with no name in it, such as `pass`, tells nothing apart.
                        is_plausible = words or key.name == metadata.get("function")
                        if identity(subject)["fingerprint"] == metadata.get("fingerprint") and is_plausible:
                            yield subject


def inside(root: Path, base: Path, written: str | None) -> Path | None:
    """The Python file that an IR or a session names, unless it lies outside the project."""
    if not written or "\0" in written or not written.endswith((".py", ".pyi")):
        return None
    path = Path(os.path.abspath(base / written.replace("\\", "/")))
    return path if path.is_relative_to(root) else None


def shown_path(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def title_of(subject: Subject) -> str:
    return f"{subject.shown}::{subject.key.label}"


def text_digest(opened: Opened, key: Key) -> str:
    return digest(opened.analysis.outline.units[key].text)


def identity(subject: Subject) -> dict[str, Any]:
    """The part of a session's metadata by which its function is found again."""
    (_, workspace, analysis), key = subject.opened, subject.key
    scope, name = analysis.scope(key), key.name.rpartition(".")[2]
    own = [
        node
        for node in scope.nodes
        if isinstance(node, code.Name | code.Attr)
        and code.dotted(node) in (name, f"self.{name}", f"cls.{name}")
    ]
    with workspace.trying(analysis, analysis.text):
        text = overwritten(quotable(workspace.db, key), [(one.end - len(name), one.end, " ") for one in own])
    used = {node.id for node in scope.nodes if isinstance(node, code.Name)} - {name}
    used |= _words(scope.docstring.summary) if scope.docstring and "*" not in text else set()
    return {
        "subject": title_of(subject),
        "path": subject.shown,
        "function": key.name,
        # The same for the same body, whatever the function is called and wherever it stands.
        "fingerprint": digest("".join(text[scope.body[0].start : scope.body[-1].end].split())),
        # Words of the body, which spare most files a closer look.
        "landmarks": sorted(used, key=lambda word: (-len(word), word))[:_LANDMARKS],
        "text_digest": text_digest(subject.opened, key),
    }


def _landmarks(metadata: Mapping[str, Any]) -> list[str]:
    words = metadata.get("landmarks", [""])
    return [word for word in words if isinstance(word, str)] if isinstance(words, list) else []


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", text))
