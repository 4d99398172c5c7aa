"""Read enough of a query's grammar to tell where a placeholder means what a literal did.

In the text, a null character stands for each spliced value.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto

from liftls.analyses.sql.template import Unclear
from liftls.models.library import words

_FLAGS = re.IGNORECASE | re.DOTALL
_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|(?<!\w)\$([A-Za-z_]\w*|)\$.*?\$\1\$|--[^\n]*|/\*.*?\*/|\0""",
    _FLAGS,
)
# A quote or a comment that does not end, and a comment in MySQL's style.
_UNREAD = re.compile(r"""['"`]|/\*|\*/|#(?![>-])""")
_TAKES_VALUES = re.compile(
    r"[\s(]*(?:select|insert|update|delete|replace|with|merge|call)\b[^;]*[;\s]*", _FLAGS
)
_COMPARISON = r"(?:[<>!]?=|<>|(?<![-#<>@])>|(?<!<)<)"
_BEFORE_TEXT = re.compile(
    r"(?:[=<>~]|\|\||\b(?:i?like|glob|regexp|rlike|match|similar\s+to|between|between\s+\S+\s+and"
    r"|then|else|limit|offset)\s)\s*$",
    _FLAGS,
)
_BEFORE_PATTERN = re.compile(r"\bi?like\s+$", _FLAGS)
_BEFORE_TEST = re.compile(r"\b(?:where|and|or|not|on|when)[\s(]+$", _FLAGS)
_AFTER_TESTED = re.compile(rf"\s*(?:{_COMPARISON}|(?:not\s+)?(?:i?like|between|in)\b)", _FLAGS)
_BEFORE_COUNT = re.compile(r"\b(?:limit\s|offset\s|limit\s+\S+\s*,)\s*$", _FLAGS)
_BEFORE_NUMBER = re.compile(
    rf"(?:{_COMPARISON}|\bbetween\s|\bbetween\s+\S+\s+and\s|=\s*[\w.]+\s*[-+*/])\s*$", _FLAGS
)
_BEFORE_COLUMN = re.compile(
    rf"(?:\b(?:where|and|or|not|on|set)[\s(]|,)[\s(]*(?:\w+\.)*([A-Za-z_]\w*)\s*{_COMPARISON}\s*$", _FLAGS
)
_BEFORE_ROW = re.compile(r"\bvalues\s*(?:\((?:[^()]|\([^()]*\))*\)\s*,\s*)*$", _FLAGS)
_ONE_COLUMN = re.compile(r"\(\s*\w+\s*\)\s*values\s*$", _FLAGS)
_FUNCTION = re.compile(r"(?:[=<>,(|]|\b(?:select|call|where|and|or|not|i?like|by)\s)\s*([\w.]+)$", _FLAGS)
_DERIVES_COLUMNS = re.compile(r"\bhaving\b|\bwith\b|\b(?:from|join)\s*\(|,\s*\(\s*select\b", _FLAGS)
_BEFORE_NAME = re.compile(r"\b(?:from|join|into|update)\s+[\w.\0]*$", _FLAGS)


class SqlPosition(Enum):
    """What a literal is to the statement around it."""

    # Compared with a table's column, or stored in one.
    COLUMN = auto()
    # The number of a LIMIT or an OFFSET.
    COUNT = auto()
    # Taken as text, whatever stands beside it.
    TEXT = auto()
    # Somewhere that a server may fail to infer a parameter's type, or to match it with another.
    UNTYPED = auto()
    OPERAND = auto()


def tokens(text: str) -> Iterator[re.Match[str]]:
    """The strings, quoted names and comments of a query, and the values outside those."""
    return _TOKEN.finditer(text)


def masked(text: str) -> str:
    """A text of the same length, with spaces for comments and null characters for what is quoted.

    Raises:
        Unclear: If databases could disagree on where a string or a comment ends.
    """
    bare = _TOKEN.sub(lambda found: (" " if found[0][0] in "-/" else "\0") * len(found[0]), text)
    if _UNREAD.search(bare) or re.search(r"""\\['"]""", text):
        raise Unclear
    return bare


def takes_values(bare: str) -> bool:
    """Whether a masked text is a single statement, of a kind that can have parameters."""
    return bool(_TAKES_VALUES.fullmatch(bare))


def is_table_name(before: str) -> bool:
    return bool(_BEFORE_NAME.search(before))


def position_of(bare: str, start: int, end: int, is_quoted: bool) -> SqlPosition:
    """The position of the literal at `start:end` of a masked text.

    Raises:
        Unclear: If it may be a name, a list, or a part of the syntax such as `DATE '...'`.
    """
    before, after = bare[:start], bare[end:]
    if re.match(r"[\w.(]|\s*\0", after):
        raise Unclear
    return _of_string(before, after) if is_quoted else _of_number(before, after)


def _opener(before: str) -> str | None:
    """The text ahead of the parenthesis in which an item starts here, if one does."""
    depth = 0
    for at in reversed(range(len(before))) if before.rstrip().endswith(("(", ",")) else ():
        depth += {")": 1, "]": 1, "(": -1, "[": -1}.get(before[at], 0)
        if depth < 0:
            is_list = before[at] == "(" and not re.match(r"\(\s*(?:select|with)\b", before[at:], _FLAGS)
            return before[:at] if is_list else None
    return None


def _of_string(before: str, after: str) -> SqlPosition:
    opener = _opener(before) or ""
    function = _FUNCTION.search(opener)
    if _BEFORE_PATTERN.search(before):
        position = SqlPosition.TEXT
    elif (
        _BEFORE_TEXT.search(before)
        or (_BEFORE_TEST.search(before) and _AFTER_TESTED.match(after))
        or _BEFORE_ROW.search(opener)
        or re.search(r"\bin\s*$", opener, _FLAGS)
    ):
        position = SqlPosition.OPERAND
    elif function:
        position = (
            SqlPosition.OPERAND
            if function[1].lower() in words("sql-typed-functions")
            else SqlPosition.UNTYPED
        )
    else:
        raise Unclear
    is_repeated = re.search(r"\bgroup\s+by\b|\bdistinct\b.*\border\s+by\b", before, _FLAGS)
    return SqlPosition.UNTYPED if is_repeated else position


def _of_number(before: str, after: str) -> SqlPosition:
    opener = _opener(before) or ""
    if re.match(r"\s*:", after):  # A cast binds tighter than a number's sign.
        raise Unclear
    if _BEFORE_COUNT.search(before):
        return SqlPosition.COUNT
    is_whole = not re.match(r"\s*[-+*/%|&^<>]", after)
    if _BEFORE_ROW.search(opener):
        is_alone = before.rstrip().endswith("(") and after.lstrip().startswith(")")
        if is_alone and not _ONE_COLUMN.search(opener):  # It may be a whole row.
            raise Unclear
        return (
            SqlPosition.COLUMN if is_whole and re.search(r"\binto\b", before, _FLAGS) else SqlPosition.OPERAND
        )
    if not _BEFORE_NUMBER.search(before):
        raise Unclear
    column = _BEFORE_COLUMN.search(before)
    if not column or not is_whole or _DERIVES_COLUMNS.search(before):
        return SqlPosition.OPERAND
    is_alias = re.search(rf"[\w)\0]\s+{column[1]}\s*(?:,|\bfrom\b)", _without_keywords(before), _FLAGS)
    return SqlPosition.OPERAND if is_alias else SqlPosition.COLUMN


def _without_keywords(text: str) -> str:
    return re.sub(r"\b(?:select|distinct)\b", ",", text, flags=_FLAGS)
