"""The layers of the target architecture."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from liftls.model.errors import counted
from liftls.model.plan import Layering
from liftls.model.session import Finding
from liftls.survey.plan.ground import Ground
from liftls.survey.plan.measures import GRAPH, Graph
from liftls.survey.plan.values import Case, Part, Question, Some, Text, Value, general, quoted


class Layers(Value):
    # From the top down.
    layers: Annotated[dict[Text, Some[Part]], Field(min_length=2)]
    forbid: list[tuple[str, str]] = []
    allow: list[tuple[Part, Part]] = []
    type_checking: bool = False

    @field_validator("layers", mode="before")
    @classmethod
    def _named(cls, data: Any) -> Any:
        """`a > b, c` and `["a", ["b", "c"]]` are layers that take the names of their members."""
        if isinstance(data, str):
            data = [[one.strip() for one in layer.split(",")] for layer in data.split(">")]
        if not isinstance(data, list):
            return data
        named = {", ".join(map(str, one)) if isinstance(one, list) else str(one): one for one in data}
        if len(named) < len(data):
            raise ValueError("a layer is there twice")
        return named

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        counts = Counter(one for parts in self.layers.values() for one in set(parts))
        if twice := [one for one, count in counts.items() if count > 1]:
            raise ValueError(f"{quoted(twice)} cannot be in two layers")
        if unknown := [one for pair in self.forbid for one in pair if one not in self.layers]:
            raise ValueError(f"`forbid` names `{unknown[0]}`, which is no layer")
        return self

    @property
    def layering(self) -> Layering:
        layers = tuple((name, tuple(parts)) for name, parts in self.layers.items())
        return Layering(layers, tuple(self.forbid), tuple(self.allow), self.type_checking)

    @classmethod
    def suggestions(cls, case: Case) -> Iterator[object]:
        """The layers that the imports form today. Parts that import each other share one."""
        import networkx as nx

        ground = case.ground
        graph: nx.DiGraph[str] = nx.DiGraph()
        parts = _parts(ground)
        graph.add_nodes_from(parts.values())
        for path, module in ground.inventory.sources.items():
            targets = (one.target for one in module.imports if one.kind != "typing")
            graph.add_edges_from((parts[path], parts[one]) for one in targets if one in parts)
        groups = nx.condensation(graph)
        upward = [
            sorted(part for one in level for part in groups.nodes[one]["members"])
            for level in nx.topological_generations(groups.reverse())
        ]
        if len(upward) > 1:
            yield {"layers": {f"layer{len(upward) - n}": one for n, one in enumerate(reversed(upward))}}

    def failures(self, case: Case) -> Iterator[Finding]:
        ground, layering, graph = case.ground, self.layering, case.given(Graph)
        for name, parts in self.layers.items():
            for part in (one for one in parts if not ground.modules_in(one)):
                yield general(f"the layer `{name}` names `{part}`, where the folder has no module")
        for path, module in ground.inventory.sources.items():
            for one in module.imports:
                counts = one.target and (self.type_checking or one.kind != "typing")
                if counts and (
                    why := layering.breach(ground.shown(path), other := ground.shown(one.target or ""))
                ):
                    pair = {ground.shown(path), other}
                    in_cycle = graph and any(pair <= set(group) for group in graph.accept)
                    advice = f"; `{GRAPH.identifier}` accepts their cycle, so give them one layer" * bool(
                        in_cycle
                    )
                    yield ground.on_line(path, one.line, f"it imports `{other}`, but {why}{advice}")

    def summary(self, case: Case) -> str:
        ground, layering = case.ground, self.layering
        free = sum(not layering.layer_of(ground.shown(one)) for one in ground.inventory.sources)
        rest = f"; {counted(free, 'module')} in no layer" * bool(free)
        return " > ".join(f"`{one}`" for one in self.layers) + rest


def _parts(ground: Ground) -> dict[str, str]:
    """For each module, the file or folder that holds it at the first level of its package with several."""
    by_top: dict[str, list[str]] = {}
    for path, module in ground.inventory.sources.items():
        by_top.setdefault(module.name.partition(".")[0], []).append(path)
    found: dict[str, str] = {}
    for paths in by_top.values():
        common = Path(os.path.commonpath(paths))
        found |= {
            one: ground.shown(common.joinpath(*Path(one).relative_to(common).parts[:1])) for one in paths
        }
    return found


QUESTION = Question(
    "R1_target_architecture",
    "Architecture",
    "Which layers should the code have, from the top down? A layer may import only those below it.",
    (GRAPH.identifier,),
    Layers,
    {
        "layers": {
            "web": ["shop/views"],
            "domain": ["shop/orders.py", "shop/pricing.py"],
            "storage": ["shop/db"],
        }
    },
)
