"""What an expression may be, as far as that decides what a call runs. `evaluator.py` works it out.

A library's object is its dotted name, with `()` for the result of a call. `None` is no value at all.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field
from typing import Literal, NamedTuple

from liftls.plain import by_value
from liftls.semantic.calls.sites import Actual, LambdaTarget
from liftls.semantic.inputs import Symbol
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax.facts import Key

# Branches that each call a method of a library's object double the names for it. The rest become unknown.
_MOST_DERIVED_NAMES = 8
# An interpreter passes every list of the program through the same few variables.
_MOST_TABLES = 12
_MOST_ENTRIES = 100


class Unknown(NamedTuple):
    """`origin` says who may know its type: an annotation, or the stubs of the package that it comes from."""

    origin: str = ""


ANY = Unknown()
# It comes out of something whose annotation is more than a class, such as `list[Job]`.
DECLARED = Unknown("<annotation>")


@by_value
class Module:
    path: str


@by_value
class Object:
    """A class of the project or an instance of it. Unless it is `exact`, it may be of a subclass.

    `own` is what a method has from `self` or `cls`, and stands for the receiver's class when it is called.
    """

    cls: Ref
    precision: Literal["exact", "own", "declared"] = "exact"


@by_value
class Class(Object):
    pass


@by_value
class Instance(Object):
    pass


@by_value
class Super:
    receiver: Object
    after: Ref


@by_value
class Parameter:
    """Whatever is passed for a parameter, or an item of that."""

    key: Key
    name: str
    is_item: bool = False


# What is known to have been passed for some parameters.
Arguments = tuple[tuple[Parameter, "Values"], ...]


@by_value
class Function:
    target: Key | LambdaTarget
    # What its first parameter gets when it is found in a class.
    binds: Literal["", "self", "class"] = "self"
    # Whether it is reached through decorators, which may have put a wrapper around it.
    is_decorated: bool = False
    # What it was taken from as a method, with the expression for that.
    owner: Object | None = None
    receiver: Actual | None = None
    # For a closure, the functions that were passed to the functions around it.
    captured: Arguments = field(default=(), hash=False)

    @property
    def is_bound(self) -> bool:
        return self.owner is not None and self.binds in (
            "class",
            "self" if type(self.owner) is Instance else None,
        )


@by_value
class Partial:
    callees: Values = field(hash=False)
    actuals: tuple[Actual, ...]
    is_method: bool = False


@by_value
class Property:
    getter: Values
    setter: Values = ()
    deleter: Values = ()


class Entry(NamedTuple):
    """`key` is a constant key or an index, or None for any. An `Actual` is evaluated when it is read."""

    key: object
    values: Values | Actual


@by_value
class Table:
    """A container. `variable` holds it, so entries that are added through that name are in it too."""

    entries: tuple[Entry, ...] = ()
    # Those of a mapping.
    keys: tuple[Entry, ...] | None = None
    variable: Symbol | None = None


@by_value
class TableMethod:
    table: Table
    name: str


@by_value
class Namespace:
    """What `globals()` gives."""

    module: Module


Value = (
    str
    | Unknown
    | Module
    | Object
    | Super
    | Parameter
    | Function
    | Partial
    | Property
    | Table
    | TableMethod
    | Namespace
)
Values = tuple[Value, ...]

ANYTHING: Values = (ANY,)


def join(groups: Iterable[Values]) -> Values:
    """The distinct values, in the order in which they come."""
    found = [value for values in groups for value in values]
    if len(found) < 2:
        return tuple(found)
    distinct = dict.fromkeys(found)
    if len(distinct) > _MOST_DERIVED_NAMES:
        derived = [value for value in distinct if type(value) is str and f"{CALL}." in value]
        for name in sorted(derived, key=len)[_MOST_DERIVED_NAMES:]:
            del distinct[name]
            distinct[from_library(name)] = None
    if (
        len(distinct) > _MOST_TABLES
        and len(tables := [v for v in distinct if type(v) is Table]) > _MOST_TABLES
    ):
        others = [value for value in distinct if type(value) is not Table]
        return (*others, *tables[: _MOST_TABLES - 1], _merged(tables[_MOST_TABLES - 1 :]))
    return tuple(distinct)


def _merged(tables: list[Table]) -> Table:
    entries = [*dict.fromkeys(entry for table in tables for entry in table.entries)]
    keys = [*dict.fromkeys(key for table in tables for key in table.keys or ())]
    rest = [Entry(None, ANYTHING)] if len(entries) > _MOST_ENTRIES else []
    return Table(
        (*entries[:_MOST_ENTRIES], *rest), None if tables[0].keys is None else tuple(keys[:_MOST_ENTRIES])
    )


def is_open(value: Value) -> bool:
    """Whether it stands for something that is not known here."""
    return type(value) is Unknown or type(value) is Parameter


def unknown_part(value: Value) -> Values:
    """An item, an attribute or a result of something that cannot be seen into."""
    if type(value) is str:
        return (from_library(value),)
    return (value,) if type(value) is Unknown else ANYTHING


def from_library(name: str) -> Unknown:
    return Unknown(name.partition(".")[0])
