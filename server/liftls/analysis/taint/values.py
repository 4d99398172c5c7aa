"""What the taint analysis knows about a value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from liftls.analysis.constants import UNKNOWN
from liftls.analysis.sql.text import looks_like_sql
from liftls.model import code
from liftls.model.facts import Key

SQL = "sql-injection"
SHELL = "command-injection"
# Doubling its quotes makes a value harmless in SQL, but only once it stands between quotes.
SQL_IF_QUOTED = "sql-injection if quoted"
# Stands for a part of a string that is not known.
GAP = "\N{OBJECT REPLACEMENT CHARACTER}"
_MAX_TEXT = 600
_MAX_STEPS = 12


class Step(NamedTuple):
    """`message` has `{}` where the node's code goes."""

    node: code.Node
    message: str


class Origin(Enum):
    PARAMETER = "parameter"
    LOCAL = "local"
    REMOTE = "remote"


@dataclass(frozen=True, slots=True)
class Taint:
    origin: Origin
    name: str
    spliced: bool = False
    # It went through a call that we know nothing about, so it may no longer be text.
    opaque: bool = False
    harmless_in: frozenset[str] = frozenset()
    steps: tuple[Step, ...] = field(default=(), compare=False)

    def after(self, step: Step) -> Taint:
        return (
            self
            if len(self.steps) >= _MAX_STEPS or step in self.steps
            else replace(self, steps=(*self.steps, step))
        )


@dataclass(frozen=True, slots=True)
class Value:
    """`text` is a string's literal parts. `items` are a sequence's leading elements; `entries` a dict's."""

    taints: tuple[Taint, ...] = ()
    text: str = ""
    constant: object = UNKNOWN
    items: tuple[Value, ...] | None = None
    entries: Mapping[object, Value] | None = None

    def flat(self) -> Value:
        return Value(self.taints, self.text)

    def opaque(self) -> Value:
        return Value(_distinct(replace(taint, spliced=False, opaque=True) for taint in self.taints))

    def cleaned(self, codes: Iterable[str]) -> Value:
        """The value after a sanitiser for these rules."""
        return Value(_distinct(replace(t, harmless_in=t.harmless_in.union(codes)) for t in self.taints))


CLEAN = Value()


def _distinct(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    return tuple(dict.fromkeys(taints))


def literal(constant: object) -> Value:
    if isinstance(constant, tuple):
        return Value(items=tuple(map(literal, constant[:16])))
    text = constant.decode("latin-1") if isinstance(constant, bytes) else constant
    return Value((), text[:_MAX_TEXT] if isinstance(text, str) else "", constant)


def mixed(values: Iterable[Value]) -> Value:
    """A value made from all of `values`, in no known way."""
    values = list(values)
    texts = [value.text for value in values if value.text]
    text = texts[0] if len(texts) == 1 else next(filter(looks_like_sql, texts), texts[0] if texts else "")
    return Value(_distinct(taint for value in values for taint in value.taints), text)


def either(a: Value, b: Value) -> Value:
    if a is b or a == b:
        return a
    both = mixed((a, b))
    if a.items is not None and b.items is not None:
        return replace(both, items=tuple(map(either, a.items, b.items)))
    return both


def sequence(items: Iterable[Value]) -> Value:
    items = tuple(items)
    # The text is what joining the items would give.
    text = (
        " ".join(item.text or GAP for item in items)[:_MAX_TEXT] if any(item.text for item in items) else ""
    )
    return Value(mixed(items).taints, text, items=tuple(_shallow(item) for item in items))


def _shallow(value: Value) -> Value:
    return Value(value.taints, value.text, value.constant) if value.items or value.entries else value


def spliced(parts: Iterable[Value], node: code.Node, has_template: bool = False) -> Value:
    """The string that `node` builds from `parts`: in order, or else by filling in the first."""
    parts = list(parts)
    step, taints, quotes = Step(node, "{} splices it into text"), [], 0
    for part in parts:
        for taint in part.taints:
            if SQL_IF_QUOTED in taint.harmless_in and (quotes if has_template else quotes % 2):
                taint = replace(taint, harmless_in=taint.harmless_in | {SQL})
            taints.append(taint if taint.spliced else replace(taint, spliced=True, opaque=False).after(step))
        quotes += part.text.count("'") + part.text.count('"')
    text = "".join(part.text if part.text or part.constant == "" else GAP for part in parts)
    return Value(_distinct(taints), text[:_MAX_TEXT] if text.strip(GAP) else "")


@dataclass(frozen=True, slots=True)
class Arrival:
    """A tainted value at a sink, or at a call that hands it to one as the parameter `via`."""

    call: code.Call
    code: str
    taint: Taint
    trace: tuple[Step, ...]
    # False while neither the call nor the text shows that this is a sink at all.
    is_certain: bool
    via: tuple[Key, str] | None = None

    @property
    def is_flaw(self) -> bool:
        taint = self.taint
        # An ORM's expression objects are built by calls, and are safe to execute.
        runs_whole = taint.origin is Origin.REMOTE and not (taint.opaque and self.code == SQL)
        return self.is_certain and (taint.spliced or runs_whole)


class Passage(NamedTuple):
    """A parameter reaches a sink as it is."""

    parameter: str
    code: str
    is_certain: bool


class Summary(NamedTuple):
    result: Value = CLEAN
    passages: frozenset[Passage] = frozenset()
