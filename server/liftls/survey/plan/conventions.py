"""How projects name their flags and metrics, and which calls are pure, read from `conventions.toml`."""

from __future__ import annotations

import tomllib
from functools import cache
from importlib.resources import files


@cache
def words(name: str) -> frozenset[str]:
    return frozenset(
        tomllib.loads(files(__package__).joinpath("conventions.toml").read_text("utf-8"))[name].split()
    )
