"""Open documents, and the one place where offsets become protocol positions."""

from __future__ import annotations

import asyncio
import os
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from lsprotocol import types
from pygls.uris import to_fs_path

from liftls.data.changes import Edit
from liftls.data.imported import Region
from liftls.errors import LiftlsError
from liftls.semantic.inputs import FileContext
from liftls.source.lines import Encoding, Lines
from liftls.syntax.facts import Key, Place
from liftls.syntax.units import Unit, split
from liftls.workspace.files import Stamp, read_source, stamp_of
from liftls.workspace.workspace import Analysis

_BOM = "\ufeff"
_REMEMBERED = 20


def document_key(uri: str) -> str:
    """The same for every spelling of a URI: the file's path, or the URI itself if it is no file."""
    with suppress(ValueError):
        if uri[:5].lower() == "file:" and (path := to_fs_path(uri)):
            return os.path.normpath(path)
    return unquote(uri)


def file_of(uri: str) -> Path | None:
    """None for a buffer with no file, and for a path that this system could not have."""
    key = document_key(uri)
    return Path(key) if uri[:5].lower() == "file:" and os.path.isabs(key) and "\0" not in key else None


class Entry(NamedTuple):
    """A diagnostic, as data and as JSON. Its span counts from the `base` of its group.

    `definitions` are those in which it and its evidence stand.
    """

    span: tuple[int, int]
    data: dict[str, Any]
    json: str
    definitions: frozenset[Key]


class Group(NamedTuple):
    """Some diagnostics. They stand as they are in any later version that has the same `cause`."""

    base: int
    entries: list[Entry]
    cause: object = None


class Published(NamedTuple):
    """The diagnostics of `text`, by definition. `has_stale` says that some are of an earlier text."""

    text: str
    groups: Mapping[Key | None, Group]
    has_stale: bool = False

    @property
    def entries(self) -> list[Entry]:
        """With spans that count from the start of the text."""
        return [
            entry._replace(span=(base + entry.span[0], base + entry.span[1]))
            for base, entries, _ in self.groups.values()
            for entry in entries
        ]

    @property
    def json(self) -> str:
        return f"[{','.join([entry.json for group in self.groups.values() for entry in group.entries])}]"


