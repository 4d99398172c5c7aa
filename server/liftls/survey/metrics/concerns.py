"""Logic on one concern that is spread over files, and functions and modules that have several jobs."""

from __future__ import annotations

import builtins
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Literal

from liftls.semantic.inputs import MODULE, name_parts
from liftls.survey.inventory import SurveyContext
from liftls.survey.knowledge import words
from liftls.survey.metrics.coupling import groups_in, lines_of
from liftls.survey.model import Concern, Inventory, Mixed, SurveyedDefinition, SurveyedModule
from liftls.syntax.facts import Key

_LEAST_MODULES = 3
# A concern is not scattered if one module holds more than this share of it.
_AT_HOME = 0.5
# A word is rare if no more than so many functions, or this share of them, have it.
_RARE = 8
_LEAST_SHARED = 2
_RARE_SHARE = 0.01
_BUILTINS = frozenset(dir(builtins))
# Concerns that any module may have, which are never reported as scattered.
_EVERYDAY = ("console", "files")

_MANY_CONCERNS = 3
_LONG = 40
_INTRICATE = 20
_LEAST_PART = 3
_LEAST_PART_SHARE = 0.2
_LEAST_PART_LINES = 12


def scattered(context: SurveyContext, dead: Container[Key]) -> tuple[Concern, ...]:
    functions = [
        symbol
        for module in context.inventory.sources.values()
        for symbol in module.symbols
        if symbol.is_function and not symbol.is_placeholder and symbol.key not in dead
    ]
    by_use: dict[str, list[Key]] = {}
    by_name: dict[str, list[Key]] = {}
    for function in functions:
        for concern in function.concerns:
            if concern not in _EVERYDAY:
                by_use.setdefault(concern, []).append(function.key)
        # Methods belong with their class, and one-word names such as `main` follow some convention.
        if function.kind == "function" and len(parts := name_parts(function.name)) > 1:
            for word in _subjects(parts):
                by_name.setdefault(word, []).append(function.key)
    vocabulary = _vocabulary(context, functions)
    for word, keys in by_name.items():
        if word not in words("cross-cutting"):
            by_name[word] = _alike(word, keys, vocabulary)
    return (*_spread(by_use, "use"), *_spread(by_name, "name"))


def _subjects(parts: Sequence[str]) -> set[str]:
    found = {
        part if part.endswith(("ss", "us", "is")) else part.removesuffix("s")
        for part in parts
        if len(part) > 2
    }
    return found - words("empty-words")


def _vocabulary(context: SurveyContext, functions: Sequence[SurveyedDefinition]) -> dict[Key, set[str]]:
    """The attributes, strings and global names of each function that few others have."""
    found = {}
    for key in (function.key for function in functions):
        uses = context.summaries[key.path].uses[key.name]
        found[key] = uses.attributes | uses.strings | uses.global_names
        found[key] -= words("empty-words") | _BUILTINS
    counts = Counter(word for terms in found.values() for word in terms)
    most = max(_RARE_SHARE * len(found), _RARE)
    return {key: {word for word in terms if counts[word] <= most} for key, terms in found.items()}


def _alike(subject: str, keys: Sequence[Key], vocabulary: Mapping[Key, set[str]]) -> list[Key]:
    """The functions that also share rare names in their bodies, since their own may match by chance."""
    holders: dict[str, list[Key]] = {}
    for key in keys:
        for word in vocabulary[key]:
            if subject not in word.lower():
                holders.setdefault(word, []).append(key)
    shared = [keys for keys in holders.values() if len({key.path for key in keys}) >= _LEAST_MODULES]
    counts = Counter(key for keys in shared for key in keys)
    return [key for key in keys if counts[key] >= _LEAST_SHARED]


def _spread(found: Mapping[str, list[Key]], by: Literal["use", "name"]) -> list[Concern]:
    spread: dict[tuple[Key, ...], tuple[int, str]] = {}
    for name, keys in sorted(found.items()):
        counts = Counter(key.path for key in keys)
        if len(counts) >= _LEAST_MODULES and max(counts.values()) <= _AT_HOME * len(keys):
            spread.setdefault(tuple(keys), (-len(counts), name))
    return [Concern(spread[keys][1], by, keys) for keys in sorted(spread, key=spread.__getitem__)]


def mixed(inventory: Inventory, dead: Container[Key]) -> tuple[Mixed, ...]:
    sources = inventory.sources.values()
    functions = [
        symbol
        for module in sources
        for symbol in module.symbols
        if symbol.is_function and symbol.key not in dead
    ]
    functions.sort(key=lambda function: -function.complexity)
    return (
        *(Mixed(function.key, reason) for function in functions if (reason := _jobs_of(function))),
        *(found for source in sources for found in _parts_of(inventory, source, dead)),
    )


def _jobs_of(function: SurveyedDefinition) -> str | None:
    size = len(function.statements)
    if len(function.concerns) >= _MANY_CONCERNS:
        return f"it deals with {listed(function.concerns)} by itself"
    if size >= _LONG and function.complexity >= _INTRICATE:
        return f"it has {size} statements and {function.complexity - 1} decisions"
    return None


def _parts_of(inventory: Inventory, module: SurveyedModule, dead: Container[Key]) -> Iterator[Mixed]:
    groups = [tuple(key for key in group if key not in dead) for group in groups_in(inventory, [module.path])]
    least = max(_LEAST_PART_SHARE * sum(lines_of(inventory, group) for group in groups), _LEAST_PART_LINES)
    parts = tuple(
        group
        for group in groups
        if _size(inventory, group) >= _LEAST_PART and lines_of(inventory, group) >= least
    )
    if len(parts) > 1:
        yield Mixed(
            Key(module.path, MODULE), f"it has {len(parts)} parts that do not refer to each other", parts
        )


def _size(inventory: Inventory, group: Sequence[Key]) -> int:
    """The number of its functions, methods included."""
    names = {key.name for key in group}
    symbols = inventory.modules[group[0].path].symbols if group else ()
    return sum(symbol.is_function and symbol.key.name.partition(".")[0] in names for symbol in symbols)


def listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)
