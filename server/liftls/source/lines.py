"""The one line index. Only LF, CRLF and CR end a line, as in Python and in LSP."""

from __future__ import annotations

import re
from bisect import bisect_right
from copy import copy
from itertools import accumulate
from typing import Literal

Encoding = Literal["utf-8", "utf-16", "utf-32"]

NEWLINE = re.compile(r"\r\n?|\n")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_INDENT = re.compile(r"[ \t\f]*")


def line_start(text: str, offset: int) -> int:
    after_feed = text.rfind("\n", 0, offset) + 1
    return max(after_feed, text.rfind("\r", after_feed, offset) + 1)


def line_end(text: str, offset: int) -> int:
    """Where the line around `offset` ends, before its line break."""
    return end_of(_REST_OF_LINE, text, offset)


def next_line(text: str, offset: int) -> int:
    found = NEWLINE.search(text, offset)
    return found.end() if found else len(text)


def previous_line(text: str, start: int) -> int:
    """The start of the line above the one that begins at `start`."""
    return line_start(text, start - (2 if text[start - 2 : start] == "\r\n" else 1))


def ends_line(text: str, offset: int) -> bool:
    """Whether no further statement follows `offset` on its line."""
    rest = text[offset : line_end(text, offset)].strip(" \t;")
    return not rest or rest.startswith("#")


def overwritten(text: str, spans: list[tuple[int, int, str]]) -> str:
    """`text` with each span's characters replaced, so that offsets and lines stay as they are."""
    pieces, done = [], 0
    for start, end, filler in sorted(spans):
        if start >= done:
            pieces += [text[done:start], re.sub(r"[^\r\n]", filler, text[start:end])]
            done = end
    return "".join(pieces) + text[done:]


def indent_at(text: str, offset: int) -> str:
    """The indentation of the line around `offset`. A form feed resets it, as in Python."""
    start = line_start(text, offset)
    return text[start : end_of(_INDENT, text, start)].rpartition("\f")[2]


def end_of(pattern: re.Pattern[str], text: str, offset: int) -> int:
    """Where a match of `pattern` at `offset` ends."""
    found = pattern.match(text, offset)
    return found.end() if found else offset


def shared_ends(old: str, new: str) -> tuple[int, int]:
    """How many characters two versions of a text share at the start, and beyond those at the end."""
    start = _shared_length(old, new)
    low, high = 0, min(len(old), len(new)) - start
    while low < high:
        middle = (low + high + 1) // 2
        if old.endswith(new[len(new) - middle : len(new) - low], 0, len(old) - low):
            low = middle
        else:
            high = middle - 1
    return start, low


def _shared_length(a: str, b: str) -> int:
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if a[low:middle] == b[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _width(text: str, encoding: Encoding) -> int:
    if encoding == "utf-32" or text.isascii():
        return len(text)
    if encoding == "utf-8":
        return len(text.encode("utf-8", "surrogatepass"))
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class Lines:
    """Converts between offsets and zero-based (line, column) pairs in any position encoding."""

    def __init__(self, text: str) -> None:
        self.text = text
        if "\r" in text:
            self._starts = [0, *(found.end() for found in NEWLINE.finditer(text))]
        else:
            self._starts = list(accumulate([len(line) + 1 for line in text.split("\n")[:-1]], initial=0))

    def edited(self, start: int, end: int, inserted: str) -> Lines:
        """The index of the text after one edit."""
        text = self.text[:start] + inserted + self.text[end:]
        # An edit may join or part a CR and an LF, so a little more is scanned on both sides.
        first, last = max(bisect_right(self._starts, start) - 2, 0), bisect_right(self._starts, end + 1)
        after, shift = copy(self), len(text) - len(self.text)
        later = [at + shift for at in self._starts[last:]]
        breaks = NEWLINE.finditer(text, self._starts[first], later[0] if later else len(text))
        after.text, after._starts = (
            text,
            [*self._starts[: first + 1], *(found.end() for found in breaks), *later[1:]],
        )
        return after

    def __len__(self) -> int:
        return len(self._starts)

    def line(self, number: int) -> str:
        start = self._starts[number]
        return self.text[start : line_end(self.text, start)]

    def row(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def position(self, offset: int, encoding: Encoding = "utf-32") -> tuple[int, int]:
        number = bisect_right(self._starts, offset) - 1
        return number, _width(self.text[self._starts[number] : offset], encoding)

    def offset(self, number: int, column: int, encoding: Encoding = "utf-32") -> int:
        """Positions beyond a line or beyond the text are clamped to its end."""
        if number >= len(self._starts):
            return len(self.text)
        line = self.line(number)
        if encoding != "utf-32" and not line.isascii():
            column = bisect_right(list(accumulate(_width(char, encoding) for char in line)), column)
        return self._starts[number] + min(column, len(line))
