"""Knowledge about libraries, read from the TOML files in `models/`.

A name is dotted, with `()` for the result of a call. `*.name` stands for that method on anything.
"""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import TypeVar

from liftls.model.security import Driver, Model, Models, Tables

T = TypeVar("T")


class Resource(Model):
    noun: str
    variable: str
    calls: tuple[str, ...]
    # True where leaving `with handle:` does not close it.
    needs_closing: bool = False


class Effect(Model):
    kind: str
    description: str
    calls: tuple[str, ...]


class Remedy(Model):
    cwes: tuple[int, ...]
    text: str


class Library(Model):
    resource: tuple[Resource, ...]
    effect: tuple[Effect, ...]
    remedy: tuple[Remedy, ...]
    # Named sets of words; each is explained where it is defined.
    words: dict[str, frozenset[str]]


@cache
def _read(*folder: str) -> tuple[dict[str, list[object]], dict[str, object]]:
    """The entries of a folder's files by their kind, and the sets of words."""
    merged: dict[str, list[object]] = {}
    named: dict[str, object] = {}
    for file in sorted(files(__package__).joinpath(*folder).iterdir(), key=lambda file: file.name):
        kinds = tomllib.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}
        named |= kinds.pop("words", {})
        for kind, entries in kinds.items():
            merged.setdefault(kind, []).extend(entries)
    return merged, named


@cache
def library() -> Library:
    entries, named = _read("models")
    return Library.model_validate({**entries, "words": named | _read("models", "security")[1]})


def words(name: str) -> frozenset[str]:
    return library().words[name]


@lru_cache(maxsize=16)
def tables(own: Models | None = None) -> Tables:
    """The security models, with the user's own ahead of ours."""
    return Tables(own + tables().models if own else Models.model_validate(_read("models", "security")[0]))


@cache
def resources() -> Mapping[str, Resource]:
    return {call: resource for resource in library().resource for call in resource.calls}


@cache
def effects() -> Mapping[str, Effect]:
    return {call: effect for effect in library().effect for call in effect.calls}


def covering(name: str, table: Mapping[str, T]) -> T | None:
    """The entry for a dotted name, or else for the nearest name that it is reached through."""
    while name and name not in table:
        name = name.removesuffix("()") if name.endswith("()") else name.rpartition(".")[0]
    return table.get(name)


def driver_of(name: str) -> Driver | None:
    """The database driver that a dotted name belongs to."""
    path = name.replace("()", "") + "."
    return next((d for d in tables().models.driver if any(path.startswith(f"{m}.") for m in d.modules)), None)
