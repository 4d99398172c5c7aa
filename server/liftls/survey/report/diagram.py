"""The import graph in Mermaid, made coarser until it can be read."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import networkx as nx

from liftls.errors import counted
from liftls.survey.metrics.import_graph import components, import_graph
from liftls.survey.model import Survey

_MOST_NODES = 25
_MOST_EDGES = 45
# The shares of all modules at which a folder is opened if there is room, and even if there is none.
_LARGE = 0.25
_DOMINANT = 0.7
_UNSAFE = re.compile(r"[^A-Za-z0-9_./ -]")


class Diagram(NamedTuple):
    text: str
    # What was left out to keep it legible.
    notes: list[str]


def diagram(survey: Survey) -> Diagram | None:
    """A survey's diagram, or None if no module imports another."""
    modules, notes = import_graph(survey.inventory), list[str]()
    modules.remove_nodes_from(list(nx.isolates(modules)))
    if not modules:
        return None
    boxes = _boxes(survey, modules)
    graph: nx.DiGraph[str] = nx.DiGraph()
    circular = {
        path: n for n, cycle in enumerate(survey.cycles) if cycle.kind == "top" for path in cycle.paths
    }
    for importer, imported, data in modules.edges(data=True):
        if (edge := (boxes[importer], boxes[imported]))[0] != edge[1]:
            old = graph.get_edge_data(*edge) or {"count": 0, "loads": False, "loops": False}
            loads = "top" in data["kinds"]
            loops = loads and circular.get(importer, -1) == circular.get(imported)
            graph.add_edge(
                *edge, count=old["count"] + 1, loads=old["loads"] or loads, loops=old["loops"] or loops
            )
    if len(graph) > _MOST_NODES:
        looping = {end for edge in graph.edges if graph.edges[edge]["loops"] for end in edge}
        degrees = dict(graph.degree(weight="count"))
        ranked = sorted(graph, key=lambda node: (node not in looping, -degrees[node], node))
        notes.append(f"The {len(graph) - _MOST_NODES} least connected boxes are left out.")
        graph.remove_nodes_from(ranked[_MOST_NODES:])
    if graph.number_of_edges() > _MOST_EDGES:
        notes += _thin(graph)
    return Diagram(_mermaid(graph, Counter(boxes.values())), notes)


def _boxes(survey: Survey, graph: nx.DiGraph[str]) -> dict[str, str]:
    """The box of each module: itself, or a folder above it."""
    start = os.path.commonpath([os.path.dirname(path) for path in graph])
    steps = {path: os.path.relpath(path, start).split(os.sep) for path in graph}

    def cut(path: str, depth: int) -> str:
        return "/".join(steps[path][:depth]) + ("/" if len(steps[path]) > depth else "")

    if len(steps) <= _MOST_NODES:
        return {path: "/".join(parts) for path, parts in steps.items()}
    depths = dict.fromkeys(steps, 1)
    while True:
        boxes = {path: cut(path, depth) for path, depth in depths.items()}
        sizes = Counter(boxes.values())
        folder, size = sizes.most_common(1)[0]
        inside = {path: depths[path] + 1 for path, box in boxes.items() if box == folder}
        count = len(sizes) - 1 + len({cut(path, depth) for path, depth in inside.items()})
        # Only a folder that would hide much of the picture is opened.
        is_most = size > len(boxes) * _DOMINANT
        if not folder.endswith("/") or size < len(boxes) * _LARGE or (count > _MOST_NODES and not is_most):
            return boxes
        depths |= inside


def _thin(graph: nx.DiGraph[str]) -> list[str]:
    """Drop the arrows that a longer path implies, and then the weakest."""
    count = graph.number_of_edges()
    loading: nx.DiGraph[str] = nx.DiGraph(edge for edge in graph.edges if graph.edges[edge]["loads"])
    condensed = nx.condensation(loading, map(set, components(loading.adj)))
    needed, part = nx.transitive_reduction(condensed), condensed.graph["mapping"]

    def rank(edge: tuple[str, str]) -> tuple[bool, bool, int, tuple[str, str]]:
        data, ends = graph.edges[edge], [part.get(end) for end in edge]
        is_needed = data["loads"] and (ends[0] == ends[1] or needed.has_edge(*ends))
        return not data["loops"], not is_needed, -data["count"], edge

    ranked = sorted(graph.edges, key=rank)
    kept = [edge for edge in ranked[:_MOST_EDGES] if not rank(edge)[1]]
    for edge in ranked:  # No box should seem unused.
        if len(kept) < _MOST_EDGES and all(other[1] != edge[1] for other in kept):
            kept.append(edge)
    graph.remove_edges_from(set(ranked).difference(kept))
    return [f"It shows {len(kept)} of {count} arrows, leaving out the deferred and the implied first."]


def _mermaid(graph: nx.DiGraph[str], sizes: Mapping[str, int]) -> str:
    ids = {box: f"m{n}" for n, box in enumerate(sorted(graph))}
    lines = ["flowchart LR"]
    for box, name in ids.items():
        size = f" ({counted(sizes[box], 'module')})" if box.endswith("/") else ""
        lines.append(f'    {name}["{_label(box)}{size}"]')
    for importer, imported, data in sorted(graph.edges(data=True)):
        arrow = "==>|cycle|" if data["loops"] else "-->" if data["loads"] else "-.->"
        lines.append(f"    {ids[importer]} {arrow} {ids[imported]}")
    return "\n".join(lines)


def _label(text: str) -> str:
    """Escape a label. Mermaid reads it as Markdown, in which `__init__` would be bold."""
    text = _UNSAFE.sub(lambda found: f"#{ord(found[0])};", text)
    return re.sub(r"(?<![A-Za-z0-9])_+|_+(?![A-Za-z0-9])", lambda found: "#95;" * len(found[0]), text)
