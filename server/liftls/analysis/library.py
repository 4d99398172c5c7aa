"""Knowledge about libraries, read from the TOML files in `models/`.

A name is dotted, with `()` for the result of a call. `*.name` stands for that method on anything.
"""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from liftls.model.changes import Placeholder

T = TypeVar("T")


class _Model(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=lambda name: name.replace("_", "-")
    )


class Sink(_Model):
    code: str
    calls: tuple[str, ...]
    keywords: tuple[str, ...] = ()
    # How the call runs its argument: always, with `shell=True`, or only as an argument list.
    form: Literal["text", "shell-option", "argv", "varargs"] = "text"
    # Whether the name is so common that only a known driver or SQL-like text makes it a sink.
    ambiguous: bool = False
    # The keyword under which the call takes bound values, if a fill can add them.
    binds: str | None = None


class Source(_Model):
    names: tuple[str, ...]
    remote: bool = True


class Sanitiser(_Model):
    calls: tuple[str, ...]
    # Empty: the result is harmless in every sink.
    codes: tuple[str, ...] = ()


class Driver(_Model):
    modules: tuple[str, ...]
    placeholder: Placeholder | None = None


class Resource(_Model):
    noun: str
    variable: str
    calls: tuple[str, ...]
    # True where leaving `with handle:` does not close it.
    needs_closing: bool = False


class Effect(_Model):
    kind: str
    description: str
    calls: tuple[str, ...]


class Remedy(_Model):
    cwes: tuple[int, ...]
    text: str


class Library(_Model):
    sink: tuple[Sink, ...]
    source: tuple[Source, ...]
    sanitiser: tuple[Sanitiser, ...]
    driver: tuple[Driver, ...]
    resource: tuple[Resource, ...]
    effect: tuple[Effect, ...]
    remedy: tuple[Remedy, ...]
    # Named sets of words; each is explained where it is defined.
    words: dict[str, frozenset[str]]


@cache
def library() -> Library:
    merged: dict[str, list[object]] = {}
    named: dict[str, object] = {}
    for file in sorted((files(__package__) / "models").iterdir(), key=lambda file: file.name):
        tables = tomllib.loads(file.read_text(encoding="utf-8"))
        named |= tables.pop("words", {})
        for kind, entries in tables.items():
            merged.setdefault(kind, []).extend(entries)
    return Library.model_validate({**merged, "words": named})


def words(name: str) -> frozenset[str]:
    return library().words[name]


@cache
def sinks() -> Mapping[str, Sink]:
    return {call: sink for sink in library().sink for call in sink.calls}


@cache
def sources() -> Mapping[str, Source]:
    return {name: source for source in library().source for name in source.names}


@cache
def sanitisers() -> Mapping[str, Sanitiser]:
    return {call: sanitiser for sanitiser in library().sanitiser for call in sanitiser.calls}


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
    return next((d for d in library().driver if any(path.startswith(f"{m}.") for m in d.modules)), None)
