"""What the holes of a project have in common: their questions, and values that can check themselves."""

from __future__ import annotations

import json
import os
import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from liftls.model.session import Finding, Ran, Recording
from liftls.survey.plan.ground import Ground

V = TypeVar("V", bound="Value")
T = TypeVar("T")

DEFAULT_SECONDS = 600


class Permit(NamedTuple):
    """The user's explicit request to run the project's code. `on_start` is told of each command."""

    python: str | None = None
    is_cancelled: Callable[[], bool] = lambda: False
    on_start: Callable[[str], None] = lambda what: None


@dataclass(frozen=True)
class Case:
    """What a hole is judged by: the code, the values of the holes that it depends on, and its own calls."""

    ground: Ground
    inherited: Mapping[str, Value] = field(default_factory=dict)
    # A run may drop calls from it.
    recordings: dict[str, Recording] = field(default_factory=dict)

    def given(self, kind: type[V]) -> V | None:
        return next((one for one in self.inherited.values() if isinstance(one, kind)), None)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", populate_by_name=True, allow_inf_nan=False)


class Value(Strict):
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
    def findings(cls, case: Case) -> Iterable[Finding]:
        """What the survey has that calls for an answer. With none, the hole is one of the checklist."""
        return ()

    @classmethod
    def suggestions(cls, case: Case) -> Iterable[object]:
        return ()

    def admitted(self, case: Case, earlier: Self | None) -> Self:
        """The value to store. Raises `Unfit` for a mistake that no change to the code would mend."""
        return self

    def failures(self, case: Case) -> Iterable[Finding]:
        """The validator. It runs none of the project's code."""
        raise NotImplementedError

    def summary(self, case: Case) -> str:
        raise NotImplementedError

    def recorded(self, case: Case) -> dict[str, Recording]:
        """The traced calls that it needs: those that it has, and any that it lacked."""
        return {}

    def run(self, case: Case, permit: Permit) -> Ran:
        raise NotImplementedError


class Question(NamedTuple):
    identifier: str
    type_hint: str
    text: str
    depends_on: Sequence[str]
    value: type[Value]
    example: object

    @property
    def sample(self) -> str:
        return json.dumps(self.example)


def _part(text: str, info: ValidationInfo) -> str:
    """A file or a folder from the root. As typed, it may be from the folder, or be a module's name."""
    ground = info.context
    if isinstance(ground, Ground) and "\0" not in text and text.strip():
        text = _located(ground, text.strip().replace("\\", "/"))
    part = posixpath.normpath(text)
    if not text or "\0" in text or "\\" in text or os.path.isabs(part) or part.split("/")[0] == "..":
        raise ValueError(f"`{text}` is no path within the project")
    return part


def _located(ground: Ground, text: str) -> str:
    is_path = "/" in text or text.endswith(".py") or text == "."
    by_name = {one.name: path for path, one in ground.inventory.modules.items()}
    if not is_path and text in by_name:
        return ground.shown(by_name[text].removesuffix(f"{os.sep}__init__.py"))
    steps = Path(text).parts if is_path else text.split(".")
    bases = [ground.root, ground.folder, ground.folder.parent, ground.root / "src"]
    paths = [base.joinpath(*steps) for base in bases]
    found = [one for path in paths for one in (path, Path(f"{path}.py")) if os.path.exists(one)]
    # What does not exist yet goes where the first step of its path does, or else in the folder.
    planned = [
        path for base, path in zip(bases, paths, strict=True) if os.path.isdir(base.joinpath(*steps[:1]))
    ]
    within = (one for one in (*found, *planned) if Path(os.path.normpath(one)).is_relative_to(ground.root))
    return ground.shown(next(within, paths[1]))


def _target(text: str, info: ValidationInfo) -> str:
    """A subject, or a module alone."""
    module, colons, name = text.partition("::")
    if colons and not all(one.isidentifier() for one in name.split(".")):
        raise ValueError(f"`{name}` is not a qualified name")
    path = _part(module, info)
    if not path.endswith(".py"):
        is_package = isinstance(info.context, Ground) and os.path.isdir(info.context.root / path)
        path = posixpath.normpath(f"{path}/__init__.py") if is_package else f"{path}.py"
    return path + colons + name


def _subject(text: str, info: ValidationInfo) -> str:
    if "::" not in text:
        raise ValueError(f"`{text}` is not a subject; write it as FILE::NAME")
    return _target(text, info)


def _listed(data: Any) -> Any:
    return data if isinstance(data, list) else [data]


Part = Annotated[str, AfterValidator(_part)]
Subject = Annotated[str, AfterValidator(_subject)]
Target = Annotated[str, AfterValidator(_target)]
Text = Annotated[str, Field(pattern=r"\S")]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
# One item may stand for a list of one.
Many = Annotated[list[T], BeforeValidator(_listed)]
Some = Annotated[list[T], Field(min_length=1), BeforeValidator(_listed)]


def general(message: str) -> Finding:
    """A finding about the plan itself, and no place in the code."""
    return Finding(location=None, message=message)


def quoted(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(f"`{one}`" for one in listed[:most]) + more
