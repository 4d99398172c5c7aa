"""The graph of imports between a project's modules, tests aside: its cycles and its longest chain."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Mapping
from typing import Literal

import networkx as nx

from liftls.db.components import strongly_connected
from liftls.survey.model import Cycle, Inventory

_WIDENING: tuple[tuple[Literal["top", "function", "typing"], tuple[str, ...]], ...] = (
    ("top", ("top",)),
    ("function", ("top", "function", "dynamic")),
    ("typing", ("top", "function", "dynamic", "typing")),
)
EVERY_KIND = _WIDENING[-1][1]


def components(successors: Mapping[str, Collection[str]]) -> list[list[str]]:
    """A graph's strongly connected components, each sorted, and each after those that it reaches."""
    # The search starts from one node, so it gets one that leads to all the others.
    found = strongly_connected("", lambda node: successors[node] if node else successors.keys())
    return [sorted(members) for members in found][:-1]


def import_graph(inventory: Inventory, kinds: Container[str] = EVERY_KIND) -> nx.DiGraph[str]:
    """An edge's `weight` is the number of names that it takes, and its `kinds` are those of its imports."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(inventory.sources)
    for path, module in inventory.sources.items():
        for _, target, names, kind, _, _ in module.imports:
            if kind in kinds and target and target in inventory.sources and target != path:
                old = graph.get_edge_data(path, target) or {"weight": 0, "kinds": frozenset()}
                weight = old["weight"] + (len(names) or 1)
                graph.add_edge(path, target, weight=weight, kinds=old["kinds"] | {kind})
    return graph


def cycles(inventory: Inventory) -> tuple[Cycle, ...]:
    """A set of modules is listed once, under the first kind of import that closes it."""
    found: dict[frozenset[str], Cycle] = {}
    for kind, kinds in _WIDENING:
        graph = import_graph(inventory, kinds)
        # Of a wider cycle, show a loop that is not already part of a tighter one.
        known = [set(cycle.paths) for cycle in found.values()]
        for members in sorted(components(graph.adj)):
            if len(members) > 1 and frozenset(members) not in found:
                found[frozenset(members)] = Cycle(tuple(members), kind, _loop(graph, members, kind, known))
    return tuple(found.values())


def _loop(graph: nx.DiGraph[str], members: list[str], kind: str, known: list[set[str]]) -> tuple[str, ...]:
    inside = graph.subgraph(members)

    def cost(edge: tuple[str, str]) -> tuple[bool, bool, bool, int, tuple[str, str]]:
        data = inside.edges[edge]
        is_known = any(cycle.issuperset(edge) for cycle in known)
        is_weak = kind == "top" or "top" not in data["kinds"]
        return is_known, not is_weak, not inside.has_edge(*edge[::-1]), data["weight"], edge

    importer, imported = min(inside.edges, key=cost)
    return tuple(nx.shortest_path(graph, imported, importer))


def critical_path(inventory: Inventory) -> tuple[tuple[str, ...], ...]:
    """The longest chain of imports that run as modules load."""
    graph, longest = import_graph(inventory, ("top",)), dict[str, tuple[tuple[str, ...], ...]]()
    for members in components(graph.adj):
        below = (longest.get(imported, ()) for path in members for imported in graph.adj[path])
        longest |= dict.fromkeys(members, (tuple(members), *_longest(below)))
    chain = _longest(longest.values())
    return chain if len(chain) > 1 else ()


def _longest(chains: Iterable[tuple[tuple[str, ...], ...]]) -> tuple[tuple[str, ...], ...]:
    return min(chains, key=lambda chain: (-len(chain), chain), default=())
