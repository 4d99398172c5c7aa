"""Types as plain values, and how they combine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from liftls.syntax.facts import Key
from liftls.syntax.nodes import Passing

_MAX_DEPTH = 4
_MAX_MEMBERS = 6

# The last three are what a name can stand for, but no annotation can say.
Kind = Literal["class", "alias", "variable", "literal", "form", "module", "function", "value"]


class Type(NamedTuple):
    """`home` is a library's module or, with `is_own`, a file of the project. A literal's is its class."""

    name: str
    home: str = "builtins"
    args: tuple[Union, ...] = ()
    kind: Kind = "class"
    is_own: bool = False

    @property
    def bare(self) -> Type:
        return Type(self[0], self[1], (), self[3], self[4]) if self[2] else self

    @property
    def last_name(self) -> str:
        return self.name.rpartition(".")[2]

    def of(self, *args: Union) -> Type:
        return Type(
            self.name, self.home, tuple([_shallow(arg, _MAX_DEPTH) for arg in args]), self.kind, self.is_own
        )

    def inner(self, name: str) -> Type:
        return Type(f"{self.name}.{name}", self.home, (), "class", self.is_own)

    def is_a(self, other: Type) -> bool:
        """Whether they are the same but for their arguments."""
        return self[0] == other[0] and self[1] == other[1]

    def arg(self, position: int) -> Union:
        return self.args[position] if position < len(self.args) else UNSEEN


# Sorted, so that equal unions are equal tuples. The empty one has no values, like the items of `[]`.
Union = tuple[Type, ...]


def form(name: str) -> Type:
    return Type(name, "typing", (), "form")


UNKNOWN, NONE, ELLIPSIS, PARAMETERS = (Type(name, "", (), "form") for name in ("?", "None", "...", "[]"))
ANY, SELF, NEVER, CALLABLE = map(form, ("Any", "Self", "NoReturn", "Callable"))
STR, BYTES, INT, FLOAT, BOOL, OBJECT = map(Type, ("str", "bytes", "int", "float", "bool", "object"))
LIST, DICT, SET, TUPLE, TYPE = map(Type, ("list", "dict", "set", "tuple", "type"))
ITERABLE, SEQUENCE, MAPPING = (Type(name, "typing") for name in ("Iterable", "Sequence", "Mapping"))
ITERATOR, GENERATOR, COROUTINE = (Type(name, "typing") for name in ("Iterator", "Generator", "Coroutine"))
ASYNC_ITERATOR, ASYNC_GENERATOR = Type("AsyncIterator", "typing"), Type("AsyncGenerator", "typing")
UNSEEN: Union = (UNKNOWN,)


class Parameter(NamedTuple):
    """Its type is empty if none is declared."""

    name: str
    passing: Passing
    type: Union
    has_default: bool


class Signature(NamedTuple):
    """The parameters include the receiver."""

    params: tuple[Parameter, ...]
    returns: Union
    is_async: bool = False
    key: Key | None = None


class Member(NamedTuple):
    """What a class or module declares under a name. `wrapper` is a decorator that may change the result."""

    how: Literal["method", "classmethod", "static", "property", "value"]
    signatures: tuple[Signature, ...] = ()
    type: Union = ()
    wrapper: str = ""


class Shape(NamedTuple):
    """A class's bases, in terms of its variables. `demands` are a protocol's members."""

    bases: tuple[Type, ...] = ()
    variables: tuple[Type, ...] = ()
    demands: tuple[str, ...] = ()
    # The constructor's parameters, where a dataclass or the like makes it from the fields.
    fields: tuple[Parameter, ...] | None = None


def shape_of(bases: Iterable[Type], names: Iterable[str]) -> Shape:
    """From the bases as written, and the names in the class's body."""
    written = list(bases)
    markers = [base for base in written if base.kind == "form" and base.name in ("Generic", "Protocol")]
    variables = variables_in(tuple(base for base in markers if base.args) or tuple(written))
    is_protocol = any(base.name == "Protocol" for base in markers)
    demands = tuple(name for name in names if is_protocol and name not in ("__slots__", "__class_getitem__"))
    return Shape(tuple(base for base in written if base not in markers), variables, demands)


