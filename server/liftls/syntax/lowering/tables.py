"""Read the rows of long tables of literals without libcst, which takes several times as long over them.

All rows but the first are blanked out. Only libcst can tell whether that one is an item of a display, and
not, say, a line of a string. If it is, so are the others.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from liftls.source.lines import next_line
from liftls.syntax import nodes
from liftls.syntax.limits import MAX_TOKENS, excess
from liftls.syntax.lowering.strings import unescaped

FEWEST_ROWS = 32

# They are compiled on first use, since most files have no table.
_STRING = "|".join(rf"{quote}(?:[^{quote}\\\r\n\0\ud800-\udfff]|\\[ -~])*+{quote}" for quote in "\"'")
_ATOM = rf"(?:{_STRING}|0x[0-9A-Fa-f]{{1,16}}+|[1-9][0-9]{{0,17}}+|0)"
_VALUE = rf"(?:{_ATOM}|\({_ATOM}(?:, *+{_ATOM})++\))"
_ITEMS, _PAIRS = (rf"(?:[ \t]*+{key}{_VALUE},\r?\n){{{FEWEST_ROWS},}}+" for key in ("", f"{_VALUE}: *+"))
_TABLE = rf"\n(?:{_ITEMS}|(?P<pairs>{_PAIRS}))"


class Tables(NamedTuple):
    """A text with rows blanked out, and those rows, by the end of the item that they follow."""

    text: str
    items: dict[int, list[nodes.Expr]]
    pairs: dict[int, list[nodes.Pair]]


def set_aside(text: str) -> Tables | None:
    """None if the text has no table, or more tokens than the limit, which blanking would hide."""
    if text.count(",\n") + text.count(",\r\n") < FEWEST_ROWS or (len(text) > MAX_TOKENS and excess(text)):
        return None
    items: dict[int, list[nodes.Expr]] = {}
    pairs: dict[int, list[nodes.Pair]] = {}

    def blanked(table: re.Match[str]) -> str:
        second = next_line(text, table.start() + 1)
        first_end = text.rindex(",", 0, second)
        values = [_value(text, value) for value in re.compile(_VALUE).finditer(text, second, table.end())]
        if table["pairs"]:
            rows = zip(values[::2], values[1::2], strict=True)
            pairs[first_end] = [nodes.Pair(key.start, value.end, key, value) for key, value in rows]
        else:
            items[first_end] = values
        return text[table.start() : second] + "\n".rjust(table.end() - second)

    rest = re.sub(_TABLE, blanked, text)
    return Tables(rest, items, pairs) if items or pairs else None


def _value(text: str, found: re.Match[str]) -> nodes.Expr:
    literal, (start, end) = found[0], found.span()
    if literal[0] == "(":
        atoms = [_value(text, atom) for atom in re.compile(_ATOM).finditer(text, start, end)]
        return nodes.Display(start, end, "tuple", tuple(atoms))
    if literal[0].isdigit():
        return nodes.Constant(start, end, int(literal, 0))
    value = unescaped(literal[1:-1], "", literal[0], start)
    return nodes.Str(start, end, (nodes.StrToken(start, end, "", literal[0], (value,)),), value)
