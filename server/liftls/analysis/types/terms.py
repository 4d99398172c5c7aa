"""Types as values: how they are read from annotations, combined and spelled."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from liftls.analysis import names
from liftls.analysis.roles import imports
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Annotate, Need

_MAX_DEPTH = 3
_MAX_MEMBERS = 3


class Type(NamedTuple):
    """`home` says where the name comes from: builtins, `collections.abc` or this file."""

    name: str
    args: tuple[Union, ...] = ()
    home: Literal["builtins", "abc", "own"] = "builtins"


Union = frozenset[Type]


class Guess(NamedTuple):
    """At confidence 1, every value is certain to have the type."""

    union: Union
    confidence: float = 1.0

    def doubted(self, confidence: float) -> Guess:
        return Guess(self.union, min(self.confidence, confidence))

    def is_only(self, *type_names: str) -> bool:
        return bool(self.union) and all(one.name in type_names for one in self.union)


def named(name: str, confidence: float = 1.0) -> Guess:
    return Guess(frozenset({Type(name)}), confidence)


NONE = named("None")


def any_of(guesses: Iterable[Guess | None]) -> Guess | None:
    """The union of all guesses; None if one is missing, or the union is too wide to be useful."""
    members: set[Type] = set()
    confidence = 1.0
    for guess in guesses:
        if guess is None:
            return None
        members |= guess.union
        confidence = min(confidence, guess.confidence)
    if Type("float") in members:
        members.discard(Type("int"))
    # An empty display says nothing about the items, so it joins the ones that do.
    bare = {one for one in members if not one.args and any(o.name == one.name and o.args for o in members)}
    if len(members - bare) > _MAX_MEMBERS:
        return None
    return Guess(frozenset(members - bare), min(confidence, 0.7) if bare else confidence)


def container(
    name: str, parts: Iterable[Guess | None], home: Literal["builtins", "abc"] = "builtins"
) -> Guess:
    """`name[parts]`, or the bare name with less confidence where a part is unknown."""
    known = [part if part and part.union and _depth(part.union) < _MAX_DEPTH else None for part in parts]
    args = tuple(part.union for part in known if part)
    if not known or len(args) < len(known):
        return Guess(frozenset({Type(name, (), home)}), 0.6)
    return Guess(
        frozenset({Type(name, args, home)}), min([0.9, *(part.confidence for part in known if part)])
    )


def _depth(union: Union) -> int:
    return max((1 + _depth(arg) for one in union for arg in one.args), default=0)


def read(view: View, annotation: code.Expr) -> Guess | None:
    """The type that an annotation states, if it is made of builtins and classes of this file."""
    match annotation:
        case code.Const(value=None):
            return NONE
        case code.BinOp(op="|"):
            return any_of((read(view, annotation.left), read(view, annotation.right)))
        case code.Index(value=generic, index=index):
            name = view.library_name(generic)
            parts = [read(view, one) for one in code.items_of(index)]
            if name in ("typing.Optional", "typing.Union"):
                return any_of([*parts, NONE] if name == "typing.Optional" else parts)
            plain = name.partition(".")[2].lower()
            if name.startswith(("builtins.", "typing.")) and plain in (
                "list",
                "dict",
                "set",
                "frozenset",
                "tuple",
            ):
                return Guess(container(plain, parts).union) if all(parts) else None
        case code.Name() | code.Attr():
            return instance(view, view.resolve(annotation))
        case code.Str(value=str(text)) if text.isidentifier():
            return instance(view, view.resolve(code.Name(0, 0, text)))
    return None


def instance(view: View, cls: names.Ref | None) -> Guess | None:
    """The type of the instances of a builtin class or of one defined at this file's top level."""
    if cls and names.is_class(view.db, cls) and "." not in cls.name:
        return Guess(frozenset({Type(cls.name, (), "own")}))
    name = cls.name.removeprefix("builtins.") if cls and cls.name.startswith("builtins.") else ""
    return named(name) if isinstance(getattr(builtins, name, None), type) else None


def _all_types(union: Union) -> Iterator[Type]:
    for one in union:
        yield one
        for arg in one.args:
            yield from _all_types(arg)


def annotate(view: View, parameter: str | None, union: Union) -> Annotate | None:
    """The change that writes a type, or None if one of its names means something else here."""
    postponed = "__future__.annotations" in imports(view.db, view.key.path)
    has_bars = postponed or view.settings.target_version >= (3, 10)
    wanted: set[Need] = set()

    def spell(union: Union) -> str:
        ordered = sorted(union, key=lambda one: (one.name == "None", one.name, str(one.args)))
        parts = [
            f"{one.name}[{', '.join(map(spell, one.args))}]" if one.args else one.name for one in ordered
        ]
        if has_bars or len(parts) == 1:
            return " | ".join(sorted(parts, key=lambda part: (part == "None", part)))
        generic = "Optional" if len(parts) == 2 and parts[1] == "None" else "Union"
        wanted.add(Need("typing", generic))
        return f"Optional[{parts[0]}]" if generic == "Optional" else f"Union[{', '.join(parts)}]"

    text = spell(union)
    types = list(_all_types(union))
    wanted |= {Need("collections.abc", one.name) for one in types if one.home == "abc"}
    foreign = [
        n.name for n in wanted if not any(view.means(n.name, f"{m}.{n.name}") for m in (n.module, "typing"))
    ]
    free = foreign + [one.name for one in types if one.home == "builtins"]
    own = sorted({one.name for one in types if one.home == "own"})
    if any(map(view.is_taken, free)) or any(
        view.resolve(code.Name(0, 0, n)) != (n, view.key.path) for n in own
    ):
        return None
    return Annotate(parameter, text, tuple(sorted(wanted)), () if postponed else tuple(own))
