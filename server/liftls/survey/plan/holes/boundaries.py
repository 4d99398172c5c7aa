"""R2: each module's responsibility, and which of its names are private."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field

from liftls.data.plan import is_within
from liftls.data.session import Finding
from liftls.errors import counted
from liftls.survey.metrics.coupling import metrics_of
from liftls.survey.model import SurveyedModule
from liftls.survey.plan.codebase import Codebase
from liftls.survey.plan.fields import Many, Part, Text
from liftls.survey.plan.holes import layers
from liftls.survey.plan.values import HoleContext, HoleValue, PlanQuestion, StrictModel, general, quoted
from liftls.syntax.facts import Key

Share = Annotated[float, Field(ge=0, le=1)]

_SUMMARY = re.compile(
    r'''(?:\s*#[^\n]*\n)*\s*[rR]?(?:"""|\'\'\')\s*(\w.{0,200}?)(?:"""|\'\'\'|\n\s*\n|(?<=\.)\s)''', re.DOTALL
)


class Boundary(StrictModel):
    responsibility: Text
    # If it is given, every other name at the top of the module is private.
    public: Many[Text] | None = None
    private: Many[Text] = []
    # These override the bounds for all modules.
    cohesion: Share | None = None
    coupling: Share | None = None

    def hides(self, name: str) -> bool:
        if name in self.private or name in (self.public or ()) or "." in name or name.endswith("__"):
            return name in self.private
        return self.public is not None or name.startswith("_")


class Boundaries(HoleValue):
    modules: Annotated[dict[Part, Boundary], Field(min_length=1)]
    # A cohesion of 0 and a coupling of 1 set no bound.
    cohesion: Share = 0.7
    coupling: Share = 0.3

    def declares_public(self, path: str, name: str) -> bool:
        return any(
            is_within(path, part) and name in (boundary.public or ())
            for part, boundary in self.modules.items()
        )

    def declares_private(self, path: str, name: str) -> bool:
        return any(
            is_within(path, part) and name in boundary.private for part, boundary in self.modules.items()
        )

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        """The modules that meet the default bounds today, each with the first sentence of its docstring."""
        codebase, modules = case.codebase, {}
        for path, module in codebase.inventory.sources.items():
            names = [symbol.key.name for symbol in module.symbols if "." not in symbol.key.name]
            public = [name for name in names if not name.startswith("_")]
            metrics = codebase.survey.metrics.get(path)
            if (
                public
                and metrics
                and metrics.cohesion > 0.7
                and metrics.coupling < 0.3
                and _is_tight(codebase, module)
            ):
                said = _SUMMARY.match(module.text)
                responsibility = " ".join(said[1].split()) if said else f"Provides {', '.join(public[:3])}."
                modules[codebase.shown(path)] = {"responsibility": responsibility}
        if modules:
            yield {"modules": modules}

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        codebase, stated = case.codebase, case.given(layers.Layers)
        for part, boundary in self.modules.items():
            if not (modules := codebase.modules_in(part)):
                yield general(f"the folder has no module `{part}`")
                continue
            found = (
                {stated.layering.layer_of(codebase.shown(module.path)) for module in modules}
                if stated
                else set()
            )
            if len(spanned := sorted(filter(None, found))) > 1:
                yield codebase.on_line(modules[0].path, 1, f"`{part}` spans the layers {quoted(spanned)}")
            yield from _names(codebase, part, boundary, modules)
            yield from self._check_metrics(codebase, part, boundary, modules)

    def _check_metrics(
        self, codebase: Codebase, part: str, own: Boundary, modules: Sequence[SurveyedModule]
    ) -> Iterator[Finding]:
        cohesion, coupling = metrics_of(codebase.inventory, [module.path for module in modules])
        least = self.cohesion if own.cohesion is None else own.cohesion
        most = self.coupling if own.coupling is None else own.coupling
        if least and cohesion <= least:
            yield codebase.on_line(
                modules[0].path, 1, f"`{part}` has a cohesion of {cohesion:.2f}, not above {least:g}"
            )
        if most < 1 and coupling >= most:
            yield codebase.on_line(
                modules[0].path, 1, f"`{part}` has a coupling of {coupling:.2f}, not below {most:g}"
            )

    def summary(self, case: HoleContext) -> str:
        bounds = f"cohesion above {self.cohesion:g}, coupling below {self.coupling:g}"
        return f"{counted(len(self.modules), 'module')} ({quoted(self.modules, 3)}); {bounds}"


def _is_tight(codebase: Codebase, module: SurveyedModule) -> bool:
    """Whether no other module uses one of its private names."""
    inventory = codebase.inventory
    others = {path: other for path, other in inventory.sources.items() if other is not module}
    imported = {
        name
        for other in others.values()
        for statement in other.imports
        if statement.target == module.path
        for name in statement.names
    }
    return not any(
        symbol.key.name in imported
        or any(use.source.path in others for use in inventory.referrers.get(symbol.key, ()))
        for symbol in module.symbols
        if Boundary(responsibility="-").hides(symbol.key.name)
    )


def _names(
    codebase: Codebase, part: str, boundary: Boundary, modules: Sequence[SurveyedModule]
) -> Iterator[Finding]:
    keys: list[Key] = [symbol.key for module in modules for symbol in module.symbols]
    bound = {key.name for key in keys} | {
        name for module in modules for statement in module.imports for name in statement.names
    }
    for name in (*(boundary.public or ()), *boundary.private):
        if name not in bound:
            yield codebase.on_line(modules[0].path, 1, f"`{part}` has no `{name}`")
    for key in (key for key in keys if boundary.hides(key.name)):
        for place, _ in codebase.references(key):
            if not is_within(codebase.shown(place.key.path), part) and not codebase.is_test(place.key.path):
                yield codebase.at(place, f"it uses `{key.name}`, which is private to `{part}`")


QUESTION = PlanQuestion(
    "R2_module_boundaries",
    "ModuleBoundaries",
    "What is each module responsible for, and which of its names may others use?",
    (layers.QUESTION.identifier,),
    Boundaries,
    {
        "modules": {"shop/pricing.py": {"responsibility": "Works out prices.", "public": ["total"]}},
        "cohesion": 0.6,
    },
)
