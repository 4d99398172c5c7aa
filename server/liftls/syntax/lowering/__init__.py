"""Lift one unit of a file to facts. No libcst node outlives this, and libcst is imported on first use."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import NamedTuple

from liftls.source.lines import NEWLINE
from liftls.syntax.facts import Problem, Scope
from liftls.syntax.units import Unit, UnitKind

Facts = tuple[Scope | None, tuple[Problem, ...]]

log = logging.getLogger(__name__)


def lift_text(kind: UnitKind, text: str) -> Facts:
    from liftls.syntax.lowering.recovery import facts_of

    try:
        return facts_of(kind, text)
    except Exception as error:
        log.debug("lifting failed", exc_info=True)
        why = f"Skipped this definition after a {type(error).__name__}; this is a bug in liftls."
        return None, (Problem(0, why),)


class StoredUnit(NamedTuple):
    """What is pickled of a `Lifted`: all that its facts depend on."""

    kind: UnitKind
    text: str


class Lifted:
    """The facts of a unit, worked out when they are first read.

    Nodes compare by identity, so two of these differ even for one text. Each equals its stored form.
    """

    __slots__ = ("_facts", "_lift", "kind", "text")

    def __init__(self, kind: UnitKind, text: str, lift: Callable[[UnitKind, str], Facts] = lift_text) -> None:
        self.kind, self.text, self._lift = kind, _without_blank_tail(text), lift
        self._facts: Facts | None = None

    def __eq__(self, other: object) -> bool:
        return other is self or (type(other) is StoredUnit and other == (self.kind, self.text))

    def __hash__(self) -> int:
        return hash((self.kind, self.text))

    def __reduce__(self) -> tuple[object, ...]:
        return StoredUnit, (self.kind, self.text)

    @property
    def is_done(self) -> bool:
        return self._facts is not None

    @property
    def scope(self) -> Scope | None:
        """None if nothing in the unit could be read."""
        return (self._facts or self.lift())[0]

    @property
    def problems(self) -> tuple[Problem, ...]:
        return (self._facts or self.lift())[1]

    def lift(self) -> Facts:
        self._facts = self._facts or self._lift(self.kind, self.text)
        return self._facts


def _without_blank_tail(text: str) -> str:
    """So a file's last function stays the same when another is added after it."""
    code = text.rstrip()
    ending = None if code.endswith("\\") else NEWLINE.search(text, len(code))
    return text[: ending.end()] if ending and not text[ending.end() :].strip(" \t\r\n") else text


def lift_unit(unit: Unit) -> Lifted:
    """The same as `Lifted`, but lifted at once."""
    lifted = Lifted(unit.kind, unit.text)
    lifted.lift()
    return lifted
