"""Hypotheses: candidate fills, the results of checking them, and how an investigation can end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from liftls.data.hole import Evidence, digest
from liftls.data.ir import IREvidence

Stage = Literal["body", "call sites", "similar code", "traces", "solver"]
# `agrees` is evidence for a hypothesis that is too weak to confirm it.
Stance = Literal["refutes", "supports", "agrees", "silent"]
# A draft that passes every check is `valid` where no check can say whether it is true.
Verdict = Literal["confirmed", "valid", "refuted", "undecided"]
Status = Literal["found", "error", "template", "out-of-iterations", "blocked", "inconclusive", "interrupted"]

# Cheapest first.
STAGES: tuple[Stage, ...] = ("body", "call sites", "similar code", "traces", "solver")


class Candidate(NamedTuple):
    """A value to try for a hole. `origin` says in words where it comes from."""

    value: str
    origin: str
    is_draft: bool = False


class CheckFinding(NamedTuple):
    """What one check shows about a value. `leads` are other values that a refutation suggests."""

    stance: Stance
    note: str = ""
    evidence: Sequence[Evidence] = ()
    leads: Sequence[str] = ()


class Check(NamedTuple):
    """One stage's observation, with its evidence located in the files."""

    stage: Stage
    stance: Stance
    note: str
    evidence: Sequence[IREvidence]
    leads: Sequence[str] = ()

    def sentences(self) -> list[str]:
        return [*filter(None, [self.note]), *(str(cited.message) for cited in self.evidence)]


@dataclass(frozen=True, slots=True)
class Hypothesis:
    """A checked candidate. `checks` ends with the first that refutes it."""

    hole: str
    candidate: Candidate
    checks: Sequence[Check]
    verdict: Verdict

    @property
    def id(self) -> str:
        """A digest of the value and of the checks' results, which does not depend on line numbers."""
        said = (text for check in self.checks for text in (check.stance, *check.sentences()))
        return digest(self.hole, self.candidate.value, *said, length=12)

    @property
    def holds(self) -> bool:
        return self.verdict in ("confirmed", "valid")

    @property
    def refutation(self) -> Check | None:
        return next((check for check in self.checks if check.stance == "refutes"), None)

    @property
    def support(self) -> list[IREvidence]:
        """The evidence that speaks for it."""
        backing = (check for check in self.checks if check.stance in ("supports", "agrees"))
        return list({cited.id: cited for check in backing for cited in check.evidence}.values())

    def record(self) -> dict[str, Any]:
        checks = [
            {
                "check": check.stage,
                "result": check.stance,
                "note": check.note,
                "evidence": [cited.model_dump() for cited in check.evidence],
            }
            for check in self.checks
        ]
        value, origin, is_draft = self.candidate
        return {
            "value": value,
            "origin": origin,
            "model_written": is_draft,
            "verdict": self.verdict,
            "checks": checks,
        }


@dataclass(frozen=True, slots=True)
class HoleOutcome:
    """How the investigation of one hole ended."""

    hole: str
    status: Status
    summary: str
    hypotheses: Sequence[Hypothesis] = ()
    answer: Hypothesis | None = None

    def record(self) -> dict[str, Any]:
        return {
            "identifier": self.hole,
            "status": self.status,
            "summary": self.summary,
            "answer": self.answer and self.answer.candidate.value,
            "model_written": bool(self.answer and self.answer.candidate.is_draft),
            "hypotheses": [hypothesis.record() for hypothesis in self.hypotheses],
        }


def brief(value: str) -> str:
    """The start of a value, as a code span."""
    first, *more = value.strip().replace("`", "'").splitlines() or [""]
    return f"`{first[:120]}{' ...' if more or first[120:] else ''}`"
