"""Write the Hypothesis strategy for a type, within the bounds that preconditions set."""

from __future__ import annotations

from collections.abc import Callable

from liftls.errors import Unfit
from liftls.models.library import words
from liftls.semantic.symbols import Ref
from liftls.session.codegen.bounds import Bounds
from liftls.session.codegen.names import Names
from liftls.types import terms
from liftls.types.members import Catalog
from liftls.types.terms import Type, Union
from liftls.verify.annotations import none_last

# The size of an unbounded integer's range, if a large value could make the function slow.
_REACH = 100
_MOST_OBJECTS = 3
_MOST_NESTED = 5
_SIZED = {terms.STR: "text", terms.BYTES: "binary"}
# By a container's name: the strategy for its items, and what turns those into it.
_COLLECTIONS = {
    **dict.fromkeys(
        ("list", "Sequence", "MutableSequence", "Iterable", "Collection", "Reversible", "Container", "Sized"),
        ("lists", ""),
    ),
    **dict.fromkeys(("dict", "Mapping", "MutableMapping"), ("dictionaries", "")),
    **dict.fromkeys(("set", "AbstractSet", "MutableSet"), ("sets", "")),
    "frozenset": ("frozensets", ""),
    "tuple": ("lists", "tuple"),
    "Iterator": ("lists", "iter"),
    "deque": ("lists", "collections.deque"),
    "OrderedDict": ("dictionaries", "collections.OrderedDict"),
}
# Abstract types, each with a builtin one that has it.
_STAND_INS = {
    **dict.fromkeys(
        ("SupportsInt", "SupportsIndex", "SupportsAbs", "Integral", "Rational", "Number"), terms.INT
    ),
    **dict.fromkeys(("SupportsFloat", "SupportsRound", "Real"), terms.FLOAT),
    **dict.fromkeys(("LiteralString", "AnyStr", "Text"), terms.STR),
}
_HOMES = ("builtins", "typing", "collections")


