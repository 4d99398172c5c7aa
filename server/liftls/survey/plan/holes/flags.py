"""M1: the feature flags that the plan declares, compared with those that the code reads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import Field, StrictBool, field_validator

from liftls.data.session import Finding
from liftls.errors import counted, suggest
from liftls.semantic.context import FunctionContext
from liftls.survey.plan.conventions import words
from liftls.survey.plan.fields import Many, Text
from liftls.survey.plan.holes import phases
from liftls.survey.plan.values import HoleContext, HoleValue, PlanQuestion, StrictModel, general, quoted
from liftls.syntax import nodes
from liftls.syntax.facts import Place

Percentage = Annotated[float, Field(ge=0, le=100)]


class Flag(StrictModel):
    default: StrictBool | int | float | str
    # The shares of users who get it, one step after another.
    rollout: Many[Percentage] = []
    phase: Text | None = None

    @field_validator("rollout")
    @classmethod
    def _rising(cls, steps: list[float]) -> list[float]:
        if steps != sorted(steps):
            raise ValueError("its steps must rise")
        return steps


class FlagRead(NamedTuple):
    name: str
    place: Place


class Flags(HoleValue):
    flags: dict[Text, Flag]
    # Extra functions that read a flag by name, and extra prefixes of environment variables.
    readers: Many[Text] = []
    prefixes: Many[Text] = []

    @field_validator("flags", mode="before")
    @classmethod
    def _with_defaults(cls, data: Any) -> Any:
        """A flag may be given as its default alone."""
        if not isinstance(data, dict):
            return data
        return {name: flag if isinstance(flag, dict) else {"default": flag} for name, flag in data.items()}

    @classmethod
    def findings(cls, case: HoleContext) -> Iterator[Finding]:
        return cls(flags={}).failures(case)

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterator[object]:
        yield {"flags": {read.name: {"default": False} for read in cls(flags={})._reads(case)}}

    def failures(self, case: HoleContext) -> Iterator[Finding]:
        reads = list(self._reads(case))
        for name, place in reads:
            if name not in self.flags:
                yield case.codebase.at(
                    place, f"it reads the flag `{name}`, which is not declared{suggest(name, self.flags)}"
                )
        for name in (name for name in self.flags if all(read.name != name for read in reads)):
            yield general(
                f"no code reads the flag `{name}`; if a function of yours does, list that under `readers`"
            )
        yield from phases.unknown_phases(case, [flag.phase for flag in self.flags.values()])

    def summary(self, case: HoleContext) -> str:
        return f"{counted(len(self.flags), 'flag')}: {quoted(self.flags)}" if self.flags else "no flags"

    def _reads(self, case: HoleContext) -> Iterator[FlagRead]:
        readers = words("flag-readers") | {reader.rpartition(".")[2] for reader in self.readers}
        prefixes = (*words("flag-prefixes"), *self.prefixes)
        holders = "|".join(words("flag-holders"))
        signs = [rf"\b(?:{holders})\b(?:\[|\.get\()", *map(re.escape, [*readers, *prefixes, *self.flags])]
        for ctx, node in case.codebase.matching("|".join(signs)):
            if name := self._read(ctx, node, readers, prefixes):
                yield FlagRead(name, ctx.place(node))

    def _read(
        self, ctx: FunctionContext, node: nodes.Node, readers: frozenset[str], prefixes: tuple[str, ...]
    ) -> str | None:
        holder: nodes.Expr | None = None
        match node:
            case nodes.Call() if node.name in readers:
                texts = (
                    _text(ctx, arg.value)
                    for arg in node.args[:2]
                    if arg.keyword in (None, "name", "key", "flag", "flag_key")
                )
                return next(filter(None, texts), None)
            case nodes.Call(args=(first, *_)) if node.name in ("get", "getenv"):
                holder, name = (
                    node.func.value if isinstance(node.func, nodes.Attribute) else node.func,
                    _text(ctx, first.value),
                )
            case nodes.Subscript() if not _is_assigned(ctx, node):
                holder, name = node.value, _text(ctx, node.index)
            case nodes.Attribute() | nodes.Name() if _is_other_code(ctx, node):
                return None
            case nodes.Attribute() if not _is_assigned(ctx, node):
                name = node.name
            case nodes.Name() if node in ctx.scope.uses.get(node.id, ()):
                name = node.id
            case _:
                return None
        if not name or name in self.flags:
            return name
        is_held = (nodes.dotted(holder) or "").rpartition(".")[2] in words("flag-holders")
        return name if is_held or (holder and name.startswith(prefixes)) else None


def _text(ctx: FunctionContext, node: nodes.Expr) -> str | None:
    value = node.value if isinstance(node, nodes.Str) else ctx.constant(node)
    return value if isinstance(value, str) else None


def _is_other_code(ctx: FunctionContext, node: nodes.Attribute | nodes.Name) -> bool:
    """Whether a name is a called function or a local variable, and so is not a flag."""
    parent, scope = ctx.scope.parents.get(node), ctx.scope
    if isinstance(parent, nodes.Call) and parent.func is node:
        return True
    is_local = isinstance(node, nodes.Name) and node.id in scope.bindings and node.id not in scope.outer_names
    return is_local and scope.node is not None


def _is_assigned(ctx: FunctionContext, node: nodes.Expr) -> bool:
    parent = ctx.scope.parents.get(node)
    return isinstance(parent, nodes.Assign) and node in parent.targets


QUESTION = PlanQuestion(
    "M1_feature_flags",
    "FeatureFlags",
    "Which flags switch between the old code and the new, and how does each roll out?",
    (phases.MIGRATION.identifier,),
    Flags,
    {"flags": {"new_pricing": {"default": False, "rollout": [5, 50, 100]}}, "readers": ["switched_on"]},
)