@dataclass(eq=False)
class Document:
    uri: str
    # None for a file that is not open.
    version: int | None
    lines: Lines
    encoding: Encoding
    # What was published last, the analysis behind it, and its units that edits have broken since the save.
    published: Published = field(default_factory=lambda: Published("", {}))
    analysis: Analysis | None = None
    half_typed: Sequence[Unit] = ()
    # The latest publications that had stale diagnostics, since an undo may bring one of their texts back.
    with_stale: deque[Published] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))
    # The text of the open or the last save.
    saved_text: str = ""
    # Whether a publication is owed that does not wait for a pause in the typing.
    is_due: bool = True
    # Whether a save is still to be told to the sessions, and the functions that they were last told of.
    is_unsynced: bool = False
    synced: set[str] = field(default_factory=set)
    # How many runs of fills are being recorded. A save waits for them before it syncs.
    recordings: int = 0
    # The settings and decisions under which it was last published. None if it is excluded.
    context: FileContext | None = None
    task: asyncio.Task[None] | None = None
    # The file when it was last looked at, and its lines if it has changed since the open or the last save.
    stamp: Stamp = None
    on_disk: list[str] | None = None

    @cached_property
    def key(self) -> str:
        return document_key(self.uri)

    @cached_property
    def file(self) -> Path | None:
        return file_of(self.uri)

    @property
    def text(self) -> str:
        """The code, without the byte order mark that some clients leave in."""
        return self.lines.text.removeprefix(_BOM)

    @property
    def mark(self) -> str:
        return _BOM if self.lines.text.startswith(_BOM) else ""

    def note_disk(self) -> None:
        """The editor has just read or written the file."""
        self.stamp, self.on_disk = stamp_of(self.file) if self.file else None, None
        self.saved_text = self.text

    def is_as_on_disk(self) -> bool:
        """Whether an undo, a revert or a reload has made the text the same as the file's."""
        if self.file and (stamp := stamp_of(self.file)) != self.stamp:
            self.stamp, self.on_disk = stamp, None
            with suppress(LiftlsError):  # By lines, since an editor may make their endings uniform.
                self.on_disk = read_source(self.file).text.splitlines()
        if self.on_disk is None:
            return self.text == self.saved_text
        return self.on_disk == self.text.splitlines()

    def take(self, analysis: Analysis | None) -> None:
        """Note the analysis that is about to be published."""
        self.analysis, self.half_typed = analysis, ()
        if analysis and analysis.text != self.saved_text and analysis.problems:
            units = [unit for unit, _ in analysis.units]
            saved = {unit.text for unit in split(self.saved_text, analysis.text, units)}
            self.half_typed = [
                unit for unit, lifted in analysis.units if lifted.problems and unit.text not in saved
            ]

    def is_half_typed(self, offset: int) -> bool:
        return any(unit.start <= offset <= unit.end for unit in self.half_typed)

    def change(self, change: types.TextDocumentContentChangeEvent) -> None:
        if isinstance(change, types.TextDocumentContentChangePartial):
            start, end = sorted(
                self._raw_offset(position) for position in (change.range.start, change.range.end)
            )
            self.lines = self.lines.edited(start, end, change.text)
        else:
            self.lines = Lines(change.text)

    def _raw_offset(self, position: types.Position) -> int:
        return self.lines.offset(position.line, position.character, self.encoding)

    def offset(self, position: types.Position) -> int:
        return max(self._raw_offset(position) - len(self.mark), 0)

    def span(self, where: types.Range) -> tuple[int, int]:
        return self.offset(where.start), self.offset(where.end)

    def plain_range(self, span: tuple[int, int]) -> dict[str, dict[str, int]]:
        position, skew = self.lines.position, len(self.mark)
        (line, column), (end_line, end_column) = (
            position(span[0] + skew, self.encoding),
            position(span[1] + skew, self.encoding),
        )
        return {
            "start": {"line": line, "character": column},
            "end": {"line": end_line, "character": end_column},
        }

    def location(self, analysis: Analysis, place: Place) -> dict[str, Any]:
        """Where some evidence stands, which may be in another file."""
        holder = analysis.holding(place)
        home = (
            self
            if holder is analysis
            else Document(Path(holder.path).as_uri(), None, holder.lines, self.encoding)
        )
        return {"uri": home.uri, "range": home.plain_range(holder.span(place))}

    def far_location(self, region: Region) -> dict[str, Any]:
        """A region of a file that is not analysed. Its columns are taken as they are."""
        start, end = (region.line, region.column), (region.end_line, region.end_column or region.column)
        ends = [{"line": line, "character": column} for line, column in (start, end)]
        return {"uri": Path(region.path).as_uri(), "range": {"start": ends[0], "end": ends[1]}}

    def range(self, span: tuple[int, int]) -> types.Range:
        plain = self.plain_range(span)
        return types.Range(types.Position(**plain["start"]), types.Position(**plain["end"]))

    def text_edits(self, edits: list[Edit]) -> list[types.TextEdit]:
        return [types.TextEdit(self.range((start, end)), text) for start, end, text in edits]

    def workspace_edit(self, edits: list[Edit], is_versioned: bool) -> types.WorkspaceEdit:
        changes = self.text_edits(edits)
        if not is_versioned:
            return types.WorkspaceEdit(changes={self.uri: changes})
        identifier = types.OptionalVersionedTextDocumentIdentifier(uri=self.uri, version=self.version)
        return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(identifier, list(changes))])


def joined(edits: Sequence[types.WorkspaceEdit]) -> types.WorkspaceEdit:
    """The edits of several documents as one, which an editor undoes in one step."""
    versioned = [change for edit in edits for change in edit.document_changes or ()]
    plain = {uri: changes for edit in edits for uri, changes in (edit.changes or {}).items()}
    return types.WorkspaceEdit(changes=plain or None, document_changes=versioned or None)
