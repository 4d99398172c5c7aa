"""Candidate invariants about one variable."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from liftls.trace.columns import FEWEST, UNSEEN, Candidate, Column

_MOST_OPTIONS = 3
# A bound that so many different calls reach looks like a limit, and not like the end of a test's loop.
_PILE = 3
# Patterns in tokenised code, with `\0` for the variable. This one matches a use as a number.
_AS_NUMBER = re.compile(
    r"(?:[-+*/%<>]|[-+*/%<>] =|(?:range|sqrt|log|abs|min|max|round) \(|\[ :) \0|\0 [-+*/%<>]"
)
# Tests leave out zero and empty values unless they are about them, so these need a reason in the code.
_NOT_ZERO = re.compile(r"(?:[/%]|log \() \0|\0 (?:< = 0|< 1|> 0|> = 1) ")
_NOT_EMPTY = re.compile(r"/ len \( \0|(?:max|min) \( \0 \)|\0 \[ (?:- )?\d \]|not \0 : ; raise")
_UNPACKED = re.compile(r", \w+ = \0 ;|\0 \[ \d \]")
_PROVIDES_FOR_NEGATIVE = re.compile(r"\0 (?:< 0|> = 0) : (?!; raise)")
_AS_OPTION = re.compile(r"(?:[=!] =|match|\[) \0|\0 (?:[=!] =|in |not )")


def of(table: Sequence[Column], is_post: bool, code: str) -> Iterator[Candidate]:
    given = [other for other in table if not other.is_result]
    for column in table:
        if column.is_result != is_post:
            continue
        # Whatever holds for a result that only ever repeats an argument is a fact about the tests.
        if column.is_result and any(other.recorded == column.recorded for other in given):
            continue
        if column.is_length:
            yield from _length(column, given, code)
            continue
        if type(None) not in column.kinds and not _is_none_moot(column, code):
            samples = len(column.values) if UNSEEN in column.values else column.variety
            yield Candidate(f"{column.name} is not None", "not-none", 0.5**samples, (column.name,))
        yield from _one_of(column, code)
        is_counted = _is_used(column, code, _AS_NUMBER) and not _is_used(column, code, _PROVIDES_FOR_NEGATIVE)
        if column.is_number and (column.is_result or is_counted):
            yield from _range(column, given, code)
        elif column.kinds <= {list, tuple} and not _is_record(column):
            yield from _arrangement(column, given)


def _is_used(column: Column, code: str, way: re.Pattern[str]) -> bool:
    """Whether the code uses a variable in some way. If it only stores it, the values mean nothing."""
    return way.search(code.replace(f" {column.variable} ", " \0 ")) is not None


def _is_starred(column: Column, code: str) -> bool:
    return f" * {column.variable} " in code.partition(" ; ")[0]


def _is_none_moot(column: Column, code: str) -> bool:
    """Whether `is not None` is not worth stating: the code handles None, or takes any type."""
    name, kinds = column.name, {value.type.partition("[")[0] for value in column.recorded}
    signs = (" return ; ", " None ; ") if column.is_result else (f" {name} = None ", f" {name} is ")
    return (
        _is_starred(column, code)
        or kinds == {"bool"}
        or len(kinds) > 2
        or any(sign in code for sign in signs)
    )


def _one_of(column: Column, code: str) -> Iterator[Candidate]:
    """`x in (...)`, if the code spells those values. Otherwise they are only the tests' data."""
    if not column.kinds <= {str, int, type(None)} or not 2 <= column.variety <= _MOST_OPTIONS:
        return
    counts = Counter(column.values)
    foreign = [value for value in counts if type(value) is str and f'"{value}"' not in code]
    # One option of an argument may be left to an `else`.
    is_spelled = len(foreign) <= (not column.is_result) < sum(type(value) is str for value in counts)
    is_sign = column.is_result and set(counts) == {-1, 0, 1}
    if is_sign or (is_spelled and (column.is_result or _is_used(column, code, _AS_OPTION))):
        options = ", ".join(map(repr, sorted(counts, key=lambda value: (str(type(value)), value))))
        chance = (len(counts) / (len(counts) + 1)) ** len(column.values)
        settled = (column.name, f"len({column.name})")
        yield Candidate(f"{column.name} in ({options})", "one-of", chance, (column.name,), settled)


