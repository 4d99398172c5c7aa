"""Cohesion and coupling, from the references between definitions."""

from __future__ import annotations

from collections.abc import Collection

from networkx.utils import UnionFind

from liftls.semantic.inputs import MODULE
from liftls.survey.model import Inventory, ModuleMetrics
from liftls.syntax.facts import Key


def outermost(key: Key) -> Key:
    """The top-level function or class that contains a definition."""
    return Key(key.path, key.name.partition(".")[0])


def metrics_of(inventory: Inventory, paths: Collection[str]) -> ModuleMetrics:
    """The cohesion and coupling of some modules, taken together."""
    sizes = [lines_of(inventory, group) for group in groups_in(inventory, paths)]
    inside = set(paths)
    refs = [ref for path in inside for ref in inventory.made_in.get(path, ())]
    pairs = {(outermost(ref.source), outermost(ref.target)) for ref in refs if ref.source.name != MODULE}
    leaving = sum(target.path not in inside for _, target in pairs)
    staying = sum(source != target and target.path in inside for source, target in pairs)
    # References between the members of one class stay inside too.
    staying += sum("." in ref.target.name and outermost(ref.source) == outermost(ref.target) for ref in refs)
    return ModuleMetrics(
        round(max(sizes) / sum(sizes), 2) if sizes else 1.0,
        round(leaving / (leaving + staying), 2) if leaving else 0.0,
    )


def lines_of(inventory: Inventory, keys: Collection[Key]) -> int:
    return sum(inventory.symbols[key].lines for key in keys)


def groups_in(inventory: Inventory, paths: Collection[str]) -> list[tuple[Key, ...]]:
    """The functions and classes of some modules in unrelated groups, largest first.

    Two belong together if one names the other, both name a third of those modules, a definition
    elsewhere names both, or they have a base class in common.
    """
    inside = set(paths)
    groups: UnionFind[object] = UnionFind()
    own = [
        symbol
        for path in sorted(inside)
        for symbol in inventory.modules[path].symbols
        if symbol.kind != "variable"
    ]
    for path in inside:
        for reference in inventory.made_in.get(path, ()):
            if reference.target.path in inside and reference.source.name != MODULE:
                groups.union(outermost(reference.source), outermost(reference.target))
    for symbol in own:
        for reference in inventory.referrers.get(symbol.key, ()):
            if reference.source.name != MODULE and reference.source.path in inventory.sources:
                groups.union(outermost(symbol.key), outermost(reference.source))
        for base in inventory.ancestors.get(symbol.key, ())[:1]:
            groups.union(outermost(symbol.key), base)
    found: dict[object, list[Key]] = {}
    for symbol in own:
        if "." not in symbol.key.name and symbol.key in inventory.symbols:
            found.setdefault(groups[symbol.key], []).append(symbol.key)
    return sorted(map(tuple, found.values()), key=lambda group: (-lines_of(inventory, group), group))
