"""The types of the fields in a plan's values, and how a path or a subject may be typed."""

from __future__ import annotations

import os
import posixpath
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from liftls.survey.plan.codebase import Codebase

T = TypeVar("T")


def _part(text: str, info: ValidationInfo) -> str:
    """Normalise a path to start at the root. It may be typed from the folder, or as a module's name."""
    codebase = info.context
    if isinstance(codebase, Codebase) and "\0" not in text and text.strip():
        text = _located(codebase, text.strip().replace("\\", "/"))
    part = posixpath.normpath(text)
    if not text or "\0" in text or "\\" in text or os.path.isabs(part) or part.split("/")[0] == "..":
        raise ValueError(f"`{text}` is no path within the project")
    return part


def _located(codebase: Codebase, text: str) -> str:
    is_path = "/" in text or text.endswith(".py") or text == "."
    by_name = {module.name: path for path, module in codebase.inventory.modules.items()}
    if not is_path and text in by_name:
        return codebase.shown(by_name[text].removesuffix(f"{os.sep}__init__.py"))
    steps = Path(text).parts if is_path else text.split(".")
    bases = [codebase.root, codebase.folder, codebase.folder.parent, codebase.root / "src"]
    paths = [base.joinpath(*steps) for base in bases]
    found = [
        spelling for path in paths for spelling in (path, Path(f"{path}.py")) if os.path.exists(spelling)
    ]
    # What does not exist yet goes where the first step of its path does, or else in the folder.
    planned = [
        path for base, path in zip(bases, paths, strict=True) if os.path.isdir(base.joinpath(*steps[:1]))
    ]
    within = (
        candidate
        for candidate in (*found, *planned)
        if Path(os.path.normpath(candidate)).is_relative_to(codebase.root)
    )
    return codebase.shown(next(within, paths[1]))


def _target(text: str, info: ValidationInfo) -> str:
    """Normalise `FILE::NAME`, or a module alone."""
    module, colons, name = text.partition("::")
    if colons and not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f"`{name}` is not a qualified name")
    path = _part(module, info)
    if not path.endswith(".py"):
        is_package = isinstance(info.context, Codebase) and os.path.isdir(info.context.root / path)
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
