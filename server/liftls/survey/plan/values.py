"""The base classes of a plan's holes: their questions, and values that validate themselves."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    model_validator,
)

from liftls.data.session import Finding, Ran, Recording
from liftls.survey.plan.codebase import Codebase

V = TypeVar("V", bound="HoleValue")

DEFAULT_SECONDS = 600


class Permit(NamedTuple):
    """The user's explicit request to run the project's code. `on_start` is told of each command."""

    python: str | None = None
    is_cancelled: Callable[[], bool] = lambda: False
    on_start: Callable[[str], None] = lambda what: None


@dataclass(frozen=True)
class HoleContext:
    """What a hole is checked against: the code, the values that it depends on, and its recorded calls."""

    codebase: Codebase
    inherited: Mapping[str, HoleValue] = field(default_factory=dict)
    # A run may drop calls from it.
    recordings: dict[str, Recording] = field(default_factory=dict)

    def given(self, kind: type[V]) -> V | None:
        return next((value for value in self.inherited.values() if isinstance(value, kind)), None)


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", populate_by_name=True, allow_inf_nan=False)


class HoleValue(StrictModel):
    """The type of a hole. Its first field may be given alone, in the place of the whole object."""

    # Whether it is valid only after `run`.
    runs: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _whole(cls, data: Any) -> Any:
        first = next(iter(cls.model_fields))
        is_whole = isinstance(data, dict) and (data.keys() <= cls.model_fields.keys() or first in data)
        return data if is_whole else {first: data}

    @classmethod
    def findings(cls, case: HoleContext) -> Iterable[Finding]:
        """The survey's findings that call for an answer. With none, the hole is only on the checklist."""
        return ()

    @classmethod
    def suggestions(cls, case: HoleContext) -> Iterable[object]:
        return ()

    def admitted(self, case: HoleContext, earlier: Self | None) -> Self:
        """The value to store. Raises `Unfit` for a mistake that no change to the code would fix."""
        return self

    def failures(self, case: HoleContext) -> Iterable[Finding]:
        """Why the value does not hold for the code. This runs none of the project's code."""
        raise NotImplementedError

    def summary(self, case: HoleContext) -> str:
        raise NotImplementedError

    def recorded(self, case: HoleContext) -> dict[str, Recording]:
        """The traced calls that it needs: those that it has, and any that it lacked."""
        return {}

    def run(self, case: HoleContext, permit: Permit) -> Ran:
        raise NotImplementedError


class PlanQuestion(NamedTuple):
    identifier: str
    type_hint: str
    text: str
    depends_on: Sequence[str]
    value: type[HoleValue]
    example: object

    @property
    def sample(self) -> str:
        return json.dumps(self.example)


def general(message: str) -> Finding:
    """A finding about the plan itself, and no place in the code."""
    return Finding(location=None, message=message)


def quoted(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(f"`{name}`" for name in listed[:most]) + more
