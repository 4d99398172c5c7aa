"""A taint: which untrusted source a value comes from, and what is known of it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Literal, NamedTuple

from liftls.analyses.taint.domain.facts import EVERYWHERE, PART, PATH, REDIRECT, TEXT, UNSURE, with_implied
from liftls.models.library import words
from liftls.plain import replace
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Span

_MAX_STEPS = 16
_MAX_TAINTS = 12
_MAX_GUESSES = 2
_MAX_PATH = 3
# The parts of a URL that are one name at most in a path.
_WITHOUT_SLASH = (".hostname", ".netloc", ".scheme")
# As the whole path of a stored source: it is a list of rows, and not yet one of them.
ROWS = ("<rows>",)


class Visit(NamedTuple):
    """A definition, and what is asked about it. These are the nodes that the solver summarises."""

    key: Key
    # One of the goals in `dependences.py`, or the variable whose value is wanted.
    goal: str
    # Whether untrusted data may come in through its arguments, and through its receiver.
    by_arguments: bool = False
    by_receiver: bool = False
    # The receiver's class, where that narrows the calls on `self`. With `()`, it is no subclass.
    cls: Ref | None = None
    # The offset of a lambda in the definition, if it is that which runs.
    lambda_at: int | None = None
    # For its flows: whether a client's data may reach its callees too, and not just its own sinks.
    by_sources: bool = False
    # The span of the expression whose value is wanted.
    operand: Span | None = None


class Step(NamedTuple):
    """`message` has `{}` where the node's code goes. `detour` names the steps inside another definition."""

    node: nodes.Node
    message: str
    detour: tuple[Visit, Taint] | None = None
    # For a splice: the operand, and the text ahead of it.
    part: nodes.Expr | None = None
    before: str = ""


class Store(NamedTuple):
    """`name` is a table's, or a model's in the file `path`. `columns` are those that a query selects."""

    kind: Literal["table", "model", "session", "token"]
    name: str = ""
    path: str | None = None
    columns: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.name or self.kind


class Origin(IntEnum):
    PARAMETER = auto()
    # A parameter of an enclosing function.
    OUTER = auto()
    LOCAL = auto()
    REMOTE = auto()
    # What a table, a model, a session or a token holds. It is a client's if some code stores that there.
    STORED = auto()
    # A request as a whole, of which only some attributes are the client's; and what may be one.
    REQUEST = auto()
    MAYBE_REQUEST = auto()


WHOLE_REQUESTS = (Origin.REQUEST, Origin.MAYBE_REQUEST)


