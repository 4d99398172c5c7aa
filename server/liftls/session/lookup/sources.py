"""Read the files behind sessions, and find a session's function even after a rename or a move."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from liftls.data import ir
from liftls.data.choices import Choices
from liftls.data.hole import digest
from liftls.errors import LiftlsError
from liftls.semantic.inputs import FileContext
from liftls.session.choices import choices_in
from liftls.session.drafts.classes import subject_of
from liftls.session.drafts.subjects import Subject
from liftls.session.lookup.renames import Similarity, Snapshot, snapshot
from liftls.session.store import BRIEF_WAIT, StoreError, open_store
from liftls.source.reading import read_file
from liftls.syntax.facts import Key, ScopeKind
from liftls.syntax.parser import compile_error
from liftls.workspace.analysed import SKETCH, Focus
from liftls.workspace.files import SourceFile, files_under, read_source
from liftls.workspace.project.projects import Projects
from liftls.workspace.workspace import Opened, Workspace

_STAND_IN = "<spec>"


class Orphaned(LiftlsError):
    """The function is gone, or could be any of several."""


class Sources:
    """The files of one operation, each read once. `buffers` gives those that an editor has open."""

    def __init__(
        self, projects: Projects, buffers: Mapping[Path, Callable[[], Opened]] | None = None
    ) -> None:
        self.projects = projects
        self._buffers = buffers or {}
        self._workspace = Workspace(lambda: projects, solves=buffers is None, is_narrow=True)
        self._opened: dict[Path, Opened] = {}

    def exists(self, path: Path) -> bool:
        return path in self._buffers or os.path.lexists(path)

    def read(self, path: Path, focus: Focus = None) -> Opened:
        """The file as it is now. Raises `LiftlsError` if it cannot be read."""
        if path in self._buffers:
            return self._buffers[path]()
        try:
            source = read_source(path)
        except LiftlsError as error:
            raise LiftlsError(f"{path}: {error}.") from None
        known = self._opened.get(path)
        if not known or known.source != source or not _covers(known.analysis.focus, focus):
            project = self.projects.of(path.parent)
            context = project.context(path)._replace(choices=_choices(project.root))
            analysis = self._workspace.analyse(str(path), source.text, context, focus)
            self._opened[path] = Opened(source, self._workspace, analysis)
        return self._opened[path]

    def named(self, root: Path, path: Path, name: str, or_class: bool = False) -> Subject:
        analysis = self.read(path, SKETCH).analysis
        try:
            return self._subject(root, path, analysis.function(name, or_class))
        except LiftlsError as error:
            raise LiftlsError(f"{shown_path(root, path)}: {error}") from None

    def _subject(self, root: Path, path: Path, key: Key) -> Subject:
        """A function or a class, with no more of its file analysed than it needs."""
        opened = self.read(path, frozenset({key}))
        if key in opened.analysis.detected and key in opened.analysis.classes:
            opened = self.read(path, frozenset({key, *opened.analysis.methods(key)}))
        if key not in opened.analysis.detected:
            raise LiftlsError(opened.analysis.why_skipped(key.label) or f"`{key.label}` cannot be read.")
        return subject_of(opened, key, shown_path(root, path))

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
        """A stub function with an IR's parameters, for a session that has no source."""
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
        hints = [signature.returns, *(param.type_hint for param in signature.parameters)]
        subject.trusted = {
            word for hint in hints for word in re.findall(r"[^\W\d]\w*", ir.known_type(hint) or "")
        }
        return subject

    def follow(
        self,
        root: Path,
        metadata: Mapping[str, Any],
        is_taken: Callable[[str], bool],
        is_thorough: bool,
    ) -> Subject:
        """Find a session's function. Only a thorough search reads files that are not open.

        Raises:
            Orphaned: If not exactly one function could be it.
            LiftlsError: If it is there but does not parse.
        """
        title, known = str(metadata["subject"]), Snapshot.stored(metadata)
        shown, _, label = title.rpartition("::")
        home = inside(root, root, shown)
        at_home, namesake = [home] if home and self.exists(home) else [], None
        if at_home:
            opened = self.read(at_home[0], SKETCH)
            if key := next((key for key in known.peers(opened.analysis) if key.label == label), None):
                namesake = self._subject(root, at_home[0], key)
                # The name alone is not enough, since it may have passed to a new function.
                if known.similarity(snapshot(namesake.opened, key)):
                    return namesake
            elif why := opened.analysis.why_skipped(label, *known.landmarks):
                raise LiftlsError(f"{shown}: {why} Mend it first.")
        for files in (at_home, () if namesake else self._others(root, home, known, is_thorough)):
            rated = [
                pair for pair in self._alike(root, files, home, known) if not is_taken(title_of(pair[1]))
            ]
            found = [match for rating, match in rated if rating == max(best for best, _ in rated)]
            if len(found) == 1:
                return found[0]
            if found and not namesake:
                twins = " and ".join(f"`{title_of(match)}`" for match in found)
                raise Orphaned(
                    f"`{title}` is gone, and {twins} have the same body; change all but the right one."
                )
        if namesake:
            return namesake
        raise Orphaned(
            f"`{title}` is gone, and no new function is like it; restore it, or abandon the session."
        )

    def still_has(self, root: Path, metadata: Mapping[str, Any]) -> bool:
        """Whether a closed file still defines a session's function by name, which takes no parsing."""
        home = inside(root, root, metadata.get("path"))
        if not home or home in self._buffers or home in self._opened:
            return False
        with suppress(LiftlsError):
            return Snapshot.stored(metadata).head in read_source(home).text
        return False

    def _others(self, root: Path, home: Path | None, known: Snapshot, is_thorough: bool) -> Iterator[Path]:
        words = [word.encode() for word in known.landmarks if word.isascii()]
        head = known.head.encode(errors="replace")
        for path in self._buffers:
            if path != home and self.projects.of(path.parent).root == root:
                yield path
        for path in files_under(root, self.projects, lambda _: None) if is_thorough else ():
            with suppress(OSError, LiftlsError):
                if path != home and path not in self._buffers:
                    data = read_file(path)
                    if head in data or all(word in data for word in words):
                        yield path

    def _alike(
        self, root: Path, files: Iterable[Path], home: Path | None, known: Snapshot
    ) -> Iterator[tuple[Similarity, Subject]]:
        """The functions that may be the renamed one, leaving out those that existed beside it."""
        for path in files:
            with suppress(LiftlsError):
                opened, is_changed = self.read(path), _changed_since(path, known.seen_at)
                for key in known.peers(opened.analysis):
                    text, is_namesake = opened.analysis.outline.units[key].text, key.name == known.function
                    if path == home:
                        least = None if known.had_neighbour(key) else Similarity.SIMILAR
                    elif is_changed:
                        least = Similarity.PARAMETERS if is_namesake else Similarity.SAME
                    else:  # A moved file keeps its modification time.
                        least = Similarity.SAME if is_namesake and not (home and self.exists(home)) else None
                    if least and (
                        path == home or is_namesake or all(landmark in text for landmark in known.landmarks)
                    ):
                        rating = known.similarity(snapshot(opened, key))
                        if rating >= least:
                            yield rating, subject_of(opened, key, shown_path(root, path))


