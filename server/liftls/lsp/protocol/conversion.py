"""Convert between JSON and the protocol's types."""

from __future__ import annotations

from enum import Enum, EnumType
from typing import Any

from lsprotocol import types
from pygls.protocol import default_converter


def tolerant_converter() -> Any:
    """A value that an enumeration lacks is kept as it came, since LSP forbids failing on one."""
    converter = default_converter()  # type: ignore[no-untyped-call]
    for kind in types.ALL_TYPES_MAP.values():
        if isinstance(kind, EnumType):
            converter.register_structure_hook(kind, _member)
            converter.register_unstructure_hook(kind, _value)
    return converter


def _member(value: object, kind: type[Enum]) -> object:
    try:
        return kind(value)
    except ValueError:
        return value


def _value(member: object) -> object:
    return member.value if isinstance(member, Enum) else member
