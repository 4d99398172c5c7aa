"""R1: the layers of the target architecture."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from liftls.data.plan import Layering
from liftls.data.session import Finding
from liftls.errors import counted
from liftls.survey.plan.codebase import Codebase
from liftls.survey.plan.fields import Part, Some, Text
from liftls.survey.plan.holes.measures import GRAPH, Graph
from liftls.survey.plan.values import HoleContext, HoleValue, PlanQuestion, StrictModel, general, quoted


class Layer(StrictModel):
    name: Text
    modules: Some[Part]


class Layers(HoleValue):
    # From the top down. It is stored as a list, since tools reorder the keys of an object.
    layers: Annotated[list[Layer], Field(min_length=2)]
    forbid: list[tuple[str, str]] = []
    allow: list[tuple[Part, Part]] = []
    type_checking: bool = False

    @field_validator("layers", mode="before")
    @classmethod
    def _spelled_out(cls, data: Any) -> Any:
        """Expand `a > b, c` and `["a", ["b", "c"]]`, whose layers are named after their members."""
        if isinstance(data, str):
            data = [[part.strip() for part in layer.split(",")] for layer in data.split(">")]
        if isinstance(data, dict):
            return [{"name": name, "modules": parts} for name, parts in data.items()]
        return list(map(_named, data)) if isinstance(data, list) else data

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if len(names := {layer.name for layer in self.layers}) < len(self.layers):
            raise ValueError("a layer is there twice")
        counts = Counter(part for layer in self.layers for part in set(layer.modules))
        if twice := [part for part, count in counts.items() if count > 1]:
            raise ValueError(f"{quoted(twice)} cannot be in two layers")
        if unknown := [name for pair in self.forbid for name in pair if name not in names]:
            raise ValueError(f"`forbid` names `{unknown[0]}`, which is no layer")
        return self

    @property
    def layering(self) -> Layering:
        layers = tuple((layer.name, tuple(layer.modules)) for layer in self.layers)
        return Layering(layers, tuple(self.forbid), tuple(self.allow), self.type_checking)

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        """The layers that the imports form today. Parts that import each other share one."""
        from liftls.survey.metrics.import_graph import components

        parts = _parts(case.codebase)
        imports: dict[str, set[str]] = {part: set() for part in parts.values()}
        for path, module in case.codebase.inventory.sources.items():
            targets = (taken.target for taken in module.imports if taken.kind != "typing")
            imports[parts[path]].update(parts[target] for target in targets if target in parts)
        heights: dict[str, int] = {}
        for members in components(imports):
            below = (heights.get(imported, -1) for part in members for imported in imports[part])
            heights |= dict.fromkeys(members, max(below, default=-1) + 1)
        upward = [
            sorted(part for part in heights if heights[part] == height)
            for height in sorted(set(heights.values()))
        ]
        if len(upward) > 1:
            yield {"layers": {f"layer{len(upward) - n}": parts for n, parts in enumerate(reversed(upward))}}

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        codebase, layering, graph = case.codebase, self.layering, case.given(Graph)
        for name, parts in layering.layers:
            for part in (part for part in parts if not codebase.modules_in(part)):
                yield general(f"the layer `{name}` names `{part}`, where the folder has no module")
        for path, module in codebase.inventory.sources.items():
            for statement in module.imports:
                counts = statement.target and (self.type_checking or statement.kind != "typing")
                if counts and (
                    why := layering.breach(
                        codebase.shown(path), other := codebase.shown(statement.target or "")
                    )
                ):
                    pair = {codebase.shown(path), other}
                    in_cycle = graph and any(pair <= set(group) for group in graph.accept)
                    advice = (
                        f"; `{GRAPH.identifier}` accepts their cycle, so give them one layer"
                        if in_cycle
                        else ""
                    )
                    yield codebase.on_line(path, statement.line, f"it imports `{other}`, but {why}{advice}")

    def summary(self, case: HoleContext) -> str:
        codebase, layering = case.codebase, self.layering
        free = sum(not layering.layer_of(codebase.shown(path)) for path in codebase.inventory.sources)
        rest = f"; {counted(free, 'module')} in no layer" if free else ""
        return " > ".join(f"`{layer.name}`" for layer in self.layers) + rest


def _named(layer: object) -> object:
    name = ", ".join(map(str, layer)) if isinstance(layer, list) else str(layer)
    return layer if isinstance(layer, dict) else {"name": name, "modules": layer}


def _parts(codebase: Codebase) -> dict[str, str]:
    """For each module, the file or folder that holds it, just below where its package first branches."""
    by_top: dict[str, list[str]] = {}
    for path, module in codebase.inventory.sources.items():
        by_top.setdefault(module.name.partition(".")[0], []).append(path)
    found: dict[str, str] = {}
    for paths in by_top.values():
        common = Path(os.path.commonpath(paths))
        found |= {
            path: codebase.shown(common.joinpath(*Path(path).relative_to(common).parts[:1])) for path in paths
        }
    return found


QUESTION = PlanQuestion(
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
