"""Conventions of Python projects and their libraries, read from `knowledge.toml`."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from liftls.models import library


@cache
def _document() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("knowledge.toml").read_text(encoding="utf-8"))


@cache
def words(name: str) -> frozenset[str]:
    return frozenset(_document()["words"][name].split())


@cache
def concerns() -> Mapping[str, str]:
    """The concern of each call that has one, in the form that `library.covering` reads."""
    own = {call: kind for kind, calls in _document()["concerns"].items() for call in calls.split()}
    return own | {call: effect.kind for call, effect in library.effects().items()}
