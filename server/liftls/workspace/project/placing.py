"""Find where other tools' findings lie in a text, which may have changed since they ran."""

from __future__ import annotations

import operator
import re
from bisect import bisect_right
from collections.abc import Sequence

from liftls.data.imported import Excerpt, Placed, Region, Reported
from liftls.semantic.index.outline import Outline
from liftls.source.lines import NEWLINE, Lines, line_end
from liftls.syntax.facts import Key, Place


def placed(findings: Sequence[Reported], text: str, outline: Outline) -> dict[Key, tuple[Placed, ...]]:
    if not (findings and outline.definitions):
        return {}
    file, found = _Text(text, outline), dict[Key, tuple[Placed, ...]]()
    for finding in map(file.placed, findings):
        found[finding.place.key] = (*found.get(finding.place.key, ()), finding)
    return found


class _Text:
    def __init__(self, text: str, outline: Outline) -> None:
        self._lines, self._outline = Lines(text), outline
        self._bare = [_bare(line) for line in NEWLINE.split(text)]
        self._numbers: dict[str, list[int]] = {}
        for number, line in enumerate(self._bare):
            self._numbers.setdefault(line, []).append(number)
        self._keys: dict[int, list[Key]] = {}
        for key, unit in outline.units.items():
            self._keys.setdefault(unit.start, []).append(key)
        self._starts = sorted(self._keys)

    def placed(self, finding: Reported) -> Placed:
        """It is stale if its own code is gone, or that of a step in this file."""
        region = finding.region
        shifts = {
            at: self._shift(at) for at in (region, *(at for at, _ in finding.steps)) if at.path == region.path
        }
        places = {at: self._place(at, shift or 0) for at, shift in shifts.items()}
        claim = finding.claim._replace(is_stale=finding.claim.is_stale or None in shifts.values())
        return Placed(claim, places[region], tuple((places.get(at, at), say) for at, say in finding.steps))

    def _shift(self, region: Region) -> int | None:
        """By how many lines a region's code has moved, or None if it is gone."""
        if not (excerpt := region.excerpt):
            return 0
        if self._agreement(excerpt, 0) == len(excerpt.lines):
            return 0
        own = _own_part(excerpt, region)
        first = _bare(own.lines[0])
        numbers = self._numbers.get(first, []) if own.is_whole else range(len(self._bare))
        shifts = [number - own.first for number in numbers if first in self._bare[number]]
        fitting = [shift for shift in shifts if self._agreement(own, shift) == len(own.lines)]
        # Among copies, the neighbouring lines decide, and then the distance.
        return max(fitting, key=lambda shift: (self._agreement(excerpt, shift), -abs(shift)), default=None)

    def _agreement(self, excerpt: Excerpt, shift: int) -> int:
        """How many of an excerpt's lines are there."""
        matches = operator.eq if excerpt.is_whole else _is_part
        rows = enumerate(map(_bare, excerpt.lines), excerpt.first + shift)
        return sum(0 <= at < len(self._bare) and matches(line, self._bare[at]) for at, line in rows)

    def _place(self, region: Region, shift: int) -> Place:
        lines, last = self._lines, len(self._lines) - 1
        line, end_line = (min(max(line + shift, 0), last) for line in (region.line, region.end_line))
        indent = len(lines.line(line)) - len(lines.line(line).lstrip())
        first = lines.offset(line, indent)
        start = max(lines.offset(line, region.column, region.encoding), first)
        end = lines.offset(end_line, region.end_column or len(lines.text) * 4, region.encoding)
        if end <= start:
            start, end = first, line_end(lines.text, first)
        return self._within_definition(start, end)

    def _within_definition(self, start: int, end: int) -> Place:
        """The innermost definition there. A place between definitions goes to the one before it."""
        base = self._starts[max(bisect_right(self._starts, start) - 1, 0)]
        found, *inner = self._keys[base]
        length = len(self._outline.units[found].text.rstrip())
        start, end = (min(max(offset - base, 0), length) for offset in (start, end))
        for key in inner:
            node = self._outline.definitions[key].scope.node
            found = key if node and node.start <= start < node.end else found
        return Place(found, start, end)


def _bare(line: str) -> str:
    """A line without its indentation and a comment after its code."""
    return line.strip().partition(" #")[0].rstrip() if not line.lstrip().startswith("#") else line.strip()


def _is_part(part: str, line: str) -> bool:
    """`eval(x)` is no part of `literal_eval(x)`, nor of a comment."""
    is_there = re.search(rf"(?<!\w){re.escape(part)}(?!\w)", line) if part else True
    return part == line or (bool(is_there) and not line.startswith("#"))


def _own_part(excerpt: Excerpt, region: Region) -> Excerpt:
    """The region's own lines, or all of the excerpt if it has none of them."""
    start, end = (max(line - excerpt.first, 0) for line in (region.line, region.end_line + 1))
    lines = excerpt.lines[start:end]
    return excerpt._replace(first=excerpt.first + start, lines=lines) if lines else excerpt
