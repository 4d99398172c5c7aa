"""The graph of imports between a project's modules, tests aside: its cycles and its longest chain."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Literal

import networkx as nx

from liftls.survey.model import Cycle, Inventory

_WIDENING: tuple[tuple[Literal["top", "function", "typing"], tuple[str, ...]], ...] = (
    ("top", ("top",)),
    ("function", ("top", "function", "dynamic")),
    ("typing", ("top", "function", "dynamic", "typing")),
)
EVERY_KIND = _WIDENING[-1][1]


def import_graph(inventory: Inventory, kinds: Container[str] = EVERY_KIND) -> nx.DiGraph[str]:
    """An edge's `weight` is the number of names that it takes, and its `kinds` are those of its imports."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(inventory.sources)
    for path, module in inventory.sources.items():
        for one in module.imports:
            if one.kind in kinds and one.target and one.target in inventory.sources and one.target != path:
                old = graph.get_edge_data(path, one.target) or {"weight": 0, "kinds": frozenset()}
                weight = old["weight"] + (len(one.names) or 1)
                graph.add_edge(path, one.target, weight=weight, kinds=old["kinds"] | {one.kind})
    return graph


def cycles(inventory: Inventory) -> tuple[Cycle, ...]:
    """A set of modules is listed once, under the first kind of import that closes it."""
    found: dict[frozenset[str], Cycle] = {}
    for kind, kinds in _WIDENING:
        graph = import_graph(inventory, kinds)
        tighter = [one.kind for one in found.values()]
        for members in sorted(map(sorted, nx.strongly_connected_components(graph))):
            if len(members) > 1 and frozenset(members) not in found:
                # Of a wider cycle, show a loop that is not already part of a tighter one.
                known = [set(one.paths) for one in list(found.values())[: len(tighter)]]
                found[frozenset(members)] = Cycle(tuple(members), kind, _loop(graph, members, kind, known))
    return tuple(found.values())


def _loop(graph: nx.DiGraph[str], members: list[str], kind: str, known: list[set[str]]) -> tuple[str, ...]:
    inside = graph.subgraph(members)

    def cost(edge: tuple[str, str]) -> tuple[bool, bool, bool, int, tuple[str, str]]:
        data = inside.edges[edge]
        is_known = any(one.issuperset(edge) for one in known)
        is_weak = kind == "top" or "top" not in data["kinds"]
        return is_known, not is_weak, not inside.has_edge(*edge[::-1]), data["weight"], edge

    importer, imported = min(inside.edges, key=cost)
    return tuple(nx.shortest_path(graph, imported, importer))


def critical_path(inventory: Inventory) -> tuple[tuple[str, ...], ...]:
    """The longest chain of imports that run as modules load."""
    condensed = nx.condensation(import_graph(inventory, ("top",)))
    members = {step: tuple(sorted(condensed.nodes[step]["members"])) for step in condensed}
    longest: dict[int, tuple[tuple[str, ...], ...]] = {}
    for step in reversed(list(nx.topological_sort(condensed))):
        longest[step] = (members[step], *_best(longest[one] for one in condensed.successors(step)))
    path = _best(iter(longest.values()))
    return path if len(path) > 1 else ()


def _best(chains: Iterator[tuple[tuple[str, ...], ...]]) -> tuple[tuple[str, ...], ...]:
    return min(chains, key=lambda one: (-len(one), one), default=())
