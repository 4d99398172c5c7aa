"""What libraries do with functions and containers, read from `calls/callables.toml`, which explains it."""

from __future__ import annotations

import tomllib
from functools import cache, cached_property
from importlib.resources import files
from typing import Literal

from liftls.models.library import effects, resources, tables
from liftls.models.schema import Call, Model, Names, Table


class Passed(Model):
    at: int | None = None
    keyword: str | None = None
    receiver: bool = False
    item: bool = False
    star: Literal["", "*", "**"] = ""


class Callback(Call):
    at: int | None = None
    keyword: str | None = None
    passes: tuple[Passed, ...] = ()
    rest: Literal["", "values", "items"] = ""
    keywords: bool = False
    runs: Literal["now", "awaited", "later"] = "now"


class Callables(Model):
    callback: tuple[Callback, ...]
    results: dict[str, Names]
    protocols: dict[str, tuple[str, ...]]
    names: dict[str, Names]

    @cached_property
    def callbacks(self) -> Table[Callback]:
        return Table(self.callback)

    @cached_property
    def result_kinds(self) -> dict[str, str]:
        return {name: kind for kind, names in self.results.items() for name in names}


@cache
def callables() -> Callables:
    text = files(__package__).joinpath("calls", "callables.toml").read_text(encoding="utf-8")
    return Callables.model_validate(tomllib.loads(text))


@cache
def modelled_methods() -> dict[str, set[str]]:
    """For the name of a method, its full names in the models, such as `pathlib.Path().open`."""
    found: dict[str, set[str]] = {}
    for name in (*tables().names, *resources(), *effects(), *callables().callbacks.by_name):
        holder, _, method = name.rpartition(".")
        if holder.endswith("()"):
            found.setdefault(method, set()).add(name)
    return found
