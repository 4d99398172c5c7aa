"""Bad values, and where one is born."""

from __future__ import annotations

from enum import Enum
from typing import Literal

from liftls.plain import by_identity
from liftls.semantic.constants import UNKNOWN
from liftls.syntax import nodes
from liftls.syntax.facts import Key

# `short` and `long` are lists of one item and of very many. `large` and `surrogate` are numbers that no
# character or no encoding has, `unlisted` is an id with no entry, and `malformed` is text that no parser
# takes. The last three are a variable, an attribute and a key that are not there.
Bad = Literal[
    "none",
    "zero",
    "empty",
    "short",
    "long",
    "large",
    "surrogate",
    "unlisted",
    "malformed",
    "unbound",
    "unset",
    "absent",
]
Source = Literal["parameter", "local", "library", "result", "field", "belief", "client"]


class _Marker(Enum):
    MALFORMED = "malformed"
    UNLISTED = "unlisted"
    UNBOUND = "unbound"
    UNSET = "unset"
    ABSENT = "absent"


class _Empty(tuple[object, ...]):
    """Any empty sequence, text included."""

    __slots__ = ()
    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> bool:
        return other in ((), "", b"")

    def __ne__(self, other: object) -> bool:
        return not self == other


EMPTY = _Empty()
VALUES: dict[Bad, object] = {
    "none": None,
    "zero": 0,
    "empty": EMPTY,
    "short": (UNKNOWN,),
    "long": (UNKNOWN,) * 99,
    "large": 0x110000,
    "surrogate": 0xD800,
    "unlisted": _Marker.UNLISTED,
    "malformed": _Marker.MALFORMED,
    "unbound": _Marker.UNBOUND,
    "unset": _Marker.UNSET,
    "absent": _Marker.ABSENT,
}
# Those that a call may change, or put an end to.
MUTABLE: tuple[Bad, ...] = ("empty", "short", "long")
_NUMBERS: dict[object, Bad] = {VALUES[bad]: bad for bad in ("zero", "large", "surrogate")}
_LISTS: dict[object, Bad] = {VALUES[bad]: bad for bad in MUTABLE}
_MARKERS: dict[object, Bad] = {value: bad for bad, value in VALUES.items() if type(value) is _Marker}


def bad_kind(value: object) -> Bad | None:
    if value is None:
        return "none"
    if isinstance(value, tuple):
        return "empty" if not value else _LISTS.get(value)
    return _NUMBERS.get(value) if type(value) in (int, float) else _MARKERS.get(value)


@by_identity
class Origin:
    """`path` holds the value from the start, or once `trigger` has run. Without one, `node` has it."""

    bad: Bad
    source: Source
    node: nodes.Node
    # Ends a sentence that starts with the code of `node`.
    note: str
    path: str | None = None
    # A statement, a loop that takes an item, or a test that has the `outcome`.
    trigger: nodes.Node | None = None
    outcome: bool | None = None
    # Whether it is left to the strict profile, whatever the path.
    is_weak: bool = False
    # What decides whether it is born, so that a test of this may rule it out.
    inputs: tuple[nodes.Expr, ...] = ()
    # The definition that says more: a callee, or what gives a field its first value.
    home: Key | None = None

    @property
    def is_at_entry(self) -> bool:
        return self.path is not None and self.trigger is None
