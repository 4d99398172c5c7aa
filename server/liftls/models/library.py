"""Knowledge about libraries, read from the TOML files beside this module.

A name is dotted, with `()` for the result of a call. `*.name` stands for that method on anything.
"""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Literal, TypeVar

from pydantic import Field

from liftls.models.schema import Driver, Model, Models, Tables

T = TypeVar("T")


class Resource(Model):
    noun: str
    variable: str
    calls: tuple[str, ...] = ()
    # Calls that give a tuple, with what each item is. A view uses the handle beside it.
    unpacked: dict[str, tuple[Literal["handle", "view", "data"], ...]] = Field(default_factory=dict)
    # Classes whose `acquire` takes it.
    locks: tuple[str, ...] = ()
    # Keywords with which the call gives nothing to release.
    unless: tuple[str, ...] = ()
    participle: str = "closed"
    # The methods and the functions that release it.
    releases: tuple[str, ...] = ("close",)
    closers: tuple[str, ...] = ()
    # Its own methods whose result goes on using it.
    views: tuple[str, ...] = ()
    # Its streams. A process with none may be meant to run on by itself.
    pipes: tuple[str, ...] = ()
    # What a fill puts around its use. "with" is only for handles whose `__exit__` does nothing but release.
    block: Literal["with", "async with", "closing", "finally"] = "with"
    # Whether leaving `with handle:` leaves it open.
    survives_with: bool = False
    # Whether its calls give the handle only when they are awaited.
    must_await: bool = False
    # The statements that release it, and a module that they need.
    cleanup: tuple[str, ...] = ("{}.close()",)
    imports: str = ""
    # What else releasing it does, for a fill's caveat.
    caveat: str = ""
    # Whether releasing it waits for other work, and the methods after which none is left.
    waits: bool = False
    finishers: tuple[str, ...] = ()
    # Whether it may hold nothing until it is used.
    opens_late: bool = False
    # Whether a second release is an error.
    only_once: bool = False
    # Whether code may rely on it without naming it: on a temporary file's path, a port or a session's locks.
    is_ambient: bool = False

    @property
    def is_async(self) -> bool:
        return any(line.startswith("await ") for line in self.cleanup)

    def __hash__(self) -> int:
        return hash((self.noun, self.calls))


class EffectModel(Model):
    kind: str
    description: str
    calls: tuple[str, ...]


class Remedy(Model):
    cwes: tuple[int, ...]
    text: str


class LibraryModels(Model):
    resource: tuple[Resource, ...]
    effect: tuple[EffectModel, ...]
    remedy: tuple[Remedy, ...]


@cache
def _read(*folder: str) -> tuple[dict[str, list[object]], dict[str, list[str]]]:
    """The entries of a folder's files by their kind, and the sets of words."""
    merged: dict[str, list[object]] = {}
    named: dict[str, list[str]] = {}
    for file in sorted(files(__package__).joinpath(*folder).iterdir(), key=lambda file: file.name):
        kinds = tomllib.loads(file.read_text(encoding="utf-8")) if file.name.endswith(".toml") else {}
        named |= kinds.pop("words", {})
        for kind, entries in kinds.items():
            merged.setdefault(kind, []).extend(entries)
    return merged, named


@cache
def library() -> LibraryModels:
    return LibraryModels.model_validate(_read()[0])


def entries(folder: str) -> Mapping[str, list[object]]:
    """Those of a folder's files, by their kind."""
    return _read(folder)[0]


@cache
def words(name: str) -> frozenset[str]:
    """A named set of words. Each is explained where it is defined."""
    sets = (_read(*folder)[1] for folder in ((), ("crashes",), ("security",)))
    return frozenset(next(named for named in sets if name in named)[name])


def tables(own: Models | None = None) -> Tables:
    """The security models, with the user's own ahead of ours. With none, it is always the same object."""
    return _tables(own)


@lru_cache(maxsize=16)
def _tables(own: Models | None) -> Tables:
    return Tables(own + tables().models if own else Models.model_validate(_read("security")[0]))


@cache
def resources() -> Mapping[str, Resource]:
    return {
        call: resource for resource in library().resource for call in (*resource.calls, *resource.unpacked)
    }


@cache
def lock() -> Resource:
    return next(resource for resource in library().resource if resource.locks)


@cache
def effects() -> Mapping[str, EffectModel]:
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
