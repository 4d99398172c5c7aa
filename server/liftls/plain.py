"""Immutable data classes that are quick to define, to build and to copy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")

_LAYOUTS: dict[type, tuple[Callable[[Any], tuple[Any, ...]], dict[str, int]]] = {}


# Only the type checker enforces that they are frozen: doing so at run time triples the cost of each.
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def by_value(cls: type[T]) -> type[T]:
    return dataclass(slots=True, unsafe_hash=True)(cls)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def by_identity(cls: type[T]) -> type[T]:
    return dataclass(slots=True, eq=False)(cls)


def replace(old: T, /, **changes: Any) -> T:
    """A faster `dataclasses.replace`, for classes with several fields."""
    cls = type(old)
    if cls not in _LAYOUTS:
        names = [member.name for member in fields(old) if member.init]  # type: ignore[arg-type]
        _LAYOUTS[cls] = attrgetter(*names), {name: at for at, name in enumerate(names)}
    read, places = _LAYOUTS[cls]
    values = [*read(old)]
    for name in changes:
        values[places[name]] = changes[name]
    return cls(*values)
