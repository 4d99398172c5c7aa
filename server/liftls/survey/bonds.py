"""Cohesion and coupling, from the references between definitions."""

from __future__ import annotations

from collections.abc import Collection

from networkx.utils import UnionFind

from liftls.analysis.inputs import MODULE
from liftls.model.facts import Key
from liftls.survey.model import Bonds, Inventory


def outermost(key: Key) -> Key:
    return Key(key.path, key.name.partition(".")[0])


def bonds_of(inventory: Inventory, paths: Collection[str]) -> Bonds:
    """For some modules, taken as one."""
    sizes = [lines_of(inventory, one) for one in groups_in(inventory, paths)]
    inside = set(paths)
    pairs = {
        (outermost(one.source), outermost(one.target))
        for path in inside
        for one in inventory.made_in.get(path, ())
        if one.source.name != MODULE
    }
    leaving = sum(target.path not in inside for _, target in pairs)
    staying = sum(source != target and target.path in inside for source, target in pairs) + _within_classes(
        inventory, inside
    )
    return Bonds(
        round(max(sizes) / sum(sizes), 2) if sizes else 1.0,
        round(leaving / (leaving + staying), 2) if leaving else 0.0,
    )


def _within_classes(inventory: Inventory, paths: set[str]) -> int:
    return sum(
        "." in one.target.name and outermost(one.source) == outermost(one.target)
        for path in paths
        for one in inventory.made_in.get(path, ())
    )


def lines_of(inventory: Inventory, keys: Collection[Key]) -> int:
    return sum(inventory.symbols[one].lines for one in keys)


def groups_in(inventory: Inventory, paths: Collection[str]) -> list[tuple[Key, ...]]:
    """The functions and classes of some modules in unrelated groups, largest first.

    Two belong together if one names the other, both name a third of those modules, a definition
    elsewhere names both, or they have a base class in common.
    """
    inside = set(paths)
    groups: UnionFind[object] = UnionFind()
    own = [
        one for path in sorted(inside) for one in inventory.modules[path].symbols if one.kind != "variable"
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
    return sorted(map(tuple, found.values()), key=lambda one: (-lines_of(inventory, one), one))
