"""Parse code with more adjacent strings than libcst takes, as in embedded data. CPython has no such limit."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import libcst as cst

from liftls.source.lines import overwritten
from liftls.syntax.scanner import string_spans

# libcst refuses more than 3,000.
MOST_ADJACENT = 2_000

_BETWEEN = re.compile(r"(?:[\s\\]|\#[^\r\n]*)*+[A-Za-z]{0,2}")


def parse_module(source: str) -> cst.Module:
    has_many_strings = source.count('"') + source.count("'") > 2 * MOST_ADJACENT
    return _parse_in_parts(source) if has_many_strings else cst.parse_module(source)


def _parse_in_parts(source: str) -> cst.Module:
    """Parse with one string in the place of each long row of them, and then put the rows back."""
    rows: dict[str, Any] = {}
    for spans in reversed([row for row in _rows(source) if len(row) > MOST_ADJACENT]):
        # The first stays where it is, since its prefix lies outside its span.
        ends = [end for _, end in spans[:-1:MOST_ADJACENT]] + [spans[-1][1]]
        parts = (f"({source[start:end]})" for start, end in pairwise(ends))
        strings = [string for part in parts for string in _strings(cst.parse_expression(part))]
        prefix = "b" if "b" in strings[0].prefix else ""
        breaks = overwritten(source[ends[0] : ends[-1]], [(0, ends[-1], " ")])
        mark = f'{prefix}"""{secrets.token_hex(8)}{breaks}"""'
        rows[mark] = reduce(lambda right, left: cst.ConcatenatedString(left, right), reversed(strings))
        source = f"{source[: ends[0]]} {mark}{source[ends[-1] :]}"

    class Restore(cst.CSTTransformer):
        def leave_SimpleString(self, original_node: cst.SimpleString, updated_node: cst.SimpleString) -> Any:
            return rows.get(original_node.value, original_node)

    module = cst.parse_module(source)
    return module.visit(Restore()) if rows else module


def _rows(source: str) -> Iterator[list[tuple[int, int]]]:
    row: list[tuple[int, int]] = []
    depth = done = 0
    for start, end in string_spans(source):
        gap = re.sub(r"#[^\r\n]*", "", source[done:start])
        depth += sum(map(gap.count, "([{")) - sum(map(gap.count, ")]}"))
        is_same_line = depth > 0 or not re.search(r"(?<![\\\r])[\r\n]", gap)
        if not (is_same_line and _BETWEEN.fullmatch(gap) and not gap.endswith(("if", "in", "is", "or"))):
            yield row
            row = []
        row.append((start, end))
        done = end
    yield row


def _strings(node: Any) -> Iterator[Any]:
    while isinstance(node, cst.ConcatenatedString):
        yield node.left
        node = node.right
    yield node.with_changes(lpar=(), rpar=())
