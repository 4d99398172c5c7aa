"""Open documents, and the one place where offsets become protocol positions."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from lsprotocol import types
from pygls.uris import to_fs_path

from liftls.engine.fills import Identity
from liftls.model.changes import Edit
from liftls.syntax.lines import Encoding, Lines

_BOM = "\ufeff"


def document_key(uri: str) -> str:
    """The same for every spelling of a URI: the file's path, or the URI itself if it is no file."""
    return (to_fs_path(uri) if uri.startswith("file:") else None) or unquote(uri)


@dataclass(eq=False)
class Document:
    uri: str
    version: int
    lines: Lines
    encoding: Encoding
    # The holes of the last save. Until the next one, no others are shown.
    shown: set[Identity] = field(default_factory=set)
    skipped: int = 0
    # Whether a publication for an open or a save is still owed.
    is_due: bool = True
    task: asyncio.Task[None] | None = None

    @property
    def key(self) -> str:
        return document_key(self.uri)

    @property
    def file(self) -> Path | None:
        return Path(self.key) if self.uri.startswith("file:") else None

    @property
    def text(self) -> str:
        """The code, without the byte order mark that some clients leave in."""
        return self.lines.text.removeprefix(_BOM)

    @property
    def _skew(self) -> int:
        return int(self.lines.text.startswith(_BOM))

    def change(self, change: types.TextDocumentContentChangeEvent) -> None:
        text = change.text
        if isinstance(change, types.TextDocumentContentChangePartial):
            start, end = sorted(self._raw_offset(one) for one in (change.range.start, change.range.end))
            text = self.lines.text[:start] + text + self.lines.text[end:]
        self.lines = Lines(text)

    def _raw_offset(self, position: types.Position) -> int:
        return self.lines.offset(position.line, position.character, self.encoding)

    def offset(self, position: types.Position) -> int:
        return max(self._raw_offset(position) - self._skew, 0)

    def span(self, where: types.Range) -> tuple[int, int]:
        return self.offset(where.start), self.offset(where.end)

    def plain_range(self, span: tuple[int, int]) -> dict[str, dict[str, int]]:
        position, skew = self.lines.position, self._skew
        (line, column), (end_line, end_column) = (
            position(span[0] + skew, self.encoding),
            position(span[1] + skew, self.encoding),
        )
        return {
            "start": {"line": line, "character": column},
            "end": {"line": end_line, "character": end_column},
        }

    def range(self, span: tuple[int, int]) -> types.Range:
        plain = self.plain_range(span)
        return types.Range(types.Position(**plain["start"]), types.Position(**plain["end"]))

    def workspace_edit(self, edits: list[Edit], is_versioned: bool) -> types.WorkspaceEdit:
        changes = [types.TextEdit(self.range((start, end)), text) for start, end, text in edits]
        if not is_versioned:
            return types.WorkspaceEdit(changes={self.uri: changes})
        identifier = types.OptionalVersionedTextDocumentIdentifier(uri=self.uri, version=self.version)
        return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(identifier, list(changes))])
