"""The operations on real values that are refused, since they could take too long or too much memory."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Sequence
from functools import lru_cache

from liftls.analyses.taint.domain.backtracking import slow_text
from liftls.verify.interpreter.machine import Unsupported, Value

MOST_BITS = 8000
LONGEST = 20_000
# Their work grows with a number that they are given.
_SIZED_BY_NUMBER = """ljust rjust center zfill expandtabs to_bytes bytes bytearray math.factorial math.comb
    math.perm itertools.combinations itertools.combinations_with_replacement itertools.permutations
    itertools.product pow""".split()  # noqa: SIM905
_WIDE_FORMAT = re.compile(r"\*|\d{4}")
# Where `regex` and `re` may differ: nested sets, fuzzy matching and versions.
_OTHER_DIALECT = re.compile(r"\[\[|\[:|\{\d*<?=?[eisd]|\(\?V")


def check_operator(op: str, left: Value, right: Value) -> None:
    if _is_too_large(op, left, right):
        raise Unsupported(f"this use of `{op}`")


def _is_too_large(op: str, left: Value, right: Value) -> bool:
    if op == "%" and isinstance(left, str | bytes):
        return bool(_WIDE_FORMAT.search(left.decode("latin-1") if isinstance(left, bytes) else left))
    if op == "*":
        return any(
            isinstance(n, int) and isinstance(side, Sequence) and max(len(side), 1) * abs(n) > LONGEST
            for side, n in ((left, right), (right, left))
        )
    if op in ("**", "<<") and isinstance(left, int) and isinstance(right, int):
        return right * (max(left.bit_length(), 1) if op == "**" else 1) > MOST_BITS
    return False


def check_call(name: str, holder: Value, values: Sequence[Value]) -> None:
    """For a function, or a method of `holder`."""
    sizes = values[1:] if name == "round" else values if name in _SIZED_BY_NUMBER else ()
    if name == "pow" and len(values) == 3:
        sizes = [value.bit_length() for value in values if isinstance(value, int)]
    is_large = any(isinstance(size, int) and abs(size) > 1000 for size in sizes)
    if name in ("replace", "join") and isinstance(holder, str | bytes):
        is_large = any(len(holder) * operator.length_hint(value, 200) > LONGEST * 50 for value in values)
    elif name in ("format", "format_map"):
        # A field may read attributes, and take its width from an argument.
        template = holder if isinstance(holder, str) else str(values[1:])
        is_large = bool(re.search(r"\d{4}|\{[^{}:]*[.\[]|\{[^{}]*\{", template.replace("{{", "")))
    elif name.startswith("struct.") and values:
        is_large = bool(re.search(r"\d{4}", str(values[0])))
    elif name in ("math.prod", "math.lcm"):
        is_large = _bits(values[0] if name == "math.prod" and values else values) > MOST_BITS
    if is_large:
        raise Unsupported("a value this large")
    if name.startswith("re.") or isinstance(holder, re.Pattern):
        _check_pattern(holder or (values[0] if values else None), values if holder else values[1:])


def _bits(numbers: Value) -> float:
    if not isinstance(numbers, list | tuple):
        return math.inf
    return sum(
        n.bit_length() if isinstance(n, int) else 0 if isinstance(n, float) else math.inf for n in numbers
    )


def _check_pattern(pattern: Value, values: Sequence[Value]) -> None:
    source = pattern.pattern if isinstance(pattern, re.Pattern) else pattern
    source = source.decode("latin-1") if isinstance(source, bytes) else source
    longest = max((len(value) for value in values if isinstance(value, str | bytes)), default=0)
    if isinstance(source, str) and longest > _longest_subject(source):
        raise Unsupported("this regular expression on a text this long")


@lru_cache(maxsize=256)
def _longest_subject(pattern: str) -> int:
    """The length of text that a pattern can always decide quickly."""
    if _OTHER_DIALECT.search(pattern) or len(pattern) > 2000:
        return -1
    # What is not analysed, such as a look-ahead or a back-reference, counts as slow in a repeated group.
    is_doubtful = re.search(r"\)[*+{]", pattern) and re.search(r"\(\?[=!<(>]|\(\?P=|\\[1-9]", pattern)
    if is_doubtful or slow_text(pattern, "fullmatch") is not None:
        return 14
    return 300 if len(re.findall(r"\.[*+]", pattern)) < 4 else 30