# Neither a taint nor a value is ever changed. They are not frozen, since that makes them slow to build.
@dataclass(slots=True, unsafe_hash=True)
class Taint:
    """The part `path` of the source `name`. An attribute in a path starts with a dot."""

    origin: Origin
    name: str
    path: tuple[object, ...] = ()
    # Whether the value may still be that very part, and not just something made from it.
    exact: bool = True
    spliced: bool = False
    # It went through a call that we know nothing about, so it may no longer be text.
    opaque: bool = False
    harmless_in: frozenset[str] = frozenset()
    steps: tuple[Step, ...] = field(default=(), compare=False)
    store: Store | None = None

    @property
    def source(self) -> str:
        return self.name + "".join(str(key) if is_attribute(key) else f"[{key!r}]" for key in self.path)

    def moved(self, path: tuple[object, ...], exact: bool) -> Taint:
        """Quicker than `replace`, for the commonest change."""
        return Taint(
            self.origin,
            self.name,
            path,
            exact,
            self.spliced,
            self.opaque,
            self.harmless_in,
            self.steps,
            self.store,
        )

    def with_facts(self, facts: frozenset[str]) -> Taint:
        return Taint(
            self.origin,
            self.name,
            self.path,
            self.exact,
            self.spliced,
            self.opaque,
            facts,
            self.steps,
            self.store,
        )

    def after(self, step: Step) -> Taint:
        is_new = len(self.steps) < _MAX_STEPS and all(
            earlier.node is not step.node for earlier in self.steps[1:]
        )
        return replace(self, steps=(*self.steps, step)) if is_new else self

    def knowing(self, facts: Iterable[str]) -> Taint:
        known = self.harmless_in.union(facts)
        return self if len(known) == len(self.harmless_in) else self.with_facts(with_implied(known))

    def at(self, key: object) -> Taint | None:
        """The taint of one attribute or element."""
        if self.origin in WHOLE_REQUESTS:
            return self._of_request(key)
        if self.origin is Origin.STORED and self.path in ((), ROWS):
            is_row = self.path == ROWS and isinstance(key, int)
            return self.moved(() if is_row else (key,), True)
        if self.path in ((".META",), (".environ",)) and key in words("server-variables"):
            return None
        if key in _WITHOUT_SLASH and PATH not in self.harmless_in:
            return self.knowing([PATH]).at(key)
        if not self.exact and isinstance(key, str | int) and (found := self._in_part(key)):
            return found
        if self.exact and len(self.path) < _MAX_PATH:
            return self.moved((*self.path, key), True)
        # Which file of a list it is does not matter, but whether it is the file or its name does.
        is_of_upload = self.origin is Origin.REMOTE and is_attribute(key) and self.is_upload
        return self.moved((*self.path[:1], key) if is_of_upload else self.path, False)

    def _in_part(self, key: str | int) -> Taint | None:
        """The taint of a part of something that holds it somewhere, if more is known than "it may be"."""
        if (own := f"{PART}{key}") in self.harmless_in:
            return self.forgetting([own])
        # An index may be of a list around the object.
        parts = (fact for fact in self.harmless_in if fact.startswith(PART))
        is_elsewhere = any(fact[-1].isdigit() == isinstance(key, int) for fact in parts)
        is_of_object = is_attribute(key) and str(key)[1:] not in words("text-attributes")
        return (
            self.knowing([UNSURE])
            if is_elsewhere or (is_of_object and (self.opaque or self.spliced))
            else None
        )

    def _of_request(self, key: object) -> Taint | None:
        name, is_sure = str(key).removeprefix("."), self.origin is Origin.REQUEST
        is_header = is_sure and name.startswith("HTTP_")
        if not (is_header or name in words("request-data" if is_sure else "request-marks")):
            return None
        facts = [] if name in words("request-structures") else [TEXT]
        if name in words("request-addresses"):
            facts += [REDIRECT, "starts /"] if name in words("request-paths") else [REDIRECT]
        return replace(self, origin=Origin.REMOTE, path=(key,), harmless_in=frozenset(facts))

    def forgetting(self, facts: Iterable[str]) -> Taint:
        return (
            self
            if self.harmless_in.isdisjoint(facts)
            else self.with_facts(self.harmless_in.difference(facts))
        )

    @property
    def is_upload(self) -> bool:
        """Whether it is an uploaded file itself, and not its name or its content."""
        attributes = [str(key)[1:] for key in self.path if is_attribute(key)]
        return not self.spliced and bool(attributes) and attributes[-1] in words("uploads")


def is_attribute(key: object) -> bool:
    return isinstance(key, str) and key.startswith(".") and key[1:].isidentifier()


def distinct(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    found = tuple(taints)
    found = tuple(dict.fromkeys(found)) if len(found) > 1 else found
    return found if len(found) <= _MAX_TAINTS else coarsened(found)


def coarsened(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    """One taint for each source. Forgetting which part each came from loses no flow.

    Only a few parameters keep guesses, since a large function would carry one for each in every value.
    """
    merged: dict[object, Taint] = {}
    for taint in taints:
        origin, facts = taint.origin, taint.harmless_in
        if EVERYWHERE in facts:
            continue
        path = taint.path[:1] if origin > Origin.LOCAL else ()
        is_whole = taint.exact and not taint.path
        first = merged.get(key := (origin, taint.name, path, is_whole, taint.spliced, taint.opaque))
        if first is None:
            merged[key] = (
                taint if path == taint.path and is_whole == taint.exact else taint.moved(path, is_whole)
            )
        elif not first.harmless_in <= facts:
            merged[key] = first.with_facts(first.harmless_in & facts)
    names = {taint.name for taint in merged.values() if _is_guess(taint)}
    dropped = sorted(names)[_MAX_GUESSES:]
    return tuple([taint for taint in merged.values() if not (taint.name in dropped and _is_guess(taint))])


def _is_guess(taint: Taint) -> bool:
    return taint.origin <= Origin.OUTER and UNSURE in taint.harmless_in
