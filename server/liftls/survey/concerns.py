"""Logic on one concern that is spread over files, and functions and modules that have several jobs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import Literal

from liftls.analysis.inputs import MODULE, name_parts
from liftls.model.facts import Key
from liftls.survey.bonds import groups_in, lines_of
from liftls.survey.knowledge import words
from liftls.survey.model import Concern, Inventory, Mixed, Module, Symbol

_LEAST_MODULES = 3
# A concern has a home if one module holds more than this share of it.
_AT_HOME = 0.5
_MOST_NAMED = 8
# What any module may do, and so is no concern to gather.
_EVERYDAY = ("console", "files")

_MANY_CONCERNS = 3
_LONG = 40
_INTRICATE = 20
_LEAST_PART = 3
_LEAST_PART_SHARE = 0.2
_LEAST_PART_LINES = 12


def scattered(inventory: Inventory, dead: Container[Key]) -> tuple[Concern, ...]:
    functions = [
        one
        for module in inventory.sources.values()
        for one in module.symbols
        if one.is_function and not one.is_placeholder and one.key not in dead
    ]
    by_use: dict[str, list[Symbol]] = {}
    by_name: dict[str, list[Symbol]] = {}
    for one in functions:
        for concern in one.concerns:
            if concern not in _EVERYDAY:
                by_use.setdefault(concern, []).append(one)
        # Methods of one name are polymorphism, and a method belongs with its class.
        for word in _subjects(one.name) if one.kind == "function" else ():
            by_name.setdefault(word, []).append(one)
    named = [one for one in _spread(by_name, "name") if _is_one_subject(inventory, one)]
    return (*_spread(by_use, "use"), *named[:_MOST_NAMED])


def _subjects(name: str) -> set[str]:
    parts = [one for one in name_parts(name) if len(one) > 2 and one not in words("empty-words")]
    return {one if one.endswith(("ss", "us", "is")) else one.removesuffix("s") for one in parts} - words(
        "empty-words"
    )


def _spread(found: dict[str, list[Symbol]], by: Literal["use", "name"]) -> list[Concern]:
    spread = []
    for name, symbols in found.items():
        counts = Counter(one.key.path for one in symbols)
        if len(counts) >= _LEAST_MODULES and max(counts.values()) <= _AT_HOME * len(symbols):
            spread.append((-len(counts), name, Concern(name, by, tuple(one.key for one in symbols))))
    return [one for *_, one in sorted(spread)]


def _is_one_subject(inventory: Inventory, concern: Concern) -> bool:
    """Functions all called alike fill a slot of some convention, and a bare word says too little."""
    names = [inventory.symbols[one].name.strip("_") for one in concern.keys]
    compound = {key.path for key, name in zip(concern.keys, names, strict=True) if "_" in name}
    return len(compound) >= _LEAST_MODULES and len(set(names)) > len(names) / 2


def mixed(inventory: Inventory, dead: Container[Key]) -> tuple[Mixed, ...]:
    sources = [one for one in inventory.sources.values() if Key(one.path, MODULE) not in dead]
    functions = [
        one for module in sources for one in module.symbols if one.is_function and one.key not in dead
    ]
    functions.sort(key=lambda one: -one.complexity)
    return (
        *(Mixed(one.key, reason) for one in functions if (reason := _jobs_of(one))),
        *(found for one in sources for found in _parts_of(inventory, one, dead)),
    )


def _jobs_of(function: Symbol) -> str | None:
    size = len(function.statements)
    if len(function.concerns) >= _MANY_CONCERNS:
        return f"it deals with {listed(function.concerns)} by itself"
    if size >= _LONG and function.complexity >= _INTRICATE:
        return f"it has {size} statements and {function.complexity - 1} decisions"
    return None


def _parts_of(inventory: Inventory, module: Module, dead: Container[Key]) -> Iterator[Mixed]:
    groups = [tuple(key for key in one if key not in dead) for one in groups_in(inventory, [module.path])]
    least = max(_LEAST_PART_SHARE * sum(lines_of(inventory, one) for one in groups), _LEAST_PART_LINES)
    parts = tuple(
        one for one in groups if _size(inventory, one) >= _LEAST_PART and lines_of(inventory, one) >= least
    )
    if len(parts) > 1:
        yield Mixed(
            Key(module.path, MODULE), f"it has {len(parts)} parts that do not refer to each other", parts
        )


def _size(inventory: Inventory, group: Sequence[Key]) -> int:
    """Its functions, methods included."""
    names = {one.name for one in group}
    symbols = inventory.modules[group[0].path].symbols if group else ()
    return sum(one.is_function and one.key.name.partition(".")[0] in names for one in symbols)


def listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)
