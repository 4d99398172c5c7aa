"""Candidate invariants between variables."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import combinations
from typing import Any

from liftls.trace.columns import FEWEST, UNSEEN, Candidate, Column
from liftls.trace.properties import piles_up

_SHUFFLES = (1, 2, 3, 5, 8, 13, 21)
_MOST_SHUFFLED = 200
_LARGEST_FACTOR = 1000
# Some line goes through any two points, so a term must take more values than that.
_FEWEST_POINTS = 4
_PRODUCTS: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def among(table: Sequence[Column], is_post: bool) -> Iterator[Candidate]:
    """The relations between columns. Each is stated in terms of earlier ones, and the result is last."""
    for n, target in enumerate(table):
        if target.is_result != is_post:
            continue
        others = [column for column in table[:n] if column.variable != target.variable]
        # An argument that follows from another does so by the tests' habit.
        # A result that only ever repeats an argument shows that the tests missed what the function does.
        if is_post and any(column.recorded == target.recorded for column in others):
            continue
        exact = next(_formulas(target, others), None) if is_post else None
        if exact:
            yield exact
            continue
        for other in others:
            if target.is_number and other.is_number:
                yield from _comparison(target, other)
            if not (target.is_length or other.is_length):
                yield from _membership(target, other)


def _formulas(target: Column, others: Sequence[Column]) -> Iterator[Candidate]:
    name, values = target.name, target.values
    if UNSEEN in values or target.is_constant or target.variety < FEWEST:
        return
    settled, chance = (name, f"len({name})"), 0.5**target.variety
    for other in others:
        if values == other.values and target.kinds == other.kinds:
            yield Candidate(f"{name} == {other.name}", "equal", chance, (name,), settled)
    if not target.is_number or len(set(values)) < FEWEST:
        return
    numbers = [column for column in others if column.is_number and len(set(column.values)) >= _FEWEST_POINTS]
    # A constant argument could be hiding in the constants of a formula.
    fixed = {abs(column.values[0]) for column in others if column.is_number and column.is_constant} - {0, 1}
    for first, second in combinations(numbers, 2):
        for left, right in ((first, second), (second, first)):
            for sign, combine in _PRODUCTS.items():
                if all(map(operator.eq, values, map(combine, left.values, right.values))):
                    yield Candidate(
                        f"{name} == {left.name} {sign} {right.name}", "linear", chance, (name,), settled
                    )
    for terms in (*combinations(numbers, 1), *combinations(numbers, 2)):
        factors = _fit(target, terms)
        if factors and fixed.isdisjoint(map(abs, factors)):
            yield Candidate(f"{name} == {_sum(factors, terms)}", "linear", chance, (name,), settled)


def _fit(target: Column, terms: Sequence[Column]) -> list[int] | None:
    """Whole factors for the terms and a constant, which give the target exactly as Python computes it."""
    rows = list(zip(*(term.values for term in terms), [1] * len(target.values), target.values, strict=True))
    width, basis = len(terms) + 1, dict[int, list[Fraction]]()
    for given in list(dict.fromkeys(rows))[:_MOST_SHUFFLED]:
        row = [Fraction(number) for number in given]
        for at, known in basis.items():
            row = [cell - row[at] * other for cell, other in zip(row, known, strict=True)]
        pivot = next((at for at in range(width) if row[at]), None)
        if pivot is not None:
            row = [cell / row[pivot] for cell in row]
            for at, known in basis.items():
                basis[at] = [cell - known[pivot] * other for cell, other in zip(known, row, strict=True)]
            basis[pivot] = row
        if len(basis) == width:
            factors = [round(basis[at][-1]) for at in range(width)]
            is_plain = all(factors[:-1]) and max(map(abs, factors)) <= _LARGEST_FACTOR
            fits = is_plain and all(
                sum(map(operator.mul, factors, equation)) == equation[-1] for equation in rows
            )
            return factors if fits else None
    return None


def _sum(factors: Sequence[int], terms: Sequence[Column]) -> str:
    parts = [
        f"{'-' if factor < 0 else '+'} {f'{abs(factor)} * ' if abs(factor) != 1 else ''}{term.name}"
        for factor, term in zip(factors, terms, strict=False)
    ]
    parts += [f"{'-' if factors[-1] < 0 else '+'} {abs(factors[-1])}"] if factors[-1] else []
    text = " ".join(parts)
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def _comparison(target: Column, other: Column) -> Iterator[Candidate]:
    pairs = set(zip(target.values, other.values, strict=True))
    is_count = target.is_length or other.is_length
    if len(pairs) < FEWEST or target.is_constant or (is_count and float in target.kinds | other.kinds):
        return
    ties = sum(left == right for left, right in pairs)
    for sign, holds in (("<=", operator.le), (">=", operator.ge)):
        if ties == len(pairs) or not all(holds(*pair) for pair in pairs):
            continue
        luck = _by_luck(target, other, holds)
        is_index = other.is_length and not target.is_length and sign == "<=" and not ties
        chance = (0.5 if target.is_result and _is_limit(target, other, luck, is_index) else luck) ** len(
            pairs
        )
        text = f"{target.name} {'<' if is_index else sign} {other.name}"
        yield Candidate(text, "comparison", chance, (target.name, other.name))


def _is_limit(target: Column, other: Column, luck: float, gap: int) -> bool:
    """Whether a result reaches an argument and stops there, as by `min`. Meeting at zero shows little."""
    met = [left for left, right in zip(target.values, other.values, strict=True) if left + gap == right]
    if other.is_constant:
        return not (target.is_length or other.is_length) and piles_up(target.values, other.values[0])
    return sum(map(bool, met)) >= (1 if luck < 0.75 else 2)


def _membership(target: Column, other: Column) -> Iterator[Candidate]:
    if not other.kinds <= {list, tuple, set, dict} or UNSEEN in target.values:
        return
    samples = len(set(zip(target.recorded, other.recorded, strict=True)))
    item = next(word for word in ("item", "each", "member") if word not in (target.name, other.name))
    forms: list[tuple[str, Callable[[Any, Any], bool]]] = [(f"{target.name} in {other.name}", _is_in)]
    if target.is_result and target.kinds <= {list, tuple, set}:
        forms.append((f"all({item} in {other.name} for {item} in {target.name})", _is_within))
    for text, holds in forms:
        if samples >= FEWEST and all(map(holds, target.values, other.values)):
            yield Candidate(
                text, "member", _by_luck(target, other, holds) ** samples, (target.name, other.name)
            )


def _is_in(item: object, items: Any) -> bool:
    try:
        return item in items
    except TypeError:
        return False


def _is_within(part: Any, items: Any) -> bool:
    return all(_is_in(item, items) for item in part)


def _by_luck(target: Column, other: Column, holds: Callable[[Any, Any], bool]) -> float:
    """How often a relation holds between values from different calls, but at least one half.

    This drops what follows from the two ranges alone, such as a price above a rate.
    """
    step = max(len(target.values) // _MOST_SHUFFLED, 1)
    left, right = target.values[::step], other.values[::step]
    shifts = {len(left) * step // 34 or 1 for step in _SHUFFLES}
    hits = sum(sum(map(holds, left, right[by:] + right[:by])) for by in shifts)
    return max(hits / (len(left) * len(shifts)), 0.5)
