"""Group the functions that have one skeleton, and mostly use the same names."""

from __future__ import annotations

from collections.abc import Iterable

from liftls.survey.model import Clone, Inventory
from liftls.survey.reading.skeletons import Skeleton

# The share of called and read names that may differ between clones.
_MOST_RENAMED = 0.5
_MOST_RENAMED_IF_STRAIGHT = 0.35
# With each further branch or loop it is less likely that two skeletons agree by chance.
_PER_BLOCK = 2
# A call in place of a shorter body would save nothing.
_LEAST_LINES = 3
_SHOWN = 6


def clones(inventory: Inventory, skeletons: Iterable[Skeleton]) -> tuple[Clone, ...]:
    by_digest: dict[bytes, list[list[Skeleton]]] = {}
    for skeleton in skeletons:
        if _body_lines(inventory, skeleton) < _LEAST_LINES:
            continue
        groups = by_digest.setdefault(skeleton.digest, [])
        if group := next((group for group in groups if _is_copy(group[0], skeleton)), None):
            group.append(skeleton)
        else:
            groups.append([skeleton])
    found = [_clone(inventory, group) for groups in by_digest.values() for group in groups if len(group) > 1]
    return tuple(sorted(found, key=lambda clone: (-clone.lines, clone.keys)))


def _is_copy(first: Skeleton, other: Skeleton) -> bool:
    free = first.fields & other.fields
    named = list(zip(first.names, other.names, strict=True))
    pairs = set(named)
    renamed = len({(old, new) for at, (old, new) in enumerate(named) if old != new and at not in free})
    if first.is_slight:
        return not renamed
    if not first.blocks:
        return renamed <= max(_MOST_RENAMED_IF_STRAIGHT * len(pairs), 1)
    return renamed <= max(_MOST_RENAMED * len(pairs) + _PER_BLOCK * (first.blocks - 1), 1)


def _clone(inventory: Inventory, group: list[Skeleton]) -> Clone:
    first, second = ((*member.names, *member.constants, *member.variables) for member in group[:2])
    differences = dict.fromkeys(pair for pair in zip(first, second, strict=True) if pair[0] != pair[1])
    saved = sum(_body_lines(inventory, member) for member in group[1:])
    return Clone(tuple(member.key for member in group), saved, tuple(differences)[:_SHOWN])


def _body_lines(inventory: Inventory, skeleton: Skeleton) -> int:
    symbol = inventory.symbols[skeleton.key]
    return symbol.spans[-1][1] - symbol.statements[0][0] + 1 if symbol.statements else symbol.lines
