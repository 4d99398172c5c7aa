"""Folders that follow the imports more closely than the present ones, reached by few moves."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping
from typing import Any

import networkx as nx

from liftls.analysis.modules import PACKAGE
from liftls.survey.graph import import_graph
from liftls.survey.model import Inventory, Layout, Regrouping

LARGE_FILE = 500
FLAT_FOLDER = 15

_LEAST_GROUP = 3
_LEAST_LINKS = 2


def large_files(inventory: Inventory) -> list[str]:
    found = [one for one in inventory.sources.values() if one.lines > LARGE_FILE]
    return [one.path for one in sorted(found, key=lambda one: -one.lines)]


def flat_folders(inventory: Inventory) -> dict[str, int]:
    counts = Counter(os.path.dirname(path) for path in inventory.sources if not _stays(path))
    return {folder: count for folder, count in counts.most_common() if count > FLAT_FOLDER}


def _stays(path: str) -> bool:
    return os.path.basename(path) in (PACKAGE, "__main__.py")


def regrouping(inventory: Inventory, fixed: Container[str]) -> Regrouping:
    """Move each stray to the folder that uses it, and split each flat folder. The `fixed` modules stay."""
    directed = import_graph(inventory)
    graph: nx.Graph[str] = nx.Graph(directed.edges)
    graph.add_nodes_from(directed)
    before = {path: os.path.dirname(path) for path in inventory.sources}
    after = before | dict(_strays(directed, before, fixed))
    for folder in flat_folders(inventory):
        members = [
            path for path in before if after[path] == folder and not _stays(path) and path not in fixed
        ]
        split = after | dict(_split(graph, folder, members))
        if _layout(graph, split).modularity > _layout(graph, after).modularity:
            after = split
    moves = {path: folder for path, folder in after.items() if folder != before[path]}
    return Regrouping(moves, _layout(graph, before), _layout(graph, after))


def _strays(
    graph: nx.DiGraph[str], folders: Mapping[str, str], fixed: Container[str]
) -> Iterator[tuple[str, str]]:
    """The modules that have no link to their own folder, and whose importers all lie in one other."""
    names = {(folder, os.path.basename(path)) for path, folder in folders.items()}
    for path, folder in folders.items():
        users = Counter(folders[one] for one in graph.predecessors(path))
        if len(users) != 1 or _stays(path) or path in fixed:
            continue
        ((home, count),) = users.items()
        used = {folders[one] for one in graph.successors(path)}
        is_apart = (
            home != folder and folder not in used and home in used and not folder.startswith(home + os.sep)
        )
        if is_apart and count >= _LEAST_LINKS and (home, os.path.basename(path)) not in names:
            yield path, home


def _split(graph: nx.Graph[str], folder: str, members: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each group of close modules gets a folder, named after the one with most links within it."""
    inside: nx.Graph[Any] = nx.Graph()
    inside.add_edges_from(sorted(tuple(sorted(one)) for one in graph.subgraph(members).edges))  # type: ignore[misc]
    numbered = nx.convert_node_labels_to_integers(inside, label_attribute="path")
    for community in nx.community.louvain_communities(numbered, seed=0) if inside else ():
        group = sorted(numbered.nodes[one]["path"] for one in community)
        if _LEAST_GROUP <= len(group) < len(members):
            hub = max(group, key=inside.subgraph(group).degree)
            name = os.path.basename(hub).removesuffix(".py")
            yield from ((path, os.path.join(folder, name)) for path in group)


def _layout(graph: nx.Graph[str], folders: Mapping[str, str]) -> Layout:
    groups: dict[str, set[str]] = {}
    for path, folder in folders.items():
        groups.setdefault(folder, set()).add(path)
    links = graph.number_of_edges()
    inside = sum(folders[one] == folders[other] for one, other in graph.edges)
    return Layout(
        len(groups),
        max((sum(not _stays(path) for path in one) for one in groups.values()), default=0),
        round(inside / links, 2) if links else 1.0,
        round(nx.community.modularity(graph, groups.values()), 2) + 0.0 if links else 0.0,
    )
