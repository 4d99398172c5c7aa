"""Typed holes, the evidence behind them and the fills that close them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from liftls.model.changes import Change
from liftls.model.facts import Key, Place

Phase = Literal["security", "completeness", "errors", "quality", "documentation"]
Kind = Literal["intent", "signature", "effect", "assertion", "implementation"]
Severity = Literal["error", "warning", "hint"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "hint")

# A fill at or above this confidence may be applied in bulk.
CONFIDENT = 0.8


class Priority(IntEnum):
    """Most urgent first. Stored formats use the names, never the numbers."""

    CRITICAL = 1
    HIGH = 2
    PRECONDITIONS = 3
    POSTCONDITIONS = 4
    ERRORS = 5
    TYPES = 6
    WEAK_INVARIANTS = 7
    INTENT = 8
    DOCUMENTATION = 9
    OTHER = 10


@dataclass(frozen=True, slots=True)
class Rule:
    """What all holes of one code have in common."""

    code: str
    phase: Phase
    identifier: str
    type_hint: str
    kind: Kind
    priority: Priority
    severity: Severity = "hint"
    cwe: int | None = None
    # Whether the identifier carries the subject even when the function has only one such hole.
    names_subject: bool = False
    # Orders the rules of one priority, lowest first.
    rank: int = 0


@dataclass(frozen=True, slots=True)
class Evidence:
    """One fact in the code. Code within `message` stands between backticks."""

    analysis: Literal["static", "taint", "calls"]
    place: Place
    message: str


@dataclass(frozen=True, slots=True)
class Fill:
    """A way to close a hole. `caveat` says what could change; a fill without one is safe."""

    title: str
    value: str
    changes: tuple[Change, ...]
    confidence: float
    caveat: str | None = None

    @property
    def safe(self) -> bool:
        return self.caveat is None


@dataclass(frozen=True, slots=True)
class Hole:
    """A gap in a definition's spec. Fills come best first."""

    rule: Rule
    subject: str
    place: Place
    message: str
    evidence: tuple[Evidence, ...] = ()
    fills: tuple[Fill, ...] = ()
    confidence: float = 1.0
    # True for a question that only the strict profile, sessions and the code lens count.
    strict_only: bool = False
    remediation: str | None = None
    suggested_assertion: str | None = None
    # Assigned once all holes of the definition are known.
    identifier: str = ""

    @property
    def identity(self) -> tuple[Key, str, str]:
        return self.place.key, self.rule.code, self.subject