def _range(column: Column, given: Sequence[Column], code: str) -> Iterator[Candidate]:
    values, name = column.values, column.name
    different = len(set(values))
    low, high = min(values), max(values)
    # A result's limit that equals a constant argument is that argument.
    echoes = {
        other.values[0] for other in given if column.is_result and other.is_number and other.is_constant
    }
    floor, ceiling = (
        edge if column.is_result and edge not in echoes and piles_up(values, edge) else None
        for edge in (low, high)
    )
    if different < FEWEST and floor is None:
        return
    if floor is None and low >= 0 and not (low == 0 and 0 in echoes):
        floor = 0
    if ceiling is None and high <= 0:
        ceiling = 0
    elif ceiling is None and float in column.kinds and low >= 0 and high <= 1:
        ceiling = 1
    chance = 0.5 ** (different if different >= FEWEST else len(values) * (different > _MOST_OPTIONS))
    if floor is not None and ceiling is not None:
        yield Candidate(f"{floor!r} <= {name} <= {ceiling!r}", "range", chance, (name,))
    elif floor is not None:
        is_strict = floor == 0 and low > 0 and _is_used(column, code, _NOT_ZERO)
        yield Candidate(f"{name} {'>' if is_strict else '>='} {floor!r}", "range", chance, (name,))
    elif ceiling is not None:
        yield Candidate(f"{name} <= {ceiling!r}", "range", chance, (name,))


def piles_up(values: list[Any], edge: float) -> bool:
    """Whether more calls have a value than an even spread over those seen would give it, at 99%."""
    hits, share, count = values.count(edge), 1 / len(set(values)), len(values)
    if hits < _PILE or hits <= count * share or share == 1:
        return False
    # Chernoff's bound on the binomial tail.
    seen = hits / count
    distance = seen * math.log(seen / share) + (1 - seen) * math.log((1 - seen) / (1 - share))
    return math.exp(-count * distance) < 0.01


def _length(column: Column, given: Sequence[Column], code: str) -> Iterator[Candidate]:
    name, samples = column.name, column.variety
    is_text = column.recorded[0].type in ("str", "bytes")
    if column.is_constant:
        echoes = (other for other in given if other.is_constant and other.values[0] == column.values[0])
        # Tests like to use data of one size, but a tuple's is part of its meaning, as is that of a code.
        is_fixed = column.recorded[0].type.startswith("tuple") or (is_text and column.is_result)
        is_fixed = is_fixed and (column.is_result or _is_used(column, code, _UNPACKED))
        if is_fixed and not _is_starred(column, code) and not (column.is_result and any(echoes)):
            yield Candidate(f"{name} == {column.values[0]}", "length", 0.5**samples, (name,), (name,))
    elif min(column.values) > 0 and (not is_text if column.is_result else _is_used(column, code, _NOT_EMPTY)):
        # Empty is one of the lengths that could have come up, and as likely as any other.
        lengths = len(set(column.values))
        yield Candidate(f"{name} > 0", "length", (lengths / (lengths + 1)) ** samples, (name,))


def _arrangement(column: Column, given: Sequence[Column]) -> Iterator[Candidate]:
    """That a sequence is sorted or has no repeats, unless the arguments already were so."""
    name = column.name
    long = list({value.text: value.plain for value in column.recorded if (value.size or 0) > 1}.values())
    if len(long) < FEWEST:
        return
    sources = [other.values for other in given if column.is_result and other.kinds <= {list, tuple, str}]
    is_blind = column.is_result and any(UNSEEN in other.values for other in given)
    if (
        all(map(_is_sorted, long))
        and not is_blind
        and not any(all(map(_is_sorted, source)) for source in sources)
    ):
        listed = name if column.kinds == {list} else f"list({name})"
        yield Candidate(f"{listed} == sorted({name})", "sorted", 0.5 ** len(long), (name,))
    has_repeats = any(not all(map(_is_unique, source)) for source in sources)
    if all(map(_is_unique, column.values)) and has_repeats:
        yield Candidate(f"len(set({name})) == len({name})", "unique", 0.5 ** len(long), (name,))


def _is_record(column: Column) -> bool:
    return column.kinds == {tuple} and len({value.size for value in column.recorded}) == 1


def _is_sorted(items: Sequence[Any]) -> bool:
    kinds = set(map(type, items))
    return (kinds <= {int, float} or kinds == {str}) and list(items) == sorted(items)


def _is_unique(items: Sequence[Any]) -> bool:
    try:
        return len(set(items)) == len(items)
    except TypeError:
        return False
