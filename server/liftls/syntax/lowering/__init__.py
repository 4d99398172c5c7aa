"""Lift one unit of a file to facts. No libcst node outlives this, and libcst is imported on first use."""

from __future__ import annotations

import logging
from dataclasses import dataclass

from liftls.syntax.facts import Problem, Scope
from liftls.syntax.units import Unit, UnitKind

log = logging.getLogger(__name__)


@dataclass(unsafe_hash=True)
class Lifted:
    """The facts of a unit, worked out when they are first read.

    They depend only on its kind and its text, so those two are all that is compared, hashed or pickled.
    """

    __slots__ = ("_facts", "kind", "text")
    kind: UnitKind
    text: str

    def __post_init__(self) -> None:
        self._facts: tuple[Scope | None, tuple[Problem, ...]] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Lifted, (self.kind, self.text)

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

    def lift(self) -> tuple[Scope | None, tuple[Problem, ...]]:
        from liftls.syntax.lowering.recovery import facts_of

        try:
            self._facts = self._facts or facts_of(self.kind, self.text)
        except Exception as error:
            log.debug("lifting failed", exc_info=True)
            why = f"Skipped this definition after a {type(error).__name__}; this is a bug in liftls."
            self._facts = None, (Problem(0, why),)
        return self._facts


def lift_unit(unit: Unit) -> Lifted:
    """The same as `Lifted`, but lifted at once."""
    lifted = Lifted(unit.kind, unit.text)
    lifted.lift()
    return lifted
