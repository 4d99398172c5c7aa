"""Plain data as bytes. Loading builds only liftls's own data classes, so a planted cache runs no code."""

from __future__ import annotations

import io
import pickle
import sys
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from typing import Any

_BUILTINS = {"complex": complex, "Ellipsis": Ellipsis}


def dumps(value: object) -> bytes:
    return pickle.dumps(value, protocol=5)


def loads(data: bytes) -> Any:
    """Raises `pickle.UnpicklingError` for anything but plain data."""
    return _Unpickler(io.BytesIO(data)).load()


@cache
def _data_class(module: str, name: str) -> object:
    if module == "builtins" and name in _BUILTINS:
        return _BUILTINS[name]
    found = vars(sys.modules[module]).get(name) if module in sys.modules else None
    is_own = isinstance(found, type) and found.__module__.startswith("liftls.")
    if not (is_own and isinstance(found, type) and _is_plain(found)):
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
    return found


def _is_plain(cls: type) -> bool:
    return issubclass(cls, tuple | Enum) or is_dataclass(cls) or hasattr(cls, "model_fields")


class _Unpickler(pickle.Unpickler):
    find_class = staticmethod(_data_class)
