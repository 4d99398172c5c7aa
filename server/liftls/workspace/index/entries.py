"""What the project index knows of each file, and the inverted index over that."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from liftls.semantic.index.identifiers import identifiers_in, words_in

_BLOCK = 4096


class Entry(NamedTuple):
    """It depends only on the file's text, and is JSON data. Each list is one string, with a line an item."""

    digest: str
    # The text's length, in blocks.
    blocks: int
    identifiers: str
    # Also those of comments and strings.
    words: str


def scan(text: str, known: Entry | None = None) -> Entry:
    """`known` is given back if it is the entry of this text."""
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]
    if known and known.digest == digest:
        return known
    return Entry(digest, len(text) // _BLOCK + 1, "\n".join(identifiers_in(text)), "\n".join(words_in(text)))


def items(lines: str) -> list[str]:
    return lines.split("\n") if lines else []


class _Words(dict[str, frozenset[str]]):
    """The words of each file, unpacked on first use."""

    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self._entries = entries

    def __missing__(self, path: str) -> frozenset[str]:
        words = items(self._entries[path].words) if path in self._entries else ()
        return self.setdefault(path, frozenset(map(sys.intern, words)))


class Entries(dict[str, Entry]):
    """By path. Change it only with `put`. A run that searches nothing never builds the inverted index."""

    def __init__(self) -> None:
        self.words = _Words(self)
        self._files_with: dict[str, list[str]] | None = None

    def put(self, path: str, new: Entry | None) -> None:
        old = self.pop(path, None)
        self.words.pop(path, None)
        if new:
            self[path] = new
        if (files_with := self._files_with) is None:
            return
        before, after = (set(items(entry.identifiers if entry else "")) for entry in (old, new))
        for identifier in before - after:
            files_with[identifier].remove(path)
            if not files_with[identifier]:
                del files_with[identifier]
        for identifier in after - before:
            files_with.setdefault(identifier, []).append(path)

    def files_with(self, identifier: str) -> Sequence[str]:
        """In no particular order."""
        if self._files_with is None:
            self._files_with = {}
            for path, entry in self.items():
                for found in items(entry.identifiers):
                    self._files_with.setdefault(found, []).append(path)
        return self._files_with.get(identifier, ())

    def imported_by(self, path: str) -> list[str]:
        """The names in a file's imports."""
        identifiers = items(self[path].identifiers) if path in self else ()
        return [found.removeprefix("import ") for found in identifiers if found.startswith("import ")]
