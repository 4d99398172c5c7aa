"""Group the functions that have one shape, and mostly speak of the same things."""

from __future__ import annotations

from collections.abc import Iterable

from liftls.survey.model import Clone, Inventory
from liftls.survey.reading.shapes import Shape

# The share of what they call and read that may differ. Beyond it, only the shape is alike.
_MOST_RENAMED = 0.5
_MOST_RENAMED_IF_STRAIGHT = 0.35
# With each further branch or loop it is less likely that two shapes agree by chance.
_PER_BLOCK = 2
# A call in place of a shorter body would save nothing.
_LEAST_LINES = 3
_SHOWN = 6


def clones(inventory: Inventory, shapes: Iterable[Shape]) -> tuple[Clone, ...]:
    by_digest: dict[bytes, list[list[Shape]]] = {}
    for shape in (one for one in shapes if _body_lines(inventory, one) >= _LEAST_LINES):
        groups = by_digest.setdefault(shape.digest, [])
        group = next((one for one in groups if _is_copy(one[0], shape)), None)
        if group:
            group.append(shape)
        else:
            groups.append([shape])
    found = [_clone(inventory, one) for groups in by_digest.values() for one in groups if len(one) > 1]
    return tuple(sorted(found, key=lambda one: (-one.lines, one.keys)))


def _is_copy(one: Shape, other: Shape) -> bool:
    free = one.fields & other.fields
    named = list(zip(one.names, other.names, strict=True))
    pairs = set(named)
    renamed = len({(old, new) for at, (old, new) in enumerate(named) if old != new and at not in free})
    if one.is_slight:
        return not renamed
    if not one.blocks:
        return renamed <= max(_MOST_RENAMED_IF_STRAIGHT * len(pairs), 1)
    return renamed <= max(_MOST_RENAMED * len(pairs) + _PER_BLOCK * (one.blocks - 1), 1)


def _clone(inventory: Inventory, group: list[Shape]) -> Clone:
    one, other = ((*shape.names, *shape.constants, *shape.variables) for shape in group[:2])
    differences = dict.fromkeys(pair for pair in zip(one, other, strict=True) if pair[0] != pair[1])
    saved = sum(_body_lines(inventory, shape) for shape in group[1:])
    return Clone(tuple(shape.key for shape in group), saved, tuple(differences)[:_SHOWN])


def _body_lines(inventory: Inventory, shape: Shape) -> int:
    symbol = inventory.symbols[shape.key]
    return symbol.spans[-1][1] - symbol.statements[0][0] + 1 if symbol.statements else symbol.lines