class Strategies:
    """Writes strategies, and raises `Unfit` for a type that has none.

    `instances` gives the strategy for a class of the project. `is_tame` keeps floats finite.
    """

    def __init__(
        self,
        names: Names,
        catalog: Catalog,
        instances: Callable[[Ref], str],
        keeps_small: bool,
        is_tame: bool = False,
    ) -> None:
        self.names, self._catalog, self._instances = names, catalog, instances
        self._keeps_small, self._is_tame = keeps_small, is_tame
        self._nesting = 0

    def within(self, types: Union, value: Bounds | None = None, size: Bounds | None = None) -> str:
        """A member of a union that cannot be drawn is left out, if another can be."""
        if value and value.choices:
            return self.call("sampled_from", repr(value.choices))
        found, faults = [], []
        self._nesting += 1
        for member in none_last(self._catalog.expanded(types)):
            try:
                found.append(self._of_type(member, value or Bounds(), size or Bounds()))
            except Unfit as fault:
                faults.append(fault)
        self._nesting -= 1
        if not found:
            raise faults[0] if faults else Unfit("its type has no values")
        return " | ".join(dict.fromkeys(found))

    def around(self, types: Union, value: Bounds) -> str:
        """A strategy for any value of a type, which often picks one at or next to the bounds."""
        anything = self.within(types)
        limits = [limit for limit, _ in (*value.low, *value.high)]
        if terms.INT in types:
            limits = [int(limit) + step for limit in limits for step in (-1, 0, 1)]
        elif terms.FLOAT in types:
            limits = [float(limit) for limit in limits]
        else:
            return anything
        return f"{anything} | {self.call('sampled_from', repr(sorted({*limits})))}" if limits else anything

    def anything(self) -> str:
        return " | ".join((self.call("none"), self._integers(Bounds()), self.call("text")))

    def call(self, name: str, *arguments: str, **options: object) -> str:
        named = (f"{key}={value!r}" for key, value in options.items() if value is not None)
        return f"{self.names.st}.{name}({', '.join([*arguments, *named])})"

    def _of_type(self, member: Type, value: Bounds, size: Bounds) -> str:
        if self._nesting > _MOST_NESTED:
            raise Unfit("its type is nested without end")
        if member in (terms.NONE, terms.BOOL):
            return self.call("none" if member == terms.NONE else "booleans")
        if member in (terms.ANY, terms.OBJECT) or (member.name == "Hashable" and not member.is_own):
            return self.anything()
        if member in (terms.INT, terms.FLOAT):
            return self._integers(value) if member == terms.INT else self._floats(value)
        if member in _SIZED:
            return self.call(_SIZED[member], **_sizes(size))
        if member.kind == "literal":
            return self.call("just", member.name)
        if member.kind == "variable":
            # One type throughout, so that values of the same variable can be compared.
            bound = terms.without(self._catalog.meaning(member), terms.UNKNOWN)
            return self.within(bound[:1] or (terms.INT,), value, size)
        if member.is_own and member.kind == "class":
            return self._instances(Ref(member.name, member.home))
        if member.name in _COLLECTIONS and member.home in _HOMES:
            return self._collection(member, size)
        return self._of_library(member, value, size)

    def _of_library(self, member: Type, value: Bounds, size: Bounds) -> str:
        module = member.home.lstrip("_").partition(".")[0]
        if member.name in _STAND_INS and module in ("typing", "typing_extensions", "numbers"):
            return self._of_type(_STAND_INS[member.name], value, size)
        if member.is_a(terms.CALLABLE) and len(member.args) == 2:
            like = "like=lambda *args, **kwargs: None"
            return self.call("functions", like, f"returns={self.within(member.args[1])}")
        cls = member.arg(0)[0] if member.is_a(terms.TYPE) else terms.UNKNOWN
        if cls.kind == "class" and (cls.is_own or cls.home == "builtins"):
            return self.call("just", self.names.of(Ref(cls.name, cls.home)) if cls.is_own else cls.name)
        if f"{module}.{member.name}" in words("drawn-by-type"):
            holder = "" if module == "builtins" else f"{self.names.library(module)}."
            return self.call("from_type", holder + member.name)
        if module == "typing" and member.name in ("IO", "TextIO", "BinaryIO"):
            is_binary = member.name == "BinaryIO" or member.arg(0) == (terms.BYTES,)
            stream, content = ("BytesIO", "binary") if is_binary else ("StringIO", "text")
            return self.call("builds", f"{self.names.library('io')}.{stream}", self.call(content))
        if module == "pathlib" or (module, member.name) == ("os", "PathLike"):
            folder, name = self.call("just", "'no-such-folder'"), self.call("text", "'abc'", min_size=1)
            return self.call("builds", f"{self.names.library('pathlib')}.Path", folder, name)
        if member == terms.UNKNOWN:
            raise Unfit("liftls cannot read all of its type")
        raise Unfit(f"no strategy is known for `{terms.shown((member,))}`")

    def _integers(self, value: Bounds) -> str:
        low, high = value.whole()
        if self._keeps_small:
            low = min(high or 0, 0) - _REACH if low is None else low
            high = max(low, 0) + _REACH if high is None else high
        _check_order(low, high)
        return self.call("integers", min_value=low, max_value=high)

    def _floats(self, value: Bounds) -> str:
        least, is_above = max(value.low, default=(None, False))
        most, is_below = min(value.high, key=lambda bound: (bound[0], not bound[1]), default=(None, False))
        if self._is_tame:
            least = min(most or 0, 0) - _REACH if least is None else least
            most = max(least, 0) + _REACH if most is None else most
        _check_order(least, most)
        ends = {"exclude_min": is_above or None, "exclude_max": is_below or None}
        return self.call("floats", min_value=least, max_value=most, **ends)

    def _collection(self, collection: Type, size: Bounds) -> str:
        items = [arg for arg in collection.args if arg != (terms.ELLIPSIS,)]
        maker, converter = _COLLECTIONS[collection.name]
        if collection.is_a(terms.TUPLE) and items and len(items) == len(collection.args):
            return self.call("tuples", *map(self.within, items))
        sizes, width = _sizes(size), 2 if maker == "dictionaries" else 1
        try:
            parts = [self.within(item) for item in items[:width]] or [self.anything()] * width
            if terms.has_own(collection.arg(width - 1)) and sizes["max_size"] is None:
                sizes["max_size"] = (sizes["min_size"] or 0) + _MOST_OBJECTS
        except Unfit:
            # That is where a recursive class ends.
            if sizes["min_size"]:
                raise
            parts, sizes = [self.call("nothing")] * width, {"max_size": 0}
        strategy = self.call(maker, *parts, **sizes)
        module, _, function = converter.rpartition(".")
        converter = f"{self.names.library(module)}.{function}" if module else function
        return f"{strategy}.map({converter})" if converter else strategy


def _sizes(size: Bounds) -> dict[str, int | None]:
    least, most = size.whole()
    _check_order(max(least or 0, 0), most)
    return {"min_size": max(least or 0, 0) or None, "max_size": most}


def _check_order(low: float | None, high: float | None) -> None:
    if low is not None and high is not None and low > high:
        raise Unfit("no value of its type meets the preconditions")
