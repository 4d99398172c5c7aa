"""What the security rules share."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from liftls.analysis import taint
from liftls.analysis.taint.values import Arrival, Origin
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.hole import Evidence, Rule


class Subjects:
    """Short ids that depend on what a finding is about, never on where it stands."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._seen: Counter[str] = Counter()

    def of(self, text: str) -> str:
        text = "".join(text.split())
        self._seen[text] += 1
        return hashlib.sha256(
            f"{self._rule.code} {self._seen[text]} {text}".encode(errors="replace")
        ).hexdigest()[:8]


class Flaw(NamedTuple):
    """All untrusted values that reach one call."""

    subject: str
    call: code.Call
    sources: list[str]
    evidence: tuple[Evidence, ...]
    confidence: float
    is_direct: bool


def flaws(view: View, rule: Rule) -> Iterator[Flaw]:
    by_call: dict[code.Call, list[Arrival]] = {}
    for arrival in taint.flaws(view):
        if arrival.code == rule.code:
            by_call.setdefault(arrival.call, []).append(arrival)
    subjects = Subjects(rule)
    for call, arrivals in sorted(by_call.items(), key=lambda item: item[0].start):
        sources = list(dict.fromkeys(one.taint.name.replace("`", "'") for one in arrivals))
        trails = [taint.trail(view, one) for one in arrivals]
        # Sources first, then the later steps, each shared step once.
        steps = (
            [trail[0] for trail in trails]
            + [step for trail in trails for step in trail[1:-1]]
            + [t[-1] for t in trails]
        )
        confidence = 0.95 if any(one.taint.origin is Origin.REMOTE for one in arrivals) else 0.85
        subject = subjects.of(view.text(call.func) + ",".join(sorted(sources)))
        yield Flaw(subject, call, sources, tuple(dict.fromkeys(steps)), confidence, arrivals[0].via is None)
