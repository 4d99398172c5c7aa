"""Look a name up in a class, along its MRO."""

from __future__ import annotations

import builtins
from typing import NamedTuple

from liftls.data.jobs import Class, Constant, Function, Job
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.verify.linking.classes import INERT_BASES, abstract_base

ABSTRACT_BASES = ("abc.ABC", "icontract.DBC", "typing.Protocol")
ORDERINGS = {"__lt__": "<", "__le__": "<=", "__gt__": ">", "__ge__": ">="}
# The option of a dataclass that generates each method.
_GENERATED = {"__init__": "init", "__repr__": "repr", "__eq__": "eq", "__hash__": "hash"}
_GENERATED |= dict.fromkeys(ORDERINGS, "order")


class Generated(NamedTuple):
    """A method that a decorator or a base makes from the fields of `cls`."""

    cls: Class


class BuiltIn(NamedTuple):
    """A method of the built-in type `base`."""

    base: str


class Unread(NamedTuple):
    """A member that may be anything. With `is_foreign`, a library's base class may have it, or not."""

    is_foreign: bool = False


Member = Function | Class | Constant | Generated | BuiltIn | Unread


def look_up(job: Job, cls: Class, name: str, after: Key | None = None) -> Member | None:
    """What a class has under a name, apart from what every object has. `after` is as for `super`."""
    wanted = (cls, name, after)
    if wanted not in job.memo:
        job.memo[wanted] = _searched(job, cls, name, after)
    found: Member | None = job.memo[wanted]
    return found


def _searched(job: Job, cls: Class, name: str, after: Key | None) -> Member | None:
    for ancestor in cls.ancestors[cls.ancestors.index(after) + 1 if after in cls.ancestors else 0 :]:
        if isinstance(ancestor, str):
            if found := _in_library(cls, ancestor, name):
                return found
        elif (owner := job.classes.get(ancestor)) is None:
            return Unread()
        elif name in owner.members:
            member = owner.members[name]
            loaded = (
                job.functions.get(member) or job.classes.get(member) if isinstance(member, Key) else member
            )
            return loaded or Unread()
        elif _GENERATED.get(name) in owner.options:
            return Generated(owner)
    return None


def _in_library(cls: Class, library: str, name: str) -> Member | None:
    home, _, last = library.rpartition(".")
    if last == "BaseModel" and library in INERT_BASES:
        is_own = name.startswith(("model_", "__iter", "__repr", "__str")) or name in ("dict", "copy", "json")
        return Generated(cls) if name in ("__init__", "__eq__") else Unread() if is_own else None
    if library in INERT_BASES:
        if name in ("__repr__", "__str__", "__format__") and (cls.kind == "tuple" or cls.kind == "enum"):
            return Generated(cls)
        is_derived = last in ("NamedTuple", "IntEnum", "StrEnum")
        return _in_library(cls, f"builtins.{cls.base}", name) if is_derived else None
    if abstract := abstract_base(library):
        return Unread() if any(name in vars(ancestor) for ancestor in abstract.__mro__[:-1]) else None
    if home != "builtins" or not isinstance(base := getattr(builtins, last, None), type):
        return Unread(is_foreign=True)
    if not any(name in vars(ancestor) for ancestor in base.__mro__[:-1]):
        return None
    if name == "__new__" and cls.error and "OSError" not in cls.error.names:
        return None
    return BuiltIn(last) if last == cls.base or name == "__init__" else Unread()


def is_hashable(job: Job, cls: Class) -> bool:
    """A class that defines equality, and no hash with it, has none."""
    for owner in (job.classes[key] for key in cls.ancestors if key in job.classes and isinstance(key, Key)):
        if "__hash__" in owner.members or "hash" in owner.options:
            return not isinstance(owner.members.get("__hash__"), Constant)
        if "__eq__" in owner.members or "eq" in owner.options:
            return False
    return cls.kind != "model" and cls.base not in ("list", "dict", "set")


def instances_of(job: Job, key: Key) -> tuple[Class, ...]:
    """The classes that an instance of one may have: itself and its subclasses, but not abstract ones.

    Those that are not in the job, or have an obstacle, are left out.
    """
    cls = job.classes.get(key)
    found = [job.classes.get(other) for other in (key, *cls.subclasses)] if cls and not cls.obstacle else []
    known = [other for other in found if other and not other.obstacle]
    return tuple(other for other in known if not other.is_abstract) or tuple(known[:1])


def is_factory(job: Job, cls: Class) -> bool:
    """Whether its `__new__` gives something other than an instance, as a checked alias of a type does."""
    maker = look_up(job, cls, "__new__")
    if not isinstance(maker, Function):
        return False
    return not any(
        getattr(node, "name", "") == "__new__" for part in maker.node.body for node in nodes.walk(part)
    )
