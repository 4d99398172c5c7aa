"""Source positions for libcst nodes, found by walking the text in step with the tree.

This costs far less than libcst's own position provider, and stays right where libcst does not
reproduce the source (form feeds, `except E :`).
"""

from __future__ import annotations

import re

from liftls.source.lines import end_of
from liftls.syntax import nodes
from liftls.syntax.facts import Comment
from liftls.syntax.parser import Unparsable

# Commas and semicolons are passed over like white space: no position depends on them.
_TRIVIA = re.compile(r"[\s,;\\]*")
_COMMENT = re.compile(r"#[^\r\n]*")
_TRIVIAL = frozenset(" \t\f\r\n,;\\#")
_MISMATCH = "the parser's tree does not match the text here"
# Every node keeps two offsets, which take less room as shared objects.
_shared = {offset: offset for offset in range(8192)}.get


class Cursor:
    """`end` is where the last token ended. Comments are gathered as they are passed."""

    def __init__(self, text: str) -> None:
        self.text = text + "\0"
        self.end = 0
        self.comments: list[Comment] = []
        # The rows of tables that were taken out of the text, by the end of the item that they follow.
        self.items: dict[int, list[nodes.Expr]] = {}
        self.pairs: dict[int, list[nodes.Pair]] = {}
        self._next = 0

    def peek(self) -> int:
        """Where the next token starts."""
        return self._skip() if self.text[self._next] in _TRIVIAL else self._next

    def _skip(self) -> int:
        text, offset = self.text, self._next + 1
        if text[offset - 1] == "#" or text[offset] in _TRIVIAL:
            offset = end_of(_TRIVIA, text, offset - 1)
            while text[offset] == "#":
                end = min(end_of(_COMMENT, text, offset), len(text) - 1)
                self.comments.append(Comment(offset, text[offset:end]))
                offset = end_of(_TRIVIA, text, end)
        self._next = offset = _shared(offset, offset)
        return offset

    def take(self, token: str) -> int:
        """Pass `token`, which must come next, and return its start."""
        # Lowering spends most of its time here, so this calls neither `peek` nor `take_raw`.
        start = self._skip() if self.text[self._next] in _TRIVIAL else self._next
        if not self.text.startswith(token, start):
            raise Unparsable(start, _MISMATCH)
        end = start + len(token)
        self.end = self._next = _shared(end, end)
        return start

    def take_raw(self, token: str) -> None:
        """Pass `token` without skipping anything first, as inside a string."""
        if not self.text.startswith(token, self._next):
            raise Unparsable(self._next, _MISMATCH)
        end = self._next + len(token)
        self.end = self._next = _shared(end, end)

    def maybe(self, token: str) -> bool:
        found = self.text.startswith(token, self.peek())
        if found:
            self.take_raw(token)
        return found

    def take_comma(self) -> None:
        """Extend the last token over a trailing comma, which is part of a bare tuple."""
        self.end = self._next = self.text.index(",", self.end) + 1
