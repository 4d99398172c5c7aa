"""Typed holes, the evidence behind them and the fills that close them."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Container, Iterable
from enum import IntEnum
from typing import Literal

from liftls.data.changes import Change
from liftls.data.imported import Claim, Region
from liftls.plain import by_value, replace
from liftls.syntax.facts import Key, Place

Phase = Literal["security", "completeness", "errors", "quality", "documentation"]
Kind = Literal["intent", "signature", "effect", "assertion", "implementation", "metadata"]
Severity = Literal["error", "warning", "hint"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "hint")

# A fill at or above this confidence may be applied in bulk.
CONFIDENT = 0.8


def digest(*parts: str, length: int = 16) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:length]


class Priority(IntEnum):
    """Most urgent first. Stored formats use the names, never the numbers."""

    CRITICAL = 1
    HIGH = 2
    CONFLICTS = 3
    PRECONDITIONS = 4
    POSTCONDITIONS = 5
    ERRORS = 6
    TYPES = 7
    MEDIUM = 8
    WEAK_INVARIANTS = 9
    INTENT = 10
    DOCUMENTATION = 11
    OTHER = 12


@by_value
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
    other_cwes: tuple[int, ...] = ()
    # Whether all its holes in a function, and those of like rules, are one hole in a spec.
    is_batched: bool = False
    # Orders the rules of one priority, lowest first.
    rank: int = 0
    # Whether its holes are no part of any function's spec or session, as those of a project's plan are not.
    is_outside_spec: bool = False


@by_value
class Evidence:
    """One fact in the code. Code within `message` stands between backticks."""

    # `static`, `taint`, `calls` or `trace`, or the name of another tool.
    analysis: str
    place: Place
    message: str
    # The rest is for another tool's finding, or a step towards it, which may lie in a `far` file.
    claim: Claim | None = None
    is_step: bool = False
    far: Region | None = None
    # Whether it backs only a suggestion, and not the hole itself. See `Hole.citing`.
    is_borrowed: bool = False


@by_value
class Fill:
    """A way to close a hole. `caveat` says what could change; a fill without one is safe."""

    title: str
    value: str
    changes: tuple[Change, ...]
    confidence: float
    caveat: str | None = None
    # Whether it comes from another function, so that an edit there may withdraw it.
    is_borrowed: bool = False
    # Whether calls that work today may raise afterwards, as they do at a guard.
    raises: bool = False
    # Whether it is never taken in bulk, as when the program is known to read what it changes.
    is_manual: bool = False

    @property
    def safe(self) -> bool:
        return self.caveat is None


@by_value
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
    # The digest to which a rejection is tied, where the evidence alone would not be enough.
    fixed_digest: str = ""

    @property
    def digest(self) -> str:
        """A digest of the evidence, which survives moving or renaming the function."""
        if self.fixed_digest:
            return self.fixed_digest
        name = self.place.key.name
        own = re.compile(rf"(?<=`)(?:{re.escape(name)}|{re.escape(name.rpartition('.')[2])})(?=[`(])")
        said = sorted(own.sub("", evidence.message) for evidence in self.evidence if not evidence.is_borrowed)
        return digest(self.rule.code, self.subject, *said)

    @property
    def is_backed(self) -> bool:
        """Whether a fact in the code shows it. Otherwise it is a plain question."""
        return not all(evidence.is_borrowed for evidence in self.evidence)

    def bulk_fill(self, selected: Container[str]) -> Fill | None:
        """The fill that `fix --unsafe` and Accept All take: the best one, if it is safe or confident.

        One that makes working calls raise is taken only if `selected` has the rule's own code.
        """
        if not self.fills or self.fills[0].is_manual:
            return None
        best = self.fills[0]
        is_sure = best.confidence >= CONFIDENT and (not best.raises or self.rule.code in selected)
        return best if best.safe or is_sure else None

    def citing(self, evidence: Iterable[Evidence]) -> Hole:
        """Add evidence for its suggestions, which may change without reopening a rejection."""
        cited = dict.fromkeys(replace(item, is_borrowed=True) for item in evidence)
        # The last evidence of a finding is the finding itself.
        at = -1 if self.rule.phase == "security" or self.is_imported else len(self.evidence)
        return replace(self, evidence=(*self.evidence[:at], *cited, *self.evidence[at:]))

    @property
    def is_imported(self) -> bool:
        """Whether only other tools report it."""
        return bool(self.evidence and self.evidence[-1].claim)

    @property
    def full_name(self) -> str:
        """The identifier that it has among others of its rule."""
        return f"{self.rule.identifier}_{self.subject}" if self.subject else self.rule.identifier

    @property
    def identity(self) -> tuple[Key, str, str]:
        return self.place.key, self.rule.code, self.subject
