"""Draw a text that a regular expression matches."""

from __future__ import annotations

import random
import re
import string
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any

from liftls.analyses.taint.domain.patterns import characters, parsed

_USUAL = string.ascii_lowercase + string.digits


@lru_cache(maxsize=256)
def _tree(pattern: str) -> tuple[Any, dict[int, str]]:
    """The parsed pattern, and room for the characters of its classes."""
    return parsed(pattern), {}


def is_matched(pattern: str, text: str) -> bool:
    """For a text so short that no pattern takes long over it."""
    with suppress(re.error, RecursionError, OverflowError), warnings.catch_warnings(action="ignore"):
        return re.fullmatch(pattern, text) is not None
    return False


def matching(pattern: str, chance: random.Random) -> str:
    """Look-arounds are ignored, so the text may fail to match."""
    tree, classes = _tree(pattern)
    groups: dict[int, str] = {}

    def one_of(item: Any) -> str:
        if id(item) not in classes:
            classes[id(item)] = "".join(sorted(characters(tree, item) or ()))
        options = classes[id(item)]
        usual = [char for char in options if char in _USUAL]
        pool = options if len(options) < 12 or not usual or chance.random() < 0.2 else usual
        return chance.choice(pool[: chance.choice((2, None))]) if pool else ""

    def drawn(items: Any) -> str:
        return "".join(map(part, items))

    def part(item: Any) -> str:
        op, value = str(item[0]), item[1]
        if op == "LITERAL":
            return chr(value)
        if op in ("IN", "ANY", "NOT_LITERAL"):
            return one_of(item)
        if op == "BRANCH":
            return drawn(chance.choice(value[1]))
        if op == "SUBPATTERN":
            groups[value[0]] = text = drawn(value[3])
            return text
        if op.endswith("_REPEAT"):
            count = min(value[0] + chance.choice((0, 0, 1, 1, 2, 3, 12)), value[1], 300)
            return "".join(
                drawn(value[2]) for _ in range(count if len(value[2]) == 1 else min(count, value[0] + 3))
            )
        if op == "AT":  # `$` also matches before a final line break, which code tends to forget.
            return "\n" if str(value) == "AT_END" and chance.random() < 0.15 else ""
        return groups.get(value, "") if op == "GROUPREF" else drawn(value) if op == "ATOMIC_GROUP" else ""

    text = drawn(tree or ())[:1000]
    # A pattern that is not anchored leaves the rest of the text free.
    return text + chance.choice("a 0") if chance.random() < 0.08 else text
