"""Propose a few moves of modules that make the folders follow the import graph more closely."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Container, Iterator, Mapping

import networkx as nx

from liftls.semantic.modules import PACKAGE, last_name
from liftls.survey.metrics.import_graph import import_graph
from liftls.survey.model import Inventory, Layout, Regrouping

LARGE_FILE = 500
FLAT_FOLDER = 15

_LEAST_GROUP = 3
# Below this, the groups within a folder are no more than chance would give.
_LEAST_MODULARITY = 0.2
_LEAST_LINKS = 2


def large_files(inventory: Inventory) -> list[str]:
    found = [module for module in inventory.sources.values() if module.lines > LARGE_FILE]
    return [module.path for module in sorted(found, key=lambda module: -module.lines)]


def flat_folders(inventory: Inventory) -> dict[str, int]:
    counts = Counter(os.path.dirname(path) for path in inventory.sources if not _stays(path))
    return {folder: count for folder, count in counts.most_common() if count > FLAT_FOLDER}


def _stays(path: str) -> bool:
    return os.path.basename(path) in (PACKAGE, "__main__.py")


def regrouping(inventory: Inventory, fixed: Container[str]) -> Regrouping:
    """Move misplaced modules to the folder that uses them, and split flat folders. `fixed` modules stay."""
    directed = import_graph(inventory)
    graph = _weighted(directed)
    before = {path: os.path.dirname(path) for path in inventory.sources}
    after = before | dict(_strays(directed, before, fixed))
    for folder in flat_folders(inventory):
        members = [
            path for path in before if after[path] == folder and not _stays(path) and path not in fixed
        ]
        split = after | dict(_split(graph, folder, members))
        if _layout(graph, split).modularity >= _layout(graph, after).modularity:
            after = split
    moves = {path: folder for path, folder in after.items() if folder != before[path]}
    return Regrouping(moves, _layout(graph, before), _layout(graph, after))


def _strays(
    graph: nx.DiGraph[str], folders: Mapping[str, str], fixed: Container[str]
) -> Iterator[tuple[str, str]]:
    """The modules that have no link to their own folder, and whose importers all lie in one other."""
    names = {(folder, os.path.basename(path)) for path, folder in folders.items()}
    for path, folder in folders.items():
        users = Counter(folders[importer] for importer in graph.predecessors(path))
        if len(users) != 1 or _stays(path) or path in fixed:
            continue
        ((home, count),) = users.items()
        used = {folders[imported] for imported in graph.successors(path)}
        is_misplaced = (
            home != folder and folder not in used and home in used and not folder.startswith(home + os.sep)
        )
        if is_misplaced and count >= _LEAST_LINKS and (home, os.path.basename(path)) not in names:
            yield path, home


def _weighted(imports: nx.DiGraph[str]) -> nx.Graph[str]:
    """The undirected import graph, in which an import of a widely used module weighs less."""
    graph: nx.Graph[str] = nx.Graph()
    graph.add_nodes_from(imports)
    for importer, imported in imports.edges:
        old = graph.get_edge_data(importer, imported) or {"weight": 0}
        graph.add_edge(importer, imported, weight=old["weight"] + 1 / imports.in_degree[imported])
    return graph


def _split(graph: nx.Graph[str], folder: str, members: list[str]) -> Iterator[tuple[str, str]]:
    """Give each community of modules a folder, named after its most connected member."""
    # Numbers, unlike paths, keep their order in sets from one run to the next.
    numbers = {path: n for n, path in enumerate(members)}
    inside: nx.Graph[int] = nx.Graph()
    for path in members:
        for other in sorted(numbers.keys() & graph[path].keys()):
            inside.add_edge(numbers[path], numbers[other], weight=graph[path][other]["weight"])
    communities = nx.community.louvain_communities(inside, seed=0) if inside else []
    if not communities or nx.community.modularity(inside, communities) < _LEAST_MODULARITY:
        return
    for group in (sorted(community) for community in communities if len(community) >= _LEAST_GROUP):
        ties = dict(inside.subgraph(group).degree(weight="weight"))
        names = {number: last_name(members[number]) for number in group}
        hub = min(group, key=lambda member: (names[member].startswith("_"), -ties[member]))
        yield from ((members[member], os.path.join(folder, names[hub])) for member in group)


def _layout(graph: nx.Graph[str], folders: Mapping[str, str]) -> Layout:
    groups: dict[str, set[str]] = {}
    for path, folder in folders.items():
        groups.setdefault(folder, set()).add(path)
    links = graph.number_of_edges()
    inside = sum(folders[importer] == folders[other] for importer, other in graph.edges)
    return Layout(
        len(groups),
        max((sum(not _stays(path) for path in group) for group in groups.values()), default=0),
        round(inside / links, 2) if links else 1.0,
        round(nx.community.modularity(graph, groups.values()), 2) + 0.0 if links else 0.0,
    )