def _covers(focus: Focus, wanted: Focus) -> bool:
    return focus is None or (wanted is not None and wanted <= focus)


def _choices(root: Path) -> Choices | None:
    """The counts of past decisions. They only rank suggestions, so a busy or damaged store gives None."""
    with suppress(StoreError), open_store(root, wait=BRIEF_WAIT) as store:
        return choices_in(store, root)
    return None


def _changed_since(path: Path, moment: float) -> bool:
    try:
        return path.stat().st_mtime >= moment
    except OSError:  # A buffer that was never saved.
        return True


def inside(root: Path, base: Path, written: str | None) -> Path | None:
    """The Python file that an IR or a session names, unless it lies outside the project."""
    if not written or "\0" in written:
        return None
    path = Path(os.path.abspath(base / written.replace("\\", "/")))
    # An existing script may have any name, but only a Python file may be created.
    is_source = written.endswith((".py", ".pyi")) or os.path.isfile(path)
    return path if is_source and path.is_relative_to(root) else None


def shown_path(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def folder_title(root: Path, folder: Path) -> str:
    """The subject of a project's session. No function's starts with `./`."""
    return "./" + shown_path(root, folder).removesuffix("." if folder == root else "")


def title_of(subject: Subject) -> str:
    return f"{subject.shown}::{subject.key.label}"


def text_digest(opened: Opened, key: Key) -> str:
    analysis = opened.analysis
    is_class = analysis.outline.headings[key].kind is ScopeKind.CLASS
    return digest(
        analysis.text[slice(*analysis.extent(key))] if is_class else analysis.outline.units[key].text
    )


def identity(subject: Subject) -> dict[str, Any]:
    """The part of a session's metadata by which its function is found again."""
    opened, key = subject.opened, subject.key
    own = snapshot(opened, key)
    return {
        "subject": title_of(subject),
        "path": subject.shown,
        "text_digest": text_digest(opened, key),
        **own.with_neighbours(own.peers(opened.analysis)).model_dump(),
    }