def binding_of(decorators: Iterable[str]) -> Literal["method", "classmethod", "static", "property"]:
    for name in decorators:
        if name.endswith("property"):
            return "property"
        if name in ("classmethod", "staticmethod"):
            return "static" if name == "staticmethod" else "classmethod"
    return "method"


def union(types: Iterable[Type]) -> Union:
    return tuple(sorted(set(types)))


def join(first: Union, second: Union) -> Union:
    """The type of a value that has one or the other. Containers of a kind pool their items."""
    if first == second or not second or not first:
        return first or second
    members = list(first)
    for new in (member for member in second if member not in first):
        at = next((n for n, old in enumerate(members) if _pools(old, new)), None)
        if at is None:
            members.append(new)
        else:
            members[at] = new._replace(args=tuple(map(join, members[at].args, new.args)))
    absorbed = [INT] if FLOAT in members and len(first) == len(second) == 1 else []
    kept = [
        member
        for member in members
        if member not in absorbed and not (member.kind == "literal" and Type(member.home) in members)
    ]
    return union(kept) if len(kept) <= max(_MAX_MEMBERS, len(first), len(second)) + 1 else UNSEEN


def join_all(unions: Iterable[Union]) -> Union:
    found: Union = ()
    for types in unions:
        found = join(found, types)
    return found


def _pools(old: Type, new: Type) -> bool:
    is_even = len(old.args) == len(new.args) > 0 and ((ELLIPSIS,) in old.args) == ((ELLIPSIS,) in new.args)
    return is_even and old.kind == "class" and old.is_a(new) and not old.is_a(TYPE)


def without(types: Union, *dropped: Type) -> Union:
    return tuple([member for member in types if member not in dropped])


def parts(types: Union) -> Iterator[Type]:
    """Every type that occurs in a union, at any depth."""
    for member in types:
        yield member
        for arg in member.args:
            yield from parts(arg)


def is_generic(types: Union) -> bool:
    """Whether a variable or `Self` occurs in it."""
    for member in types:
        if member.kind == "variable" or (
            any(map(is_generic, member.args)) if member.args else member == SELF
        ):
            return True
    return False


def variables_in(types: Union) -> tuple[Type, ...]:
    return tuple(dict.fromkeys(part for part in parts(types) if part.kind == "variable"))


def mapped(types: Union, change: Callable[[Type], Union | None]) -> Union:
    """`change` gives what takes a type's place, or None to look into its arguments."""
    found: list[Type] = []
    for member in types:
        new = change(member)
        if new is None:
            new = (
                member._replace(args=tuple([mapped(arg, change) for arg in member.args]))
                if member.args
                else member,
            )
        found += new
    return union(found) if len(found) > 1 else tuple(found)


def substituted(types: Union, bound: Mapping[Type, Union]) -> Union:
    """A variable that is not bound becomes unknown."""
    return mapped(
        types, lambda part: bound.get(part, UNSEEN) if part.kind == "variable" or part == SELF else None
    )


def _shallow(types: Union, depth: int) -> Union:
    if not (types[0].args if len(types) == 1 else any(member.args for member in types)):
        return types
    if not depth:
        return UNSEEN
    return tuple(
        member._replace(args=tuple(_shallow(arg, depth - 1) for arg in member.args)) for member in types
    )


def has_unknown(types: Union) -> bool:
    """At any depth."""
    return UNKNOWN in types or any(has_unknown(arg) for member in types for arg in member.args)


def has_own(types: Union) -> bool:
    """Whether one of the project's types occurs in it."""
    return any(member.is_own or (member.args and any(map(has_own, member.args))) for member in types)


def is_vague(types: Union) -> bool:
    return UNKNOWN in types or ANY in types


def shown(types: Union) -> str:
    """For messages, with no regard to what a file imports."""
    return " | ".join(sorted(map(_shown, types), key=lambda text: (text == "None", text))) or "Any"


def _shown(member: Type) -> str:
    inside = ", ".join(map(shown, member.args))
    if member.kind == "literal":
        return f"Literal[{member.name}]"
    if member.is_a(PARAMETERS) or member == ELLIPSIS:
        return "..." if member == ELLIPSIS else f"[{inside}]"
    return (
        "Any" if member == UNKNOWN else f"{member.last_name}[{inside}]" if member.args else member.last_name
    )
