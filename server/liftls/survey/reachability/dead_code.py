"""Private definitions that nothing mentions and nothing can reach.

A public name or a whole module is never called dead: that would rest on a guess at how the project is used.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping

from liftls.semantic.inputs import MODULE
from liftls.source.lines import NEWLINE
from liftls.survey.inventory import SurveyContext
from liftls.survey.model import Dead, SurveyedDefinition, SurveyedModule
from liftls.survey.reachability.exposure import owner_of
from liftls.survey.reachability.mentions import private_words_elsewhere
from liftls.survey.reachability.surface import Surface
from liftls.syntax.facts import Key
from liftls.syntax.identifiers import canonical
from liftls.syntax.scanner import NAME_CHARACTER

_WORD = re.compile(f"{NAME_CHARACTER}+")


def dead_code(context: SurveyContext, surface: Surface, exposed: Container[Key]) -> tuple[Dead, ...]:
    """Find dead code. Any mention of a name counts as a use, except in dead code of the same module."""
    inventory = context.inventory
    candidates = [
        symbol
        for module in inventory.sources.values()
        for symbol in module.symbols
        if symbol.key not in exposed
        and symbol.key.name not in context.summaries[module.path].kept
        and _is_internal(context, surface, symbol)
    ]
    files: dict[str, set[str]] = {}
    for path, module in inventory.modules.items():
        for word in _words(module.text):
            files.setdefault(word, set()).add(path)
    by_path: dict[str, list[SurveyedDefinition]] = {}
    for symbol in candidates:
        if all(files.get(word, set()) <= {symbol.key.path} for word in _spellings(symbol)):
            by_path.setdefault(symbol.key.path, []).append(symbol)
    users: dict[Key, set[Key]] = {}
    for path, symbols in by_path.items():
        module = inventory.modules[path]
        lines = _lines_by_word(module)
        users |= {symbol.key: _users(context, module, symbol, lines) for symbol in symbols}
    dead = _unused(users)
    if dead:  # Reading the rest of the project costs most, and can only take rows away.
        elsewhere = private_words_elsewhere(inventory.root, inventory.modules)
        for symbol in [inventory.symbols[key] for key in dead]:
            if elsewhere & _spellings(symbol) or _is_deprecated(inventory.modules[symbol.key.path], symbol):
                del users[symbol.key]
        dead = _unused(users)
    return tuple(
        Dead(key, inventory.symbols[key].lines, tuple(sorted(users[key])))
        for key in dead
        if not any(owner in dead for owner in _owners(key))
    )


def _is_internal(context: SurveyContext, surface: Surface, symbol: SurveyedDefinition) -> bool:
    """Whether nothing suggests that code outside the project uses it."""
    inventory, owner = context.inventory, owner_of(symbol.key)
    if not symbol.name.startswith("_"):
        return False
    if owner is None or symbol.name.startswith("__"):
        return True
    # Whoever is meant to use a public class may subclass it, and call or override its private methods.
    heirs = (cls for cls, ancestors in inventory.ancestors.items() if owner in ancestors)
    for cls in (owner, *heirs):
        users = (reference.source for reference in inventory.referrers.get(cls, ()))
        is_used_here = any(cls not in _owners(user) for user in users)
        if cls in surface.offered or (
            not cls.name.startswith("_") and (surface.is_library or not is_used_here)
        ):
            return False
    return True


def _is_deprecated(module: SurveyedModule, symbol: SurveyedDefinition) -> bool:
    """Whether a definition is marked as deprecated, and so is kept for callers elsewhere."""
    lines = NEWLINE.split(module.text)
    return any("deprecat" in line.lower() for first, last in symbol.spans for line in lines[first - 1 : last])


def _spellings(symbol: SurveyedDefinition) -> set[str]:
    owner = symbol.key.name.rpartition(".")[0].rpartition(".")[2].lstrip("_")
    return {symbol.name, f"_{owner}{symbol.name}"} if owner else {symbol.name}


def _words(text: str) -> set[str]:
    """The words of a text that start with an underscore."""
    return {canonical(word) for word in set(_WORD.findall(text)) if word[0] == "_"}


def _lines_by_word(module: SurveyedModule) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for number, line in enumerate(NEWLINE.split(module.text), 1):
        for word in _words(line) if "_" in line else ():
            found.setdefault(word, []).append(number)
    return found


def _users(
    context: SurveyContext, module: SurveyedModule, symbol: SurveyedDefinition, lines: Mapping[str, list[int]]
) -> set[Key]:
    """The other definitions that mention it, or the module's own statements."""
    # A line may hold another statement besides the definition.
    found = {reference.source for reference in context.inventory.referrers.get(symbol.key, ())}
    uses = context.summaries[module.path].uses
    found.update(Key(module.path, name) for name, use in uses.items() if symbol.name in use.strings)
    for line in (line for word in _spellings(symbol) for line in lines.get(word, ())):
        around = [other.key for other in module.symbols if any(a <= line <= b for a, b in other.spans)]
        found.add(max(around, key=lambda key: len(key.name), default=Key(module.path, MODULE)))
    return {user for user in found if user != symbol.key and symbol.key not in _owners(user)}


def _unused(users: Mapping[Key, set[Key]]) -> dict[Key, None]:
    """The greatest set of candidates that only its own members use, in their order."""
    dead = dict.fromkeys(users)

    def is_gone(key: Key) -> bool:
        return key in dead or any(owner in dead for owner in _owners(key))

    while used := [key for key in dead if not all(map(is_gone, users[key]))]:
        for key in used:
            del dead[key]
    return dead


def _owners(key: Key) -> Iterator[Key]:
    while owner := owner_of(key):
        yield (key := owner)
