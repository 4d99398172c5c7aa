"""The table of the fields of `self`, with a row for each recorded state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from liftls.trace.calls import RecordedValue
from liftls.trace.columns import UNSEEN, Column

OLD = "__old__"
# After these an object must be whole, though before them it need not be.
CONSTRUCTORS = ("__init__", "__post_init__", "__attrs_post_init__", "__setstate__")
# These run on objects that are half made or half gone.
_UNRULY = ("__del__", "__getattr__", "__getattribute__", "__setattr__", "__delattr__")


def keeps_invariants(method: str) -> bool:
    """Whether a class's invariants must hold when a method of this name returns to code outside it."""
    return method not in _UNRULY and (not method.startswith("_") or method.endswith("__"))


def field_columns(
    states: Sequence[Mapping[str, RecordedValue]], code: str, holder: str = "self"
) -> list[Column]:
    """The fields that every state has and the code names, and their lengths."""
    found = []
    for field in sorted(states[0] if states else ()):
        if f" self . {field} " in code and all(field in state for state in states):
            found += columns_of(f"{holder}.{field}", [state[field] for state in states])
    return found


def columns_of(name: str, values: Sequence[RecordedValue]) -> list[Column]:
    found = [Column(name, name, [value.plain if value.text else UNSEEN for value in values], values)]
    if all(value.size is not None for value in values):
        found.append(Column(f"len({name})", name, [value.size for value in values], values))
    return found
