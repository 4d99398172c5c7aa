"""Add an ignore comment."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.data.changes import Edit, Ignore
from liftls.fixes.target import Target
from liftls.syntax.suppressions import IGNORE, comments_in, statement_span


def ignore(target: Target, change: Ignore) -> Iterator[Edit]:
    span = statement_span(target.scope, change.start, change.end)
    for comment in comments_in(target.scope, span):
        if (found := IGNORE.search(comment.text)) and found[1] is not None:
            at = comment.start + found.end(1)
            yield Edit(at, at, f", {change.code}" if found[1].strip() else change.code)
            return
    # Only a statement's last line is sure not to end inside a string or with a backslash.
    end = span[1]
    yield Edit(len(target.source[:end].rstrip(" \t")), end, f"  # liftls: ignore[{change.code}]")
