"""What the taint analysis knows about a value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import is_

from liftls.analyses.sql.text import looks_like_sql
from liftls.analyses.taint.domain.facts import EVERYWHERE, HANDLED, ITERATED, NOT_IN_KEYS, PART, UNSURE
from liftls.analyses.taint.domain.taints import (
    ROWS,
    WHOLE_REQUESTS,
    Origin,
    Step,
    Taint,
    coarsened,
    distinct,
    is_attribute,
)
from liftls.plain import replace
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

# Stands for a part of a string that is not known.
GAP = "\N{OBJECT REPLACEMENT CHARACTER}"
LIST, TUPLE, DICT = (Ref(f"builtins.{name}()") for name in ("list", "tuple", "dict"))
# The mark of an argument list that has `--` in no known place.
END_OF_OPTIONS = "end of options"
MAX_TEXT = 600
MAX_ITEMS = 32
_MAX_DEPTH = 3
_MAX_WEIGHT = 96
_NO_ENTRIES: Mapping[object, Value] = {}

# An object's identity: the variable or the place where it was first seen, and the keys that lead to it.
Identity = tuple[object, ...]


@dataclass(slots=True, init=False)
class Value:
    """`taints` are those of the value itself, and of any part that is not among `items` or `entries`."""

    taints: tuple[Taint, ...]
    # A string's literal parts.
    text: str
    constant: object
    # The function, class or module that it is, or the call that made it.
    kind: Ref | None
    marks: frozenset[str]
    # A sequence's leading elements, and whether there are no others.
    items: tuple[Value, ...]
    is_whole: bool
    entries: Mapping[object, Value]
    # Whether it is nothing but a parameter's part, so that a caller's value takes its place.
    is_parameter: bool
    # The objects that it may be. A write to one of them reaches every value that shares it.
    objects: frozenset[Identity]
    # How many values and taints it holds in all, and how deep they go.
    weight: int = field(init=False, compare=False)
    depth: int = field(init=False, compare=False)

    def __init__(
        self,
        taints: tuple[Taint, ...] = (),
        text: str = "",
        constant: object = UNKNOWN,
        kind: Ref | None = None,
        marks: frozenset[str] = frozenset(),
        items: tuple[Value, ...] = (),
        is_whole: bool = False,
        entries: Mapping[object, Value] = _NO_ENTRIES,
        is_parameter: bool = False,
        objects: frozenset[Identity] = frozenset(),
    ) -> None:
        self.taints, self.text, self.constant = taints, text, constant
        self.kind, self.marks, self.is_parameter = kind, marks, is_parameter
        self.items, self.is_whole, self.entries, self.objects = items, is_whole, entries, objects
        weight, depth = 1 + len(taints), 0
        for part in (*items, *entries.values()) if items or entries else ():
            weight += part.weight
            if part.depth >= depth:
                depth = part.depth + 1
        self.weight, self.depth = weight, depth

    def of_kind(self, kind: Ref | None) -> Value:
        """With a kind, unless it has one."""
        return self if self.kind or not kind else replace(self, kind=kind)

    def copied(self) -> Value:
        """An equal value that is another object."""
        return replace(self, objects=frozenset())

    @property
    def parameter(self) -> Taint | None:
        """The one part of a parameter that it is, if it is nothing else."""
        return self.taints[0] if self.is_parameter and len(self.taints) == 1 else None

    def everything(self) -> Iterator[Taint]:
        yield from self.taints
        for part in (*self.items, *self.entries.values()):
            yield from part.everything()

    def _by_part(self) -> Iterator[Taint]:
        """Everything, each with the names of the fields and entries that it is in."""
        yield from self.taints
        for key, part in (*enumerate(self.items), *self.entries.items()):
            if part.weight > 1:
                fact = [f"{PART}{key}"] if isinstance(key, str) or self.kind == TUPLE else []
                yield from (taint.knowing(fact) for taint in part._by_part())

    def made(self) -> tuple[Taint, ...]:
        """The taints of something that is made from this value."""
        if self.weight == 1:
            return ()
        return distinct(
            taint.moved(taint.path, False) if taint.exact else taint
            for taint in (self._by_part() if self.entries or self.items else self.taints)
            if taint.origin not in WHOLE_REQUESTS and EVERYWHERE not in taint.harmless_in
        )

    def flat(self) -> Value:
        return Value(self.made(), self.text or _joined_text(self.items))

    def opaque(self) -> Value:
        made = (taint.forgetting([NOT_IN_KEYS]).knowing([HANDLED]) for taint in self.made())
        return Value(distinct(replace(taint, spliced=False, opaque=True) for taint in made))

    def guessed(self) -> Value:
        """What a call gives that most likely only looks something up by this value."""
        return self.opaque().cleaned([UNSURE])

    def changing(self, change: Callable[[Taint], Taint | None]) -> Value:
        """The same structure with other taints, or this very object if none changes."""
        if self.weight == 1:
            return self
        taints = tuple(filter(None, map(change, self.taints)))
        if not self.depth:
            is_same = len(taints) == len(self.taints) and all(map(is_, taints, self.taints))
            return self if is_same else replace(self, taints=distinct(taints))
        items = tuple([inner.changing(change) for inner in self.items])
        entries = {key: inner.changing(change) for key, inner in self.entries.items()}
        olds = (*self.taints, *self.items, *self.entries.values())
        news = (*taints, *items, *entries.values())
        if len(olds) == len(news) and all(map(is_, olds, news)):
            return self
        return replace(self, taints=distinct(taints), items=items, entries=entries)

    def cleaned(self, facts: Iterable[str]) -> Value:
        known = frozenset(facts)
        return self.changing(lambda taint: taint.knowing(known))

    def at(self, key: object) -> Value:
        """One attribute or element."""
        if isinstance(key, int) and (
            0 <= key < len(self.items) or (self.is_whole and 0 < -key <= len(self.items))
        ):
            return self.items[key]
        if key is not UNKNOWN and key in self.entries:
            return self.entries[key]
        if key is UNKNOWN or (isinstance(key, int) and key < 0 and self.items):
            return self.any_element()
        if not self.taints:
            return CLEAN
        taints = distinct(filter(None, [taint.forgetting([NOT_IN_KEYS]).at(key) for taint in self.taints]))
        is_parameter = self.is_parameter and all(taint.exact for taint in taints)
        return Value(taints, is_parameter=is_parameter) if taints else CLEAN

    def any_element(self, with_entries: bool = True) -> Value:
        """Without entries, it is what a loop gets, and so a key of a dictionary."""
        known = [*self.items, *(self.entries.values() if with_entries else ())]
        is_closed = self.is_whole or (self.kind == DICT and with_entries)
        if self.taints or not known or not is_closed:
            taints = filter(None, (self._element_taint(taint, with_entries) for taint in self.taints))
            known.append(Value(Value(tuple(taints)).made(), "" if known else self.text))
        return known[0] if len(known) == 1 else replace(reduce(join, known))

    def _element_taint(self, taint: Taint, with_entries: bool) -> Taint | None:
        if taint.origin is Origin.STORED and taint.path == ROWS:
            return taint.moved((), False)
        if with_entries:
            return taint.forgetting([NOT_IN_KEYS])
        if NOT_IN_KEYS in taint.harmless_in:
            return None
        return taint.knowing([ITERATED]) if taint.exact and taint.origin is Origin.PARAMETER else taint

    def with_entry(self, key: object, value: Value) -> Value:
        value = bounded(value, _MAX_DEPTH - 1)
        if key is UNKNOWN or (len(self.entries) >= MAX_ITEMS and key not in self.entries):
            entries = {
                name: inner if is_attribute(name) else join(inner, value)
                for name, inner in self.entries.items()
            }
            items = tuple([join(inner, value) for inner in self.items])
            grown = self.grown(value.cleaned([NOT_IN_KEYS]) if self.kind == DICT else value)
            return replace(grown, items=items, is_whole=self.is_whole, entries=entries)
        if isinstance(key, int) and self.items:
            if not (0 <= key < len(self.items) or (self.is_whole and 0 < -key <= len(self.items))):
                return self.with_entry(UNKNOWN, value)
            at = key % len(self.items)
            return replace(self, items=(*self.items[:at], value, *self.items[at + 1 :]))
        return bounded(replace(self, entries={**self.entries, key: value}))

    def grown(self, *added: Value) -> Value:
        """With more elements, in no known place."""
        taints = distinct((*self.taints, *(taint for value in added for taint in value.made())))
        text = self.text or next((item.text for item in added if item.text), "")
        ends_options = any(item.constant == "--" for value in added for item in value.items)
        marks = self.marks | {END_OF_OPTIONS} if ends_options else self.marks
        return replace(
            self, taints=taints, text=text, marks=marks, constant=UNKNOWN, is_whole=False, is_parameter=False
        )


CLEAN = Value()

# Variables by name. `?name` follows what was passed for a parameter, whatever the name is rebound to, and
# `?offset` the manager of a `with` item. The marks of `!source` are what guards have shown about a source.
Variables = dict[str, Value]


def literal(constant: object) -> Value:
    if isinstance(constant, tuple):
        return sequence(map(literal, constant), TUPLE)
    text = constant.decode("latin-1") if isinstance(constant, bytes) else constant
    return Value((), text[:MAX_TEXT] if isinstance(text, str) else "", constant)


def sequence(items: Iterable[Value], kind: Ref = LIST, is_whole: bool = True) -> Value:
    listed = [bounded(item, _MAX_DEPTH - 1) for item in items]
    value = Value(kind=kind, items=tuple(listed[:MAX_ITEMS]), is_whole=is_whole)
    return value.grown(*listed[MAX_ITEMS:]) if len(listed) > MAX_ITEMS else value


def bounded(value: Value, depth: int = _MAX_DEPTH) -> Value:
    """With its deepest levels merged until it is small enough. That loses no taint."""
    if value.depth <= depth and value.weight <= _MAX_WEIGHT:
        return value
    value = _flattened(value, depth)
    while value.weight > _MAX_WEIGHT and value.depth:
        value = _flattened(value, value.depth - 1)
    return value


def _flattened(value: Value, depth: int) -> Value:
    if value.depth <= depth:
        return value
    if depth <= 0:
        inner = Value(items=value.items, entries=value.entries).made()
        taints = distinct((*value.taints, *inner))
        return Value(taints, value.text, kind=value.kind, marks=value.marks, objects=value.objects)
    items = tuple([_flattened(inner, depth - 1) for inner in value.items])
    return replace(
        value, items=items, entries={k: _flattened(inner, depth - 1) for k, inner in value.entries.items()}
    )


def _joined_text(items: tuple[Value, ...]) -> str:
    return " ".join(item.text or GAP for item in items)[:MAX_TEXT] if any(item.text for item in items) else ""


def _telling_text(texts: Iterable[str]) -> str:
    known = [text for text in dict.fromkeys(texts) if text]
    return known[0] if len(known) == 1 else next(filter(looks_like_sql, known), known[0] if known else "")


def mixed(values: Iterable[Value]) -> Value:
    """A value made from all of `values`, in no known way."""
    flat = [value.flat() for value in values]
    return Value(
        distinct(t for value in flat for t in value.taints), _telling_text(value.text for value in flat)
    )


def join(a: Value, b: Value) -> Value:
    if a is b or (a == b and type(a.constant) is type(b.constant)):
        return a
    if a.constant is None or b.constant is None:  # None has no parts, so the other's structure stands.
        return replace(b if a.constant is None else a, constant=UNKNOWN, is_parameter=False)
    if not (a.depth or b.depth):  # Most have no parts.
        joined = Value(
            distinct(a.taints + b.taints),
            a.text if a.text == b.text else _telling_text((a.text, b.text)),
            kind=a.kind if a.kind == b.kind else None,
            marks=a.marks | b.marks,
            is_whole=a.is_whole and b.is_whole,
            is_parameter=a.is_parameter and b.is_parameter,
            objects=a.objects | b.objects,
        )
        return a if joined == a else joined
    shared = min(len(a.items), len(b.items))
    surplus = [item for side in (a, b) for item in side.items[shared:]]
    joined = Value(
        distinct((*a.taints, *b.taints, *(taint for item in surplus for taint in item.made()))),
        _telling_text(value.text for value in (a, b, *surplus)),
        kind=a.kind if a.kind == b.kind else None,
        marks=a.marks | b.marks,
        items=tuple(map(join, a.items, b.items)),
        is_whole=a.is_whole and b.is_whole and not surplus,
        entries={key: join(a.at(key), b.at(key)) for key in {**a.entries, **b.entries}},
        is_parameter=a.is_parameter and b.is_parameter,
        objects=a.objects | b.objects,
    )
    joined = bounded(joined)
    # The old object, if nothing is new, spares later comparisons.
    return a if joined == a else joined


def widen(old: Value, new: Value) -> Value:
    """A join that gains no part, text or detail, so that a value cannot grow for ever."""
    joined = join(old, new)
    if joined == old:
        return old
    entries = {
        key: widen(old.entries[key], part) for key, part in joined.entries.items() if key in old.entries
    }
    items = tuple(map(widen, old.items, joined.items))
    rest = [part for key, part in joined.entries.items() if key not in entries]
    rest += joined.items[len(items) :]
    taints = coarsened((*joined.taints, *(taint for part in rest for taint in part.made())))
    return replace(
        joined,
        taints=taints,
        text=old.text or joined.text,
        kind=old.kind if old.kind == joined.kind else None,
        items=items,
        is_whole=old.is_whole and joined.is_whole,
        entries=entries,
        is_parameter=old.is_parameter and joined.is_parameter and all(taint.exact for taint in taints),
    )


def untrusted(origin: Origin, name: str, node: nodes.Node, message: str, facts: Iterable[str] = ()) -> Value:
    taint = Taint(origin, name, harmless_in=frozenset(facts), steps=(Step(node, message),))
    return Value((taint,), is_parameter=origin is Origin.PARAMETER)
